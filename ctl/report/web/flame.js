// The flame graph: callers above, and widths by time within the spike.

import { callsAgainstUsual, callsOf } from "./calls.js";
import { button, classes, html, refill, section } from "./dom.js";
import { counted, duration, mentions } from "./format.js";
import { siteMatches } from "./model.js";
import { addTooltip, hideTooltip } from "./tooltip.js";

const LEVEL_HEIGHT = 20;
const LEAST_SHARE = 0.001;
const LEAST_LABELLED_SHARE = 0.025;
const THREADS_LISTED = 50;

/** @typedef {import("./calls.js").Call} Call */

/**
 * @param {Difference[]} differences
 * @param {string} kind
 */
function differenceRows(differences, kind) {
    return differences.map(({ name, extra_ns, usual_ns }) =>
        html(
            "tr",
            {},
            html("td", { class: "number" }, `+${duration(extra_ns)}`),
            html("td", { class: "faint" }, kind),
            html("td", { class: "code" }, name),
            html(
                "td",
                { class: "faint" },
                usual_ns ? `usually ${duration(usual_ns)}` : "not seen in ordinary frames",
            ),
        ),
    );
}

/** @implements {View} */
export class Flame {
    #boxes = html("div", { class: "boxes" });
    #chooser = html("select", { "aria-label": "Threads in the flame graph" });
    #showsDifference = html("input", { type: "checkbox", role: "switch" });
    #contrast = html("table", {});
    #query = "";
    /** @type {Thread[][]} */
    #choices = [];
    /** @type {Call[]} From the root to the call that fills the width. */
    #focus = [];

    /** @param {import("./model.js").Spike} spike */
    constructor(spike) {
        this.spike = spike;
        const { ordinary_frames: ordinary, functions, tasks } = spike.verdict.contrast;
        const chain = spike.chain.filter(
            (thread, index) => index === 0 || thread.segments.length > 0,
        );
        const active = [...chain, ...spike.others.filter((thread) => !thread.idle)];
        if (chain.length > 1) this.#offer("Slow thread and its chain", chain);
        if (chain.length === 1) this.#offer("Slow thread", chain);
        if (active.length > chain.length) this.#offer("Active threads", active);
        this.#offer("All threads", [...chain, ...spike.others]);
        active
            .slice(0, THREADS_LISTED)
            .forEach((thread) => this.#offer(`${thread.name} (${thread.tid})`, [thread]));

        refill(
            this.#contrast,
            differenceRows(functions, "function"),
            differenceRows(tasks, "task"),
        );
        const difference =
            ordinary > 0
                ? html(
                      "label",
                      {},
                      this.#showsDifference,
                      `Difference from ${counted(ordinary, "ordinary frame")}`,
                  )
                : html(
                      "span",
                      { class: "faint" },
                      spike.isDump ? "" : "No ordinary frames to compare with",
                  );
        const hint = html("span", { class: "faint" }, "Width is time. Click a box to widen it.");
        this.element = section(
            "flame",
            "Flame graph",
            [hint, difference, this.#chooser],
            this.#boxes,
            this.#contrast,
        );
        this.#chooser.addEventListener("change", () => this.#rebuild());
        this.#showsDifference.addEventListener("change", () => this.#rebuild());
        this.#rebuild();
    }

    /**
     * @param {string} label
     * @param {Thread[]} threads
     */
    #offer(label, threads) {
        this.#chooser.append(html("option", {}, label));
        return this.#choices.push(threads) - 1;
    }

    /** @param {Thread} thread */
    choose(thread) {
        const known = this.#choices.findIndex(
            (threads) => threads.length === 1 && threads[0] === thread,
        );
        this.#chooser.selectedIndex =
            known >= 0 ? known : this.#offer(`${thread.name} (${thread.tid})`, [thread]);
        this.#showsDifference.checked = false;
        this.#rebuild();
        this.element.scrollIntoView({ block: "nearest" });
    }

    #rebuild() {
        const isDifference = this.#showsDifference.checked;
        const root = isDifference
            ? callsAgainstUsual(this.spike)
            : callsOf(this.spike, this.#choices[this.#chooser.selectedIndex]);
        this.#focus =
            !isDifference && root.callees.size === 1 ? [...root.callees.values()] : [root];
        this.#chooser.disabled = isDifference;
        this.#contrast.hidden = !isDifference;
        this.#paint();
    }

    /** @param {Call} call */
    #weight(call) {
        return this.#showsDifference.checked ? call.extra : call.spike;
    }

    /** @param {Call} call */
    #isMatch(call) {
        return call.site ? siteMatches(this.#query, call.site) : mentions(this.#query, call.name);
    }

    /** @param {string} query */
    search(query) {
        this.#query = query;
        this.#paint();
        let ns = 0;
        for (const calls = [this.#focus[0]]; calls.length > 0;) {
            const call = /** @type {Call} */ (calls.pop());
            if (this.#isMatch(call)) ns += this.#weight(call);
            else call.callees.forEach((callee) => calls.push(callee));
        }
        return `${duration(ns)} of the flame graph`;
    }

    #paint() {
        const total = this.#weight(this.#focus[this.#focus.length - 1]) || 1;
        const placed = this.#focus.map((_, depth) => ({
            path: this.#focus.slice(0, depth + 1),
            left: 0,
            share: 1,
        }));
        for (let index = placed.length - 1; index < placed.length; index++) {
            let { left } = placed[index];
            const { path } = placed[index];
            const callees = [...path[path.length - 1].callees.values()];
            for (const callee of callees.sort((a, b) => this.#weight(b) - this.#weight(a))) {
                const share = this.#weight(callee) / total;
                if (share >= LEAST_SHARE) placed.push({ path: [...path, callee], left, share });
                left += share;
            }
        }
        refill(
            this.#boxes,
            placed.map(({ path, left, share }) => this.#box(path, left, share)),
        );
        this.#boxes.style.height = `${placed[placed.length - 1].path.length * LEVEL_HEIGHT}px`;
    }

    /**
     * @param {Call[]} path
     * @param {number} left
     * @param {number} share
     */
    #box(path, left, share) {
        const call = path[path.length - 1];
        const isDifference = this.#showsDifference.checked;
        const widen = () => {
            this.#focus = path;
            hideTooltip();
            this.#paint();
        };
        const box = button(
            `${call.name} · ${isDifference ? "+" : ""}${duration(this.#weight(call))}`,
            widen,
            {
                class: classes(
                    "box",
                    `of-${call.kind}`,
                    call.state,
                    this.#isMatch(call) && "match",
                    share < LEAST_LABELLED_SHARE && "sliver",
                ),
                style: `left: ${left * 100}%; width: ${share * 100}%; top: ${(path.length - 1) * LEVEL_HEIGHT}px`,
            },
        );
        addTooltip(box, () => [
            call.name,
            call.site && [call.site.file, call.site.module].filter(Boolean).join(", "),
            `${duration(call.spike)}, ${((100 * call.spike) / path[0].spike).toFixed(1)}% of the time`,
            isDifference && `usually ${duration(call.usual)}`,
        ]);
        return box;
    }
}
