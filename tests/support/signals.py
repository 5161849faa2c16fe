"""Planted signals, written from their definitions and not with the simulator."""

import numpy as np

RATE = 1e6


def noise(length, seed=0):
    return (np.random.default_rng(seed).standard_normal(2 * length).view(complex) / 2**0.5).astype(np.complex64)


def at_frequency(frequency, length, snr_db=0.0):
    """``frequency`` is one number, or one for each sample."""
    cycles = np.cumsum(np.broadcast_to(frequency, length))
    return (10 ** (snr_db / 20) * np.exp(2j * np.pi * cycles)).astype(np.complex64)


def sawtooth(length, low, high, period, snr_db=0.0):
    return at_frequency(low + (high - low) * (np.arange(length) / period % 1), length, snr_db)


def pulse_train(length, frequency, period, width, snr_db=0.0):
    return at_frequency(frequency, length, snr_db) * (np.arange(length) % period < width)


def fsk(length, tones, symbol_length, snr_db=0.0, seed=0):
    symbols = np.random.default_rng(seed).choice(tones, length // symbol_length + 1)
    return at_frequency(np.repeat(symbols, symbol_length)[:length], length, snr_db)


def placed(signal, start, length):
    return np.pad(signal, (start, length - start - len(signal)))


def sweep_and_train(length=2**20, real=False):
    signal = sawtooth(length, 0.1, 0.18, 30_000) + pulse_train(length, 0.35, 24_000, 9000) + noise(length)
    return signal.real.copy() if real else signal


def labels(detections):
    return sorted(detection.label for detection in detections)
