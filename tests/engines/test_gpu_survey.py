"""The survey on a GPU against the CPU's, and what a frame that fails the mask costs."""

import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from emitscope.analysis.framing import TILE_SAMPLES, Frame
from emitscope.analysis.propose.bursts import bursts
from emitscope.analysis.propose.channels import channels
from emitscope.analysis.stream_analysis import StreamAnalysis
from emitscope.analysis.transform import transform
from emitscope.dsp.arrays import on_gpu
from emitscope.dsp.baseband import WHOLE_BAND, Baseband
from emitscope.samples import as_floats, sample_format
from support.signals import RATE, fsk, labels, noise, placed

pytestmark = pytest.mark.gpu
cupy = pytest.importorskip("cupy")


def scene(length):
    """A steady signal to be filtered out, a burst, and a DC offset."""
    burst = placed(fsk(2000, [0.39, 0.41], 40, 15), length // 3, length)
    return (noise(length) + fsk(length, [0.14, 0.16], 100, 5) + burst + 0.5) / np.float32(16)


def survey(samples):
    frame = transform(samples)
    steady = channels(frame, RATE)
    brief, residual = bursts(frame, steady)
    return frame, residual, [(each.start, each.stop, each.low, each.high, each.power) for each in steady + brief]


def assert_close(found, expected):
    assert type(found) is np.ndarray and found.dtype == expected.dtype
    np.testing.assert_allclose(found, expected, rtol=1e-3, atol=1e-5 * np.abs(expected).max(initial=0))


@pytest.mark.parametrize("kind", ["complex", "real", "clipped"])
def test_the_survey_is_the_cpus(kind):
    samples = scene(70_000)
    if kind == "clipped":
        samples[50_000:60_000] *= 20
        samples = samples.view(np.float32).clip(-0.7, 0.7).view(np.complex64)
    samples = samples.real.copy() if kind == "real" else samples
    (frame, residual, found), (twin, twin_residual, expected) = survey(cupy.asarray(samples)), survey(samples)
    assert on_gpu(residual.resident) and residual is not frame.baseband
    assert len(expected) >= 2 and twin.dc_power and twin.clipped == bool(len(twin.overloads)) == (kind == "clipped")
    for field in "spectrum", "segments", "overloads":
        assert_close(getattr(frame, field), getattr(twin, field))
    for field in "averages", "gain", "dc_power", "clipped":
        assert getattr(frame, field) == pytest.approx(getattr(twin, field), rel=1e-4)
    assert_close(frame.floor.density, twin.floor.density)
    assert_close(frame.baseband.samples, twin.baseband.samples)
    assert_close(residual.samples, twin_residual.samples)
    np.testing.assert_allclose(sorted(found), sorted(expected), rtol=1e-3)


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


def test_a_spectrogram_without_a_burst_is_not_downloaded():
    emulator, frame = pytest.importorskip("gpu_emulator"), transform(cupy.asarray(noise(40_000)))
    with emulator.counting(by_line=True) as counts:
        assert not bursts(frame, [])[0]
    assert counts.download_bytes < 20_000, counts.report()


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
    assert "fsk2" in labels(stream.add(frame).parts)
    held = [weakref.ref(each) for each in (frame.transformed().baseband.resident, frame._batch)]
    del frame
    assert all(each() is None for each in held)
