"""Scores, and their 95% intervals."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammaincinv

NOTHING = "(none)"
"""In a confusion matrix: the answer for what was missed, and the truth behind a false detection."""
TAILS = (0.025, 0.975)
Z_95 = 1.96
"""In standard deviations: half of a 95% interval."""
RESAMPLES = 400
CONFIDENCE_BINS = 10


class Figure(NamedTuple):
    value: float
    low: float
    high: float

    def text(self, gap: str = " ") -> str:
        return f"{self.value:.3f}{gap}({self.low:.3f} to {self.high:.3f})"


class Bin(NamedTuple):
    """Answers of about the same confidence."""

    confidence: float
    right: float
    answers: int


@dataclass(frozen=True)
class Result:
    task: str
    snr_db: float | None
    count: int
    figures: dict[str, Figure]
    confusion: Counter[tuple[str, str]] = field(default_factory=Counter)
    """By truth and answer."""
    by_label: dict[str, Figure] = field(default_factory=dict)
    """The first figure, for each label alone."""
    reliability: dict[str, list[Bin]] = field(default_factory=dict)

    def to_dict(self) -> dict[str, Any]:
        confusion: dict[str, dict[str, int]] = {}
        for (truth, answer), count in sorted(self.confusion.items()):
            confusion.setdefault(truth, {})[answer] = count
        details = {
            "intervals": {name: [figure.low, figure.high] for name, figure in self.figures.items()},
            "by_label": {label: figure._asdict() for label, figure in self.by_label.items()},
            "confusion": confusion,
            "reliability": {name: [each._asdict() for each in bins] for name, bins in self.reliability.items()},
        }
        return (
            {"task": self.task, "snr_db": self.snr_db, "count": self.count}
            | {name: figure.value for name, figure in self.figures.items()}
            | {name: detail for name, detail in details.items() if detail}
        )


def confusion_table(confusion: Counter[tuple[str, str]]) -> tuple[list[str], list[str], np.ndarray]:
    """The truths, the answers, and the counts with a row for each truth. Labels that are both come first."""
    sides = [{pair[side] for pair in confusion} for side in (0, 1)]
    truths, answers = (
        sorted(side, key=lambda label: (label == NOTHING, label not in sides[0] & sides[1], label)) for side in sides
    )
    return truths, answers, np.array([[confusion[truth, answer] for answer in answers] for truth in truths])


def measured(**figures: Figure | None) -> dict[str, Figure]:
    """Without those that had nothing to count."""
    return {name: figure for name, figure in figures.items() if figure}


def proportion(hits: ArrayLike, trials: ArrayLike = 1) -> Figure | None:
    """Wilson's interval, for the hits and trials in each example. Trials that stand or fall together count for less."""
    hits, trials = np.broadcast_arrays(np.asarray(hits, float), np.asarray(trials, float))
    if not (total := float(trials.sum())):
        return None
    value = float(hits.sum()) / total
    variance = float(np.square(hits - value * trials).sum()) / total**2
    independent = min(total, value * (1 - value) / variance) if variance else total
    pull = Z_95**2 / independent
    reach = (pull * value * (1 - value) + pull**2 / 4) ** 0.5
    low, high = ((value + pull / 2 + side * reach) / (1 + pull) for side in (-1, 1))
    return Figure(value, min(max(low, 0.0), value), max(min(high, 1.0), value))


def event_rate(events: int, exposure: float) -> Figure:
    """The exact interval for a Poisson count."""
    low = float(gammaincinv(events, TAILS[0])) if events else 0.0
    return Figure(events / exposure, low / exposure, float(gammaincinv(events + 1, TAILS[1])) / exposure)


def bootstrapped(statistic: Callable[[np.ndarray], float], examples: int) -> Figure:
    """``statistic`` is given how many times each example counts."""
    generator = np.random.default_rng(0)
    draws = (np.bincount(generator.integers(0, examples, examples), minlength=examples) for _ in range(RESAMPLES))
    value = statistic(np.ones(examples))
    low, high = np.nanquantile([value, *map(statistic, draws)], TAILS).tolist()
    return Figure(value, min(low, value), max(high, value))


def mean(values: ArrayLike) -> Figure | None:
    array = np.asarray(values, float)
    return bootstrapped(lambda weights: float(np.average(array, weights=weights)), len(array)) if len(array) else None


def calibration_error(confidences: np.ndarray, right: np.ndarray, examples: np.ndarray) -> Figure | None:
    """The mean gap between confidence and accuracy, over bins. ``examples`` says which one gave each answer."""
    if not len(confidences):
        return None
    bins, (distinct, owners) = _bins(confidences), np.unique(examples, return_inverse=True)

    def error(weights: np.ndarray) -> float:
        return float(np.abs(np.bincount(bins, weights[owners] * (confidences - right))).sum() / weights[owners].sum())

    return bootstrapped(error, len(distinct))


def reliability(confidences: np.ndarray, right: np.ndarray) -> list[Bin]:
    bins = _bins(confidences)
    members = (bins == index for index in np.unique(bins))
    return [Bin(float(confidences[mask].mean()), float(right[mask].mean()), int(mask.sum())) for mask in members]


def _bins(confidences: np.ndarray) -> np.ndarray:
    return np.minimum((confidences * CONFIDENCE_BINS).astype(int), CONFIDENCE_BINS - 1)
