"""Driving tests/workloads/obedient.c."""

from .workloads import build_workload


def obedient_program():
    return build_workload("obedient.c", markers="spiked")


def start_obedient(processes):
    process = processes.start([obedient_program()])
    process.wait_for_output("ready\n")
    return process


def order(process, line):
    """Returns once the frames of this line have run. `process` may be a `spikectl run` of it."""
    done = process.stdout.count("done\n")
    process.send(line)
    process.wait_for_output("done\n", done + 1)
