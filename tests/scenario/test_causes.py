"""Each cause, planted in a real process: the verdict's cause, stack and culprit."""

import os
import subprocess

import pytest

from harness import BUILD, MS, build_workload, functions, need, only
from harness.priority import favoured

with_bpf = pytest.mark.captures("bpf")


@pytest.fixture
def plant(run):
    def verdict_of(source, stall, **settings):
        program = build_workload(source, markers="spiked")
        process = run("--threshold", "200ms", "--", program, stall, preexec_fn=favoured, **settings)
        verdict = only(process.verdicts, stall)
        assert sum(verdict["time"].values()) == verdict["duration_ns"]
        return verdict

    return verdict_of


def story(verdict):
    return [(link["thread"], link["relation"], link["cause"]) for link in verdict["chain"]]


def test_a_computation(plant, capture):
    verdict = plant("own_stalls.c", "compute")
    assert (verdict["cause"], verdict["chain"]) == ("compute", [])
    if capture != "proc":
        assert "stall_compute" in functions(verdict)


def test_a_sleep_with_its_contrast_and_notes(plant):
    verdict = plant("own_stalls.c", "sleep")
    assert (verdict["cause"], verdict["chain"]) == ("sleep", [])
    assert "stall_sleep" in functions(verdict)
    assert verdict["contrast"]["functions"][0]["name"] == "stall_sleep"
    assert verdict["contrast"]["tasks"][0]["name"] == "detour"
    assert verdict["contrast"]["tasks"][0]["extra_ns"] >= 400 * MS
    assert verdict["notes"] == [{"kind": "metadata", "name": "frame", "value": "11"}]


@with_bpf
@pytest.mark.parametrize(
    "stall, cause, words",
    [
        ("kernel", "kernel", "getrandom"),
        ("page_fault", "page-fault", "page faults"),
        ("naps", "sleep", " waits)"),
        ("timeout", "sleep", "timed wait"),
        ("rcu", "kernel-lock", "RCU"),
    ],
)
def test_a_stall_of_the_threads_own(plant, stall, cause, words):
    need(stall != "rcu" or os.cpu_count() > 1, "a grace period on one CPU takes no time")
    verdict = plant("own_stalls.c", stall)
    assert (verdict["cause"], verdict["chain"]) == (cause, [])
    assert f"stall_{stall}" in functions(verdict)
    assert words in verdict["summary"]


@with_bpf
def test_the_disk(plant):
    kind = subprocess.check_output(["stat", "--file-system", "--format=%T", BUILD], text=True)
    need(kind.strip() not in ("tmpfs", "ramfs"), "needs the build folder on a disk")
    verdict = plant("own_stalls.c", "disk", cwd=BUILD)
    assert (verdict["cause"], verdict["chain"]) == ("disk", [])
    assert "stall_disk" in functions(verdict)


@with_bpf
@pytest.mark.parametrize(
    "stall, links, function",
    [
        ("holder_computes", [("culprit", "released", "compute")], "compute_under_lock"),
        ("holder_sleeps", [("culprit", "released", "sleep")], "sleep_under_lock"),
        ("convoy", [("culprit", "released", "sleep")], "sleep_under_lock"),
        (
            "hops",
            [("middle", "released", "lock"), ("culprit", "released", "sleep")],
            "sleep_under_inner_lock",
        ),
        (
            "holder_preempted",
            [("holder", "released", "preempted"), ("culprit", "preempted", "compute")],
            "hog_cpu",
        ),
    ],
)
@pytest.mark.alone
def test_the_holder_of_a_lock(plant, stall, links, function):
    verdict = plant("thread_culprits.c", stall)
    assert (verdict["cause"], story(verdict)) == ("lock", links)
    assert "wait_for_lock" in functions(verdict)
    assert function in functions(verdict["chain"][-1])


@with_bpf
def test_a_holder_that_waits_for_another_process(plant):
    verdict = plant("process_culprits.c", "holder_reads")
    assert story(verdict) == [("holder", "released", "peer"), ("culprit", "woke", "sleep")]
    assert "read_under_lock" in functions(verdict["chain"][0])


@with_bpf
@pytest.mark.alone
def test_the_preemptor(plant):
    verdict = plant("thread_culprits.c", "preempted")
    assert (verdict["cause"], story(verdict)) == (
        "preempted",
        [("culprit", "preempted", "compute")],
    )
    assert "spin_until_done" in functions(verdict)
    assert "hog_cpu" in functions(verdict["chain"][0])


@with_bpf
def test_the_holder_of_mmap_lock(plant):
    verdict = plant("thread_culprits.c", "mmap_lock")
    assert (verdict["cause"], story(verdict)) == ("kernel-lock", [("culprit", "woke", "kernel")])
    assert "mmap_lock" in verdict["summary"]
    assert "map_pages" in functions(verdict)
    assert "fill_mappings" in functions(verdict["chain"][0])


@with_bpf
def test_the_thread_that_a_timer_interrupted_is_not_blamed(plant):
    verdict = plant("thread_culprits.c", "bystander")
    assert (verdict["cause"], verdict["chain"]) == ("sleep", [])


@with_bpf
@pytest.mark.parametrize("stall", ["pipe", "unix", "tcp", "child"])
def test_the_other_process(plant, stall):
    verdict = plant("process_culprits.c", stall)
    cause, relation = ("child", "child") if stall == "child" else ("peer", "woke")
    assert (verdict["cause"], story(verdict)) == (cause, [("culprit", relation, "sleep")])
    assert ("await_child" if stall == "child" else "await_answer") in functions(verdict)
    assert verdict["chain"][0]["pid"] != verdict["pid"]
    assert "dawdle" in functions(verdict["chain"][0])


def test_a_stop_and_its_sender(plant, capture):
    verdict = plant("process_culprits.c", "stopped")
    assert verdict["cause"] == "stopped"
    assert verdict["time"]["stopped_ns"] > verdict["duration_ns"] / 2
    senders = [(link["thread"], link["relation"]) for link in verdict["chain"]]
    assert senders == ([("culprit", "stopped")] if capture == "bpf" else [])


def test_a_deadlock_and_its_cycle(run):
    program = build_workload("thread_culprits.c", markers="spiked")
    process = run.start("--threshold", "200ms", "--hang-after", "400ms", "--", program, "deadlock")
    process.send()
    process.wait_for_output('"ongoing":true')
    verdict = only(run.printed(process), "deadlock")
    assert (verdict["cause"], story(verdict)) == ("lock", [("culprit", "holds", "lock")])
    assert verdict["deadlock"] == [verdict["tid"], verdict["chain"][0]["tid"]]
    assert "take_both_locks" in functions(verdict["chain"][0])
