// The recent frames as bars, with the slow one marked against the threshold.

import { classes, html, refill, section, svg } from "./dom.js";
import { counted, duration } from "./format.js";
import { addTooltip } from "./tooltip.js";

const BARS = { top: 18, height: 64, left: 118, pitchMax: 22, pitchMin: 3 };

/** @typedef {Stretch & {isSpike?: boolean}} Bar */

/** @param {Stretch} stretch */
function lengthOf(stretch) {
    return stretch.end - stretch.begin;
}

/**
 * At most `room` bars: of neighbours that must share one, the spike or else the longest.
 * @param {Bar[]} bars
 * @param {number} room
 */
function thinned(bars, room) {
    const size = Math.ceil(bars.length / room);
    return Array.from({ length: Math.ceil(bars.length / size) }, (_, index) => {
        const group = bars.slice(index * size, (index + 1) * size);
        return (
            group.find((bar) => bar.isSpike) ??
            group.reduce((a, b) => (lengthOf(b) > lengthOf(a) ? b : a))
        );
    });
}

/**
 * @param {Bar[]} all
 * @param {number} threshold
 * @param {number} width
 * @param {(stretch: Stretch) => void} pick
 */
function barChart(all, threshold, width, pick) {
    const room = Math.max(BARS.pitchMin, width - BARS.left - 60);
    const bars = thinned(all, Math.floor(room / BARS.pitchMin));
    const pitch = Math.min(BARS.pitchMax, room / bars.length);
    const highest = Math.max(threshold, ...bars.map(lengthOf));
    const floor = BARS.top + BARS.height;
    const heightOf = (/** @type {number} */ ns) => Math.max(1.5, (ns / highest) * BARS.height);

    const columns = bars.map((bar, index) => {
        const [x, height] = [BARS.left + index * pitch, heightOf(lengthOf(bar))];
        const column = svg(
            "g",
            {
                class: classes(
                    "column",
                    bar.isSpike && "marked",
                    lengthOf(bar) >= threshold && "over",
                ),
            },
            svg("rect", { class: "target", x, y: 0, width: pitch, height: floor }),
            svg("rect", { class: "value", x, y: floor - height, width: pitch * 0.75, height }),
            bar.isSpike &&
                svg(
                    "text",
                    { x: x + pitch * 0.375, y: floor - height - 5 },
                    duration(lengthOf(bar)),
                ),
        );
        const away = `${duration(Math.abs(bar.begin))} ${bar.begin < 0 ? "before" : "after"} the spike began`;
        addTooltip(column, () => [duration(lengthOf(bar)), bar.isSpike ? "this spike" : away]);
        column.addEventListener("click", () => pick(bar));
        return column;
    });
    const y = floor - heightOf(threshold);
    return svg(
        "svg",
        { width, height: floor + 6 },
        columns,
        svg("line", { class: "threshold", x1: BARS.left, x2: width, y1: y, y2: y }),
        svg("text", { class: "axis", x: 0, y: y + 4 }, `threshold ${duration(threshold)}`),
    );
}

/**
 * @param {import("./model.js").Spike} spike
 * @param {(stretch: Stretch) => void} pick called for a click on a bar
 * @returns {View}
 */
export function recentView(spike, pick) {
    const { verdict, when } = spike;
    const others = spike.data.threads[0].spans.filter(
        (span) =>
            span.in_series &&
            !span.unfinished &&
            (span.end <= when.begin || span.begin >= when.end),
    );
    const bars = [...others, { ...when, isSpike: true }].sort((a, b) => a.begin - b.begin);
    const nouns = new Map([
        ["frame", "frame"],
        ["task", "task"],
        ["function", "call"],
        ["loop", "turn"],
    ]);
    const noun = nouns.get(verdict.trigger) ?? "span";
    const usual = verdict.typical_ns ? `, usually ${duration(verdict.typical_ns)}` : "";
    const caption = html(
        "span",
        { class: "faint" },
        `this one and ${counted(others.length, "other")}${usual}`,
    );
    const chart = html("div", {});
    return {
        element: section("recent", `Recent ${noun}s`, [caption], chart),
        draw: () =>
            refill(chart, barChart(bars, verdict.threshold_ns ?? 0, chart.clientWidth, pick)),
    };
}
