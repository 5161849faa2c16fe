"""The first paper's classifiers, which name a pulse from images of its repeated autocorrelation."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import softmax

from emitscope.analysis.model import PAPER_REPEATS
from emitscope.dsp.acfict import IMAGE_SIZE, network_images
from emitscope.dsp.arrays import Array
from emitscope.dsp.zoom import WINDOW

STRANGE_SHARE = 0.2
"""The chance that a detection is unlike any pulse that they learnt from, so that their answer means nothing."""


def settings(name: str) -> dict[str, Any]:
    """What that classifier's weights must have been trained with."""
    return {"features": "acfict/1", "repeats": PAPER_REPEATS[name], "window": WINDOW, "size": IMAGE_SIZE}


def inputs(name: str, windows: Array) -> dict[str, Array]:
    return {"images": network_images(windows, PAPER_REPEATS[name])}


def votes(named: np.ndarray, own: Sequence[str], labels: Sequence[str], groups: Sequence[np.ndarray]) -> np.ndarray:
    """Log-probabilities over its ``own`` labels, as an opinion on all the detector's ``labels``.

    It has no opinion on the other labels, nor on an emission that one window cannot hold: a sliver of a slow sweep
    is a steady carrier.
    """
    whole = np.array([len(group) == 1 for group in groups])[:, None]
    odds = np.where(whole, (1 - STRANGE_SHARE) * len(own) * softmax(named, axis=1) + STRANGE_SHARE, 1.0)
    odds = np.stack([odds[:, own.index(label)] if label in own else np.ones(len(odds)) for label in labels], axis=1)
    return np.log(odds / odds.sum(axis=1, keepdims=True))
