"""The Prometheus endpoint and the alert rules, with Prometheus's own tools."""

import json
import socket
import urllib.error

import pytest

from harness import REPOSITORY, need_tool, wait_until
from harness.needs import BEST_CAPTURE
from harness.operations import Staller, fetch, free_port, start_configured

pytestmark = pytest.mark.captures(BEST_CAPTURE)

RULES = REPOSITORY / "conf" / "alerts.yml"
AWKWARD_NAME = 'a"b\\c\x1b}'


def samples(port):
    lines = [line for line in fetch(port, "/metrics").splitlines() if not line.startswith("#")]
    return {name: float(value) for name, value in (line.rsplit(" ", 1) for line in lines)}


def test_prometheus_scrapes_spikes_and_raises_the_alert(start_daemon, processes, tmp_path):
    promtool, prometheus = need_tool("promtool"), need_tool("prometheus")
    port, staller = free_port(), Staller(processes)
    text = f"[Daemon]\nMetrics={port}\n" + staller.section()
    start_configured(start_daemon, tmp_path / "spiked.conf", text)

    target = {"job_name": "spiked", "static_configs": [{"targets": [f"127.0.0.1:{port}"]}]}
    settings = {
        "global": {"scrape_interval": "500ms", "evaluation_interval": "500ms"},
        "rule_files": [str(RULES)],
        "scrape_configs": [target],
    }
    (tmp_path / "prometheus.yml").write_text(json.dumps(settings))
    web_port = free_port()
    places = [f"--config.file={tmp_path}/prometheus.yml", f"--storage.tsdb.path={tmp_path}/data"]
    server = processes.start([prometheus, *places, f"--web.listen-address=127.0.0.1:{web_port}"])
    server.wait_for_output("Server is ready")

    def query(expression):
        return json.loads(fetch(web_port, f"/api/v1/query?query={expression}"))["data"]["result"]

    wait_until(lambda: query("spiked_spikes_total"), "the first scrape")
    staller.stall(AWKWARD_NAME)
    alerts = wait_until(lambda: query('ALERTS{alertname="LatencySpikes"}'), "the alert")
    assert [(a["metric"]["watch"], a["metric"]["cause"]) for a in alerts] == [("app", "sleep")]
    names = [series["metric"]["name"] for series in query("spiked_frame_duration_seconds_count")]
    assert 'a"b\\c\\x1b}' in names

    page = tmp_path / "page"
    page.write_text(fetch(port, "/metrics"))
    with page.open() as text:
        processes.run([promtool, "check", "metrics"], stdin=text)


def test_the_rules_are_valid(processes):
    processes.run([need_tool("promtool"), "check", "rules", RULES])


def test_histograms_count_frames_under_bounded_labels(start_daemon, processes, tmp_path):
    port, staller = free_port(), Staller(processes)
    text = f"[Daemon]\nMetrics=localhost:{port}\n" + staller.section()
    start_configured(start_daemon, tmp_path / "spiked.conf", text)
    staller.stall("slow", count=2)
    family, labels = "spiked_frame_duration_seconds", 'watch="app",trigger="frame",name="slow"'
    wait_until(lambda: samples(port).get(f"{family}_count{{{labels}}}") == 2)
    found = samples(port)
    assert found[f'{family}_bucket{{{labels},le="0.1"}}'] == 0
    assert found[f'{family}_bucket{{{labels},le="10"}}'] == 2
    assert found[f"{family}_sum{{{labels}}}"] >= 0.6

    def counts():
        return [n for name, n in samples(port).items() if name.startswith(f"{family}_count")]

    before = sum(counts())
    staller.process.send("\n".join(f"sleep 0 1 name{number}" for number in range(500)))
    wait_until(lambda: sum(counts()) >= before + 500)
    assert len(counts()) == 33


def test_the_endpoint_follows_reloads_and_outlasts_idle_clients(start_daemon, tmp_path):
    config, port = tmp_path / "spiked.conf", free_port()
    with socket.create_server(("127.0.0.1", port)):
        daemon = start_configured(start_daemon, config, f"[Daemon]\nMetrics={port}\n")
        assert "Address already in use" in daemon.status()["config_error"]
    daemon.ctl("reload")
    with socket.create_connection(("127.0.0.1", port)) as idle:
        idle.sendall(b"GET /met")
        assert samples(port)["spiked_config_reload_failed"] == 0
        with pytest.raises(urllib.error.HTTPError, match="404"):
            fetch(port, "/other")

    config.write_text("")
    daemon.ctl("reload")
    with pytest.raises(urllib.error.URLError, match="refused"):
        fetch(port, "/metrics")
