"""Signals for the tests of single steps, and those steps' inputs."""

import numpy as np

from emitscope.analysis.propose.bursts import batch_bursts
from emitscope.analysis.propose.channels import channels
from emitscope.analysis.transform import transform
from support.signals import at_frequency, noise

LENGTH, RATE = 2**18, 2e6


def band_of_noise(centre, width, in_band_db, length=LENGTH, seed=1):
    inside = np.abs(np.fft.fftfreq(length) - centre) < width / 2
    return np.fft.ifft(np.fft.fft(noise(length, seed)) * inside) * 10 ** (in_band_db / 20)


def shaped_qpsk(centre, symbol_samples, snr_db, length=LENGTH, seed=1, roll_off=0.3):
    impulses = np.zeros(length, complex)
    impulses[::symbol_samples] = 1j ** np.random.default_rng(seed).integers(0, 4, len(impulses[::symbol_samples]))
    edge = ((1 + roll_off) / 2 - np.abs(np.fft.fftfreq(length)) * symbol_samples) / roll_off
    shaped = np.fft.ifft(np.fft.fft(impulses) * np.sin(np.pi / 2 * np.clip(edge, 0, 1)))
    return shaped / shaped.std() * at_frequency(centre, length, snr_db)


def filtered(samples, response_db):
    gains = 10 ** (response_db(np.fft.fftfreq(len(samples))) / 20)
    return np.fft.ifft(np.fft.fft(samples) * gains).astype(np.complex64)


def frame_of(*signals, length=LENGTH):
    return transform((noise(length) + sum(signals)).astype(np.complex64))


def surveyed(*signals, rate=RATE):
    return sorted(channels(frame_of(*signals), rate), key=lambda each: each.centre)


def bursts(frame, steady):
    return batch_bursts([frame], [steady])[0]


def decibels(ratio):
    return 10 * np.log10(ratio)
