"""Fixtures that several scenario files share."""

import pytest

from harness import need
from harness.binaries import Chains


@pytest.fixture
def chains(daemon, processes, capture):
    need(capture == "bpf", "the blocked trigger needs eBPF, and so root")
    return Chains(daemon, processes)
