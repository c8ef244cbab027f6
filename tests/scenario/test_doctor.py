"""spikectl doctor. It is always given a socket, so that it leaves the host's daemon alone."""

import json

import pytest

from harness import build_workload
from harness.needs import BEST_CAPTURE
from harness.operations import Staller

pytestmark = pytest.mark.captures(BEST_CAPTURE)


def findings(daemon, *options):
    found = json.loads(daemon.ctl("doctor", "--json", *options, check=False).stdout)
    assert all(bool(entry["remedy"]) == (entry["level"] != "ok") for entry in found)
    return found


def texts(found, check, level):
    return " ".join(f["finding"] for f in found if (f["check"], f["level"]) == (check, level))


@pytest.mark.captures("bpf")
def test_a_healthy_host_and_program_pass(daemon, processes, tmp_path):
    staller = Staller(processes)
    found = findings(daemon, "--pid", staller.pid)
    passed = {entry["check"] for entry in found if entry["level"] == "ok"}
    assert passed >= {"kernel", "privileges", "collector", "capture", "daemon", "markers", "unwind"}
    assert "bpf" in texts(found, "capture", "ok")
    assert "obedient" not in texts(found, "symbols", "warning")

    bundle = tmp_path / "bundle.json"
    text = daemon.ctl("doctor", "--pid", staller.pid, "--output", bundle).stdout
    assert "would use bpf" in text
    report = json.loads(bundle.read_text())
    assert report["status"]["pid"] == daemon.pid and report["findings"]
    assert any("obedient" in module["path"] and module["build_id"] for module in report["modules"])


@pytest.mark.captures("bpf")
def test_a_bare_program_gets_a_remedy_for_each_lack(daemon, processes, tmp_path):
    program = tmp_path / "bare"
    sections = ["--remove-section=.eh_frame", "--remove-section=.eh_frame_hdr"]
    built = build_workload("obedient.c", markers="spiked", flags=["-Wl,--no-eh-frame-hdr"])
    processes.run(["objcopy", "--strip-all", *sections, built, program])
    bare = processes.start([program])
    bare.send("sleep 0")
    bare.wait_for_output("done")
    program.unlink()
    found = findings(daemon, "--pid", bare.pid)
    assert "bare" in texts(found, "unwind", "warning")
    assert "only exported functions have names in bare" in texts(found, "symbols", "warning")


def test_a_program_without_markers_and_a_blind_watch_are_named(daemon, processes):
    plain = processes.start(["cat"])
    daemon.watch("quiet", "--pid", plain.pid)
    found = findings(daemon, "--pid", plain.pid)
    assert "has not loaded the collector" in texts(found, "markers", "warning")
    assert "quiet" in texts(found, "watch", "warning")


def test_a_missing_process_or_daemon_is_a_problem(spikectl, tmp_path):
    result = spikectl("doctor", "--pid", 2**31 - 1, "--socket", tmp_path / "none", check=False)
    assert result.returncode == 1
    assert "no process 2147483647" in result.stdout and "no daemon answers" in result.stdout
