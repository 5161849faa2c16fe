"""The waterfall's strips and the emitters' CWDs."""

import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from emitscope.analysis.framing import Span
from emitscope.analysis.pieces import Piece
from emitscope.dsp.image import ROWS, frame_image
from emitscope.monitor import pictures
from emitscope.monitor.pictures import Artist, Pictures
from emitscope.samples import Tuning
from support import RATE, at_frequency, noise
from watching import FRAME, Watched, part


def piece(label, start, stop, low, high, **traits):
    return Piece({label: 1.0}, 1.0, start, stop, low, high, (low + high) / 2, 1.0, None, traits, [], True, True)


def span(length, real=False, rate=RATE, first=0):
    return Span("s", Tuning(rate, 0.0), real, 1, first, first, first + length, None)


@given(st.data(), st.sampled_from([1, 7, 600, 20_000]), st.booleans(), st.sampled_from([0, 1]))
def test_any_box_of_any_frame_can_be_drawn(data, length, real, scale):
    samples = noise(length) * np.float32(scale)
    start = data.draw(st.integers(0, length - 1))
    low, high = sorted(data.draw(st.floats(0 if real else -0.5, 0.5)) for _ in range(2))
    traits = data.draw(st.sampled_from([{}, {"period": 3.0}, {"period": 1e7}]))
    box = piece(
        data.draw(st.sampled_from(["lfm", "cw"])), start, data.draw(st.integers(start + 1, length)), low, high, **traits
    )
    with warnings.catch_warnings(action="error"):
        drawn = Artist().draw(span(length, real), frame_image(samples.real.copy() if real else samples), [box])
    (portrait,) = drawn.portraits
    assert len(drawn.strip) in (ROWS, 2 * ROWS)
    assert len(portrait["levels"]) == portrait["rows"] * portrait["bins"] > 0


def test_a_real_streams_strip_spans_half_the_rate_in_decibels_over_the_floor():
    samples = (noise(2**16) + at_frequency(0.125, 2**16, -10)).real.copy()
    levels = np.frombuffer(Artist().draw(span(2**16, True), frame_image(samples), []).strip, np.uint8)
    decibels = levels.reshape(-1, ROWS).mean(axis=0) / 4 - 4
    assert decibels.argmax() == ROWS // 4
    assert np.median(decibels) == pytest.approx(0, abs=1)
    assert decibels.max() == pytest.approx(-10 + 27, abs=1.5)


def test_pictures_are_rationed_however_fast_the_frames_come(monkeypatch):
    monkeypatch.setattr(pictures, "PORTRAITS_PER_S", 0)
    artist, image = Artist(), frame_image(noise(20_000))
    boxes = [piece("cw", 0, 20_000, low, low) for low in np.linspace(-0.4, 0.4, 30)]
    drawn = [artist.draw(span(20_000, rate=8e6, first=20_000 * number), image, boxes) for number in range(100)]
    assert sum(each.strip is not None for each in drawn) == 10
    assert sum(len(each.portraits) for each in drawn) == pictures.PORTRAITS_AT_ONCE


def test_a_strip_carries_the_boxes_and_gaps_of_the_frames_that_it_stands_for():
    with Watched() as watched:
        watched.frame(part("fsk2", 1e5, stop=5000))
        watched.sample += FRAME
        watched.frame(pictures=Pictures(bytes(ROWS)))
    (strip,) = watched.waterfall
    assert (strip["stop_s"] - strip["start_s"], [box["emitter_id"] for box in strip["boxes"]]) == (0.75, [1])
    assert strip["gaps"] == [(strip["start_s"] + 0.25, strip["start_s"] + 0.5)]
