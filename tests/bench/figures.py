"""Taking turns, and printing what came of it."""

import collections
import math
import statistics

from .tools import TOOLS, NoTool, Spiked

MIB = 1 << 20


def interleave(measure, rounds, tools=TOOLS):
    """figures[name][tool] has a value for each round. `measure(tool)` returns a dict by name."""
    figures = collections.defaultdict(lambda: {tool: [] for tool in tools})
    for number in range(rounds):
        first = number % len(tools)
        for kind in tools[first:] + tools[:first]:
            with kind() as tool:
                for name, value in measure(tool).items():
                    figures[name][kind].append(value)
    return figures


def spread(values, digits=2):
    low, middle, high = min(values), statistics.median(values), max(values)
    return f"{middle:.{digits}f}" + f" ({low:.{digits}f} to {high:.{digits}f})" * (len(values) > 1)


def added(by_tool, tool):
    """Round by round, so that the machine's drift cancels."""
    return [value - base for value, base in zip(by_tool[tool], by_tool[NoTool])]


def percent_changed(by_tool, tool):
    return [100 * (value / base - 1) for value, base in zip(by_tool[tool], by_tool[NoTool])]


def ratio(part, whole):
    """Infinite where noise has hidden the whole, so that no target counts as met."""
    return part / whole if whole > 0 else math.inf


def print_figure(label, text):
    print(f"  {label:<45} {text}", flush=True)


def print_beside(title, by_tool, digits=2, change=percent_changed, unit="%"):
    print(f"  {title}")
    for tool, values in by_tool.items():
        against = "" if tool is NoTool else f"change {spread(change(by_tool, tool))} {unit}"
        print(f"    {tool.name:<9}{spread(values, digits):<35}{against}".rstrip(), flush=True)


def print_slices(title, by_tool):
    """For times that come in many slices a round. Returns spiked's change, in percent.

    A virtual machine's neighbours slow it by a third for seconds on end, and never speed it up. So
    the figure is the first decile of the slices of all rounds.
    """
    print(f"  {title}")
    deciles = {
        tool: statistics.quantiles(sum(rounds, []), n=10) for tool, rounds in by_tool.items()
    }
    changes = {tool: 100 * (own[0] / deciles[NoTool][0] - 1) for tool, own in deciles.items()}
    for tool, own in deciles.items():
        figure = f"{own[0]:.0f} (median {own[4]:.0f}, 9th decile {own[8]:.0f})"
        against = "" if tool is NoTool else f"change {changes[tool]:.1f} %"
        print(f"    {tool.name:<9}{figure:<42}{against}".rstrip(), flush=True)
    return changes[Spiked]


def print_target(text, is_met):
    print(f"  {'met' if is_met else 'MISSED'}: {text}", flush=True)
