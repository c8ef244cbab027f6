"""The triggers that need no markers, on programs that are already running."""

import os
import signal
import time

import pytest

from harness import MS, build_workload, functions, only, wait_until
from harness.obedient import order

pytestmark = pytest.mark.captures("bpf")

THRESHOLD = ["--threshold", "250ms"]


def state_of(pid):
    with open(f"/proc/{pid}/stat") as stat:
        return stat.read().rpartition(")")[2].split()[0]


def start(processes, source, *arguments, flags=()):
    plugin = build_workload("unmarked_plugin.c", shared=True)
    program = processes.start(
        [build_workload(source, flags=flags), *arguments], env={"PLUGIN": plugin}
    )
    program.wait_for_output("ready")
    wait_until(lambda: state_of(program.pid) == "S")
    return program


def watch(run, program, trigger, *options):
    return run.start("--pid", program.pid, "--trigger", trigger, *options)


def verdicts_of(run, watcher):
    assert watcher.stop() == 0, watcher.stderr
    return list({verdict["id"]: verdict for verdict in run.printed(watcher)}.values())


@pytest.mark.parametrize("call", ["epoll", "poll", "select", "io_uring"])
def test_loop_times_turns_and_never_idle_time(run, processes, call):
    program = start(processes, "event_loop.c", call)
    watcher = watch(run, program, "loop", *THRESHOLD, "--hang-after", "250ms")
    time.sleep(0.5)
    order(program, "sleep 400")
    order(program, "sleep 1")
    verdict = only(verdicts_of(run, watcher))
    assert (verdict["trigger"], verdict["cause"], verdict["ongoing"]) == ("loop", "sleep", False)
    assert 400 * MS <= verdict["duration_ns"] < 900 * MS
    assert "handle_request" in functions(verdict)


def test_wait_nested_in_a_turn_is_not_idle(run, processes):
    program = start(processes, "event_loop.c", "epoll")
    watcher = watch(run, program, "loop")
    for _ in range(5):
        order(program, "sleep 1")
    order(program, "nested 600")
    order(program, "sleep 1")
    verdict = verdicts_of(run, watcher)[-1]
    assert verdict["duration_ns"] >= 600 * MS
    assert "wait_nested" in functions(verdict)


@pytest.mark.parametrize("trigger", ["loop", "starved"])
def test_stop_is_one_spike_and_the_restarted_call_is_idle(run, processes, trigger):
    program = start(processes, "event_loop.c", "poll")
    watcher = watch(run, program, trigger, *THRESHOLD, "--hang-after", "250ms")
    program.signal(signal.SIGSTOP)
    wait_until(lambda: run.printed(watcher), "the report of the hang")
    program.signal(signal.SIGCONT)
    time.sleep(0.6)
    verdict = only(verdicts_of(run, watcher))
    assert (verdict["cause"], verdict["ongoing"]) == ("stopped", False)


def test_function_times_the_outermost_call(run, processes):
    program = start(processes, "unmarked.cc")
    watcher = watch(run, program, "function:shop::serve", *THRESHOLD)
    order(program, "serve 1 5")
    order(program, "idle 400")
    order(program, "recurse 150")
    verdict = only(verdicts_of(run, watcher))
    assert (verdict["trigger"], verdict["name"]) == ("function", "shop::serve")
    assert verdict["duration_ns"] >= 450 * MS
    assert not verdict["at_least"]


@pytest.mark.parametrize("way_out", ["throw", "jump"])
def test_function_may_be_left_without_returning(run, processes, way_out):
    program = start(processes, "unmarked.cc")
    watcher = watch(run, program, "function:shop::serve", *THRESHOLD)
    order(program, f"{way_out} 30 6")
    order(program, "idle 400")
    order(program, f"{way_out} 400")
    order(program, "serve 1")
    verdict = only(verdicts_of(run, watcher))
    assert verdict["at_least"]
    assert 400 * MS <= verdict["duration_ns"] < 790 * MS
    assert program.returncode is None


def test_function_in_a_stripped_program_with_auto_threshold(run, processes):
    program = start(processes, "unmarked.cc", flags=["-rdynamic", "-s"])
    watcher = watch(run, program, "function:exported_work")
    order(program, "export 5 40")
    order(program, "export 700")
    verdict = verdicts_of(run, watcher)[-1]
    assert verdict["duration_ns"] >= 700 * MS
    assert verdict["typical_ns"] < 100 * MS


def test_function_in_a_module_loaded_later_and_in_a_forked_child(daemon, processes):
    program = start(processes, "unmarked.cc")
    trigger = "function:plugin_work@libunmarked_plugin.so"
    daemon.watch("w", "--pid", program.pid, "--trigger", trigger, *THRESHOLD)
    assert "no module called" in only(daemon.watch_status("w")["problems"])

    def calls_are_timed():
        before = only(daemon.watch_status("w")["series"])["count"]
        order(program, "plugin 5")
        return only(daemon.watch_status("w")["series"])["count"] > before

    wait_until(calls_are_timed)
    order(program, "fork 0")
    wait_until(calls_are_timed)
    order(program, "plugin 400")
    verdict = only(daemon.wait_for_verdicts())
    assert f"child {verdict['pid']}\n" in program.stdout
    assert "plugin_work" in functions(verdict)
    assert daemon.watch_status("w")["problems"] == []


def test_missing_symbol_is_an_error_with_near_matches(daemon, processes):
    program = start(processes, "unmarked.cc")
    message = daemon.error(
        "watch", "w", "--pid", program.pid, "--trigger", "function:exported_wrok"
    )
    assert "did you mean 'exported_work'" in message
    assert daemon.status()["watches"] == []


def test_run_fails_if_the_symbol_never_turns_up(run):
    program = build_workload("unmarked.cc")
    command = ["sh", "-c", f"echo idle 1500 | {program}"]
    result = run("--trigger", "function:exported_wrok", "--", *command, check=False)
    assert result.returncode == 1
    assert "did you mean 'exported_work'" in result.stderr


def test_probe_that_is_hit_too_often_turns_itself_off(run, processes):
    program = start(processes, "unmarked.cc")
    watcher = watch(run, program, "function:shop::serve", *THRESHOLD)
    program.send("serve 0 4000000000")
    watcher.wait_for_output("function:shop::serve is turned off")
    assert program.returncode is None


def test_usdt(run, processes):
    program = start(processes, "unmarked.cc")
    watcher = watch(run, program, "usdt:query__start,query__done", *THRESHOLD)
    order(program, "query 1 3")
    order(program, "idle 400")
    order(program, "query 400")
    verdict = only(verdicts_of(run, watcher))
    assert (verdict["trigger"], verdict["cause"]) == ("usdt", "sleep")
    assert "run_query" in functions(verdict)


def test_blocked_means_uninterruptible(run, processes):
    program = start(processes, "unmarked.cc")
    watcher = watch(run, program, "blocked", *THRESHOLD)
    order(program, "idle 400")
    order(program, "vfork 400")
    verdict = only(verdicts_of(run, watcher))
    assert (verdict["trigger"], verdict["cause"]) == ("blocked", "child")
    assert "wait_for_vfork" in functions(verdict)


def test_blocked_means_any_wait_of_a_chosen_thread(run, processes):
    program = start(processes, "unmarked.cc")
    watcher = watch(run, program, "blocked", "--thread", "unmarked", *THRESHOLD)
    order(program, "idle 400")
    assert "sleep" in [verdict["cause"] for verdict in verdicts_of(run, watcher)]


@pytest.mark.parametrize("threshold", ["250ms", "auto"])
def test_busy(run, processes, threshold):
    program = start(processes, "unmarked.cc")
    watcher = watch(run, program, "busy", "--threshold", threshold)
    order(program, "idle 400")
    os.setpriority(os.PRIO_PROCESS, program.pid, -10)
    order(program, "spin 1000")
    wait_until(lambda: state_of(program.pid) == "S")
    verdict = only(verdicts_of(run, watcher))
    assert verdict["trigger"] == "busy"
    assert verdict["duration_ns"] >= 900 * MS
    assert "crunch" in functions(verdict)


def test_triggers_that_see_one_stall_give_one_spike(run, processes):
    program = start(processes, "event_loop.c", "epoll")
    watcher = watch(run, program, "loop", "--trigger", "function:handle_request", *THRESHOLD)
    order(program, "sleep 400")
    order(program, "sleep 1")
    assert only(verdicts_of(run, watcher))["trigger"] == "loop"


def test_blocked_finds_a_wait_that_predates_the_watch(run, processes):
    program = start(processes, "unmarked.cc")
    program.send("vfork 4000")
    wait_until(lambda: state_of(program.pid) == "D")
    watcher = watch(run, program, "blocked", *THRESHOLD, "--hang-after", "300ms")
    assert wait_until(lambda: run.printed(watcher))[0]["cause"] == "child"
