"""The survey's channels and bursts, without any network."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from emitscope.analysis.propose.channels import channels
from emitscope.analysis.transform import transform
from emitscope.dsp.keying import on_times
from support.planted import LENGTH, RATE, band_of_noise, bursts, decibels, frame_of, shaped_qpsk, surveyed
from support.signals import at_frequency, noise, placed, pulse_train, sawtooth
from support.surveys import assert_as_if_alone, survey_of, unlike_frames

TIME = np.arange(LENGTH)


@pytest.mark.parametrize("seed", range(3))
def test_noise_holds_nothing(seed):
    frame = frame_of(noise(LENGTH, seed + 1))
    assert channels(frame, RATE) == []
    assert bursts(frame, [])[0] == []


@pytest.mark.parametrize("width", [1e-3, 1e-2, 0.1, 0.6])
def test_a_channel_of_any_width_has_its_band_and_level(width):
    (channel,) = surveyed(shaped_qpsk(0.1, round(1.2 / width), 20 + decibels(width)))
    assert channel.centre == pytest.approx(0.6, abs=width / 20)
    assert channel.width == pytest.approx(width, rel=0.2)
    assert decibels(channel.power / channel.noise / width) == pytest.approx(20, abs=1)


def test_channels_on_a_raster_are_parted():
    centres = 0.1 + 0.00625 * np.arange(12)
    found = surveyed(*(shaped_qpsk(centre, 220, 5 * (seed % 4) - 5, seed=seed) for seed, centre in enumerate(centres)))
    assert [each.centre - 0.5 for each in found] == pytest.approx(centres, abs=5e-4)


@pytest.mark.parametrize(
    "modulation",
    [1 + 0.7 * np.cos(TIME / 90), np.exp(4j * np.sin(TIME / 300)), TIME % 400 < 100],
    ids=["am", "fm", "pulses"],
)
def test_one_signals_lines_are_one_channel(modulation):
    assert len(surveyed(modulation * at_frequency(0.2, LENGTH, 5))) == 1


def test_a_carrier_stands_out_of_a_wide_signal():
    wide, line = sorted(
        surveyed(band_of_noise(0.2, 0.2, 15), at_frequency(0.23, LENGTH, -5)), key=lambda each: -each.width
    )
    assert (wide.width, line.centre) == pytest.approx((0.2, 0.73), rel=0.02)
    assert decibels(line.power / line.noise) == pytest.approx(-5, abs=1)


@pytest.mark.parametrize("width", [10, 300])
def test_a_short_burst_is_seen_beside_a_far_stronger_channel(width):
    frame = frame_of(shaped_qpsk(-0.3, 40, 35), placed(at_frequency(0.2, width, 15), 100_000, LENGTH))
    found = [each for each in bursts(frame, channels(frame, RATE))[0] if each.centre > 0.5]
    strongest = max(found, key=lambda each: each.energy)
    assert strongest.start - 16 < 100_000 + width / 2 < strongest.stop + 16
    assert strongest.energy / strongest.noise == pytest.approx(width * 10**1.5, rel=0.4)


@given(st.integers(20, 400), st.integers(20, 400), st.floats(10, 40))
def test_keying_is_read_to_a_sample_or_two(width, gap, snr_db):
    length = 8 * (width + gap)
    samples = noise(length) + pulse_train(length, 0.1, width + gap, width, snr_db)
    starts = np.arange(8) * (width + gap)
    read = on_times(np.abs(samples) ** 2, 1.0, 1.0)
    assert read == pytest.approx(np.column_stack([starts, starts + width]), abs=3)


def test_a_lightly_loaded_cell_has_its_whole_band():
    references = band_of_noise(0, 0.6, 7) * (TIME % 4800 < 1300)
    busy = band_of_noise(-0.2, 0.06, 20, seed=2) * (TIME % 4800 < 1300)
    (cell,) = surveyed(references, busy, rate=20e6)
    assert cell.band == pytest.approx((0.2, 0.8), abs=0.03)


def test_neighbours_stay_apart_under_a_wandering_gain():
    centres = np.linspace(-0.3, 0.3, 7)
    band = noise(LENGTH) + sum(shaped_qpsk(centre, 16, 8, seed=seed) for seed, centre in enumerate(centres))
    gain_db = np.interp(TIME, np.linspace(0, LENGTH, 30), np.random.default_rng(0).normal(0, 2.5, 30))
    found = channels(transform((band * 10 ** (gain_db / 20)).astype(np.complex64)), RATE)
    assert sorted(each.centre - 0.5 for each in found) == pytest.approx(centres, abs=0.01)


@pytest.mark.parametrize("seed", range(8))
def test_hand_keyed_neighbours_stay_apart(seed):
    rng, rate_hz = np.random.default_rng(seed), 192e3
    centres = 0.1 + np.cumsum(rng.uniform(600, 800, 8)) / rate_hz

    def keying():
        edges = np.cumsum(rng.choice([1, 3], 40) * rng.uniform(0.05, 0.08) * rate_hz) - rng.uniform(0, 0.3) * rate_hz
        return np.interp(TIME, (edges[:, None] + [0, 1500]).ravel(), np.resize([0, 1, 1, 0], 80))

    found = surveyed(*(keying() * at_frequency(centre, LENGTH, rng.uniform(-8, 5)) for centre in centres), rate=rate_hz)
    assert [each.centre - 0.5 for each in found] == pytest.approx(centres, abs=3e-4)


def test_a_carrier_just_outside_a_far_stronger_block_is_no_skirt():
    found = surveyed(band_of_noise(0.2, 0.3, 30), at_frequency(0.37, LENGTH, -5))
    assert [each.centre - 0.5 for each in found] == pytest.approx([0.2, 0.37], abs=2e-3)


def test_a_carrier_among_the_outer_lines_of_a_fast_sweep_is_not_one_of_them():
    found = surveyed(sawtooth(LENGTH, 0.1, 0.2, 250, 20), at_frequency(0.0421, LENGTH, -15))
    assert [each.centre - 0.5 for each in found] == pytest.approx([0.0421, 0.15], abs=5e-3)


def test_channels_stand_on_impulsive_noise_and_are_not_joined_by_it():
    impulses = 40 * noise(LENGTH, 3) * (np.random.default_rng(0).random(LENGTH) < 0.002)
    centres = [-0.3, -0.1, 0.2, 0.21]
    found = surveyed(impulses, *(shaped_qpsk(centre, 300, -4, seed=seed) for seed, centre in enumerate(centres)))
    assert [each.centre - 0.5 for each in found] == pytest.approx(centres, abs=1e-3)


@pytest.mark.parametrize("real", [False, True])
def test_a_batch_gives_each_frame_what_it_would_get_alone(real):
    survey = survey_of(frames := unlike_frames(70_000, real))
    assert_as_if_alone(survey, frames)
    transformed, (brief, residuals) = survey.transformed(), zip(*survey.bursts(), strict=True)
    assert [bool(each.dc_power) for each in transformed] == [True, True, False, False]
    assert [each.clipped for each in transformed] == [False, True, False, False]
    assert [bool(each) for each in brief] == [True, True, False, True]
    assert residuals[0] is not transformed[0].baseband and residuals[2] is transformed[2].baseband
