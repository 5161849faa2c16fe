"""A hopper is one emitter and one alert, and nothing else passes for one."""

import numpy as np
import pytest

from emitscope.dashboard.streams import PipelineView
from emitscope.dashboard.view import DashboardView
from emitscope.monitor.config import AlertRule, Config
from emitscope.samples import Tuning
from support.live import until
from support.signals import RATE
from support.watching import Watched, part


def test_groups_that_keep_one_timetable_are_no_hopper():
    with Watched() as watched:
        for group in range(8):
            watched.frame(*(part("cw", (4 * group + step) * 1e4, 10) for step in range(4)))
    assert len(watched.emitters()) == 32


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
        watched.edit(1, **claim)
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
        watched.edit(hop(watched, [*range(7)] * 2)[-1], ignored=True)
        assert hop(watched, [0, 1, 15, 2, 3, 15])[2::3] == [1, 1]
    assert not watched.emitters()[1]["ignored"]


def test_alerts_follow_a_merged_emitter(tmp_path):
    def shown(events):
        view = DashboardView([pipeline := PipelineView("p", "")])
        for event in events:
            view.add_event(pipeline, event)
        return [alert["emitter_id"] for alert in view.alerts()]

    def called(watched):
        watched.monitor.answer({"request": "roll_call"})
        return until(lambda: watched.collect() or watched.of("known"))

    with Watched(history=tmp_path / "h") as watched:
        for channel in range(1, 4):  # alone, each is an emitter
            hop(watched, [channel])
            watched.silence(3)
        hop(watched, [*range(7)] * 2)
        assert (alerts := shown(watched.events)) == shown(called(watched)) == [1] * 4
    with Watched(history=tmp_path / "h") as watched:
        assert shown(called(watched)) == alerts


def bursts(watched, starts_s, lengths_s, centres_hz, rng):
    """As the analysis reads short ones: often misnamed, and too narrow. A frame takes those that begin in it."""
    rate, frame_s = watched.tuning.sample_rate, 20 * float(np.median(np.diff(starts_s)))
    for number in range(int(starts_s[-1] / frame_s) + 1):
        parts = [
            part(
                str(rng.choice(["fsk2", "fsk2", "fsk4"])),
                centre_hz + rng.normal(0, 400),
                rng.uniform(8e3, 20e3),
                rng.normal(0, 1.5),
                start=round(start_s % frame_s * rate),
                stop=round((start_s % frame_s + length_s) * rate),
            )
            for start_s, length_s, centre_hz in zip(*np.broadcast_arrays(starts_s, lengths_s, centres_hz), strict=True)
            if start_s // frame_s == number
        ]
        watched.frame(*parts, length=round(frame_s * rate))


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("timing", ["every slot", "some slots", "any time", "no rests"])
def test_a_hopper_is_one_emitter_and_one_alert_and_a_newcomer_beside_it_another(tmp_path, timing, seed):
    rng = np.random.default_rng(seed)
    steps = {"some slots": rng.geometric(0.3, 200), "any time": rng.uniform(1, 5, 200)}.get(timing, np.ones(200))
    starts_s, length_s = 0.01 * steps.cumsum() + 1e-4, 0.01 if timing == "no rests" else 0.004
    config = Config(alert=(AlertRule(name="new", new=True), AlertRule(name="any")))
    with Watched(config, tmp_path / "h") as watched:
        bursts(watched, starts_s, length_s, 20e3 * rng.integers(-20, 20, 200), rng)
        watched.frame(part("qpsk", 1e4, stop=10**6), length=10**6)
    assert [known["label"] for known in watched.emitters().values()] == ["hop", "qpsk"]
    assert [rule for rule, _ in watched.alerts()] == ["new", "any"] * 2
    with Watched(config, tmp_path / "h") as watched:
        bursts(watched, starts_s[:20], length_s, 20e3 * rng.integers(-18, 18, 20), rng)
    assert watched.alerts() == [("any", 1)]


@pytest.mark.parametrize("seed", range(5))
def test_like_transmitters_that_keep_their_own_times_are_no_hopper_and_each_alerts(seed):
    rng = np.random.default_rng(seed)
    with Watched() as watched:
        bursts(watched, rng.exponential(0.05, 600).cumsum(), 0.004, 40e3 * rng.integers(0, 6, 600), rng)
    assert {round(known["freq_low_hz"] / 40e3) for known in watched.emitters().values()} == set(range(6))
    assert "hop" not in {known["label"] for known in watched.emitters().values()}
    assert {emitter_id for _, emitter_id in watched.alerts()} >= set(watched.emitters())
