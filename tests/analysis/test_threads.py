"""The analysis's own threads get the cores."""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

from emitscope.analysis.frame_analysis import FrameAnalysis
from emitscope.analysis.framing import Frame, frame_samples
from support.signals import noise

BLAS_WAKINGS = """
import os, pathlib, numpy
pool = [task for task in pathlib.Path("/proc/self/task").iterdir() if int(task.name) != os.getpid()]
def wakings():
    lines = [line for task in pool for line in (task / "status").read_text().splitlines()]
    return sum(int(line.split()[1]) for line in lines if line.startswith("voluntary_ctxt_switches"))

import emitscope
from emitscope_tools.benchmark import signals
from emitscope_tools.evaluation.generators.bands.catalogue import BUSY_BANDS, band_scene
from emitscope_tools.simulator.draws import Draw
inputs = [(signals.lasting_band(2)[: 2**21], 1e6), (signals.stream(2**21), 20e6)]
inputs.append((band_scene("wide_channels", Draw(0, 0)).render()[: 2**21], BUSY_BANDS["wide_channels"].rate_hz))
before = wakings()
found = [emitscope.analyze(samples, rate_hz, device="cpu") for samples, rate_hz in inputs]
print(len(pool), min(map(len, found)), wakings() - before)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_no_product_is_large_enough_to_wake_blas():
    """Once woken, each of OpenBLAS's threads spins for a tenth of a second. Here they sleep at once, to be counted."""
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "2", "OPENBLAS_THREAD_TIMEOUT": "4"}
    output = subprocess.check_output([sys.executable, "-c", BLAS_WAKINGS], env=environment)
    threads, fewest_found, wakings = map(int, output.split())
    if not threads:
        pytest.skip("this BLAS has no pool of threads")
    assert fewest_found
    assert wakings == 0


def test_two_threads_share_out_a_long_frames_tiles():
    both = threading.Barrier(2, timeout=60)

    def detect(image):
        both.wait()
        return id(image), threading.get_ident()

    frame = FrameAnalysis(Frame.alone(noise(frame_samples(20e6))), SimpleNamespace(detect=detect))
    with ThreadPoolExecutor(2) as pool:
        one, other = pool.map(lambda _: frame.cells(), range(2))
    images, threads = zip(*one, strict=True)
    assert one == other
    assert list(images) == [id(tile.image) for tile in frame.tiles()]
    assert np.unique(threads, return_counts=True)[1].tolist() == [2, 2]
