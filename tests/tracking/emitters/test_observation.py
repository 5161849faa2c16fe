"""Emitters on a stream that sweeps or retunes."""

import numpy as np
import pytest

from emitscope.monitor.history.reading import open_history
from emitscope.monitor.history.store import HistoryFilter
from emitscope.samples import Tuning
from support.signals import RATE
from support.watching import FRAME, START_S, Watched, part


def test_time_on_other_bands_and_lost_samples_do_not_lower_the_duty():
    with Watched() as watched:
        for _ in range(5):
            watched.tuning, watched.epoch = Tuning(RATE, 0), watched.epoch + 1
            assert watched.frame(part("cw", 1e5, 10, emission=watched.epoch)) == [1]
            watched.sample += FRAME
            assert watched.frame(part("cw", 1e5, 10, emission=watched.epoch)) == [1]
            watched.tuning, watched.epoch = Tuning(RATE, 1e8), watched.epoch + 1
            watched.silence(1)
    assert watched.emitters()[1]["duty"] == pytest.approx(1)


def sweep(watched, signals, steps, step_hz, marked=True):
    """Each signal is a label, a centre and a width. A step shows what lies in its band, and misnames what it cuts."""
    for step in steps:
        watched.retune(400e6 + step * step_hz, step_hz * marked)
        parts = []
        for label, centre_hz, width_hz in signals:
            low_hz, high_hz = np.clip(
                centre_hz + np.array([-0.5, 0.5]) * width_hz, *watched.tuning.band_hz(False)
            ).tolist()
            if (fraction := (high_hz - low_hz) / width_hz) > 0:
                loss_db, name = 10 * np.log10(fraction).item(), label if fraction > 0.99 else "noise"
                parts.append(
                    part(name, (low_hz + high_hz) / 2, high_hz - low_hz, 10 + loss_db, power_dbfs=loss_db - 30)
                )
        watched.frame(*parts)


@pytest.mark.parametrize(("step_hz", "marked"), [(RATE / 3, True), (0.7 * RATE, False), (RATE, False)])
@pytest.mark.parametrize("width_hz", [2e4, 3e5, 2e6])
@pytest.mark.parametrize("centre_hz", [402.5e6, 402.61e6, 402.83e6])
def test_a_signal_on_a_seam_is_one_emitter_that_is_always_on(centre_hz, width_hz, step_hz, marked):
    with Watched() as watched:
        for _ in range(3):
            sweep(watched, [("ofdm", centre_hz, width_hz)], range(round(7e6 / step_hz)), step_hz, marked)
    (known,) = watched.emitters().values()
    assert len(watched.alerts()) == 1
    assert known["duty"] > 0.99
    assert (known["freq_low_hz"] + known["freq_high_hz"]) / 2 == pytest.approx(centre_hz, abs=0.05 * width_hz)
    assert known["freq_high_hz"] - known["freq_low_hz"] == pytest.approx(width_hz, rel=0.05)
    assert known["params"]["power_dbfs"] == pytest.approx(-30, abs=0.5)
    assert known["label"] == "ofdm" or width_hz > RATE or not marked


def test_in_a_sweep_only_the_time_observed_is_silence(tmp_path):
    beacon, steps = ("fsk2", 405.1e6, 1e4), range(90)
    with Watched(history=tmp_path / "h") as watched:
        for number in range(5):
            sweep(watched, [beacon] * (number % 2 == 0), steps, RATE / 3)
        assert not watched.of("gone")
        for _ in range(5):
            sweep(watched, [], steps, RATE / 3)
        (gone,) = watched.of("gone")
    with open_history(tmp_path / "h") as history:
        (known,) = history.emitters(HistoryFilter(since_s=0))
    assert (gone["emitter"]["duty"], known["duty"], known["occupancy"]) == pytest.approx((0.6, 0.6, 0.3))


def test_a_cut_view_adds_to_an_emitters_level_at_its_own_time_and_the_whole_signals_power(tmp_path):
    with Watched(history=tmp_path / "h") as watched:
        sweep(watched, [], range(8), RATE / 3)
        for _ in range(2):
            sweep(watched, [("ofdm", 401.4e6, 3e5)], range(8), RATE / 3)
    with open_history(tmp_path / "h") as history:
        points = history.levels(1)
    assert points[0]["start_s"] >= START_S + 2
    assert points[-1]["power_dbfs"] == pytest.approx(-30)


def test_the_emitters_of_a_band_that_the_receiver_has_left_are_gone():
    with Watched() as watched:
        watched.frame(part("fm", 1e5))
        watched.retune(1e8)
        watched.silence(3)
        assert len(watched.of("gone")) == 1
