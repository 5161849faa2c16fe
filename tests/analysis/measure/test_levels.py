"""Levels, occupied bandwidth and their flags, against planted signals whose own spectrum is the truth."""

import numpy as np
import pytest

from emitscope.analysis.analyzer import Analyzer
from emitscope.analysis.offline import Faults, frames
from emitscope.analysis.stream_analysis import StreamAnalysis
from emitscope.samples import Chunk, Tuning
from emitscope_engines.device import choose_device
from support.levels import HARD_KEYED, SHAPED, errors, strongest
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
    if (name, snr_db) == ("pulses with slow edges", 20):
        pytest.xfail("the noise hides the rise time of so few pulses")
    assert abs(errors(HARD_KEYED[name](), snr_db).bandwidth) < 0.05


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
        parts += stream.add(analyzer.begin(frame)).parts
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
