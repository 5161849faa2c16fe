"""The first paper's classifiers, which name a pulse from images of its repeated autocorrelation."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.fft
from scipy.special import softmax

from emitscope.dsp.acfict import IMAGE_SIZE, network_images
from emitscope.dsp.arrays import Array, pad_time
from emitscope.dsp.zoom import WINDOW, strongest_windows

SHORTEST_PULSE, STRETCHED_PULSE = 256, 448
OUT_OF_SET_PROBABILITY = 0.5
"""The probability that a detection is unlike any pulse that they learnt from, so that their answer means nothing."""


def settings(repeats: int) -> dict[str, Any]:
    """What a classifier that reads so many autocorrelations must have been trained with."""
    return {"features": "acfict/1", "repeats": repeats, "window": WINDOW, "size": IMAGE_SIZE}


def stretched(windows: np.ndarray) -> np.ndarray:
    """One pulse's windows, interpolated if it is shorter than any that they learnt from, as a zoom often is."""
    pulse = np.trim_zeros(windows[0])
    if len(windows) > 1 or not 0 < len(pulse) < SHORTEST_PULSE:
        return windows
    spectrum = np.fft.fftshift(scipy.fft.fft(pulse, norm="forward"))
    return strongest_windows(scipy.fft.ifft(pad_time(spectrum, 0, STRETCHED_PULSE - len(pulse))), 1)


def inputs(repeats: int, windows: Array) -> dict[str, Array]:
    return {"images": network_images(windows, repeats)}


def votes(named: np.ndarray, own: Sequence[str], labels: Sequence[str], groups: Sequence[np.ndarray]) -> np.ndarray:
    """Log-probabilities over its ``own`` labels, as an opinion on all the detector's ``labels``.

    It has none on an emission that one window cannot hold: a fragment of a slow sweep is a steady carrier.
    """
    trust = np.array([1 - OUT_OF_SET_PROBABILITY if len(group) == 1 else 0 for group in groups])[:, None]
    probabilities = softmax(named, axis=1) @ np.equal.outer(own, labels)
    return np.log(trust * probabilities + (1 - trust) / len(labels))
