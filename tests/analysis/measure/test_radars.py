"""Pulse trains, from samples to detections."""

import numpy as np
import pytest

import emitscope
from emitscope.analysis.analyzer import Analyzer
from emitscope_engines.device import choose_device
from support.radars import RATE_HZ, Radar, dfs_radar, followed, is_measured, received, starts

SLOW_HZ = 2e6


def slow_radar(starts_s, width_s=1e-5):
    return Radar(starts_s, width_s, carrier_hz=2e5).at_in_band_snr(22, SLOW_HZ)


def found_in(radars, duration_s):
    found = emitscope.analyze(received(radars, duration_s, SLOW_HZ), SLOW_HZ)
    return sorted((each.params for each in found), key=lambda params: params.get("period_s", 0))


@pytest.mark.parametrize("kind", range(5))
def test_a_short_pulse_dfs_radar(kind):
    radar = dfs_radar(kind, np.random.default_rng(kind)).at_in_band_snr(20)
    found = emitscope.analyze(received([radar], radar.starts_s[-1] + 1e-3), RATE_HZ)
    assert is_measured(radar, found) and found[0].params["pulse_count"] == len(radar.starts_s)


def test_the_long_pulse_dfs_radar_is_one_emission_through_its_silences():
    radar = dfs_radar(5, np.random.default_rng(1), long_pulse_bursts=4).at_in_band_snr(20)
    found = followed(Analyzer(choose_device("cpu")), radar)
    assert is_measured(radar, found) and found[0].params["pulse_count"] == len(radar.starts_s)


def test_a_stagger_over_several_frames():
    radar = slow_radar(starts([7e-4, 12e-4, 9e-4], 0.3))
    (params,) = found_in([radar], 0.3)
    assert params["intervals_s"] == pytest.approx([7e-4, 9e-4, 12e-4], rel=0.001) and "jitter_s" not in params
    assert params["pulse_count"] == len(radar.starts_s) and "scan_period_s" not in params


@pytest.mark.parametrize(
    ("width_s", "interval_s"), [(1e-5, 11.3e-4), (4e-5, 11.3e-4), (1e-5, 12.1e-4), (1e-5, 15.1e-4)]
)
def test_two_trains_on_one_frequency(width_s, interval_s):
    first = slow_radar(starts([7e-4], 0.26))
    second = first._replace(starts_s=starts([interval_s], 0.26, 0.1), width_s=width_s)
    for radar, params in zip((first, second), found_in([first, second], 0.26), strict=True):
        assert params["intervals_s"] == pytest.approx(np.diff(radar.starts_s[:2]), rel=0.001)
        assert params["pulse_width_s"] == pytest.approx(radar.width_s, rel=0.05)
        assert params["pulse_count"] == pytest.approx(len(radar.starts_s), rel=0.08)


def test_a_radar_is_one_emission_through_the_seconds_that_its_antenna_points_away():
    times_s = starts([1e-3], 9.0)
    beam = np.exp(-((((times_s + 1.9) % 4.0 - 2.0) / 0.012) ** 2))
    radar = slow_radar(times_s[beam > 0.01])._replace(amplitude=10 * beam[beam > 0.01])
    (found,) = followed(Analyzer(choose_device("cpu")), radar, SLOW_HZ)
    assert found.params["scan_period_s"] == pytest.approx(4.0, rel=0.001)


def test_radars_whose_pulses_meet_on_different_frequencies_stay_apart():
    radars = [Radar(starts([1e-3], 0.12), 4e-5, 8, -5e5), Radar(starts([1.51e-3], 0.12, 1.7e-4), 3e-5, 6, 4e5)]
    for radar, params in zip(radars, found_in(radars, 0.12), strict=True):
        assert params["carrier_hz"] == pytest.approx(radar.carrier_hz, abs=1e3)
        assert params["pulse_count"] == len(radar.starts_s)


def test_a_turning_antenna():
    radar = slow_radar(starts([1e-3], 0.4))
    beam = np.exp(-((((radar.starts_s + 0.1) % 0.15 - 0.075) / 0.012) ** 2))
    (params,) = found_in([radar._replace(amplitude=10 * beam)], 0.4)
    assert (params["scan_period_s"], params["period_s"]) == pytest.approx((0.15, 1e-3), rel=0.01)
    assert params["peak_dbfs"] == pytest.approx(20, abs=0.5)
