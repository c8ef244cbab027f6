// Drawing the timeline's rows. A row has a lane for each level of frames and tasks, then the
// thread's states, then the function that it was in.

import { classes, svg } from "./dom.js";
import { duration, fitted, mentions, stateLabel } from "./format.js";
import { functionOf, overlapping } from "./model.js";

export const ROW = { label: 170, lane: 16, states: 20, gap: 8 };
const NARROWEST_BOX = 2;

/** @typedef {{thread: Thread, top: number, statesTop: number, bottom: number}} Row */
/** @typedef {{query: string, stacks: boolean[]}} Matches */

/** Turns times into pixels, right of the labels. */
export class Scale {
    /**
     * @param {Stretch} view
     * @param {number} width
     */
    constructor(view, width) {
        this.view = view;
        this.width = width;
        this.nsPerPixel = (view.end - view.begin) / Math.max(1, width - ROW.label);
    }

    /** @param {number} time */
    x(time) {
        const x = ROW.label + (time - this.view.begin) / this.nsPerPixel;
        return Math.min(Math.max(x, ROW.label), this.width);
    }

    /** @param {number} x */
    time(x) {
        return this.view.begin + (x - ROW.label) * this.nsPerPixel;
    }
}

/**
 * @param {Thread[]} threads
 * @returns {Row[]}
 */
export function layOut(threads) {
    let bottom = 0;
    return threads.map((thread) => {
        const top = bottom;
        const statesTop = top + ROW.gap / 2 + thread.lanes.length * ROW.lane;
        bottom = statesTop + ROW.states + (thread.idle ? 0 : ROW.lane) + ROW.gap / 2;
        return { thread, top, statesTop, bottom };
    });
}

/**
 * @param {Segment} segment
 * @param {Matches} matches
 */
export function segmentMatches(segment, matches) {
    return matches.stacks[segment.stack] || matches.stacks[segment.kernelStack];
}

/**
 * Joins neighbours that have the same label and less than `gap` between them.
 * @param {Segment[]} segments
 * @param {(segment: Segment) => string | undefined} labelOf
 * @param {number} gap
 */
function runsOf(segments, labelOf, gap) {
    /** @type {(Stretch & {label: string, state: string})[]} */
    const runs = [];
    for (const segment of segments) {
        const [label, last] = [labelOf(segment), runs.at(-1)];
        if (last && last.label === label && segment.begin - last.end < gap) last.end = segment.end;
        else if (label) runs.push({ ...segment, label });
    }
    return runs;
}

/**
 * @param {Scale} scale
 * @param {Stretch & {label: string}} stretch
 * @param {number} middle
 * @param {string} kind
 */
function caption(scale, stretch, middle, kind) {
    const [x, room] = [
        scale.x(stretch.begin) + 4,
        scale.x(stretch.end) - scale.x(stretch.begin) - 6,
    ];
    const timed = `${stretch.label} · ${duration(stretch.end - stretch.begin)}`;
    const text = fitted(timed, room) === timed ? timed : fitted(stretch.label, room);
    return text && svg("text", { class: kind, x, y: middle + 4 }, text);
}

/**
 * One path for all of them, with no more boxes than there are pixels.
 * @param {Scale} scale
 * @param {Stretch[]} stretches
 * @param {{top: number, height: number, kind: string}} lane
 */
function boxes(scale, stretches, { top, height, kind }) {
    let [outline, reached] = ["", -Infinity];
    for (const { begin, end } of stretches) {
        const [left, right] = [scale.x(begin), scale.x(end)];
        if (right < reached) continue;
        const width = Math.max(right - left, 0.5);
        outline += `M${left.toFixed(1)} ${top}h${width.toFixed(1)}v${height}H${left.toFixed(1)}z`;
        reached = left + width + (right - left < NARROWEST_BOX ? 0.5 : 0);
    }
    return outline && svg("path", { class: kind, d: outline });
}

/**
 * @param {Scale} scale
 * @param {Span[]} lane
 * @param {number} top
 * @param {string} query
 */
function drawSpans(scale, lane, top, query) {
    const spans = overlapping(lane, scale.view);
    const place = { top, height: ROW.lane - 2 };
    return [
        boxes(scale, spans, { ...place, kind: "span" }),
        boxes(
            scale,
            spans.filter(({ name }) => mentions(query, name)),
            { ...place, kind: "match" },
        ),
        ...spans.map((span) =>
            caption(scale, { ...span, label: span.name || span.kind }, top + place.height / 2, ""),
        ),
    ];
}

/**
 * @param {Scale} scale
 * @param {Row} row
 * @param {Matches} matches
 */
function drawStates(scale, { thread, statesTop }, matches) {
    const segments = overlapping(thread.segments, scale.view);
    const place = { top: statesTop, height: ROW.states };
    const runs = runsOf(segments, stateLabel, 1);
    const found = segments.filter((segment) => segmentMatches(segment, matches));
    const hasLabel = (/** @type {{state: string}} */ run) => run.state !== "unknown";
    return [
        boxes(scale, [scale.view], { ...place, kind: "unrecorded" }),
        ...["blocked", "stopped", "runnable", "running"].map((state) =>
            boxes(
                scale,
                runs.filter((run) => run.state === state),
                { ...place, kind: `state ${state}` },
            ),
        ),
        ...runs
            .filter(hasLabel)
            .map((run) => caption(scale, run, statesTop + ROW.states / 2, `on ${run.state}`)),
        boxes(
            scale,
            runsOf(found, () => "match", 1),
            { top: statesTop + ROW.states - 5, height: 5, kind: "match stripe" },
        ),
    ];
}

/**
 * @param {Scale} scale
 * @param {Row} row
 */
function drawPlaces(scale, { thread, statesTop }) {
    const segments = overlapping(thread.segments, scale.view);
    const runs = runsOf(segments, ({ place }) => place && functionOf(place), 4 * scale.nsPerPixel);
    const place = { top: statesTop + ROW.states + 1, height: ROW.lane - 1, kind: "place" };
    return [
        boxes(scale, runs, place),
        ...runs.map((run) => caption(scale, run, place.top + place.height / 2, "")),
    ];
}

/**
 * @param {Scale} scale
 * @param {Row} row
 * @param {Matches} matches
 */
export function drawRow(scale, row, matches) {
    const { thread, top, statesTop, bottom } = row;
    const isNamed = mentions(matches.query, thread.name, thread.tid);
    const tid = ` ${thread.tid}`;
    return svg(
        "g",
        { class: classes("row", thread.idle && "idle", !thread.role && "bystander") },
        svg("rect", {
            class: isNamed ? "match label" : "target label",
            x: 0,
            y: top,
            width: ROW.label - 4,
            height: bottom - top,
        }),
        svg("line", { class: "rule", x1: 0, x2: scale.width, y1: bottom, y2: bottom }),
        svg(
            "text",
            { class: "name", x: 4, y: statesTop + 14 },
            fitted(thread.name, ROW.label - 66),
            svg("tspan", { class: "axis" }, tid),
        ),
        thread.role && svg("text", { class: "axis", x: 4, y: statesTop + 30 }, thread.role),
        thread.lanes.flatMap((lane, index) =>
            drawSpans(scale, lane, top + ROW.gap / 2 + index * ROW.lane, matches.query),
        ),
        drawStates(scale, row, matches),
        !thread.idle && drawPlaces(scale, row),
    );
}

/**
 * Arrows into `row` from the threads that woke it. One from a thread with no row is only a tip.
 * @param {Scale} scale
 * @param {Row} row
 * @param {Map<number, Row>} rowsByTid
 */
export function drawWakes(scale, row, rowsByTid) {
    let [outline, reached] = ["", -Infinity];
    for (const { time, tid } of row.thread.wakes) {
        const x = scale.x(time);
        if (time < scale.view.begin || time > scale.view.end || x < reached) continue;
        reached = x + 4;
        const tip = row.statesTop + ROW.states / 2;
        const tail = (rowsByTid.get(tid)?.statesTop ?? row.statesTop + 8) + ROW.states / 2;
        const back = tip + (tail > tip ? 8 : -8);
        outline += `M${x} ${tail}V${tip}L${x - 3.5} ${back}H${x + 3.5}L${x} ${tip}`;
    }
    return outline && svg("path", { class: "wake", d: outline });
}
