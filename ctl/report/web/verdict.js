// The top of a spike's page: what happened, where the time went, and who waited for whom.

import { classes, html } from "./dom.js";
import { duration } from "./format.js";
import { partOf } from "./model.js";
import { stackList } from "./stack.js";

const CARD_FRAMES = 5;

/**
 * @param {string} state
 * @param {string} text
 */
export function stateKey(state, text) {
    return html("span", { class: "key" }, html("i", { class: `swatch ${state}` }), text);
}

/** @param {Verdict} verdict */
function budget(verdict) {
    const parts = Object.entries(verdict.time)
        .filter(([, ns]) => ns > 0)
        .map(([key, ns]) => ({ state: key.replace("_ns", ""), ns }));
    return html(
        "div",
        { class: "budget" },
        html(
            "div",
            { class: "bar" },
            parts.map(({ state, ns }) =>
                html("i", { class: `swatch ${state}`, style: `flex: ${ns}` }),
            ),
        ),
        parts.map(({ state, ns }) => stateKey(state, `${state} ${duration(ns)}`)),
    );
}

/**
 * @param {import("./model.js").Spike} spike
 * @param {Card} card
 * @param {number} index
 */
function cardOf(spike, card, index) {
    const isLast = index === spike.data.cards.length - 1;
    const kernel = spike.stack(card.kernel_stack);
    return html(
        "li",
        { class: classes("card", card.role, card.state, card.role === "link" && isLast && "last") },
        html(
            "h3",
            {},
            html("span", {}, card.title),
            html("span", { class: "faint" }, card.tid ? String(card.tid) : ""),
            html("small", {}, partOf(card)),
        ),
        html("p", {}, card.text),
        kernel.length > 0 &&
            html(
                "details",
                { class: "stack" },
                html("summary", {}, "kernel stack"),
                stackList(kernel, Infinity),
            ),
        stackList(spike.stack(card.stack), CARD_FRAMES, card.place),
        card.remark && html("p", { class: "faint" }, card.remark),
    );
}

/**
 * @param {string} label
 * @param {string} text
 */
export function remark(label, text) {
    return html("p", { class: `remark ${label.toLowerCase()}` }, html("b", {}, `${label}: `), text);
}

/**
 * @param {import("./model.js").Spike} spike
 * @returns {View}
 */
export function verdictView(spike) {
    const { verdict, data } = spike;
    const badge = verdict.deadlock.length > 0 ? "deadlock" : spike.isDump ? "dump" : verdict.cause;
    const state = badge === "dump" ? "unknown" : data.cards[0].state;
    const notes = verdict.notes.map(({ name, value }) => (value ? `${name}=${value}` : name));
    // The slow thread's own part ends where the chain begins, as in ", released by".
    const lead = /, \w+ by |$/.exec(verdict.summary)?.index;
    const element = html(
        "section",
        { id: "verdict" },
        html("p", { class: "headline" }, data.headline),
        html(
            "h1",
            {},
            html("span", { class: `badge ${state}` }, badge),
            " ",
            html("b", {}, verdict.summary.slice(0, lead)),
            verdict.summary.slice(lead),
        ),
        !spike.isDump && budget(verdict),
        html(
            "ol",
            { class: "cards" },
            data.cards.map((card, index) => cardOf(spike, card, index)),
        ),
        verdict.warnings.map((warning) => remark("Mind", warning)),
        verdict.advice && remark("Next", verdict.advice),
        notes.length > 0 && remark("Notes", notes.join(", ")),
    );
    return { element };
}
