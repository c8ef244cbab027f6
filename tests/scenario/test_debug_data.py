"""Names, lines and inlined calls, from debug data wherever it is."""

import functools
import http.server
import os
import shutil
import threading

import pytest

from harness import SPIKECTL, WORKLOADS, build_workload, functions, need_tool, only, wait_until
from harness.binaries import (
    CHAIN,
    assert_fully_named,
    build_id,
    chain_in,
    chain_program,
    split_off_debug_data,
    tool,
)
from harness.needs import BEST_CAPTURE

pytestmark = pytest.mark.captures(BEST_CAPTURE)

# Otherwise GCC writes an empty range at offset 0, which ends its list for any reader.
DWARF_4 = ["-gdwarf-4", "-ffunction-sections"]


def with_split_dwarf(path, *flags):
    sources = [WORKLOADS / "stacks/chain.c", WORKLOADS / "stacks/chain_main.c"]
    tool("gcc", "-O2", "-g", "-gsplit-dwarf", *flags, f"-I{WORKLOADS}", *sources, "-o", path)
    return path


@pytest.fixture
def stripped(chains, tmp_path):
    """The verdict of a stripped program, whose debug file lies unseen in tmp_path/"aside"."""
    program = chain_program(tmp_path / "program")
    split_off_debug_data(program, tmp_path / "aside/anything")
    (verdict,) = chains([program])
    assert chain_in(verdict) == []
    return verdict


def test_every_form_of_debug_data_gives_the_same_names(chains, tmp_path):
    programs = [
        chain_program(tmp_path / "zlib", "-gz"),
        chain_program(tmp_path / "old-zlib", "-Wl,--compress-debug-sections=zlib-gnu"),
        chain_program(tmp_path / "zstd", "-Wl,--compress-debug-sections=zstd"),
        chain_program(tmp_path / "dwarf-4", *DWARF_4),
        chain_program(tmp_path / "clang", compiler="clang"),
        chain_program(tmp_path / "lto", "-flto"),
        with_split_dwarf(tmp_path / "split"),
        with_split_dwarf(tmp_path / "split-4", *DWARF_4),
    ]
    for verdict in chains(programs):
        assert_fully_named(verdict)


def test_separate_files_are_found_by_link_and_by_build_id(chains, tmp_path):
    linked = chain_program(tmp_path / "linked")
    split_off_debug_data(linked, tmp_path / ".debug/linked.dbg", link=True)
    without_id = chain_program(tmp_path / "without-id", "-Wl,--build-id=none")
    split_off_debug_data(without_id, tmp_path / "without-id.debug", link=True)
    by_id = chain_program(tmp_path / "by-id", "-no-pie")
    split_off_debug_data(by_id, tmp_path / "symbols/some/where")
    shared = [chain_program(tmp_path / f"dwz{level}", level) for level in ("-O1", "-Os")]
    tool("dwz", "--multifile", tmp_path / "common.debug", *shared)

    programs = [linked, without_id, by_id, *shared]
    for verdict in chains(programs, "--search-dir", tmp_path / "symbols"):
        assert_fully_named(verdict)


def test_a_debug_file_of_another_build_is_reported_and_ignored(chains, store, spikectl, tmp_path):
    programs = []
    for name, flags in ("with-id", []), ("without-id", ["-Wl,--build-id=none"]):
        programs.append(chain_program(tmp_path / name, *flags))
        debug_file = split_off_debug_data(programs[-1], tmp_path / f"{name}.debug", link=True)
        impostor = chain_program(tmp_path / "impostor", "-Dchain_inner=impostor", *flags)
        split_off_debug_data(impostor, debug_file)

    for program, verdict in zip(programs, chains(programs)):
        own = [frame for frame in verdict["stack"] if frame["module"] == str(program)]
        assert own and not any(frame["function"] or frame["line"] for frame in own)
        warnings = spikectl("finalize", verdict["id"], "--store", store).stderr
        assert f"ignored {program}.debug, which does not match this build" in warnings
        assert "ignored" in spikectl("show", verdict["id"], "--store", store).stdout


def test_a_missing_split_unit_is_reported_and_used_once_it_is_back(
    chains, store, spikectl, tmp_path
):
    program = with_split_dwarf(tmp_path / "split")
    unit = tmp_path / "split-chain.dwo"
    unit.rename(tmp_path / "aside")
    (verdict,) = chains([program])
    assert chain_in(verdict) == CHAIN
    assert unit.name in spikectl("finalize", "last", "--store", store).stderr

    (tmp_path / "aside").rename(unit)
    assert_fully_named(spikectl.json("finalize", "last", "--store", store))


def test_a_search_folder_names_a_snapshot_later_and_for_good(stripped, spikectl, store, tmp_path):
    search = ["--store", store, "--search-dir", tmp_path / "aside"]
    assert_fully_named(only(spikectl.json("finalize", "--all", *search)))

    shutil.rmtree(tmp_path / "aside")
    shutil.rmtree(store / "cache")
    assert_fully_named(spikectl.json("finalize", stripped["id"], "--store", store))
    assert "aside: No such file" in spikectl.error("finalize", "last", *search)


def test_a_search_folder_is_read_once(stripped, spikectl, processes, store, tmp_path):
    folder = tmp_path / "search"
    (folder / "deep").mkdir(parents=True)
    (folder / "deep/loop").symlink_to(folder)
    os.mkfifo(folder / "program.debug")
    for number in range(200):
        (folder / f"deep/unrelated-{number}").write_text("text")
    arguments = ["finalize", "last", "--store", store, "--search-dir", folder]

    def files_opened():
        log = tmp_path / "opened"
        tracer = [need_tool("strace"), "-f", "-e", "trace=openat", "-o", log]
        # LeakSanitizer cannot run under a tracer.
        processes.run([*tracer, SPIKECTL, *arguments], env={"LSAN_OPTIONS": "detect_leaks=0"})
        return log.read_text().count("unrelated-")

    assert files_opened() == 200
    wait_until(lambda: files_opened() == 0, "a run that opens none of the files")
    (tmp_path / "aside/anything").rename(folder / "deep/new")
    assert files_opened() == 0
    assert_fully_named(spikectl.json("show", "last", "--store", store))


@pytest.fixture
def debuginfod(tmp_path):
    """A server for the files in tmp_path/"served". It hangs while `open` is clear."""

    class Handler(http.server.SimpleHTTPRequestHandler):
        def do_GET(self):
            server.requests.append(self.path)
            server.open.wait()
            super().do_GET()

    handler = functools.partial(Handler, directory=tmp_path / "served")
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler)
    server.requests, server.open = [], threading.Event()
    server.environment = {
        "DEBUGINFOD_URLS": f"http://127.0.0.1:{server.server_port}",
        "no_proxy": "127.0.0.1",
    }
    threading.Thread(target=server.serve_forever, args=[0.05]).start()
    yield server
    server.open.set()
    server.shutdown()
    server.server_close()


def test_debuginfod_is_asked_only_when_configured_and_times_out_alone(
    stripped, debuginfod, spikectl, store, tmp_path
):
    request = f"buildid/{build_id(tmp_path / 'program')}/debuginfo"
    os.renames(tmp_path / "aside/anything", tmp_path / "served" / request)
    finalize = ["finalize", "last", "--store", store]
    assert chain_in(spikectl.json(*finalize)) == [] and debuginfod.requests == []

    slow = spikectl(*finalize, "--module-timeout", "1.2s", env=debuginfod.environment).stderr
    assert "program: its debug data was not used: reading it took over 1.2 s" in slow
    assert "resolving" in slow
    assert "nanosleep" in functions(spikectl.json("show", "last", "--store", store))

    debuginfod.open.set()
    assert_fully_named(spikectl.json(*finalize, env=debuginfod.environment))
    assert f"/{request}" in debuginfod.requests


def test_names_stay_short_and_readable(run):
    program = build_workload("stacks/templates.cpp", markers="spiked")
    names = functions(only(run("--threshold", "200ms", "--", program).verdicts))
    assert names[names.index("sleep_ms") + 1 : names.index("main")] == [
        "(anonymous namespace)::Clock::rest",
        "_ZN99broken",
        "engine::mixer::render",
        "Box<...>::run",
    ]
