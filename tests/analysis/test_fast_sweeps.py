import numpy as np
import pytest
import scipy.signal

import emitscope
from emitscope.analysis.propose.fast_sweeps import fast_sweep
from emitscope.analysis.transform import transform
from support.signals import RATE, at_frequency, fsk, noise, pulse_train, sawtooth

LENGTH = 2**19
PATHS = {
    "lfm": lambda phase: phase - 0.5,
    "fm_tri": lambda phase: abs(2 * phase - 1) - 0.5,
    "fm_sin": lambda phase: np.cos(2 * np.pi * phase) / 2,
}


def jammer(label, period, span, snr_db, on=(0, 1)):
    """Behind the receiver's filter, so a sweep that is wider than the band leaves it."""
    times = np.arange(2 * LENGTH) / 2
    wide = at_frequency(span / 2 * PATHS[label](times / period % 1), len(times), snr_db)
    return scipy.signal.resample(wide * (times >= on[0] * LENGTH) * (times < on[1] * LENGTH), LENGTH)


@pytest.mark.parametrize(
    ("label", "period", "span", "snr_db", "on"),
    [
        ("lfm", 137.3, 0.6, 12, (0, 1)),
        ("lfm", 612.7, 1.5, 8, (0.3, 1)),
        ("lfm", 288.1, -0.8, -5, (0, 0.7)),
        ("fm_tri", 401.9, 0.7, 10, (0, 1)),
        ("fm_sin", 850.2, 0.5, 5, (0, 1)),
    ],
)
def test_a_jammer_is_one_emission_and_a_carrier_under_it_another(label, period, span, snr_db, on):
    samples = jammer(label, period, span, snr_db, on) + at_frequency(0.1234, LENGTH, -8) + noise(LENGTH)
    carrier, sweep = sorted(emitscope.analyze(samples, RATE), key=lambda each: each.freq_high_hz - each.freq_low_hz)
    assert (carrier.label, sweep.label) == ("cw", label)
    assert sweep.params["period_s"] * RATE == pytest.approx(period, rel=1e-3)
    assert np.array([sweep.start_sample, sweep.stop_sample]) / LENGTH == pytest.approx(on, abs=0.02)
    if abs(span) < 1:
        assert sweep.params["sweep_hz"] / RATE == pytest.approx(abs(span), rel=0.05)
        assert sweep.snr_db == pytest.approx(snr_db, abs=2)


def test_what_jitter_spreads_between_the_lines_is_the_jammers_own():
    wander = np.exp(0.5j * np.repeat(np.random.default_rng(1).standard_normal(LENGTH // 512), 512))
    found = emitscope.analyze(jammer("lfm", 512, 0.9, 18) * wander + noise(LENGTH), RATE)
    assert [each.label for each in found] == ["lfm"]


@pytest.mark.parametrize(
    "signal",
    [
        pulse_train(LENGTH, 0.1, 300, 5, 30),
        sum(at_frequency(each, LENGTH, 0) * np.exp(1j * turn) for each, turn in zip(
            np.arange(-40, 40) / 100, np.random.default_rng(0).uniform(0, 7, 80), strict=True)),
        np.resize(fsk(600, [-0.3, -0.1, 0.1, 0.3], 30, 20), LENGTH),
        sawtooth(LENGTH, -0.2, 0.2, 200, 20) * (np.arange(LENGTH) % 1000 < 200),
    ],
    ids=["pulses", "carriers", "a repeated word", "a radar's chirps"],
)  # fmt: skip
def test_other_combs_are_not_taken_for_one(signal):
    assert fast_sweep(transform((signal + noise(LENGTH)).astype(np.complex64))) is None
