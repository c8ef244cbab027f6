"""Where the sources and the build under test are."""

import os
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
WORKLOADS = REPOSITORY / "tests" / "workloads"

BUILD = REPOSITORY / os.environ.get("BUILD", "build")
SPIKED = BUILD / "spiked"
SPIKECTL = BUILD / "spikectl"
COLLECTOR = BUILD / "libspiked.so"
SANITIZED = bool(os.environ.get("SANITIZE"))

# What does not depend on the product's flags, so that all builds share it.
SHARED_BUILD = REPOSITORY / "build"
