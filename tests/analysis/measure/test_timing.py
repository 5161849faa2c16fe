"""A train's period, width, intervals and scan period, and the sorting of interleaved trains."""

from collections import Counter

import numpy as np
import pytest
import scipy.fft
import scipy.ndimage

from emitscope.analysis.measure.antenna_scan import MOST_POINTS, BeamPattern
from emitscope.analysis.measure.deinterleave import deinterleave
from emitscope.analysis.measure.intervals import pulse_timing
from emitscope.analysis.measure.timing import folded_timing, train_timing
from emitscope.dsp.arrays import runs
from support.modulations import (
    held,
    log_uniform,
    outcome,
    white,
)


def test_a_train_is_folded_out_of_the_noise():
    pulses = np.arange(30_000) / 211.3 % 1 < 0.2
    samples = (pulses * 0.8 + white(np.random.default_rng(0), 30_000)).astype(np.complex64)
    found = folded_timing(samples, 1.0, 1.0)
    assert found == {"period": pytest.approx(211.3, rel=0.002), "pulse_width": pytest.approx(42.3, rel=0.15)}


def test_a_constant_envelope_or_keyed_data_or_noise_has_no_folded_timing():
    rng = np.random.default_rng(0)
    assert folded_timing(np.full(4000, 0.3, np.complex64), 1e-9, 0.4) == {}
    assert folded_timing(white(rng, 4000).astype(np.complex64), 1.0, 1.0) == {}
    for symbol in ([1], [1, 0]):
        data = held(np.kron(rng.integers(0, 2, 200), symbol), 20)
        assert folded_timing((data + 0.05 * white(rng, len(data))).astype(np.complex64), 0.0025, 1.0) == {}


def test_a_train_under_the_stated_noise_floor_has_no_folded_timing():
    train = (np.arange(4000) % 100 < 30).astype(np.complex64)
    assert folded_timing(train, 10.0, 0.4) == {}
    assert folded_timing(train, 1e-5, 0.4)["period"] == pytest.approx(100, rel=0.01)


def planted_train(rng, kind):
    """Starts, stops, and the truth."""
    count, period = int(log_uniform(rng, 30, 2000)), log_uniform(rng, 200, 100_000)
    width = max(period * log_uniform(rng, 0.001, 0.15), 10)
    intervals = np.full(count, period)
    if kind == "staggered":
        cycle = 1 + rng.uniform(0.03, 0.3) * rng.permutation(np.linspace(-1, 1, rng.integers(2, 8)))
        intervals *= np.resize(cycle, count)
    elif kind == "jittered":
        intervals *= 1 + rng.uniform(0.02, 0.25) * rng.uniform(-1, 1, count)
        period = intervals.mean()
    starts = np.cumsum(intervals)
    kept = rng.random(count) > {"fading": 0.4, "staggered": 0.03, "jittered": 0.03}.get(kind, 0)
    if kind == "scanning":
        kept = np.arange(count) % (count // 3) < max(count // 30, 5)
    starts, widths = starts[kept], np.full(kept.sum(), width)
    if kind == "foreign":
        others = rng.choice(starts, count // 15, replace=False) + period * rng.uniform(0.2, 0.5, count // 15)
        starts, widths = np.r_[starts, others], np.r_[widths, width * rng.uniform(0.3, 3, len(others))]
    order = starts.argsort()
    starts, stops = (each[order] + 0.04 * width * rng.standard_normal(len(order)) for each in (starts, starts + widths))
    starts[0] += width * rng.uniform(0, 0.8)
    stops[-1] -= width * rng.uniform(0, 0.25)
    return starts, stops, {"period": period, "pulse_width": width}


TRAINS = ["regular", "fading", "scanning", "foreign", "staggered", "jittered"]


@pytest.mark.parametrize("kind", TRAINS)
def test_a_train_is_timed(kind):
    trains = [planted_train(np.random.default_rng(seed), kind) for seed in range(60)]
    counts = Counter(outcome(train_timing(starts, stops), truth) for starts, stops, truth in trains)
    assert counts["right"] >= 57
    assert counts["wrong"] <= 1


KEYINGS = {
    "morse": lambda rng: np.concatenate([[1] * rng.choice([1, 3]) + [0] * rng.choice([1, 1, 3, 7]) for _ in range(80)]),
    "plain": lambda rng: rng.integers(0, 2, 300),
    "manchester": lambda rng: np.concatenate([[bit, 1 - bit] for bit in rng.integers(0, 2, 150)]),
    "pulse width": lambda rng: np.concatenate([[1, bit, 0] for bit in rng.integers(0, 2, 100)]),
    "pulse position": lambda rng: np.concatenate([[1] + [0] * rng.choice([2, 4]) for _ in range(100)]),
}


@pytest.mark.parametrize("keying", KEYINGS)
def test_keyed_data_has_no_timing(keying):
    for seed in range(10):
        starts, stops = 50 * runs(KEYINGS[keying](np.random.default_rng(seed)) > 0).T
        assert train_timing(starts, stops) == {}


def test_pulses_at_random_and_a_pair_have_a_width_but_no_period():
    starts = np.cumsum(20 + np.random.default_rng(0).exponential(1000, 100))
    assert (
        train_timing(starts, starts + 10)
        == train_timing(starts[:2], starts[:2] + 10)
        == {"pulse_width": pytest.approx(10)}
    )


def pulses_at(starts, rng, width=20.0, power=1.0):
    """With the errors of 20 dB in band."""
    errors = rng.standard_normal((3, len(starts)))
    columns = starts + 0.03 * width * errors[0], width * (1 + 0.04 * errors[1]), power * (1 + 0.1 * errors[2])
    return np.column_stack([*columns, np.full(len(starts), 0.3)])


def planted_starts(rng, kind, stop):
    period = log_uniform(rng, 2000, 5000)
    levels = period * (1 + rng.permutation(np.linspace(-1, 1, rng.integers(2, 6))) * rng.uniform(0.04, 0.3))
    intervals = {"regular": [period], "staggered": levels, "jittered": period * rng.uniform(0.9, 1.1, 999)}[kind]
    starts = rng.uniform(0, period) + np.cumsum(np.resize(intervals, 999))
    return starts[starts < stop], np.sort(intervals)


@pytest.mark.parametrize("kind", ["regular", "staggered", "jittered"])
def test_intervals_are_measured_though_pulses_are_missing(kind):
    for seed in range(30):
        rng = np.random.default_rng(seed)
        starts, intervals = planted_starts(rng, kind, 1e6)
        pulses = pulses_at(starts[rng.random(len(starts)) > 0.04], rng)
        timing = pulse_timing(pulses, chirped=False)
        assert timing["intervals"] == pytest.approx(intervals[[0, -1]] if kind == "jittered" else intervals, rel=0.01)
        assert ("jitter" in timing) == (kind == "jittered")
        assert not deinterleave(pulses)


@pytest.mark.parametrize(
    ("kinds", "width", "power"),
    [
        (("regular", "regular"), 20, 1),
        (("regular", "staggered"), 20, 1),
        (("regular", "jittered"), 20, 1),
        (("jittered", "jittered"), 40, 1),
        (("jittered", "staggered"), 20, 4),
    ],
)
def test_two_trains_are_parted(kinds, width, power):
    parted = 0
    for seed in range(20):
        rng = np.random.default_rng(seed)
        one, other = (planted_starts(rng, kind, 2e5)[0] for kind in kinds)
        pulses = np.concatenate([pulses_at(one, rng), pulses_at(other, rng, width, power)])
        order = pulses[:, 0].argsort()
        fractions = sorted(np.mean(order[train] < len(one)) for train in deinterleave(pulses[order]))
        parted += fractions == pytest.approx([0, 1], abs=0.05)
    assert parted >= 17  # a few have periods that are alike, or in a whole ratio


@pytest.mark.parametrize("keying", [*KEYINGS, "random"])
def test_keyed_data_is_not_parted_into_trains(keying):
    for seed in range(20):
        rng = np.random.default_rng(seed)
        starts, stops = 50.0 * runs(KEYINGS.get(keying, lambda rng: rng.random(5000) < 0.03)(rng) > 0).T
        assert not deinterleave(pulses_at(starts, rng, stops - starts))


@pytest.mark.parametrize("turns", [1, 2, 40])
def test_a_scan_period_is_measured_in_bounded_memory(turns):
    rng, beam, starts = np.random.default_rng(0), BeamPattern(), np.arange(0, turns * 4e6, 1000.0)
    pulses = pulses_at(starts, rng, power=np.sinc(((starts + 5e5) % 4e6 - 2e6) / 5e4) ** 2 + 1e-3)
    for part in np.array_split(pulses, 20 * turns):
        beam.add(part)
    assert beam.period() == (pytest.approx(4e6, rel=0.002) if turns > 1 else None)
    assert len(beam.powers) <= MOST_POINTS


def test_a_fading_train_has_no_scan_period():
    for seed in range(20):
        rng, beam = np.random.default_rng(seed), BeamPattern()
        fading = abs(scipy.ndimage.gaussian_filter1d(white(rng, 2000), 60)) ** 2
        beam.add(pulses_at(np.arange(2000) * 1000.0, rng, power=fading))
        assert beam.period() is None
