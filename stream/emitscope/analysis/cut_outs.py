"""Names pulses that the caller has already cut out."""

from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from emitscope.analysis.analyzer import WINDOWS_PER_BOX, Analyzer
from emitscope.analysis.framing import FRAME_SAMPLES
from emitscope.dsp.features import CUT_OUT_CONTEXT, cut_out_windows
from emitscope.dsp.zoom import WINDOW, narrowed

PULSES_AT_ONCE = 256


def label_shares(analyzer: Analyzer, pulses: Sequence[np.ndarray]) -> np.ndarray:
    """The chance of each of the classifier's labels: (pulses, labels)."""
    networks = analyzer.networks
    shares = np.empty((len(pulses), len(networks.classifier_labels)))
    for first in range(0, len(pulses), PULSES_AT_ONCE):
        windows = {}
        for index, pulse in enumerate(pulses[first : first + PULSES_AT_ONCE], first):
            middle = pulse[max(len(pulse) - FRAME_SAMPLES, 0) // 2 :][:FRAME_SAMPLES]
            narrow = narrowed(middle)
            # What the classifier's windows cannot cover may have a slow pattern, which only the detector sees.
            too_long = len(narrow) > WINDOWS_PER_BOX * WINDOW and networks.classifier_labels == networks.labels
            if too_long and (pieces := analyzer.analyze(middle)):
                strongest = max(pieces, key=lambda piece: piece.power * (piece.stop - piece.start))
                shares[index] = list(strongest.shares.values())
            else:
                windows[index] = cut_out_windows(narrow, WINDOWS_PER_BOX)
        if windows:
            named = networks.classify(list(windows.values()), [CUT_OUT_CONTEXT] * len(windows))
            shares[list(windows)] = softmax(named, axis=1)
    return shares
