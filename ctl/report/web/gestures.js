// Zooming and moving the timeline with pointer, wheel and keys.

import { html } from "./dom.js";
import { ROW } from "./rows.js";

const LEAST_DRAG = 5;

/**
 * @typedef {object} Zoomable
 * @property {() => import("./rows.js").Scale} scale
 * @property {(view: Stretch) => void} show
 * @property {(factor: number, around?: number) => void} zoom
 * @property {() => void} reset
 */

/**
 * @param {Zoomable} timeline
 * @param {number} pixels
 */
function pan(timeline, pixels) {
    const { view, nsPerPixel } = timeline.scale();
    timeline.show({ begin: view.begin + pixels * nsPerPixel, end: view.end + pixels * nsPerPixel });
}

/**
 * @param {HTMLElement} area
 * @param {Zoomable} timeline
 */
function addDragging(area, timeline) {
    const selection = html("div", { class: "selection", hidden: true });
    area.append(selection);
    const xOf = (/** @type {PointerEvent} */ event) =>
        event.clientX - area.getBoundingClientRect().left;
    /** @type {number | undefined} */
    let from;
    const rangeTo = (/** @type {PointerEvent} */ event) =>
        [from ?? 0, Math.max(ROW.label, xOf(event))].sort((a, b) => a - b);

    area.addEventListener("pointerdown", (event) => {
        if (event.button !== 0 || xOf(event) < ROW.label || xOf(event) > timeline.scale().width)
            return;
        from = xOf(event);
        area.setPointerCapture(event.pointerId);
    });
    area.addEventListener("pointermove", (event) => {
        if (from === undefined) return;
        const [left, right] = rangeTo(event);
        selection.hidden = right - left < LEAST_DRAG;
        selection.style.cssText = `left: ${left}px; width: ${right - left}px`;
    });
    area.addEventListener("pointerup", (event) => {
        const [[left, right], scale] = [rangeTo(event), timeline.scale()];
        if (!selection.hidden) timeline.show({ begin: scale.time(left), end: scale.time(right) });
    });
    area.addEventListener("lostpointercapture", () => {
        from = undefined;
        selection.hidden = true;
    });
}

/**
 * The plain wheel is left to scroll the page and the rows.
 * @param {HTMLElement} area
 * @param {Zoomable} timeline
 */
export function addGestures(area, timeline) {
    addDragging(area, timeline);
    area.addEventListener("dblclick", () => timeline.reset());
    area.addEventListener(
        "wheel",
        (event) => {
            const x = event.clientX - area.getBoundingClientRect().left;
            const sideways = event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY);
            if (event.ctrlKey || event.metaKey)
                timeline.zoom(2 ** (-event.deltaY / 150), timeline.scale().time(x));
            else if (sideways) pan(timeline, event.deltaX || event.deltaY);
            else return;
            event.preventDefault();
        },
        { passive: false },
    );

    /** @type {[string[], () => void][]} */
    const keys = [
        [["w", "+", "="], () => timeline.zoom(1.5)],
        [["s", "-"], () => timeline.zoom(1 / 1.5)],
        [["a", "ArrowLeft"], () => pan(timeline, -100)],
        [["d", "ArrowRight"], () => pan(timeline, 100)],
        [["0"], () => timeline.reset()],
    ];
    area.addEventListener("keydown", (event) => {
        if (!event.ctrlKey && !event.metaKey)
            keys.find(([names]) => names.includes(event.key))?.[1]();
    });
}
