"""Prints the greatest errors in level and bandwidth, over a few seeds, at the least SNRs of their targets.

PYTHONPATH=tests python -m scripts.levels
"""

import numpy as np

from support.levels import HARD_KEYED, SEEDS, SHAPED, errors
from support.planted import LENGTH
from support.signals import pulse_train


def random_train_errors(count):
    """In bandwidth at 20 dB. Widths run from 10 to 1,600 samples, and intervals from 3 to 100 times that."""
    rng = np.random.default_rng(3)
    for seed in range(count):
        width = int(10 ** rng.uniform(1, 3.2))
        interval, frequency = int(width * 10 ** rng.uniform(0.5, 2)), rng.uniform(-0.3, 0.3)
        if interval <= 60_000:
            yield abs(errors(pulse_train(LENGTH, frequency, interval, width), 20, seed).bandwidth)


if __name__ == "__main__":
    print("| Signal | Power, 10 dB | Peak, 10 dB | Peak, 20 dB | Bandwidth, 20 dB |")
    for name, planted in (SHAPED | HARD_KEYED).items():
        faint, strong = (
            [max(column, key=abs) for column in zip(*(errors(planted(), snr_db, seed) for seed in SEEDS), strict=True)]
            for snr_db in (10, 20)
        )
        print(f"| {name} | {faint[0]:+.2f} | {faint[1]:+.2f} | {strong[1]:+.2f} | {strong[2]:+.1%} |", flush=True)
    misses = np.array(list(random_train_errors(400)))
    print(f"Random trains: {np.sum(misses > 0.05)} of {len(misses)} are over 5% out, the worst {misses.max():.1%}")
