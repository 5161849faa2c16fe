"""The two networks, checked against the preprocessing that feeds them."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy.special import log_softmax

from emitscope.analysis.framing import FRAME_SAMPLES
from emitscope.dsp import features, image
from emitscope.dsp.arrays import Array
from emitscope.dsp.zoom import WINDOW
from emitscope_engines.device import Device
from emitscope_engines.engine import EngineError

MAX_WINDOWS = 64
"""In one run of the classifier."""
DETECTOR_SHAPES = {
    "planes": [[1, 2, image.ROWS, columns] for columns in (image.COLUMN_MULTIPLE, *[FRAME_SAMPLES // image.ROWS] * 2)]
}
CLASSIFIER_SHAPES = {
    name: [[count, *shape] for count in (1, 8, MAX_WINDOWS)]
    for name, shape in {
        "planes": (8, features.BINS, WINDOW // features.HOP),
        "traces": (8, WINDOW),
        "spectra": (4, WINDOW),
        "context": (4,),
    }.items()
}


class Networks:
    def __init__(self, device: Device, model: Path | None = None) -> None:
        self._device = device
        self._detector, self._classifier = device.open("detector", model), device.open("classifier", model)
        self.labels = tuple(self._detector.card.labels)
        if self._classifier.card.labels != self._detector.card.labels:
            raise EngineError("the model's detector and classifier have different labels; train them together")
        for name, engine, settings in (
            ("detector", self._detector, image.SETTINGS),
            ("classifier", self._classifier, features.SETTINGS),
        ):
            if engine.card.settings != settings:
                raise EngineError(
                    f"the {name} was trained with the preprocessing {engine.card.settings}, "
                    f"but this version makes {settings}; train it again"
                )

    def detect(self, planes: Array) -> np.ndarray:
        """One frame's cells: (fields, labels, rows, columns)."""
        return self._detector.run({"planes": planes[None]})[0]

    def name(self, groups: Sequence[np.ndarray], contexts: Sequence[Sequence[float]]) -> np.ndarray:
        """Log-probabilities, (groups, labels), averaged over each group of windows."""
        counts = np.array([len(group) for group in groups])
        windows, repeated = self._device.place(np.concatenate(groups)), np.repeat(contexts, counts, axis=0)
        batches = (slice(first, first + MAX_WINDOWS) for first in range(0, len(windows), MAX_WINDOWS))
        logits = [self._classifier.run(features.window_features(windows[batch], repeated[batch])) for batch in batches]
        return (
            np.add.reduceat(log_softmax(np.concatenate(logits), axis=1), np.cumsum(counts) - counts) / counts[:, None]
        )
