// The store's spikes over time. Each leading problem has a colour and a shape of its own.

import { classes, svg } from "./dom.js";
import { clockTime, duration, multiples } from "./format.js";
import { addTooltip } from "./tooltip.js";

const PLOT = { left: 62, right: 40, top: 12, height: 200, below: 26 };
const SHAPES = [
    "m-5 0a5 5 0 1 0 10 0a5 5 0 1 0 -10 0",
    "m-4.5 -4.5h9v9h-9z",
    "m0 -6l6 10.5h-12z",
    "m0 -6.5l6.5 6.5l-6.5 6.5l-6.5 -6.5z",
    "m0 6l6 -10.5h-12z",
    "m-2 -6h4v4h4v4h-4v4h-4v-4h-4v-4h4z",
];
const SMALL_DOT = "m-3 0a3 3 0 1 0 6 0a3 3 0 1 0 -6 0";
const TICK_SECONDS = [1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 43200];
const DAY_MS = 86400e3;

/**
 * @param {number} rank of the problem; Infinity for a spike that has none yet
 * @param {number} x
 * @param {number} y
 */
export function marker(rank, x, y) {
    const kind = classes("marker", rank < SHAPES.length && `rank-${rank}`);
    return svg("path", { class: kind, d: `M${x} ${y}${SHAPES[rank] ?? SMALL_DOT}` });
}

/**
 * @param {number[]} values
 * @returns {Stretch}
 */
function rangeOf(values) {
    return {
        begin: values.reduce((a, b) => Math.min(a, b)),
        end: values.reduce((a, b) => Math.max(a, b)),
    };
}

/**
 * @param {Stretch} period
 * @param {number} room how many fit
 */
function clockTicks({ begin, end }, room) {
    const least = (end - begin) / room;
    const step =
        TICK_SECONDS.map((seconds) => seconds * 1e3).find((ms) => ms >= least) ??
        Math.ceil(least / DAY_MS) * DAY_MS;
    const [from, to] = step >= DAY_MS ? [0, 10] : end - begin > DAY_MS / 2 ? [5, 16] : [11, 19];
    return multiples(begin, end, step).map((time) => ({
        time,
        text: clockTime(time).slice(from, to),
    }));
}

/**
 * Durations go up on a logarithmic scale. `all` sets the axes, so that a search does not move them.
 * @param {Occurrence[]} all
 * @param {(Occurrence & {rank: number, text: string})[]} shown
 * @param {number} width
 */
export function scatter(all, shown, width) {
    const times = rangeOf(all.map((spike) => spike.started_ms));
    const margin = Math.max((times.end - times.begin) / 40, 1e3);
    const period = { begin: times.begin - margin, end: times.end + margin };
    const powerOf = (/** @type {number} */ ns) => Math.log10(Math.max(ns, 1));
    const powers = rangeOf(all.map((spike) => powerOf(spike.duration_ns)));
    const [low, high] = [Math.floor(powers.begin), Math.floor(powers.end) + 1];
    const room = width - PLOT.left - PLOT.right;
    const xOf = (/** @type {number} */ ms) =>
        PLOT.left + (room * (ms - period.begin)) / (period.end - period.begin);
    const yOf = (/** @type {number} */ ns) =>
        PLOT.top + (PLOT.height * (high - powerOf(ns))) / (high - low);

    const factors = high - low > 2 ? [1] : [1, 2, 5];
    const levels = multiples(low, high, 1)
        .flatMap((power) => factors.map((factor) => factor * 10 ** power))
        .filter((ns) => ns <= 10 ** high);
    const grid = levels.flatMap((ns) => [
        svg("path", { class: "rule", d: `M${PLOT.left} ${yOf(ns)}h${room}` }),
        svg(
            "text",
            { class: "axis", x: PLOT.left - 8, y: yOf(ns) + 4, "text-anchor": "end" },
            duration(ns),
        ),
    ]);
    const ticks = clockTicks(period, Math.max(1, room / 110)).map(({ time, text }) =>
        svg(
            "text",
            {
                class: "axis",
                x: xOf(time),
                y: PLOT.top + PLOT.height + 18,
                "text-anchor": "middle",
            },
            text,
        ),
    );
    const markers = shown.map((spike) => {
        const element = marker(spike.rank, xOf(spike.started_ms), yOf(spike.duration_ns));
        addTooltip(element, () => [
            `${duration(spike.duration_ns)} at ${clockTime(spike.started_ms)} UTC`,
            spike.text,
            `spikectl report ${spike.id}`,
        ]);
        return element;
    });
    return svg("svg", { width, height: PLOT.top + PLOT.height + PLOT.below }, grid, ticks, markers);
}
