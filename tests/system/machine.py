"""A Debian 12 machine under QEMU, which runs guest scripts and reports on a serial port."""

import hashlib
import re
import shutil
import subprocess
from pathlib import Path

from harness import need_root, need_tool
from harness.paths import SHARED_BUILD

HERE = Path(__file__).parent
CACHE = SHARED_BUILD / "vm"
KERNEL_PACKAGE = "linux-image-cloud-amd64"
GUEST_PACKAGES = ["systemd", "systemd-sysv", "dbus", "jq", "procps"]
# Installing these is most of the time that a root file system takes.
UNWANTED = ["/usr/share/doc/*", "/usr/share/locale/*", "/usr/share/info/*"]
# With `norandmaps` the emulator can use its translation of a library again in the next process.
KERNEL_ARGUMENTS = (
    "root=/dev/nvme0n1 rootwait rw console=ttyS0 quiet panic=-1 mitigations=off norandmaps "
    "systemd.unit=rig.service systemd.mask=getty.target"
)


def output_of(*command, **settings):
    result = subprocess.run(
        [need_tool(command[0]), *command[1:]], capture_output=True, text=True, **settings
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def cached(name, fill):
    """A folder that `fill` has filled, now or in an earlier run."""
    folder = CACHE / name
    if not folder.exists():
        unfinished = CACHE / f"{name}.unfinished"
        shutil.rmtree(unfinished, ignore_errors=True)
        unfinished.mkdir(parents=True)
        fill(unfinished)
        unfinished.rename(folder)
    return folder


def kernel():
    listing = output_of("apt-cache", "depends", KERNEL_PACKAGE)
    package = re.search(r"Depends: (linux-image-\S+)", listing)[1]

    def fetch(folder):
        output_of("apt-get", "download", package, cwd=folder)
        (archive,) = folder.glob("*.deb")
        unpack = 'dpkg-deb --fsys-tarfile "$0" | tar -x --wildcards "./boot/vmlinuz-*"'
        output_of("sh", "-c", unpack, archive, cwd=folder)
        archive.unlink()

    (image,) = cached(package, fetch).glob("boot/vmlinuz-*")
    return image


def apt_sources():
    """The host's own, so that the guest's packages come from the same mirror."""
    files = [Path("/etc/apt/sources.list"), Path("/etc/apt/sources.list.d/debian.sources")]
    return [path for path in files if path.exists() and "bookworm" in path.read_text()][:1]


def dependencies(package):
    field = output_of("dpkg-deb", "--field", package, "Depends")
    return [re.match(r"\s*([\w.+-]+)", entry)[1] for entry in field.split(",")]


def base_system(packages):
    """A configured system with only these packages, so a dependency we forget is missed."""
    include = ",".join(sorted({*GUEST_PACKAGES, *packages}))

    def install(folder):
        options = ["force-unsafe-io", *[f"path-exclude={glob}" for glob in UNWANTED]]
        output_of(
            "mmdebstrap",
            *["--mode=root", "--variant=essential", f"--include={include}"],
            *[f"--dpkgopt={option}" for option in options],
            *["bookworm", folder, *apt_sources()],
        )

    return cached("root-" + hashlib.sha256(include.encode()).hexdigest()[:12], install)


def make_disk(folder, package, programs, scripts):
    need_root("to build a root file system")
    root = folder / "root"
    output_of("cp", "-a", base_system(dependencies(package)), root)
    (root / "etc/machine-id").write_text("")
    shutil.copy(HERE / "rig/rig.service", root / "etc/systemd/system")
    shutil.copytree(HERE / "rig", root / "rig")
    shutil.copy(package, root / "rig/spiked.deb")
    (root / "rig/tests").mkdir()
    for script in scripts:
        shutil.copy(script, root / "rig/tests")
    for program in programs:
        shutil.copy(program, root / "usr/local/bin")

    disk = folder / "root.img"
    output_of("mke2fs", "-q", "-t", "ext4", "-d", root, disk, "1G")
    shutil.rmtree(root)
    return disk


def boot(folder, disk, timeout):
    """What the guest wrote to its console and to its result port before it powered off."""
    console, results = folder / "console.log", folder / "results.log"
    command = [need_tool("qemu-system-x86_64"), "-accel", "tcg", "-cpu", "qemu64", "-smp", "2"]
    command += ["-m", "1024", "-nic", "none", "-nodefaults", "-display", "none", "-no-reboot"]
    command += ["-serial", f"file:{console}", "-serial", f"file:{results}"]
    command += ["-kernel", kernel(), "-append", KERNEL_ARGUMENTS]
    command += ["-drive", f"file={disk},format=raw,if=none,id=root,cache=unsafe"]
    command += ["-device", "nvme,drive=root,serial=rig"]
    # The guest's own report is the verdict, whether it powered off or ran out of time.
    subprocess.run(["timeout", "--foreground", str(timeout), *command], stdin=subprocess.DEVNULL)
    disk.unlink()
    return [path.read_text(errors="replace") for path in (console, results)]
