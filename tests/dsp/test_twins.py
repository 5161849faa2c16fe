"""Each array twin, which a GPU runs, against its CPU kernel. Here NumPy runs both."""

import numpy as np
import pytest

from emitscope.analysis import transform
from emitscope.analysis.propose import bursts
from emitscope.dsp import resident_fft
from emitscope.dsp.baseband import filter_bands, periodograms
from emitscope.dsp.image import sum_of_squares
from emitscope.dsp.quiet_levels import censored_means
from emitscope.monitor.spectrum.frame import mean_and_maximum
from support.signals import noise


def both(step):
    return step, step.__wrapped__


def exponentials(*shape):
    return np.random.default_rng(0).standard_exponential(shape, np.float32)


@pytest.mark.parametrize("centred", [False, True])
@pytest.mark.parametrize("size", [1024, 1280])
def test_ffts(size, centred):
    np.testing.assert_allclose(*(each(noise(1000), size, centred=centred) for each in both(resident_fft.fft)), 0, 1e-6)
    np.testing.assert_allclose(*(each(noise(size), centred=centred) for each in both(resident_fft.ifft)), 0, 1e-4)


@pytest.mark.parametrize(("bins", "hop"), [(16, 8), (64, 101), (4096, 2048)])
def test_periodograms(bins, hop):
    frames = noise(20_002).reshape(2, -1)
    np.testing.assert_allclose(*(each(frames, bins, hop) for each in both(periodograms)), 1e-4, 1e-5)


@pytest.mark.parametrize("wraps", [False, True])
@pytest.mark.parametrize("count", [255, 256])
def test_band_filters_with_limits_and_at_the_edges(count, wraps):
    edges = np.array([[900, 1000, -4096, 8192], [9, 80.3, -3.5, 85], [4000, 4096, -4096, 8192], [70, 71, 69.5, 71.2]])
    filtered = np.zeros((2, len(edges), count), np.complex64)
    placed = [each(noise(4096), edges, wraps, rows) for each, rows in zip(both(filter_bands), filtered, strict=True)]
    np.testing.assert_allclose(*placed, 1e-6)
    np.testing.assert_allclose(*filtered, atol=1e-5)


@pytest.mark.parametrize("shape", [(2, 1000, 2), (3, 8192, 1), (1, 5, 2)])
def test_extremes_and_clipped_fractions(shape):
    components = exponentials(*shape).clip(0.25, 2) * np.arange(1, shape[0] + 1, dtype="f")[:, None, None]
    ends, twins = (each(components.reshape(shape[0], -1)) for each in both(transform.extremes))
    np.testing.assert_array_equal(ends, twins)
    np.testing.assert_allclose(*(each(components, ends) for each in both(transform.clipped_fractions)))


@pytest.mark.parametrize("length", [500, 501])
def test_weighted_means_and_sums(length):
    weights, cells = np.hamming(length), exponentials(2, 4, 8, length)
    np.testing.assert_allclose(*(each(cells[0, 0], weights) for each in both(transform.weighted_means)), 1e-12)
    np.testing.assert_allclose(*(each(cells, cells[..., 0]) for each in both(transform.weighted_sums)), 1e-6)
    np.testing.assert_allclose(*(each(cells.ravel()) for each in both(sum_of_squares)), 1e-4)


@pytest.mark.parametrize("cells", [1, 16, 64])
def test_censored_means(cells):
    """Of noise, with signal in some of the time and of the band; and of a frame of zeros."""
    powers, used = exponentials(3, 20, 256) * np.float32([1e-9, 1, 0])[:, None, None], exponentials(3, 20) > 0.3
    powers[:, :8, 100:] *= 1000
    means, twins = (each(powers, used, cells) for each in both(censored_means))
    np.testing.assert_allclose(twins, means, 1e-5)
    assert np.median(means, axis=1) == pytest.approx([1e-9, 1, 0], rel=0.15)


@pytest.mark.parametrize("bins", [64, 256])
def test_the_kept_spectrums_mean_and_maximum(bins):
    np.testing.assert_allclose(*(each(exponentials(15, 256), bins) for each in both(mean_and_maximum)), 1e-5)


@pytest.mark.parametrize("size", [1024, 1280])
def test_scaling_the_means(size):
    means = [noise(2 * size).reshape(2, -1) for _ in range(2)]
    for each, own in zip(both(bursts.scale), means, strict=True):
        each(own.view(np.float32), exponentials(2, 64).clip(0, 1))
    np.testing.assert_allclose(*means, atol=1e-6)


@pytest.mark.parametrize("segments", [100, 300])
def test_backgrounds(segments):
    levels = np.stack([exponentials(3, segments, 16) * np.arange(16, dtype="f") / 4] * 2)
    backgrounds = np.ones((2, 3, 16), "f")
    for each, own, background in zip(both(bursts.normalise), levels, backgrounds, strict=True):
        each(own, background)
    assert 0 < np.count_nonzero(backgrounds[0, 0] > 1) < 16
    np.testing.assert_allclose(*backgrounds, 1e-6)
    np.testing.assert_allclose(*levels, 1e-6)


def test_seeds():
    margins = [1, 7, 100, 300]
    found = (each(7 * exponentials(4, 200, 16), margins) for each in both(bursts.seeds_in))
    for margin, (seeds, heights), twins in zip(margins, *found, strict=True):
        assert bool(len(seeds)) == (margin < 100)
        np.testing.assert_array_equal(twins[0], seeds)
        np.testing.assert_allclose(twins[1], heights, 1e-6)
