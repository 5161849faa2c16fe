"""Scores the FCC's DFS test radars at 20 dB in band.

PYTHONPATH=tests python -m scripts.radars [TRIALS]
"""

import sys

import numpy as np

import emitscope
from emitscope.analysis.analyzer import Analyzer
from emitscope_engines.device import choose_device
from support.radars import RATE_HZ, dfs_radar, followed, is_measured, received

LONG_PULSE_FRACTION = 2
"""Type 5 takes longer, so it has one in this many of the trials."""


def main(trials):
    analyzer = Analyzer(choose_device("cpu"))
    for kind in range(6):
        right = counted = 0
        seeds = range(200, 200 + (trials if kind < 5 else trials // LONG_PULSE_FRACTION))
        for seed in seeds:
            radar = dfs_radar(kind, np.random.default_rng([kind, seed])).at_in_band_snr(20)
            if kind < 5:
                found = emitscope.analyze(received([radar], radar.starts_s[-1] + 1e-3, seed=seed), RATE_HZ)
            else:
                found = followed(analyzer, radar, seed=seed)
            if measured := is_measured(radar, found):
                counted += found[0].params.get("pulse_count") == len(radar.starts_s)
            else:
                print(f"  seed {seed}:", [(each.label, each.params.get("pulse_count")) for each in found])
            right += measured
        print(f"type {kind}: {right} of {len(seeds)} right, {counted} with every pulse counted", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 40)
