"""Each array twin, which a GPU runs, against its CPU kernel. Here NumPy runs both."""

import numpy as np
import pytest

from emitscope.analysis import transform
from emitscope.analysis.propose import bursts
from emitscope.dsp import resident_fft
from emitscope.dsp.baseband import filter_bands, periodograms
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
    np.testing.assert_allclose(*(each(noise(20_001), bins, hop) for each in both(periodograms)), 1e-4, 1e-5)


@pytest.mark.parametrize("wraps", [False, True])
@pytest.mark.parametrize("count", [255, 256])
def test_band_filters_with_limits_and_at_the_edges(count, wraps):
    edges = np.array([[900, 1000, -4096, 8192], [9, 80.3, -3.5, 85], [4000, 4096, -4096, 8192], [70, 71, 69.5, 71.2]])
    filtered = np.zeros((2, len(edges), count), np.complex64)
    placed = [each(noise(4096), edges, wraps, rows) for each, rows in zip(both(filter_bands), filtered, strict=True)]
    np.testing.assert_allclose(*placed, 1e-6)
    np.testing.assert_allclose(*filtered, atol=1e-5)


@pytest.mark.parametrize("shape", [(1000, 2), (1000, 1), (5, 2)])
def test_clipped_fractions(shape):
    components, rails = exponentials(*shape).clip(0.25, 2), np.float32([2, 0.25])
    np.testing.assert_allclose(*(each(components, *rails) for each in both(transform.clipped_fractions)))


@pytest.mark.parametrize("length", [500, 501])
def test_weighted_means_and_sums(length):
    weights, cells = np.hamming(length), exponentials(4, 8, length)
    np.testing.assert_allclose(*(each(cells[0], weights) for each in both(transform.weighted_means)), 1e-12)
    np.testing.assert_allclose(*(each(cells, cells[..., 0]) for each in both(transform.weighted_sums)), 1e-6)


@pytest.mark.parametrize("size", [1024, 1280])
def test_scaling_the_means(size):
    means = noise(size), noise(size)
    for each, own in zip(both(bursts.scale), means, strict=True):
        each(own.view(np.float32), exponentials(64).clip(0, 1))
    np.testing.assert_allclose(*means, atol=1e-6)


@pytest.mark.parametrize("step", [1, 3])
def test_backgrounds(step):
    levels, backgrounds = np.stack([exponentials(100, 16) * np.arange(16, dtype="f") / 4] * 2), np.ones((2, 16), "f")
    for each, own, background in zip(both(bursts.normalise), levels, backgrounds, strict=True):
        each(own, step, background)
    assert 0 < np.count_nonzero(backgrounds[0] > 1) < 16
    np.testing.assert_allclose(*backgrounds, 1e-6)
    np.testing.assert_allclose(*levels, 1e-6)


@pytest.mark.parametrize("margin", [1, 7, 100, 300])
def test_seeds(margin):
    (seeds, heights), twins = (each(7 * exponentials(200, 16), margin) for each in both(bursts.seeds_in))
    assert bool(len(seeds)) == (margin < 100)
    np.testing.assert_array_equal(twins[0], seeds)
    np.testing.assert_allclose(twins[1], heights, 1e-6)
