"""An emulated arm64 machine. One extracted Debian tree is its sysroot, kernel and libraries."""

import hashlib
import os
import re
import shutil
from pathlib import Path

from harness import BUILD, need_root
from harness.paths import COLLECTOR, REPOSITORY, SPIKECTL, SPIKED
from system.machine import apt_sources, cached, output_of

HERE = Path(__file__).parent
COMPILER = "aarch64-linux-gnu-gcc"
LIBRARIES = "usr/lib/aarch64-linux-gnu"
GUEST_PACKAGES = ["busybox", "linux-image-cloud-arm64"]
KERNEL_ARGUMENTS = (
    "root=/dev/nvme0n1 rootwait rw console=ttyAMA0 quiet panic=-1 mitigations=off "
    "cryptomgr.notests init=/init"
)


def development_packages():
    listing = (REPOSITORY / "tests/setup/packages.txt").read_text()
    return re.findall(r"\S+-dev\b", " ".join(re.findall(r"^build (.*)", listing, re.M)))


def sysroot():
    """Nothing in it is run on this machine, so dpkg and binfmt_misc need not know arm64."""
    include = ",".join(sorted([*development_packages(), *GUEST_PACKAGES]))

    def extract(folder):
        need_root("to extract a Debian system")
        merge_usr = 'for d in bin sbin lib; do mkdir -p "$1/usr/$d"; ln -s usr/$d "$1/$d"; done'
        options = ["--arch=arm64", "--variant=extract", f"--setup-hook={merge_usr}"]
        options += [f"--include={include}"]
        output_of("mmdebstrap", *options, "bookworm", folder, *apt_sources())
        # The linker would follow these out of the sysroot.
        for link in (folder / LIBRARIES).iterdir():
            if link.is_symlink() and link.readlink().is_absolute():
                target = os.path.relpath(f"{folder}{link.readlink()}", link.parent)
                link.unlink()
                link.symlink_to(target)

    return cached("arm64-" + hashlib.sha256(include.encode()).hexdigest()[:12], extract)


def cross_build(root):
    variables = {
        "PATH": os.environ["PATH"],
        "PKG_CONFIG_SYSROOT_DIR": root,
        "PKG_CONFIG_LIBDIR": f"{root}/{LIBRARIES}/pkgconfig:{root}/usr/share/pkgconfig",
    }
    settings = [f"BUILD={BUILD.relative_to(REPOSITORY)}", f"CC={COMPILER} --sysroot={root}"]
    settings += ["WERROR=-Werror", f"--jobs={os.cpu_count()}"]
    output_of("make", "--silent", *settings, "all", cwd=REPOSITORY, env=variables)


def make_disk(folder, root, programs, scripts):
    """`programs` maps a path below the guest's root to a file."""
    tree = folder / "root"
    for name in (LIBRARIES, "usr/bin", "dev", "proc", "sys", "run", "tmp", "results", "runs"):
        (tree / name).mkdir(parents=True)
    output_of("cp", "-al", *(root / LIBRARIES).glob("*.so*"), tree / LIBRARIES)
    output_of("cp", "-a", root / "lib", root / "bin", tree)
    output_of("cp", "-a", root / "usr/lib/ld-linux-aarch64.so.1", tree / "usr/lib")
    shutil.copy(COLLECTOR, tree / LIBRARIES)
    shutil.copy(HERE / "init", tree)
    for program in (root / "bin/busybox", SPIKED, SPIKECTL, COLLECTOR):
        shutil.copy(program, tree / "usr/bin")
    (tree / "bin/sh").symlink_to("busybox")
    for name, program in programs.items():
        (tree / name).parent.mkdir(exist_ok=True)
        shutil.copy(program, tree / name)
    for name, script in scripts.items():
        (tree / "runs" / name).write_text(script + "\n")

    disk = folder / "root.img"
    output_of("mke2fs", "-q", "-t", "ext4", "-d", tree, disk, "512M")
    shutil.rmtree(tree)
    return disk


def boot(folder, root, disk, timeout):
    """Runs each script, and returns the folder that holds a folder of results for each."""
    (kernel,) = root.glob("boot/vmlinuz-*")
    command = ["qemu-system-aarch64", "-machine", "virt", "-cpu", "max,pauth-impdef=on,sve=off"]
    # The guest's clock counts instructions, so a slow or busy host makes no frame slow.
    command += ["-accel", "tcg", "-icount", "shift=1"]
    command += ["-m", "1024", "-nic", "none", "-nodefaults", "-display", "none", "-no-reboot"]
    command += ["-serial", f"file:{folder}/console.log"]
    command += ["-kernel", kernel, "-append", KERNEL_ARGUMENTS]
    command += ["-drive", f"file={disk},format=raw,if=none,id=root,cache=unsafe"]
    command += ["-device", "nvme,drive=root,serial=rig"]
    output_of("timeout", "--foreground", str(timeout), *command)
    output_of("debugfs", "-R", f"rdump /results {folder}", disk)
    disk.unlink()
    return folder / "results"
