// What the C files in the folder above write. Times are nanoseconds from the spike's beginning.

/** A place in the code. One without a name has `function`, for all its module's unnamed code. */
interface Site {
    name: string;
    function?: string;
    module: string;
    file: string;
    line: number;
    runtime: boolean;
    guessed?: boolean;
}

/** `state` and `cause` index those lists. Stacks index `nodes`, and `place` indexes `sites`. */
type SegmentRow = [
    begin: number,
    length: number,
    state: number,
    cause: number,
    stack: number,
    kernelStack: number,
    place: number,
    estimated: number,
];

interface Span {
    kind: string;
    name: string;
    begin: number;
    end: number;
    unfinished?: boolean;
    in_series?: boolean;
}

interface Wake {
    time: number;
    tid: number;
    name: string;
}

interface ThreadData {
    tid: number;
    name: string;
    idle: boolean;
    segments: SegmentRow[];
    spans: Span[];
    wakes: Wake[];
}

interface Card {
    role: "slow" | "link" | "active" | "idle";
    title: string;
    tid?: number;
    /** What a link did to the thread before it. */
    relation?: string;
    text: string;
    state: string;
    stack: number;
    kernel_stack: number;
    /** The guilty frame, counted from the leaf. */
    place?: number;
    remark?: string;
}

interface Difference {
    name: string;
    extra_ns: number;
    usual_ns: number;
}

/** From `spikectl show --json`. */
interface Verdict {
    id: string;
    watch: string;
    trigger: string;
    name: string;
    started: string;
    host: string;
    capture: string;
    duration_ns: number;
    threshold_ns: number | null;
    typical_ns: number | null;
    ongoing: boolean;
    cause: string;
    summary: string;
    advice: string | null;
    time: Record<string, number>;
    deadlock: number[];
    contrast: { ordinary_frames: number; functions: Difference[]; tasks: Difference[] };
    notes: { name: string; value: string }[];
    warnings: string[];
}

interface SpikeData {
    kind: "spike";
    headline: string;
    verdict: Verdict;
    window_begin: number;
    window_end: number;
    cards: Card[];
    /** The slow thread, its chain, the other active threads, the idle ones. */
    threads: ThreadData[];
    /** The slow thread's mean over ordinary frames. */
    usual: [length: number, state: number, cause: number, stack: number][];
    sites: Site[];
    /** A tree of calls. Node 0 is the empty stack. */
    nodes: [parent: number, site: number][];
    states: string[];
    causes: string[];
}

/** From `spikectl list --json`. */
interface Summary {
    id: string;
    watch: string;
    trigger: string;
    name: string;
    process: string;
    cause: string;
    summary: string;
    signature: string;
    duration_ns: number;
}

interface Problem {
    worst: Summary;
    count: number;
    first_seen: string;
    last_seen: string;
    example?: SpikeData;
}

interface Occurrence {
    id: string;
    signature: string;
    started_ms: number;
    duration_ns: number;
}

interface StoreData {
    kind: "store";
    problems: Problem[];
    occurrences: Occurrence[];
    pending: number;
    damaged: number;
}

// What the scripts make of it.

interface Stretch {
    begin: number;
    end: number;
}

interface Segment extends Stretch {
    state: string;
    cause: string;
    stack: number;
    kernelStack: number;
    place: Site | undefined;
    estimated: boolean;
}

interface Thread {
    tid: number;
    name: string;
    idle: boolean;
    /** Its part in the verdict, or "". */
    role: string;
    segments: Segment[];
    /** Within a lane the spans are in order and apart. */
    lanes: Span[][];
    wakes: Wake[];
}

/** A part of the page. `search` takes lower-case text, and may say what it found. */
interface View {
    element: HTMLElement;
    draw?(): void;
    search?(query: string): string;
}
