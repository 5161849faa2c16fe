"""`analyze` and `classify`, with the shipped weights, on planted signals."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import emitscope
from emitscope.analysis.framing import TILE_SAMPLES
from emitscope_tools.simulator.air import random_scene
from emitscope_tools.simulator.draws import Draw
from support.signals import RATE, at_frequency, fsk, labels, noise, placed, pulse_train, sawtooth, sweep_and_train

LENGTH = 2**20


@pytest.mark.parametrize("real", [False, True])
def test_a_long_sweep_and_train_are_two_measured_detections(real):
    sweep, train = sorted(emitscope.analyze(sweep_and_train(real=real), RATE, 100e6), key=lambda found: found.label)
    assert (sweep.label, train.label) == ("lfm", "pulse")
    assert (sweep.freq_low_hz, sweep.freq_high_hz) == pytest.approx((100.1e6, 100.18e6), abs=6e3)
    assert train.params["carrier_hz"] == pytest.approx(100.35e6, abs=10)
    assert (train.params["period_s"], train.params["pulse_width_s"]) == pytest.approx((0.024, 0.009), rel=0.05)
    for found in sweep, train:
        assert found.stop_sample - found.start_sample > 0.97 * LENGTH
        assert found.snr_db == pytest.approx(0, abs=1)
        assert emitscope.Detection.from_dict(json.loads(json.dumps(found.to_dict()))) == found
        assert (found.start_s, found.duration_s) == (
            found.start_sample / RATE,
            (found.stop_sample - found.start_sample) / RATE,
        )


@pytest.mark.parametrize("snr_db", [-8, 10, 30])
@pytest.mark.parametrize("period", [500, 5000, 70_000, 300_000, LENGTH])
def test_a_sweep_is_one_detection_at_any_period(period, snr_db):
    (found,) = emitscope.analyze(noise(LENGTH) + sawtooth(LENGTH, -0.3, -0.1, period, snr_db), RATE)
    assert found.label == "lfm"
    assert (found.freq_low_hz, found.freq_high_hz) == pytest.approx((-300e3, -100e3), abs=25e3)


@pytest.mark.parametrize("snr_db", [-5, 10, 30])
@pytest.mark.parametrize(
    ("period", "width"), [(400, 100), (5000, 500), (40_000, 20_000), (50_000, 3000), (200_000, 20_000)]
)
def test_a_pulse_train_is_one_detection_at_any_period(period, width, snr_db):
    (found,) = emitscope.analyze(noise(LENGTH) + pulse_train(LENGTH, 0.2, period, width, snr_db), RATE)
    assert found.label == "pulse"
    assert found.start_sample < 1000
    assert found.stop_sample > LENGTH - period - 1000


@pytest.mark.parametrize("offset", [-9000, -6000, -3000, -500, 0])
def test_a_burst_on_the_cut_between_frames_is_one_detection(offset):
    start = TILE_SAMPLES + offset
    (found,) = emitscope.analyze(noise(2**19) + placed(fsk(6000, [0.1, 0.16], 50, 5), start, 2**19), RATE)
    assert found.label == "fsk2"
    assert (found.start_sample, found.stop_sample) == pytest.approx((start, start + 6000), abs=600)


def test_a_long_silence_ends_an_emission():
    packet = pulse_train(60_000, 0.2, 2000, 800, 10)
    found = emitscope.analyze(noise(LENGTH) + placed(packet, 100_000, LENGTH) + placed(packet, 300_000, LENGTH), RATE)
    assert labels(found) == ["pulse", "pulse"]


def test_overlapping_emitters_keep_their_own_labels():
    length = TILE_SAMPLES
    sine = at_frequency(0.2 + 0.05 * np.sin(2 * np.pi * np.arange(length) / 21_000), length, -8)
    samples = (
        noise(length) + sine + sawtooth(length, 0.15, 0.25, 18_000, -8) + pulse_train(length, 0.2, 20_000, 10_000, -8)
    )
    assert labels(emitscope.analyze(samples, RATE)) == ["fm_sin", "lfm", "pulse"]


@pytest.mark.parametrize("scale", [1e-60, 1e-20, 1e20, 1e60])
def test_scale_does_not_matter(scale):
    samples = sweep_and_train(2**17).astype(complex)
    for plain, scaled in zip(emitscope.analyze(samples, RATE), emitscope.analyze(samples * scale, RATE), strict=True):
        assert (scaled.label, scaled.snr_db) == (plain.label, pytest.approx(plain.snr_db, abs=0.01))


@pytest.mark.parametrize("level", [0.1, 1, 30])
def test_a_dc_line_is_not_reported_but_a_carrier_beside_it_is(level):
    (found,) = emitscope.analyze(noise(2**19) + level + at_frequency(0.03, 2**19), RATE)
    assert (found.label, found.params["carrier_hz"]) == ("cw", pytest.approx(30e3, abs=5))


def test_signals_at_dc_are_reported():
    length = TILE_SAMPLES
    assert labels(emitscope.analyze(noise(length) + pulse_train(length, 0, 9000, 3000, 10), RATE)) == ["pulse"]
    assert labels(emitscope.analyze(noise(length) + placed(at_frequency(0, 40_000, 10), 90_000, length), RATE)) == [
        "cw"
    ]


def test_a_short_input_works():
    assert labels(emitscope.analyze(noise(5000) + placed(fsk(3000, [-0.1, 0.0], 40, 15), 1000, 5000), RATE)) == ["fsk2"]


@pytest.mark.parametrize("length", [0, 1, 2, 100, 513, 5000, TILE_SAMPLES + 1])
def test_nothing_is_found_in_nothing(length):
    for samples in (
        noise(length),
        noise(length).real,
        np.zeros(length),
        np.zeros(length, complex),
        np.ones(length, complex),
        np.full(length, -0.3),
        np.full(length, 0.3 + 0.7j),
    ):
        assert emitscope.analyze(samples, RATE) == []


@pytest.mark.parametrize(
    ("samples", "rate", "cause"),
    [
        (np.zeros((2, 100)), RATE, "one-dimensional"),
        (np.r_[np.zeros(300_000), np.nan], RATE, "sample 300000 is NaN"),
        (["a"], RATE, "numbers"),
        (np.zeros(10), 0, "sample_rate"),
        (np.zeros(10), np.inf, "sample_rate"),
        (np.zeros(10), "fast", "sample_rate"),
    ],
)
def test_bad_input_is_named(samples, rate, cause):
    with pytest.raises(ValueError, match=cause):
        emitscope.analyze(samples, rate)


@pytest.mark.parametrize("real", [False, True])
@pytest.mark.parametrize("length", [200, 512, 513, 1000, 3000, 40_000, 600_000])
def test_classify_takes_pulses_of_any_length(length, real):
    symbol = max(min(length // 12, 200), 16)
    chips = np.array([1, 1, 1, 1, 1, -1, -1, 1, 1, -1, 1, -1, 1])[
        (np.arange(length) / min(length / 13, 400)).astype(int) % 13
    ]
    pulses = {
        "cw": at_frequency(0.2, length),
        "lfm": sawtooth(length, 0.15, 0.3, length),
        "fsk2": fsk(length, [0.15, 0.3], symbol),
        "bpsk": at_frequency(0.2, length) * chips,
    }
    noisy = [pulse + 0.3 * noise(length) for pulse in pulses.values()]
    assert [answer.label for answer in emitscope.classify([x.real if real else x for x in noisy], RATE)] == list(pulses)


def test_classify_keeps_to_the_labels_given():
    (answer,) = emitscope.classify([at_frequency(0.2, 400) + 0.1 * noise(400)], RATE, labels=["lfm", "fsk4"])
    assert answer.label in ("lfm", "fsk4")
    assert 0.5 <= answer.confidence <= 1
    assert emitscope.classify([], RATE) == []


@pytest.mark.parametrize(
    ("pulses", "allowed", "cause"),
    [([noise(9)], ["morse"], "morse"), ([noise(9), []], None, "pulse 1 is empty"), (noise(9), None, "goes in a list")],
)
def test_classify_names_bad_input(pulses, allowed, cause):
    with pytest.raises(ValueError, match=cause):
        emitscope.classify(pulses, RATE, allowed)


@given(st.integers(0, 10**6), st.integers(1, 40_000), st.booleans(), st.booleans())
def test_any_scene_gives_well_formed_detections(seed, length, real, hard_limited):
    samples = random_scene(Draw(seed), 40_000, real).render()[:length]
    for found in emitscope.analyze(np.sign(samples) if hard_limited else samples, 1.0):
        json.dumps(found.to_dict(), allow_nan=False)
        assert 0 <= found.start_sample < found.stop_sample <= length
        assert (0 if real else -0.5) <= found.freq_low_hz < found.freq_high_hz <= 0.5
        assert 0 < found.confidence <= 1


@pytest.mark.parametrize("frequency", [-0.4999, 0.4996, 0.4999])
def test_a_carrier_at_the_edge_of_the_band_has_a_band(frequency):
    found = emitscope.analyze(noise(2**16) + at_frequency(frequency, 2**16), 1.0)
    assert found
    assert all(-0.5 <= each.freq_low_hz < each.freq_high_hz <= 0.5 for each in found)


def test_a_strong_clipped_burst_is_one_detection():
    clean = noise(2**17) + placed(pulse_train(60_000, 0.11, 600, 250, 30), 30_000, 2**17)
    clipped = np.clip(clean.view(np.float32), -15, 15).view(np.complex64)
    (found,) = emitscope.analyze(clipped, RATE)
    assert (found.label, found.params["carrier_hz"]) == ("pulse", pytest.approx(110e3, abs=2e3))


def test_two_distant_trains_are_not_one_signals_tones():
    trains = pulse_train(2**18, 0.1, 6000, 3000, 10) + pulse_train(2**18, 0.3, 7700, 3500, 10)
    assert labels(emitscope.analyze(noise(2**18) + trains, RATE)) == ["pulse", "pulse"]


@pytest.mark.parametrize("snr_db", [15, 25])
def test_a_packet_is_found_on_top_of_a_steady_wide_signal(snr_db):
    wide = np.fft.ifft(np.fft.fft(noise(2**18, 1)) * (np.abs(np.fft.fftfreq(2**18) - 0.2) < 0.12)) * 5
    packet = placed(fsk(20_000, [0.19, 0.21], 60, snr_db), 90_000, 2**18)
    steady, found = emitscope.analyze(noise(2**18) + wide + packet, RATE)
    assert (steady.start_sample, steady.stop_sample) == (0, 2**18)
    assert (found.label, found.start_sample) == ("fsk2", pytest.approx(90_000, abs=1000))
