"""Each script in guest/ is a test. One boot runs all that were selected, in order of name."""

import re
import shutil

import pytest

import machine
from harness import BUILD, build_workload

SCRIPTS = sorted((machine.HERE / "guest").glob("*.sh"))
BOOT_SECONDS_MAX = 1500


def workloads(scripts):
    """The programs that the scripts ask for, on a line such as `# workloads: obedient.c`."""
    lines = [re.findall(r"^# workloads: (.*)", script.read_text(), re.M) for script in scripts]
    sources = {source for found in lines for source in " ".join(found).split()}
    plugins = {source for source in sources if source.endswith("_plugin.c")}
    return [
        *[build_workload(source, shared=True) for source in plugins],
        *[build_workload(source, markers="spiked") for source in sources - plugins],
    ]


@pytest.fixture(scope="module")
def logs(request):
    tests = [item for item in request.session.items if item.module is request.module]
    scripts = [item.callspec.params["script"] for item in tests]
    package = max(BUILD.glob("spiked_*.deb"), key=lambda path: path.stat().st_mtime)
    folder = BUILD / "vm" / "last"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    disk = machine.make_disk(folder, package, workloads(scripts), scripts)
    return machine.boot(folder, disk, BOOT_SECONDS_MAX)


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: script.stem)
def test_guest(logs, script):
    console, results = logs
    name = re.escape(script.stem)
    report = re.search(rf"^RIG-BEGIN {name}\n(.*?)^RIG-END {name} (\d+)", results, re.M | re.S)
    if not report:
        pytest.fail(f"The script did not finish.\n{results[-4000:]}\n{console[-4000:]}", False)
    if report[2] != "0":
        pytest.fail(report[1], False)
