"""The `pulses` task: short cut-out pulses of six kinds."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from emitscope.records import Classification
from emitscope_tools.evaluation import EVALUATION_STREAM
from emitscope_tools.evaluation.figures import Result, calibration_error, measured, proportion
from emitscope_tools.evaluation.generators.pulses import PULSE_LABELS, task_pulse
from emitscope_tools.simulator.draws import Draw

Classify = Callable[[list[np.ndarray], Sequence[str]], list[Classification]]
"""From pulses and the labels to choose among."""
PULSES_A_ROUND = 1024


class Answers(NamedTuple):
    truths: np.ndarray
    labels: np.ndarray
    confidences: np.ndarray

    @property
    def right(self) -> np.ndarray:
        return self.truths == self.labels


def answers(classify: Classify, snrs_db: Sequence[float], seed: int) -> Answers:
    """For one pulse at each of those SNRs, the labels taking turns."""
    draw = Draw(EVALUATION_STREAM, seed)
    truths = [PULSE_LABELS[index % len(PULSE_LABELS)] for index in range(len(snrs_db))]
    given: list[Classification] = []
    for first in range(0, len(truths), PULSES_A_ROUND):
        indices = range(first, min(first + PULSES_A_ROUND, len(truths)))
        given += classify([task_pulse(draw, truths[index], snrs_db[index]) for index in indices], PULSE_LABELS)
    labels, confidences = [answer.label for answer in given], [answer.confidence for answer in given]
    return Answers(np.array(truths), np.array(labels), np.array(confidences))


def score(classify: Classify, snr_db: float, count: int, seed: int = 0) -> Result:
    given = answers(classify, [snr_db] * count, seed)
    figures = measured(
        accuracy=proportion(given.right),
        calibration_error=calibration_error(given.confidences, given.right, np.arange(count)),
    )
    confusion = Counter(zip(given.truths.tolist(), given.labels.tolist(), strict=True))
    by_label = measured(**{label: proportion(given.right[given.truths == label]) for label in PULSE_LABELS})
    return Result("pulses", snr_db, count, figures, confusion, by_label)
