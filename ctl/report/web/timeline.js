// The threads over time. Only the rows in sight are drawn, so thousands cost no more than ten.

import { button, html, refill, section, svg } from "./dom.js";
import { counted, duration, mentions, moment, multiples, roundStep, stateLabel } from "./format.js";
import { addGestures } from "./gestures.js";
import { overlapping } from "./model.js";
import { drawRow, drawWakes, layOut, ROW, Scale, segmentMatches } from "./rows.js";
import { stackList } from "./stack.js";
import { addTooltip } from "./tooltip.js";
import { stateKey } from "./verdict.js";

const NARROWEST_VIEW = 10e3;
const TICK_PIXELS = 90;
const AXIS_HEIGHT = 22;
const HOVER_FRAMES = { kernel: 6, user: 20 };

/**
 * With some room on both sides.
 * @param {Stretch} stretch
 */
export function padded({ begin, end }) {
    return { begin: begin - (end - begin) / 8, end: end + (end - begin) / 8 };
}

/** What shows through where no record covers the time. */
function hatching() {
    return svg(
        "pattern",
        { id: "hatching", width: 6, height: 6, patternUnits: "userSpaceOnUse" },
        svg("path", { class: "rule", d: "M0 6L6 0" }),
    );
}

/** @implements {View} */
export class Timeline {
    #axis = svg("svg", { class: "ticks", height: AXIS_HEIGHT, width: "100%" });
    #drawing = svg("svg", { width: "100%" });
    #scroller = html("div", { class: "rows" }, this.#drawing);
    #range = html("output", { class: "faint" });
    #showsIdle = html("input", { type: "checkbox" });
    /** @type {import("./rows.js").Matches} */
    #matches = { query: "", stacks: [] };
    /** @type {import("./rows.js").Row[]} */
    #rows = [];
    /** @type {Map<number, import("./rows.js").Row>} */
    #rowsByTid = new Map();

    /**
     * @param {import("./model.js").Spike} spike
     * @param {(thread: Thread) => void} pick called for a click on a thread's name
     */
    constructor(spike, pick) {
        this.spike = spike;
        this.home = spike.isDump ? spike.when : padded(spike.when);
        this.view = this.home;
        this.whole = {
            begin: Math.min(
                this.home.begin,
                spike.data.window_begin,
                spike.data.threads[0].spans[0]?.begin ?? 0,
            ),
            end: Math.max(this.home.end, spike.data.window_end),
        };
        const area = html("div", { class: "area", tabindex: 0 }, this.#axis, this.#scroller);
        this.element = section("timeline", "Timeline", this.#tools(), area, this.#legend());

        addGestures(area, this);
        addTooltip(this.#drawing, (event) => this.#describe(event));
        this.#scroller.addEventListener("scroll", () => this.draw());
        this.#showsIdle.addEventListener("change", () => this.search(this.#matches.query));
        this.#drawing.addEventListener("click", (event) => {
            const { x, row } = this.#locate(event);
            if (row && x < ROW.label) pick(row.thread);
        });
    }

    #tools() {
        const idle = this.spike.others.filter((thread) => thread.idle).length;
        return [
            this.#range,
            idle > 0 && html("label", {}, this.#showsIdle, `Show ${counted(idle, "idle thread")}`),
            button("+", () => this.zoom(2), { "aria-label": "Zoom in" }),
            button("−", () => this.zoom(0.5), { "aria-label": "Zoom out" }),
            button("Reset", () => this.reset()),
            button("Everything", () => this.show(this.whole)),
        ];
    }

    #legend() {
        return html(
            "p",
            { class: "legend faint" },
            ["running", "runnable", "blocked", "stopped"].map((state) => stateKey(state, state)),
            stateKey("unknown", "not recorded"),
            html("span", {}, "↑ wake-up"),
            html(
                "span",
                { class: "hint" },
                "Point for the stack. Drag or Ctrl+wheel to zoom, Shift+wheel to move.",
            ),
        );
    }

    scale() {
        return new Scale(this.view, this.#scroller.clientWidth);
    }

    /** @param {Stretch} view */
    show(view) {
        const { whole } = this;
        const length = Math.min(
            Math.max(view.end - view.begin, NARROWEST_VIEW),
            whole.end - whole.begin,
        );
        const begin = Math.min(Math.max(view.begin, whole.begin), whole.end - length);
        this.view = { begin, end: begin + length };
        this.draw();
    }

    /** @param {number} factor */
    zoom(factor, around = (this.view.begin + this.view.end) / 2) {
        const { begin, end } = this.view;
        factor = Math.min(factor, (end - begin) / NARROWEST_VIEW);
        this.show({
            begin: around - (around - begin) / factor,
            end: around + (end - around) / factor,
        });
    }

    reset() {
        this.show(this.home);
    }

    /**
     * Keeps the chain, and of the other threads those that match, idle or not.
     * @param {string} query
     */
    search(query) {
        const matches = { query, stacks: this.spike.stacksMatching(query) };
        const isMatch = (/** @type {Thread} */ thread) =>
            mentions(query, thread.name, thread.tid) ||
            thread.segments.some((segment) => segmentMatches(segment, matches)) ||
            thread.lanes.some((lane) => lane.some(({ name }) => mentions(query, name)));
        const others = this.spike.others.filter((thread) =>
            query ? isMatch(thread) : !thread.idle || this.#showsIdle.checked,
        );

        this.#matches = matches;
        this.#rows = layOut([...this.spike.chain, ...others]);
        this.#rowsByTid = new Map(this.#rows.map((row) => [row.thread.tid, row]));
        this.#drawing.setAttribute("height", String(this.#rows.at(-1)?.bottom ?? 0));
        this.draw();
        return counted(this.spike.chain.filter(isMatch).length + others.length, "thread");
    }

    draw() {
        const scale = this.scale();
        const { scrollTop, clientHeight } = this.#scroller;
        const rows = this.#rows.filter(
            (row) => row.bottom > scrollTop && row.top < scrollTop + clientHeight,
        );
        refill(
            this.#drawing,
            hatching(),
            rows.map((row) => drawRow(scale, row, this.#matches)),
            this.#veils(scale),
            rows.map((row) => drawWakes(scale, row, this.#rowsByTid)),
        );
        this.#drawAxis(scale);
        this.#range.value = `${duration(this.view.end - this.view.begin)} in view`;
    }

    /**
     * Fades what lies outside the spike.
     * @param {Scale} scale
     */
    #veils(scale) {
        const { begin, end } = this.spike.when;
        return [
            [ROW.label, scale.x(begin)],
            [scale.x(end), scale.width],
        ].map(([left, right]) =>
            svg("rect", {
                class: "veil",
                x: left,
                width: Math.max(0, right - left),
                height: "100%",
            }),
        );
    }

    /** @param {Scale} scale */
    #drawAxis(scale) {
        const step = roundStep(TICK_PIXELS * scale.nsPerPixel);
        const ticks = multiples(scale.view.begin, scale.view.end, step).flatMap((time) => [
            svg("path", { class: "rule", d: `M${scale.x(time)} 2V${AXIS_HEIGHT}` }),
            scale.x(time) < scale.width - 50 &&
                svg("text", { class: "axis", x: scale.x(time) + 4, y: 12 }, moment(time, step)),
        ]);
        const extent = `M${scale.x(0)} ${AXIS_HEIGHT - 2}H${scale.x(this.spike.when.end)}`;
        refill(
            this.#axis,
            ticks,
            !this.spike.isDump && svg("path", { class: "extent", d: extent }),
        );
    }

    /** @param {MouseEvent} event */
    #locate(event) {
        const { left, top } = this.#drawing.getBoundingClientRect();
        const [x, y] = [event.clientX - left, event.clientY - top];
        return { x, y, row: this.#rows.find((row) => row.bottom > y) };
    }

    /** @param {PointerEvent} event */
    #describe(event) {
        const { x, y, row } = this.#locate(event);
        if (!row) return undefined;
        const { thread } = row;
        if (x < ROW.label) return [`${thread.name} (${thread.tid})`, "Click for its flame graph"];

        const scale = this.scale();
        const instant = { begin: scale.time(x), end: scale.time(x) };
        const where = `${thread.name} at ${moment(instant.begin, scale.nsPerPixel)}`;
        const lane = thread.lanes[Math.floor((y - row.top - ROW.gap / 2) / ROW.lane)];
        const [span] = overlapping(lane ?? [], instant);
        if (span) {
            const length = `${span.unfinished ? "at least " : ""}${duration(span.end - span.begin)}`;
            return [`${span.kind} ${span.name}: ${length}`, where];
        }
        const [segment] = overlapping(thread.segments, instant);
        if (!segment) return ["not recorded", where];
        const wake = thread.wakes.find(({ time }) => time === segment.end);
        return [
            `${stateLabel(segment)} for ${duration(segment.end - segment.begin)}`,
            where,
            segment.estimated && "Estimated from totals: where exactly it lay is not known.",
            wake && `woken by ${wake.name} (${wake.tid})`,
            stackList(this.spike.stack(segment.kernelStack), HOVER_FRAMES.kernel),
            stackList(this.spike.stack(segment.stack), HOVER_FRAMES.user),
        ];
    }
}
