"""The history file, and `emitscope history`."""

import csv
import io
import json
import re
import resource
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
import sigmf.validate

from emitscope.monitor.config import Config, HistorySettings, read_config
from emitscope.monitor.history import recorder, store
from emitscope.monitor.history.exports import write_csv
from emitscope.samples import InputError
from emitscope_tools.cli import main
from support import CHECKOUT
from support.live import until
from support.signals import RATE
from support.watching import START_S, Watched, flat_spectrum, part

FORMULA = '=HYPERLINK("x"),<b>'
SWEEP, SENSOR = part("lfm", -2e5, 1e5, -10, period_s=0.01), part("fsk2", 2e5, stop=50_000)


def ask(path, query):
    with closing(sqlite3.connect(path)) as database:
        return database.execute(query).fetchall()


def crowd(watched, frames):
    for _ in range(frames):
        watched.frame(*(part("cw", step * 1e4, 10, stop=1000) for step in range(20)))


@pytest.fixture(scope="module")
def night(tmp_path_factory):
    """A sweep at 08:00 and 10:00 UTC, and a named sensor at 09:00."""
    path = tmp_path_factory.mktemp("history") / "a night #1?.sqlite"
    with Watched(history=path, stream="../roof") as watched:
        for signal in (SWEEP, SENSOR, SWEEP):
            watched.frame(signal)
            watched.silence(3599.75)
        watched.monitor.answer({"request": "edit", "emitter_id": 2, "changes": {"name": FORMULA}})
    return path


@pytest.fixture
def listed(night, capsys):
    def run(*arguments):
        assert main(["history", str(night), *arguments]) == 0
        return capsys.readouterr().out

    return run


@pytest.mark.parametrize(
    ("arguments", "labels"),
    [
        ("", ["lfm", "fsk2"]),
        ("--emissions", ["lfm", "fsk2", "lfm"]),
        ("--alerts", ["lfm", "fsk2"]),
        ("--since 2027-01-15T09:30", ["lfm"]),
        ("--since 2027-01-15T09:30+01:00 --until 2027-01-15t09:30z", ["fsk2"]),
        (f"--emissions --until {START_S + 60}", ["lfm"]),
        ("--band 0.1M 300k", ["fsk2"]),
        ("--band 100 300k", ["fsk2"]),
        ("--band 250 300k", []),
        ("--emissions --label FSK2,cw", ["fsk2"]),
        ("--emissions --emitter 1", ["lfm", "lfm"]),
        ("--stream other", []),
    ],
)
def test_filters(listed, arguments, labels, monkeypatch):
    monkeypatch.setattr(store, "PAGE_ROWS", 2)
    assert [json.loads(line)["label"] for line in listed("--json", *arguments.split()).splitlines()] == labels
    assert len(listed(*arguments.split()).splitlines()) == len(labels) + bool(labels)


def test_the_manuals_commands(listed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    manual = (CHECKOUT / "docs/history.md").read_text()
    for arguments in re.findall(r"^emitscope history ([^#\n]*)", manual, re.M):
        listed(*arguments.split())
    assert sorted(path.name for path in tmp_path.iterdir()) == ["gate.sigmf-meta", "sweeps.csv"]


def test_the_overnight_guides_rules_and_commands(listed, tmp_path):
    guide = (CHECKOUT / "docs/tasks/watch-a-site.md").read_text()
    (tmp_path / "site.toml").write_text(re.search(r"<<'END'\n(.*)^END", guide, re.S | re.M)[1])
    assert len(read_config(tmp_path / "site.toml").alert) == 3
    commands = re.findall(r"^emitscope history site.sqlite ([^#\n]*)", guide, re.M)
    assert len(commands) == 5
    for arguments in commands:
        assert listed(*arguments.replace("8h", "2027-01-15").split())


@pytest.mark.parametrize(("silent_s", "gaps"), [(5, 0), (7200, 1)])
def test_a_receiver_that_stopped_for_good_is_a_gap_up_to_now(silent_s, gaps, tmp_path, monkeypatch, capsys):
    with Watched(history=tmp_path / "h") as watched:
        watched.frame(SWEEP, length=int(RATE))
    monkeypatch.setattr(time, "time", lambda: START_S + 1 + silent_s)
    assert main(["history", str(tmp_path / "h"), "--gaps", "--json", "--since", str(START_S)]) == 0
    listed = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert [(gap["cause"], round(gap["missing_s"])) for gap in listed] == [("stopped", silent_s)] * gaps


def test_occupancy_by_the_hour_and_misplaced_options(listed, night):
    rows = list(csv.DictReader(listed("--occupancy", "--band", "190k", "210k", "--every", "1h", "--csv").splitlines()))
    assert [row["start"][11:16] for row in rows] == ["08:00", "09:00", "10:00"]
    assert [float(row["occupancy"]) > 0 for row in rows] == [False, True, False]
    for flags in "--every 1h", "--levels", "--occupancy --label cw", "--occupancy --spacing 0", "--gaps --sigmf x":
        assert main(["history", str(night), *flags.split()]) == 1


def test_csv_keeps_text_as_text(listed):
    sweep, sensor = csv.DictReader(io.StringIO(listed("--csv")))
    assert (sweep["first_seen"], sweep["period_s"], sweep["snr_db"]) == ("2027-01-15T08:00:00.000000Z", "0.01", "-10.0")
    assert sensor["name"] == f"'{FORMULA}"


@pytest.mark.parametrize("table", ["emitters", "emissions"])
def test_csv_has_every_measurement(table):
    params, text = dict.fromkeys(("in_band_snr_db", "power_dbm", "scan_period_s", "pulse_count"), 7), io.StringIO()
    write_csv(text, table, [{"params": params, "service": "7", "allocation": "7"}])
    (row,) = csv.DictReader(text.getvalue().splitlines())
    assert {name for name, value in row.items() if value == "7"} == {*params, "service", "allocation"}


def test_sigmf_is_valid_and_never_replaces_a_recording(listed, night, tmp_path):
    listed("--sigmf", str(tmp_path / "night"))
    document = json.loads((tmp_path / "night.sigmf-meta").read_text())
    sigmf.validate.validate(document)
    assert [(note["core:label"], note["core:sample_start"] / RATE) for note in document["annotations"]] == [
        ("lfm", 0),
        ("fsk2", 3600),
        ("lfm", 7200),
    ]
    assert document["captures"][0]["core:datetime"].startswith("2027-01-15T08:00:00")
    (tmp_path / "night.sigmf-data").touch()
    assert main(["history", str(night), "--sigmf", str(tmp_path / "night")]) == 1


def test_each_stream_gets_a_sigmf_file_within_the_folder(tmp_path):
    for stream in ("../up", "a/b"):
        with Watched(history=tmp_path / "h", stream=stream) as watched:
            watched.frame(SWEEP)
    assert main(["history", "--history", str(tmp_path / "h"), "--sigmf", str(tmp_path / "out/all")]) == 0
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == [
        "all-1-_up.sigmf-meta",
        "all-2-a_b.sigmf-meta",
    ]


def test_emitters_keep_their_ids_and_names_over_a_restart(tmp_path):
    with Watched(history=tmp_path / "h") as watched:
        assert watched.frame(SWEEP, SENSOR) == [1, 2]
        watched.monitor.answer({"request": "edit", "emitter_id": 2, "changes": {"name": "gate"}})
    with Watched(history=tmp_path / "h") as watched:
        assert watched.frame(part("am", 0), SENSOR, SWEEP) == [3, 2, 1]
    assert watched.alerts() == [("New emitter", 3)]
    assert (watched.emitters()[2]["name"], watched.emitters()[2]["detections"]) == ("gate", 2)
    assert ask(tmp_path / "h", "SELECT count(*) FROM emissions") == [(5,)]


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("PRAGMA user_version = 3", "schema is version 3"),
        ("PRAGMA application_id = 7", "another program's"),
        (None, "not a database"),
    ],
)
def test_a_file_that_is_not_this_history_is_refused_and_left_alone(tmp_path, statement, cause):
    path = tmp_path / "h"
    if statement:
        store.open_to_write(path).close()
        ask(path, statement)
    else:
        path.write_text("my notes\n" * 100)
    before = path.read_bytes()
    with pytest.raises(InputError, match=cause):
        Watched(history=path)
    assert path.read_bytes() == before


def test_two_pipelines_never_share_a_file(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    with store.claimed(None) as first, store.claimed(None) as second:
        assert (first.name, second.name) == ("history.sqlite", "history-2.sqlite")
        with pytest.raises(InputError, match="another pipeline"), store.claimed(first):
            pass
    with store.claimed(None) as again:
        assert again == first


def test_the_file_stops_growing_and_keeps_the_newest(tmp_path, caplog):
    path = tmp_path / "h"
    for _ in range(6):
        with Watched(Config(history=HistorySettings(max_mb=0.5)), path) as watched:
            crowd(watched, 20)
    assert path.stat().st_size < 0.8e6
    assert "deleting the oldest" in caplog.text
    ((oldest, newest),) = ask(path, "SELECT min(id), max(id) FROM emissions")
    assert (oldest > 1000, newest) == (True, 2400)
    assert ask(path, "SELECT count(*) FROM emitters") == [(20,)]


def test_what_is_old_goes_but_for_named_emitters_and_no_id_is_used_again(tmp_path):
    path = tmp_path / "h"
    with Watched(history=path) as watched:
        watched.frame(SWEEP, SENSOR)
        watched.monitor.answer({"request": "edit", "emitter_id": 1, "changes": {"name": "radar"}})
    age(path, 31)
    with Watched(history=path):
        pass
    assert [ask(path, f"SELECT id FROM {table}") for table in store.TABLES] == [[(1,)], [], []]
    with Watched(history=path) as watched:
        assert watched.frame(SWEEP, SENSOR) == [1, 3]


def age(path, days):
    with closing(sqlite3.connect(path)) as database, database:
        for table in store.TABLES:
            database.execute(f"UPDATE {table} SET written_s = ?", (time.time() - days * 86_400,))


def test_the_file_remembers_its_retention_and_says_what_it_first_prunes(tmp_path, caplog):
    path = tmp_path / "h"
    with Watched(Config(history=HistorySettings(keep_days=90, max_mb=5000)), path) as watched:
        watched.frame(SWEEP, SENSOR)
    age(path, 60)
    for settings in (HistorySettings(), HistorySettings(max_mb=2000), HistorySettings()):
        Watched(Config(history=settings), path).monitor.close()
    assert ask(path, "SELECT * FROM retention ORDER BY name") == [("keep_days", 90), ("max_mb", 2000)]
    assert (ask(path, "SELECT count(*) FROM emissions"), caplog.text) == ([(2,)], "")
    Watched(Config(history=HistorySettings(keep_days=50)), path).monitor.close()
    assert "deleting 2 emissions, 2 alerts, 2 emitters written over 50 days ago" in caplog.text
    assert ask(path, "SELECT count(*) FROM emissions") == [(0,)]


@pytest.mark.parametrize("spoilt", [{"start_s": float("nan")}, {"label": object()}, {"stream": "\ud800"}])
def test_a_record_that_cannot_be_stored_is_reported_and_costs_no_other(tmp_path, spoilt):
    good = {"stream": "s", "label": "cw", "start_s": 1, "stop_s": 2, "freq_low_hz": 3, "freq_high_hz": 4}
    writer = recorder.Recorder(tmp_path / "h", HistorySettings(), (errors := []).append)
    for key, record in enumerate([good, good | spoilt, good]):
        writer.put("emissions", key, record)
    writer.close()
    assert ask(tmp_path / "h", "SELECT id FROM emissions ORDER BY id") == [(0,), (2,)]
    assert "1 records are lost" in errors[0]


def test_any_failure_is_reported_and_recording_goes_on(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(store, "open_to_write", lambda _: 1 / 0)
        (watched := Watched(history=tmp_path / "h")).frame(SWEEP)
        assert "division by zero" in until(lambda: list(watched.monitor.errors))[0]
    watched.monitor.close()
    assert ask(tmp_path / "h", "SELECT count(*) FROM emissions") == [(1,)]


def test_the_listing_names_another_pipelines_file(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    with store.claimed(None) as first, store.claimed(None) as second, store.claimed(None) as unused:
        for path in (first, second):
            with Watched(history=path) as watched:
                watched.frame(part("fm", 1e5, snr_db=20), spectrum=flat_spectrum())
        Watched(history=unused).monitor.close()
    assert main(["history"]) == 0
    assert [str(path) in caplog.text for path in (first, second, unused)] == [False, True, False]


@contextmanager
def full_disk(path):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@contextmanager
def locked(path):
    with closing(sqlite3.connect(path)) as database:
        database.execute("BEGIN EXCLUSIVE")
        yield


@pytest.mark.parametrize("trouble", [full_disk, locked])
@pytest.mark.parametrize("from_the_start", [False, True])
def test_while_it_cannot_write_the_pipeline_goes_on_and_nothing_is_lost(tmp_path, trouble, from_the_start):
    path = tmp_path / "h"
    with Watched(history=path) as watched:
        watched.frame(SWEEP)
    watched = None if from_the_start else Watched(history=path)
    with trouble(path):
        watched = watched or Watched(history=path)
        assert watched.frame(SENSOR, SWEEP) == [2, 1]
        until(lambda: watched.collect() or watched.monitor.errors)
        assert watched.frame(part("am", 0)) == [3]
    with watched:
        assert "cannot write the history" in watched.monitor.errors[0]
    assert ask(path, "PRAGMA integrity_check") == [("ok",)]
    assert ask(path, "SELECT emitter_id FROM emissions ORDER BY 1") == [(1,), (1,), (2,), (3,)]


def test_what_waits_for_a_full_disk_is_bounded_and_its_loss_reported(tmp_path, monkeypatch):
    monkeypatch.setattr(recorder, "MOST_WAITING_WRITES", 30)
    with full_disk(tmp_path), Watched(history=tmp_path / "h") as watched:
        crowd(watched, 5)
    assert int(re.search(r"(\d+) records are lost", watched.monitor.errors[-1])[1]) == 70 + 10  # emissions, levels


def test_what_a_slow_disk_loses_is_reported_though_no_write_fails(tmp_path, monkeypatch):
    monkeypatch.setattr(recorder, "MOST_WAITING_WRITES", 30)
    monkeypatch.setattr(recorder, "INTERVAL_S", 600)
    with Watched(history=tmp_path / "h") as watched:
        crowd(watched, 5)
    lost = int(re.search(r"(\d+) records are lost", watched.monitor.errors[-1])[1])
    assert 0 < lost == 100 - ask(tmp_path / "h", "SELECT count(*) FROM emissions")[0][0]


def test_a_kill_in_mid_write_leaves_a_sound_file(tmp_path):
    path = tmp_path / "h"
    # A thread that never pauses would leave the writer one row for each of Python's usual 5 ms turns.
    script = (
        f"from test_history import *; sys.setswitchinterval(1e-5); crowd(Watched(history=Path({str(path)!r})), 10**9)"
    )
    for _ in range(2):
        before = sum(file.stat().st_size for file in tmp_path.iterdir())
        with subprocess.Popen([sys.executable, "-c", script], cwd=Path(__file__).parent) as writer:
            try:
                until(lambda: path.exists() and path.stat().st_size > before + 10**6)  # noqa: B023
            finally:
                writer.kill()
        with Watched(history=path) as watched:
            assert watched.frame(part("cw", 7e4, 10)) == [8]
        assert ask(path, "PRAGMA integrity_check") == [("ok",)]
