"""Stacks that are hard to unwind."""

import shutil

import pytest

from harness import build_workload, functions, only, wait_until
from harness.binaries import (
    CHAIN,
    assert_fully_named,
    chain_in,
    chain_library,
    chain_program,
    drop_section_headers,
    split_off_debug_data,
    symbol_range,
    tool,
)
from harness.needs import BEST_CAPTURE

pytestmark = pytest.mark.captures(BEST_CAPTURE)

THRESHOLD = ["--threshold", "200ms"]
NO_UNWIND_TABLES = ["-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]


def awkward(run, *cases, options=(), flags=()):
    program = build_workload("stacks/awkward.c", markers="spiked", flags=flags)
    verdicts = run(*THRESHOLD, *options, "--", program, *cases).verdicts
    return [only(verdicts, case) for case in cases]


def in_order(verdict, *names):
    remaining = iter(functions(verdict))
    return all(name in remaining for name in names)


@pytest.mark.captures("bpf")
def test_awkward_places_unwind_to_the_threads_entry(run, spikectl):
    asleep, vdso, handler, nested = awkward(run, "asleep", "vdso", "handler", "nested")
    for verdict in asleep, handler, nested:
        assert verdict["stack_complete"], verdict["name"]
        assert "thread_entry" in functions(verdict)
        assert not any(frame.get("guessed") for frame in verdict["stack"])

    assert in_order(asleep, "clock_nanosleep", "nanosleep", "stall", "thread_entry")
    # On a busy machine the verdict may rest on other stacks, so ask for those in the vDSO.
    in_vdso = ["--module", "?vdso?", "--group-by", "function", "--store", run.store]
    callers = [group["name"] for group in spikectl.json("show", vdso["id"], *in_vdso)["groups"]]
    assert callers[0] == "in_vdso"
    assert not vdso["stack"] or vdso["stack_complete"]
    assert in_order(handler, "stall", "handler", "interrupted", "in_handler", "thread_entry")
    assert functions(nested).count("descend") == 500


def test_a_stack_that_cannot_be_followed_is_marked_as_cut(run, spikectl):
    signal, coroutine, huge = awkward(run, "signal-stack", "coroutine", "huge-locals")
    assert in_order(signal, "stall", "handler")
    assert in_order(coroutine, "stall", "coroutine")
    assert in_order(huge, "stall", "huge_locals")
    for verdict in signal, coroutine, huge:
        assert not verdict["stack_complete"]
        assert "thread_entry" not in functions(verdict)
        text = spikectl("show", verdict["id"], "--store", run.store).stdout
        assert ("--stack-bytes" in text) == (verdict is huge), text

    (larger,) = awkward(run, "huge-locals", options=["--stack-bytes", "256K"])
    assert larger["stack_complete"] and "thread_entry" in functions(larger)


@pytest.mark.captures("bpf")
def test_frame_pointers_reach_past_any_copy_limit(run):
    flags = ["-fno-omit-frame-pointer", "-DSTALL_BY_SYSCALL"]
    (verdict,) = awkward(run, "huge-locals", options=["--stacks", "fp"], flags=flags)
    assert in_order(verdict, "huge_locals", "thread_entry")


def test_without_stacks_there_is_still_a_cause(run):
    (verdict,) = awkward(run, "asleep", options=["--stacks", "none"])
    assert (verdict["cause"], verdict["stack"]) == ("sleep", [])


@pytest.mark.parametrize("linker", ["bfd", "lld", "mold"])
def test_every_way_of_linking_gives_the_same_chain(chains, tmp_path, linker):
    use = f"-fuse-ld={linker}"
    kinds = ["-pie", "-no-pie", "-static", "-static-pie"]
    programs = [chain_program(tmp_path / kind[1:], use, kind) for kind in kinds]
    library = build_workload("stacks/chain.c", flags=[use], shared=True)
    host = build_workload("stacks/chain_main.c", flags=[use, library])
    programs.append(shutil.copy(host, tmp_path))
    for verdict in chains(programs):
        assert_fully_named(verdict)


def test_unwind_data_is_found_in_every_form(chains, tmp_path):
    no_header = chain_program(tmp_path / "no-header", "-Wl,--no-eh-frame-hdr")
    debug_frame = chain_program(tmp_path / "debug-frame", *NO_UNWIND_TABLES)
    by_clang = chain_program(tmp_path / "clang", *NO_UNWIND_TABLES, "-gz", compiler="clang")
    separate = chain_program(tmp_path / "separate", *NO_UNWIND_TABLES)
    split_off_debug_data(separate, tmp_path / "separate.debug", link=True)
    assert ".eh_frame_hdr" not in tool("readelf", "-SW", no_header)
    assert ".debug_frame" in tool("readelf", "-SW", debug_frame)

    for verdict in chains([no_header, debug_frame, by_clang, separate]):
        assert_fully_named(verdict)
        assert not any(frame.get("guessed") for frame in verdict["stack"])


def test_a_function_without_a_name_is_module_plus_offset(chains, tmp_path):
    flags = ["-rdynamic", "-fno-toplevel-reorder"]
    stripped = chain_program(tmp_path / "stripped", *flags)
    sectionless = chain_program(tmp_path / "sectionless", *flags)
    headerless = chain_program(tmp_path / "headerless", *flags, "-Wl,--no-eh-frame-hdr")
    programs = [stripped, sectionless, headerless]
    inner = [symbol_range(program, "chain_inner") for program in programs]
    assert symbol_range(stripped, "chain_neighbour").start < inner[0].start
    tool("strip", stripped)
    drop_section_headers(sectionless)
    drop_section_headers(headerless)

    for program, expected, verdict in zip(programs, inner, chains(programs)):
        own = [frame for frame in verdict["stack"] if frame["module"] == str(program)]
        assert [frame["function"] for frame in own[:3]] == [None, *CHAIN[1:]]
        assert int(own[0]["offset"], 16) in expected
        assert verdict["stack_complete"]


@pytest.mark.parametrize("fate", ["deleted", "replaced", "succeeded"])
@pytest.mark.captures("bpf")
def test_names_come_from_the_build_that_was_mapped(run, tmp_path, fate):
    plugin = chain_library(tmp_path / "plugin.so")
    other = chain_library(tmp_path / "other.so", "-Dchain_inner=impostor")
    host = build_workload("stacks/plugin_host.c", markers="spiked")
    successor = [other] if fate == "succeeded" else []
    process = run.start(*THRESHOLD, "--", host, plugin, *successor)
    process.wait_for_output("loaded")
    if fate == "deleted":
        plugin.unlink()
    if fate == "replaced":
        other.rename(plugin)
    process.send()

    verdict = only(wait_until(lambda: run.printed(process), "the verdict"), "plugin")
    assert_fully_named(verdict)
    assert str(plugin) in [frame["module"] for frame in verdict["stack"]]


@pytest.mark.captures("bpf")
def test_generated_code_and_bare_assembly_keep_their_callers(run):
    process = run.start(*THRESHOLD, "--", build_workload("stacks/generated.c", markers="itt"))
    wait_until(lambda: len(run.printed(process)) >= 4, "four verdicts")
    process.close_input()
    assert process.wait() == 0

    expected = {
        "perf-map": ("JS:*mapped app.js:7", "[jit]"),
        "jit-api": ("announced_kernel", "[jit]"),
        "unannounced": (None, "[anonymous]"),
        "assembly": ("bare_assembly", process.command[-1]),
    }
    for name, label in expected.items():
        verdict = only(run.printed(process), name)
        start = functions(verdict).index("called_back")
        code, caller, outermost = verdict["stack"][start + 1 : start + 4]
        assert (code["function"], code["module"]) == label
        assert (caller["function"], caller["guessed"]) == ("slow_frame", True)
        assert outermost["function"] == "main" and not outermost.get("guessed")


@pytest.mark.parametrize("stitching", [True, False])
@pytest.mark.parametrize("runtime", ["tbb", "openmp"])
@pytest.mark.captures("bpf")
def test_a_worker_continues_into_the_code_that_started_it(run, runtime, stitching):
    flags, compiler = {"tbb": (["-ltbb"], "g++"), "openmp": (["-fopenmp"], "clang++")}[runtime]
    program = build_workload(
        "stacks/parallel.cpp", markers="spiked", flags=flags, compiler=compiler
    )
    options = [] if stitching else ["--no-stitching"]
    verdict = only(run(*THRESHOLD, *options, "--", program).verdicts, "piece")
    assert verdict["tid"] != verdict["pid"] and verdict["stack_complete"]
    assert in_order(verdict, "stall_in_worker", "piece_of_work")
    assert in_order(verdict, "piece_of_work", "start_parallel_work", "main") == stitching


def test_module_filters_choose_stacks(chains, store, spikectl, tmp_path):
    wanted = chain_program(tmp_path / "wanted")
    other = chain_program(tmp_path / "other", "-no-pie")
    for options in ["--module", "want*"], ["--exclude-module", other]:
        kept, dropped = chains([wanted, other], *options)
        assert_fully_named(kept)
        assert (dropped["cause"], chain_in(dropped)) == ("sleep", [])
        timings = spikectl("finalize", dropped["id"], "--timings", "--store", store).stderr
        assert "in all" in timings and str(other) not in timings
