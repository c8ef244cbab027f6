"""The main job on arm64. One boot runs the scripts of all the tests that were selected."""

import json
import shutil
from pathlib import Path

import pytest

import board
from harness import BUILD, MS, REPOSITORY, build_workload, functions, only
from scenario.test_end_to_end import check_stalls, planted_verdicts
from scenario.test_stacks import NO_UNWIND_TABLES, in_order

BOOT_SECONDS_MAX = 1200
RUN = "spikectl run --json --threshold 200ms --store store"
AS_USER = "nsenter -S 1000 -G 1000"
# Recordings become fixtures, which should not depend on where the checkout is.
SOURCES_AT_SRC = f"-ffile-prefix-map={REPOSITORY}=/src"
BUILDS = {
    "plain": [],
    "signed": ["-mbranch-protection=standard"],
    "no-tables": ["-fno-omit-frame-pointer", "-mbranch-protection=pac-ret+b-key", "-g0"]
    + NO_UNWIND_TABLES,
}


def studio(build, threads=20, frames=15):
    return f"/{build}/studio_host /{build}/libstudio_plugin.so {threads} {frames} 5"


def in_guest(*scripts):
    """Gives the test the result of a shell script that the guest runs."""
    cases = [pytest.param(script, id=name) for name, script in scripts]
    return pytest.mark.parametrize("result", cases, indirect=True)


def workloads():
    for build, flags in BUILDS.items():
        settings = {"compiler": board.COMPILER, "flags": [*flags, SOURCES_AT_SRC]}
        for program in [
            build_workload("studio_host.c", markers="spiked", **settings),
            build_workload("studio_plugin.c", shared=True, **settings),
            build_workload("stacks/awkward.c", markers="spiked", **settings),
            build_workload("event_loop.c", **settings),
        ]:
            yield Path(build, program.name), program


@pytest.fixture(scope="module")
def results(request):
    tests = [item for item in request.session.items if item.module is request.module]
    scripts = {item.callspec.id: item.callspec.params["result"] for item in tests}
    root = board.sysroot()
    board.cross_build(root)
    folder = BUILD / "vm"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    disk = board.make_disk(folder, root, dict(workloads()), scripts)
    return board.boot(folder, root, disk, BOOT_SECONDS_MAX)


class Result:
    def __init__(self, folder):
        self.stdout = (folder / "stdout").read_text()
        assert (folder / "status").read_text() == "0\n", (folder / "stderr").read_text()
        lines = self.stdout.splitlines()
        self.verdicts = [json.loads(line) for line in lines if line.startswith("{")]


@pytest.fixture
def result(request, results):
    return Result(results / request.node.callspec.id)


@in_guest(
    ("4000-threads", f"{RUN} --capture bpf -- {studio('plain', 4000)}"),
    ("signed", f"grep -qw paca /proc/cpuinfo; {RUN} --capture bpf -- {studio('signed')}"),
)
def test_a_plugins_stalls_get_cause_line_and_culprit(result):
    stalls = planted_verdicts(result.verdicts, result.stdout)
    check_stalls(stalls, "bpf")
    for verdict in stalls:
        assert verdict["stack_complete"]
    (holder,) = stalls[1]["chain"]
    assert (holder["thread"], holder["cause"]) == ("holder", "sleep")
    assert "hold_lock" in functions(holder)


@in_guest(
    *[
        (source, f"{AS_USER} {RUN} --capture {source} -- {studio('signed')}")
        for source in ("perf", "proc")
    ]
)
def test_an_ordinary_user_gets_cause_and_line(result, request):
    check_stalls(planted_verdicts(result.verdicts, result.stdout), request.node.callspec.id)


@in_guest(("awkward", f"{RUN} -- /signed/awkward vdso handler nested"))
def test_the_vdso_and_signal_frames_unwind_without_tables(result):
    vdso, handler, nested = [only(result.verdicts, name) for name in ("vdso", "handler", "nested")]
    for verdict in vdso, handler, nested:
        assert verdict["stack_complete"], verdict["name"]
    assert vdso["stack"][0]["module"] == "[vdso]"
    assert in_order(vdso, "clock_gettime", "in_vdso", "thread_entry")
    assert in_order(
        handler, "handler", "__kernel_rt_sigreturn", "raise", "interrupted", "in_handler"
    )
    assert functions(nested).count("descend") == 500


@in_guest(
    ("no-tables", f"{RUN} -- /no-tables/awkward asleep"),
    ("fp-stacks", f"{RUN} --stacks fp -- /no-tables/awkward asleep"),
)
def test_frame_pointers_lead_through_signed_code(result):
    verdict = only(result.verdicts, "asleep")
    assert in_order(verdict, "nanosleep", "stall", "thread_entry")
    assert any(frame.get("guessed") for frame in verdict["stack"])


@in_guest(("function", f"{RUN} --trigger function:plugin_render -- {studio('signed')}"))
def test_a_function_is_timed_from_entry_to_return(result):
    assert [verdict["cause"] for verdict in result.verdicts] == ["sleep", "lock", "compute"]
    for verdict in result.verdicts:
        assert verdict["trigger"] == "function"
        assert 290 * MS < verdict["duration_ns"] < 400 * MS


TURNS = "for ms in 1 1 1 300 1; do sleep 0.4; echo sleep $ms; done"


@in_guest(
    *[
        (call, f"{TURNS} | {RUN} --trigger loop -- /plain/event_loop {call}")
        for call in ("epoll", "poll", "select")
    ]
)
def test_a_loop_has_one_slow_turn_and_idles_unreported(result):
    verdict = only(result.verdicts)
    assert (verdict["trigger"], verdict["cause"]) == ("loop", "sleep")
    assert 290 * MS < verdict["duration_ns"] < 400 * MS


DEFER_THEN_FINALIZE = f"""
spikectl run --threshold 200ms --finalize deferred --store store -- {studio("signed", 0, 10)}
spikectl finalize last --store store
spikectl show last --json --store store | tr -d '\\n'
"""


# Its store is the source of tests/fixtures/arm64.
@in_guest(("deferred", DEFER_THEN_FINALIZE))
def test_a_deferred_snapshot_is_unwound_later(result):
    verdict = only(result.verdicts)
    assert in_order(verdict, "plugin_lock", "plugin_render", "host_frame", "main")
