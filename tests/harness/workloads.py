"""Compiling the programs that tests watch."""

import hashlib
import os
import subprocess
from pathlib import Path

from .needs import itt_prefix, need_tool
from .paths import BUILD, REPOSITORY, WORKLOADS

COMPILERS = {".cpp": "g++", ".cc": "g++"}
DEFAULT_FLAGS = ["-O2", "-g", "-fomit-frame-pointer", "-pthread", "-D_GNU_SOURCE"]


def build_workload(*sources, flags=(), markers=None, shared=False, compiler=None, name=None):
    """The path of a program, or with `shared` a library, made of sources in tests/workloads.

    `flags` come last, so they override the defaults and may name libraries. `markers` links
    "spiked" (libspiked.so) or "itt" (Intel's static part). The result is cached, so copy it
    before changing it.
    """
    paths = [WORKLOADS / source for source in sources]
    command = [need_tool(compiler or COMPILERS.get(paths[0].suffix, "gcc")), *DEFAULT_FLAGS]
    command += [f"-I{REPOSITORY}/include", f"-I{WORKLOADS}", *paths]
    command += ["-shared", "-fPIC"] if shared else []
    command = [str(word) for word in [*command, *marker_flags(markers), *flags]]

    name = name or (f"lib{paths[0].stem}.so" if shared else paths[0].stem)
    output = BUILD / "workloads" / fingerprint(command, paths) / name
    if not output.exists():
        output.parent.mkdir(parents=True, exist_ok=True)
        unfinished = output.with_name(f"{name}.{os.getpid()}")
        compiled = subprocess.run([*command, "-o", unfinished], capture_output=True, text=True)
        assert compiled.returncode == 0, compiled.stderr
        unfinished.rename(output)
    return output


def marker_flags(markers):
    if markers == "itt":
        prefix = itt_prefix()
        return ["-DWORKLOAD_ITT", f"-isystem{prefix}/include", prefix / "lib/libittnotify.a"]
    return {None: [], "spiked": [f"-L{BUILD}", f"-Wl,-rpath,{BUILD}", "-lspiked"]}[markers]


def fingerprint(command, sources):
    digest = hashlib.sha256(repr(command).encode())
    headers = [*WORKLOADS.rglob("*.h"), *REPOSITORY.glob("include/*.h")]
    for path in [*sources, *sorted(headers)]:
        digest.update(Path(path).read_bytes())
    return digest.hexdigest()[:16]
