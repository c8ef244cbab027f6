"""The report in headless Chromium. Every check also fails on a console message or a request."""

import json

import pytest

from harness.scenes import HOSTILE_SHOWN


@pytest.fixture
def report(spikectl, tmp_path):
    def written(*arguments):
        spikectl("report", *arguments, "--output", tmp_path / "report.html")
        return tmp_path / "report.html"

    return written


def test_a_lock_chain_is_laid_out(browse, report, scenes):
    browse("chain", report(*scenes.arguments("lock")), scenes.verdict("lock")["summary"])


@pytest.mark.parametrize("check", ["hover", "zoom", "search", "themes"])
def test_the_reader_can_explore(browse, report, scenes, check):
    browse(check, report(*scenes.arguments("lock")))


def test_the_flame_graph_weighs_time_and_shows_the_difference(browse, report, scenes):
    browse("flame", report(*scenes.arguments("compute")))


def test_idle_threads_stay_hidden_until_asked_for(browse, report, scenes):
    browse("crowd", report(*scenes.arguments("crowd")))


def test_hostile_names_stay_text(browse, report, scenes):
    browse("hostile", report(*scenes.arguments("hostile")), HOSTILE_SHOWN)


def test_the_overview_groups_spikes_and_opens_the_worst(browse, report, scenes, spikectl):
    for scene in ("lock", "lock again", "hostile"):
        scenes.verdict(scene)
    groups = spikectl.json("list", "--group", "--store", scenes.store)
    spikes = [group for group in groups if group["trigger"] != "dump"]
    browse("overview", report("--store", scenes.store), json.dumps(spikes))


def test_an_empty_store_says_so(browse, report, store):
    browse("empty", report("--store", store))
