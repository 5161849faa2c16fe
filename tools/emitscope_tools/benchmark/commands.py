"""Times `emitscope scan` as a whole process."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from emitscope.samples import sample_format
from emitscope_tools.benchmark import signals
from emitscope_tools.benchmark.in_process import scaled
from emitscope_tools.benchmark.rows import Bench, Row

SCANNED_FORMATS = ("cf32_le", "ci16_le", "cu8", "ri16_le")
SMALL_SAMPLES = 2**17
LAUNCHER = """
import resource, subprocess, sys, time
started_s = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(time.perf_counter() - started_s, peak / (2**20 if sys.platform == "darwin" else 2**10))
"""
"""A small parent, since a process's peak memory starts at its parent's."""


def scans(bench: Bench) -> Iterator[Row]:
    repeats, count = max(scaled(bench, 5), 1), max(scaled(bench, 2**24), 2 * SMALL_SAMPLES)
    with tempfile.TemporaryDirectory() as folder:

        def scan(name: str, count: int, copies: int = 1, runs: int = 1) -> tuple[float, float]:
            path, kind = Path(folder, "samples"), sample_format(name)
            encoded = kind.encode(signals.stream(count, kind.real))
            with path.open("wb") as file:
                for _ in range(copies):
                    encoded.tofile(file)
            options = "--rate", "1M", "--format", name, "--json", *bench.engine_arguments
            return min(_measure("-m", "emitscope_tools", "scan", str(path), *options) for _ in range(runs))

        start_s = scan("cf32_le", SMALL_SAMPLES, runs=repeats + 1)[0]
        numpy_s = min(_measure("-c", "import numpy") for _ in range(repeats + 1))[0]
        yield Row(f"scan, {SMALL_SAMPLES:,} samples, whole process", start_s, "s", "import numpy", numpy_s)
        for name in SCANNED_FORMATS:
            elapsed_s, peak_mb = scan(name, count)
            yield Row(f"scan, {count:,} samples of {name}, whole process", count / elapsed_s / 1e6, "MS/s")
            if name == "cu8":
                short_mb = peak_mb
        elapsed_s, peak_mb = scan("cu8", count, copies=10)
        yield Row("scan, ten times as much cu8", 10 * count / elapsed_s / 1e6, "MS/s")
        yield Row("scan's peak memory on that", peak_mb, "MB", "on a tenth of it", short_mb)


def _measure(*arguments: str) -> tuple[float, float]:
    """Python's time in seconds, and its peak memory in megabytes."""
    command = [sys.executable, "-S", "-c", LAUNCHER, sys.executable, *arguments]
    elapsed_s, peak_mb = subprocess.run(command, capture_output=True, check=True).stdout.split()
    return float(elapsed_s), float(peak_mb)
