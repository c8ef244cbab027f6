"""The main job for a user with no capabilities, and what that user is told."""

import json
import tempfile

import pytest

from harness import MS, build_workload, functions, need, need_root, only, sanitizers, wait_until
from harness.needs import perf_paranoia
from harness.obedient import obedient_program, order, start_obedient
from harness.ordinary import OrdinaryUser
from harness.priority import favour_children, favoured

THRESHOLD = ["--threshold", "100ms"]
OLD_LOCKED_MEMORY_LIMIT = 64 << 10


@pytest.fixture
def user(processes):
    with tempfile.TemporaryDirectory(dir="/tmp") as home:
        ordinary = OrdinaryUser(processes, home)
        yield ordinary
        processes.end_all()
        sanitizers.check(ordinary.home)


def need_perf():
    need(perf_paranoia() <= 2, "needs perf_event_paranoid of 2 or less")


def was_preempted(verdict):
    """A busy machine adds a cause of its own."""
    return verdict["time"]["runnable_ns"] > verdict["duration_ns"] // 3


def forbidding(user, call):
    return [user.copy(build_workload("forbid.c")), call]


def three_stalls(user, *wrapper):
    host = user.copy(build_workload("studio_host.c", markers="spiked"))
    plugin = user.copy(build_workload("studio_plugin.c", shared=True))
    command = [*wrapper, *user.run(*THRESHOLD, "--", host, plugin, 4000, 15, 5)]
    process = user.start(*command, locked_bytes=OLD_LOCKED_MEMORY_LIMIT)
    process.wait_for_output("spikectl: watching")
    favour_children(process.pid)
    process.close_input()
    assert process.wait() == 0
    longest = sorted(user.printed(process), key=lambda verdict: verdict["duration_ns"])[-3:]
    sleep, lock, compute = sorted(longest, key=lambda verdict: verdict["started"])

    assert (sleep["cause"], sleep["chain"]) == ("sleep", [])
    assert {"plugin_sleep", "plugin_render", "main"} <= set(functions(sleep))
    assert lock["cause"] == "lock"
    assert {"plugin_lock", "plugin_render", "main"} <= set(functions(lock))
    assert [link["thread"] for link in lock["chain"]] == ["holder"]
    assert compute["cause"] == "compute" or was_preempted(compute)
    return process, compute


@pytest.mark.alone
def test_perf_explains_three_stalls_among_4000_threads(user):
    need_perf()
    process, compute = three_stalls(user)
    assert {"plugin_compute", "plugin_render", "main"} <= set(functions(compute))
    assert "with perf capture" in process.stderr
    assert compute["capture"] == "perf"
    assert "run as root" in compute["capture_limits"]
    assert compute["capture_limits"] in process.stderr


@pytest.mark.alone
def test_proc_does_the_same_without_the_computations_stack_and_says_so(user):
    process, compute = three_stalls(user, *forbidding(user, "perf_event_open"))
    assert "with proc capture" in process.stderr
    assert (compute["capture"], compute["stack"]) == ("proc", [])
    assert any("a computation has no stack" in warning for warning in compute["warnings"])
    assert "perf_event_" in compute["capture_limits"]


def test_status_and_doctor_name_the_source(user):
    need_perf()
    socket = user.home / "control"
    process = user.start(*user.run("--socket", socket, "--", user.copy(obedient_program())))
    process.wait_for_output("ready\n")
    status = json.loads(user.call(user.spikectl, "status", "--json", "--socket", socket).stdout)
    assert (status["capture"], "eBPF" in status["capture_limits"]) == ("perf", True)

    findings = json.loads(user.call(user.spikectl, "doctor", "--json").stdout)
    (finding,) = [finding for finding in findings if finding["check"] == "capture"]
    assert status["capture_limits"] in finding["finding"]
    assert "perf capture" in finding["finding"]


@pytest.mark.parametrize(
    "options, words",
    [
        (["--trigger", "loop"], "the trigger 'loop' needs eBPF"),
        (["--trigger", "blocked"], "the trigger 'blocked' needs eBPF"),
        (["--capture", "bpf"], "run as root"),
        (["--capture", "perf"], "perf_event_"),
    ],
)
def test_what_cannot_be_served_is_refused(user, options, words):
    command = [*forbidding(user, "perf_event_open"), *user.run(*options, "--", "echo", "ran")]
    process = user.call(*command, status=1)
    assert words in process.stderr
    assert "ran" not in process.stdout


def test_another_users_process_is_refused(user, processes):
    need_root("to start a process as another user")
    process = user.call(*user.run("--pid", start_obedient(processes).pid), status=1)
    assert "is another user's" in process.stderr


def test_a_stack_that_may_not_be_read_is_explained(user):
    command = user.run(*THRESHOLD, "--", user.copy(obedient_program()))
    process = user.start(*forbidding(user, "process_vm_readv"), *command)
    order(process, "sleep 400 1 nap")
    process.wait_for_output('"name":"nap"')
    verdict = only(user.printed(process), "nap")
    assert (verdict["cause"], verdict["stack_complete"]) == ("sleep", False)
    assert "allow process_vm_readv" in verdict["capture_limits"]


@pytest.mark.captures("perf", "proc")
def test_first_frame_of_a_short_lived_grandchild(run):
    script = 'sh -c \'echo "sleep 300 1 first" | "$0"; true\' "$0"; true'
    verdict = only(run(*THRESHOLD, "--", "sh", "-c", script, obedient_program()).verdicts, "first")
    assert verdict["cause"] == "sleep"
    assert "do_sleep" in functions(verdict)


@pytest.mark.captures("perf", "proc")
def test_many_short_waits_add_up(run):
    program = build_workload("unprivileged_stalls.c", markers="spiked")
    verdict = only(run(*THRESHOLD, "--", program, "naps").verdicts, "naps")
    is_placed = verdict["cause"] == "sleep" and "take_naps" in functions(verdict)
    assert is_placed or was_preempted(verdict)


@pytest.mark.captures("perf", "proc")
def test_a_stack_that_needs_the_frame_pointer_is_marked_as_cut(run):
    flags = ["-fno-omit-frame-pointer"]
    program = build_workload("unprivileged_stalls.c", markers="spiked", flags=flags)
    verdict = only(run(*THRESHOLD, "--", program, "raw").verdicts, "raw")
    assert (verdict["cause"], verdict["stack_complete"]) == ("sleep", False)
    assert "sleep_in_raw_call" in functions(verdict)
    assert any("cannot read a register" in warning for warning in verdict["warnings"])


@pytest.mark.captures("perf", "proc")
@pytest.mark.alone
def test_the_late_one_among_hundreds_of_marked_threads(run):
    program = build_workload("unprivileged_stalls.c", markers="spiked")
    verdict = only(run(*THRESHOLD, "--", program, "crowd").verdicts, "crowd")
    assert (verdict["cause"], verdict["thread"]) == ("sleep", "straggler")
    assert verdict["time"]["blocked_ns"] > 300 * MS
    assert "straggle" in functions(verdict)


@pytest.mark.captures("perf")
def test_samples_may_walk_frame_pointers(run):
    program = build_workload("obedient.c", markers="spiked", flags=["-fno-omit-frame-pointer"])
    process = run.start(*THRESHOLD, "--stacks", "fp", "--", program)
    order(process, "spin 600")
    verdict = only(wait_until(lambda: run.printed(process)), "spin")
    assert {"do_spin", "obey", "main"} <= set(functions(verdict))
    assert verdict["stack"][-1]["guessed"]


@pytest.mark.captures("perf", "proc")
@pytest.mark.alone
def test_time_in_the_kernel_is_not_called_a_computation(run):
    program = build_workload("own_stalls.c", markers="spiked")
    verdict = only(run(*THRESHOLD, "--", program, "kernel", preexec_fn=favoured).verdicts, "kernel")
    assert verdict["cause"] == "kernel" or was_preempted(verdict)
