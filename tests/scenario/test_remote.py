"""--host, against a stand-in for ssh that runs its command in a local shell."""

import os

import pytest

from harness import BUILD
from harness.needs import BEST_CAPTURE

STAND_IN = """#!/bin/sh
while [ "$1" != -- ]; do printf '%s ' "$1"; shift; done >&2
printf '%s\\n' "$2" >&2
shift 2
exec sh -c "$*"
"""


@pytest.fixture(autouse=True)
def ssh(tmp_path, monkeypatch):
    program = tmp_path / "bin" / "ssh"
    program.parent.mkdir()
    program.write_text(STAND_IN)
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{program.parent}:{BUILD}:{os.environ['PATH']}")


@pytest.mark.parametrize(
    "host, given",
    [
        ("studio-7.test", "-xT studio-7.test"),
        ("ops@studio:2222", "-xT -p 2222 ops@studio"),
        ("[::1]:22", "-xT -p 22 ::1"),
    ],
)
def test_forms_of_host(spikectl, host, given):
    result = spikectl(f"--host={host}", "--version")
    assert result.stderr == given + "\n"
    assert result.stdout == spikectl("--version").stdout


@pytest.mark.parametrize("host", ["-oProxyCommand=true", "", "a b", "studio:port", "studio\n"])
def test_what_is_no_host_never_reaches_ssh(spikectl, host):
    assert "[USER@]HOST[:PORT]" in spikectl.error("--host", host, "status")


def test_words_stay_text_in_the_remote_shell(spikectl, tmp_path):
    store = tmp_path / "it's a $(touch made) `touch made`; store *"
    store.mkdir()
    assert spikectl.json("list", "-H", "studio", "--store", store, cwd=tmp_path) == []
    assert not (tmp_path / "made").exists()


@pytest.mark.captures(BEST_CAPTURE)
def test_controls_a_daemon_and_passes_its_errors_on(spikectl, daemon):
    remote = ["--host", "studio", "--socket", daemon.socket]
    assert spikectl.json("status", *remote)["pid"] == daemon.pid
    assert "nobody" in spikectl.error(*remote, "pause", "nobody")


@pytest.mark.captures(BEST_CAPTURE)
def test_option_of_the_command_is_not_ours(run):
    assert run("--", "echo", "--host", "studio").stdout == "--host studio\n"
