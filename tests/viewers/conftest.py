import pytest

from harness import need, need_tool
from harness.paths import SHARED_BUILD


@pytest.fixture
def browse(processes):
    """Runs one of checks.js on a file, and returns what it printed."""
    driver = SHARED_BUILD / "viewers" / "checks.js"
    need(driver.exists(), "needs the tools that `make check-viewers` installs")

    def check(*arguments):
        command = [need_tool("node"), driver, *arguments]
        return processes.run(command, env={"CHROMIUM": need_tool("chromium")}, timeout=120).stdout

    return check
