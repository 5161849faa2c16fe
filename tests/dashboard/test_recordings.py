"""`emitscope view`."""

import gzip
import json
from urllib.parse import urlencode

import numpy as np
import psutil
import pytest

import emitscope
from emitscope.dashboard.canvas import Rows
from emitscope.dashboard.recordings import RecordingView
from support.commands import cli
from support.live import until
from support.pages import drag, drawn, frequencies, levels, place, scene, serving, shows
from support.signals import at_frequency, noise, pulse_train, sweep_and_train
from support.watching import START_S, api, fetch

FAST = 100e6


def described(data, rate, datatype="cf32_le", captures=()):
    first = {"core:sample_start": 0, "core:frequency": 1e9, "core:datetime": "2027-01-15T08:00:00.25Z"}
    common = {"core:datatype": datatype, "core:sample_rate": rate, "core:version": "1.2.0"}
    meta = data.with_suffix(".sigmf-meta")
    meta.write_text(json.dumps({"global": common, "captures": [first, *captures], "annotations": []}))
    return meta


def test_single_pulses_in_ten_gigabytes_are_seen_in_bounded_memory(tmp_path):
    first = 1_200_000_000
    with (tmp_path / "long.sigmf-data").open("wb") as file:
        file.truncate(10**10)
        file.seek(8 * first)
        (pulse_train(10_000, 0.2, 1000, 100, -10) + noise(10_000) * np.float32(0.01)).tofile(file)
    (tmp_path / "packed_1M_100k.cu8.gz").write_bytes(gzip.compress(np.random.default_rng(0).bytes(10**5)))
    files = described(tmp_path / "long.sigmf-data", FAST), tmp_path / "packed_1M_100k.cu8.gz", tmp_path / "missing"
    with serving("view", *files, "--no-analysis") as server:

        def picture(stream="long", **window):
            return api(server.url, f"picture?{urlencode({'stream': stream, 'rows': 500} | window)}")

        long, packed = api(server.url, "streams")
        assert (long["recording"]["origin_s"], long["newest_s"], packed["newest_s"]) == (START_S, 12.75, 0.5)
        assert "samples 0.67% of this time" in picture(span_s=12.5)["note"]
        assert np.isfinite(levels(picture(packed["stream"], span_s=0.1, stop_s=0.4))).all()

        close = picture(span_s=25e-6, stop_s=0.25 + (first + 3400) / FAST)
        on = levels(close)[:, np.abs(frequencies(close) - 1.02e9).argmin()] > -16
        edges_us = (np.flatnonzero(np.diff(on)) + 1) / 20
        assert edges_us == pytest.approx([1, 2, 11, 12, 21, 22], abs=0.16)
        assert np.nanmax(levels(close, "max")) == pytest.approx(-10, abs=1.5)
        assert "too large" in fetch(server.url, "api/selections?stream=long&span_s=12", "POST")[1]["error"]
        assert psutil.Process(server.pid).memory_info().rss < 400e6


@pytest.mark.parametrize("real", [False, True])
def test_a_recordings_levels_gaps_and_retunes_are_where_they_were(tmp_path, real):
    samples = at_frequency(0.125, 2**16, -6) + noise(2**16) * np.float32(1e-3)
    (samples.real.copy() if real else samples).tofile(tmp_path / "a.sigmf-data")
    later = {"core:sample_start": 2**15, "core:global_index": 2**16, "core:frequency": 1e9 + 2**14}
    meta = described(tmp_path / "a.sigmf-data", 2**16, "rf32_le" if real else "cf32_le", [later])
    view, rows = RecordingView(emitscope.open(meta), analysed=False), Rows(0.25, 1.75, 3)
    canvas = view.painted(rows, view.bands_hz(rows)[0], 512)[0]
    picture = canvas.record(in_dbm=False)
    drawn_db = picture["lowest_db"] + np.frombuffer(picture["levels"], np.uint8).reshape(3, -1) / 2
    assert view.gaps(rows) == [(0.75, 1.25)]
    assert drawn_db.max(axis=1) == pytest.approx([-6, picture["lowest_db"], -6], abs=0.5)
    assert frequencies(picture)[drawn_db[::2].argmax(axis=1)] - 1e9 == pytest.approx([2**13, 2**13 + 2**14], abs=200)


def test_a_recording_shows_its_emitters_at_its_own_times_and_a_selection_is_saved(tmp_path, page):
    sweep_and_train(2**19).tofile(tmp_path / "a.sigmf-data")
    (tmp_path / "plän.csv").write_text("Name,Frequency\nRange 7,1000.35 MHz")
    (config := tmp_path / "site.toml").write_text(
        '[[calibration]]\nstream = "roof"\noffset_db = [["1G", -30], ["1.1G", -30]]\n'
        '[services]\nband_plans = "plän.csv"\n[[ignore]]\nlabels = "lfm"'
    )
    with serving("view", described(tmp_path / "a.sigmf-data", 1e6), "--config", config, "--stream", "roof") as server:
        page.goto(server.url)
        shows(page, "#analysed", "100%")
        shows(page, "#count", "2 known")
        until(lambda: sorted(tag["label"] for tag in drawn(page, "tags")) == ["lfm", "pulse"])
        assert page.input_value("#time") == "2027-01-15 08:00:00.51 UTC"
        (train,) = api(server.url, "emitters?label=pulse")
        assert (train["allocation"], train["params"]["power_dbm"]) == ("Range 7", pytest.approx(-30, abs=0.5))
        dbfs, dbm = (
            levels(api(server.url, f"picture?stream=a&span_s=0.5&unit={unit}"), "mean") for unit in ("dBFS", "dBm")
        )
        assert dbm == pytest.approx(dbfs - 30, abs=0.5)
        page.fill("#filter", "range 7")
        until(lambda: page.locator("tbody tr[aria-selected]").count() == 1)
        page.click("#select")
        drag(page, place(page, 1e9 + 3.3e5, 0.6), place(page, 1e9 + 3.7e5, 0.4))
        with page.expect_download() as download:
            page.click("#selection-save")
        download.value.save_as(saved := tmp_path / download.value.suggested_filename)
        page.click("#selection-zoom")
        assert scene(page)["spanS"] == pytest.approx(0.2, abs=0.005)
    selection = emitscope.open(saved)
    assert (selection.duration_s, selection.start_time.timestamp() - START_S) == pytest.approx((0.2, 0.4), abs=0.005)
    powers = np.abs(np.fft.fft(selection.read())) ** 2
    carrier_hz = np.fft.fftfreq(len(powers), 1 / selection.sample_rate)[powers.argmax()] + selection.center_frequency
    assert (carrier_hz, selection.sample_rate < 2e5) == (pytest.approx(1e9 + 3.5e5, abs=20), True)


def test_nothing_to_show_is_an_error_that_names_its_cause(tmp_path):
    assert "no such file" in cli("view", tmp_path / "missing.cu8", status=1).stderr
