"""Times `analyze` beside an earlier commit's, on the same samples.

usage: python -m scripts.against_commit COMMIT
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from emitscope_tools.benchmark import signals
from emitscope_tools.evaluation.generators.bands.catalogue import BUSY_BANDS, band_scene
from emitscope_tools.simulator.draws import Draw
from support import CHECKOUT

PACKAGES = "stream", "engines", "tools"
ROUNDS = 5
"""The two take turns, so that a machine whose speed drifts favours neither."""
TIMER = """
import sys, timeit, numpy, emitscope
samples, rate_hz = numpy.load(sys.argv[1]), float(sys.argv[2])
print(len(samples) / min(timeit.repeat(lambda: emitscope.analyze(samples, rate_hz), number=1, repeat=3)) / 1e6)
"""


def rate(root, path, rate_hz):
    """In MS/s. The first of the runs also compiles."""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(str(root / each) for each in PACKAGES)}
    return float(subprocess.check_output([sys.executable, "-c", TIMER, path, str(rate_hz)], env=environment))


def main(commit):
    inputs = {
        "one to three changing emitters": (signals.stream(2**24), 1e6),
        "two lasting emitters": (np.resize(signals.lasting_band(2), 2**24), 1e6),
        "wide_channels": (band_scene("wide_channels", Draw(0, 0)).render(), BUSY_BANDS["wide_channels"].rate_hz),
    }
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", commit, *PACKAGES], cwd=CHECKOUT)
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        for name, (samples, rate_hz) in inputs.items():
            np.save(path := Path(folder, "samples.npy"), samples)
            rates = np.array([[rate(root, path, rate_hz) for root in (CHECKOUT, Path(folder))] for _ in range(ROUNDS)])
            (now, then), ratios = np.median(rates, axis=0), rates[:, 0] / rates[:, 1]
            spread = f"{np.median(ratios):.2f} times ({ratios.min():.2f} to {ratios.max():.2f})"
            print(f"{name}: {now:.1f} MS/s, {spread} {commit}'s {then:.1f}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
