"""Configured watches, reloads, limits and the OnSpike command."""

import json
import re
import signal

import pytest

from harness import REPOSITORY, SPIKED, wait_until
from harness.needs import BEST_CAPTURE
from harness.operations import Staller, start_configured

pytestmark = pytest.mark.captures(BEST_CAPTURE)

SHIPPED = REPOSITORY / "conf"


@pytest.fixture
def config(tmp_path):
    return tmp_path / "spiked.conf"


@pytest.fixture
def staller(processes):
    return Staller(processes)


def check(processes, path):
    return processes.run([SPIKED, "--check-config", "--config", path], check=False)


def test_check_config_names_file_line_and_nearest_key(processes, config):
    config.write_text("[Watch app]\nComm=app\nTreshold=50ms\n")
    result = check(processes, config)
    assert result.returncode == 1
    assert f"{config}:3: unknown key 'Treshold'; did you mean 'Threshold'?" in result.stderr

    config.write_text("[Watch app]\nComm=app\n", encoding="utf-16")
    assert "save it as UTF-8" in check(processes, config).stderr
    assert "No such file" in check(processes, config.with_name("missing")).stderr


def test_the_shipped_files_are_valid_with_every_example_turned_on(processes, config):
    config.write_text(re.sub(r"(?m)^#(?=[A-Z\[])", "", (SHIPPED / "spiked.conf").read_text()))
    config.with_name("spiked.conf.d").symlink_to(SHIPPED / "presets")
    result = check(processes, config)
    assert result.returncode == 0, result.stderr
    watches = re.findall(r"(?m)^  (\w+):", result.stdout)
    assert watches == ["studio", "nginx", "nodejs", "postgresql", "redis"]


def test_a_reload_touches_only_what_changed(start_daemon, config, staller):
    sections = {name: staller.section(name) for name in ("kept", "changed", "removed", "added")}
    daemon = start_configured(
        start_daemon, config, sections["kept"] + sections["changed"] + sections["removed"]
    )
    daemon.watch("manual", "--pid", staller.pid)
    for name in ("kept", "changed"):
        daemon.ctl("pause", name)

    config.write_text(sections["added"] + sections["kept"] + sections["changed"] + "Before=2s\n")
    daemon.ctl("reload")
    paused = {watch["name"]: watch["state"] == "paused" for watch in daemon.status()["watches"]}
    assert paused == {"added": False, "changed": False, "kept": True, "manual": False}


def test_a_frame_that_spans_a_reload_is_caught(start_daemon, config, staller):
    daemon = start_configured(start_daemon, config, staller.section() + "HangAfter=300ms\n")
    staller.process.send("hang 0 1 across")
    (ongoing,) = daemon.wait_for_verdicts(name="across")
    daemon.ctl("reload")
    staller.process.send()
    ended = wait_until(lambda: [v for v in daemon.verdicts() if not v["ongoing"]])
    assert [verdict["id"] for verdict in ended if verdict["name"] == "across"] == [ongoing["id"]]


def test_a_bad_file_leaves_the_old_configuration_running(start_daemon, config, staller):
    daemon = start_configured(start_daemon, config, staller.section())
    config.write_text("[Watch app]\nPid=seven\n")
    assert f"{config}:2" in daemon.error("reload")
    assert f"{config}:2" in daemon.status()["config_error"]
    staller.stall()
    daemon.wait_for_verdicts(name="stall")

    config.write_text("")
    daemon.process.signal(signal.SIGHUP)
    wait_until(lambda: daemon.status()["watches"] == [])
    assert daemon.status()["config_error"] is None


def test_a_watch_that_cannot_start_is_not_silent(start_daemon, config, staller):
    daemon = start_configured(start_daemon, config, "[Watch app]\nPid=2147483647\n")
    failed = daemon.watch_status("app")
    assert failed["state"] == "failed" and "2147483647" in failed["problems"][0]
    assert "watch app did not start" in daemon.error("reload")

    daemon.watch("app", "--pid", staller.pid)
    assert daemon.watch_status("app")["state"] == "watching"
    config.write_text(staller.section())
    daemon.ctl("reload")
    assert "threshold=200ms" in daemon.watch_status("app")["options"]


def test_the_store_keeps_the_worst_repeat(start_daemon, config, staller):
    daemon = start_configured(start_daemon, config, staller.section())
    for ms in (300, 900, 300):
        staller.stall(ms=ms)
    worst = max(daemon.wait_for_verdicts(3, name="stall"), key=lambda v: v["duration_ns"])
    config.write_text("[Daemon]\nStoreMaxCount=1\n" + staller.section())
    daemon.ctl("reload")
    wait_until(lambda: daemon.status()["snapshots"]["stored"] == 1)
    assert [verdict["id"] for verdict in daemon.verdicts()] == [worst["id"]]


def test_snapshots_expire_in_an_idle_daemon(start_daemon, config, store):
    old = store / "20260301-031207-00000001"
    old.mkdir()
    (old / "summary.json").write_text("{}")
    start_configured(start_daemon, config, "[Daemon]\nStoreMaxAge=1s\n")
    wait_until(lambda: not old.exists(), "the snapshot to expire")


def test_the_rate_limit_counts_what_it_suppresses(start_daemon, config, staller):
    limits = "[Daemon]\nSnapshotBurst=1\nSnapshotInterval=1h\nMemoryMax=40M\nCPUBudget=50%\n"
    daemon = start_configured(start_daemon, config, limits + staller.section())
    staller.stall(count=3)
    wait_until(lambda: daemon.watch_status("app")["suppressed"] == 2)
    assert len(daemon.wait_for_verdicts()) == 1
    status = daemon.status()
    assert (status["memory"]["limit_bytes"], status["cpu_budget_percent"]) == (40 << 20, 50)


def test_the_hook_gets_the_verdict_and_no_shell(start_daemon, config, staller, tmp_path):
    received = tmp_path / "$SPIKED_ID;two words"
    hook = f"[Daemon]\nOnSpike=tee '{received}'\n"
    daemon = start_configured(start_daemon, config, hook + staller.section())
    staller.stall("$(false)")
    wait_until(lambda: received.exists() and received.read_text().endswith("\n"))
    verdict = json.loads(received.read_text())
    assert (verdict["name"], verdict["cause"]) == ("$(false)", "sleep")
    assert f"{verdict['summary']} (spikectl show {verdict['id']})" in daemon.process.stderr


def test_a_hanging_hook_is_stopped_and_holds_nothing_up(start_daemon, config, staller):
    hook = "[Daemon]\nOnSpike=sleep 600\nOnSpikeTimeout=200ms\n"
    daemon = start_configured(start_daemon, config, hook + staller.section())
    staller.stall(count=2)
    daemon.wait_for_verdicts(2)
    daemon.process.wait_for_output("stopped at its time limit of 200 ms", 2)
