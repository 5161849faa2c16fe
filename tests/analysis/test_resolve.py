"""From the survey's proposals to one for each signal, without any network."""

import numpy as np
import pytest

import emitscope
from emitscope.analysis import resolve
from emitscope.analysis.propose.channels import channels
from emitscope.analysis.reading import read_box
from emitscope.analysis.records import Finder, Proposal
from emitscope.analysis.resolve.blanking import without_sidelobes
from emitscope.analysis.transform import transform
from emitscope_tools.benchmark.signals import bursty_frame
from support.planted import LENGTH, RATE, band_of_noise, bursts, frame_of, shaped_qpsk
from support.signals import at_frequency, fsk, labels, noise, placed, pulse_train


def resolved(frame):
    surveyed = channels(frame, RATE)
    return resolve.resolve(frame, surveyed, [], *bursts(frame, surveyed))


def centres(frame):
    return sorted(each.centre - 0.5 for each in resolved(frame)[0])


def test_a_burst_that_both_halves_of_the_survey_see_is_one_signal():
    (signal,), _ = resolved(frame_of(placed(shaped_qpsk(0.2, 30, 15, 20_000), 50_000, LENGTH)))
    assert (signal.start, signal.stop) == pytest.approx((50_000, 70_000), abs=100)


def test_tones_that_take_turns_are_one_signal_and_independent_trains_are_two():
    (keyed,), _ = resolved(frame_of(fsk(LENGTH, [0.1, 0.3], 3000, 10)))
    assert (keyed.low, keyed.high) == pytest.approx((0.6, 0.8), abs=0.01)
    trains = frame_of(pulse_train(LENGTH, 0.1, 6000, 3000, 10), pulse_train(LENGTH, 0.3, 7900, 3500, 10))
    assert centres(trains) == pytest.approx([0.1, 0.3], abs=0.002)


def test_an_image_is_left_out_and_another_signal_in_its_place_is_not():
    strong = shaped_qpsk(0.2, 40, 35)
    assert centres(frame_of(strong, strong.conj() / 30)) == pytest.approx([0.2], abs=0.002)
    assert centres(frame_of(strong, shaped_qpsk(-0.2, 40, 5, seed=2))) == pytest.approx([-0.2, 0.2], abs=0.002)


def test_the_harmonics_of_clipping_are_left_out():
    clean = noise(LENGTH) + placed(fsk(60_000, [0.074, 0.076], 200, 35), 30_000, LENGTH)
    clipped = np.clip(clean.view(np.float32), -25, 25).view(np.complex64)
    assert centres(transform(clipped)) == pytest.approx([0.075], abs=0.005)


def test_the_weakest_past_the_capacity_are_counted(monkeypatch):
    monkeypatch.setattr(resolve, "MOST_PROPOSALS", 2)
    frame = frame_of(*(at_frequency(carrier, LENGTH, 20 * carrier) for carrier in (-0.31, -0.07, 0.13, 0.4)))
    signals, overflow = resolved(frame)
    assert (sorted(round(each.centre - 0.5, 2) for each in signals), overflow) == ([0.13, 0.4], 2)


def test_channels_that_share_their_time_slots_stay_apart():
    slots = np.arange(LENGTH) % 120_000 // 55_000 == 1
    sites = {-0.3: 20, -0.1: 0, 0.2: 18, 0.21: 5}
    keyed = (slots * fsk(LENGTH, [at - 5e-4, at + 5e-4], 400, snr_db, snr_db) for at, snr_db in sites.items())
    assert centres(frame_of(*keyed, shaped_qpsk(0.05, 200, 0))) == pytest.approx(sorted([*sites, 0.05]), abs=0.002)


def test_a_packet_is_kept_among_impulses():
    packet = placed(fsk(20_000, [0.19, 0.21], 60, 15), 90_000, LENGTH)
    signals, _ = resolved(frame_of(packet, 30.0 * (np.random.default_rng(0).random(LENGTH) < 3e-4)))
    assert any((each.start, each.stop) == pytest.approx((90_000, 110_000), abs=500) for each in signals)


def found_in(*signals, offset=0.0):
    return emitscope.analyze((noise(LENGTH) + sum(signals) + offset).astype(np.complex64), RATE)


def test_a_packet_within_a_wide_burst_is_reported():
    wide = placed(band_of_noise(0.1, 0.3, 15)[:50_000], 100_000, LENGTH)
    packet = placed(fsk(12_000, [0.046, 0.054], 60, 9), 115_000, LENGTH)
    (found,) = (each for each in found_in(wide, packet) if each.freq_high_hz - each.freq_low_hz < 0.05 * RATE)
    assert (found.start_sample, found.stop_sample) == pytest.approx((115_000, 127_000), abs=300)


def test_a_wide_bursts_slice_is_no_packet_of_a_narrow_channel():
    wide = placed(band_of_noise(0.1, 0.3, 20)[:24_000], 30_000, LENGTH)
    packet = placed(fsk(24_000, [0.046, 0.054], 60, 4), 200_000, LENGTH)
    narrow = [each for each in found_in(wide, packet) if each.freq_high_hz - each.freq_low_hz < 0.05 * RATE]
    assert [each.start_sample for each in narrow] == pytest.approx([200_000], abs=300)


@pytest.mark.parametrize("frequency", [0.13, 0.16, 0.19])
def test_a_train_within_a_sweeps_band_is_reported(frequency):
    rng = np.random.default_rng(0)
    phases = np.concatenate([np.arange(length) / length for length in rng.integers(16_000, 24_000, 16)])[:LENGTH]
    sweep = np.exp(2j * np.pi * np.cumsum(0.1 + 0.24 * np.minimum(phases, 1 - phases)))
    train = at_frequency(frequency, LENGTH) * (np.roll(phases, 77_000) < 0.5)
    assert labels(found_in(sweep, train)) == ["fm_tri", "pulse"]


def test_a_hoppers_seldom_visited_channels_are_its_own():
    rng, dwell = np.random.default_rng(1), 7000
    channels = np.repeat(0.05 + 0.012 * rng.integers(0, 24, LENGTH // dwell + 1), dwell)[:LENGTH]
    hopper = fsk(LENGTH, [-0.001, 0.001], 300, 5) * np.exp(2j * np.pi * np.cumsum(channels))
    assert labels(found_in(hopper)) == ["hop"]


def test_a_line_is_no_harmonic_of_a_wide_signal_that_clips():
    samples = noise(LENGTH) + band_of_noise(0, 0.4, 10) + at_frequency(0.35, LENGTH, -18)
    clipped = np.clip(samples.astype(np.complex64).view(np.float32), -4, 4).view(np.complex64)
    assert transform(clipped).clipped
    assert pytest.approx(0.35, abs=1e-4) in centres(transform(clipped))


def test_a_strong_neighbour_does_not_hide_the_dc_offset():
    frame = transform((noise(LENGTH) + at_frequency(0.0031, LENGTH, 10) + 0.05).astype(np.complex64))
    assert frame.dc_power * frame.power_scale == pytest.approx(0.05**2, rel=0.2)


def test_many_senders_packets_are_no_hopper():
    found = emitscope.analyze(bursty_frame(60), RATE)
    assert sum(each.freq_high_hz - each.freq_low_hz < 0.04 * RATE for each in found) >= 30


def test_a_signal_on_the_bands_edge_does_not_take_in_what_lies_between_the_edges():
    on_the_edge = at_frequency(0.5 + 0.03 * np.sin(2 * np.pi * np.arange(LENGTH) / 2400), LENGTH)
    assert centres(frame_of(on_the_edge + band_of_noise(0.1, 0.005, 20))) == pytest.approx(
        [-0.485, 0.1, 0.485], abs=0.005
    )


@pytest.mark.parametrize(("levels", "label"), [((0, 1), "pulse"), ((0.45, 1), "am")])
def test_a_short_burst_of_amplitude_keying_is_not_its_carrier_alone(levels, label):
    keying = np.repeat(np.random.default_rng(0).choice(levels, 400), 35).astype(np.float32)
    burst = keying * at_frequency(0.2, len(keying), 3)
    (found,) = emitscope.analyze(placed(burst, 50_000, 2**17) + noise(2**17), RATE)
    assert found.label == label
    assert found.freq_high_hz - found.freq_low_hz > RATE / 35 / 4


def test_a_sparse_train_is_no_splatter_of_a_distant_keyed_signal():
    keyed = shaped_qpsk(0.1, 12, 25) * (np.arange(LENGTH) % 50_000 < 40_000)
    assert centres(frame_of(keyed, pulse_train(LENGTH, -0.3, 23_000, 60, 12))) == pytest.approx([-0.3, 0.1], abs=0.01)


def test_two_carriers_in_each_others_time_slots_stay_apart():
    slots = np.arange(LENGTH) % 40_000 < 20_000
    one, other = (fsk(LENGTH, [at - 0.003, at + 0.003], 80, 10, seed) for seed, at in enumerate((0.1, 0.3)))
    assert centres(frame_of(one * slots, other * ~slots)) == pytest.approx([0.1, 0.3], abs=0.003)


@pytest.mark.parametrize("start", [55_000, 85_000])
def test_a_packet_is_kept_while_a_far_stronger_wide_burst_is_on_elsewhere(start):
    wide = placed(band_of_noise(-0.2, 0.4, 30, 40_000), 50_000, LENGTH)
    packet = placed(fsk(12_000, [0.144, 0.156], 40, 4), start, LENGTH)
    assert centres(frame_of(wide, packet)) == pytest.approx([-0.2, 0.15], abs=0.01)


def test_a_hand_keyed_carrier_is_no_slice_of_many_short_wide_bursts():
    time = np.arange(LENGTH)
    crashes = band_of_noise(0.1, 0.3, 30) * (time % 4100 < 150)
    marks = at_frequency(0.26, LENGTH, -8) * np.clip(3 * np.sin(time / 9000), 0, 1)
    assert any(abs(centre - 0.26) < 1e-3 for centre in centres(frame_of(crashes, marks)))


@pytest.mark.parametrize(
    ("frequency", "strong_db", "faint_db"), [(0.0123457, 45, -35), (-0.03, 45, -28), (0.2, 58, -32)]
)
def test_the_click_of_a_strong_carrier_that_the_frame_cuts_does_not_key_a_faint_line(frequency, strong_db, faint_db):
    found = found_in(at_frequency(frequency, LENGTH, strong_db), at_frequency(-0.05, LENGTH, faint_db))
    assert set(labels(found)) == {"cw"}


def test_a_transmitters_spurious_sidebands_are_left_out():
    """As a switching supply makes, on both its amplitude and its phase."""
    amplitude, phase = (band_of_noise(0.15, 0.02, 0, seed=seed).real for seed in (1, 2))
    sidebands = 0.02 * amplitude / amplitude.std() + 0.009j * phase / phase.std()
    assert centres(frame_of(at_frequency(0.1, LENGTH, 40) * (1 + sidebands / 2))) == pytest.approx([0.1], abs=0.002)


@pytest.mark.parametrize("seed", range(4))
def test_a_faint_train_of_a_few_uneven_pulses_is_one_emission(seed):
    lengths = np.random.default_rng(seed).integers(16_000, 24_000, 9)
    keying = np.concatenate([np.arange(length) < length / 2 for length in lengths])[: 2**17]
    (signal,), _ = resolved(transform((noise(2**17, seed) + at_frequency(0.2, 2**17, -15) * keying).astype("c8")))
    assert len(signal.on_times) == np.count_nonzero(np.diff(keying, prepend=False) & keying)


@pytest.mark.parametrize(("frequency", "period", "width"), [(0.5, 3000, 60), (0.499, 20_000, 8000), (-0.495, 3000, 60)])
def test_a_train_on_the_bands_edge_is_reported_there(frequency, period, width):
    found = found_in(pulse_train(LENGTH, frequency, period, width, 15))
    assert found and all(min(abs(each.freq_low_hz), abs(each.freq_high_hz)) > 0.4 * RATE for each in found)
    assert all(each.freq_high_hz - each.freq_low_hz < 0.1 * RATE for each in found)


COMBED_TRAINS = [
    (33, -0.1605762482164177, 10_687, 644, 5.1),
    (49, -0.21057118597757246, 9539, 491, 6.1),
    (74, 0.2213125766083916, 56, 14, 19.2),
    (258, 0.25870708641331347, 97, 10, 19.6),
]
"""Each one's seed, frequency, interval, width and SNR. Some of their lines are proposed apart from the rest."""


@pytest.mark.parametrize("train", COMBED_TRAINS)
def test_a_trains_own_spectral_lines_are_left_out(train):
    samples = pulse_train(LENGTH, *train[1:]) + noise(LENGTH, train[0])
    assert labels(emitscope.analyze(samples, RATE)) == ["pulse"]


@pytest.mark.parametrize("snr_db", [-28, -20, -12])
def test_a_carrier_under_a_trains_sidelobes_outlasts_its_blanking(snr_db):
    frame = frame_of(pulse_train(LENGTH, 0.1, 2000, 40, 25), at_frequency(0.13713, LENGTH, snr_db))
    train = Proposal(Finder.BURST, 0, LENGTH, 0.58, 0.62, bursts=np.arange(0.0, LENGTH, 2000)[:, None] + [0, 40])
    carrier, line = (Proposal(Finder.CHANNEL, 0, LENGTH, at - 5e-5, at + 5e-5) for at in (0.63713, 0.6385))
    for each in train, carrier, line:
        each.noise = each.background = frame.floor.within(*each.band)
    train.power = 10**2.5 * train.noise
    read_box(carrier, frame.baseband), read_box(line, frame.baseband)
    assert line.in_band_snr > 10
    assert without_sidelobes([train, carrier, line], frame) == [train, carrier]
