"""Which processes a watch finds and follows."""

import os
import shutil
import uuid

import pytest

from harness import SPIKECTL, build_workload, functions, named, need_root, only, wait_until
from harness.needs import BEST_CAPTURE
from harness.obedient import order

THRESHOLD = ["--threshold", "250ms"]


@pytest.fixture
def executable(tmp_path):
    """A program whose name nothing else on this machine has."""
    path = tmp_path / f"t{uuid.uuid4().hex[:20]}"
    shutil.copy(build_workload("obedient.c", markers="spiked"), path)
    return path


def start(processes, *command):
    program = processes.start(command)
    program.wait_for_output("ready")
    return program


def await_markers(daemon, count, name="w"):
    def counts():
        watch = daemon.watch_status(name)
        return watch["processes"], watch["marker_processes"]

    wait_until(lambda: counts() == (count, count), f"{count} watched processes")


@pytest.mark.captures(BEST_CAPTURE)
@pytest.mark.parametrize("option", ["--exe", "--comm"])
def test_finds_running_processes_and_follows_an_upgrade(daemon, processes, executable, option):
    old = start(processes, executable)
    daemon.watch("w", option, executable if option == "--exe" else executable.name, *THRESHOLD)
    order(old, "sleep 300")
    old.close_input()
    old.wait()
    wait_until(lambda: daemon.watch_status("w")["state"] == "waiting")

    shutil.copy(executable, executable.with_suffix(".new"))
    executable.with_suffix(".new").rename(executable)
    new = start(processes, executable)
    await_markers(daemon, 1)
    order(new, "sleep 300")
    verdicts = daemon.wait_for_verdicts(2)
    assert [verdict["pid"] for verdict in verdicts] == [old.pid, new.pid]
    assert all("do_sleep" in functions(verdict) for verdict in verdicts)


@pytest.mark.captures(BEST_CAPTURE)
def test_watches_share_a_process_and_keep_their_own_thresholds(daemon, processes, executable):
    program = start(processes, executable)
    daemon.watch("eager", "--pid", program.pid, *THRESHOLD)
    daemon.watch("patient", "--exe", executable, "--threshold", "1h")
    daemon.watch("gone", "--comm", executable.name, *THRESHOLD)
    daemon.ctl("unwatch", "gone")
    order(program, "sleep 300")
    assert only(daemon.wait_for_verdicts())["watch"] == "eager"
    assert only(daemon.watch_status("patient")["series"])["count"] == 1


@pytest.mark.captures(BEST_CAPTURE)
@pytest.mark.parametrize("options, count", [([], 2), (["--no-follow-children"], 1)])
def test_children_that_predate_the_watch(daemon, processes, executable, options, count):
    shell = start(processes, "sh", "-c", f"{executable}; true")
    daemon.watch("w", "--pid", shell.pid, *options)
    assert daemon.watch_status("w")["processes"] == count


def test_no_follow_children_leaves_new_children_alone(run, executable):
    script = f"echo sleep 300 | {executable}; true"
    assert run("--no-follow-children", *THRESHOLD, "--", "sh", "-c", script).verdicts == []


@pytest.mark.captures(BEST_CAPTURE)
def test_target_in_its_own_namespaces(daemon, processes, executable, tmp_path):
    need_root("to make namespaces")
    hidden = tmp_path / "hidden"
    hidden.mkdir()
    script = (
        f"mount -t tmpfs none {hidden} && cp {executable} {hidden} && "
        f"exec {hidden / executable.name}"
    )
    unshare = ["unshare", "--pid", "--mount", "--time", "--monotonic", "86400", "--kill-child"]
    program = start(processes, *unshare, "sh", "-c", script)
    daemon.watch("w", "--comm", executable.name, *THRESHOLD)
    order(program, "lock 300")
    verdict = only(daemon.wait_for_verdicts())
    with open(f"/proc/{program.pid}/task/{program.pid}/children") as children:
        assert verdict["pid"] == int(children.read())
    assert verdict["cause"] == "lock"
    assert "do_lock" in functions(verdict)
    assert verdict["chain"][0]["thread"] == "holder"


def test_daemon_in_a_namespace_too(processes, spikectl, store, executable, capture):
    need_root("to make namespaces")
    script = f"echo lock 300 | unshare --pid --fork {executable}"
    command = [SPIKECTL, "run", "--store", store, "--capture", capture, *THRESHOLD]
    processes.run(
        ["unshare", "--pid", "--mount-proc", "--fork", *command, "--", "sh", "-c", script]
    )
    verdict = only(spikectl.verdicts(store))
    assert verdict["pid"] < 100
    assert "do_lock" in functions(verdict)
    assert verdict["chain"][0]["thread"] == "holder"


REUSE = """
set -e
{daemon} & daemon=$!
until {ctl} status > /dev/null 2>&1; do sleep 0.05; done
echo 499 > /proc/sys/kernel/ns_last_pid
sleep 1000 & first=$!
{ctl} watch w --pid $first --threshold 250ms
kill -STOP $daemon
kill $first
wait $first || true
mkfifo input
echo 499 > /proc/sys/kernel/ns_last_pid
{program} < input & second=$!
exec 3> input
test $second = $first
kill -CONT $daemon
echo sleep 400 >&3
exec 3>&-
wait $second
{ctl} status --json > status.json
kill $daemon
wait $daemon
"""


def test_reused_pid_is_not_its_predecessor(processes, spikectl, store, executable, capture):
    """The last pid is set only in a namespace of the test's own."""
    need_root("to make namespaces")
    folder = store.parent
    daemon = SPIKECTL.with_name("spiked")
    script = REUSE.format(
        daemon=f"{daemon} --socket {folder}/s --store {store} --capture {capture}",
        ctl=f"{SPIKECTL} --socket {folder}/s",
        program=executable,
    )
    processes.run(["unshare", "--pid", "--mount-proc", "--fork", "sh", "-c", script], cwd=folder)
    assert '"ended"' in (folder / "status.json").read_text()
    assert spikectl.verdicts(store) == []


@pytest.mark.captures(BEST_CAPTURE)
def test_thread_id_is_refused_with_the_remedy(daemon, processes):
    program = start(processes, build_workload("crew.c", markers="spiked"))
    tid = max(map(int, set(os.listdir(f"/proc/{program.pid}/task")) - {str(program.pid)}))
    assert f"--pid {program.pid} --thread {tid}" in daemon.error("watch", "w", "--pid", tid)


@pytest.mark.captures(BEST_CAPTURE)
def test_cgroup_narrows_other_selectors(daemon, processes, executable):
    program = start(processes, executable)
    with open(f"/proc/{program.pid}/cgroup") as cgroups:
        own = cgroups.readline().strip().split(":", 2)[2]
    daemon.watch("inside", "--exe", executable, "--cgroup", own, *THRESHOLD)
    daemon.watch("outside", "--exe", executable, "--cgroup", f"{own}/elsewhere", *THRESHOLD)
    daemon.watch("unit", "--exe", executable, "--unit", executable.name, *THRESHOLD)
    order(program, "sleep 300")
    assert only(named(daemon.wait_for_verdicts(), "sleep"))["watch"] == "inside"
    states = [watch["state"] for watch in daemon.status()["watches"]]
    assert states == ["watching", "waiting", "waiting"]
