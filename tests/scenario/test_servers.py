"""Unmodified servers, attached to while they run: one report for a stall, and none while idle."""

import os
import pwd
import shutil
import signal
import socket
import tempfile
import time
import timeit
from pathlib import Path

import pytest

from harness import MS, WORKLOADS, functions, need, need_tool, only, wait_until
from harness.priority import favoured

pytestmark = pytest.mark.captures("bpf")

SERVERS = WORKLOADS / "servers"
THRESHOLD_SECONDS = 0.3
STALL_SECONDS = 0.7


@pytest.fixture
def folder():
    """With a path short enough for a socket, and open to a server that drops its privileges."""
    path = Path(tempfile.mkdtemp(prefix="spiked-"))
    path.chmod(0o777)
    yield path
    shutil.rmtree(path, ignore_errors=True)


def ask(path, request):
    with socket.socket(socket.AF_UNIX) as client:
        client.settimeout(60)
        client.connect(str(path))
        client.sendall(request.encode() + b"\n")
        return client.recv(4096)


def await_answer(path, request):
    def answers():
        try:
            return ask(path, request)
        except (FileNotFoundError, ConnectionRefusedError):
            return False

    wait_until(answers, f"an answer on {path}")


@pytest.fixture
def catch(run):
    def the_one_verdict(pid, trigger, ping, stall):
        threshold = f"{THRESHOLD_SECONDS}s"
        watcher = run.start("--pid", pid, "--trigger", trigger, "--threshold", threshold)
        ping()
        time.sleep(THRESHOLD_SECONDS + 0.1)  # idle for longer than the threshold
        ping()
        stall()
        ping()
        watcher.wait_for_output('"ongoing":false')
        watcher.stop(signal.SIGINT)
        return only(list({verdict["id"]: verdict for verdict in run.printed(watcher)}.values()))

    return the_one_verdict


@pytest.fixture
def serve(processes, folder, catch):
    """Starts a server, and returns a function from a request to the verdict on its stall."""

    def start(*command, ping="ping"):
        path = folder / "socket"
        server = processes.start([*command, path], cwd=folder, preexec_fn=favoured)
        await_answer(path, ping)

        def verdict_on(request, trigger="loop"):
            return catch(server.pid, trigger, lambda: ask(path, ping), lambda: ask(path, request))

        return verdict_on

    return start


def test_redis(serve, folder):
    options = ["--port", "0", "--save", "", "--enable-debug-command", "yes", "--unixsocket"]
    verdict_on = serve(need_tool("redis-server"), *options)

    verdict = verdict_on(f"DEBUG SLEEP {STALL_SECONDS}")
    assert (verdict["cause"], verdict["chain"]) == ("sleep", [])
    assert "in debugCommand" in verdict["summary"]

    def fill(count):
        script = f"for i = 1, {count} do redis.call('set', string.rep('a', 2000) .. i, 1) end"
        ask(folder / "socket", f'EVAL "{script}" 0')

    # This pattern backtracks on such keys. A trial tells how many of them make a stall.
    keys = "KEYS *" + "a" * 1500 + "b"
    fill(20)
    trial = min(timeit.repeat(lambda: ask(folder / "socket", keys), number=1, repeat=3))
    fill(int(20 * STALL_SECONDS / trial))
    verdict = verdict_on(keys, trigger="function:call")
    assert verdict["cause"] == "compute"
    assert {"keysCommand", "call"} <= set(functions(verdict))


@pytest.mark.alone
def test_python_starved_of_the_gil(serve):
    verdict = serve("/usr/bin/python3", SERVERS / "gil_server.py")("starve")
    assert verdict["cause"] == "lock"
    assert "GIL" in verdict["summary"]
    assert verdict["waits"] >= 30
    culprit = verdict["chain"][0]
    assert (culprit["pid"], culprit["cause"]) == (verdict["pid"], "compute")
    assert "_PyEval_EvalFrameDefault" in functions(culprit)


def test_node(serve, folder):
    verdict_on = serve(need_tool("node"), "--perf-basic-prof", SERVERS / "sync_server.js")

    verdict = verdict_on("hash")
    Path(f"/tmp/perf-{verdict['pid']}.map").unlink()
    assert (verdict["cause"], verdict["stack_complete"]) == ("compute", True)
    assert {"PKCS5_PBKDF2_HMAC", "uv_run"} <= set(functions(verdict))

    verdict = verdict_on("exec")
    assert verdict["cause"] == "peer"
    assert "node::SyncProcessRunner::Spawn" in functions(verdict)
    assert [(link["thread"], link["cause"]) for link in verdict["chain"]] == [("sleep", "sleep")]


def test_java_monitor(serve):
    options = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData"]
    verdict = serve(need_tool("java"), *options, SERVERS / "MonitorServer.java")("contend")
    assert verdict["cause"] == "lock"
    assert verdict["time"]["blocked_ns"] > 600 * MS
    assert [(link["thread"], link["cause"]) for link in verdict["chain"]] == [("culprit", "sleep")]


def test_nginx_worker_under_sigstop(processes, folder, catch):
    path = folder / "socket"
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    (folder / "nginx.conf").write_text(
        f"daemon off; pid {folder}/pid; events {{}} http {{ access_log off;"
        + "".join(f"{kind}_temp_path {folder};" for kind in kinds)
        + f"server {{ listen unix:{path}; return 200 done; }} }}"
    )
    master = processes.start([need_tool("nginx"), "-e", "stderr", "-c", folder / "nginx.conf"])
    await_answer(path, "GET /")
    worker = int(Path(f"/proc/{master.pid}/task/{master.pid}/children").read_text())

    def stop_worker():
        os.kill(worker, signal.SIGSTOP)
        time.sleep(STALL_SECONDS)
        os.kill(worker, signal.SIGCONT)

    verdict = catch(worker, "starved", lambda: ask(path, "GET /"), stop_worker)
    assert verdict["cause"] == "stopped"
    assert "ngx_process_events_and_timers" in functions(verdict)
    assert [(link["pid"], link["relation"]) for link in verdict["chain"]] == [
        (os.getpid(), "stopped")
    ]


class Session:
    """A psql, and so a backend, that stays connected."""

    def __init__(self, processes, folder):
        command = [need_tool("psql"), "-XAtq", "-h", folder, "-U", "test", "postgres"]
        self.client = processes.start(command)
        self._sent = 0
        self.execute("SELECT pg_backend_pid()")
        self.pid = int(self.client.stdout.split()[0])

    def send(self, statement):
        self._sent += 1
        self.client.send(f"{statement};\n\\echo done")

    def finish(self):
        self.client.wait_for_output("done\n", self._sent)

    def execute(self, statement):
        self.send(statement)
        self.finish()


def start_postgres(processes, folder):
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"), default=None)
    need(programs, "needs PostgreSQL")
    nobody = pwd.getpwnam("nobody")
    settings = {"user": nobody.pw_uid, "group": nobody.pw_gid, "cwd": folder}
    data = ["-D", folder / "data"]
    processes.run([programs / "initdb", *data, "-N", "-U", "test", "--no-locale"], **settings)
    options = ["-F", "-k", folder, "-c", "listen_addresses=", "-c", "lc_messages=C"]
    server = processes.start([programs / "postgres", *data, *options], **settings)
    server.wait_for_output("ready to accept connections")
    return server


def test_postgresql_row_lock(processes, folder, catch):
    server = start_postgres(processes, folder)
    holder, waiter = Session(processes, folder), Session(processes, folder)
    holder.execute("CREATE TABLE account AS SELECT 1 AS balance")

    def contend():
        holder.execute("BEGIN; UPDATE account SET balance = 2")
        waiter.send("UPDATE account SET balance = 3")
        time.sleep(STALL_SECONDS)
        holder.execute("COMMIT")
        waiter.finish()

    for trigger in ("function:PortalRun", "usdt:query__start,query__done"):
        verdict = catch(server.pid, trigger, lambda: waiter.execute("SELECT 1"), contend)
        assert (verdict["pid"], verdict["cause"]) == (waiter.pid, "peer")
        assert "XactLockTableWait" in functions(verdict)
        assert [link["pid"] for link in verdict["chain"]] == [holder.pid, holder.client.pid]
