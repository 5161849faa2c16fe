"""Names pulses that the caller has already cut out."""

from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from emitscope.analysis.analyzer import Analyzer
from emitscope.analysis.framing import TILE_SAMPLES
from emitscope.analysis.networks import WINDOWS_PER_BOX
from emitscope.dsp.features import CUT_OUT_CONTEXT, cut_out_windows
from emitscope.dsp.zoom import WINDOW, narrowed

PULSES_AT_ONCE = 256
LONGEST_PULSE = 4096
"""In samples. A longer one is analysed as a frame is."""


def label_probabilities(analyzer: Analyzer, pulses: Sequence[np.ndarray]) -> np.ndarray:
    """``(pulses, labels)``, for `known_labels`."""
    networks, labels = analyzer.networks, known_labels(analyzer)
    from_classifier = np.equal.outer(networks.classifier_labels, labels)
    probabilities = np.empty((len(pulses), len(labels)))
    for first in range(0, len(pulses), PULSES_AT_ONCE):
        windows = {}
        for index, pulse in enumerate(pulses[first : first + PULSES_AT_ONCE], first):
            middle = pulse[max(len(pulse) - TILE_SAMPLES, 0) // 2 :][:TILE_SAMPLES]
            narrow = narrowed(middle)
            # What the classifier's windows cannot cover may have a slow pattern, or enough symbols to tell more by.
            long = len(narrow) > WINDOWS_PER_BOX * WINDOW or len(middle) > LONGEST_PULSE
            if long and labels == analyzer.namer.labels and (signals := analyzer.signals(middle)):
                (look,) = analyzer.namer.look([max(signals, key=lambda signal: signal.energy)])
                probabilities[index] = np.exp(look.log_probabilities)
            else:
                windows[index] = cut_out_windows(narrow, WINDOWS_PER_BOX)
        if windows:
            named = networks.classify(list(windows.values()), [CUT_OUT_CONTEXT] * len(windows))
            probabilities[list(windows)] = softmax(named, axis=1) @ from_classifier
    return probabilities


def known_labels(analyzer: Analyzer) -> tuple[str, ...]:
    """A paper's classifier knows only its own."""
    networks = analyzer.networks
    return analyzer.namer.labels if networks.classifier_labels == networks.labels else networks.classifier_labels
