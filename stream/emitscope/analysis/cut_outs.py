"""Names pulses that the caller has already cut out."""

from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from emitscope.analysis.analyzer import WINDOWS_PER_BOX, Analyzer
from emitscope.analysis.framing import FRAME_SAMPLES
from emitscope.dsp.cyclic import analytic
from emitscope.dsp.features import CUT_OUT_CONTEXT, centre_carrier
from emitscope.dsp.zoom import WINDOW, strongest_windows

PULSES_AT_ONCE = 256


def label_shares(analyzer: Analyzer, pulses: Sequence[np.ndarray]) -> np.ndarray:
    """The chance of each label: (pulses, labels)."""
    shares = np.empty((len(pulses), len(analyzer.networks.labels)))
    undetected = []
    for index, pulse in enumerate(pulses):
        pieces = analyzer.analyze(_middle(pulse, FRAME_SAMPLES)) if len(pulse) > WINDOW else []
        if pieces:
            strongest = max(pieces, key=lambda piece: piece.power * (piece.stop - piece.start))
            shares[index] = list(strongest.shares.values())
        else:
            undetected.append(index)
    for first in range(0, len(undetected), PULSES_AT_ONCE):
        batch = undetected[first : first + PULSES_AT_ONCE]
        shares[batch] = _by_windows(analyzer, [pulses[index] for index in batch])
    return shares


def _by_windows(analyzer: Analyzer, pulses: list[np.ndarray]) -> np.ndarray:
    groups = [strongest_windows(p if p.dtype.kind == "c" else analytic(p), WINDOWS_PER_BOX) for p in pulses]
    counts = np.array([len(group) for group in groups])
    windows = centre_carrier(analyzer.device.place(np.concatenate(groups)))
    by_window = analyzer.networks.name_windows(windows, np.tile(CUT_OUT_CONTEXT, (len(windows), 1)))
    return softmax(np.add.reduceat(by_window, np.cumsum(counts) - counts) / counts[:, None], axis=1)


def _middle(samples: np.ndarray, most: int) -> np.ndarray:
    return samples[max(len(samples) - most, 0) // 2 :][:most]
