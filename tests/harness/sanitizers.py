"""Noticing a sanitizer's report, from whichever process of a test it comes."""

import re

import pytest

REPORT = re.compile(rb"(ERROR|SUMMARY): \w+Sanitizer|:\d+: runtime error: ")


def environment(folder):
    # The status differs from any that a test expects of bad input.
    common = f"log_path={folder}/sanitizer:exitcode=86"
    return {
        "ASAN_OPTIONS": common,
        "UBSAN_OPTIONS": f"{common}:print_stacktrace=1",
        "G_SLICE": "always-malloc",
        "G_DEBUG": "fatal-criticals",
    }


def check(folder):
    # Beside ASan, gcc's UBSan ignores log_path and writes to standard error.
    for path in [*folder.glob("sanitizer.*"), *folder.glob("*.stderr")]:
        text = path.read_bytes()
        if REPORT.search(text):
            pytest.fail(text.decode(errors="replace"), pytrace=False)
