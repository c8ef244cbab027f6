"""The daemon's socket, signals and protocol with systemd."""

import os
import signal
import socket
import stat
import struct
import time
from pathlib import Path

import pytest

from harness import SANITIZED, SPIKED, footprint, need_root, wait_until
from harness.needs import BEST_CAPTURE
from harness.operations import Staller, context_switches

pytestmark = pytest.mark.captures(BEST_CAPTURE)

NOBODY = 65534


def launch(processes, tmp_path, *prefix, **settings):
    places = ["--socket", tmp_path / "control", "--store", tmp_path / "store"]
    return processes.start([*prefix, SPIKED, *places], **settings)


def status_call(serial):
    """A D-Bus method call, little-endian and with no body."""
    fields = b""
    for code, kind, text in (
        (1, b"o", b"/org/spiked/Daemon1"),
        (2, b"s", b"org.spiked.Daemon1"),
        (3, b"s", b"Status"),
    ):
        fields += bytes(-len(fields) % 8)
        fields += struct.pack("<BB1sxI", code, 1, kind, len(text)) + text + b"\0"
    header = struct.pack("<cBBBIII", b"l", 1, 0, 1, 0, serial, len(fields))
    return header + fields + bytes(-len(fields) % 8)


def test_a_second_daemon_is_refused_and_a_dead_one_replaced(processes, spikectl, tmp_path):
    first = launch(processes, tmp_path)
    first.wait_for_output("is listening")
    second = launch(processes, tmp_path)
    assert second.wait() == 1
    assert "another spiked is listening" in second.stderr
    assert spikectl.json("status", "--socket", tmp_path / "control")["pid"] == first.pid

    first.stop(signal.SIGKILL)
    third = launch(processes, tmp_path)
    third.wait_for_output("is listening")
    assert third.stop() == 0
    assert not (tmp_path / "control").exists()


@pytest.mark.parametrize(
    "obstacle, message", [("control", "is not a socket"), ("store", "cannot open the store")]
)
def test_a_file_in_the_way_is_named_and_kept(processes, tmp_path, obstacle, message):
    (tmp_path / obstacle).write_text("precious")
    daemon = launch(processes, tmp_path)
    assert daemon.wait() == 1
    assert message in daemon.stderr
    assert (tmp_path / obstacle).read_text() == "precious"


def test_socket_and_store_are_closed_to_others(processes, tmp_path):
    launch(processes, tmp_path, umask=0).wait_for_output("is listening")
    for name in ("control", "store"):
        assert (tmp_path / name).stat().st_mode & stat.S_IRWXO == 0


def test_a_stranger_is_refused_even_at_an_open_socket(processes, tmp_path):
    need_root("to be another user")
    daemon = launch(processes, tmp_path)
    daemon.wait_for_output("is listening")
    (tmp_path / "control").chmod(0o666)
    tmp_path.chmod(0o755)
    client = "import socket; s = socket.socket(socket.AF_UNIX); s.connect('control'); s.recv(1)"
    processes.run(
        ["/usr/bin/python3", "-c", client], cwd=tmp_path, user=NOBODY, group=NOBODY, extra_groups=[]
    )
    assert "refused a client" in daemon.stderr


def test_a_client_that_never_reads_is_dropped(processes, spikectl, tmp_path):
    daemon = launch(processes, tmp_path)
    daemon.wait_for_output("is listening")
    with socket.socket(socket.AF_UNIX) as client:
        client.settimeout(60)
        client.connect(str(tmp_path / "control"))
        client.sendall(
            b"\0AUTH EXTERNAL %s\r\nBEGIN\r\n" % str(os.geteuid()).encode().hex().encode()
        )
        with pytest.raises(ConnectionError):
            for serial in range(1, 1_000_000):
                client.sendall(status_call(serial))
    assert "dropped a client that does not read" in daemon.stderr
    assert spikectl.json("status", "--socket", tmp_path / "control")["pid"] == daemon.pid


def test_activation_readiness_and_the_watchdog(processes, spikectl, tmp_path):
    with socket.socket(socket.AF_UNIX) as passed, socket.socket(
        socket.AF_UNIX, socket.SOCK_DGRAM
    ) as manager:
        passed.bind(str(tmp_path / "passed"))
        passed.listen()
        manager.bind(str(tmp_path / "notify"))
        manager.settimeout(60)
        daemon = launch(
            processes,
            tmp_path,
            *["sh", "-c", 'LISTEN_PID=$$ LISTEN_FDS=1 exec "$@" 3<&0 </dev/null', "sh"],
            stdin=passed,
            env={"NOTIFY_SOCKET": tmp_path / "notify", "WATCHDOG_USEC": 200_000},
        )

        def expect(message):
            wait_until(lambda: manager.recv(4096) == message, message)

        expect(b"READY=1")
        expect(b"WATCHDOG=1")
        assert spikectl.json("status", "--socket", tmp_path / "passed")["pid"] == daemon.pid
        daemon.signal(signal.SIGHUP)
        expect(b"RELOADING=1")
        expect(b"READY=1")
        daemon.signal(signal.SIGTERM)
        expect(b"STOPPING=1")
        assert daemon.wait() == 0
    assert (tmp_path / "passed").exists() and not (tmp_path / "control").exists()


def test_an_idle_daemon_never_wakes(processes, spikectl, tmp_path):
    old = tmp_path / "store" / "20260301-031207-00000001"
    old.mkdir(parents=True)
    (old / "summary.json").write_text("{}")
    daemon = launch(processes, tmp_path, "prlimit", "--nofile=256:1024")
    daemon.wait_for_output("is listening")

    def sleeps_through():
        before = context_switches(daemon.pid)
        time.sleep(1.2)
        return context_switches(daemon.pid) == before

    status = spikectl.json("status", "--socket", tmp_path / "control")
    wait_until(sleeps_through, "a quiet second", timeout=10)
    assert SANITIZED or 0 < status["memory"]["heap_bytes"] < status["memory"]["resident_bytes"]
    limits = Path(f"/proc/{daemon.pid}/limits").read_text().splitlines()
    assert [line.split()[3:5] for line in limits if "open files" in line] == [["1024", "1024"]]


def test_status_counts_the_kernels_buffer_once(daemon, processes):
    need_root("for eBPF capture")
    daemon.watch("app", "--pid", Staller(processes).pid, "--threshold", "200ms")

    def agrees():
        told = daemon.status()["memory"]["resident_bytes"]
        return abs(told - footprint.resident_bytes(daemon.pid)) < 1 << 20

    wait_until(agrees, "resident memory without the buffer")


def test_stopping_keeps_a_spike_that_has_just_ended(daemon, processes):
    staller = Staller(processes)
    daemon.watch("app", "--pid", staller.pid, "--threshold", "200ms")
    staller.stall("last")
    daemon.stop()
    assert "last" in [verdict["name"] for verdict in daemon.verdicts()]


def test_a_store_of_another_user_is_finalized_and_stays_theirs(start_daemon, processes, store):
    need_root("to give the store away")
    os.chown(store, NOBODY, NOBODY)
    store.chmod(0o700)
    daemon, staller = start_daemon(env={"ASAN_OPTIONS": "detect_leaks=0"}), Staller(processes)
    daemon.watch("app", "--pid", staller.pid, "--threshold", "200ms")
    staller.stall()
    assert daemon.wait_for_verdicts(name="stall")[0]["cause"] == "sleep"
    assert {path.stat().st_uid for path in store.glob("[0-9]*/*")} == {NOBODY}


def test_a_store_that_refuses_writes_shows_in_status(daemon, processes, store):
    staller = Staller(processes)
    daemon.watch("app", "--pid", staller.pid, "--threshold", "200ms")
    store.rmdir()
    store.write_text("")
    staller.stall("lost")
    error = wait_until(lambda: daemon.status()["snapshots"]["last_error"])
    assert "Not a directory" in error
    assert "is not stored" in daemon.error("dump", "app")

    store.unlink()
    staller.stall("kept")
    daemon.wait_for_verdicts(name="kept")
    wait_until(lambda: daemon.status()["snapshots"]["last_error"] is None)
