"""Planted signals whose own samples give their true levels and occupied bandwidth."""

from typing import NamedTuple

import numpy as np
import scipy.signal

import emitscope
from support.planted import LENGTH, band_of_noise, decibels, shaped_qpsk
from support.signals import RATE, at_frequency, fsk, noise, pulse_train, sawtooth

SEEDS = range(20, 24)
TIMES = np.arange(LENGTH)
SHAPED = {
    "qpsk": lambda: shaped_qpsk(0.1, 16, 0),
    "narrow qpsk": lambda: shaped_qpsk(0.1, 512, 0),
    "qpsk packet": lambda: shaped_qpsk(0.1, 16, 0) * (abs(TIMES - 100_000) < 8000),
    "fsk": lambda: fsk(LENGTH, [0.09, 0.11], 200),
    "am": lambda: at_frequency(0.1, LENGTH) * (1 + 0.5 * np.cos(TIMES * 0.01)),
    "sweep": lambda: sawtooth(LENGTH, 0.1, 0.2, 30_000),
    "noise": lambda: band_of_noise(0.1, 0.1, 0),
}
HARD_KEYED = {
    "square bpsk": lambda: at_frequency(0.1, LENGTH) * _square(64),
    "pulses": lambda: pulse_train(LENGTH, 0.1, 3000, 60),
    "bpsk with slow edges": lambda: at_frequency(0.1, LENGTH) * np.convolve(_square(200), np.ones(20), "same"),
    "pulses with slow edges": lambda: at_frequency(0.1, LENGTH) * np.convolve(TIMES % 5000 < 400, np.ones(20), "same"),
    "on-off keying": lambda: at_frequency(0.1, LENGTH) * (_square(128) > 0),
}


def _square(symbol_samples):
    return np.repeat(np.random.default_rng(0).choice([-1, 1], 4096), symbol_samples)[:LENGTH]


def shaped(points, symbol_samples, roll_off, seed=0):
    """PSK, or from 16 points up QAM, at unit power."""
    symbols = np.random.default_rng(seed).integers(0, points, LENGTH // symbol_samples)
    impulses, side = np.zeros(LENGTH, complex), round(points**0.5)
    square = symbols % side + 1j * (symbols // side) - (side - 1) * (0.5 + 0.5j)
    impulses[::symbol_samples] = square if points >= 16 else np.exp(2j * np.pi * symbols / points)
    edge = ((1 + roll_off) / 2 - np.abs(np.fft.fftfreq(LENGTH)) * symbol_samples) / roll_off
    signal = np.fft.ifft(np.fft.fft(impulses) * np.sin(np.pi / 2 * np.clip(edge, 0, 1)))
    return signal / signal.std() * at_frequency(-0.2, LENGTH)


class Errors(NamedTuple):
    power_db: float
    peak_db: float
    bandwidth: float
    """As a fraction."""
    flagged: bool


def occupied_width(signal):
    reached = np.cumsum(np.fft.fftshift(abs(np.fft.fft(signal * scipy.signal.windows.tukey(len(signal), 0.05))) ** 2))
    return np.diff(np.searchsorted(reached / reached[-1], [0.005, 0.995]))[0] / len(signal)


def strongest(samples):
    return max(emitscope.analyze(samples, RATE), key=lambda found: found.snr_db + decibels(found.duration_s)).params


def errors(signal, in_band_snr_db, seed=7):
    """The SNR is over the occupied band."""
    signal = 0.1 * signal / np.mean(abs(signal[signal != 0]) ** 2) ** 0.5
    width = occupied_width(signal)
    params = strongest(signal + noise(LENGTH, seed) * 0.1 / (10 ** (in_band_snr_db / 10) * width) ** 0.5)
    return Errors(
        params["power_dbfs"] + 20,
        params["peak_dbfs"] - decibels(abs(signal).max() ** 2),
        params["occupied_bandwidth_hz"] / RATE / width - 1,
        bool(params.keys() & {"clipped", "past_band_edge"}),
    )
