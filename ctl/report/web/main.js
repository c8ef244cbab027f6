// Reads the data, puts the views on the page, and runs the search and the theme switch.

import { byId, html, refill } from "./dom.js";
import { Flame } from "./flame.js";
import { clockTime } from "./format.js";
import { Spike } from "./model.js";
import { overviewViews } from "./overview.js";
import { recentView } from "./recent.js";
import { padded, Timeline } from "./timeline.js";
import { hideTooltip } from "./tooltip.js";
import { verdictView } from "./verdict.js";

/** @type {SpikeData | StoreData} */
const report = JSON.parse(byId("data").textContent ?? "");
const searchField = /** @type {HTMLInputElement} */ (byId("search"));
/** @type {View[]} */
let views = [];

/** @param {SpikeData} data */
function spikeViews(data) {
    const spike = new Spike(data);
    const flame = new Flame(spike);
    const timeline = new Timeline(spike, (thread) => flame.choose(thread));
    const recent = spike.isDump ? [] : [recentView(spike, (frame) => timeline.show(padded(frame)))];
    return [verdictView(spike), ...recent, timeline, flame];
}

function applySearch() {
    const query = searchField.value.trim().toLowerCase();
    const found = views.flatMap((view) => view.search?.(query) ?? []);
    byId("matches").textContent = query && found.join(", ");
}

function drawViews() {
    views.forEach((view) => view.draw?.());
}

/** @param {Verdict} verdict */
function originOf({ started, host, watch, capture, id }) {
    return [`${clockTime(started)} UTC`, host, `watch ${watch}`, `capture ${capture}`, id]
        .filter(Boolean)
        .join(" · ");
}

/** In a store's report, the address names the example to show. */
function showPage() {
    const spike =
        report.kind === "spike"
            ? report
            : report.problems.find(({ worst }) => `#${worst.id}` === location.hash)?.example;
    if (spike) views = spikeViews(spike);
    else if (report.kind === "store") views = overviewViews(report);
    document.title = spike?.headline ?? "Stored spikes";
    refill(
        byId("origin"),
        spike && spike !== report && html("a", { href: "#" }, "← All spikes"),
        spike && originOf(spike.verdict),
    );
    document.querySelector("main")?.replaceChildren(...views.map((view) => view.element));
    searchField.value = "";
    hideTooltip();
    applySearch();
    drawViews();
    scrollTo(0, 0);
}

/** @param {boolean} isDark */
function setTheme(isDark) {
    document.documentElement.dataset.theme = isDark ? "dark" : "light";
    byId("theme").textContent = isDark ? "Light theme" : "Dark theme";
}

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
prefersDark.addEventListener("change", () => setTheme(prefersDark.matches));
byId("theme").addEventListener("click", () =>
    setTheme(document.documentElement.dataset.theme !== "dark"),
);
searchField.addEventListener("input", applySearch);
addEventListener("keydown", (event) => {
    if (event.key === "/" && event.target !== searchField) {
        event.preventDefault();
        searchField.focus();
    }
});
addEventListener("resize", drawViews);
addEventListener("hashchange", showPage);
setTheme(prefersDark.matches);
showPage();
