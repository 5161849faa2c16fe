"""The survey on a GPU against the CPU's, and what a frame that fails the mask costs."""

import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from emitscope.analysis.framing import TILE_SAMPLES, Frame
from emitscope.analysis.stream_analysis import StreamAnalysis
from emitscope.analysis.transform import transform
from emitscope.dsp.arrays import on_gpu
from emitscope.dsp.baseband import WHOLE_BAND, Baseband
from emitscope.dsp.image import TileMeans, tile_means
from emitscope.dsp.zoom import Box, zoom
from emitscope.monitor.pictures import PictureRenderer
from emitscope.monitor.spectrum.frame import frame_spectrum
from emitscope.samples import as_floats, sample_format
from support.signals import labels, noise
from support.surveys import assert_as_if_alone, assert_close, scene, survey_of, unlike_frames

pytestmark = pytest.mark.gpu
cupy = pytest.importorskip("cupy")


@pytest.mark.parametrize(("real", "count"), [(False, 4), (True, 4), (False, 1)])
def test_the_survey_is_the_cpus(real, count):
    survey = survey_of(frames := unlike_frames(70_000, real)[:count], cupy.asarray)
    assert_as_if_alone(survey, frames)
    assert all(on_gpu(residual.resident) for _, residual in survey.bursts())


def test_a_batch_takes_the_calls_of_one_frame_and_downloads_nothing_that_grows_with_its_samples():
    emulator, counted = pytest.importorskip("gpu_emulator"), {}
    for count, length in (1, 2**18), (2, 2**18), (1, 2**19):
        survey = survey_of(noise(count * length).reshape(count, -1), cupy.asarray)
        with emulator.counting() as counted[count, length]:
            assert not any(brief for brief, _ in survey.bursts())
    one, two, longer = counted.values()
    assert two.launches < 1.1 * one.launches and two.synchronisations == one.synchronisations
    assert longer.download_bytes < 1.02 * one.download_bytes < 1.3e6


@pytest.mark.parametrize("real", [False, True])
def test_zooms_and_pictures_are_the_cpus(real):
    samples = unlike_frames(2**17, real)[0]
    span, frames = Frame.alone(samples).span, (transform(cupy.asarray(samples)), transform(samples))
    assert_close(*(frame_spectrum(span, frame).maximum for frame in frames))
    for rows in "rows", "fine":
        levels = (PictureRenderer().render(span, frame, []).strip["density"][rows] for frame in frames)
        np.testing.assert_allclose(*(np.frombuffer(each, np.uint8).astype(int) for each in levels), atol=1)
    means = tile_means(samples)
    for box in Box(0, 100, 0, 10), Box(0, 100, 300, 500):
        assert_close(zoom(TileMeans(means.grid, cupy.asarray(means.values)), box).whole, zoom(means, box).whole)


def test_a_streams_frames_are_surveyed_together_only_if_they_are_expected_to_need_it(gpu_analyzer):
    raws = [noise(TILE_SAMPLES, seed) * np.float32(2**-seed) for seed in range(5)]
    frames = [
        gpu_analyzer.begin(Frame(Frame.alone(raw).span.changed(stream=name), raw))
        for name, raw in zip("abaab", raws, strict=True)
    ]
    frames[0].expect_analysis()
    surveys, places = zip(*(frame.survey() for frame in frames), strict=True)
    assert places == (0, 0, 1, 0, 0) and surveys[0] is surveys[2] and len(set(surveys)) == 4
    assert_close(frames[2].transformed().spectrum, transform(raws[2]).spectrum)


@pytest.mark.parametrize("wraps", [False, True])
def test_threads_cut_the_cpus_bands_from_streams_of_their_own(wraps):
    bands = [(0.0, 0.1), (0.4, 0.5), (0.88, 1.0), (0.3, 0.7), (0.65, 0.651), (0.0, 0.001)]
    limits, notches = [WHOLE_BAND, (0.39, 0.52), *[WHOLE_BAND] * 4], [[], [(0.44, 0.45)], *[[]] * 4]
    times = [(0, 140_000), (1000, 35_000), (1000, 3000)]
    baseband, twin = Baseband(cupy.asarray(noise(140_000), blocking=True), wraps), Baseband(noise(140_000), wraps)

    def cut(during):
        with cupy.cuda.Stream(non_blocking=True):
            return baseband.during(*during).subbands(bands, limits, notches)

    with ThreadPoolExecutor(len(times)) as threads:
        for during, subbands in zip(times, threads.map(cut, times), strict=True):
            for found, expected in zip(subbands, twin.during(*during).subbands(bands, limits, notches), strict=True):
                assert_close(found.samples, expected.samples)
                assert vars(found) | {"samples": 0} == pytest.approx(vars(expected) | {"samples": 0})


def test_a_frame_is_surveyed_from_its_upload_which_goes_when_the_frame_does(gpu_analyzer):
    emulator, kind = pytest.importorskip("gpu_emulator"), sample_format("ci16_le")
    raw, stream = kind.view(kind.encode(scene(TILE_SAMPLES)).tobytes()).copy(), StreamAnalysis(gpu_analyzer.namer)
    expected = transform(as_floats(raw))
    (frame := gpu_analyzer.begin(Frame.alone(raw))).preprocess()
    raw[:] = 0
    with emulator.counting(by_line=True) as counts:
        frame.resolved()
    assert counts.launches <= 220 and counts.synchronisations <= 50, counts.report()
    assert counts.download_bytes <= 90 * TILE_SAMPLES, counts.report()
    assert_close(frame.transformed().spectrum, expected.spectrum)
    assert "fsk2" in labels(stream.add(frame).detections)
    held = [weakref.ref(each) for each in (frame.transformed().baseband.resident, frame._batch)]
    del frame
    assert all(each() is None for each in held)
