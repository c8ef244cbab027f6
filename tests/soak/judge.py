"""Comparing what the daemon reported with what the workload measured. Each yields complaints."""

import datetime
import statistics

from harness import MS, functions

STALL_NS = 400 * MS
# How much the median may rise from the first quarter of the samples to the last.
GROWTH_ALLOWED = {"resident": 1 << 20, "heap": 512 << 10, "kernel": 256 << 10, "descriptors": 4}


def is_report_of(verdict, frame):
    started_ns = datetime.datetime.fromisoformat(verdict["started"]).timestamp() * 1e9
    middle_ns = started_ns + verdict["duration_ns"] / 2
    return (
        verdict["tid"] == frame["tid"]
        and 0 <= middle_ns - frame["started_ns"] <= frame["duration_ns"]
        and verdict["duration_ns"] <= frame["duration_ns"]
    )


def right_causes(frame):
    """The planted one, unless the workload's own clocks show that other load took more time."""
    planted_ns = frame["cpu_ns"] if frame["planted"] == "compute" else STALL_NS
    share = planted_ns / frame["duration_ns"]
    return [frame["planted"]] * (share > 0.4) + ["preempted"] * (share < 0.6)


def planted_spikes(frames, verdicts):
    for frame in filter(lambda frame: frame["planted"], frames):
        reports = [verdict for verdict in verdicts if is_report_of(verdict, frame)]
        if len(reports) != 1:
            yield f"{len(reports)} reports for the planted {frame}"
            continue
        (verdict,) = reports
        function = f"stall_in_{'odd' if frame['generation'] % 2 else 'even'}_plugin"
        if verdict["cause"] not in right_causes(frame):
            yield f"{verdict['id']} has the cause {verdict['cause']} for {frame}"
        elif verdict["cause"] == frame["planted"] and function not in functions(verdict):
            yield f"{verdict['id']} lacks {function} in its stack {functions(verdict)}"
        elif verdict["cause"] == "lock" and not any(
            link["thread"] == "holder" for link in verdict["chain"]
        ):
            yield f"{verdict['id']} does not name the lock's holder"


def false_reports(frames, verdicts):
    for verdict in verdicts:
        if not any(is_report_of(verdict, frame) for frame in frames):
            yield f"{verdict['id']} matches no frame that the workload measured as slow"


def early_and_late(samples, measure):
    quarter = len(samples) // 4
    parts = samples[:quarter], samples[-quarter:]
    return [int(statistics.median(sample[measure] for sample in part)) for part in parts]


def growth(samples):
    for measure, allowed in GROWTH_ALLOWED.items():
        early, late = early_and_late(samples, measure)
        if late - early > allowed:
            yield f"{measure} grew from {early} to {late}"


def counts(status, watch, frames_run):
    seen = sum(series["count"] for series in watch["series"] if series["name"] == "soak.frame")
    if seen != frames_run:
        yield f"the daemon saw {seen} of {frames_run} frames"
    if watch["suppressed"] or status["snapshots"]["failed"]:
        yield f"{watch['suppressed']} spikes were suppressed; snapshots: {status['snapshots']}"
