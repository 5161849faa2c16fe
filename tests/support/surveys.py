"""Frames that each take another path through the survey, and a comparison of two surveys."""

import numpy as np
import pytest

from emitscope.analysis.framing import Frame
from emitscope.analysis.survey import Survey
from emitscope.dsp.resident import download
from support.signals import fsk, noise, placed


def scene(length, seed=0):
    """A steady signal to be filtered out, a burst, and a DC offset."""
    burst = placed(fsk(2000, [0.39, 0.41], 40, 15), length // 3, length)
    return (noise(length, seed) + fsk(length, [0.14, 0.16], 100, 5) + burst + 0.5) / np.float32(16)


def unlike_frames(length, real):
    """That scene; the same, clipped for a time; far fainter noise; and a burst at the very start."""
    clipped = scene(length, 1)
    clipped[5 * length // 7 : 6 * length // 7] *= 20
    clipped = clipped.view(np.float32).clip(-0.7, 0.7).view(np.complex64)
    early = noise(length, 3) + placed(fsk(2000, [0.2, 0.22], 40, 15), 500, length)
    frames = np.array([scene(length), clipped, noise(length, 2) / 1000, early], np.complex64)
    return frames.real.copy() if real else frames


def survey_of(frames, upload=np.asarray):
    return Survey([Frame.alone(each).span for each in frames], lambda: upload(frames))


def assert_close(found, expected):
    found = download(found)
    assert found.dtype == expected.dtype
    np.testing.assert_allclose(found, expected, rtol=1e-3, atol=1e-5 * np.abs(expected).max(initial=0))


def assert_as_if_alone(survey, frames):
    """Each frame's results are those that the CPU gives it in a batch of its own."""
    for place, samples in enumerate(frames):
        alone = survey_of(samples[None])
        frame, twin = survey.transformed()[place], alone.transformed()[0]
        for field in "spectrum", "segments", "overloads":
            assert_close(getattr(frame, field), getattr(twin, field))
        for field in "averages", "power_scale", "dc_power", "clipped":
            assert getattr(frame, field) == pytest.approx(getattr(twin, field), rel=1e-4)
        assert_close(frame.floor.density, twin.floor.density)
        assert_close(frame.baseband.samples, twin.baseband.samples)
        (brief, residual), (twin_brief, twin_residual) = survey.bursts()[place], alone.bursts()[0]
        assert_close(residual.samples, twin_residual.samples)
        found, expected = (
            sorted((each.start, each.stop, each.low, each.high, each.power) for each in proposals)
            for proposals in (survey.channels(place) + brief, alone.channels(0) + twin_brief)
        )
        np.testing.assert_allclose(found, expected, rtol=1e-3)
