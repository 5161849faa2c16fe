"""The busy bands are what their truth says, and made-up answers to them get the score that they should."""

import json
from dataclasses import replace
from itertools import count

import numpy as np
import pytest
import scipy.fft

from emitscope import Detection
from emitscope_tools.evaluation import EVALUATION_STREAM, bands
from emitscope_tools.evaluation.figures import NOTHING
from emitscope_tools.evaluation.generators.bands.catalogue import BUSY_BANDS, backdrop, band_scene
from emitscope_tools.playback.catalogue import named_scene
from emitscope_tools.simulator import analogue, audio, digital
from emitscope_tools.simulator.backdrop import Transmission
from emitscope_tools.simulator.draws import Draw
from emitscope_tools.simulator.irregular import jittered
from emitscope_tools.simulator.radar import RADAR_LABELS
from support.commands import printed


def short(name, real=False):
    return backdrop(BUSY_BANDS[name]._replace(duration_s=BUSY_BANDS[name].duration_s / 4), Draw(1), real)


def line_hz(series, rate_hz, low_hz, high_hz):
    frequency_hz = scipy.fft.rfftfreq(len(series), 1 / rate_hz)
    inside = (frequency_hz > low_hz) & (frequency_hz < high_hz)
    return frequency_hz[np.argmax(np.abs(scipy.fft.rfft(series)) * inside)]


@pytest.mark.parametrize(("name", "real"), [*((name, False) for name in BUSY_BANDS), ("channels", True)])
def test_signals_are_where_when_and_as_strong_as_their_truth_says(name, real):
    whole = short(name, real)
    for signal in {signal.label: signal for signal in whole.signals}.values():
        alone = replace(whole, signals=[signal])
        truths, power = alone.truths(len(alone.samples)), np.abs(alone.samples).astype(float) ** 2
        assert sum(power[int(truth.start) : int(truth.stop)].sum() for truth in truths) > 0.98 * power.sum()
        spectrum, frequency = np.abs(scipy.fft.fft(alone.samples)) ** 2, scipy.fft.fftfreq(len(power))
        frequency, margin = np.abs(frequency) if real else frequency, 0.02 * (truths[0].high - truths[0].low)
        inside = (frequency >= truths[0].low - margin) & (frequency <= truths[0].high + margin)
        assert spectrum[inside].sum() > 0.85 * spectrum.sum()
        if signal.label not in ("pulse", "ssb"):  # whose silences are their own
            duty = np.count_nonzero(signal.samples) / len(signal.samples)
            assert 10 * np.log10(power.mean() / duty) == pytest.approx(signal.snr_db, abs=0.7)


def test_a_band_is_seeded_repeats_and_is_the_same_however_it_is_cut():
    scene = named_scene("jammers", 5_000_000, 3, False, snr_db=7)
    lap, again = scene.backdrop.length, named_scene("jammers", 5_000_000, 3, False, snr_db=7)
    parts = [again.render(lap - 500, 300), again.render(lap - 200, 700)]
    np.testing.assert_array_equal(scene.render(lap - 500, 1000), np.concatenate(parts))
    assert {truth.snr_db for truth in scene.truths()} == {7}
    assert [(truth.start, truth.stop) for truth in scene.truths() if truth.label == "hop"] == [(0, 5_000_000)]


def test_simulate_writes_a_band_at_its_own_tuning(tmp_path, capsys):
    printed(capsys, "simulate", "satellite", "--sigmf", tmp_path / "s", "--samples", 50_000, "--format", "ci16_le")
    meta = json.loads((tmp_path / "s.sigmf-meta").read_text())
    assert (meta["global"]["core:sample_rate"], meta["captures"][0]["core:frequency"]) == (40e6, 1200e6)
    assert len(meta["annotations"]) > 8
    assert 1000 < np.abs(np.fromfile(tmp_path / "s.sigmf-data", np.int16)).max() < 32_767


def test_a_stereo_station_carries_its_pilot():
    samples = analogue.broadcast_fm(Draw(0), 48_000, 480e3, loudness=0.5)
    assert line_hz(np.angle(samples[1:] * samples[:-1].conj()), 480e3, 16e3, 22e3) == pytest.approx(19e3, abs=20)


def test_speech_keeps_to_its_band_and_its_side():
    spectrum = np.abs(scipy.fft.fft(audio.speech(Draw(0), 32_000, 16e3))) ** 2
    assert spectrum[2 * 150 : 2 * 3300].sum() > 0.99 * spectrum.sum()


@pytest.mark.parametrize("order", [16, 32, 64, 128, 256])
def test_qam_has_its_points_and_its_symbol_rate(order):
    points = digital.qam_points(order)
    assert len(set(points.tolist())) == order
    assert abs(points.mean()) < 1e-6
    samples = digital.linear(Draw(0), 40_000, 1e6, 230e3, points, 0.35)
    assert line_hz(np.abs(samples) ** 2, 1e6, 50e3, 450e3) == pytest.approx(230e3, rel=1e-3)


@pytest.mark.parametrize("label", RADAR_LABELS)
def test_an_irregular_emitter_keeps_to_its_band_but_does_not_repeat(label):
    emitter = jittered(Draw(2), label, 2**16, 5000, 0.1)
    samples, (low, high) = emitter.render(0, 2**16)[1], emitter.band()
    spectrum, frequency = np.abs(scipy.fft.fft(samples)) ** 2, scipy.fft.fftfreq(len(samples))
    assert spectrum[(frequency >= low - 1e-3) & (frequency <= high + 1e-3)].sum() > 0.85 * spectrum.sum()
    likeness = np.abs(scipy.fft.ifft(np.abs(scipy.fft.fft(samples - samples.mean())) ** 2))
    assert likeness[4000:6000].max() < 0.85 * likeness[0]


def test_the_truth_itself_scores_full_marks():
    scenes = count()

    def oracle(samples, rate_hz):
        signals = band_scene("ism", Draw(EVALUATION_STREAM, 0, next(scenes))).backdrop.signals
        return [
            Detection(each.label, 1.0, start, stop, *each.band_hz, each.snr_db, each.params)
            for each in signals
            for start, stop in np.rint(each.spans_s * rate_hz).astype(int).tolist()
        ]

    figures = {name: figure.value for name, figure in bands.score(oracle, 1, names=["ism"]).figures.items()}
    assert figures == {"found": 1, "named": 1, "measured": 1, "extra": 0, "pieces": 1, "calibration_error": 0}


def test_nothing_reported_scores_nothing():
    figures = bands.score(lambda samples, rate_hz: [], 1, names=["jammers"]).figures
    assert {name: figure.value for name, figure in figures.items()} == dict.fromkeys(
        ("found", "named", "measured", "extra"), 0
    )


@pytest.mark.parametrize(
    ("answers", "answer", "pieces"),
    [
        ([("qpsk", 0, 1000, 100, 200)], "qpsk", 1),
        ([("qpsk", 0, 300, 100, 200), ("qam", 300, 900, 110, 190)], "qam", 2),
        ([("qpsk", 0, 400, 100, 200), ("qpsk", 0, 400, 100, 200)], NOTHING, 2),
        ([("qpsk", 0, 1000, 145, 155)], NOTHING, 0),
        ([("qpsk", 0, 1000, 0, 300)], NOTHING, 0),
        ([("qpsk", 0, 1000, 160, 260)], NOTHING, 0),
        ([("qpsk", 1000, 2000, 100, 200)], NOTHING, 0),
    ],
)
def test_what_belongs_to_a_signal(answers, answer, pieces):
    signal = Transmission("qpsk", np.ones(1), 150, (100, 200), 10, np.array([[0, 1.0]]), {"symbol_rate_hz": 80})
    detections = [Detection(label, 0.9, *box, 11.5, {"symbol_rate_hz": 83}) for label, *box in answers]
    (outcome,) = bands.outcomes([signal], detections, 1000)
    assert (outcome.answer, len(outcome.pieces)) == (answer, pieces)
    assert outcome.checks == {"symbol_rate_hz": False, "snr_db": bool(pieces)}
