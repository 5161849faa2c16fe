"""Names pulses that the caller has already cut out."""

from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from emitscope.analysis.analyzer import WINDOWS_PER_BOX, Analyzer
from emitscope.analysis.framing import FRAME_SAMPLES
from emitscope.dsp.features import CUT_OUT_CONTEXT, cut_out_windows
from emitscope.dsp.zoom import WINDOW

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
    groups = [cut_out_windows(pulse, WINDOWS_PER_BOX) for pulse in pulses]
    return softmax(analyzer.networks.name(groups, [CUT_OUT_CONTEXT] * len(groups)), axis=1)


def _middle(samples: np.ndarray, most: int) -> np.ndarray:
    return samples[max(len(samples) - most, 0) // 2 :][:most]
