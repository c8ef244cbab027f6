"""`show` and `list`, on snapshots of real processes."""

import json
import os
import pty
import re
import shutil
import subprocess

import pytest

from harness import SPIKECTL, WORKLOADS, build_workload, only
from harness.needs import BEST_CAPTURE
from harness.obedient import obedient_program, order
from harness.priority import favoured

pytestmark = pytest.mark.captures(BEST_CAPTURE)

HOSTILE = b') R (\n"\xff\x1b[2J\xe2\x82'


@pytest.fixture
def record(run):
    def verdict_of(source, *arguments, options=(), flags=()):
        program = build_workload(source, markers="spiked", flags=flags)
        command = ["--threshold", "200ms", *options, "--", program, *arguments]
        return only(run(*command, preexec_fn=favoured).verdicts)

    return verdict_of


def assert_fit_for_a_terminal(output):
    lines = output.decode().split("\n")
    assert all(line.isprintable() and len(line) <= 80 for line in lines), output


def on_a_terminal(*arguments, **variables):
    ours, theirs = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "NO_COLOR": "", "PAGER": "cat", **variables}
    subprocess.run([SPIKECTL, *arguments], stdout=theirs, env=environment, check=True, timeout=60)
    os.write(theirs, b"<end>")
    output = b""
    while not output.endswith(b"<end>"):
        output += os.read(ours, 1 << 16)
    os.close(ours)
    os.close(theirs)
    return output.decode()


@pytest.mark.parametrize(
    "source, stall", [("own_stalls.c", "sleep"), ("thread_culprits.c", "holder_sleeps")]
)
def test_hostile_thread_names_stay_text(record, spikectl, store, source, stall):
    verdict = record(source, stall, HOSTILE)
    assert [verdict, *verdict["chain"]][-1]["thread"].startswith(') R (\n"\ufffd\x1b[2J')
    assert verdict["summary"].isprintable()
    for verb in (["show"], ["show", "--full"], ["show", "--group-by=thread"], ["list", "--group"]):
        assert_fit_for_a_terminal(spikectl(*verb, "--store", store).stdout_bytes)
        json.loads(spikectl(*verb, "--json", "--store", store).stdout_bytes.decode())
    assert r"\x1b[2J" in spikectl("show", "--store", store).stdout


@pytest.mark.captures("bpf")
def test_tables_colour_and_paging(record, spikectl, store):
    record("thread_culprits.c", "holder_computes")

    def groups(*options):
        return [row["name"] for row in spikectl.json("show", "--store", store, *options)["groups"]]

    assert set(groups("--group-by", "thread")) == {"thread_culprits", "culprit"}
    assert groups("--group-by", "module")[0] == "thread_culprits"
    assert groups("--thread", "culp*")[0] == "compute_under_lock"
    assert groups("--group-by", "function", "--module", "libnothing*") == []
    assert "thread, module and function" in spikectl.error("show", "--group-by", "cpu")

    show = ["show", "last", "--store", store]
    assert re.search(r"^  culprit +.*#{20}", spikectl(*show).stdout, re.M)
    assert "\x1b[1m" in on_a_terminal(*show)
    assert "\x1b" not in on_a_terminal(*show, NO_COLOR="1")
    assert on_a_terminal(*show, PAGER="sed s/^/paged:/").startswith("paged:")
    assert "paged:" not in on_a_terminal(*show, "--no-pager", PAGER="sed s/^/paged:/")


@pytest.mark.captures("bpf")
def test_the_guilty_line_is_found_where_the_sources_are_now(record, spikectl, store):
    record("own_stalls.c", "compute", flags=[f"-fdebug-prefix-map={WORKLOADS}=/build/job-7/src"])
    show = ["show", "--store", store]
    assert "the guilty line" not in spikectl(*show).stdout
    for place in (WORKLOADS, f"/build/job-7/src={WORKLOADS}"):
        assert re.search(r"\d+ \| spin_ms.*guilty", spikectl(*show, "--source-dir", place).stdout)
    assert "not a folder" in spikectl.error(*show, "--source-dir", "/no/such/place")


def test_list_filters_and_folds_repeats(run, spikectl, store):
    process = run.start("--threshold", "100ms", "--", obedient_program(), preexec_fn=favoured)
    for line in ("sleep 300 1 draw", "spin 300 1 draw", "sleep 450 1 draw"):
        order(process, line)
    process.close_input()
    assert process.wait() == 0

    def ids(*options):
        return [entry["id"] for entry in spikectl.json("list", "--store", store, *options)]

    first, second, third = spikectl.json("list", "--store", store)
    assert ids("--cause", "Sleep") == [first["id"], third["id"]]
    assert ids("--since", second["started"], "--until", second["started"]) == [second["id"]]
    assert len(ids("--since", "1h", "--watch", first["watch"])) == 3
    assert ids("--until", "yesterday") == ids("--watch", "other") == []
    assert "did you mean 'lock'" in spikectl.error("list", "--cause", "locks")
    assert "is not a time" in spikectl.error("list", "--since", "teatime")

    sleeps, spins = spikectl.json("list", "--group", "--store", store)
    assert (sleeps["count"], sleeps["id"], spins["count"]) == (2, third["id"], 1)
    assert (sleeps["first_seen"], sleeps["last_seen"]) == (first["started"], third["started"])

    for name in ("last", third["id"][-8:], store / third["id"]):
        assert spikectl.json("show", name, "--store", store)["id"] == third["id"]
    assert "give more of the id" in spikectl.error("show", "2", "--store", store)
    assert "no snapshot 'nope'" in spikectl.error("show", "nope", "--store", store)


def test_pending_and_damaged_snapshots_are_listed(record, spikectl, store):
    sound = record("own_stalls.c", "sleep")["id"]
    (store / sound / "summary.json").write_text('{"cause": "sl')
    damaged = store / "20200101-000000-0badc0de"
    shutil.copytree(store / sound, damaged)
    (damaged / "window").write_bytes(b"not a window")

    def states():
        return [entry["state"] for entry in spikectl.json("list", "--store", store)]

    assert states() == ["damaged", "pending"]
    assert damaged.name in spikectl("list", "--store", store).stderr
    assert damaged.name in spikectl.error("show", damaged.name, "--store", store)
    assert spikectl.json("show", "--store", store)["cause"] == "sleep"
    assert states() == ["damaged", "finalized"]


def test_an_empty_or_missing_store(spikectl, store):
    assert spikectl.json("list", "--store", store) == []
    assert "no snapshots" in spikectl.error("show", "last", "--store", store)
    assert "cannot read the store" in spikectl.error("list", "--store", store / "missing")
