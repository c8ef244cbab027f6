// Adding time up by call path, for the flame graph.

import { stateLabel } from "./format.js";
import { functionOf, overlapping } from "./model.js";

/** A thread, a function, or at the end of a path the state that the time was spent in. */
export class Call {
    /** @type {Map<string, Call>} */
    callees = new Map();
    /** @type {Map<string, number>} */
    byState = new Map();
    /** These include the callees' time. */
    spike = 0;
    usual = 0;
    /** The sum over its paths of what each took beyond the usual. A shorter path counts as 0. */
    extra = 0;

    /**
     * @param {string} name
     * @param {"thread" | "function" | "state"} kind
     * @param {Site} [site]
     */
    constructor(name, kind, site) {
        this.name = name;
        this.kind = kind;
        this.site = site;
    }

    /**
     * @param {string} name
     * @param {Call["kind"]} kind
     * @param {Site} [site]
     */
    callee(name, kind, site) {
        const key = `${kind}\n${name}\n${site?.module}`;
        const callee = this.callees.get(key) ?? new Call(name, kind, site);
        this.callees.set(key, callee);
        return callee;
    }

    /** The state that most of its time was spent in. */
    get state() {
        return [...this.byState].reduce((a, b) => (b[1] > a[1] ? b : a), ["unknown", 0])[0];
    }
}

/**
 * @param {import("./model.js").Spike} spike
 * @param {Call} root
 * @param {{stack: number, state: string, cause: string}} time
 */
function pathOf(spike, root, time) {
    const path = [root];
    for (const site of spike.stack(time.stack).reverse()) {
        path.push(path[path.length - 1].callee(functionOf(site), "function", site));
    }
    path.push(path[path.length - 1].callee(stateLabel(time), "state"));
    return path;
}

/**
 * Adds the thread's time in the spike below `root`, and returns the paths that it took.
 * @param {import("./model.js").Spike} spike
 * @param {Call} root
 * @param {Thread} thread
 */
function addSpikeTime(spike, root, thread) {
    const { when } = spike;
    const unknown = { stack: 0, state: "unknown", cause: "unknown", ns: when.end };
    const shares = new Map([["unknown", unknown]]);
    for (const segment of overlapping(thread.segments, when)) {
        const ns = Math.min(segment.end, when.end) - Math.max(segment.begin, when.begin);
        const key = `${segment.stack} ${segment.state} ${segment.cause}`;
        shares.set(key, { ...segment, ns: (shares.get(key)?.ns ?? 0) + ns });
        unknown.ns -= ns;
    }
    return [...shares.values()].map((share) => {
        const path = pathOf(spike, root, share);
        for (const call of path) {
            call.spike += share.ns;
            call.byState.set(share.state, (call.byState.get(share.state) ?? 0) + share.ns);
        }
        return path;
    });
}

/**
 * A root with one callee for each thread name.
 * @param {import("./model.js").Spike} spike
 * @param {Thread[]} threads
 */
export function callsOf(spike, threads) {
    const root = new Call("all", "thread");
    for (const thread of threads) {
        addSpikeTime(spike, root.callee(thread.name, "thread"), thread);
        root.spike += spike.when.end;
    }
    return root;
}

/**
 * The slow thread's time beside its mean in ordinary frames.
 * @param {import("./model.js").Spike} spike
 */
export function callsAgainstUsual(spike) {
    const { usual, states, causes } = spike.data;
    const root = new Call(spike.chain[0].name, "thread");
    const paths = addSpikeTime(spike, root, spike.chain[0]);
    for (const [ns, state, cause, stack] of usual) {
        const path = pathOf(spike, root, { stack, state: states[state], cause: causes[cause] });
        path.forEach((call) => (call.usual += ns));
    }
    for (const [leaf, path] of new Map(paths.map((calls) => [calls[calls.length - 1], calls]))) {
        const extra = Math.max(0, leaf.spike - leaf.usual);
        path.forEach((call) => (call.extra += extra));
    }
    return root;
}
