"""The waterfall's strips and the emitters' CWDs."""

import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from emitscope import Detection
from emitscope.analysis.framing import Span, frame_samples
from emitscope.analysis.transform import transform
from emitscope.monitor import pictures
from emitscope.monitor.pictures import STRIP_BINS, PictureRenderer, Pictures
from emitscope.protocol.levels import as_powers
from emitscope.samples import Tuning
from support.live import until
from support.signals import RATE, at_frequency, noise
from support.watching import FRAME, Watched, part

BLANK = {"rows": 1, "bins": STRIP_BINS, "levels": bytes(STRIP_BINS)}


def detection(label, start, stop, low, high, **params):
    return Detection(label, 1.0, start, stop, low * RATE, high * RATE, 0.0, params)


def span(length, real=False, rate=RATE, first=0):
    return Span("s", Tuning(rate, 0.0), real, 1, first, first, first + length, None)


@given(st.data(), st.sampled_from([1, 7, 600, 20_000]), st.booleans(), st.sampled_from([0, 1]))
def test_any_box_of_any_frame_can_be_drawn(data, length, real, scale):
    samples = noise(length) * np.float32(scale)
    start = data.draw(st.integers(0, length - 1))
    low, high = sorted(data.draw(st.floats(0 if real else -0.5, 0.5)) for _ in range(2))
    params = data.draw(st.sampled_from([{}, {"period_s": 3e-6}, {"period_s": 10.0}]))
    box = detection(
        data.draw(st.sampled_from(["lfm", "cw"])), start, data.draw(st.integers(start + 1, length)), low, high, **params
    )
    with warnings.catch_warnings(action="error"):
        drawn = PictureRenderer().render(span(length, real), transform(samples.real.copy() if real else samples), [box])
    ((_, thumbnail),) = drawn.thumbnails
    assert len(drawn.strip["levels"]) == drawn.strip["rows"] * STRIP_BINS > 0
    assert len(thumbnail["levels"]) == thumbnail["rows"] * thumbnail["bins"] > 0


def test_a_real_streams_strip_spans_half_the_rate_in_decibels_over_the_floor():
    samples = (noise(2**16) + at_frequency(0.125, 2**16, -10)).real.copy()
    levels = np.frombuffer(
        PictureRenderer().render(span(2**16, True), transform(samples), []).strip["levels"], np.uint8
    )
    decibels = levels.reshape(-1, STRIP_BINS).mean(axis=0) / 4 - 4
    assert decibels.argmax() == STRIP_BINS // 4
    assert np.median(decibels) == pytest.approx(0, abs=1)
    assert decibels.max() == pytest.approx(-10 + 10 * np.log10(STRIP_BINS / 1.5), abs=1)


def test_a_fast_streams_strip_covers_the_frame_and_keeps_the_noise_after_a_strong_burst():
    length = frame_samples(20e6)
    samples = noise(length)
    samples[10_000:100_000] += at_frequency(0.25, 90_000, 40)
    samples[-100_000:] += at_frequency(-0.25, 100_000, 0)
    levels = np.frombuffer(
        PictureRenderer().render(span(length, rate=20e6), transform(samples), []).strip["levels"], np.uint8
    )
    decibels = levels.reshape(-1, STRIP_BINS) / 4 - 4
    assert (decibels[:, STRIP_BINS // 4] > 10).tolist() == [False, False, False, True]
    assert decibels[0, 3 * STRIP_BINS // 4] > 50
    assert decibels[1:, 3 * STRIP_BINS // 4] == pytest.approx(0, abs=3)


def test_the_fine_spectrum_shows_a_wide_burst_when_it_was_on():
    samples = noise(2**18)
    samples[150_000:180_000] *= 10
    density = PictureRenderer().render(span(2**18), transform(samples), []).strip["density"]
    powers = as_powers(density["fine"], density["lowest_db"]).reshape(-1, density["fine_bins"]).mean(axis=1) * RATE
    assert (powers > 10).tolist() == [False, False, True, False]


def test_a_thumbnail_shows_its_own_channel_and_goes_to_its_own_emitter():
    samples = noise(2**18) + at_frequency(0.1, 2**18, 10) + at_frequency(0.101, 2**18, 10)
    parts = [detection("cw", 0, 2**18, centre - 1e-5, centre + 1e-5) for centre in (0.1, 0.101)]
    drawn = PictureRenderer().render(span(2**18), transform(samples), parts)
    for (_, thumbnail), centre_hz in zip(drawn.thumbnails, (100e3, 101e3), strict=True):
        brightest = np.frombuffer(thumbnail["levels"], np.uint8).reshape(-1, thumbnail["bins"]).mean(axis=0).argmax()
        edges_hz = thumbnail["freq_low_hz"], thumbnail["freq_high_hz"]
        assert np.interp(brightest + 0.5, (0, thumbnail["bins"]), edges_hz) == pytest.approx(centre_hz, abs=20)
    with Watched() as watched:
        watched.frame(part("cw", 100e3, 20), part("cw", 101e3, 20), pictures=drawn)

        def recorded():
            watched.monitor.answer({"request": "details", "emitter_id": 2})
            watched.collect()
            return [event["cwd"] for event in watched.of("details") if event["cwd"]]

        assert until(recorded)[0] == drawn.thumbnails[1][1]


def test_pictures_are_rationed_however_fast_the_frames_come(monkeypatch):
    monkeypatch.setattr(pictures, "THUMBNAILS_PER_S", 0)
    renderer, frame = PictureRenderer(), transform(noise(20_000))
    boxes = [detection("cw", 0, 20_000, low, low) for low in np.linspace(-0.4, 0.4, 30)]
    drawn = [renderer.render(span(20_000, rate=8e6, first=20_000 * number), frame, boxes) for number in range(100)]
    assert sum(each.strip is not None for each in drawn) == 7
    assert sum(len(each.thumbnails) for each in drawn) == pictures.THUMBNAILS_AT_ONCE


def test_a_strip_carries_the_boxes_and_gaps_of_the_frames_that_it_stands_for():
    with Watched() as watched:
        watched.frame(part("fsk2", 1e5, stop=5000))
        watched.sample += FRAME
        watched.frame(pictures=Pictures(BLANK))
    (strip,) = watched.waterfall
    assert (strip["stop_s"] - strip["start_s"], [box["emitter_id"] for box in strip["boxes"]]) == (0.75, [1])
    assert strip["gaps"] == [(strip["start_s"] + 0.25, strip["start_s"] + 0.5)]


def test_frames_that_bring_no_picture_repeat_the_last_strip_until_a_retune():
    with Watched() as watched:
        watched.frame(pictures=Pictures(BLANK))
        watched.frame()
        watched.epoch += 1
        watched.frame()
    first, second = watched.waterfall
    assert (second["levels"], second["start_s"]) == (BLANK["levels"], pytest.approx(first["stop_s"], abs=1e-6))


@pytest.mark.parametrize("real", [False, True])
def test_a_strips_densities_are_in_dbfs_however_strong_the_signal(real):
    samples = noise(2**18) * np.float32(1e-4) + at_frequency(0.1234, 2**18, -6)
    strip = PictureRenderer().render(span(2**18, real), transform(samples.real.copy() if real else samples), []).strip
    density, band_hz = strip["density"], RATE / (1 + real)
    for name in "rows", "fine":
        power = as_powers(density[name], density["lowest_db"]).mean() * band_hz
        assert 10 * np.log10(power) == pytest.approx(-6, abs=0.3)
    floor = np.median(as_powers(density["floor"], density["lowest_db"])) * band_hz
    assert 10 * np.log10(floor) == pytest.approx(-80, abs=1.5)
