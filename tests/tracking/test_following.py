"""Following emissions from frame to frame, on made-up proposals and a namer that is told their labels."""

import numpy as np

from emitscope.analysis.framing import Span
from emitscope.analysis.identify.naming import Look
from emitscope.analysis.records import Finder, Proposal
from emitscope.samples import Tuning
from emitscope.tracking.continuity import MEMORY_SAMPLES
from emitscope.tracking.follower import Follower
from emitscope.waveforms import LABELS

FRAME, RATE = 100_000, 1e6


class Told:
    labels = LABELS

    def __init__(self):
        self.looks = 0

    def look(self, proposals):
        self.looks += len(proposals)
        return [Look(np.where(np.equal(LABELS, each.told), 0.0, -8.0), each.told, {}, 4096) for each in proposals]


def seen(label, start=0, stop=FRAME, low=0.1, high=0.2, bursts=None, power=10.0):
    bursts = np.array([(start, stop)] if bursts is None else bursts, float)
    proposal = Proposal(Finder.CHANNEL, bursts[0, 0], bursts[-1, 1], low, high, power, bursts=bursts)
    proposal.told = label
    return proposal


def span(index, epoch=1):
    return Span("s", Tuning(RATE, 0), False, epoch, index * FRAME, index * FRAME, (index + 1) * FRAME, None)


def followed(frames, namer=None):
    follower = Follower(namer or Told())
    ended = [
        found for index, rows in enumerate(frames) if rows is not None for found in follower.add(span(index), rows)[1]
    ]
    return [(found.label, found.start_sample, found.stop_sample) for found in ended + follower.finish()]


def test_neighbours_keep_their_ids_in_any_order():
    follower, pair = Follower(Told()), [seen("fm", high=0.11), seen("fm", low=0.1105, high=0.1205)]
    frames = [follower.add(span(index), pair[:: (-1) ** index])[0] for index in range(4)]
    assert len({(found.freq_low_hz, found.emission_id) for frame in frames for found in frame}) == 2


def test_one_doubtful_frame_is_outvoted():
    assert followed([[seen("fsk2")], [seen("fsk4")], [seen("fsk2")]]) == [("fsk2", 0, 3 * FRAME)]


def test_a_steady_emission_is_named_once_and_again_when_it_changes():
    steady, changed = Told(), Told()
    followed([[seen("qpsk")] for _ in range(15)], steady)
    followed([[seen("qpsk", power=10 if index < 10 else 100)] for index in range(15)], changed)
    assert (steady.looks, changed.looks) == (2, 3)


def test_a_width_that_has_been_looked_at_needs_no_new_look():
    namer, speech, silence = Told(), {"low": 0.095, "high": 0.105}, {"low": 0.0999, "high": 0.1001}
    followed([[seen("fm", **speech) if index % 3 else seen("cw", **silence)] for index in range(15)], namer)
    assert namer.looks <= 3


def test_a_call_is_one_fm_through_its_silences():
    speech, silence = {"low": 0.095, "high": 0.105}, {"low": 0.0999, "high": 0.1001}
    frames = [[seen("fm", **speech) if index in (1, 4) else seen("cw", **silence)] for index in range(7)]
    assert followed(frames) == [("fm", 0, 7 * FRAME)]


def test_silence_is_judged_by_the_usual_gaps():
    for gap, count in (500, 2), (10_000, 1):
        starts = np.arange(10_000, 90_001, 2 * gap)
        train = np.column_stack([starts, starts + gap])
        assert len(followed([[seen("pulse", bursts=train)], [seen("pulse", bursts=train)]])) == count


def test_a_frame_that_was_not_analysed_is_no_silence():
    assert len(followed([[seen("am")], None, [seen("am")]])) == 1
    assert len(followed([[seen("am")], [], [seen("am")]])) == 2


def test_evenly_spaced_bursts_are_a_train_and_uneven_ones_are_not():
    burst = [seen("cw", 1000, 6000)]
    assert followed([burst, [], burst, [], burst, [], burst]) == [("pulse", 1000, 6 * FRAME + 6000)]
    assert [label for label, *_ in followed([burst, burst, [], [], [], burst])] == ["cw"] * 3


def test_a_retune_ends_every_emission():
    follower = Follower(Told())
    follower.add(span(0), [seen("am")])
    (part,), (ended,) = follower.add(span(1, epoch=2), [seen("am")])
    assert (ended.emission_id, part.emission_id) == (1, 2)


def test_ended_emissions_are_let_go():
    follower, sizes = Follower(Told()), np.random.default_rng(0).permutation(np.geomspace(600, 5000, 200))
    frames = [[seen("fsk2", 0, size, index / 250, (index + 0.5) / 250)] for index, size in enumerate(sizes)]
    ended = [found for index, rows in enumerate(frames) for found in follower.add(span(index), rows)[1]]
    assert len(ended) >= 200 - MEMORY_SAMPLES // FRAME - 1


def test_a_carrier_that_keeps_moving_is_a_sweep():
    frames = [[seen("cw", low=0.1 + 0.006 * index, high=0.106 + 0.006 * index)] for index in range(4)]
    assert followed(frames) == [("lfm", 0, 4 * FRAME)]


def test_a_slow_sawtooth_is_joined_over_its_flyback():
    frames = [
        [seen("lfm", 0, 60_000, 0.3, 0.4), seen("lfm", 68_000, FRAME, 0.0, 0.05)],
        [seen("lfm", low=0.05, high=0.2)],
    ]
    assert followed(frames) == [("lfm", 0, 2 * FRAME)]


def test_overlapping_signals_that_are_on_together_stay_two():
    broken = [(0, 30_000), (31_000, 60_000), (61_000, FRAME)]
    assert len(followed([[seen("lfm", bursts=broken), seen("fm_tri", low=0.13, high=0.22)]])) == 2


def test_time_slots_that_the_frames_cut_are_one_emission():
    frames = [[] for _ in range(8)]
    for start in range(20_000, 700_000, 120_000):
        for index in {start // FRAME, (start + 55_000) // FRAME}:
            frames[index].append(
                seen("fsk4", max(start - index * FRAME, 0), min(start + 55_000 - index * FRAME, FRAME))
            )
    assert followed(frames) == [("fsk4", 20_000, 675_000)]


def test_a_faint_sound_on_a_quiet_call_is_no_emission():
    carrier, sound = seen("cw", low=0.1, high=0.1001, power=1e5), seen("noise", 20_000, 50_000, 0.1015, 0.1019, power=1)
    assert followed([[carrier, sound]]) == [("cw", 0, FRAME)]


def test_a_radars_chirps_are_not_taken_for_the_flyback_of_anothers():
    train = seen("lfm", low=0.7, high=0.8, bursts=[(start, start + 400) for start in range(1000, FRAME, 9900)])
    lone = [[seen("lfm", start, start + 1400)] for start in (60_000, 40_000, 20_000, 1_000)]
    follower = Follower(Told())
    parts = [found for index, own in enumerate(lone) for found in follower.add(span(index), [train, *own])[0]]
    assert len([found for found in parts if found.freq_high_hz < 0]) == len(lone)
    assert all(found.freq_high_hz - found.freq_low_hz < 0.11 * RATE for found in parts)
