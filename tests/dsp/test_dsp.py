"""Each public transform against its defining sum, in float64."""

import numpy as np
import pytest
import scipy.ndimage
import scipy.signal
from hypothesis import given
from hypothesis import strategies as st

import emitscope
from emitscope.dsp import order_statistics
from emitscope.dsp.baseband import hann, spectrogram
from emitscope.dsp.fft import fft, ifft
from emitscope.dsp.image import tile_image
from emitscope.dsp.zoom import Box, zoom
from support.signals import at_frequency, noise


def random_samples(length, real, seed=0):
    samples = noise(length, seed).astype(complex)
    return samples.real if real else samples


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-4 * np.abs(expected).max() + 1e-9)


def defined_cwd(x, frequencies, hop, columns, lags, sigma):
    def sample(n):
        return x[n] if 0 <= n < len(x) else 0

    image = np.zeros((len(frequencies), columns), complex)
    away = np.arange(1 - columns, columns)
    for lag in range(1 - lags, lags):
        ahead, behind = -(-abs(lag) // 2), abs(lag) // 2
        products = np.array([sample(n + ahead) * np.conj(sample(n - behind)) for n in range(hop * columns)])
        means = (products if lag >= 0 else products.conj()).reshape(columns, hop).mean(axis=1)
        gaussian = np.exp(-sigma * (away * hop) ** 2 / (4 * lag**2)) if lag else away == 0
        smoothed = np.convolve(means, gaussian / gaussian.sum())[columns - 1 : 2 * columns - 1]
        image += np.cos(np.pi * lag / (2 * lags)) * np.outer(np.exp(-2j * np.pi * frequencies * lag), smoothed)
    return image.real


def defined_image(x, bins, columns, lags=None, sigma=1.0):
    hop = -(-len(x) // columns)
    if np.iscomplexobj(x):
        return defined_cwd(x, np.arange(bins) / bins - 0.5, hop, columns, lags or (bins + 1) // 2, sigma)
    ends = x.mean() + (len(x) % 2 == 0) * (x * (-1) ** np.arange(len(x))).mean() * (-1) ** np.arange(len(x))
    analytic = ends + scipy.signal.hilbert(x - ends) / 2**0.5
    return defined_cwd(analytic, np.arange(bins) / (2 * bins), hop, columns, lags or bins, sigma)


@given(st.integers(1, 200), st.booleans())
def test_cyclic_mean_is_its_sum(length, real):
    x, n = random_samples(length, real), np.arange(length)
    assert_close(emitscope.cyclic_mean(x), np.exp(-2j * np.pi * np.outer(n, n) / length) @ x / length)


@given(st.integers(-100, 100), st.integers(1, 64))
def test_cyclic_ifft_is_its_sum(first, count):
    means, k = emitscope.cyclic_mean(random_samples(64, False)), np.arange(count)
    expected = np.exp(2j * np.pi * np.outer(k, k) / count) @ means[(first + k) % 64]
    assert_close(emitscope.cyclic_ifft(means, first, count), expected)


@given(
    st.integers(1, 150),
    st.booleans(),
    st.integers(1, 24),
    st.integers(1, 40),
    st.none() | st.integers(1, 30),
    st.sampled_from([0.1, 1.0, 20.0]),
)
def test_cwd_is_its_sum(length, real, bins, columns, lags, sigma):
    x = random_samples(length, real)
    assert_close(emitscope.cwd(x, bins, columns, lags=lags, sigma=sigma), defined_image(x, bins, columns, lags, sigma))


@pytest.mark.parametrize("real", [False, True])
@pytest.mark.parametrize("length", [63, 96])
def test_acfict_is_its_sums(real, length):
    x = y = random_samples(length, real)
    for image in emitscope.acfict(x, size=16):
        y = np.correlate(y, y, "full")[length - 1 - length // 2 :][:length]
        expected = defined_image(y, 16, 16)
        assert_close(image, (expected - expected.min()) / np.ptp(expected))


@pytest.mark.parametrize("transform", [emitscope.cyclic_mean, emitscope.cwd, emitscope.acfict])
@pytest.mark.parametrize("real", [False, True])
def test_a_batch_equals_its_members(transform, real):
    batch = random_samples(6 * 200, real).reshape(2, 3, 200)
    assert_close(transform(batch), np.array([[transform(x) for x in row] for row in batch]))


@pytest.mark.parametrize("frequency", np.linspace(0.1, 0.1 + 1 / 64, 5))
def test_no_ridge_falls_between_rows(frequency):
    profile = emitscope.cwd(at_frequency(frequency, 4096))[:, 32]
    assert abs(profile.argmax() / 64 - 0.5 - frequency) <= 0.51 / 64
    assert profile.max() > 0.7 * 4 * 32 / np.pi


def test_cwd_of_a_long_input_needs_no_square_memory():
    assert emitscope.cwd(noise(2**20)).mean() == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: emitscope.cwd([]), "at least one sample"),
        (lambda: emitscope.cwd(["a"]), "numbers"),
        (lambda: emitscope.cwd(noise(8), bins=0), "bins"),
        (lambda: emitscope.cwd(noise(8), sigma=0), "sigma"),
        (lambda: emitscope.acfict(noise(8), repeats=0), "repeats"),
        (lambda: emitscope.cyclic_ifft(noise(8), 0, 9), "count"),
    ],
)
def test_bad_arguments_are_named(call, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        call()


@pytest.mark.parametrize("real", [False, True])
def test_the_default_image_is_the_cwd_and_the_spectrogram_of_each_band(real):
    samples = noise(2**15) + at_frequency(0.1, 2**15)
    image = tile_image(samples.real.copy() if real else samples)
    means, columns = image.means.values.astype(complex), image.means.grid.columns
    count, band = 2 * len(means) // 32, int(image.means.grid.row(0.1)) // 16
    from_edge = 1 - np.abs(np.arange(count) * 2 / count - 1)
    taper = np.sin(np.pi / 2 * np.minimum(from_edge / 0.4, 1)) ** 2
    sequence = np.fft.ifft(means[band * count // 2 - count // 4 :][:count] * taper) * count
    expected = defined_cwd(sequence, 0.25 + np.arange(16) / 32, 32, columns, 16, 1.0)
    rows = slice(16 * band, 16 * band + 16)
    assert_close((np.sinh(2 * image.planes[0, rows].astype(float)) + 1) * 32 * image.floor[rows, None], expected)
    window = np.blackman(66)[1:-1]
    segments = np.lib.stride_tricks.sliding_window_view(np.pad(sequence, 16), 64)[::32] * window
    powers = np.abs(np.fft.fft(segments)[:, 16:48:2].T) ** 2 / (window @ window)
    assert_close(32 * image.spectrogram(rows, columns), powers)


@given(st.sampled_from([8, 1000, *(2 ** np.arange(4, 19)).tolist()]), st.sampled_from([1, 3, 70]), st.booleans())
def test_the_fft_is_numpys(length, count, centred):
    samples = noise(min(count * length, 2**18)).reshape(-1, length)
    expected = np.fft.fft(samples.astype(complex), norm="forward")
    means = fft(samples, centred=centred)
    assert np.abs(means - (np.fft.fftshift(expected, axes=-1) if centred else expected)).max() < 1e-5 / length**0.5
    assert np.abs(ifft(means, centred=centred) - samples).max() < 1e-5


@given(st.integers(4, 12), st.integers(1, 9000), st.integers(1, 3000))
def test_the_spectrogram_is_numpys(power, length, hop):
    bins, samples = 2**power, noise(length)
    segments = np.lib.stride_tricks.sliding_window_view(np.pad(samples, (0, max(bins - length, 0))), bins)[::hop]
    expected = np.fft.fftshift(np.abs(np.fft.fft(segments * hann(bins))) ** 2, axes=1)
    assert_close(spectrogram(samples, bins, hop), expected)


@given(st.lists(st.integers(-5, 5), min_size=1, max_size=40), st.integers(0, 12), st.floats(0, 1))
def test_order_statistics_are_scipys_and_numpys(values, reach, fraction):
    values = np.array(values, float)
    for name in "median", "minimum", "maximum":
        expected = getattr(scipy.ndimage, f"{name}_filter")(np.pad(values, reach, "edge"), 2 * reach + 1)
        assert list(getattr(order_statistics, f"running_{name}")(values, reach)) == list(
            expected[reach:][: len(values)]
        )
    assert order_statistics.interpolated_quantile(values, fraction) == pytest.approx(np.quantile(values, fraction))


@given(st.floats(-0.49, 0.49))
def test_a_tone_lies_on_its_own_row_and_nowhere_else(frequency):
    image = tile_image(noise(2**14) + at_frequency(frequency, 2**14, 10))
    row = image.means.grid.row(frequency)
    assert all(abs(plane.mean(axis=1).argmax() - row) <= 0.6 for plane in image.planes)
    assert np.delete(image.planes[1].mean(axis=1), np.arange(round(row) - 4, round(row) + 5) % 512).max() < 0.3


def test_the_floor_follows_a_filter_and_passes_under_carriers_and_bursts():
    length = 2**18
    gain = np.where(np.abs(np.fft.fftfreq(length)) < 0.3, 1, 0.01)
    samples = np.fft.ifft(np.fft.fft(noise(length)) * gain).astype(np.complex64) + at_frequency(0.1, length, 10)
    samples[: length // 4] += 5 * noise(length // 4, 1)
    floor_db = 10 * np.log10(tile_image(samples).floor)
    assert np.ptp(floor_db[120:390]) < 1
    assert floor_db[256] - floor_db[30] == pytest.approx(40, abs=1)


def test_zoom_centres_and_keeps_a_tone():
    means = tile_image(at_frequency(0.2, 2**16)).means
    row = means.grid.row(0.2)
    zoomed = zoom(means, Box(10, 100, row - 5, row + 3))
    step = np.angle(np.vdot(zoomed.sequence[:-1], zoomed.sequence[1:])) / (2 * np.pi)
    assert zoomed.centre_row + step * zoomed.rows == pytest.approx(row, abs=0.01)
    np.testing.assert_allclose(np.abs(zoomed.sequence), 1, atol=0.01)
