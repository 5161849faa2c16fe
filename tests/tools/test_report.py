"""`emitscope report`, on a history of planted traffic and on recordings."""

import html
import re

import numpy as np
import pytest

from emitscope.samples import Tuning
from emitscope_tools.cli import main
from support import DATA
from support.signals import RATE, at_frequency, noise
from support.watching import START_S, Watched, flat_spectrum, part

STREAM, FRAME_S, HOUR = "<script>roof & yard", 600, 3600
"""`START_S` is 08:00 UTC."""


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """Six hours. A station is on for a tenth more in each, a beacon stops halfway and a link begins at four hours.

    Ten minutes of the fifth are lost. In the last the receiver is on another band, where it hears a fourth.
    """
    path, length = tmp_path_factory.mktemp("site") / "history.sqlite", round(FRAME_S * RATE)
    with Watched(history=path, stream=STREAM) as watched:
        watched.tuning = Tuning(RATE, 450e6)
        for number in range(36):
            hour, levels = number // 6, {"power_dbfs": -31.0, "peak_dbfs": -28.5, "in_band_snr_db": 29.0}
            signals = [part("fm", 450.1e6, 10e3, 9, start=99, stop=99 + length * (hour + 1) // 10, **levels)]
            signals += [part("cw", 449.8e6, 100, emission=1)] * (hour < 3)
            signals += [part("qpsk", 450.3e6, 8e3, emission=2, symbol_rate_hz=4800)] * (hour == 4)
            if hour == 5:
                watched.tuning, watched.epoch, signals = Tuning(RATE, 868e6), 2, [part("fsk2", 868.3e6, emission=3)]
            if number == 26:
                watched.sample += length
            else:
                watched.frame(*signals, length=length, spectrum=flat_spectrum())
    return path


def report(tmp_path, *arguments):
    """The page, and under each heading its text and its tables' rows."""
    assert main(["report", *map(str, arguments), "--out", str(tmp_path / "report.html")]) == 0
    page, sections = (tmp_path / "report.html").read_text(), {}
    for heading, body in re.findall(r"<h[234]>(.*?)</h[234]>(.*?)(?=<h[234]>|</body>)", page, re.S):
        rows = [list(map(text, re.findall(r"<t[hd][^>]*>(.*?)</t[hd]>", row, re.S))) for row in body.split("<tr")[1:]]
        sections[text(heading)] = text(body), rows
    return page, sections


def text(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())


def test_a_period_with_only_a_start_shows_a_receiver_that_stopped_for_good(history, tmp_path, monkeypatch):
    monkeypatch.setattr("time.time", lambda: START_S + 10 * HOUR)
    sections = report(tmp_path, history, "--since", "8h")[1]
    assert "2027-01-15 10:00:00 to 2027-01-15 18:00:00 UTC" in sections[f"Stream {STREAM}"][0]
    assert ["2027-01-15 14:00:00", "2027-01-15 18:00:00", "4 h"] in [
        row[:3] for row in sections["Lost or not observed"][1]
    ]


def test_a_stream_that_stopped_before_the_period_is_named(tmp_path):
    for stream, paused_s in ("shed", 0), ("roof", HOUR):
        with Watched(history=tmp_path / "h.sqlite", stream=stream) as watched:
            watched.paused_s = paused_s
            watched.frame(spectrum=flat_spectrum())
    page = report(tmp_path, tmp_path / "h.sqlite", "--since", START_S + 60, "--until", START_S + 2 * HOUR)[0]
    assert re.findall(r"Stream (\w+) observed nothing.*?stopped at (.{16})", page) == [("shed", "2027-01-15 08:00")]


def test_a_period_of_a_history_has_its_own_figures(history, tmp_path, monkeypatch):
    monkeypatch.setattr("time.time", lambda: START_S + 6 * HOUR + 5)
    page, sections = report(tmp_path, history, "--since", START_S + 3 * HOUR, "--title", "<b>Roof</b>")
    assert "2027-01-15 11:00:00 to 2027-01-15 14:00:00 UTC" in sections[f"Stream {STREAM}"][0]
    heading, *channels = sections["Occupancy, 449.5 MHz to 450.5 MHz"][1][:3]
    assert heading == ["MHz", "All", "11", "12", "13"]
    assert [float(row.pop(1)) for row in channels] == pytest.approx([100 * 4.9 / 11, 100 * 5 / 11], abs=0.2)
    assert channels == [["450.1000", "40", "50", "–"], ["450.3000", "0", "100", "–"]]
    station, link, other = sections["Emitters"][1][1:]
    assert station[1:3] + station[4:8] == ["450.1000", "10 kHz", "−31.0", "−28.5", "29.0", "44.5"]
    assert "symbol rate 4.8 kBd" in link[3]
    assert other[1] == "868.3000"
    assert [(row[1], row[-1]) for row in sections["New: 1"][1][1:]] == [("450.3000", "3 h")]
    assert [(row[1], row[-1]) for row in sections["Gone: 1"][1][1:]] == [("449.8000", "110 min")]
    assert "observed in only one of the two: 1" in sections["New and gone"][0]
    losses = sections["Lost or not observed"][1]
    assert [row[1:] for row in losses[1:4]] == [["2.83 h", "94.4"], ["10 min", "5.6"], ["0 s", "0.0"]]
    assert losses[-1] == ["2027-01-15 12:20:00", "2027-01-15 12:30:00", "10 min", "Lost or shed"]
    assert "<script" not in page
    assert "<b>Roof" not in page
    assert {link[:19] for link in re.findall(r'(?:src|href)="([^"]*)', page)} == {"data:image/svg+xml;"}


def test_intervals_begin_on_the_hour_and_fold_into_the_hours_of_a_day(history, tmp_path):
    period = ["--since", START_S + HOUR / 2, "--until", START_S + 30 * HOUR]
    raster = ["--band", "450M", "451M", "--spacing", "25k", "--channel", "450.1025M"]
    sections = report(tmp_path, history, *period, *raster, "--against", START_S - HOUR, START_S)[1]
    heading, station = sections["Occupancy"][1][:2]
    assert (
        dict(zip(heading, station, strict=False)).items()
        >= {"MHz": "450.1025", "07": "–", "08": "10", "09": "20"}.items()
    )
    assert station[-2:] == ["50", "01-15 12h"]
    assert "nothing to compare with" in sections["New and gone"][0]
    assert "Never observed: 450.5 MHz to 451 MHz" in sections["Lost or not observed"][0]


def test_a_released_history_has_emitters_and_no_spectrum(tmp_path):
    page, sections = report(tmp_path, DATA / "stored-e9dbef2/history.sqlite")
    assert len(sections["Emitters"][1]) == 1 + 3
    assert "holds no spectrum" in page


def test_recordings_are_laid_end_to_end_and_calibrated(tmp_path):
    (tmp_path / "site.toml").write_text("[[calibration]]\noffset_db = -30\n")
    for name, frequencies in {"a": [0.1], "b": [0.1, -0.2]}.items():
        samples = noise(2**17) + sum(at_frequency(frequency, 2**17) for frequency in frequencies)
        (samples / 100).tofile(tmp_path / f"{name}_433M_1000k.cf32")
    sections = report(tmp_path, *sorted(tmp_path.glob("*.cf32")), "--config", tmp_path / "site.toml")[1]
    heading, *emitters = sections["Emitters"][1]
    assert [(row[1], row[heading.index("On air %")]) for row in emitters] == [
        ("432.8000", "50.0"),
        ("433.1000", "100.0"),
    ]
    assert [float(row[heading.index("Power dBm")].replace("−", "-")) for row in emitters] == pytest.approx(
        [-70] * 2, abs=0.3
    )
    assert [row[1] for row in sections["New: 1"][1][1:]] == ["432.8000"]
    assert [row[1] for row in sections["Recordings"][1][1:]] == ["0.000 s", "0.131 s"]
    assert "from" not in sections["Lost or not observed"][0].lower()


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--stream", "shed"], f"the streams are: {STREAM}"),
        (["--since", "2030-01-01"], "nothing was observed"),
        (["--band", "433", "434"], "433 needs a unit"),
        (["--spacing", "0.01Hz"], "limit"),
        (["--freq", "433M"], "--freq is for recordings"),
        (["--against", "1d", "2d"], "earlier time first"),
    ],
)
def test_a_report_that_cannot_be_made_leaves_the_earlier_one(history, tmp_path, caplog, arguments, said):
    (out := tmp_path / "report.html").write_text("mine")
    assert main(["report", str(history), "--out", str(out)]) == 1
    assert "--force" in caplog.text
    assert main(["report", str(history), *arguments, "--out", str(out), "--force"]) == 1
    assert said in caplog.text
    assert [(path, path.read_text()) for path in tmp_path.iterdir()] == [(out, "mine")]


def test_an_unreadable_recording_is_named(tmp_path, caplog):
    np.zeros(100, np.uint8).tofile(tmp_path / "x.cu8")
    assert main(["report", str(tmp_path), "--out", str(tmp_path / "report.html")]) == 1
    assert re.search(r"x\.cu8: .*--rate", caplog.text)


def test_scan_says_what_reads_a_history_and_passes_over_one_in_a_folder(history, tmp_path, caplog):
    assert main(["scan", str(history)]) == 1
    assert "emitscope report" in caplog.text
    (tmp_path / "history.sqlite").write_bytes(history.read_bytes())
    noise(4096).tofile(tmp_path / "a_433M_1000k.cf32")
    assert main(["scan", str(tmp_path)]) == 0
