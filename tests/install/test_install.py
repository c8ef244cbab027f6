"""The product as it is installed from a fresh clone. Nothing here touches the host's folders."""

import json
import os
import shutil
import subprocess

import pytest

from harness import REPOSITORY, WORKLOADS, functions, need_tool, only
from harness.needs import BEST_CAPTURE


def make(clone, *arguments):
    inherited = ("MAKEFLAGS", "MFLAGS", "BUILD", "SANITIZE", "WERROR")
    environment = {name: value for name, value in os.environ.items() if name not in inherited}
    command = ["make", "-C", clone, f"-j{os.cpu_count()}", "CFLAGS=-O0", *arguments]
    made = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert made.returncode == 0, made.stderr


def files_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    path = tmp_path_factory.mktemp("clone") / "spiked"
    subprocess.run([need_tool("git"), "clone", "-q", f"file://{REPOSITORY}", path], check=True)
    return path


@pytest.mark.captures(BEST_CAPTURE)
def test_an_installed_copy_explains_a_stall_without_its_sources(
    clone, processes, tmp_path, capture
):
    prefix = tmp_path / "prefix"
    make(clone, "install", f"PREFIX={prefix}")
    away = clone.rename(clone.with_name("away"))
    try:
        flags = processes.run(
            ["pkg-config", "--cflags", "--libs", "spiked"],
            env={"PKG_CONFIG_PATH": prefix / "lib/pkgconfig"},
        ).stdout.split()
        build = ["gcc", "-O2", "-g", "-D_GNU_SOURCE", WORKLOADS / "demo.c", *flags]
        processes.run([*build, f"-Wl,-rpath,{prefix}/lib", "-o", tmp_path / "demo"])
        run = ["spikectl", "run", "--json", "--threshold", "250ms", "--capture", capture]
        printed = processes.run(
            [*run, "--", "./demo"], cwd=tmp_path, env={"PATH": f"{prefix}/bin:/usr/bin:/bin"}
        ).stdout
    finally:
        away.rename(clone)
    verdicts = [json.loads(line) for line in printed.splitlines() if line.startswith("{")]
    verdict = only([verdict for verdict in verdicts if verdict["cause"] == "lock"])
    assert "cache_get" in functions(verdict)

    unit = prefix / "lib/systemd/system/spiked.service"
    assert f"={prefix}/bin/spiked --config {prefix}/etc/spiked/spiked.conf\n" in unit.read_text()
    if shutil.which("systemd-analyze"):
        assert processes.run(["systemd-analyze", "verify", "--man=no", unit]).stderr == ""


def test_uninstall_removes_all_but_an_edited_configuration(clone, tmp_path):
    root = tmp_path / "staged root"
    places = ["PREFIX=/usr", f"DESTDIR={root}"]
    make(clone, "install", *places)
    assert files_in(root) >= {"usr/bin/spiked", "usr/share/man/man5/spiked.conf.5"}
    make(clone, "uninstall", *places)
    assert files_in(root) == set()

    make(clone, "install", *places)
    config = root / "etc/spiked/spiked.conf"
    config.write_text("# edited\n")
    make(clone, "install", *places)
    make(clone, "uninstall", *places)
    assert files_in(root) == {"etc/spiked/spiked.conf"}
    assert config.read_text() == "# edited\n"


def test_the_package_is_complete(clone, processes, tmp_path):
    need_tool("dpkg-shlibdeps")
    make(clone, "deb")
    (package,) = clone.glob("build/spiked_*.deb")
    processes.run(["dpkg-deb", "--raw-extract", package, tmp_path / "root"])
    assert files_in(tmp_path / "root") >= {
        "DEBIAN/postinst",
        "etc/spiked/spiked.conf",
        "usr/bin/spikectl",
        "usr/include/spiked.h",
        "usr/lib/libspiked.so",
        "usr/lib/systemd/system/spiked.socket",
        "usr/share/man/man1/spikectl.1.gz",
        "usr/share/spiked/presets/redis.conf",
    }
    assert "libbpf1" in processes.run(["dpkg-deb", "--field", package, "Depends"]).stdout
