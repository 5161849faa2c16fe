"""What is learnt of an emitter, and what is told of it."""

import json
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from emitscope.monitor import monitor
from emitscope.monitor.history import store
from emitscope.monitor.history.reading import open_history
from emitscope.tracking.emitters import steady
from support.watching import FRAME, LABELS, START_S, Watched, part


def test_a_sensor_that_speaks_once_a_minute_keeps_its_id_and_comes_to_be_expected():
    rng = np.random.default_rng(0)
    with Watched() as watched:
        for _ in range(10):
            message = part("fsk2", 2e5 + rng.normal(0, 3e3), rng.uniform(40e3, 60e3), rng.normal(5, 3), stop=60_000)
            message[2]["params"]["symbol_rate_hz"] = float(rng.choice([9600, 9600, 19_200, 2400]))  # often misread
            assert watched.frame(message) == [1]
            watched.silence(59.75)
        assert [
            (event["event"], event.get("new")) for event in watched.events if event["event"] in ("appeared", "gone")
        ] == [
            ("appeared", True),
            ("gone", None),
            ("appeared", False),
            ("gone", None),
            ("appeared", False),
        ]
        watched.silence(130)
        sensor = watched.of("gone")[2]["emitter"]
    assert (sensor["first_seen_s"], sensor["last_seen_s"]) == pytest.approx((START_S, START_S + 540.06), abs=1e-3)
    assert sensor["duty"] == pytest.approx(0.6 / 540.06)
    assert sensor["usual_silence_s"] == pytest.approx(59.94)
    assert watched.alerts() == [("New emitter", 1)]


def test_the_label_is_voted_and_the_parameters_refined():
    rng = np.random.default_rng(0)
    with Watched() as watched:
        assert watched.frame(part("fm_sin", 1e5, confidence=0.6, snr_db=10)) == [1]
        for number in range(40):
            period_s = 0.02 if number == 20 else 0.01 * rng.normal(1, 0.02)
            label, confidence = ("lfm", 0.5) if number % 10 == 9 else ("fm_tri", 0.9)
            part_of_it = part(label, 1e5, 20e3, rng.normal(10, 1), confidence, emission=1, period_s=period_s)
            assert watched.frame(part_of_it) == [1]
    (emitter,) = watched.emitters().values()
    assert emitter["label"] == "fm_tri"
    assert emitter["params"]["period_s"] == pytest.approx(0.01, rel=0.015)
    assert emitter["snr_db"] == pytest.approx(10, abs=0.5)
    assert [event["changes"] for event in watched.of("changed")] == [["label"]]


def test_a_change_of_level_or_frequency_is_an_event():
    with Watched() as watched:
        for number in range(200):
            assert watched.frame(part("fm", 1e5 + 12e3 * (number > 100), snr_db=9 * (number > 20), emission=1)) == [1]
    assert [event["changes"] for event in watched.of("changed")] == [["snr_db"], ["frequency"]]


def test_past_the_limit_the_longest_silent_are_forgotten_but_not_the_named(monkeypatch):
    monkeypatch.setattr(monitor, "MOST_EMITTERS", 20)
    for name in ("TICK_S", "UPDATE_S"):
        monkeypatch.setattr(monitor, name, 0)
    monkeypatch.setattr(monitor, "UPDATES_PER_S", float("inf"))
    with Watched() as watched:
        for number in range(40):
            watched.frame(part("cw", number * 1e4, 10))
            watched.monitor.answer({"request": "edit", "emitter_id": 1, "changes": {"name": "kept"}})
            watched.silence(3)
    assert sorted(watched.emitters()) == [1, *range(42 - len(watched.emitters()), 41)]
    assert 19 <= len(watched.emitters()) <= 20


@given(st.integers(0, 2**32))
def test_whatever_comes_the_events_tell_one_story(seed):
    """Bursts that abut on a few channels make merges and hoppers likely."""
    rng = np.random.default_rng(seed)
    labels = [str(label) for label in rng.choice(LABELS, rng.integers(1, 4))]
    with Watched() as watched:
        for _ in range(40):
            cuts = np.linspace(0, FRAME, rng.choice([2, 2, 5, 9])).astype(int).tolist()
            parts = [
                part(
                    labels[rng.integers(len(labels))],
                    3e4 * int(rng.integers(9)),
                    float(rng.choice([0, 2e3, 2e3, 9e4])),
                    rng.normal(-15, 1),
                    rng.random() ** 0.3,
                    start,
                    stop,
                    int(rng.integers(9) * (rng.random() < 0.5)),
                    **({"period_s": float(rng.choice([0.01, 0.02]))} if rng.random() < 0.2 else {}),
                )
                for start, stop in pairwise(cuts)
                for _ in range(rng.choice([0, 1, 1, 1, 1, 2]))
            ]
            known = set(watched.frame(*parts)) - {None}
            assert known <= set(watched.emitters())
            if rng.random() < 0.1:
                watched.silence(rng.choice([3, 100]))
                watched.epoch += int(rng.integers(2))
    json.dumps(watched.events, allow_nan=False)
    present = set()
    for event in watched.events:
        if event["event"] in ("appeared", "gone"):
            assert (event["emitter"]["id"] in present) == (event["event"] == "gone")
            present ^= {event["emitter"]["id"]}
        elif event["event"] == "merged":
            present.discard(event["emitter"]["id"])
    assert not present
    assert all(
        0 <= known["duty"] <= 1 and known["first_seen_s"] < known["last_seen_s"]
        for known in watched.emitters().values()
    )


@pytest.mark.parametrize("train", [{}, {"duty": 0.2, "pulse_width_s": 1e-3}])
def test_parts_that_only_go_on_give_the_figures_that_they_would_one_by_one(tmp_path, monkeypatch, train):
    def figures(path):
        rng, ids = np.random.default_rng(0), set()
        with Watched(history=path) as watched:
            for number in range(300):
                level_db = rng.normal(0, 0.3) + 10 * (number > 200)
                levels = {"power_dbfs": level_db - 30, "peak_dbfs": level_db - 25, "pulse_count": number}
                flags = {"clipped": True} if number == 77 else {}
                ids |= {
                    *watched.frame(
                        part("fsk2", 1e5, 1e4, level_db, emission=1, **levels, **flags, **train), length=20_000
                    )
                }
        with open_history(path) as history:
            (emission,), (known,) = history.emissions(), history.emitters()
            fraction = history.channels(store.HistoryFilter(), [95e3, 105e3]).occupancy.item()
        return ids, emission["params"] | {"stop_s": emission["stop_s"] - START_S, "occupancy": fraction}, known

    ids, emission, known = figures(tmp_path / "steady")
    monkeypatch.setattr(steady, "STEADY_LEVEL_DB", 0)
    _, emission_in_full, known_in_full = figures(tmp_path / "full")
    assert emission == pytest.approx(emission_in_full, abs=0.02)
    assert (ids, emission["clipped"], emission["pulse_count"], known["detections"]) == ({1}, True, 299, 300)
    assert known["params"] == pytest.approx(known_in_full["params"], abs=0.3)
    assert known["duty"] == pytest.approx(train.get("duty", 1)) == pytest.approx(emission["occupancy"], abs=0.002)
