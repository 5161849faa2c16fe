"""What users stored with commit e9dbef2 opens whole."""

import json
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from emitscope.monitor.config import read_config
from emitscope.monitor.history.reading import open_history
from emitscope.monitor.history.store import HistoryFilter
from emitscope.samples import Tuning
from emitscope.sigmf.annotations import annotations
from emitscope_tools.cli import main
from support import DATA
from support.commands import cli
from support.file_writers import everything, opened
from support.signals import RATE, noise
from support.watching import Watched, part

STORED = DATA / "stored-e9dbef2"
LISTINGS = {"emitters": [], "emissions": ["--emissions"], "alerts": ["--alerts"]}
SWEEP = part("lfm", 434.07e6, 1e5, period_s=0.012)


@pytest.fixture
def site(tmp_path):
    return shutil.copytree(STORED, tmp_path / "site", ignore=shutil.ignore_patterns("model", "p4"))


@pytest.fixture
def assert_listed_as_before(site, capsys):
    def check():
        for table, flags in LISTINGS.items():
            assert main(["history", str(site / "history.sqlite"), "--json", *flags]) == 0
            expected = (STORED / f"expected-{table}.jsonl").read_text()
            assert [*map(json.loads, capsys.readouterr().out.splitlines())] == [*map(json.loads, expected.splitlines())]

    return check


def test_the_history_is_listed_and_exported_without_being_changed(site, assert_listed_as_before):
    assert_listed_as_before()
    assert main(["history", str(site / "history.sqlite"), "--sigmf", str(site / "all")]) == 0
    assert len(json.loads((site / "all.sigmf-meta").read_bytes())["annotations"]) == 3
    assert (site / "history.sqlite").read_bytes() == (STORED / "history.sqlite").read_bytes()


def test_a_name_is_listed_on_a_terminal_that_cannot_spell_it(site):
    assert r"Radar du port \xe9" in cli("history", site / "history.sqlite", env={"PYTHONIOENCODING": "ascii"}).stdout


def test_a_run_without_the_configuration_deletes_nothing_however_old(site, assert_listed_as_before):
    with closing(sqlite3.connect(site / "history.sqlite")) as database, database:
        for table in LISTINGS:
            database.execute(f"UPDATE {table} SET written_s = 1e9")
    for _ in range(2):
        with Watched(history=site / "history.sqlite") as watched:
            pass
        assert not watched.monitor.errors
    assert_listed_as_before()


def test_a_pipeline_goes_on_with_its_configuration_emitters_and_captures(site):
    config = read_config(site / "site.toml")
    assert (config.ignore[0].band, config.alert[1].band) == ((434.80e6, 434.82e6), (433.05e6, 434.79e6))
    assert (config.history.keep_days, config.captures.folder) == (36500, site / "captures")
    config = replace(config, captures=replace(config.captures, quota_mb=2.5))
    with Watched(config, site / "history.sqlite", "roof") as watched:
        watched.tuning = Tuning(RATE, 433.92e6)
        assert watched.frame(SWEEP, part("cw", 434.25e6, 15), samples=noise(250_000)) == [2, 3]
    known = watched.emitters()
    assert (known[2]["name"], known[3]["name"], known[3]["ignored"]) == ("Radar du port é", "Spur", True)
    assert [(event["alert"]["id"], event["alert"]["rule"]) for event in watched.of("alert")] == [(5, "Sweep")]
    assert len(list((site / "captures").iterdir())) == 4


def test_the_capture_has_its_samples_tuning_and_annotations():
    (meta,) = STORED.glob("captures/*-meta")
    recording = opened(meta)
    np.testing.assert_array_equal(everything(recording), np.fromfile(meta.with_suffix(".sigmf-data"), "<c8"))
    assert [capture.tuning for capture in recording.captures] == [Tuning(1e6, 433.92e6)]
    assert [(box.label, box.start_sample, box.stop_sample) for box in annotations(recording)] == [
        ("pulse", 0, 129_229),
        ("lfm", 69, 131_067),
        ("cw", 205, 131_124),
    ]


def test_a_periods_figures_are_the_same_before_and_after_the_migration(site, assert_listed_as_before):
    def figures():
        with open_history(site / "history.sqlite") as history:
            assert (history.spectrum(), history.gaps()) == (None, [])
            return list(history.emitters(HistoryFilter(since_s=0))), history.levels(2)

    emitters, levels = before = figures()
    with Watched(history=site / "history.sqlite") as watched:
        pass
    with closing(sqlite3.connect(site / "history.sqlite")) as database:
        assert database.execute("PRAGMA user_version").fetchone() == (2,)
    assert (figures(), list(watched.monitor.errors)) == (before, [])
    assert_listed_as_before()
    stored = [json.loads(line) for line in (STORED / "expected-emitters.jsonl").read_text().splitlines()]
    for name in "duty", "snr_db":
        assert [known[name] for known in emitters] == pytest.approx([known[name] for known in stored], abs=0.05)
    assert len(levels) == 1
