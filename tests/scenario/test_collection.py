"""What is collected, and what happens at the limits."""

import os
import resource
import signal
import time

import pytest

from harness import MS, build_workload, footprint, functions, named, need, only, wait_until
from harness.needs import BEST_CAPTURE, CAPTURE_SOURCES
from harness.obedient import order, start_obedient

pytestmark = pytest.mark.captures(BEST_CAPTURE)

THRESHOLD = ["--threshold", "250ms"]


@pytest.fixture
def crew(processes):
    program = processes.start([build_workload("crew.c", markers="spiked")])
    program.wait_for_output("ready")
    return program


def functions_seen(spikectl, daemon, snapshot):
    arguments = ["--store", daemon.store, "--group-by", "function", "--full"]
    return spikectl("show", snapshot, *arguments).stdout


def daemon_with(start_daemon, tmp_path, settings):
    config = tmp_path / "spiked.conf"
    config.write_text(f"[Daemon]\n{settings}\n")
    return start_daemon(config=config)


def test_thread_filter_still_names_a_culprit_elsewhere(daemon, crew):
    daemon.watch("w", "--pid", crew.pid, "--thread", "rend*", *THRESHOLD)
    order(crew, "400")
    verdict = only(daemon.wait_for_verdicts())
    assert verdict["thread"] == "render"
    assert verdict["chain"][0]["thread"] == "holder"
    assert "hold_lock" in functions(verdict["chain"][0])
    assert [series["name"] for series in daemon.watch_status("w")["series"]] == ["render"]


@pytest.mark.parametrize("options", [[], ["--thread", "rend*"]], ids=["all", "filtered"])
def test_thread_filter_leaves_others_out_while_no_frame_is_late(daemon, crew, spikectl, options):
    daemon.watch("w", "--pid", crew.pid, *options, *THRESHOLD)
    until = footprint.cpu_ns(crew.pid) + 300 * MS
    wait_until(lambda: footprint.cpu_ns(crew.pid) > until, "the noise to be made")
    seen = functions_seen(spikectl, daemon, daemon.dump("w"))
    assert ("make_noise" in seen) == (not options)


def ring_bytes_for(start_daemon, program, *options):
    daemon = start_daemon()
    daemon.watch("w", "--pid", program.pid, "--threshold", "1h", *options)
    order(program, "spin 600")
    used = daemon.status()["memory"]["ring_used_bytes"]
    daemon.stop()
    return used


def test_filters_act_as_data_is_collected(start_daemon, processes, capture):
    need(capture != "proc", "needs CPU samples, and so perf events")
    cpus = sorted(os.sched_getaffinity(0))
    need(len(cpus) > 1, "needs two CPUs")
    program = start_obedient(processes)
    os.sched_setaffinity(program.pid, cpus[:1])
    dense = ["--frequency", "10000"]
    unfiltered = ring_bytes_for(start_daemon, program, *dense, "--cpu-mask", cpus[0])
    for options in (
        [*dense, "--cpu-mask", cpus[1]],
        [*dense, "--module", "libnone.so"],
        [*dense, "--exclude-module", "obedient"],
        ["--frequency", "10"],
    ):
        assert ring_bytes_for(start_daemon, program, *options) < unfiltered, options


def test_storm_of_slow_frames_is_counted_beyond_the_burst(start_daemon, processes, tmp_path):
    daemon = daemon_with(start_daemon, tmp_path, "SnapshotBurst=10\nSnapshotInterval=1h")
    program = start_obedient(processes)
    daemon.watch("w", "--pid", program.pid, "--threshold", "2ms")
    order(program, "sleep 4 200")
    wait_until(lambda: daemon.watch_status("w")["spikes"] == 200)
    assert daemon.watch_status("w")["suppressed"] == 190
    assert len(daemon.wait_for_verdicts(10)) == 10


@pytest.mark.captures("bpf")
def test_stopped_daemon_loses_no_spike_and_the_kernel_arms_itself(daemon, processes):
    program = start_obedient(processes)
    daemon.watch("w", "--pid", program.pid, *THRESHOLD)
    order(program, "sleep 1 3 frame")
    wait_until(lambda: daemon.watch_status("w")["focus_threads"] == 1)
    daemon.process.signal(signal.SIGSTOP)
    order(program, "lock 500 1 frame")
    daemon.process.signal(signal.SIGCONT)
    holder = only(daemon.wait_for_verdicts())["chain"][0]
    assert (holder["thread"], holder["cause"]) == ("holder", "sleep")
    assert "hold_lock" in functions(holder)


@pytest.mark.captures("bpf")
def test_losses_are_counted_and_the_verdict_says_so(start_daemon, processes, tmp_path, spikectl):
    daemon = daemon_with(start_daemon, tmp_path, "MemoryMax=24M")
    program = start_obedient(processes)
    daemon.watch("w", "--pid", program.pid, "--frequency", "10000", *THRESHOLD)
    daemon.process.signal(signal.SIGSTOP)
    order(program, "spin 1000")
    daemon.process.signal(signal.SIGCONT)
    verdict = only(named(daemon.wait_for_verdicts(), "spin"))
    assert verdict["lost_records"] > 0
    assert daemon.status()["lost_records"] > 0
    assert "lost" in spikectl("show", verdict["id"], "--store", daemon.store).stdout


def test_cpu_budget_lowers_detail_and_says_so(start_daemon, processes, tmp_path):
    daemon = daemon_with(start_daemon, tmp_path, "CPUBudget=1%")
    program = start_obedient(processes)
    daemon.watch("w", "--pid", program.pid, "--frequency", "10000", "--threshold", "1h")
    program.send("spin 1 1000000")
    daemon.process.wait_for_output("detail is now reduced")
    assert daemon.status()["detail"] != "full"


def attachments(pid):
    targets = [os.readlink(entry.path) for entry in os.scandir(f"/proc/{pid}/fd")]
    return [target for target in targets if "bpf" in target or "perf_event" in target]


def test_nothing_is_attached_without_a_watch(daemon, processes, capture):
    program = start_obedient(processes)
    assert attachments(daemon.pid) == []
    daemon.watch("w", "--pid", program.pid)
    assert attachments(daemon.pid) or capture == "proc"
    daemon.ctl("unwatch", "w")
    wait_until(lambda: daemon.status()["capture"] is None)
    assert attachments(daemon.pid) == []
    daemon.watch("w", "--pid", program.pid, *THRESHOLD)
    order(program, "sleep 300")
    assert only(daemon.wait_for_verdicts())["cause"] == "sleep"


def test_starved_daemon_never_makes_the_target_wait_for_its_memory_lock(daemon, processes):
    cpu = sorted(os.sched_getaffinity(0))[:1]
    program = processes.start([build_workload("mapper.c", markers="spiked")])
    program.wait_for_output("ready")
    daemon.watch("w", "--pid", program.pid, "--threshold", "100ms", "--hang-after", "1h")
    os.sched_setaffinity(program.pid, cpu)
    for tid in map(int, os.listdir(f"/proc/{daemon.pid}/task")):
        os.sched_setaffinity(tid, cpu)
        os.setpriority(os.PRIO_PROCESS, tid, 19)
    order(program, "")
    assert "waits 0\n" in program.stdout
    wait_until(lambda: daemon.watch_status("w")["spikes"] == 6)


@pytest.mark.captures(*CAPTURE_SOURCES)
def test_hang_that_predates_the_watch_is_explained(daemon, processes):
    program = start_obedient(processes)
    program.send("lock 3600000")
    wait_until(lambda: len(os.listdir(f"/proc/{program.pid}/task")) == 2)
    time.sleep(1)
    daemon.watch("w", "--pid", program.pid, *THRESHOLD, "--hang-after", "1s")
    verdict = only(daemon.wait_for_verdicts())
    assert (verdict["ongoing"], verdict["cause"]) == (True, "lock")
    assert "hold_lock" in functions(verdict["chain"][0])


@pytest.mark.captures(*CAPTURE_SOURCES)
def test_parked_threads_need_no_descriptors_and_are_hidden(start_daemon, processes, spikectl):
    daemon = start_daemon(
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (1024,) * 2)
    )
    plugin = build_workload("studio_plugin.c", shared=True)
    host = processes.start([build_workload("studio_host.c", markers="spiked"), plugin, 4000])
    host.wait_for_output("ready")
    daemon.watch("w", "--pid", host.pid)
    assert daemon.watch_status("w")["threads"] == 4001
    shown = spikectl("show", daemon.dump("w"), "--store", daemon.store).stdout
    assert "idle" in shown
    assert len(shown.splitlines()) < 100
