"""Pictures of the latest minute and of the past, as the API gives them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from emitscope.dashboard.canvas import Canvas, Columns, Rows
from emitscope.monitor.config import read_config
from emitscope.monitor.history import boxes
from emitscope.protocol.levels import as_powers
from support.live import until
from support.pages import frequencies, levels
from support.signals import RATE
from support.station import CENTRE, NOISE_DBFS, Station
from support.watching import FRAME, START_S, api, part

DAY_S = 86_400


def level_at(picture, name, hertz):
    return levels(picture, name)[..., np.abs(frequencies(picture) - hertz).argmin()]


@given(st.sampled_from([64, 512, 4096]), st.integers(8, 600), st.floats(0.1, 0.9), st.integers(1, 9))
def test_a_tone_and_the_noise_keep_their_levels_at_any_resolution(bins, most_columns, place, rows):
    spectra = np.ones((3, bins))
    tone = int(place * bins)
    spectra[:, tone - 1 : tone + 2] += np.array([0.25, 1, 0.25]) * 1e6 / 1.5  # as a Hann window spreads it
    canvas = Canvas(Rows(0.0, 1.0, rows), Columns.on_fft_bins((0, bins), most_columns, 0.5, 1.0))
    canvas.add(0.0, 1.0, (0, bins), spectra)
    picture = canvas.record(in_dbm=False)
    decibels = 10 * np.log10(as_powers(picture["levels"], picture["lowest_db"]).reshape(rows, -1))
    assert decibels.max(axis=1) == pytest.approx(60, abs=1.6)
    assert decibels[:, :-1].min() == pytest.approx(10 * np.log10(picture["rbw_hz"]), abs=0.3)


def test_traces_read_true_levels_in_dbfs_or_in_dbm(tmp_path):
    (tmp_path / "c.toml").write_text('[[calibration]]\noffset_db = [["433.5M", -30], ["434.5M", -20]]')
    with Station(read_config(tmp_path / "c.toml")) as station:
        station.frames(1, tones=[(125e3, -10)])
        station.frames(9, tones=[(125e3, -20)])
        picture = station.picture(START_S + 2.5, span_s=10)
        assert level_at(picture, "max", CENTRE + 125e3) == pytest.approx(-10, abs=0.5)
        assert level_at(picture, "mean", CENTRE + 125e3) == pytest.approx(10 * np.log10(0.019), abs=0.5)
        floor_dbfs = NOISE_DBFS + 10 * np.log10(picture["rbw_hz"] / RATE)
        assert levels(picture, "floor") == pytest.approx(floor_dbfs, abs=1)
        assert np.median(levels(picture, "mean")) == pytest.approx(floor_dbfs, abs=0.5)
        in_dbm = station.picture(span_s=10, unit="dBm")
        assert (in_dbm["unit"], level_at(in_dbm, "max", CENTRE + 125e3)) == ("dBm", pytest.approx(-33.75, abs=0.5))


def test_zooming_tells_adjacent_channels_apart_at_20_megasamples():
    with Station(rate=20e6) as station:
        channels_hz = 3e6 + 12.5e3 * np.arange(3)
        station.frames(4, tones=[(offset_hz, -30) for offset_hz in channels_hz])
        picture = station.picture(START_S + 0.05, span_s=1, low_hz=CENTRE + 2.5e6, high_hz=CENTRE + 3.5e6)
    for offset_hz in channels_hz:
        assert level_at(picture, "mean", CENTRE + offset_hz) == pytest.approx(-30, abs=2)
        assert level_at(picture, "mean", CENTRE + offset_hz + 6.25e3) < -60


def test_a_live_picture_goes_on_where_the_last_one_stopped(station):
    station.frames(4)
    first = station.picture(START_S + 1, span_s=10, rows=100)
    assert station.picture(span_s=10, rows=100, after_s=first["stop_s"])["rows"] == 0
    station.frames(3, tones=[(0.0, -80)])
    more = station.picture(START_S + 1.75, span_s=10, rows=100, after_s=first["stop_s"])
    assert (more["start_s"], more["low_hz"], more["bins"]) == (first["stop_s"], first["low_hz"], first["bins"])
    assert more["rows"] in (7, 8)


def test_a_sweep_is_one_wide_band_whose_steps_keep_their_levels(station):
    for step in [*range(9), *range(4)]:
        station.retune(CENTRE + step * RATE / 3, RATE / 3)
        station.sample += 1000  # the receiver settles
        station.frames(1, tones=[(1e5, -20)] if step == 7 else [(4.8e5, -20)])
    picture = station.picture(START_S + 3.26, span_s=0.5, rows=10)
    assert picture["band_hz"] == pytest.approx([CENTRE - 4e5, CENTRE + 8 * RATE / 3 + 4e5])
    assert np.isfinite(levels(picture)[:, 1:-1]).all()
    strong_hz = frequencies(picture)[levels(picture)[-1] > -35]
    assert strong_hz == pytest.approx(CENTRE + 7 * RATE / 3 + 1e5, abs=6e3)  # and nothing from a step's edge
    assert picture["gaps"] == []

    station.paused_s = 5
    station.frames(1)
    zoomed = station.picture(START_S + 8.5, span_s=8, rows=8, low_hz=CENTRE - 3e5, high_hz=CENTRE - 2e5)
    assert np.isfinite(levels(zoomed)[:, 1:-1]).all(axis=1).tolist() == [True] * 3 + [False] * 4 + [True]


@pytest.mark.parametrize("in_memory", [False, True])
def test_the_past_has_its_spectrum_emissions_alerts_gaps_and_occupancy(tmp_path, in_memory):
    with Station(history=None if in_memory else tmp_path / "h") as station:
        station.frames(8, part("fm", CENTRE + 1e5, emission=1, power_dbfs=-20.0), tones=[(1e5, -20)])
        station.sample += 8 * FRAME
        station.frames(8)
        station.end()
        station.paused_s = 20 * DAY_S
        station.retune(868e6)
        station.frames(4)
        station.end()
        window = {"stop_s": START_S + 6, "span_s": 6, "rows": 6}
        then = until(lambda: (found := station.picture(START_S + 20 * DAY_S, **window))["gaps"] and found)
        assert then["band_hz"] == pytest.approx([CENTRE - 5e5, CENTRE + 5e5], abs=1e3)
        assert np.isnan(levels(then)).all(axis=1).tolist() == [False, False, True, True, False, False]
        assert np.nanmax(levels(then)[0]) == pytest.approx(-20, abs=3)
        assert np.nanmax(levels(then, "max")) == pytest.approx(-20, abs=3)
        assert then["gaps"] == [pytest.approx([START_S + 2, START_S + 4], abs=1e-3)]
        (emitter,) = api(station.url, "emitters")
        assert [(box["emitter_key"], round(box["stop_s"])) for box in then["boxes"]] == [(emitter["key"], START_S + 2)]
        assert [alert["emitter_key"] for alert in then["alerts"]] == [emitter["key"]]
        fractions = api(station.url, f"occupancy?stream=s&stop_s={START_S + 6}&span_s=6&bins=100")["occupancy"]
        assert (fractions[60], fractions[20]) == (pytest.approx(0.5, abs=0.02), 0)
        coarse = api(station.url, f"occupancy?stream=s&stop_s={START_S + 6}&span_s=6&bins=3")["occupancy"]
        assert coarse == pytest.approx([0, 0.5, 0], abs=0.02)
        assert [level for *_, level in api(station.url, "emitters/1")["levels"]] == pytest.approx([-20, -20], abs=0.1)

        month = station.picture(span_s=30 * DAY_S, stop_s=START_S + 21 * DAY_S, low_hz=433e6, high_hz=435e6)
        assert np.isfinite(levels(month)).any(axis=1).sum() in (1, 2)
        assert len(month["boxes"]) == 1


def test_too_many_emissions_are_joined_for_each_emitter(station, monkeypatch):
    monkeypatch.setattr(boxes, "MOST_PICTURE_BOXES", 5)
    station.frames(20, part("fsk2", CENTRE + 1e5, stop=50_000))
    station.end()
    station.paused_s = 100
    station.frames(1)
    window = {"stop_s": START_S + 90, "span_s": 100, "rows": 50}
    picture = until(lambda: (found := station.picture(START_S + 100, **window))["more_boxes"] and found)
    (box,) = picture["boxes"]
    assert (box["start_s"], box["stop_s"]) == pytest.approx((START_S, START_S + 4.8), abs=0.01)
