"""Detections are sorted into emitters."""

import json
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from emitscope.analysis.analyzer import Analyzer
from emitscope.analysis.framing import FRAME_SAMPLES, Framer, Span
from emitscope.analysis.stream_analysis import StreamAnalysis
from emitscope.dashboard.view import PipelineView, View
from emitscope.monitor import monitor
from emitscope.monitor.config import Config
from emitscope.monitor.monitor import Monitor
from emitscope.samples import Chunk, Tuning
from emitscope.tracking.emitters.clock import next_frame_time
from emitscope_engines.device import choose_device
from emitscope_tools.simulator import waveforms
from emitscope_tools.simulator.emitter import Emitter, burst, train
from emitscope_tools.simulator.scene import Scene
from support.live import until
from support.signals import RATE
from support.watching import FRAME, START_S, Watched, part

LABELS = ["cw", "pulse", "am", "lfm", "fm_tri", "fm_sin", "bpsk", "fsk2", "fsk4", "hop", "qpsk", "unknown"]


def ten_emitters(seed, length):
    """Three pairs overlap, and each falls silent again and again."""
    rng = np.random.default_rng(seed)

    def spells(period=None, width=None):
        start, found = rng.uniform(0, 6e5), []
        while start < length:
            stop = min(start + rng.uniform(3e5, 1.5e6), length)
            found.append(train(start, stop, period, width) if period else burst(start, stop))
            start = stop + rng.uniform(4e5, 2e6)
        return np.vstack(found)

    hops, tones = np.linspace(-0.06, 0.06, 7)[rng.permutation(7)], rng.choice([-0.006, 0.006], 512)
    symbols = waveforms.phasor(rng.integers(0, 4, 4096) / 4)
    emitters = [
        Emitter(waveforms.sweep("lfm", 0.1, 20_000), -0.36, -10, spells()),
        Emitter(waveforms.carrier(), -0.34, -10, spells(16_000, 6000)),
        Emitter(waveforms.sweep("fm_sin", 0.06, 26_000), -0.2, -10, spells()),
        Emitter(waveforms.sweep("fm_tri", 0.09, 14_000), -0.17, -10, spells()),
        Emitter(waveforms.frequency_keyed("hop", hops, 5000), 0.34, -10, spells()),
        Emitter(waveforms.carrier(), 0.35, -10, spells()),
        Emitter(waveforms.phase_keyed("bpsk", waveforms.BARKER[13], 400), -0.06, -10, spells(15_000, 5200), lead=None),
        Emitter(waveforms.frequency_keyed("fsk2", tones, 400), 0.06, -10, spells()),
        Emitter(waveforms.tone_am(0.6, 1500), 0.13, -10, spells()),
        Emitter(waveforms.phase_keyed("qpsk", symbols, 100, 0.35), 0.2, -10, spells()),
    ]
    return Scene(emitters, length, seed)


def tracked(scene):
    """Its detections as they would be published, and every event."""
    analyzer, framer, watcher = Analyzer(choose_device("cpu")), Framer(), Monitor(Config(), None)
    stream, detections = StreamAnalysis(analyzer.namer), []
    for first in range(0, scene.length, FRAME_SAMPLES):
        for frame in framer.push(Chunk("s", scene.render(first, FRAME_SAMPLES), Tuning(RATE, 0), first)):
            detections += watcher.add(frame.span, 0, stream.add(analyzer.begin(frame)).parts)
    watcher.close()
    return detections, [event for *_, body in watcher.messages() for event in body["events"]]


def sorting_score(scene):
    """The share of detections that carry their emitter's one id, and how many ids there are."""

    def likeness(emitter, found):
        truths = emitter.truths(found.start_sample, found.stop_sample)
        bands = [(truth.low * RATE, truth.high * RATE) for truth in truths[:1]]
        edges = np.array([*bands, (found.freq_low_hz, found.freq_high_hz)]) + np.array([-2e3, 2e3])
        return (edges[:, 1].min() - edges[:, 0].max()) / np.ptp(edges) if truths else 0

    detections, events = tracked(scene)
    pairs = Counter()
    for found in detections:
        scores = [likeness(emitter, found) for emitter in scene.emitters]
        if max(scores) > 0 and found.emitter_id:
            pairs[int(np.argmax(scores)), found.emitter_id] += 1
    right = {}
    for (source, emitter_id), number in pairs.most_common():
        if all(source != taken[0] and emitter_id != taken[1] for taken in right):
            right[source, emitter_id] = number
    return sum(right.values()) / len(detections), sum(event.get("new", False) for event in events)


def test_ten_weak_emitters_with_overlaps_and_silences():
    share, tracks = sorting_score(ten_emitters(0, 2**24))
    assert share >= 0.95
    assert 10 <= tracks <= 12


def test_hoppers_so_slow_that_each_dwell_is_detected_alone():
    order, length = np.random.default_rng(1).permutation, 2**23
    emitters = [
        Emitter(
            waveforms.frequency_keyed("hop", np.linspace(-0.1, 0.1, 9)[order(9)], 400_000), 0.3, -5, burst(0, length)
        ),
        Emitter(
            waveforms.frequency_keyed("hop", np.linspace(-0.08, 0.08, 12)[order(12)], 60_000),
            -0.3,
            -8,
            burst(0, length),
        ),
        Emitter(waveforms.sweep("lfm", 0.1, 1_500_000), 0.07, -8, burst(0, length)),
        Emitter(waveforms.carrier(), -0.1, -3, train(1e5, length, 300_000, 4000)),
    ]
    detections, events = tracked(Scene(emitters, length, 1))
    last = [event["emitter"] for event in events if event["event"] == "gone" and event["emitter"]["detections"] > 2]
    assert [emitter["label"] for emitter in sorted(last, key=lambda e: e["freq_low_hz"])] == [
        "hop",
        "pulse",
        "lfm",
        "hop",
    ]
    ids = [emitter["id"] for emitter in last]
    assert np.mean([found.emitter_id in ids for found in detections if found.start_sample > length / 2]) > 0.95


def test_an_hour_of_false_detections_at_a_gigasample_raises_no_alert_and_one_strong_burst_does():
    """One frame in 1,000 has one, and half of those crowd a band edge."""
    rng, rate = np.random.default_rng(0), 1e9
    frames = int(3600 * rate / FRAME_SAMPLES)
    with Watched(rate=rate) as watched:
        for gap in rng.geometric(1e-3, frames // 1000):
            watched.frame(length=int(gap - 1) * FRAME_SAMPLES or 1)
            length, width = int(rng.uniform(2000, 40_000)), 10 ** rng.uniform(-3.3, -1)
            snr_db = 10 * np.log10(rng.uniform(3, 6) * (width / length) ** 0.5)  # so many deviations of the noise
            centre = rng.uniform(0.4, 0.45) if rng.random() < 0.5 else rng.uniform(-0.45, 0.45)
            false = part(
                str(rng.choice(LABELS)), centre * rate, width * rate, snr_db, rng.uniform(0.2, 0.75), stop=length
            )
            assert watched.frame(false, length=FRAME_SAMPLES) == [None]
        assert watched.sample / rate > 3500
        assert not watched.events
        assert watched.frame(part("fsk2", 1e8, 1e7, snr_db=5, confidence=0.5, stop=5000)) == [1]
        assert watched.alerts() == [("New emitter", 1)]


def test_a_doubtful_signal_that_persists_becomes_an_emitter():
    with Watched() as watched:
        ids = [watched.frame(part("cw", 1e5, 100, -35, 0.4, emission=1))[0] for _ in range(8)]
    assert ids == [None] * 5 + [1] * 3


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


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (part("fsk2", 1e5), part("qpsk", 1e5)),
        (part("lfm", 1e5, 20e3), part("lfm", 1e5, 200e3)),
        (part("cw", 1e5, 10), part("cw", 1.03e5, 10)),
        (part("cw", 1e5, 10), part("pulse", 1e5, 2e3, period_s=0.01, pulse_width_s=0.001)),
        (part("pulse", 1e5, 2e3, period_s=0.01), part("pulse", 1e5, 2e3, period_s=0.014)),
        (part("bpsk", 1e5, symbol_rate_hz=9600.0), part("bpsk", 1e5, symbol_rate_hz=12_000.0)),
    ],
)
def test_two_emitters_that_take_turns_in_one_band(one, other):
    with Watched() as watched:
        for turn in range(1, 7):
            start, stop, values = (other, one)[turn % 2]
            ids = [watched.frame((start, stop, values | {"emission_id": turn}))[0] for _ in range(3)]
            assert ids[1:] == [2 - turn % 2] * 2
            watched.silence(3)
    assert len(watched.emitters()) == 2


def test_two_alike_that_are_on_at_once_are_two():
    with Watched() as watched:
        for first in (1, 3):
            both = [part("cw", 1e5 + 800 * step, 10, emission=first + step) for step in (0, 1)]
            assert [watched.frame(*both) for _ in range(3)][-1] == [1, 2]
            watched.silence(5)


@pytest.mark.parametrize(("label", "width_hz"), [("fm", 9e3), ("fsk4", 8e3), ("am", 6e3), ("ssb", 2.7e3), ("cw", 50)])
@pytest.mark.parametrize("centre_hz", [0, 450e6, 1.6e9])
def test_neighbouring_channels_of_a_fast_stream_that_take_turns_stay_apart(label, width_hz, centre_hz):
    with Watched(rate=20e6) as watched:
        watched.tuning = Tuning(20e6, centre_hz)
        for turn in range(12):
            call = part(label, centre_hz + 1e6 + 12.5e3 * (turn % 4) + 50 * turn, width_hz, -10, emission=turn + 1)
            assert [watched.frame(call) for _ in range(3)] == [[turn % 4 + 1]] * 3
            watched.silence(0.2 + turn / 10)
    assert len(watched.emitters()) == 4


def test_five_hundred_emitters_at_once_keep_their_ids_as_they_come_and_go():
    rng, ids, calls = np.random.default_rng(0), {}, np.zeros(500, int)
    with Watched(rate=20e6) as watched:
        for number in range(20):
            was_on, on = calls > 0, rng.random(500) < (0.8 if number else 1)
            calls = np.where(was_on, calls, 500 * number + np.arange(1, 501)) * on
            channels = np.flatnonzero(on).tolist()
            parts = [
                part("fm", 12.5e3 * at + rng.normal(0, 300), rng.uniform(6e3, 11e3), -10, emission=int(calls[at]))
                for at in channels
            ]
            for channel, emitter_id in zip(channels, watched.frame(*parts, length=2**20), strict=True):
                assert ids.setdefault(channel, emitter_id) == emitter_id
    assert len(watched.emitters()) == len(set(ids.values())) == 500


def test_an_emission_that_strays_to_a_neighbour_takes_no_id_along():
    with Watched() as watched:
        for _ in range(6):
            assert watched.frame(part("fm_tri", 1e5, 9e4, emission=1, period_s=0.014)) == [1]
        watched.frame(part("fm_tri", 7e4, 6e4, confidence=0.0, emission=1, period_s=0.026))
        sine = part("fm_sin", 7e4, 6e4, emission=1, period_s=0.026)
        assert watched.frame(sine) == [2]
        assert watched.frame(sine, part("fm_tri", 1e5, 9e4, start=9000, emission=2, period_s=0.014)) == [2, 1]


def test_a_doubtful_box_round_two_known_emitters_is_no_third():
    both = part("cw", -1e5, 10, emission=1), part("cw", 1e5, 10, emission=2)
    with Watched() as watched:
        watched.frame(*both)
        assert watched.frame(*both, part("fsk2", 0, 2.1e5, confidence=0.8)) == [1, 2, None]
        assert watched.frame(*both, part("ofdm", 0, 6e5, snr_db=10, confidence=0.8)) == [1, 2, 3]


def test_an_emitter_that_began_with_an_overgrown_box_is_merged_with_the_real_one():
    with Watched() as watched:
        assert watched.frame(part("fsk2", 1e5)) == [1]
        assert watched.frame(part("fsk2", -1e5, 4e5, emission=1)) == [2]
        assert watched.frame(part("fsk2", 1e5, emission=1)) == [1]
    assert [(event["emitter"]["id"], event["into"]) for event in watched.of("merged")] == [(2, 1)]


def test_groups_that_keep_one_timetable_are_no_hopper():
    with Watched() as watched:
        for group in range(8):
            watched.frame(*(part("cw", (4 * group + step) * 1e4, 10) for step in range(4)))
    assert len(watched.emitters()) == 32


def edit(watched, emitter_id, **changes):
    watched.monitor.answer({"request": "edit", "emitter_id": emitter_id, "changes": changes})


def test_the_stations_of_a_stepping_receiver_are_no_hopper():
    with Watched() as watched:
        for _ in range(3):
            for number, centre_hz in enumerate(np.linspace(144e6, 146e6, 8).tolist(), 1):
                watched.tuning, watched.epoch = Tuning(RATE, centre_hz), watched.epoch + 1
                assert watched.frame(part("cw", centre_hz + 1e5, 10)) == [number]
    assert not watched.of("merged")


def hop(watched, channels):
    return [watched.frame(part("cw", channel * 2e4, 10))[0] for channel in channels]


@pytest.mark.parametrize("claim", [{"name": "beacon"}, {"ignored": True}])
@pytest.mark.parametrize("place", [0, 3, 7])
def test_a_hopper_swallows_no_emitter_that_is_named_or_ignored(claim, place):
    with Watched() as watched:
        assert watched.frame(sweep := part("lfm", -1e5, 3e4)) == [1]
        edit(watched, 1, **claim)
        watched.silence(3)
        for _ in range(3):
            hop(watched, range(place))
            assert watched.frame(sweep) == [1]
            hop(watched, range(place, 7))
    sweep, hopper = watched.emitters().values()
    assert (sweep["label"], sweep | claim) == ("lfm", sweep)
    assert (hopper["label"], hopper["name"], hopper["ignored"]) == ("hop", "", False)


def test_a_sweep_with_a_period_of_its_own_is_no_channel_of_a_hopper():
    with Watched() as watched:
        for _ in range(2):
            watched.frame(sweep := part("lfm", -1e5, 3e4, period_s=0.01))
        for _ in range(3):
            hop(watched, range(7))
            assert watched.frame(sweep) == [1]
    assert [known["label"] for known in watched.emitters().values()] == ["lfm", "hop"]


def test_an_ignored_hopper_silences_no_known_neighbour():
    with Watched() as watched:
        assert hop(watched, [15]) == [1]
        watched.silence(3)
        edit(watched, hop(watched, [*range(7)] * 2)[-1], ignored=True)
        assert hop(watched, [0, 1, 15, 2, 3, 15])[2::3] == [1, 1]
    assert not watched.emitters()[1]["ignored"]


@pytest.mark.parametrize(("key", "claim"), [(2, {"name": "mine"}), (2, {"ignored": True}), (1, {"ignored": True})])
def test_two_that_prove_alike_stay_two_if_a_merge_would_undo_an_edit(key, claim):
    with Watched() as watched:
        watched.frame(part("fsk2", 1e5))
        watched.frame(part("fsk2", -1e5, 4e5, emission=1))
        edit(watched, key, **claim)
        assert watched.frame(part("fsk2", 1e5, emission=1)) == [2]
    known = watched.emitters()
    assert (known[key] | claim, known[3 - key]["name"], known[3 - key]["ignored"]) == (known[key], "", False)


def test_alerts_follow_a_merged_emitter(tmp_path):
    def shown(events):
        view = View([pipeline := PipelineView("p", "")])
        for event in events:
            view.add_event(pipeline, event)
        return [alert["emitter_id"] for alert in view.alerts()]

    def called(watched):
        watched.monitor.answer({"request": "roll_call"})
        return until(lambda: watched.collect() or watched.of("known"))

    with Watched(history=tmp_path / "h") as watched:
        hop(watched, [*range(7)] * 2)
        assert len(alerts := shown(watched.events)) >= 5
        assert alerts == shown(called(watched)) == [1] * len(alerts)
    with Watched(history=tmp_path / "h") as watched:
        assert shown(called(watched)) == alerts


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


def test_a_stream_without_times_is_timed_by_counting_until_it_pauses():
    moment, starts = None, []
    for first, arrived_s in [(0, 100), (1, 101.5), (2, 104), (3, 106), (4, 130), (10, 136), (2**42, 137)]:
        span = Span("s", Tuning(RATE, 0), False, 1, first * 10**6, first * 10**6, (first + 1) * 10**6, None)
        moment = next_frame_time(moment, span, arrived_s)
        starts.append(moment.start_s)
    assert starts == pytest.approx([99, 100, 101, 102, 129, 135, 136], abs=0.01)


def errors_s(arrivals_s):
    """Each frame's time less its true one, and less its arrival. Four are taken a second; None is one dropped."""
    moment, first, errors = None, 0, []
    for number, arrived_s in enumerate(arrivals_s, 1):
        if arrived_s is not None:
            span = Span("s", Tuning(RATE, 0), False, 1, first, first, first + FRAME, None)
            moment, first = next_frame_time(moment, span, 100 + arrived_s), first + FRAME
            errors.append((moment.stop_s - (100 + number / 4), moment.stop_s - (100 + arrived_s)))
    return np.transpose(errors)


@pytest.mark.parametrize("speed", [1.5, 100])
@pytest.mark.parametrize("dropped", [0, 20, 60])
def test_after_a_stall_times_stay_out_of_the_future_and_come_right(speed, dropped):
    held = [max(number / 4, 25 + (number - 40 - dropped) / 4 / speed) for number in range(41 + dropped, 400)]
    errors, leads = errors_s([*np.arange(1, 41) / 4, *[None] * dropped, *held])
    assert leads.max() < 1.1
    assert abs(errors[-100:]).max() < 0.6


def test_a_stream_that_begins_with_a_backlog_comes_right():
    assert abs(errors_s([max(number / 4, 15) for number in range(1, 200)])[0, -100:]).max() < 0.1


def test_samples_that_a_sender_drops_unseen_leave_times_no_further_behind_than_a_pause():
    assert abs(errors_s([None if number % 40 < 4 else number / 4 for number in range(1, 799)])[0, -20:]).max() < 2.1


def test_one_long_message_after_a_pause_keeps_its_time_scale():
    assert np.ptp(errors_s([0.25, *[60] * 40])[0, 1:]) < 0.01


def test_the_frames_of_a_long_message_end_when_it_arrives():
    moment, stops_s = None, []
    for number in range(60):
        span = Span("s", Tuning(RATE, 0), False, 1, number * FRAME, number * FRAME, (number + 1) * FRAME, None)
        moment = next_frame_time(moment, span, 105 + number // 20 * 5, 100 + (number + 1) / 4)
        stops_s.append(moment.stop_s)
    assert stops_s == pytest.approx(100 + np.arange(1, 61) / 4, abs=0.01)


def test_a_recording_that_is_pushed_fast_keeps_its_time_scale():
    assert np.ptp(errors_s(np.arange(1, 400) / 8)[0]) < 0.1


if __name__ == "__main__":
    for seed in range(40, 46):
        print("{:.1%} of detections right, {} tracks".format(*sorting_score(ten_emitters(seed, 2**24))))
