"""The processes of one test. Each has a process group of its own, and its output in files."""

import contextlib
import os
import shlex
import subprocess
from signal import SIGCONT, SIGKILL, SIGTERM

import pytest

from .waiting import PATIENCE, wait_until


class Process:
    def __init__(self, command, log_stem, env=None, **popen):
        """`env` is added to the environment, and a value of None removes a variable."""
        self.command = [os.fsdecode(w) if isinstance(w, bytes) else str(w) for w in command]
        self._stdout = log_stem.with_suffix(".stdout")
        self._stderr = log_stem.with_suffix(".stderr")
        variables = {**os.environ, **(env or {})}
        with open(self._stdout, "wb") as stdout, open(self._stderr, "wb") as stderr:
            streams = {"stdin": subprocess.PIPE, "stdout": stdout, "stderr": stderr}
            self.popen = subprocess.Popen(
                self.command,
                env={name: str(value) for name, value in variables.items() if value is not None},
                bufsize=0,
                **{"start_new_session": True, **streams, **popen},
            )
        self.pid = self.popen.pid

    @property
    def stdout_bytes(self):
        return self._stdout.read_bytes()

    @property
    def stdout(self):
        return self.stdout_bytes.decode(errors="surrogateescape")

    @property
    def stderr(self):
        return self._stderr.read_bytes().decode(errors="surrogateescape")

    @property
    def returncode(self):
        """None while it runs."""
        return self.popen.poll()

    def send(self, line=""):
        self.popen.stdin.write(f"{line}\n".encode())

    def close_input(self):
        if self.popen.stdin:
            self.popen.stdin.close()

    def signal(self, number):
        self.popen.send_signal(number)

    def wait_for_output(self, text, count=1, timeout=PATIENCE):
        """Waits until `text` has appeared `count` times in whole lines of output or error."""

        def seen():
            ended = self.returncode is not None
            outputs = (self.stdout, self.stderr)
            found = sum(o.count(text, 0, o.rfind("\n") + 1) for o in outputs) >= count
            assert found or not ended, f"{self.command[0]} ended without printing {text!r}"
            return found

        wait_until(seen, f"{text!r} from {self.command[0]}", timeout)

    def wait(self, timeout=PATIENCE):
        """The exit status, or minus the signal that ended it."""
        try:
            return self.popen.wait(timeout)
        except subprocess.TimeoutExpired:
            pytest.fail(f"{shlex.join(self.command)} still runs after {timeout} s", pytrace=False)

    def stop(self, number=SIGTERM):
        self.signal(number)
        return self.wait()

    def end(self):
        """Asks first, so that LeakSanitizer gets to look, then ends the whole group."""
        self.close_input()
        self.signal(SIGTERM)
        self.signal(SIGCONT)
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.popen.wait(10)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.pid, SIGKILL)
        self.popen.wait()


class Processes:
    def __init__(self, folder):
        self._folder = folder
        self._started = []

    def start(self, command, **settings):
        """Takes `env` and the arguments of subprocess.Popen."""
        process = Process(command, self._folder / str(len(self._started)), **settings)
        self._started.append(process)
        return process

    def run(self, command, check=True, timeout=PATIENCE, **settings):
        """The same, but returns once the process has ended."""
        process = self.start(command, **settings)
        process.close_input()
        status = process.wait(timeout)
        assert status == 0 or not check, f"{shlex.join(process.command)}: {process.stderr}"
        return process

    def end_all(self):
        for process in reversed(self._started):
            process.end()

    def transcript(self):
        """The end of what the first and the last few processes printed."""
        shown = self._started[:4] + self._started[4:][-3:]
        return (
            "\n".join(
                f"$ {shlex.join(p.command)}  (status {p.returncode})\n"
                f"{p.stdout[-3000:]}{p.stderr[-3000:]}"
                for p in shown
            )
            .encode(errors="replace")
            .decode()
        )
