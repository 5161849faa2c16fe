"""The table, the picked emitter and the alerts, in a real browser."""

import csv
import io
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import emitscope
from emitscope.monitor.config import read_config
from emitscope.waveforms import LABELS
from support.live import until
from support.pages import MARKUP, choose, drawn, scene, shows
from support.station import CENTRE, Station
from support.watching import FRAME, START_S, api, fetch, part

RADAR = {"power_dbfs": -21.04, "peak_dbfs": -3.0, "in_band_snr_db": 31.0, "occupied_bandwidth_hz": 9e3, "clipped": True}
RADAR |= {"pulse_width_s": 1e-5, "period_s": 1.1e-3, "intervals_s": [1e-3, 1.2e-3], "pulse_count": 7}


def listed(page):
    return page.locator("tbody tr[aria-selected] td:first-child").all_inner_texts()


@pytest.fixture
def four(station):
    """1 is gone and has a name, 2 is narrow, 3 is a radar, and 4 is at a negative frequency on another stream."""
    station.frames(1, part("fsk2", 433.6e6))
    station.end()
    station.frames(2, part("cw", 434_150_030, 10, emission=1), part("pulse", 434.4e6, emission=2, **RADAR))
    station.stream = "a baseband stream"
    station.frames(1, part("lfm", -500e3))
    until(lambda: len(api(station.url, "emitters")) == 4)
    fetch(station.url, "api/emitters/1", "PATCH", {"name": '=Café "Zoë" on the corner'})
    return station


def test_the_filter_finds_what_people_type(four, page):
    page.goto(f"{four.url}#pipeline=local&stream=s&all=true")
    shows(page, "#count", "4 known")
    copied = page.locator("tbody tr", has_text="cw").locator("text=MHz").inner_text()
    ranges = "433 - 434 MHz", "433 to 434 MHz", "433-434", "433M–434", "433000000 to 434 M", "433,5..433,7"
    typed = dict.fromkeys(ranges, "1") | dict.fromkeys(("434.15", copied, "434150 kHz"), "2")
    typed |= dict.fromkeys(("-500k", "−500.00 kHz", "-600k to -400k"), "4")
    typed |= {"cafe": "1", "ZOE corner": "1", "clipped": "3", "pulse 434.4": "3", "435 MHz": ""}
    for text, ids in typed.items():
        page.fill("#filter", text)
        assert (text, "".join(listed(page))) == (text, ids)

    def on_air():
        four.frames(1, part("lfm", -500e3))
        page.fill("#filter", "on air")
        return "4" in listed(page) and "1" not in listed(page)

    until(on_air)


def test_the_table_its_csv_and_the_details_have_the_measurements(four, page):
    page.goto(f"{four.url}#pipeline=local&stream=s&all=true")
    shows(page, "#count", "4 known")
    for width in 1366, 1024:
        page.set_viewport_size({"width": width, "height": 768})
        until(lambda: page.evaluate("scroller.scrollWidth === scroller.clientWidth"))
        assert page.locator("th", has_text="Name").bounding_box()["width"] > 120
        assert page.locator("th", has_text="Stream").is_visible() and page.locator("#key").is_visible()
    page.set_viewport_size({"width": 1920, "height": 1080})
    for text in "9 kHz", "−21.0 dBFS", "31.0 dB", "10 µs", "Clipped":
        shows(page, "tr:has-text('434.4000')", text)
    page.click("tbody >> text=434.4000")
    shows(page, "#facts", "Peak−3.0 dBFS")
    shows(page, "#facts", "1 ms, 1.2 ms")
    shows(page, "#warnings", "clipped")

    page.fill("#filter", "433-435 MHz")
    page.click("th >> text=Frequency")
    with page.expect_download() as download:
        page.click("#csv")
    saved = Path(download.value.path()).read_bytes()
    rows = list(csv.DictReader(io.StringIO(saved.decode("utf-8-sig"))))
    assert saved.startswith(b"\xef\xbb\xbf")
    assert [row["ID"] for row in rows] == listed(page) == ["3", "2", "1"]
    assert (rows[2]["Name"], rows[2]["First seen (UTC)"]) == ('\'=Café "Zoë" on the corner', "2027-01-15 08:00:00")
    figures = {"Level (dBFS)": "-21", "Occupied bandwidth (Hz)": "9000", "Pulses": "7", "Flags": "Clipped"}
    assert rows[0] | figures == rows[0]
    assert rows[2]["Service"] == api(four.url, "emitters/1")["service"] == "short-range device"


def test_a_thousand_emitters_sort_and_scroll_in_a_few_rows(pipeline, page):
    page.goto(pipeline.dashboard)
    choose(page, "crowd")
    shows(page, "#count", "1000 known")
    page.focus("table")
    page.keyboard.press("End")
    shows(page, "tr[aria-selected=true]", "109.9900 MHz")
    assert page.locator("tbody tr").count() < 40
    page.click("th >> text=SNR")
    page.focus("table")
    page.keyboard.press("Home")
    shows(page, "tr[aria-selected=true]", "10.2 dB")


def test_an_emitter_is_named_by_keyboard_and_ignored_by_a_double_click(pipeline, page):
    page.goto(pipeline.dashboard)
    choose(page, "onerror")
    shows(page, "#lost", "951 kS")
    page.focus("#waterfall")
    page.keyboard.press("/")
    page.keyboard.type("433.3-433.4 MHz")
    shows(page, "#count", "1 not shown")
    while page.evaluate("document.activeElement.tagName") != "TABLE":
        page.keyboard.press("Tab")
    page.keyboard.press("ArrowDown")
    shows(page, "#facts", "Period24")
    page.wait_for_selector(f"#cwd[data-drawn='{pipeline.emitters['pulse']['id']}']")
    page.keyboard.press("Enter")
    page.keyboard.type(f"{MARKUP}\n")
    shows(page, "#saved", "Saved.")
    shows(page, "tr[aria-selected=true]", MARKUP)
    shows(page, "#alert-list", MARKUP)
    assert (page.title(), page.locator("img").count()) == ("Emitscope", 1)

    page.hover("#ignore")
    for count in 1, 2:  # however soon the first is answered
        page.mouse.down(click_count=count)
        page.mouse.up(click_count=count)
        shows(page, "#ignore", "Stop ignoring")
    shows(page, "#saved", "Ignored")
    assert api(pipeline.dashboard, f"emitters/{pipeline.emitters['pulse']['id']}")["ignored"]


def test_a_label_is_corrected_to_a_new_one_and_undone(pipeline, page):
    page.goto(f"{pipeline.dashboard}#pipeline=local&stream=crowd&filter=100.05")
    page.click("tbody >> text=100.0500")
    page.fill("#label", "Gate\u200b remote\n")
    page.keyboard.press("Enter")
    shows(page, "tr[aria-selected=true] .chip", "Gate remote")
    shows(page, "#label-source", "Corrected from cw · 0 of 5 examples")
    assert page.locator("#labels option").first.get_attribute("value") == "Gate remote"
    page.click("#undo")
    shows(page, "tr[aria-selected=true] .chip", "cw")


def test_a_name_that_is_not_stored_is_shown_so_until_it_is(tmp_path, page, monkeypatch):
    monkeypatch.setattr("emitscope.dashboard.api.STORING_S", 0.3)
    with Station(history=tmp_path / "h") as station:
        station.frames(1, part("fsk2", CENTRE))
        page.goto(station.url)
        page.click("tbody >> text=fsk2")
        page.wait_for_selector("#timeline[aria-label*='1 emission']")
        with closing(sqlite3.connect(tmp_path / "h", timeout=60)) as other_program:
            other_program.execute("BEGIN IMMEDIATE")
            page.fill("#name", "Gate")
            page.keyboard.press("Enter")
            shows(page, "#warnings", "Not stored")
            assert "Saved" not in page.inner_text("#detail")
        page.wait_for_selector("#warnings", state="hidden")


def test_an_alert_leads_to_its_moment_and_to_the_emitter_that_took_its_own_in(station, page):
    station.frames(1, part("fsk2", CENTRE + 1e5))
    assert station.frames(1, part("fsk2", CENTRE - 1e5, 4e5, emission=1)) == [2]
    page.clock.install(time=START_S + 60)
    page.goto(station.url)
    shows(page, "#alert-list li", "08:00:00#2")
    assert station.frames(1, part("fsk2", CENTRE + 1e5, emission=1)) == [1]
    station.paused_s = 30
    station.frames(1)
    page.clock.set_system_time(START_S + 86_400)
    shows(page, "#alert-list li", "15 Jan 08:00#1")
    page.click(".alert")
    shows(page, "#detail-title", "Emitter 1")
    assert scene(page)["startS"] < START_S + 0.25 < scene(page)["stopS"]
    until(lambda: any(box["picked"] for box in drawn(page, "boxes")))


@pytest.mark.parametrize("quota_mb", [100, 0.01])
def test_an_alert_leads_to_its_capture_or_says_that_it_failed(tmp_path, page, quota_mb):
    (tmp_path / "c.toml").write_text(f"[[alert]]\nnew = true\ncapture = true\n[captures]\nquota_mb = {quota_mb}")
    with Station(read_config(tmp_path / "c.toml")) as station:
        station.frames(3, part("fsk2", CENTRE + 1e5, emission=1), samples=np.full(FRAME, 0.1, np.complex64))
        station.end()
        page.goto(station.url)
        if quota_mb < 1:
            shows(page, ".capture", "Capture failed")
            page.click(".alert")
            shows(page, "#warnings", "captures.quota_mb")
        else:
            until(lambda: list((tmp_path / "captures").glob("*.sigmf-meta")))
            page.click("text=Open its capture")
            shows(page, "#length", "750 ms")
            until(lambda: [tag["text"] for tag in drawn(page, "tags")] == ["fsk2"])
            assert page.input_value("#time").startswith("2027-01-15 08:00:00")
            assert [each["recording"] is None for each in api(station.url, "streams")] == [True, False]


def test_the_page_has_a_name_and_a_colour_for_every_label():
    labels = (Path(emitscope.__file__).parent / "dashboard/static/labels.js").read_text()
    assert set(re.findall(r'(\w+): \["', labels)) == set(LABELS)
