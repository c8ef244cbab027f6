"""Programs that make the marker calls they are told to; see tests/workloads/markers/script.c."""

import os
import re
from pathlib import Path

from .channel import Channel
from .needs import need
from .paths import COLLECTOR, SHARED_BUILD
from .workloads import build_workload

ITT_VARIABLES = {"INTEL_LIBITTNOTIFY64": COLLECTOR, "INTEL_JIT_PROFILER64": COLLECTOR}


def old_itt_flags():
    prefix = Path(os.environ.get("OLD_ITT_PREFIX", SHARED_BUILD / "itt-old"))
    library = prefix / "lib" / "libittnotify.a"
    need(library.exists(), "needs ITT release 3.23: install micromamba, or set OLD_ITT_PREFIX")
    return ["-DOLD_ITT", f"-isystem{prefix}/include", library]


def build_with(api, *sources, flags=(), **settings):
    """`api` is "spiked", "itt" or "old-itt"."""
    calls = "markers/spiked_calls.c" if api == "spiked" else "markers/itt_calls.c"
    if api == "old-itt":
        return build_workload(*sources, calls, flags=[*old_itt_flags(), *flags], **settings)
    return build_workload(*sources, calls, markers=api, flags=flags, **settings)


def script_program(api=None):
    """With no `api`, a host that has no markers and does not link the collector."""
    return build_with(api, "markers/script.c") if api else build_workload("markers/script.c")


def script_plugin(api, flags=()):
    return build_with(api, flags=flags, shared=True)


class Script:
    """A running script program, which has carried out `scripts`."""

    def __init__(self, processes, api, *scripts, **settings):
        settings.setdefault("env", ITT_VARIABLES if api in ("itt", "old-itt") else {})
        self.process = processes.start([script_program(api), *scripts], **settings)
        self._batches = 0
        self._await_batch()

    def _await_batch(self):
        self._batches += 1
        self.process.wait_for_output("done ", self._batches)
        assert self.process.stderr == ""

    def __call__(self, *scripts):
        for script in scripts:
            self.process.send(script)
            self._await_batch()
        return self

    @property
    def pid(self):
        """Of the process that runs the scripts by now: after a fork, the child."""
        return int(re.findall(r"done (\d+)", self.process.stdout)[-1])

    @property
    def tids(self):
        """Of the threads that ran the command `tid`."""
        return [int(tid) for tid in re.findall(r"tid (\d+)", self.process.stdout)]

    def channel(self):
        return Channel(self.pid)
