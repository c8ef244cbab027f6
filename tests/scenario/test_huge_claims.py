"""A snapshot that claims a huge size is refused within a small cap on memory and CPU time."""

import shutil
import struct

import pytest

from harness import REPOSITORY, SANITIZED, SPIKECTL

FINALIZED = REPOSITORY / "tests/fixtures/format-1/finalized"
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
BLOCK_BYTES = 128 << 10
# A sanitizer reserves terabytes of addresses.
CAPPED = ["prlimit", "--cpu=10", *([] if SANITIZED else [f"--as={384 << 20}"])]


def block(kind, size, content, is_last):
    return struct.pack("<I", size << 3 | kind << 1 | is_last)[:3] + content


def part(name, payload, claimed_size=None, window_log=20, zero_blocks=0):
    """A zstd frame, written by hand because no compressor would lie."""
    content = struct.pack("<8sII16s", b"SPIKED\r\n", 1, 0, name.encode()) + payload
    header = bytes([0xC0 if claimed_size else 0, (window_log - 10) << 3])
    header += struct.pack("<Q", claimed_size) if claimed_size else b""
    zeros = block(1, BLOCK_BYTES, b"\0", False) * zero_blocks
    blocks = block(0, len(content), content, False) + zeros + block(0, 0, b"", True)
    return ZSTD_MAGIC + header + blocks


COUNTS = b"\xff\xff\xff\x7f" * 16
CLAIMS = {
    "content size": ("window", part("window", b"", claimed_size=1 << 60), "corrupt"),
    "zstd window": ("window", part("window", b"", window_log=31), "too much memory"),
    "8 GiB of zeros": ("window", part("window", b"", zero_blocks=1 << 16), "limit of 128 MiB"),
    "description": ("window", part("window", struct.pack("<Q", 1 << 60)), "bad length"),
    "places": ("unwound", part("unwound", COUNTS), "corrupt"),
    "names": ("names", part("names", COUNTS), "corrupt"),
}


@pytest.fixture
def snapshot(tmp_path):
    (folder,) = shutil.copytree(FINALIZED, tmp_path / "copy").glob("[0-9]*")
    return folder


def show(processes, snapshot):
    command = [*CAPPED, SPIKECTL, "show", snapshot.name, "--store", snapshot.parent]
    return processes.run(command, check=False)


def test_the_cap_is_enough_for_a_sound_snapshot(processes, snapshot):
    assert show(processes, snapshot).returncode == 0


@pytest.mark.parametrize("claim", CLAIMS)
def test_a_huge_claim_is_refused(processes, snapshot, claim):
    name, content, message = CLAIMS[claim]
    (snapshot / name).write_bytes(content)
    result = show(processes, snapshot)
    assert result.returncode == 1 and message in result.stderr


def test_a_huge_file_is_refused(processes, snapshot):
    with open(snapshot / "window", "r+b") as window:
        window.truncate(1 << 40)
    result = show(processes, snapshot)
    assert result.returncode == 1 and "large" in result.stderr
