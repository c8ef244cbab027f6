"""Picking things out of the JSON of `spikectl show`."""

import json

MS = 1_000_000


def functions(holder):
    """The functions in the stack of a verdict or of a link in its chain, leaf first."""
    return [frame["function"] for frame in holder["stack"]]


def named(verdicts, name):
    return [verdict for verdict in verdicts if verdict["name"] == name]


def only(verdicts, name=None):
    """The one verdict there is, or the one for the frame, task or function of that name."""
    found = verdicts if name is None else named(verdicts, name)
    assert len(found) == 1, json.dumps(verdicts, indent=1)
    return found[0]
