"""What tests import. The fixtures are in conftest.py."""

from .needs import itt_prefix, need, need_root, need_tool
from .paths import BUILD, COLLECTOR, REPOSITORY, SANITIZED, SPIKECTL, SPIKED, WORKLOADS
from .verdicts import MS, functions, named, only
from .waiting import wait_until
from .workloads import build_workload

__all__ = [
    "BUILD",
    "COLLECTOR",
    "MS",
    "REPOSITORY",
    "SANITIZED",
    "SPIKECTL",
    "SPIKED",
    "WORKLOADS",
    "build_workload",
    "functions",
    "itt_prefix",
    "named",
    "need",
    "need_root",
    "need_tool",
    "only",
    "wait_until",
]
