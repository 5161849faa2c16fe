"""Frames in which nothing changes are held, and whatever the whole analysis would report ends the hold."""

from functools import cache

import numpy as np
import pytest

from emitscope.analysis import stream_analysis
from emitscope.analysis.analyzer import Analyzer
from emitscope.analysis.framing import OVERLAP_SAMPLES, TILE_SAMPLES, Frame, Span
from emitscope.analysis.offline import Faults, findings, frames
from emitscope.analysis.stream_analysis import StreamAnalysis
from emitscope.samples import Chunk, Tuning
from emitscope_engines.device import CPU
from support.planted import band_of_noise
from support.signals import RATE, at_frequency, fsk, labels, noise, placed, pulse_train, sawtooth

STEP = TILE_SAMPLES - OVERLAP_SAMPLES
ARMED = 3
"""Frames: one more look to name the emissions, and two for the mask."""
LENGTH = (ARMED + 3) * STEP + OVERLAP_SAMPLES
TIME = np.arange(TILE_SAMPLES)


@cache
def parts():
    return noise(LENGTH), fsk(LENGTH, [0.1, 0.12], 100, 20), at_frequency(-0.2, LENGTH, -20)


@pytest.fixture(scope="module")
def analyzer():
    return Analyzer(CPU)


def analysed(analyzer, samples):
    stream, faults = StreamAnalysis(analyzer.namer), Faults()
    whole = frames([Chunk("", samples.astype(np.complex64), Tuning(RATE, 0), 0)], faults)
    return stream, [found for _, found in findings(analyzer, stream, whole, faults)]


@pytest.fixture(scope="module")
def armed(analyzer):
    return analysed(analyzer, sum(parts())[: ARMED * STEP + OVERLAP_SAMPLES])[0]


def next_frame(analyzer, change):
    first = ARMED * STEP
    samples = change(*(each[first : first + TILE_SAMPLES] for each in parts())).astype(np.complex64)
    span = Span("", Tuning(RATE, 0), False, 1, first, first + OVERLAP_SAMPLES, first + TILE_SAMPLES, None)
    return analyzer.begin(Frame(span, samples))


def burst(signal):
    return placed(signal, 100_000, TILE_SAMPLES)


NEWCOMERS = {
    "a channel of 1/10,000 of the rate, at 10 dB": lambda: fsk(TILE_SAMPLES, [0.3, 0.30005], 20_000, -30),
    "a carrier beside a known one": lambda: at_frequency(-0.197, TILE_SAMPLES, -28),
    "a carrier as strong as a known signal, within it": lambda: at_frequency(0.11, TILE_SAMPLES, 20),
    "one pulse of ten samples, 13 dB under a steady signal": lambda: burst(at_frequency(-0.4, 10, 9)),
    "a burst of 500 samples at 12 dB": lambda: burst(fsk(500, [0.3, 0.31], 100, -5)),
    "a narrow burst of 8,000 samples at 12 dB": lambda: burst(at_frequency(0.3, 8000, -21)),
    "a burst long enough to lift the mean spectrum": lambda: burst(band_of_noise(0.3, 0.05, 10)[:13_000]),
    "a wide rise of 3 dB": lambda: band_of_noise(0.33, 0.15, 0),
    "a sweep 18 dB under the noise": lambda: sawtooth(TILE_SAMPLES, 0.25, 0.4, 20_000, -18),
}
CHANGES = {
    "a signal stops for the last tenth": lambda noise, strong, weak: noise + strong * (TIME < 235_000) + weak,
    "a weak carrier pauses": lambda noise, strong, weak: noise + strong + weak * (abs(TIME - 90_000) > 15_000),
    "a carrier moves": lambda noise, strong, weak: noise + strong + weak * np.exp(2j * np.pi * 1e-3 * TIME),
    "the receiver's gain falls": lambda *all_parts: sum(all_parts) / 2,
}


@pytest.mark.parametrize("name", NEWCOMERS)
def test_a_newcomer_fails_the_mask(analyzer, armed, name):
    assert not armed.holds(next_frame(analyzer, lambda *steady: sum(steady) + NEWCOMERS[name]()))


@pytest.mark.parametrize("name", CHANGES)
def test_a_change_fails_the_mask(analyzer, armed, name):
    assert not armed.holds(next_frame(analyzer, CHANGES[name]))


def test_an_unchanged_frame_passes(analyzer, armed):
    assert armed.holds(next_frame(analyzer, lambda *steady: sum(steady)))


def test_held_frames_give_what_analysing_them_would(analyzer, monkeypatch):
    floor, strong, weak = parts()
    packet = placed(fsk(3000, [-0.4, -0.38], 30, 10), (ARMED + 1) * STEP + 50_000, LENGTH)
    samples = floor + strong * np.linspace(1, 1.12, LENGTH) + weak + packet
    stream, found = analysed(analyzer, samples)
    assert [each.held for each in found[ARMED:]] == [True, False, True]
    monkeypatch.setattr(stream_analysis, "MASK_LIFE_S", 0)
    twin, expected = analysed(analyzer, samples)
    assert not any(each.held for each in expected)
    pairs = [(one.detections, other.detections) for one, other in zip(found, expected, strict=True)]
    for detections, twins in *pairs, (stream.finish().ended, twin.finish().ended):
        assert labels(detections) == labels(twins)
        for one, other in zip(
            *(sorted(each, key=lambda d: d.emission_id) for each in (detections, twins)), strict=True
        ):
            assert (one.start_sample, one.stop_sample) == pytest.approx((other.start_sample, other.stop_sample), abs=64)
            assert one.params["power_dbfs"] == pytest.approx(other.params["power_dbfs"], abs=0.2)
            assert one.snr_db == pytest.approx(other.snr_db, abs=0.3)


@pytest.mark.parametrize("signal", [0, pulse_train(LENGTH, 0.3, 10_000, 1000)], ids=["empty", "train"])
def test_no_mask_is_made_that_would_lose_faint_sweeps_or_single_pulses(analyzer, signal):
    assert not any(each.held for each in analysed(analyzer, (parts()[0] + signal)[: LENGTH - 2 * STEP])[1])
