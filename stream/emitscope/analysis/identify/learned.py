"""Names emissions after a few corrected examples, by a kernel density ratio. Nothing is trained.

A score is a log-likelihood ratio, in nats: that an emission is of an example's kind, against its being any other.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain, islice, zip_longest

import numpy as np

from emitscope.analysis.identify.examples import DENSITY_STEPS, DIRECTION_STEPS, EXAMPLE, MEASURES, example_of
from emitscope.records import Detection
from emitscope_engines.engine import EMBEDDING_CONCENTRATION

FEWEST_EXAMPLES, MOST_EXAMPLES = 5, 40
"""Of one label. Fewer do not show how much it varies, and more only slow each match."""
LEAST_MATCH_SCORE = 2.0
"""About 1 in 200 other emissions score more against a loose family."""
LEAST_FRACTION, MARGIN = 0.45, 5.5
"""Of what an example usually scores against the rest, a match needs that fraction, and may fall short by that margin.
So the more alike the examples are, the closer a match must be."""
DENSITY_WEIGHT = 0.75
"""Below 1, or any two novel waveforms would match for being novel."""
SAME_LABEL_SCORE, FAINT_SCORE, UNMEASURED_SCORE = 1.0, 2.0, -0.5
"""The model names both alike; that and a period are all there is to go by; only one has some rate or timing."""
MISREAD_PROBABILITY = 0.05
"""Of a measurement. It bounds what one that disagrees can cost."""
_ERRORS, _USUAL_SPREADS = np.array(list(MEASURES.values()), np.float32).T
_PERIOD = list(MEASURES).index("period")
_TIMING = [list(MEASURES).index(name) for name in ("symbol_rate", "period", "pulse_width")]


class LearnedLabel:
    def __init__(self, emitters: Sequence[Sequence[bytes]]) -> None:
        """From each corrected emitter's examples. The emitters count equally, however many each has."""
        numbered = ([(number, example) for example in own] for number, own in enumerate(emitters))
        owners, examples = zip(*islice(filter(None, chain(*zip_longest(*numbered))), MOST_EXAMPLES), strict=True)
        self.is_ready = len(examples) >= FEWEST_EXAMPLES
        self._examples = _unpacked(examples)
        self._directions = self._examples["direction"].T * np.float32(1 / DIRECTION_STEPS**2)
        weights = 1 / np.bincount(owners)[list(owners)]
        self._weights = weights / weights.sum()
        self._spreads = np.hypot(_ERRORS, [self._spread(logs) for logs in self._examples["log_measures"].T])
        self._least_score = LEAST_MATCH_SCORE
        if self.is_ready:
            others = self._weights * (1 - np.eye(len(examples)))
            left_out = (self._ratios(self._examples) * others).sum(axis=1) / others.sum(axis=1)
            usual = float(np.quantile(_log(left_out), 0.25))
            self._least_score = max(LEAST_MATCH_SCORE, LEAST_FRACTION * usual, usual - MARGIN)

    def scores(self, examples: np.ndarray) -> np.ndarray:
        """Minus infinity for those that do not match."""
        scores = _log(self._ratios(examples) @ self._weights)
        return np.where(scores > self._least_score, scores, -np.inf)

    def _spread(self, logs: np.ndarray) -> float:
        """The median difference between two examples, which one misreading does not move."""
        first, second = np.triu_indices(len(logs), 1)
        differences, weights = np.abs(logs[first] - logs[second]), self._weights[first] * self._weights[second]
        if not (known := np.isfinite(differences)).any():
            return 0.0 if len(logs) == 1 else np.inf
        return float(np.quantile(differences[known], 0.5, weights=weights[known], method="inverted_cdf"))

    def _ratios(self, examples: np.ndarray) -> np.ndarray:
        """Likelihood ratios: (examples, its own)."""
        own = self._examples
        differences = examples["log_measures"][:, None] - own["log_measures"]
        same_label = examples["label"][:, None] == own["label"]
        by_waveform = np.where(
            examples["direction"].any(axis=1, keepdims=True) & own["direction"].any(axis=1),
            EMBEDDING_CONCENTRATION * (examples["direction"] @ self._directions - 1)
            - DENSITY_WEIGHT / DENSITY_STEPS * examples["log_density"][:, None],
            np.where(same_label & np.isfinite(differences[..., _PERIOD]), FAINT_SCORE, -np.inf),
        )
        telling = self._spreads < _USUAL_SPREADS  # a measure that varies as much as anything's says nothing
        spreads = self._spreads[telling]
        peaks = (1 - MISREAD_PROBABILITY) * _USUAL_SPREADS[telling] / spreads
        student = (1 + (differences[..., telling] / spreads) ** 2 / 3) ** -2  # with three degrees of freedom
        by_measures = np.nansum(np.log(peaks * student + MISREAD_PROBABILITY), axis=2)
        unmeasured = np.isnan(examples["log_measures"][:, None, _TIMING]) != np.isnan(own["log_measures"][:, _TIMING])
        return np.exp(by_waveform + by_measures + SAME_LABEL_SCORE * same_label + UNMEASURED_SCORE * unmeasured.sum(2))


class LearnedLabels:
    """False while it can name nothing."""

    def __init__(self, corrected: Iterable[tuple[str, Sequence[bytes]]]) -> None:
        """From each corrected emitter's label and examples."""
        by_label = defaultdict(list)
        for label, examples in corrected:
            by_label[label].append(examples)
        self._learned = {label: LearnedLabel(emitters) for label, emitters in by_label.items() if any(emitters)}
        self.labels = tuple(label for label, learned in self._learned.items() if learned.is_ready)

    def __bool__(self) -> bool:
        return bool(self.labels)

    def names(self, examples: Sequence[bytes]) -> list[str]:
        """Empty where none matches. A label with too few examples names nothing, but keeps others from its like."""
        if not (self and examples):
            return [""] * len(examples)
        unpacked = _unpacked(examples)
        scores = [
            np.full(len(examples), LEAST_MATCH_SCORE),
            *(each.scores(unpacked) for each in self._learned.values()),
        ]
        labels = ["", *(label if each.is_ready else "" for label, each in self._learned.items())]
        return [labels[best] for best in np.argmax(scores, axis=0)]

    def renamed(self, detection: Detection) -> Detection:
        """For a whole emission, whose embedding has then served its purpose."""
        label = self and (example := example_of(detection)) and self.names([example])[0]
        return replace(detection, label=label or detection.label, embedding=None)


def _unpacked(examples: Sequence[bytes]) -> np.ndarray:
    return np.frombuffer(b"".join(examples), EXAMPLE)


def _log(ratios: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(ratios, np.finfo(np.float32).tiny))
