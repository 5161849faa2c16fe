"""Detections are sorted to the right emitters."""

import numpy as np
import pytest

from emitscope.samples import Tuning
from support.watching import Watched, part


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


def test_a_keyed_carrier_is_one_emitter_however_much_of_its_sidebands_shows():
    with Watched() as watched:
        for width_hz in (333, 16.5e3, 333):
            assert watched.frame(part("pulse", 1e5, width_hz, period_s=0.02, pulse_width_s=0.006)) == [1]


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


def test_an_emitter_that_began_with_an_overgrown_box_is_merged_with_the_real_one():
    with Watched() as watched:
        assert watched.frame(part("fsk2", 1e5)) == [1]
        assert watched.frame(part("fsk2", -1e5, 4e5, emission=1)) == [2]
        assert watched.frame(part("fsk2", 1e5, emission=1)) == [1]
    assert [(event["emitter"]["id"], event["into"]) for event in watched.of("merged")] == [(2, 1)]


@pytest.mark.parametrize(("key", "claim"), [(2, {"name": "mine"}), (2, {"ignored": True}), (1, {"ignored": True})])
def test_two_that_prove_alike_stay_two_if_a_merge_would_undo_an_edit(key, claim):
    with Watched() as watched:
        watched.frame(part("fsk2", 1e5))
        watched.frame(part("fsk2", -1e5, 4e5, emission=1))
        watched.edit(key, **claim)
        assert watched.frame(part("fsk2", 1e5, emission=1)) == [2]
    known = watched.emitters()
    assert (known[key] | claim, known[3 - key]["name"], known[3 - key]["ignored"]) == (known[key], "", False)
