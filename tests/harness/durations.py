"""The DURATION of a make target."""

import argparse
import re

UNITS = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}


def seconds(text):
    """An argparse type for "90", "90s", "30 min" or "12h"."""
    match = re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*([a-z]*)\s*", text.lower())
    value = round(float(match[1]) * UNITS.get(match[2], 0)) if match else 0
    if value == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a duration such as 90s, 30min or 12h")
    return value
