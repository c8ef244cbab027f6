"""spiked and spikectl, driven as a user drives them."""

import json
import signal
import socket

from .paths import SPIKECTL, SPIKED
from .waiting import PATIENCE, wait_until


class Spikectl:
    def __init__(self, processes):
        self._processes = processes

    def __call__(self, *arguments, **settings):
        """The ended Process. It must succeed, unless `check=False`."""
        return self._processes.run([SPIKECTL, *arguments], **settings)

    def start(self, *arguments, **settings):
        return self._processes.start([SPIKECTL, *arguments], **settings)

    def json(self, verb, *arguments, **settings):
        return json.loads(self(verb, "--json", *arguments, **settings).stdout_bytes)

    def error(self, *arguments, **settings):
        """The message of a call that must fail without crashing."""
        result = self(*arguments, check=False, **settings)
        assert result.returncode in (1, 2), f"status {result.returncode}: {result.stderr}"
        return result.stderr

    def verdicts(self, store):
        """`show --json` of every snapshot in a store, oldest first."""
        listed = self.json("list", "--store", store)
        shown = [self.json("show", entry["id"], "--store", store) for entry in listed]
        return sorted(shown, key=lambda verdict: verdict["started"])


class Daemon:
    """A private spiked, which answers on its socket once this is made."""

    def __init__(
        self, processes, socket_path, store, capture, *arguments, config="/dev/null", **settings
    ):
        self.socket = socket_path
        self.store = store
        self._spikectl = Spikectl(processes)
        places = ["--config", config, "--socket", socket_path, "--store", store]
        command = [SPIKED, *places, "--capture", capture, *arguments]
        self.process = processes.start(command, **settings)
        self.pid = self.process.pid
        wait_until(self._listens, "the daemon's socket")

    def _listens(self):
        assert self.process.returncode is None, self.process.stderr
        with socket.socket(socket.AF_UNIX) as client:
            return client.connect_ex(str(self.socket)) == 0

    def ctl(self, verb, *arguments, **settings):
        return self._spikectl(verb, "--socket", self.socket, *arguments, **settings)

    def error(self, verb, *arguments):
        return self._spikectl.error(verb, "--socket", self.socket, *arguments)

    def watch(self, name, *options):
        self.ctl("watch", name, *options)

    def dump(self, name):
        """The id of the new snapshot."""
        return self._spikectl.json("dump", name, "--socket", self.socket)["id"]

    def status(self):
        return self._spikectl.json("status", "--socket", self.socket)

    def watch_status(self, name):
        (watch,) = [watch for watch in self.status()["watches"] if watch["name"] == name]
        return watch

    def verdicts(self):
        return self._spikectl.verdicts(self.store)

    def wait_for_verdicts(self, count=1, name=None, timeout=PATIENCE):
        """The verdicts (of that name), once the daemon has finalized at least `count`."""

        def finalized():
            if len(list(self.store.glob("[0-9]*/summary.json"))) < count:
                return None
            found = [verdict for verdict in self.verdicts() if name in (None, verdict["name"])]
            return found if len(found) >= count else None

        return wait_until(finalized, f"{count} verdicts", timeout)

    def stop(self):
        assert self.process.stop() == 0, self.process.stderr

    def kill(self):
        self.process.stop(signal.SIGKILL)


class Runner:
    """`spikectl run --json` on the test's store. The arguments are the verb's own."""

    def __init__(self, processes, store, capture):
        self.store = store
        self._spikectl = Spikectl(processes)
        self._verb = ["run", "--json", "--store", store, "--capture", capture]

    def __call__(self, *arguments, **settings):
        """The ended Process, with `verdicts`: the last that was printed for each spike."""
        process = self._spikectl(*self._verb, *arguments, **settings)
        process.verdicts = list({v["id"]: v for v in self.printed(process)}.values())
        return process

    def start(self, *arguments, **settings):
        """The Process, once it has said that it is watching."""
        process = self._spikectl.start(*self._verb, *arguments, **settings)
        process.wait_for_output("spikectl: watching")
        return process

    @staticmethod
    def printed(process):
        """Each verdict printed so far, among the lines of the command's own output."""
        lines = process.stdout.split("\n")[:-1]
        objects = [json.loads(line) for line in lines if line.startswith('{"')]
        return [found for found in objects if "cause" in found]
