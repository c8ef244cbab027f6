"""Keeping a busy machine from adding a cause of its own to a planted stall."""

import contextlib
import os


def favoured():
    """A `preexec_fn` that gives the process's new session the highest weight, where allowed."""
    with contextlib.suppress(OSError):
        os.nice(-20)
    with contextlib.suppress(OSError), open("/proc/self/autogroup", "w") as group:
        group.write("-20")
