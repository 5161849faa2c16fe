"""Scores the labels learned from five corrected examples, for each kind of waveform in support.new_waveforms.

usage: PYTHONPATH=tests python tests/scripts/corrections.py [KIND...]
"""

import sys

import numpy as np

from support.corrected import fresh, known, outcome
from support.new_waveforms import KINDS

FRESH, KNOWN, DRAWS = 200, 520, 20


def report(kind, examples, others):
    draws = (np.random.default_rng(seed).permutation(len(examples)) for seed in range(DRAWS))
    f1, lost = np.array([outcome(kind, [examples[at] for at in order], others) for order in draws]).T
    print(f"| `{kind}` | {np.median(f1):.2f} | {f1.min():.2f} | {100 * lost.mean():.1f} | {100 * lost.max():.1f} |")


if __name__ == "__main__":
    others = known(KNOWN)
    print("| Waveform | Median F1 | Least F1 | Mean points lost | Most points lost |")
    for kind in sys.argv[1:] or KINDS:
        report(kind, fresh(kind, FRESH + 5), others)
