"""`report` and `export`, as far as no browser or viewer is needed; tests/viewers has the rest."""

import collections
import gzip
import html.parser
import json
import os
import re

import pytest

from harness.scenes import HOSTILE_SHOWN

FORMATS = ["trace", "pprof", "folded"]
VERBS = [["report"], *(["export", "--format", name] for name in FORMATS)]
CONTROL_CHARACTER = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


class Page(html.parser.HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags = []
        self.scripts = []
        self.feed(text)
        self.data = json.loads(self.scripts[0])

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        if self.cdata_elem == "script":
            self.scripts.append(data)


@pytest.fixture
def export(spikectl, scenes):
    def exported(scene, name, *options):
        return spikectl("export", *scenes.arguments(scene), "--format", name, *options).stdout_bytes

    return exported


def folded(output):
    lines = [re.fullmatch(r"(.+) (\d+)", line) for line in output.decode().splitlines()]
    return [(line[1].split(";"), int(line[2])) for line in lines]


def slices_by_track(events):
    tracks = collections.defaultdict(list)
    for event in events:
        if event["ph"] == "X":
            tracks[event["tid"]].append(event)
    return tracks


def test_folded_stacks_are_root_first_and_add_up_for_each_thread(export, scenes):
    stacks = folded(export("lock", "folded"))
    for thread in ("render", "loader", "journal"):
        total = sum(us for frames, us in stacks if frames[0] == thread)
        assert total == pytest.approx(scenes.verdict("lock")["duration_ns"] / 1000, abs=len(stacks))

    frames, _ = max((stack for stack in stacks if stack[0][0] == "render"), key=lambda s: s[1])
    assert frames.index("main") < frames.index("render_frame") < frames.index("cache_get")
    assert frames[-1] == "[blocked: lock]"
    assert len({";".join(frames) for frames, _ in stacks}) == len(stacks)


def test_threads_are_chosen_by_name_or_id(export, scenes, spikectl):
    chosen = ["--thread", "jour*", "--thread", str(scenes.verdict("lock")["tid"])]
    stacks = folded(export("lock", "folded", *chosen))
    assert {frames[0] for frames, _ in stacks} == {"journal", "render"}
    nobody = ["--format", "folded", "--thread", "nobody"]
    assert "no thread" in spikectl.error("export", *scenes.arguments("lock"), *nobody)


def test_a_trace_has_states_tasks_and_stacks_that_nest(export):
    events = json.loads(export("lock", "trace"))["traceEvents"]
    names = {(event.get("cat"), event["name"]) for event in events}
    assert names >= {
        ("state", "blocked: lock"),
        ("state", "running"),
        ("frame", "studio.render"),
        ("task", "load assets"),
        ("user", "cache_get"),
        ("user", "compress_block"),
        ("note", "level=harbour"),
    }
    for slices in slices_by_track(events).values():
        ends = []
        for piece in slices:
            ends = [end for end in ends if end > piece["ts"]]
            assert piece["ts"] + piece["dur"] <= min(ends, default=float("inf")), piece
            ends.append(piece["ts"] + piece["dur"])


def test_flow_arrows_follow_the_chain_from_slice_to_slice(export, scenes):
    verdict = scenes.verdict("lock")
    events = json.loads(export("lock", "trace"))["traceEvents"]
    starts, ends = ({e["id"]: e for e in events if e["ph"] == phase} for phase in "sf")
    loader, journal = (link["tid"] for link in verdict["chain"][:2])
    arrows = {(starts[number]["tid"], end["tid"]) for number, end in ends.items()}
    assert arrows >= {(journal, loader), (loader, verdict["tid"])}

    tracks = slices_by_track(events)
    for end in [*starts.values(), *ends.values()]:
        if end["tid"] in (journal, loader, verdict["tid"]):
            assert any(0 <= end["ts"] - s["ts"] <= s["dur"] for s in tracks[end["tid"]]), end


def test_hostile_names_stay_one_frame_of_a_folded_stack(export):
    output = export("hostile", "folded")
    assert not CONTROL_CHARACTER.search(output.decode())
    frames, _ = max(folded(output), key=lambda stack: stack[1])
    name = HOSTILE_SHOWN.replace(";", ":")
    assert frames[0].startswith(name)
    assert frames[frames.index("render_frame") + 1].startswith(name)


def test_hostile_names_stay_text_in_a_trace(export):
    events = json.loads(export("hostile", "trace").decode())["traceEvents"]
    hostile = {event["cat"] for event in events if event["name"].startswith(HOSTILE_SHOWN)}
    assert hostile >= {"frame", "task", "user", "note"}
    threads = [event["args"]["name"] for event in events if event["name"] == "thread_name"]
    assert any(name.startswith(HOSTILE_SHOWN) for name in threads)


def test_hostile_names_stay_text_in_a_profile(export):
    profile = gzip.decompress(export("hostile", "pprof"))
    assert HOSTILE_SHOWN.encode() in profile
    assert b"\x1b[31m" not in profile


@pytest.mark.parametrize("of_store", [False, True])
def test_hostile_names_stay_text_in_a_page_that_refers_to_nothing(spikectl, scenes, of_store):
    arguments = scenes.arguments("hostile")[1 if of_store else 0 :]  # noqa: E203
    text = spikectl("report", *arguments, "--output", "-").stdout_bytes.decode()
    page = Page(text)
    assert len(page.scripts) == 2
    assert "<" not in page.scripts[0]
    assert json.dumps(HOSTILE_SHOWN)[:-1] in json.dumps(page.data)
    assert not CONTROL_CHARACTER.search(text)
    addresses = [found.get("src") or found.get("href") for _, found in page.tags]
    assert [address for address in addresses if address] == ["data:,"]


def test_a_report_is_named_after_its_snapshot(spikectl, scenes, tmp_path):
    name = scenes.verdict("lock")["id"] + ".html"
    assert spikectl("report", *scenes.arguments("lock"), cwd=tmp_path).stdout == name + "\n"
    page = Page((tmp_path / name).read_text())
    assert page.data["verdict"]["summary"] == scenes.verdict("lock")["summary"]
    assert spikectl.json("report", "--store", scenes.store, cwd=tmp_path)["path"] == "spikes.html"


@pytest.mark.parametrize("verb", VERBS, ids=" ".join)
def test_a_pack_gives_the_same_as_its_snapshot(spikectl, scenes, tmp_path, verb):
    pack, output = tmp_path / "lock.spike", tmp_path / "output"
    spikectl("pack", *scenes.arguments("lock"), "--output", pack)
    assert spikectl(*verb, pack, "--output", output).stdout == ""
    assert output.read_bytes() == spikectl(*verb, *scenes.arguments("lock"), "-o", "-").stdout_bytes


@pytest.mark.parametrize("verb", VERBS, ids=" ".join)
def test_a_failure_is_named_and_spares_the_old_file(spikectl, scenes, tmp_path, verb):
    output = tmp_path / "output"
    output.write_text("old")
    assert "nonesuch" in spikectl.error(*verb, "nonesuch", "--store", scenes.store, "-o", output)
    assert output.read_text() == "old"
    assert "No space" in spikectl.error(*verb, *scenes.arguments("lock"), "-o", "/dev/full")
    assert "No such file" in spikectl.error(
        *verb, *scenes.arguments("lock"), "-o", tmp_path / "a/b"
    )


def test_the_format_must_be_known_and_binary_stays_off_a_terminal(spikectl):
    assert "--format" in spikectl.error("export", "last")
    assert "'svg' is none of" in spikectl.error("export", "last", "--format", "svg")
    controller, terminal = os.openpty()
    with open(controller), open(terminal):
        assert "--output" in spikectl.error("export", "last", "--format", "PPROF", stdout=terminal)


def test_the_overview_counts_what_it_cannot_read(spikectl, store):
    def overview():
        return Page(spikectl("report", "--store", store, "-o", "-").stdout).data

    assert overview()["problems"] == []
    (store / "20260301-031207-0123abcd").mkdir()
    (store / "20260301-031207-0123abcd" / "window").write_text("torn")
    assert overview()["damaged"] == 1
    assert "nonesuch" in spikectl.error("report", "--store", store / "nonesuch")
