"""The networks, checked against the preprocessing that feeds them."""

from collections.abc import Sequence

import numpy as np
from scipy.special import log_softmax

from emitscope.analysis.framing import TILE_SAMPLES
from emitscope.analysis.identify import paper_classifier
from emitscope.analysis.identify.identifier import Identifier
from emitscope.analysis.model import DEFAULT_CLASSIFIER, Model, ModelChoice
from emitscope.analysis.records import DetectorView
from emitscope.dsp import features, image
from emitscope.dsp.arrays import Array
from emitscope.dsp.zoom import WINDOW, narrowed, strongest_windows, zoom
from emitscope_engines.device import Device
from emitscope_engines.engine import EngineError

WINDOWS_PER_BOX = 4
DETECTOR_WEIGHT, CLASSIFIER_WEIGHT = 0.7, 0.7
"""The two see the same signal, so neither's log-probabilities count in full."""
BRIEF_COLUMNS, BRIEF_WEIGHT = (2, 8), 0.2
"""The detector sees little of what goes on within a burst this short."""
LEAST_PROBABILITY = 3e-3
MAX_WINDOWS = 64
"""In one run of the classifier."""
DETECTOR_SHAPES = {
    "planes": [[1, 2, image.ROWS, columns] for columns in (image.COLUMN_MULTIPLE, *[TILE_SAMPLES // image.ROWS] * 2)]
}
CLASSIFIER_SHAPES = {
    name: [[count, *shape] for count in (1, 8, MAX_WINDOWS)]
    for name, shape in {
        "planes": (8, features.STFT_BINS, WINDOW // features.HOP),
        "traces": (8, WINDOW),
        "spectra": (4, WINDOW),
        "context": (4,),
        "matches": (features.SCORES,),
    }.items()
}


class Networks:
    def __init__(self, device: Device, model: ModelChoice = None) -> None:
        chosen = Model.of(model)
        detector_folder, classifier_folder = chosen.folders()
        self._device = device
        self._paper = None if chosen.classifier == DEFAULT_CLASSIFIER else chosen.classifier
        self.detector = device.open("detector", detector_folder)
        self._classifier = device.open(self._paper or "classifier", classifier_folder)
        self.paper_chosen = self._paper is not None
        self.labels, self.classifier_labels = tuple(self.detector.card.labels), tuple(self._classifier.card.labels)
        if self.classifier_labels != self.labels and not self._paper:
            raise EngineError("the model's detector and classifier have different labels; train them together")
        self.taught = np.arange(len(self.labels)) > self.labels.index("unknown")
        """Which of `labels` are the user's own."""
        self.identifier = Identifier(device, detector_folder)
        self._repeats = self._classifier.card.settings.get("repeats", 0)
        for name, engine, settings in (
            ("detector", self.detector, image.SETTINGS),
            (
                "classifier",
                self._classifier,
                paper_classifier.settings(self._repeats) if self._paper else features.SETTINGS,
            ),
        ):
            if engine.card.settings != settings:
                raise EngineError(
                    f"the {name} was trained with the preprocessing {engine.card.settings}, "
                    f"but this version makes {settings}; train it again"
                )

    def detect(self, frame: image.TileImage) -> np.ndarray:
        """One frame's cells: (fields, labels, rows, columns)."""
        return self.detector.run({"planes": frame.planes[None]})[0]

    def view_opinion(self, views: Sequence[DetectorView]) -> np.ndarray:
        """Log-probabilities of `labels`. The detector sees what is slow and wide, the classifier what is fast."""
        zooms = [zoom(view.means, view.box) for view in views]
        groups = [strongest_windows(zoomed.sequence, WINDOWS_PER_BOX) for zoomed in zooms]
        named = self.classify(groups, [features.zoom_context(zoomed) for zoomed in zooms])
        if self._paper:
            named = paper_classifier.votes(named, self.classifier_labels, self.labels, groups)
        by_detector = np.log(np.array([view.probabilities for view in views]) + LEAST_PROBABILITY)
        weights = np.interp(
            [[view.box.stop - view.box.start] for view in views], BRIEF_COLUMNS, [BRIEF_WEIGHT, DETECTOR_WEIGHT]
        )
        return log_softmax(weights * by_detector + CLASSIFIER_WEIGHT * named, axis=1)

    def pulse_opinion(self, pulses: Sequence[np.ndarray]) -> np.ndarray:
        """Log-probabilities of `labels`, from the classifier alone."""
        groups = [features.cut_out_windows(narrowed(pulse), WINDOWS_PER_BOX) for pulse in pulses]
        named = self.classify(groups, [features.CUT_OUT_CONTEXT] * len(groups))
        if self._paper:
            named = paper_classifier.votes(named, self.classifier_labels, self.labels, groups)
        return log_softmax(named, axis=1)

    def classify(self, groups: Sequence[np.ndarray], contexts: Sequence[Sequence[float]]) -> np.ndarray:
        """Log-probabilities, (groups, classifier's labels), averaged over each group of windows."""
        if self._paper:
            groups = [paper_classifier.stretched(group) for group in groups]
        counts = np.array([len(group) for group in groups])
        windows, repeated = np.concatenate(groups), np.repeat(contexts, counts, axis=0)
        batches = (slice(first, first + MAX_WINDOWS) for first in range(0, len(windows), MAX_WINDOWS))
        logits = [self._classifier.run(self._inputs(windows[batch], repeated[batch])) for batch in batches]
        return (
            np.add.reduceat(log_softmax(np.concatenate(logits), axis=1), np.cumsum(counts) - counts) / counts[:, None]
        )

    def _inputs(self, windows: Array, contexts: np.ndarray) -> dict[str, Array]:
        if len(windows) == MAX_WINDOWS:  # each other count would need FFT plans of its own on a GPU, for little work
            windows = self._device.place(windows)
        if self._paper:
            return paper_classifier.inputs(self._repeats, windows)
        return features.window_features(windows, contexts)
