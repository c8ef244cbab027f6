import { classes, html } from "./dom.js";
import { counted } from "./format.js";

/**
 * @param {Site} site
 * @param {boolean} isGuilty
 */
function frameRow(site, isGuilty) {
    const location = site.file && site.line ? `${site.file}:${site.line}` : site.file;
    return html(
        "li",
        { class: classes(isGuilty && "guilty", site.runtime && "faint") },
        html("span", { title: site.name }, site.name, site.guessed && " ?"),
        html(
            "span",
            { class: "faint", title: site.module },
            (!site.runtime && location) || site.module,
        ),
    );
}

/**
 * A stack, leaf first. Frames from `limit` on are folded away, but never the guilty one.
 * @param {Site[]} sites
 * @param {number} limit
 * @param {number} [guilty]
 */
export function stackList(sites, limit, guilty = -1) {
    const rows = sites.map((site, index) => frameRow(site, index === guilty));
    const folded = rows.length > limit + 1 ? rows.splice(Math.max(limit, guilty + 1)) : [];
    return html(
        "div",
        { class: "stack" },
        html("ol", {}, rows),
        folded.length > 0 &&
            html(
                "details",
                {},
                html("summary", {}, counted(folded.length, "more frame")),
                html("ol", {}, folded),
            ),
    );
}
