"""Annotated recordings of waveforms that the shipped model has no label for, made without the simulator.

usage: PYTHONPATH=tests python -m support.new_waveforms FOLDER COUNT SEED KIND... [--whole]
"""

import json
import sys
from pathlib import Path

import numpy as np

from support.signals import RATE, at_frequency, fsk, noise, placed, sawtooth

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


def remote(rng):
    """One device's pulse-width coded word."""
    chips = np.where(rng.integers(0, 2, (40, 1)), [1, 1, 1, 0], [1, 0, 0, 0]).ravel()
    return np.repeat(chips, rng.integers(118, 123)) + 0j, 2 / 120


def nlfm(rng):
    """A sweep that lingers in the middle of its band."""
    period, span, length = rng.integers(2000, 9000), rng.uniform(0.04, 0.2), rng.integers(30_000, 90_000)
    return at_frequency(span * np.tan(2.6 * (np.arange(length) / period % 1 - 0.5)) / (2 * np.tan(1.3)), length), span


def fsk3(rng):
    symbol = rng.integers(30, 120)
    return fsk(
        rng.integers(10_000, 60_000), np.array([-2, 0, 2]) / symbol, symbol, seed=rng.integers(10**9)
    ), 6 / symbol


def dsb(rng):
    """Both sidebands of noise, without their carrier."""
    length, width = rng.integers(20_000, 80_000), rng.uniform(0.01, 0.06)
    frequency = np.fft.rfftfreq(length)
    message = np.fft.irfft(np.fft.rfft(rng.normal(size=length)) * (frequency > width / 20) * (frequency < width / 2))
    return message / message.std() + 0j, width


def frank(rng):
    """A polyphase code of 16 to 64 chips, back to back."""
    order, chip = rng.integers(4, 9), rng.integers(8, 41)
    code = np.exp(2j * np.pi * np.outer(np.arange(order), np.arange(order)).ravel() / order)
    return np.resize(np.repeat(code, chip), rng.integers(10_000, 80_000)), 2 / chip


def chirps(rng):
    """One network's chirp spread spectrum: eight unshifted sweeps, then shifted ones."""
    shifts = np.repeat(np.concatenate([np.zeros(8), rng.random(rng.integers(15, 50))]), 1024)
    return at_frequency(0.125 * ((np.arange(len(shifts)) / 1024 + shifts) % 1 - 0.5), len(shifts)), 0.125


def drone(rng):
    """One link's OFDM bursts: 72 subcarriers, with a prefix of an eighth."""
    spectra = np.zeros((rng.integers(20, 60), 512), complex)
    spectra[:, np.r_[-36:0, 1:37]] = 1j ** rng.integers(0, 4, (len(spectra), 72))
    symbols = np.fft.ifft(spectra, norm="forward") / 72**0.5
    return np.hstack([symbols[:, -64:], symbols]).ravel(), 73 / 512


def meter(rng):
    """One device's minimum-shift keyed packet."""
    frequency = np.convolve(
        np.repeat(rng.integers(0, 2, rng.integers(200, 600)) - 0.5, 26), np.hanning(27) / 13, "same"
    )
    return at_frequency(frequency / 52, len(frequency)), 1.2 / 26


def modem(rng):
    """One device's audio tones, of 1,200 and 2,200 Hz, on FM."""
    tones = np.repeat(rng.choice([0.0012, 0.0022], rng.integers(60, 140)), 833)
    return at_frequency(0.003 * at_frequency(tones, len(tones)).real, len(tones)), 0.0104


def barker(rng):
    """One radar's coded pulses."""
    pulse = np.repeat([1, 1, 1, -1, -1, -1, 1, -1, -1, 1, -1], 30)
    return np.tile(np.pad(pulse, (0, 2170)), rng.integers(12, 45))[:-2170] + 0j, 2 / 30


def ask4(rng):
    """Four levels of one carrier."""
    symbol = rng.integers(20, 100)
    return np.repeat(rng.integers(1, 5, rng.integers(300, 800)), symbol) / 7.5**0.5 + 0j, 2 / symbol


def zigzag(rng):
    """Rising or falling sweeps, by the data."""
    period, span = rng.integers(600, 2500), rng.uniform(0.05, 0.2)
    signs = np.repeat(rng.choice([-1, 1], rng.integers(20, 45)), period)
    return at_frequency(span * signs * (np.arange(len(signs)) / period % 1 - 0.5), len(signs)), span


KINDS = {
    kind.__name__: kind
    for kind in (
        *(p4, comb, costas, fob, radar, beacon, remote, nlfm, fsk3, dsb),
        *(frank, chirps, drone, meter, modem, barker, ask4, zigzag),
    )
}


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
