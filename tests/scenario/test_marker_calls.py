"""What each marker call leaves in the channel. No daemon runs."""

import collections

import pytest

from harness import MS, build_workload
from harness.channel import Channel
from harness.scripts import ITT_VARIABLES, Script

each_api = pytest.mark.parametrize("api", ["spiked", "itt"])


@pytest.fixture
def marked(processes):
    """The channel that some scripts leave."""
    return lambda api, *scripts: Script(processes, api, *scripts).channel()


@pytest.fixture
def channel_of(processes):
    def run(program, **variables):
        process = processes.start([program], env=variables)
        process.wait_for_output("done")
        return Channel(process.pid)

    return run


def notes(channel, kind="metadata"):
    return [(event.name, event.value) for event in channel.of_type(kind)]


@pytest.mark.parametrize("api", ["spiked", "itt", "old-itt"])
def test_frames_nest_and_show_while_open(processes, api):
    script = Script(processes, api, "begin outer;begin inner;sleep 20;end inner")
    assert script.channel().open_frames == ["outer"]
    channel = script("end outer").channel()
    inner, outer = channel.frames
    assert (inner.name, outer.name, outer.tid) == ("inner", "outer", script.pid)
    assert outer.duration_ns > inner.duration_ns >= 20 * MS
    assert channel.open_frames == []


@each_api
def test_a_repeated_begin_is_an_end_and_a_begin(marked, api):
    channel = marked(api, "repeat 3 begin tick")
    first, second = channel.frames
    assert first.time_ns == second.begin_ns
    assert channel.open_frames == ["tick"]


@each_api
def test_ends_without_a_begin_are_ignored(marked, api):
    channel = marked(api, "end a;task-end;begin a;end b;end a;end a")
    assert (channel.names(), channel.details) == (["a"], [])


@each_api
@pytest.mark.parametrize("between", ["@1 sleep 1", "@1 exit"])
def test_a_frame_belongs_to_the_thread_that_began_it(processes, api, between):
    script = Script(processes, api, "@1 tid;begin job", between, "@2 end job;end job")
    channel = script.channel()
    assert [frame.tid for frame in channel.frames] == script.tids
    assert channel.open_frames == []


@each_api
def test_threads_run_frames_of_one_name_side_by_side(processes, api):
    script = Script(processes, api, "begin a;end a", "@1 tid;begin a", "@2 tid;begin a")
    assert script.channel().open_frames == ["a", "a"]
    frames = script("@1 end a", "@2 end a").channel().frames
    assert [frame.tid for frame in frames[1:]] == script.tids
    assert frames[2].begin_ns < frames[1].time_ns


def test_a_domain_with_only_begins_moves_between_threads(marked):
    channel = marked("itt", "repeat 3 @% begin tick")
    assert (channel.names(), channel.open_frames) == (["tick", "tick"], ["tick"])


def test_frame_ids_must_agree(marked):
    channel = marked("itt", "begin a 1;end a 2;begin b 1;end b 1;begin c 1;end c")
    assert (channel.names(), channel.open_frames) == (["b", "c"], ["a"])


def test_early_submitted_and_legacy_frames(marked):
    channel = marked("itt", "early-frame;submit late 20;legacy-begin old;legacy-end old")
    assert channel.names() == ["early", "late", "old"]
    assert 20 * MS <= channel.frames[1].duration_ns < 60_000 * MS


def test_a_domain_that_the_program_switched_off_stays_off(marked):
    assert marked("itt", "begin a;end a;switch-off a;begin a;end a").names() == ["a"]


@each_api
def test_tasks_form_a_stack(marked, api):
    channel = marked(api, "task a;task b;task c;task-end;task-end;task d")
    assert [(task.name, task.depth) for task in channel.details] == [("c", 2), ("b", 1)]
    assert channel.open_tasks == ["a", "d"]


def test_a_function_task_is_named_by_its_address(marked):
    assert marked("itt", "task-fn;task-end").names("task") == ["function 0xabc0"]


def test_overlapped_tasks_and_regions_end_in_any_order_on_any_thread(processes):
    script = Script(processes, "itt", "overlap a 1;overlap b 2;overlap c 3;region r 1")
    channel = script("overlap-end - 1", "@1 overlap-end - 3", "region-end - 1").channel()
    assert (channel.names("task"), channel.open_tasks) == (["a", "c", "r"], ["b"])
    assert {task.tid for task in channel.details} == {script.pid}


def test_an_event_that_never_ends_is_a_point_and_no_hang(marked):
    channel = marked(
        "itt", "repeat 40 event lone%", "event-end other;event io;event-end io;event io"
    )
    assert channel.names("marker") == [*(f"lone{i}" for i in range(40)), "io"]
    assert (channel.names("task"), channel.refused) == (["io"], 0)
    assert set(channel.open_tasks) <= {"io"}


def test_an_event_that_has_ended_before_shows_while_open(marked):
    assert marked("itt", "event io;event-end io;event io").open_tasks == ["io"]


def test_the_programs_own_clock_is_converted(marked):
    nested, overlapped, now = marked("itt", "own-clock gpu 1;marker now").details
    assert (nested.duration_ns, overlapped.duration_ns) == (250 * MS, 100 * MS)
    assert overlapped.begin_ns - nested.begin_ns == 500 * MS
    assert now.time_ns - nested.begin_ns >= 1000 * MS


@each_api
def test_notes(marked, api):
    channel = marked(api, f"int frame -7;real load 0.25;text id abc;text long {'x' * 50}")
    assert notes(channel) == [("frame", -7), ("load", 0.25), ("id", b"abc"), ("long", b"x" * 40)]


def test_lists_and_formats(marked):
    channel = marked("itt", "list l 2;list l 8;format - %s: %03d, %.1f%%;format - %s %n")
    assert [value for _, value in notes(channel)] == [
        b"10001 10002",
        b"10001 10002 10003 10004 10005 10006 ...",
        b"a.png: 007, 0.5%",
        b"%s %n",
    ]


def test_counters_keep_their_value(marked):
    scripts = "count n 5;pause;count n 2;resume;uncount n;set-early - -3;uncount level"
    channel = marked("itt", scripts)
    assert notes(channel, "counter") == [("n", 5), ("n", 6), ("level", -3), ("level", -4)]


@each_api
def test_a_thread_is_named_even_while_paused(marked, api):
    assert [thread.name for thread in marked(api, "pause;name render").threads] == ["render"]


def test_a_snapshot_request_carries_its_reason(marked):
    assert marked("spiked", "snapshot underrun").names("snapshot") == ["underrun"]


def test_null_and_long_names(marked):
    long = "n" * 300
    channel = marked(
        "spiked", "begin NULL;text NULL;name NULL;end NULL", f"begin {long};end {long}"
    )
    assert (channel.names(), notes(channel)) == (["", long[:255]], [("", b"")])


def test_jit_methods(marked):
    (method,) = marked("itt", "jit compiled").jit
    assert (method.name, method.start, method.size) == (b"compiled", 0x7000, 64)


@pytest.mark.parametrize(
    "api, stop, restart",
    [
        ("spiked", "pause;pause", "resume"),
        ("spiked", "pause-thread", "resume-thread"),
        ("itt", "pause", "resume"),
        ("itt", "pause-scope 1", "resume-scope 0x7fffffff"),
        ("itt", "push", "pop"),
        ("itt", "push;push;pop", "pop"),
        ("itt", "push;push-observation;pop", "pop"),
        ("itt", "pause;push;pop", "resume"),
    ],
)
def test_nothing_is_collected_in_a_pause(processes, api, stop, restart):
    script = Script(processes, api, stop, "begin a;task a;int a 1;task-end;end a;begin a")
    channel = script.channel()
    assert channel.frames + channel.details + channel.open_frames == []
    assert channel.state == "paused" or channel.threads[0].muted
    channel = script(restart, "begin b;end b").channel()
    assert channel.names() == ["b"]
    assert channel.state != "paused" and not channel.threads[0].muted


@each_api
def test_a_pause_cuts_its_time_out_of_the_callers_frame(marked, api):
    channel = marked(api, "begin a;task t;pause;sleep 20;resume;task-end;end a")
    for before, after in (channel.frames, channel.details):
        assert after.begin_ns - before.time_ns >= 20 * MS


def test_a_pause_reaches_other_threads_and_a_thread_pause_does_not(marked):
    frame = "@1 begin {0};end {0}".format
    assert marked("spiked", "pause", frame("a"), "resume;pause-thread", frame("b")).names() == ["b"]


def test_a_paused_threads_end_leaves_other_threads_frames_alone(marked):
    channel = marked("spiked", "@1 begin a", "pause-thread;begin a;end a")
    assert (channel.frames, channel.open_frames) == ([], ["a"])


@pytest.mark.parametrize(
    "scripts, state",
    [
        ("push-observation;pop", "unsaid"),
        ("pause-scope 2", "unsaid"),
        ("resume", "resumed"),
        ("pop", "resumed"),
        ("detach;resume", "detached"),
    ],
)
def test_only_a_resume_starts_a_watch_that_began_paused(marked, scripts, state):
    channel = marked("itt", scripts)
    assert (channel.state, bool(channel.first_resume_ns)) == (state, state == "resumed")


@pytest.mark.parametrize("verb, others", [("detach", []), ("ignore", ["other"])])
def test_detach_and_ignore_are_for_good(marked, verb, others):
    channel = marked("itt", f"{verb};resume;begin a;end a", "@1 begin other;end other")
    assert channel.names() == others


def test_scopes_end_on_an_exception(channel_of):
    channel = channel_of(build_workload("markers/scopes.cpp", markers="spiked"))
    assert (channel.names(), channel.names("task")) == (["request"], ["parse"])


def assert_work_is_stitched(channel):
    spawns = {event.token: event for event in channel.of_type("spawn")}
    entries = channel.of_type("enter")
    assert any(entry.tid != spawns[entry.token].tid for entry in entries)
    assert all(event.stack_pointer for event in [*spawns.values(), *entries])


@pytest.mark.parametrize("mode", ["0", None])
def test_libomp_marks_its_regions(channel_of, mode):
    program = build_workload("markers/openmp.c", compiler="clang", flags=["-fopenmp"])
    channel = channel_of(program, KMP_FORKJOIN_FRAMES_MODE=mode, **ITT_VARIABLES)
    regions = [frame for frame in channel.frames if frame.name.startswith("main$omp$parallel")]
    assert [5 * MS <= region.duration_ns < 60_000 * MS for region in regions] == [True] * 3
    assert_work_is_stitched(channel)


def test_onetbb_marks_its_loops(channel_of):
    channel = channel_of(build_workload("markers/onetbb.cpp", flags=["-ltbb"]), **ITT_VARIABLES)
    assert "tbb_parallel_for" in channel.names("task")
    assert_work_is_stitched(channel)


def test_a_signal_handler_that_marks_leaves_no_span_open(channel_of):
    channel = channel_of(build_workload("markers/interrupted.c", markers="itt"), **ITT_VARIABLES)
    assert (channel.open_frames, channel.open_tasks, channel.refused) == ([], [], 0)
    assert set(channel.names()) == {"main", "handler"}


def test_threads_that_mark_at_once_lose_nothing(channel_of):
    channel = channel_of(build_workload("markers/contention.c", markers="spiked"))
    assert collections.Counter(channel.names()) == {f"job {i}": 40 for i in range(200)}
    assert set(collections.Counter(frame.tid for frame in channel.frames).values()) == {2000}
