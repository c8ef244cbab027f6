"""Keeping a busy machine from adding a cause of its own to a planted stall."""

import contextlib
import os
from pathlib import Path


def favoured():
    """A `preexec_fn` that gives the process's new session the highest weight, where allowed."""
    with contextlib.suppress(OSError):
        os.nice(-20)
    with contextlib.suppress(OSError), open("/proc/self/autogroup", "w") as group:
        group.write("-20")


def favour_children(pid):
    """The same for the daemon of a `spikectl run`, which has a session of its own. A source that
    polls sees nothing while its target starves it."""
    for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
        with contextlib.suppress(OSError):
            Path(f"/proc/{child}/autogroup").write_text("-20")
