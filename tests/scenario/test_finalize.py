"""Deferred finalization, packs, and a store that several finalizers share."""

import os
import platform
import random
import shutil
import signal
import stat

import pytest

from harness import REPOSITORY, functions, only, wait_until
from harness.binaries import (
    assert_fully_named,
    build_id,
    chain_in,
    chain_program,
    split_off_debug_data,
)
from harness.needs import BEST_CAPTURE

pytestmark = pytest.mark.captures(BEST_CAPTURE)

FORMAT_1 = REPOSITORY / "tests/fixtures/format-1"


@pytest.fixture
def defer(daemon, chains):
    """Runs chain programs under a deferring watch, then stops the daemon. Gives their folders."""

    def record(*programs):
        chains.record(programs, "--finalize", "deferred")

        def kept():
            return len(list(daemon.store.glob("[0-9]*/modules"))) == len(programs)

        wait_until(kept, "the modules of each snapshot to be kept")
        daemon.stop()
        return sorted(daemon.store.glob("[0-9]*"))

    return record


def test_a_deferred_snapshot_outlives_its_binaries(defer, spikectl, store, tmp_path):
    program = chain_program(tmp_path / "program")
    identity = build_id(program)
    first, second = defer(program, program)
    program.unlink()
    assert not (first / "names").exists()
    assert stat.S_IMODE((first / "stacks").stat().st_mode) == 0o600
    assert len([path for path in store.glob(f"modules/{identity}*") if not path.suffix]) == 1

    assert_fully_named(spikectl.json("show", first.name, "--store", store))
    assert_fully_named(only(spikectl.json("finalize", "--all", "--store", store)))
    assert not (first / "stacks").exists() and not (second / "stacks").exists()
    assert spikectl("finalize", "--all", "--store", store).stdout == "Nothing to finalize.\n"


@pytest.mark.parametrize("raw", [False, True])
def test_a_pack_needs_neither_store_nor_binaries(defer, spikectl, store, tmp_path, raw):
    program = chain_program(tmp_path / "program")
    (folder,) = defer(program)
    packing = spikectl("pack", "last", "--store", store, *["--raw"] * raw, cwd=tmp_path)
    pack = tmp_path / packing.stdout.strip()
    assert pack.name == f"{folder.name}.spike"
    assert ("secrets" in packing.stderr) == raw
    assert not raw or stat.S_IMODE(pack.stat().st_mode) == 0o600
    program.unlink()
    shutil.rmtree(store)

    assert_fully_named(spikectl.json("show", pack))
    assert_fully_named(spikectl.json("finalize", pack))
    assert_fully_named(spikectl.json("show", pack))


def test_a_pack_takes_in_the_names_found_elsewhere(defer, spikectl, store, tmp_path):
    program = chain_program(tmp_path / "program")
    split_off_debug_data(program, tmp_path / "symbols/program.debug")
    defer(program)
    pack = tmp_path / "for-the-vendor"
    spikectl("pack", "last", "--store", store, "--output", pack)
    program.unlink()
    shutil.rmtree(store)

    assert chain_in(spikectl.json("show", pack)) == []
    spikectl("finalize", pack, "--search-dir", tmp_path / "symbols")
    shutil.rmtree(tmp_path / "symbols")
    assert_fully_named(spikectl.json("show", pack))


def test_finalizers_may_share_a_store_and_be_killed(defer, spikectl, store, tmp_path):
    folders = defer(*[chain_program(tmp_path / "program")] * 4)
    undisturbed = shutil.copytree(store, tmp_path / "undisturbed")
    spikectl("finalize", "--all", "--store", undisturbed)

    victim = spikectl.start("finalize", "--all", "--store", store)
    ranks = [spikectl.start("finalize", "--all", "--store", store) for _ in range(3)]
    wait_until(lambda: (folders[0] / "unwound").exists(), "the work to begin")
    victim.stop(signal.SIGKILL)
    assert [rank.wait() for rank in ranks] == [0, 0, 0]
    assert spikectl.verdicts(store) == spikectl.verdicts(undisturbed)
    assert not list(store.glob("*/stacks"))


def test_damage_stays_with_what_is_damaged(defer, spikectl, store, tmp_path):
    bad, good = defer(*[chain_program(tmp_path / "program")] * 2)
    os.truncate(bad / "stacks", (bad / "stacks").stat().st_size // 2)
    for table in store.glob("modules/*"):
        os.truncate(table, table.stat().st_size // 2)
    message = spikectl.error("finalize", "--all", "--store", store)
    assert f"{bad.name}: its part 'stacks' is truncated" in message and "1 of 2" in message
    assert_fully_named(spikectl.json("show", good.name, "--store", store))

    for cached in store.glob("cache/*"):
        cached.write_bytes(b"rubbish")
    (good / "names").write_bytes(b"rubbish")
    assert_fully_named(spikectl.json("finalize", good.name, "--store", store))


def test_scrambled_debug_files_never_fail_a_finalization(defer, spikectl, store, tmp_path):
    program = chain_program(tmp_path / "program")
    debug_file = split_off_debug_data(program, tmp_path / "program.debug", link=True)
    (folder,) = defer(program)
    original = debug_file.read_bytes()
    chance = random.Random(1)
    for _ in range(15):
        content = bytearray(original)
        for _ in range(40):
            content[chance.randrange(1024, len(content))] = chance.randrange(256)
        debug_file.write_bytes(content)
        for cached in store.glob(f"cache/{build_id(program)}*"):
            cached.unlink()
        assert "nanosleep" in functions(spikectl.json("finalize", folder.name, "--store", store))


@pytest.mark.parametrize(
    "arguments, message",
    [
        ([], "or give --all"),
        (["last", "--all"], "or give --all"),
        (["last", "--module-timeout", "soon"], "--module-timeout"),
        (["last", "--module-timeout", "0"], "longer than 0"),
        (["last", "--module-fd", "0=999"], "open descriptor"),
    ],
)
def test_wrong_usage_is_explained(spikectl, store, arguments, message):
    assert message in spikectl.error("finalize", "--store", store, *arguments)


@pytest.mark.parametrize("claim", [slice(12, 16), slice(16, 20), slice(20, 24)])
def test_a_pack_that_claims_a_huge_size_is_refused(spikectl, tmp_path, claim):
    content = bytearray((FORMAT_1 / "finalized.spike").read_bytes())
    content[claim] = b"\xff\xff\xff\x7f"
    (tmp_path / "huge.spike").write_bytes(content)
    assert "corrupt" in spikectl.error("show", tmp_path / "huge.spike")


@pytest.mark.parametrize("form", ["unfinalized", "finalized", "raw.spike", "finalized.spike"])
def test_format_1_opens_whole(spikectl, tmp_path, form):
    copy = shutil.copytree(FORMAT_1, tmp_path / "copy") / form
    where = ["last", "--store", copy] if copy.is_dir() else [copy]
    if "finalized" not in form.split(".") and platform.machine() != "x86_64":
        assert "is from x86_64" in spikectl.error("finalize", *where)
        return
    verdict = spikectl.json("show", *where)
    assert (verdict["cause"], verdict["thread"]) == ("sleep", "sample")
    assert verdict["duration_ns"] == verdict["time"]["blocked_ns"] + verdict["time"]["runnable_ns"]
    assert verdict["duration_ns"] == 300_052_304
    assert verdict["stack_complete"] and verdict["kernel_stack"]
    assert [(frame["function"], frame["file"], frame["line"]) for frame in verdict["stack"]] == [
        ("rest", "/src/sample.c", 10),
        ("render", "/src/sample.c", 15),
        ("_start", "/src/sample.c", 21),
    ]
