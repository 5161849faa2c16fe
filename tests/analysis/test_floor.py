"""The noise floor passes under every signal, and follows the receiver's filter."""

import numpy as np
import pytest

from emitscope.analysis.transform import transform
from support.planted import LENGTH, band_of_noise, decibels, filtered, frame_of, shaped_qpsk
from support.signals import at_frequency, noise


def floor_db(frame, centre):
    return decibels(frame.floor.within(centre + 0.49, centre + 0.51) * frame.power_scale)


@pytest.mark.parametrize("occupied", [0, 5, 9])
def test_it_is_the_noise_however_full_the_band_is(occupied):
    centres = np.linspace(-0.44, 0.44, 9)[:occupied]
    frame = frame_of(*(shaped_qpsk(centre, 14, 20, seed=seed) for seed, centre in enumerate(centres)))
    assert [floor_db(frame, centre) for centre in (-0.44, 0, 0.3)] == pytest.approx([0, 0, 0], abs=1)


def test_it_is_seen_in_the_pauses_of_a_signal_that_fills_the_band():
    frame = frame_of(band_of_noise(0, 1, 25) * (np.arange(LENGTH) % 20_000 < 14_000))
    assert floor_db(frame, 0.1) == pytest.approx(0, abs=1)


def test_it_follows_a_channel_filter():
    frame = transform((band_of_noise(0, 0.3, 0) + noise(LENGTH) / 100).astype(np.complex64))
    assert floor_db(frame, 0.1) == pytest.approx(0, abs=1)
    assert floor_db(frame, 0.4) < -25


def test_a_dc_offset_is_taken_out_and_a_slow_carrier_is_not():
    offset, carrier = frame_of(3 - 2j), frame_of(at_frequency(2e-6, LENGTH, 10))
    assert offset.dc_power * offset.power_scale == pytest.approx(13, rel=0.01)
    assert carrier.dc_power == 0


@pytest.mark.parametrize("sigma_steps", [0.3, 0.5, 1, 3])
def test_noise_on_a_few_of_the_converters_levels_is_still_noise(sigma_steps):
    steps = np.floor((noise(LENGTH) * sigma_steps * 2**0.5).view(np.float32) - 0.1) + 0.5
    assert not transform(steps.view(np.complex64)).floor.hidden


@pytest.mark.parametrize("phase", [0, 2, 4])
def test_it_follows_an_antennas_ripple(phase):
    def response_db(frequency):
        return 3 * np.sin(4 * np.pi * frequency + phase)

    frame = transform(filtered(noise(LENGTH) + shaped_qpsk(0.2, 50, 5), response_db))
    centres = np.linspace(-0.45, 0.45, 10)
    assert [floor_db(frame, centre) for centre in centres] == pytest.approx(response_db(centres), abs=1.3)


@pytest.mark.parametrize(
    ("centre", "width", "level_db"), [(0, 0.1, 13), (0, 0.3, 22), (0.03, 0.1, 40), (0.12, 0.6, 15)]
)
def test_it_passes_under_a_noise_jammer_on_the_centre(centre, width, level_db):
    assert floor_db(frame_of(band_of_noise(centre, width, level_db)), centre) == pytest.approx(0, abs=1)


@pytest.mark.parametrize("symbol_samples", [96, 160, 2048])
def test_it_passes_under_strong_ofdm_on_the_centre_but_not_under_noise_with_an_echo(symbol_samples):
    subcarriers = noise(2 * LENGTH, 1)[: 2 * LENGTH // symbol_samples * symbol_samples].reshape(-1, symbol_samples)
    symbols = np.fft.ifft(subcarriers * (abs(np.fft.fftfreq(symbol_samples)) < 0.22), norm="ortho")
    ofdm = np.hstack([symbols[:, -symbol_samples // 14 :], symbols]).ravel()[:LENGTH]
    assert floor_db(frame_of(filtered(100 * ofdm, lambda frequency: -200 * (abs(frequency) > 0.24))), 0) < 10
    assert not frame_of(25 * ofdm).floor.hidden
    if symbol_samples < 512:
        passed = band_of_noise(0, 0.44, 40)
        assert floor_db(frame_of(passed + 0.07 * np.roll(passed, symbol_samples)), 0) == pytest.approx(40, abs=1.5)


def test_an_analogue_filters_passband_is_no_jammer():
    passed = filtered(noise(LENGTH, 1), lambda frequency: 18 - 10 * np.log10(1 + (frequency / 0.1) ** 10))
    assert floor_db(frame_of(passed), 0.03) == pytest.approx(18, abs=1)
