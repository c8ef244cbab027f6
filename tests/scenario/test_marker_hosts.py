"""The collector in hosts that fork, load plugins, fill its tables or deny it what it needs."""

import os
import re
import resource
import signal
from pathlib import Path

import pytest

from harness import BUILD, COLLECTOR, MS, need_tool
from harness.channel import Channel, channel_ranges
from harness.scripts import ITT_VARIABLES, Script, script_plugin, script_program

FRAME = "begin a;task t;int n 1;task-end;end a"
ADVISOR = """site_beginAL site_end_2 task_beginAL task_end_2 iteration_taskAL lock_acquire_2
    lock_release_2 disable_push disable_pop induction_uses reduction_uses observe_uses clear_uses
    aggregate_task""".split()


def channel_descriptors(pid):
    links = Path(f"/proc/{pid}/fd").iterdir()
    return [int(link.name) for link in links if "spiked-markers" in os.readlink(link)]


def test_the_library_needs_only_libc_and_exports_only_its_interface(processes):
    listing = processes.run([need_tool("readelf"), "-W", "--dynamic", COLLECTOR]).stdout
    assert re.findall(r"NEEDED.*\[(.*)\]", listing) == ["libc.so.6"]
    assert "NODELETE" in listing and "STATIC_TLS" not in listing
    symbols = processes.run([need_tool("nm"), "-Dj", "--defined-only", COLLECTOR]).stdout.split()
    foreign = {"__itt_api_init", "Initialize", "NotifyEvent"}
    foreign |= {f"__itt_model_{name}" for name in ADVISOR}
    assert {name for name in symbols if not name.startswith("spiked_")} == foreign


@pytest.mark.parametrize(
    "api, more", [("spiked", "pause-thread;resume-thread"), ("itt", "push;pop")]
)
def test_markers_and_pauses_make_no_system_call(processes, api, more):
    loop = f"sealed repeat 300 name n;begin f%;task t;pause;resume;text id %;task-end;end f%;{more}"
    assert len(Script(processes, api, "resume", more, loop).channel().frames) == 600


def test_the_seal_does_catch_a_system_call(processes):
    process = processes.run([script_program("spiked"), "sealed sleep 1"], check=False)
    assert process.returncode == -signal.SIGSYS


def test_the_collector_adds_no_thread_and_takes_no_signal(processes):
    def traits(script):
        status = Path(f"/proc/{script.pid}/status").read_text()
        return re.findall(r"^(?:Name|Threads|SigBlk|SigIgn|SigCgt):.*", status, re.MULTILINE)

    assert traits(Script(processes, "spiked", FRAME)) == traits(Script(processes, None))


def test_markers_in_a_signal_handler_that_interrupts_markers(processes):
    script = Script(
        processes,
        "spiked",
        "signals 50",
        "repeat 50000 begin f%;task t%;task-end;end f%",
        "signals 0",
    )
    channel = script("begin last;end last").channel()
    assert channel.names()[-1] == "last"
    assert channel.open_frames == []
    assert any(name.startswith("s") for name in channel.names())


@pytest.mark.parametrize("api", ["spiked", "itt"])
@pytest.mark.parametrize("fork", ["fork", "raw-fork"])
def test_a_child_gets_a_channel_of_its_own(processes, api, fork):
    script = Script(
        processes, api, "@1 begin other", f"name main;{FRAME}", fork, f"{FRAME};{FRAME}"
    )
    parent, child = Channel(script.process.pid), script.channel()
    assert (parent.names(), parent.open_frames) == (["a"], ["other"])
    assert [(frame.name, frame.tid) for frame in child.frames] == [("a", script.pid)] * 2
    assert child.pid == script.pid != parent.pid
    assert [(thread.name, thread.frames) for thread in child.threads] == [("main", [])]
    assert len(channel_descriptors(script.pid)) == 1


def test_a_child_may_end_its_parents_frame_which_counts_from_the_fork(processes):
    script = Script(processes, "spiked", "begin a;begin b;begin c;sleep 1;int before 1;fork")
    channel = script("@1 begin new;end new", "sleep 20;end a;begin b").channel()
    assert (channel.names(), channel.open_frames) == (["new", "a"], ["b"])
    frame, parent = channel.frames[1], Channel(script.process.pid)
    assert frame.tid == script.pid and frame.duration_ns >= 20 * MS
    assert frame.begin_ns > parent.details[0].time_ns
    assert parent.open_frames == ["a", "b", "c"]


def test_a_child_stays_paused(processes):
    channel = Script(processes, "spiked", "pause;fork", FRAME).channel()
    assert (channel.state, channel.frames) == ("paused", [])


def test_exec_leaves_nothing_behind(processes):
    script = Script(processes, "spiked", FRAME, f"exec {script_program()}")
    assert (channel_descriptors(script.pid), channel_ranges(script.pid)) == ([], [])


def test_a_host_that_closes_every_descriptor_keeps_its_own_files(processes, tmp_path):
    script = Script(processes, "spiked")
    (number,) = channel_descriptors(script.pid)
    own = tmp_path / "own"
    own.write_text("mine")
    assert script(f"close-all;open-at {number} {own}", FRAME).channel().names() == ["a"]
    assert script("fork", FRAME).channel().names() == ["a"]
    assert Path(f"/proc/{script.pid}/fd/{number}").readlink() == own
    assert own.read_text() == "mine"


def test_the_channel_does_not_take_the_place_of_a_closed_stream(processes):
    script = Script(processes, "spiked", preexec_fn=lambda: os.close(2))
    assert not os.path.lexists(f"/proc/{script.pid}/fd/2")


def test_markers_do_nothing_where_memfd_is_denied(processes):
    plugin = script_plugin("spiked")
    everything = f"plugin {FRAME};name n;pause;resume;pause-thread;snapshot s"
    script = Script(processes, None, f"deny-memfd;load {plugin}", everything, "fork", everything)
    assert channel_ranges(script.pid) == []


def test_a_child_without_a_channel_leaves_its_parents_alone(processes):
    script = Script(
        processes, "spiked", "@1 begin a", "begin b;deny-memfd;fork", f"end b;{FRAME};pause"
    )
    parent = Channel(script.process.pid)
    assert (parent.frames, parent.open_frames, parent.state) == ([], ["a", "b"], "unsaid")


def test_a_limit_on_file_size_raises_no_signal(processes):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (65536, 65536))

    assert channel_ranges(Script(processes, "itt", FRAME, preexec_fn=limit).pid) == []


@pytest.mark.parametrize("seed", [0, 1])
def test_scribbles_on_the_channel_do_not_reach_the_collector(processes, seed):
    script = Script(
        processes, "spiked", FRAME, f"begin b;scribble {seed};end b", f"churn 3 {FRAME}"
    )
    assert script("fork", FRAME).channel().names() == ["a"]


def test_a_plugin_needs_no_variable_in_a_host_whose_threads_came_first(processes):
    plugin = script_plugin("spiked")
    scripts = ["@1 tid", f"load {plugin}", f"@1 plugin {FRAME}", f"unload {plugin}", "@1 exit"]
    script = Script(processes, None, *scripts)
    assert [frame.tid for frame in script.channel().frames] == script.tids


@pytest.mark.parametrize("api", ["itt", "old-itt"])
def test_an_itt_plugin_connects_itself_at_each_load(processes, api):
    flags = ["-DSPIKED_CONNECT_ITT", f"-L{BUILD}", f"-Wl,-rpath,{BUILD}", "-lspiked"]
    plugin = script_plugin(api, flags)
    cycle = [f"load {plugin}", "plugin early-frame;begin a;end a", f"unload {plugin}"]
    assert Script(processes, None, *cycle * 2).channel().names() == ["early", "a"] * 2


def test_host_and_reloaded_plugin_with_different_itt_releases(processes):
    plugin = script_plugin("old-itt")
    cycle = [f"load {plugin}", "plugin early-frame;end shared", f"unload {plugin}", "begin shared"]
    script = Script(processes, "itt", "begin shared", *cycle * 3, env=ITT_VARIABLES)
    assert script.channel().names() == ["early", "shared"] * 3


def test_exiting_threads_give_their_slots_back(processes):
    channel = Script(processes, "spiked", "churn 4500 task t;begin a;end a;begin b").channel()
    assert (len(channel.frames), channel.refused) == (4500, 0)
    assert (channel.threads_used, channel.threads) == (1, [])


def test_threads_past_the_limit_are_refused_but_frames_still_get_in(processes):
    channel = Script(processes, "spiked", "repeat 4100 @% name pool-%", "begin a;end a").channel()
    assert (channel.names(), channel.refused) == (["a"], 4100 - 4032)
    assert channel.threads[4031].name == "pool-4031"


def test_nesting_past_the_limits_is_counted_and_stays_paired(processes):
    scripts = ["@1 begin f4", "repeat 5 begin f%", "repeat 5 end f%", "repeat 34 task t%"]
    channel = Script(processes, "spiked", *scripts, "repeat 34 task-end").channel()
    assert (channel.names(), channel.open_frames) == (["f0", "f1", "f2", "f3"], ["f4"])
    assert channel.names("task") == [f"t{depth}" for depth in reversed(range(32))]
    assert channel.refused == 3


@pytest.mark.parametrize("api", ["spiked", "itt"])
@pytest.mark.parametrize("name, pattern", [("frame%", "frame#"), ("id:e%f-0x%a", "id:#-#")])
def test_numbered_names_fall_back_to_their_pattern(processes, api, name, pattern):
    loop = f"repeat 20000 begin {name};end {name}"
    channel = Script(processes, api, loop, "begin h264;end h264").channel()
    assert (set(channel.names()), channel.refused) == ({pattern, "h264"}, 0)


def test_names_past_the_limit_share_one(processes):
    script = Script(processes, "spiked", "begin first;end first")
    for number in range(26 * 26):
        name = "x" * 240 + chr(ord("a") + number // 26) + chr(ord("a") + number % 26)
        script.process.send(f"task {name};task-end;task {name.upper()};task-end")
    script.process.wait_for_output("done ", 1 + 26 * 26)
    channel = Channel(script.pid)
    assert channel.names("task").count("(too many names)") == channel.refused > 0
    assert channel.names() == ["first"]
