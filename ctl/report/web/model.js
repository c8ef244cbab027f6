// A spike's data in the shape that the views use.

import { mentions } from "./format.js";

const LANES_MAX = 12;

/** @type {Record<string, string>} */
const PARTS = {
    slow: "slow thread",
    woke: "ended the wait",
    released: "held the lock",
    holds: "holds the lock",
    child: "awaited child",
    preempted: "had the CPU",
    stopped: "sent the stop",
    resumed: "ended the stop",
};

/**
 * A thread's part in the verdict.
 * @param {Card} card
 */
export function partOf({ role, relation = role }) {
    return PARTS[relation] ?? relation;
}

/**
 * The stretches that overlap `view`. They must be in order and apart.
 * @template {Stretch} T
 * @param {T[]} stretches
 * @param {Stretch} view
 */
export function overlapping(stretches, view) {
    const firstWhere = (/** @type {(stretch: T) => boolean} */ holds) => {
        let [low, high] = [0, stretches.length];
        while (low < high) {
            const middle = (low + high) >> 1;
            if (holds(stretches[middle])) high = middle;
            else low = middle + 1;
        }
        return low;
    };
    return stretches.slice(
        firstWhere(({ end }) => end > view.begin),
        firstWhere(({ begin }) => begin > view.end),
    );
}

/** @param {Site} site */
export function functionOf(site) {
    return site.function ?? site.name;
}

/**
 * @param {string} query
 * @param {Site} site
 */
export function siteMatches(query, site) {
    return mentions(query, site.name, site.file, site.module);
}

/** @param {Span[]} spans the enclosing one first */
function intoLanes(spans) {
    /** @type {Span[][]} */
    const lanes = [];
    for (const span of spans) {
        const free = lanes.find((lane) => lane[lane.length - 1].end <= span.begin);
        if (free) free.push(span);
        else if (lanes.length < LANES_MAX) lanes.push([span]);
    }
    return lanes;
}

export class Spike {
    /** @param {SpikeData} data */
    constructor(data) {
        this.data = data;
        this.verdict = data.verdict;
        this.isDump = data.verdict.trigger === "dump";
        /** @type {Stretch} */
        this.when = { begin: 0, end: Math.max(1, data.verdict.duration_ns) };

        const threads = new Map(data.threads.map((thread) => [thread.tid, this.#decode(thread)]));
        /** The slow thread and those it waited for, watched or not. */
        this.chain = data.cards
            .filter(({ role }) => role === "slow" || role === "link")
            .map(({ tid = 0, ...card }) => ({
                ...(threads.get(tid) ?? {
                    tid,
                    name: card.title,
                    segments: [],
                    lanes: [],
                    wakes: [],
                }),
                idle: false,
                role: partOf(card),
            }));
        this.chain.forEach(({ tid }) => threads.delete(tid));
        this.others = [...threads.values()];
    }

    /**
     * @param {ThreadData} thread
     * @returns {Thread}
     */
    #decode(thread) {
        const segments = thread.segments.map(
            ([begin, length, state, cause, stack, kernelStack, place, estimated]) => ({
                begin,
                end: begin + length,
                state: this.data.states[state],
                cause: this.data.causes[cause],
                stack,
                kernelStack,
                place: this.data.sites[place],
                estimated: estimated !== 0,
            }),
        );
        return { ...thread, role: "", segments, lanes: intoLanes(thread.spans) };
    }

    /**
     * Leaf first.
     * @param {number} node
     */
    stack(node) {
        const sites = [];
        for (; node !== 0; node = this.data.nodes[node][0]) {
            sites.push(this.data.sites[this.data.nodes[node][1]]);
        }
        return sites;
    }

    /**
     * For each node, whether its stack has a frame that matches.
     * @param {string} query
     */
    stacksMatching(query) {
        const sites = this.data.sites.map((site) => siteMatches(query, site));
        const matching = [false];
        for (const [parent, site] of this.data.nodes.slice(1)) {
            matching.push(matching[parent] || sites[site]);
        }
        return matching;
    }
}
