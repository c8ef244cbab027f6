"""What the tests of the daemon as a service share."""

import socket
import urllib.request
from pathlib import Path

from .waiting import wait_until
from .workloads import build_workload


class Staller:
    """A program that stalls on request."""

    def __init__(self, processes):
        self.process = processes.start([build_workload("obedient.c", markers="spiked")])
        self.pid = self.process.pid
        self._done = 0
        self.do("sleep 0 1 warm-up")

    def do(self, line):
        self.process.send(line)
        self._done += 1
        self.process.wait_for_output("done", self._done)

    def stall(self, name="stall", ms=300, count=1):
        self.do(f"sleep {ms} {count} {name}")

    def section(self, name="app"):
        """The configuration that watches it."""
        return f"[Watch {name}]\nPid={self.pid}\nThreshold=200ms\nAfter=0\n"


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def fetch(port, path):
    """The page that a server on loopback gives."""
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"http://127.0.0.1:{port}{path}", timeout=60) as response:
        return response.read().decode()


def context_switches(pid):
    """Of all the threads of a process."""
    statuses = [path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/status")]
    lines = [line for status in statuses for line in status.splitlines()]
    return sum(int(line.split()[1]) for line in lines if "ctxt_switches" in line)


def start_configured(start_daemon, config, text, **settings):
    """A daemon with `text` in the file `config`, once its watches have started or failed."""
    config.write_text(text)
    daemon = start_daemon(config=config, **settings)

    def started():
        return all(watch["state"] != "waiting" for watch in daemon.status()["watches"])

    wait_until(started, "the configured watches")
    return daemon
