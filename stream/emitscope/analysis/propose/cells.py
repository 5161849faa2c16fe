"""The layout of the detector's output, shared by its training targets and its decoder.

Each cell of ``CELL`` rows by ``CELL`` columns holds, for each label, these fields.
"""

from collections.abc import Sequence

import numpy as np

CELL = 8
LOGIT = 0
CENTRE = 1
"""The band's centre, in cells from the cell's centre."""
LOG_WIDTH = 2
"""The natural logarithm of the band's width in cells."""
START = 3
STOP = 4
"""The part of the cell's time that the emission covers, as offsets from the cell's own edges, in cells."""
NARROWEST_ROWS = 1.0


def row_objectness(tiles: Sequence[np.ndarray]) -> np.ndarray:
    """`Traces.objectness`, from each whole tile's cells."""
    scores = np.hstack([(1 / (1 + np.exp(-np.maximum(cells[LOGIT], -30)))).sum(axis=0) for cells in tiles])
    return np.stack([scores.mean(axis=1), (scores[:, ::2] + scores[:, 1::2]).max(axis=1) / 2])
