"""The detector's cells become boxes, on made-up network output."""

import numpy as np
import pytest

from emitscope.analysis.propose.boxes import decode
from emitscope.analysis.propose.cells import CELL, CENTRE, LOG_WIDTH, LOGIT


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
    assert sorted(candidate.probabilities.argmax() for candidate in candidates) == labels
    assert all(candidate.box[:2] == (0, 128) for candidate in candidates)
