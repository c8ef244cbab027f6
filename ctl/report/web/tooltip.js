import { byId, html, refill } from "./dom.js";

const POINTER_GAP = 14;

export function hideTooltip() {
    byId("tooltip").hidden = true;
}

/**
 * Shows what `describe` returns for the pointer's position: a title, then details.
 * @param {GlobalEventHandlers} element
 * @param {(event: PointerEvent) => import("./dom.js").Child[] | undefined} describe
 */
export function addTooltip(element, describe) {
    element.addEventListener("pointerleave", hideTooltip);
    element.addEventListener("pointermove", (event) => {
        const tooltip = byId("tooltip");
        const [title, ...details] = describe(event) ?? [];
        tooltip.hidden = !title;
        if (!title) return;
        refill(
            tooltip,
            html("strong", {}, title),
            details.map((detail) => detail && html("div", {}, detail)),
        );

        const place = (
            /** @type {number} */ at,
            /** @type {number} */ size,
            /** @type {number} */ room,
        ) =>
            Math.max(
                0,
                at + POINTER_GAP + size < room ? at + POINTER_GAP : at - POINTER_GAP - size,
            );
        tooltip.style.left = `${place(event.clientX, tooltip.offsetWidth, innerWidth)}px`;
        tooltip.style.top = `${place(event.clientY, tooltip.offsetHeight, innerHeight)}px`;
    });
}
