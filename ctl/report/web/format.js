// Numbers and names as people read them.

/** @type {[string, number][]} */
const UNITS = [
    ["h", 3600e9],
    ["min", 60e9],
    ["s", 1e9],
    ["ms", 1e6],
    ["µs", 1e3],
    ["ns", 1],
];
const CHARACTER_WIDTH = 7.3;

/** @param {number} ns */
function unitOf(ns) {
    return UNITS.find(([, factor]) => Math.abs(ns) >= factor) ?? UNITS[ns === 0 ? 3 : 5];
}

/**
 * "412 ms", "6.1 ms", as in the terminal.
 * @param {number} ns
 */
export function duration(ns) {
    const [unit, factor] = unitOf(ns);
    const scaled = ns / factor;
    return `${Math.abs(scaled) < 9.95 ? Number(scaled.toPrecision(2)) : scaled.toFixed(0)} ${unit}`;
}

/**
 * A moment in the window, exact to `step`.
 * @param {number} ns
 * @param {number} step
 */
export function moment(ns, step) {
    const [unit, factor] = step >= 1e9 ? UNITS[2] : UNITS[3];
    const digits = Math.max(0, -Math.floor(Math.log10(step / factor)));
    return `${(ns / factor).toFixed(digits)} ${unit}`;
}

/**
 * The least of 1, 2, 5, 10, 20 and so on that is at least `least`.
 * @param {number} least
 */
export function roundStep(least) {
    const power = 10 ** Math.floor(Math.log10(least));
    return power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
}

/**
 * The multiples of `step` from `begin` to `end`.
 * @param {number} begin
 * @param {number} end
 * @param {number} step
 */
export function multiples(begin, end, step) {
    const first = Math.ceil(begin / step);
    return Array.from({ length: Math.floor(end / step) - first + 1 }, (_, i) => (first + i) * step);
}

/**
 * In UTC, so that everyone on a ticket reads the same time.
 * @param {string | number} time
 */
export function clockTime(time) {
    return new Date(time).toISOString().slice(0, 19).replace("T", " ");
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function counted(count, noun) {
    return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

/**
 * As much of `text` as fits `width` pixels in the monospaced font.
 * @param {string} text
 * @param {number} width
 */
export function fitted(text, width) {
    const room = Math.floor(width / CHARACTER_WIDTH);
    if (text.length <= room) return text;
    return room < 4 ? "" : `${[...text].slice(0, room - 1).join("")}…`;
}

/**
 * "running", "blocked: lock"
 * @param {{state: string, cause: string}} time
 */
export function stateLabel({ state, cause }) {
    return ["unknown", "compute", "stopped"].includes(cause) ? state : `${state}: ${cause}`;
}

/**
 * @param {string} query in lower case; the empty one matches nothing
 * @param {(string | number)[]} texts
 */
export function mentions(query, ...texts) {
    return query !== "" && texts.some((text) => String(text).toLowerCase().includes(query));
}
