"""Precision, recall, F1 and mean average precision over many examples."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from emitscope.records import Detection
from emitscope_tools.evaluation.figures import NOTHING, Figure, bootstrapped, calibration_error, measured, proportion
from emitscope_tools.evaluation.matching import Target, matches

_PLANTED = np.dtype([("example", int), ("label", object)])
_REPORTED = np.dtype([*_PLANTED.descr, ("confidence", float), ("right", bool)])


class Tally:
    def __init__(self) -> None:
        self.examples = 0
        self.confusion: Counter[tuple[str, str]] = Counter()
        self._planted: list[tuple[int, str]] = []
        self._reported: list[tuple[int, str, float, bool]] = []

    def add(self, targets: Sequence[Target], detections: Sequence[Detection], sample_rate: float) -> dict[int, int]:
        """Count one frame or recording. Returns the detection of each target that is found and named, by index."""
        found = matches(targets, detections, sample_rate)
        truths = {other: targets[index].label for index, other in found.items()}
        for other, detection in enumerate(detections):
            self.confusion[truths.get(other, NOTHING), detection.label] += 1
            right = truths.get(other) == detection.label
            self._reported.append((self.examples, detection.label, detection.confidence, right))
        self.confusion.update((target.label, NOTHING) for index, target in enumerate(targets) if index not in found)
        self._planted += [(self.examples, target.label) for target in targets]
        self.examples += 1
        return {index: other for index, other in found.items() if targets[index].label == detections[other].label}

    @property
    def reported(self) -> np.ndarray:
        """Each detection's example, label, confidence and whether it is right; the most confident first."""
        reported = np.array(self._reported, _REPORTED)
        return reported[np.argsort(-reported["confidence"], kind="stable")]

    def figures(self) -> dict[str, Figure]:
        planted, reported = np.array(self._planted, _PLANTED), self.reported
        right, wanted, given = self._counts(planted, reported)
        return measured(
            f1=proportion(right, (wanted + given) / 2),
            precision=proportion(right, given),
            recall=proportion(right, wanted),
            map=self._mean_average_precision(),
            calibration_error=calibration_error(reported["confidence"], reported["right"], reported["example"]),
        )

    def f1_by_label(self) -> dict[str, Figure]:
        counts = {label: self._counts(*own) for label, own in self._by_label().items()}
        return measured(
            **{label: proportion(right, (wanted + given) / 2) for label, (right, wanted, given) in counts.items()}
        )

    def _by_label(self) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        planted, reported = np.array(self._planted, _PLANTED), self.reported
        return {
            label: (planted[planted["label"] == label], reported[reported["label"] == label])
            for label in sorted(set(planted["label"]))
        }

    def _counts(self, planted: np.ndarray, reported: np.ndarray) -> list[np.ndarray]:
        """In each example: right detections, targets, and all detections."""
        groups = (reported[reported["right"]], planted, reported)
        return [np.bincount(group["example"], minlength=self.examples) for group in groups]

    def _mean_average_precision(self) -> Figure | None:
        labels = self._by_label().values()

        def statistic(weights: np.ndarray) -> float:
            precisions = [
                _average_precision(reported["right"], weights[reported["example"]]) / wanted
                for planted, reported in labels
                if (wanted := weights[planted["example"]].sum())
            ]
            return float(np.mean(precisions)) if precisions else np.nan

        return bootstrapped(statistic, self.examples) if labels else None


def _average_precision(right: np.ndarray, weights: np.ndarray) -> float:
    """The area under the precision-recall curve's upper envelope, times the number of targets."""
    precision = np.cumsum(weights * right) / np.maximum(np.cumsum(weights), 1)
    return float((np.maximum.accumulate(precision[::-1])[::-1] * weights * right).sum())
