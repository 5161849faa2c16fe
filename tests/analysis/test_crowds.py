"""Sweeps among many strong channels: neither may hide the other."""

import numpy as np
import pytest

import emitscope
from emitscope.analysis.framing import TILE_SAMPLES
from support.signals import RATE, at_frequency, fsk, noise, placed, sawtooth

SWEEP = (-0.33, -0.21)


def channel(centre, snr_db, seed, length=TILE_SAMPLES):
    """Smoothed FSK, about 0.004 of the rate wide."""
    symbols = np.repeat(np.random.default_rng(seed).choice([-0.001, 0.001], length // 400 + 1), 400)[:length]
    return at_frequency(centre + np.convolve(symbols, np.hanning(200) / 100, "same"), length, snr_db)


def crowd(centres, length=TILE_SAMPLES):
    return noise(length) + sum(
        channel(centre, index % 4 * 3 - 6, index, length) for index, centre in enumerate(centres)
    )


def split(detections, centres):
    """The channels that are found, and whatever else is."""
    own = {
        centre: each
        for each in detections
        for centre in centres
        if centre - 0.006 < each.freq_low_hz / RATE < centre < each.freq_high_hz / RATE < centre + 0.006
    }
    return own, [each for each in detections if each not in own.values()]


@pytest.mark.parametrize("snr_db", [-15, -6])
def test_a_faint_sweep_is_found_beside_a_crowd(snr_db):
    centres = -0.18 + 0.02 * np.arange(10)
    found = emitscope.analyze(crowd(centres) + sawtooth(TILE_SAMPLES, *SWEEP, 20_000, snr_db), RATE)
    channels, (sweep,) = split(found, centres)
    assert (len(channels), sweep.label) == (len(centres), "lfm")
    assert sweep.snr_db == pytest.approx(snr_db, abs=2)


def test_channels_stay_apart_from_a_sweep_that_crosses_them():
    centres = -0.405 + 0.03 * np.arange(10)
    found = emitscope.analyze(crowd(centres) + sawtooth(TILE_SAMPLES, *SWEEP, 20_000, -6), RATE)
    channels, others = split(found, centres)
    assert len(channels) == len(centres)
    (sweep,) = others
    assert (sweep.freq_low_hz / RATE, sweep.freq_high_hz / RATE) == pytest.approx(SWEEP, abs=0.01)


def test_a_packets_tones_are_one_signal_beside_a_stronger_channel():
    packet = placed(fsk(60_000, [0.105, 0.135], 100, 3), 80_000, TILE_SAMPLES)
    found = emitscope.analyze(noise(TILE_SAMPLES) + packet + channel(0.16, 3, 0), RATE)
    assert [each.label for each in split(found, [0.16])[1]] == ["fsk2"]
