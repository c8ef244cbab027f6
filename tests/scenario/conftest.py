"""Fixtures that several scenario files share."""

import pytest

from harness.binaries import Chains


@pytest.fixture
def chains(daemon, processes):
    return Chains(daemon, processes)
