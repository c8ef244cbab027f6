"""Waiting on a condition instead of for a time."""

import time

import pytest

PATIENCE = 60


def wait_until(condition, what="the condition", timeout=PATIENCE):
    """The first true value that `condition()` gives."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            pytest.fail(f"waited {timeout} s for {what}")
        time.sleep(0.02)
    return value
