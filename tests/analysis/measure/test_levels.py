"""Levels, occupied bandwidth and their flags, against planted signals whose own spectrum is the truth."""

import numpy as np
import pytest

import emitscope
from emitscope.analysis.analyzer import Analyzer
from emitscope.analysis.measure.envelope import read_envelope
from emitscope.analysis.measure.envelope_peak import peak_power
from emitscope.analysis.measure.meter import MeterReading
from emitscope.analysis.measure.pulses import NO_PULSES
from emitscope.analysis.offline import Faults, frames
from emitscope.analysis.stream_analysis import StreamAnalysis
from emitscope.dsp.baseband import Subband
from emitscope.samples import Chunk, Tuning
from emitscope.tracking.levels import Levels
from emitscope_engines.device import choose_device
from support.levels import HARD_KEYED, SEEDS, SHAPED, TIMES, errors, shaped, strongest
from support.planted import LENGTH, band_of_noise, decibels
from support.signals import RATE, at_frequency, fsk, noise, pulse_train


@pytest.mark.parametrize("name", SHAPED)
def test_power_peak_and_bandwidth(name):
    faint, strong = (errors(SHAPED[name](), snr_db) for snr_db in (10, 20))
    assert [faint.power_db, strong.power_db, strong.peak_db] == pytest.approx([0, 0, 0], abs=0.5)
    assert name not in ("fsk", "am", "sweep") or abs(faint.peak_db) < 0.5
    assert abs(strong.bandwidth) < 0.05 and not strong.flagged


@pytest.mark.parametrize("name", HARD_KEYED)
@pytest.mark.parametrize("snr_db", [20, 40])
def test_hard_keyings_bandwidth_takes_in_the_sidelobes_under_the_noise(name, snr_db):
    assert abs(errors(HARD_KEYED[name](), snr_db).bandwidth) < 0.05


@pytest.mark.parametrize("edge", [np.ones(1), np.ones(3), np.ones(40), np.hanning(40)], ids=len)
@pytest.mark.parametrize("snr_db", [20, 30])
def test_a_trains_bandwidth_follows_the_rise_time_of_its_edges(edge, snr_db):
    train = at_frequency(-0.23, LENGTH) * np.convolve(TIMES % 4000 < 300, edge, "same")
    assert abs(errors(train, snr_db).bandwidth) < 0.05


def test_random_unfiltered_trains_have_their_bandwidth():
    """The noise on a few pulses' sidelobes can pass for a slow edge, which the pulses themselves rule out."""
    rng, misses = np.random.default_rng(0), []
    for seed in range(40):
        width = int(10 ** rng.uniform(2.3, 3.2))
        train = pulse_train(LENGTH, rng.uniform(-0.3, 0.3), int(width * rng.uniform(8, 35)), width)
        misses.append(abs(errors(train, 20, seed).bandwidth))
    assert max(misses) < 0.05


@pytest.mark.parametrize("name", ["qpsk", "narrow qpsk", "qpsk packet", "pulses with slow edges", "on-off keying"])
def test_the_peak_at_10_db(name):
    signal = (SHAPED | HARD_KEYED)[name]()
    assert [errors(signal, 10, seed).peak_db for seed in SEEDS] == pytest.approx([0] * len(SEEDS), abs=0.5)


@pytest.mark.parametrize(("points", "roll_off"), [(2, 0.25), (2, 0.9), (4, 0.5), (8, 0.2), (16, 0.35)])
@pytest.mark.parametrize("snr_db", [10, 25, 50])
def test_the_peak_of_other_constellations_and_roll_offs(points, roll_off, snr_db, request):
    if (points, snr_db) == (16, 10):
        request.applymarker(pytest.mark.xfail(reason="these symbols peak 0.2 dB lower than most, under the noise"))
    assert abs(errors(shaped(points, 32, roll_off), snr_db).peak_db) < 0.5


def envelope_of(signal, noise_power):
    samples = (signal + noise(len(signal), 3) * noise_power**0.5).astype(np.complex64)
    return read_envelope(Subband(samples, 0, 1, 0.5, 1.0, 1.0), np.array([[0.0, len(samples)]]), noise_power)[0]


@pytest.mark.parametrize("label", ["unknown", "qpsk", "ofdm"])
@pytest.mark.parametrize("noise_power", [0.1, 1e-3, 1e-12])
def test_a_clear_envelope_overrules_its_label(label, noise_power):
    steady = at_frequency(0.1, 2**14)
    assert decibels(peak_power(envelope_of(steady, noise_power), label, None)) == pytest.approx(0, abs=0.1)
    steady[5000] *= 10
    assert decibels(peak_power(envelope_of(steady, noise_power), label, None)) == pytest.approx(20, abs=0.5)


@pytest.mark.parametrize("label", ["unknown", "bpsk", "qpsk", "qam", "ofdm"])
def test_any_envelopes_peak_is_within_the_noise_of_its_highest_sample(label):
    rng = np.random.default_rng(0)
    for _ in range(300):
        count, noise_power = int(2 ** rng.uniform(3, 12)), 10 ** rng.uniform(-14, -1)
        signal = rng.exponential(size=count) ** rng.choice([0, 0.1, 0.5, 1, 4]) * (
            rng.random(count) < rng.uniform(0.3, 3)
        )
        signal = (signal + 1e-9) / np.mean((signal + 1e-9) ** 2) ** 0.5
        if envelope := envelope_of(signal, noise_power):
            peak = peak_power(envelope, label, rng.choice([None, 0.5, 1.1, 8.0]))
            assert abs(peak**0.5 - envelope.maxima[0] ** 0.5) < 4 * noise_power**0.5 + 1e-4


def test_unanalysed_frames_raise_the_peak_only_by_their_level():
    envelope, levels = envelope_of(shaped(4, 4, 0.35)[: 2**14], 0.1), Levels()
    levels.add(MeterReading(1.0, 1.0, 0.1, 1.0, envelope, NO_PULSES, True, False, (0, 1), False, False), 2**14)
    read_db = levels.whole.params(None, 1.0, "qpsk")["peak_dbfs"]
    for gain in [1.0] * 50 + [2.0]:
        levels.repeat(gain, 2**14)
        assert levels.whole.params(None, 1.0, "qpsk")["peak_dbfs"] == pytest.approx(read_db + decibels(gain), abs=0.1)


@pytest.mark.parametrize(
    ("stored", "level_db"),
    [
        (lambda tone: tone, -6),
        (lambda tone: tone.real, -6),
        (lambda tone: tone.astype(complex) * 1e-30, -606),
        (lambda tone: np.rint(tone.real * 2**15).astype(">i2"), -6),
        (lambda tone: np.rint(tone.real * 128 + 127.5).astype("u1"), -6),
    ],
)
def test_full_scale_is_the_same_for_every_type(stored, level_db):
    params = strongest(stored(at_frequency(0.1234, 2**15, -6) + 0.02 * noise(2**15)))
    assert [params["power_dbfs"], params["peak_dbfs"]] == pytest.approx([level_db] * 2, abs=0.1)


@pytest.mark.parametrize(("roll_off", "snr_db"), [(0.35, 10), (0.5, 20), (0.9, 20)])
def test_shaped_offset_qpsk_has_its_own_peak_whatever_it_is_named(roll_off, snr_db):
    one, other = (shaped(2, 64, roll_off, seed) for seed in (0, 1))
    signal = one + 1j * np.roll(other * at_frequency(0.2, LENGTH), 32) * at_frequency(-0.2, LENGTH)
    assert abs(errors(signal, snr_db).peak_db) < 1


def test_a_carrier_that_beats_with_fsk_does_not_raise_its_peak():
    samples = fsk(LENGTH, [0.09, 0.11], 200, 10) + at_frequency(0.1013, LENGTH, -3) + noise(LENGTH)
    (found,) = (each.params for each in emitscope.analyze(samples, RATE) if each.label == "fsk2")
    assert found["peak_dbfs"] - found["power_dbfs"] < 0.5


def test_a_short_pulse_has_the_power_of_its_top():
    params = strongest(pulse_train(2**17, 0.1, 3000, 20, 10) + noise(2**17))
    assert [params["power_dbfs"], params["peak_dbfs"]] == pytest.approx([10, 10], abs=0.3)
    assert params["duty"] == pytest.approx(20 / 3000, rel=0.05)


def test_each_live_part_has_its_own_level_and_the_whole_its_peak():
    length = 4 * LENGTH - 3 * 2**14
    levels_db = np.interp(np.arange(length), [0, 1.9 * LENGTH, 2.9 * LENGTH, length], [-30, -20, -20, -26])
    samples = (fsk(length, [0.09, 0.11], 200) * 10 ** (levels_db / 20) + 0.01 * noise(length)).astype(np.complex64)
    analyzer, parts = Analyzer(choose_device("cpu")), []
    stream = StreamAnalysis(analyzer.namer)
    for frame in frames([Chunk("s", samples, Tuning(RATE, 0), 0)], Faults()):
        parts += stream.add(analyzer.begin(frame)).detections
    true_db = [decibels(np.mean(10 ** (levels_db[part.start_sample : part.stop_sample] / 10))) for part in parts]
    assert len(parts) == 4 and [part.params["power_dbfs"] for part in parts] == pytest.approx(true_db, abs=0.5)
    assert stream.finish().ended[0].params["peak_dbfs"] == pytest.approx(-20, abs=0.5)


@pytest.mark.parametrize("period", [1, 9000])
def test_clipping_is_flagged_however_briefly_it_is_on(period):
    samples = pulse_train(2**17, 0.1234, period, 40, 3) + 0.02 * noise(2**17)
    assert strongest(np.clip(samples.view(np.float32), -1, 1).view(np.complex64))["clipped"]
    assert "clipped" not in strongest(samples)


def test_a_signal_that_the_band_cuts_is_flagged():
    assert strongest(band_of_noise(0.48, 0.2, 20) + noise(LENGTH))["past_band_edge"]
    assert "past_band_edge" not in strongest(band_of_noise(0.38, 0.2, 20) + noise(LENGTH))


def test_a_long_pulses_band_is_measured_though_the_longest_transform_has_drawn_one_out():
    assert abs(errors(pulse_train(LENGTH, 0.2786339523761066, 34916, 1173), 20, 230).bandwidth) < 0.05
