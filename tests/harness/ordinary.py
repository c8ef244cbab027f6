"""The product in the hands of a user with no capabilities, and with a distribution's limits."""

import os
import shutil
from pathlib import Path

from . import sanitizers
from .needs import need_tool
from .paths import COLLECTOR, SPIKECTL, SPIKED
from .priority import favoured
from .product import Runner

UNUSED_IDS = range(61000, 62000)


class OrdinaryUser:
    """Under root, an id that nobody has. It gets copies, since the checkout may be closed to it."""

    printed = staticmethod(Runner.printed)

    def __init__(self, processes, home):
        self._processes = processes
        self.home = Path(home)
        self.store = self.home / "store"
        self.prefix = []
        if os.geteuid() == 0:
            uid = UNUSED_IDS[os.getpid() % len(UNUSED_IDS)]
            os.chown(home, uid, uid)
            self.prefix = [need_tool("setpriv"), f"--reuid={uid}", f"--regid={uid}"]
            self.prefix += ["--clear-groups", "--bounding-set=-all", "--inh-caps=-all"]
        self.spikectl, self.spiked, _ = map(self.copy, (SPIKECTL, SPIKED, COLLECTOR))

    def copy(self, program):
        copied = Path(shutil.copy(program, self.home))
        copied.chmod(0o755)
        return copied

    def start(self, *command, locked_bytes=None):
        limits = [need_tool("prlimit"), "--nofile=1024"]
        limits += [f"--memlock={locked_bytes}"] if locked_bytes else []
        variables = {name: self.home for name in ("HOME", "LD_LIBRARY_PATH", "XDG_CACHE_HOME")}
        variables.update(sanitizers.environment(self.home), TMPDIR=None)
        return self._processes.start(
            [*limits, *self.prefix, *command], env=variables, cwd=self.home, preexec_fn=favoured
        )

    def call(self, *command, status=0):
        """The ended Process."""
        process = self.start(*command)
        process.close_input()
        assert process.wait() == status, process.stderr
        return process

    def run(self, *arguments):
        """The command line of `spikectl run`."""
        return [self.spikectl, "run", "--json", "--store", self.store, *arguments]
