"""The fixtures that every suite shares, and the closing line."""

import collections
import fcntl
import os
import signal
import sys
from pathlib import Path

import pytest

sys.dont_write_bytecode = True
pytest.register_assert_rewrite("harness")

from harness import needs, product, sanitizers  # noqa: E402
from harness.processes import Processes  # noqa: E402
from harness.scenes import Scenes  # noqa: E402


def pytest_addoption(parser):
    parser.addoption(
        "--sources",
        default=",".join(needs.CAPTURE_SOURCES),
        help="the capture sources to run scenarios against (default: %(default)s)",
    )


def pytest_configure():
    """A background job ignores these signals, and the tests' processes must not inherit that."""
    for number in signal.SIGINT, signal.SIGQUIT, signal.SIGHUP:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


def pytest_generate_tests(metafunc):
    if "capture" in metafunc.fixturenames:
        marker = metafunc.definition.get_closest_marker("captures")
        sources = marker.args if marker else needs.CAPTURE_SOURCES
        metafunc.parametrize("capture", sources, indirect=True)


def pytest_collection_modifyitems(config, items):
    chosen = [None, *config.getoption("sources").split(",")]

    def source_of(item):
        return item.callspec.params.get("capture") if hasattr(item, "callspec") else None

    items[:] = [item for item in items if source_of(item) in chosen]


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    report = (yield).get_result()
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"CI must run every test. {call.excinfo.value}"
    if report.failed and "processes" in getattr(item, "funcargs", {}):
        report.sections.append(("Processes", item.funcargs["processes"].transcript()))


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_protocol(item):
    """Workers run tests side by side, except those marked `alone`."""
    if not hasattr(item.config, "workerinput"):
        yield
        return
    run_folder = Path(item.config.getoption("basetemp")).parent
    with open(run_folder / "machine.lock", "w") as machine:
        # Whoever waits for the machine holds the queue, so that nobody overtakes.
        with open(run_folder / "queue.lock", "w") as queue:
            fcntl.flock(queue, fcntl.LOCK_EX)
            alone = item.get_closest_marker("alone")
            fcntl.flock(machine, fcntl.LOCK_EX if alone else fcntl.LOCK_SH)
        yield


def pytest_unconfigure(config):
    if hasattr(config, "workerinput"):
        return
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    outcomes = {}
    for outcome in ("passed", "skipped", "failed", "error"):
        for report in reporter.stats.get(outcome, []):
            outcomes[report.nodeid] = outcome.replace("error", "failed")
    counts = collections.Counter(outcomes.values())
    skipped = f", {counts['skipped']} skipped" if counts["skipped"] else ""
    reporter.write_line(f"{counts['passed']} passed, {counts['failed']} failed{skipped}")


@pytest.fixture(autouse=True)
def processes(tmp_path_factory, monkeypatch):
    """Starts processes, and ends them with the test. A sanitizer's report fails the test."""
    folder = tmp_path_factory.mktemp("processes")
    monkeypatch.setenv("XDG_STATE_HOME", str(folder / "state"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(folder / "cache"))
    for name in ("DEBUGINFOD_URLS", "INTEL_LIBITTNOTIFY64", "INTEL_JIT_PROFILER64"):
        monkeypatch.delenv(name, raising=False)
    for name, value in sanitizers.environment(folder).items():
        monkeypatch.setenv(name, value)

    started = Processes(folder)
    yield started
    started.end_all()
    sanitizers.check(folder)


@pytest.fixture
def capture(request):
    """The name of a capture source. A test that depends on this runs once for each."""
    needs.need_capture(request.param)
    return request.param


@pytest.fixture
def store(tmp_path):
    path = tmp_path / "store"
    path.mkdir()
    return path


@pytest.fixture
def spikectl(processes):
    return product.Spikectl(processes)


@pytest.fixture
def start_daemon(processes, tmp_path, store, capture):
    """Starts a daemon on the test's socket and store, as often as it is called."""

    def start(*arguments, **settings):
        socket = tmp_path / "control"
        return product.Daemon(processes, socket, store, capture, *arguments, **settings)

    return start


@pytest.fixture
def daemon(start_daemon):
    return start_daemon()


@pytest.fixture
def run(processes, store, capture):
    return product.Runner(processes, store, capture)


@pytest.fixture(scope="session")
def scenes(tmp_path_factory):
    """Recorded spikes, which the tests of the report and the exports share."""
    recorded = Scenes(tmp_path_factory.mktemp("scenes"))
    yield recorded
    recorded.close()
