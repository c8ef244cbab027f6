"""The manual pages, the reference and bash's completion agree with the programs."""

import re

import pytest

from harness import REPOSITORY, SPIKECTL, SPIKED, need_tool
from harness.needs import BEST_CAPTURE
from harness.operations import Staller, fetch, free_port, start_configured

MANUALS = REPOSITORY / "docs" / "man"


def sections(page):
    """The text under each heading, by its first word."""
    parts = re.split(r"(?m)^##? (\S+).*$", (MANUALS / page).read_text())
    return dict(zip(parts[1::2], parts[2::2]))


def documented(section):
    entries = re.findall(r"(?m)^\*-.*\n\t", section)
    return set(re.findall(r"\*(--[a-z-]+)\*", "".join(entries)))


def offered(help_text):
    return set(re.findall(r"(?m)^  (?:-., )?(--[a-z-]+)", help_text))


@pytest.mark.parametrize("page", sorted(path.name for path in MANUALS.iterdir()))
def test_a_page_compiles(processes, page):
    with (MANUALS / page).open() as source:
        assert ".TH" in processes.run([need_tool("scdoc")], stdin=source).stdout


def test_spiked_has_the_options_of_its_page(processes):
    options = offered(processes.run([SPIKED, "--help"]).stdout)
    assert options == documented(sections("spiked.8.scd")["OPTIONS"])
    assert re.fullmatch(r"spiked \d+\.\d+\.\d+\n", processes.run([SPIKED, "--version"]).stdout)


def test_spikectl_has_the_verbs_and_options_of_its_page(spikectl):
    page = sections("spikectl.1.scd")
    verbs = re.findall(r"(?m)^  (?!spikectl)([a-z]+) ", spikectl("--help").stdout)
    assert set(verbs) == {name for name in page if name.islower()}
    common = documented(page["COMMON"])
    for verb in verbs:
        watch_options = documented(page["WATCH"]) if "watch options" in page[verb] else set()
        options = offered(spikectl(verb, "--help").stdout)
        assert options - common == documented(page[verb]) | watch_options, verb


def test_each_daemon_key_is_in_the_page_and_the_shipped_file():
    table = (REPOSITORY / "daemon" / "config" / "keys.c").read_text()
    keys = set(re.findall(r'{"(\w+)", set_', table))
    entries = re.findall(r"(?m)^\*.*\n\t", sections("spiked.conf.5.scd")["THE"])
    assert keys == set(re.findall(r"\*(\w+)=\*", "".join(entries)))
    shipped = (REPOSITORY / "conf" / "spiked.conf").read_text().split("#[Watch")[0]
    assert keys == set(re.findall(r"(?m)^#(\w+)=", shipped))


@pytest.mark.captures(BEST_CAPTURE)
def test_the_reference_has_each_metric_and_status_field(start_daemon, processes, tmp_path):
    port, staller = free_port(), Staller(processes)
    text = f"[Daemon]\nMetrics={port}\n" + staller.section()
    status = start_configured(start_daemon, tmp_path / "spiked.conf", text).status()
    named = set(re.findall(r"`(\w+)`", (REPOSITORY / "docs" / "reference.md").read_text()))
    metrics = set(re.findall(r"# TYPE (\w+)", fetch(port, "/metrics")))
    assert metrics == {name for name in named if name.startswith("spiked_")}
    assert {*status, *status["memory"], *status["snapshots"], *status["watches"][0]} <= named


@pytest.mark.parametrize(
    "line, expected",
    [
        ("spikectl sta", "status"),
        ("spikectl run --hang", "--hang-after"),
        ("spikectl watch app --stacks f", "fp"),
        ("spikectl watch app --trigger lo", "loop"),
        ("spikectl show la", "last"),
        ("spikectl run -- ./host --hang", ""),
        ("spiked --check", "--check-config"),
    ],
)
def test_completion(processes, tmp_path, line, expected):
    name, *words = line.split()
    program = {"spiked": SPIKED, "spikectl": SPIKECTL}[name]
    script = (
        f'. {REPOSITORY}/units/completion.bash; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); '
        '_spiked "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}"'
    )
    words = ["--store", tmp_path, *words] if "show" in words else words
    assert processes.run(["bash", "-c", script, "bash", program, *words]).stdout.strip() == expected
