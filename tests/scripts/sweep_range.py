"""Sweeps 400 to 470 MHz with the real drivers over a stand-in radio: python -m scripts.sweep_range FOLDER [PASSES]"""

import os
import sys
from contextlib import nullcontext
from pathlib import Path

import numpy as np

from emitscope.sources.radios.sweep import STEP_FRACTION, step_centres_hz
from support.hosts import Host
from support.radios import link_soapy_bindings
from support.stand_in_radio import RTL_TCP, build_libraries, centre_hz, run_sweep, running, signals_text

RATE, BAND_HZ = 2.4e6, (400e6, 470e6)
OFFSETS = (0, 0.4, 0.5, 0.45, 0.21)
"""From a step's centre, in sample rates: at DC, at the end of the passband, at the band's edge, between, and clear."""
KINDS = ((0, 1), (5e3, 1), (75e3, 1), (0, 0.3))
"""Each one's FM deviation and duty."""


def main(folder, passes):
    centres_hz = step_centres_hz(*BAND_HZ, round(STEP_FRACTION * RATE))
    signals = [(centres_hz[2 + 4 * n] + OFFSETS[n % 5] * RATE, *KINDS[n % 4]) for n in range(20)]
    link_soapy_bindings(build_libraries(folder))
    os.environ.update(LD_LIBRARY_PATH=str(folder), STAND_IN_SIGNALS=signals_text(signals))
    os.environ["PYTHONPATH"] = os.pathsep.join([str(folder), *sys.path])
    for source in "rtl_tcp:127.0.0.1:1234", "soapy:driver=rtlsdr":
        kind = source.partition(":")[0]
        with Host() as host, host.entered(), running(*RTL_TCP) if kind == "rtl_tcp" else nullcontext():
            emitters, counts, frames = run_sweep(source, RATE, BAND_HZ, passes, folder / f"{kind}.sqlite")
        found = [
            [each for each in emitters if abs(centre_hz(each) - hz) < 2e3 + swing / 10] for hz, swing, _ in signals
        ]
        errors = [abs(own[0]["duty"] - duty) for own, (*_, duty) in zip(found, signals, strict=True) if own]
        step_s = np.mean(np.diff([frame["start_sample"] for frame in frames])) / RATE
        print(
            f"{kind}: {sum(len(own) == 1 for own in found)} of {len(signals)} signals are one emitter each, with "
            f"{len(emitters) - sum(map(len, found))} others; duty within {100 * max(errors):.1f} points; "
            f"{counts['lost']:.0f} samples lost and {counts['shed']:.0f} shed; "
            f"{len(centres_hz)} steps in {step_s * len(centres_hz):.0f} s"
        )


if __name__ == "__main__":
    (made := Path(sys.argv[1])).mkdir(exist_ok=True)
    main(made, int(sys.argv[2]) if sys.argv[2:] else 3)
