"""Kinds of signal that the networks alone misname."""

import numpy as np
import pytest
import scipy.ndimage

import emitscope
from emitscope_tools.evaluation.generators.unseen import p4_code
from support.signals import RATE, at_frequency, labels, noise

LENGTH = 2**17
TIMES = np.arange(LENGTH)


def named(signal):
    return labels(emitscope.analyze(signal + noise(len(signal)), RATE))


def test_on_off_keying_whose_carrier_pulls_at_each_mark():
    marks = np.repeat(np.kron(np.random.default_rng(0).integers(0, 2, 256), [1, -1]) + np.tile([0, 1], 256), 128)
    since = TIMES[: len(marks)] - np.maximum.accumulate(TIMES[: len(marks)] * (marks == 0))
    samples = at_frequency(0.1 + 0.05 * np.exp(-since / 25), len(marks), 10) * marks + noise(len(marks))
    assert max(emitscope.analyze(samples, RATE), key=lambda found: found.snr_db).label == "pulse"


def test_a_polyphase_code_is_no_sweep():
    phases = np.resize(np.repeat(p4_code(36), 12), LENGTH)
    assert named(at_frequency(0.1, LENGTH, 2) * np.exp(2j * np.pi * phases)) == ["unknown"]


@pytest.mark.parametrize("rest", [0, 20_000])
def test_a_slow_hopper_from_its_first_dwell(rest):
    times, tones = np.arange(2**19), np.random.default_rng(0).permutation(np.linspace(-0.29, 0.31, 30))
    signal = at_frequency(tones[times // (20_000 + rest)], len(times), 3) * (times % (20_000 + rest) < 20_000)
    assert named(signal * (times >= 5 * (20_000 + rest))) == ["hop"]


def test_a_call_that_is_mostly_its_sub_audible_code():
    rng, length = np.random.default_rng(0), 2**20
    code = scipy.ndimage.uniform_filter1d(np.repeat(rng.choice([-5e-4, 5e-4], 300), 3720)[:length], 1000)
    speech = np.repeat(scipy.ndimage.gaussian_filter1d(rng.standard_normal(length // 16), 4), 16)
    speech *= 3e-3 / speech.std() * (abs(np.arange(length) - 630_000) < 130_000)
    assert named(at_frequency(0.1 + code + speech, length, 10)) == ["fm"]
