"""Suppression within a frame and joining across frames, on made-up network output."""

import numpy as np
import pytest

from emitscope.analysis.propose.boxes import decode
from emitscope.analysis.propose.cells import CELL, CENTRE, LOG_WIDTH, LOGIT
from emitscope.analysis.framing import Span
from emitscope.analysis.joining import MEMORY_SAMPLES, Joiner
from emitscope.analysis.pieces import Piece
from emitscope.samples import Tuning

FRAME = 100_000


def cells_with(*emitters):
    cells = np.zeros((5, 3, 64, 16), np.float32)
    cells[LOGIT] = -10
    for label, score, row, width in emitters:
        for near in int(row / CELL) - 1, int(row / CELL):
            cells[[LOGIT, CENTRE, LOG_WIDTH], label, near] = np.c_[
                [np.log(score / (1 - score)), row / CELL - near - 0.5, np.log(width / CELL)]
            ]
    return cells


@pytest.mark.parametrize(
    ("emitters", "labels"),
    [
        ([(0, 0.95, 200, 60), (1, 0.9, 202, 64)], [0, 1]),
        ([(0, 0.5, 200, 60), (1, 0.4, 202, 64)], [0]),
        ([(0, 0.9, 200, 60), (0, 0.9, 300, 60)], [0, 0]),
        ([(0, 0.9, 200, 60), (2, 0.9, 200, 1)], [0, 2]),
        ([(0, 0.4, 200, 1), (1, 0.3, 200.5, 14)], [0]),
        ([(0, 0.1, 200, 60)], []),
    ],
)
def test_scores_add_up_to_the_number_of_emitters(emitters, labels):
    candidates = decode(cells_with(*emitters), 128)
    assert sorted(candidate.shares.argmax() for candidate in candidates) == labels
    assert all(candidate.box[:2] == (0, 128) for candidate in candidates)


def piece(label, start=0, stop=FRAME, low=0.1, high=0.2, gap=0.0):
    return Piece({label: 1.0}, 1.0, start, stop, low, high, (low + high) / 2, 1.0, gap, {}, [], True, True)


def span(index, epoch=1):
    return Span("s", Tuning(1, 0), False, epoch, index * FRAME, index * FRAME, (index + 1) * FRAME, None)


def joined(frames):
    joiner = Joiner()
    ended = [
        found
        for index, pieces in enumerate(frames)
        if pieces is not None
        for found in joiner.add(span(index), pieces)[1]
    ]
    return [(found.label, found.start_sample, found.stop_sample) for found in ended + joiner.finish()]


def test_overlapping_emitters_keep_their_ids():
    joiner, pair = Joiner(), [piece("lfm"), piece("fm_sin")]
    frames = [joiner.add(span(index), pair[:: (-1) ** index])[0] for index in range(4)]
    assert {(found.label, found.emission_id) for frame in frames for found in frame} == {("lfm", 1), ("fm_sin", 2)}


def test_one_doubtful_frame_is_outvoted():
    assert joined([[piece("fsk2")], [piece("fsk4")], [piece("fsk2")]]) == [("fsk2", 0, 3 * FRAME)]


def test_silence_is_judged_by_the_usual_gaps():
    for gap, count in (500.0, 2), (10_000.0, 1):
        assert len(joined([[piece("pulse", stop=90_000, gap=gap)], [piece("pulse", start=10_000, gap=gap)]])) == count


def test_a_frame_that_was_not_analysed_is_no_silence():
    assert len(joined([[piece("am")], None, [piece("am")]])) == 1
    assert len(joined([[piece("am")], [], [piece("am")]])) == 2


def test_evenly_spaced_bursts_are_a_train_and_uneven_ones_are_not():
    burst = [piece("cw", 1000, 6000)]
    assert joined([burst, [], burst, [], burst, [], burst]) == [("pulse", 1000, 6 * FRAME + 6000)]
    assert [label for label, *_ in joined([burst, burst, [], [], [], burst])] == ["cw"] * 3


def test_a_retune_ends_every_emission():
    joiner = Joiner()
    joiner.add(span(0), [piece("am")])
    (part,), (ended,) = joiner.add(span(1, epoch=2), [piece("am")])
    assert (ended.emission_id, part.emission_id) == (1, 2)


def test_ended_emissions_are_let_go():
    joiner = Joiner()
    ended = [found for index in range(200) for found in joiner.add(span(index), [piece("fsk2", 0, 5000)])[1]]
    assert len(ended) >= 200 - MEMORY_SAMPLES // FRAME - 1


def test_a_carrier_that_keeps_moving_is_a_sweep():
    frames = [[piece("cw", low=0.1 + 0.006 * index, high=0.1001 + 0.006 * index)] for index in range(4)]
    assert joined(frames) == [("lfm", 0, 4 * FRAME)]


def test_a_slow_sawtooth_is_joined_over_its_flyback():
    frames = [
        [piece("lfm", 0, 60_000, 0.3, 0.4), piece("lfm", 68_000, FRAME, 0.0, 0.05)],
        [piece("lfm", low=0.05, high=0.2)],
    ]
    assert joined(frames) == [("lfm", 0, 2 * FRAME)]
