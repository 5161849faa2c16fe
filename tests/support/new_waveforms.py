"""Annotated recordings of waveforms that the shipped model has no label for, made without the simulator.

usage: PYTHONPATH=tests python -m support.new_waveforms FOLDER COUNT SEED KIND... [--whole]
"""

import json
import sys
from pathlib import Path

import numpy as np

from support.signals import RATE, at_frequency, noise, placed, sawtooth

CENTRE_HZ = 433e6
LENGTH = 2**17


def p4(rng):
    """A polyphase code of 16 to 64 chips, back to back."""
    chips, chip = rng.integers(16, 65), rng.integers(8, 41)
    code = np.exp(1j * np.pi * np.arange(chips) * (np.arange(chips) - chips) / chips)
    return np.resize(np.repeat(code, chip), rng.integers(10_000, 80_000)), 2 / chip


def comb(rng):
    """Four to eight tones at once."""
    count, span, length = rng.integers(4, 9), rng.uniform(0.04, 0.25), rng.integers(10_000, 80_000)
    tones = [at_frequency(f, length) * np.exp(2j * np.pi * rng.random()) for f in np.linspace(-span, span, count) / 2]
    return sum(tones) / count**0.5, span


def costas(rng):
    """Ten frequencies in one fixed order, again and again."""
    order, span = 2 ** np.arange(10) % 11, rng.uniform(0.06, 0.2)
    frequency = np.resize(np.repeat((order - 5.5) / 10 * span, rng.integers(300, 900)), rng.integers(20_000, 80_000))
    return at_frequency(frequency, len(frequency)), span


def fob(rng):
    """One device's short FSK packet: always the same rate and deviation, and always at one frequency."""
    bits = np.concatenate([np.tile([0, 1], 8), rng.integers(0, 2, 48)])
    return at_frequency(np.repeat(bits - 0.5, 50) * 0.06, 50 * len(bits)), 0.1


def radar(rng):
    """One device's falling sawtooth sweep."""
    return sawtooth(rng.integers(60_000, 120_000), 0.05, -0.05, 9000), 0.1


def beacon(rng):
    """A carrier with one pair of sidebands, always as far off."""
    time = np.arange(rng.integers(30_000, 120_000))
    return (1 + 0.8 * np.cos(2 * np.pi * 0.006 * time)) / 1.15, 0.012


KINDS = {kind.__name__: kind for kind in (p4, comb, costas, fob, radar, beacon)}


def example(kind, rng):
    """One burst at 5 to 25 dB in its band: the samples, and its annotation."""
    signal, width = KINDS[kind](rng)
    carrier, start = 0.2 if kind == "fob" else rng.uniform(-0.35, 0.35), int(rng.integers(0, LENGTH - len(signal)))
    signal = signal * at_frequency(carrier, len(signal), rng.uniform(5, 25) + 10 * np.log10(width))
    return placed(signal, start, LENGTH) + noise(LENGTH, rng.integers(2**32)), {
        "core:label": kind,
        "core:sample_start": start,
        "core:sample_count": len(signal),
        "core:freq_lower_edge": CENTRE_HZ + RATE * (carrier - width / 2),
        "core:freq_upper_edge": CENTRE_HZ + RATE * (carrier + width / 2),
    }


def write(stem, samples, annotations, centre_hz=CENTRE_HZ):
    real = not np.iscomplexobj(samples)
    stem.parent.mkdir(parents=True, exist_ok=True)
    samples.astype("<f4" if real else "<c8").tofile(f"{stem}.sigmf-data")
    document = {
        "global": {
            "core:datatype": "rf32_le" if real else "cf32_le",
            "core:sample_rate": RATE,
            "core:version": "1.2.0",
        },
        "captures": [{"core:sample_start": 0, "core:frequency": centre_hz}],
        "annotations": annotations,
    }
    Path(f"{stem}.sigmf-meta").write_text(json.dumps(document))


def as_a_whole(label):
    return {"core:label": label, "core:sample_start": 0}


def write_examples(folder, count, seed, kinds, whole=False):
    for kind in kinds:
        for index in range(count):
            samples, annotation = example(kind, np.random.default_rng([seed, list(KINDS).index(kind), index]))
            write(folder / f"{kind}-{index}", samples, [as_a_whole(kind) if whole else annotation])


if __name__ == "__main__":
    folder, count, seed, *kinds = (argument for argument in sys.argv[1:] if argument != "--whole")
    write_examples(Path(folder), int(count), int(seed), kinds, "--whole" in sys.argv)
