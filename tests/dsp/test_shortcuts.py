"""The quick forms of some sums and transforms give what the plain ones do."""

import numpy as np
import pytest

from emitscope.dsp.keying import time_on_within, total_time_on_within
from emitscope.dsp.order_statistics import median
from emitscope.dsp.periodicity import padded_powers, phasors
from support.signals import noise


@pytest.mark.parametrize(("count", "size"), [(1, 3), (100, 512), (100, 405), (320, 1280), (448, 1792), (768, 768)])
def test_padded_powers_are_those_of_one_transform(count, size):
    samples = noise(count)
    expected = np.abs(np.fft.fft(samples.astype(complex), size, norm="forward")) ** 2
    np.testing.assert_allclose(padded_powers(samples, size), expected, atol=1e-5 * expected.max())


@pytest.mark.parametrize("count", [0, 1, 65, 2**20])
@pytest.mark.parametrize("frequency", [0, -0.4321, 7.25])
def test_phasors_do_not_drift(frequency, count):
    np.testing.assert_allclose(phasors(frequency, count), np.exp(2j * np.pi * frequency * np.arange(count)), atol=1e-6)


@pytest.mark.parametrize("shape", [(1,), (2,), (7,), (4, 3)])
def test_the_median_is_numpys_and_leaves_its_input_alone(shape):
    values = np.random.default_rng(0).random(shape)
    before = values.copy()
    assert median(values) == np.median(before)
    np.testing.assert_array_equal(values, before)


def test_a_margin_widens_each_time_at_both_ends():
    bursts, times = np.array([[0, 10], [20, 30]]), np.array([[5, 8], [12, 19]])
    assert total_time_on_within(bursts, times) == 3
    assert total_time_on_within(bursts, times, 3) == 8 + 1 + 2


def test_a_time_within_a_gap_has_exactly_no_time_on():
    edges = np.cumsum(np.random.default_rng(0).uniform(10, 50_000, 400))
    assert not time_on_within(edges.reshape(-1, 2), edges[1:-1].reshape(-1, 2) + np.array([1, -1])).any()
