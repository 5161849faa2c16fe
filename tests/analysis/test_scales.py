"""`analyze` at the ends of its ranges of width, length, number and level."""

import numpy as np
import pytest

import emitscope
from support.planted import LENGTH, RATE, band_of_noise, decibels, shaped_qpsk
from support.signals import at_frequency, fsk, labels, noise, placed, pulse_train


def found_in(*signals, length=LENGTH, rate=RATE):
    return sorted(emitscope.analyze(noise(length) + sum(signals), rate), key=lambda each: each.freq_low_hz)


def test_narrow_channels_side_by_side_in_a_wide_band():
    length, rate, carriers_hz = 2**20, 20e6, 3e6 + 12_500 * np.arange(6)
    calls = (shaped_qpsk(each / rate, 2400, -10, length, seed) for seed, each in enumerate(carriers_hz))
    found = found_in(*calls, shaped_qpsk(-0.2, 12_000, -20, length), length=length, rate=rate)
    assert [each.params["carrier_hz"] for each in found] == pytest.approx([-4e6, *carriers_hz], abs=1500)


def test_pulses_of_ten_samples_are_one_train():
    (train,) = found_in(pulse_train(LENGTH, 0.1, 10_000, 10, 20))
    assert train.label == "pulse"
    assert (train.params["period_s"], train.params["pulse_width_s"]) == pytest.approx(
        (10_000 / RATE, 10 / RATE), rel=0.1
    )


def test_five_hundred_emitters_at_once():
    means, places = np.fft.fft(noise(LENGTH, 1)), (np.fft.fftfreq(LENGTH) + 0.45) / 0.0018
    levels = 10 ** np.random.default_rng(0).uniform(0.75, 1.75, 501)[np.clip(places, 0, 500).astype(int)]
    found = found_in(np.fft.ifft(means * levels * ((places > 0) & (places < 500) & (places % 1 < 0.6))), rate=10e6)
    centres = [(each.freq_low_hz + each.freq_high_hz) / 2e7 for each in found]
    assert centres == pytest.approx(-0.45 + 0.0018 * (np.arange(500) + 0.3), abs=2e-4)


def test_a_signal_60_db_below_another():
    weak, strong = found_in(fsk(LENGTH, [-0.31, -0.3], 200, -5), shaped_qpsk(0.2, 20, 55))
    assert (weak.label, strong.label) == ("fsk2", "qpsk")
    assert (weak.snr_db, strong.snr_db) == pytest.approx((-5, 55), abs=2)


def test_a_signal_that_fills_the_band_has_its_level_if_it_pauses():
    (found,) = found_in(placed(band_of_noise(0, 0.96, 25, 200_000), 30_000, LENGTH))
    assert found.snr_db == pytest.approx(25, abs=2)
    assert "snr_is_lower_bound" not in found.params


def test_a_level_over_noise_that_cannot_be_seen_is_a_lower_bound():
    (found,) = found_in(shaped_qpsk(0, 1, 30, roll_off=1e-3))
    assert found.params["snr_is_lower_bound"]
    assert found.snr_db < 32


def test_the_level_behind_a_channel_filter_is_against_the_noise_that_it_passes():
    samples = band_of_noise(0, 0.2, 0) + noise(LENGTH, 2) / 300 + shaped_qpsk(0.03, 100, 0)
    (found,) = emitscope.analyze(samples, RATE)
    assert found.params["in_band_snr_db"] == pytest.approx(-decibels(0.012), abs=2)


@pytest.mark.parametrize("offset_hz", [-4, 20])
def test_a_carrier_a_few_hertz_from_the_centre_is_reported(offset_hz):
    found = found_in(at_frequency(offset_hz / RATE, 2**20, 0), length=2**20)
    assert labels(found) == ["cw"]
    assert found[0].params["carrier_hz"] == pytest.approx(offset_hz, abs=2)


@pytest.mark.parametrize(("width", "period"), [(26, 421), (200, 9000), (1000, 45_000), (3000, 60_000)])
def test_a_train_of_any_width_is_found_at_15_db_in_its_main_lobe(width, period):
    train = pulse_train(2**18, -0.08, period, width, 15 + 10 * np.log10(2 / width))
    (found,) = emitscope.analyze(noise(2**18) + train, RATE)
    assert (found.label, found.stop_sample - found.start_sample > 2**17) == ("pulse", True)
