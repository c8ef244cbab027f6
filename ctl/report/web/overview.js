// The page about a whole store.

import { html, refill, section, svg } from "./dom.js";
import { clockTime, counted, duration, mentions } from "./format.js";
import { marker, scatter } from "./scatter.js";
import { remark } from "./verdict.js";

const PROBLEMS_LISTED = 500;

/** @param {Problem} problem */
function isSpikeProblem(problem) {
    return problem.worst.trigger !== "dump";
}

/**
 * @param {string} query
 * @param {Problem} problem
 */
function problemMatches(query, { worst }) {
    return (
        !query ||
        mentions(
            query,
            worst.summary,
            worst.cause,
            worst.name,
            worst.process,
            worst.watch,
            worst.id,
            worst.signature,
        )
    );
}

/**
 * @param {Problem} problem
 * @param {number} rank
 */
function problemRow(problem, rank) {
    const { worst, count, first_seen, last_seen, example } = problem;
    const isSpike = isSpikeProblem(problem);
    return html(
        "tr",
        {},
        html("td", {}, isSpike && svg("svg", { width: 16, height: 16 }, marker(rank, 8, 9))),
        html("td", { class: "number" }, count.toLocaleString("en")),
        html("td", { class: "number" }, isSpike && duration(worst.duration_ns)),
        html(
            "td",
            { class: "story" },
            html("b", {}, isSpike ? worst.cause : "dump"),
            html("span", { class: "faint" }, ` ${worst.process}: ${worst.name}`),
            html("div", {}, worst.summary),
        ),
        html(
            "td",
            { class: "faint" },
            html("div", {}, clockTime(first_seen)),
            count > 1 && clockTime(last_seen),
        ),
        html(
            "td",
            {},
            html(example ? "a" : "span", { href: example ? `#${worst.id}` : false }, worst.id),
        ),
    );
}

/**
 * @param {StoreData} store
 * @returns {View}
 */
function totalsView({ occurrences, problems, pending, damaged }) {
    const found = problems.filter(isSpikeProblem);
    const worst = found[0]?.worst;
    const title =
        occurrences.length > 0
            ? `${counted(occurrences.length, "spike")} from ${counted(found.length, "distinct problem")}`
            : "No spikes are stored";
    const element = html(
        "section",
        { id: "verdict" },
        html("h1", {}, title),
        worst &&
            remark("Worst", `${worst.name} took ${duration(worst.duration_ns)}: ${worst.summary}`),
        pending > 0 &&
            remark(
                "Mind",
                `No cause is known yet for ${counted(pending, "snapshot")}. Run spikectl finalize --all.`,
            ),
        damaged > 0 &&
            remark("Mind", `${counted(damaged, "snapshot")} cannot be read. See spikectl list.`),
    );
    return { element };
}

/**
 * @param {StoreData} store
 * @returns {View}
 */
function historyView({ occurrences, problems }) {
    const ranks = new Map(problems.map(({ worst }, rank) => [worst.signature, rank]));
    const spikes = occurrences.map((spike) => {
        const rank = ranks.get(spike.signature) ?? Infinity;
        const worst = problems[rank]?.worst;
        return {
            ...spike,
            rank,
            text: worst ? `${worst.cause} in ${worst.name}` : "not finalized yet",
        };
    });
    const chart = html("div", {});
    let shown = spikes;
    const draw = () => refill(chart, scatter(occurrences, shown, chart.clientWidth));
    return {
        element: section(
            "history",
            "Spikes over time",
            [html("span", { class: "faint" }, "UTC")],
            chart,
        ),
        draw,
        search(query) {
            shown = spikes.filter(
                ({ rank }) => !query || (rank in problems && problemMatches(query, problems[rank])),
            );
            draw();
            return counted(shown.length, "spike");
        },
    };
}

/**
 * @param {StoreData} store
 * @returns {View}
 */
function problemsView({ problems }) {
    const titles = [
        "",
        "Count",
        "Worst",
        "Cause of the worst",
        "First and last seen",
        "Worst example",
    ];
    const head = html(
        "tr",
        {},
        titles.map((title) =>
            html("th", { class: ["Count", "Worst"].includes(title) && "number" }, title),
        ),
    );
    const body = html("tbody", {});
    const caption = html("span", { class: "faint" });
    return {
        element: section(
            "problems",
            "Problems",
            [caption],
            html("table", {}, html("thead", {}, head), body),
        ),
        search(query) {
            const found = [...problems.entries()].filter(([, problem]) =>
                problemMatches(query, problem),
            );
            refill(
                body,
                found.slice(0, PROBLEMS_LISTED).map(([rank, problem]) => problemRow(problem, rank)),
            );
            refill(
                caption,
                found.length > PROBLEMS_LISTED
                    ? `the worst ${PROBLEMS_LISTED} of ${found.length}; search for the others`
                    : "spikes with one signature, the worst first",
            );
            return counted(found.length, "problem");
        },
    };
}

/** @param {StoreData} store */
export function overviewViews(store) {
    return [
        totalsView(store),
        ...(store.occurrences.length > 0 ? [historyView(store)] : []),
        ...(store.problems.length > 0 ? [problemsView(store)] : []),
    ];
}
