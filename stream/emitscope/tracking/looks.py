"""The looks that an emission has had: when it needs another, and what they say together."""

from collections import deque
from typing import Any

import numpy as np

from emitscope.analysis.identify.naming import ENOUGH_SAMPLES, Look
from emitscope.analysis.measure.excerpts import joined
from emitscope.tracking.parts import Part
from emitscope.waveforms import VOICE_CARRIER_LABELS

KEPT_LOOKS = 8
FEWEST_LOOKS, SETTLED_PROBABILITY = 2, 0.9
"""An emission is looked at in each frame until it has had these and `ENOUGH_SAMPLES`, or `KEPT_LOOKS`."""
AMPLE_SAMPLES, CERTAIN_PROBABILITY = 4 * ENOUGH_SAMPLES, 0.98
"""One look is enough if it had these and measured something, or if it found a symbol rate."""
LOOK_INTERVAL_S = 2.0
"""In the stream's own time."""
CHANGED_WIDTH, CHANGED_LEVEL = 1.6, 4.0
"""A part that differs by these ratios from all that have been looked at needs a look of its own."""
SPOKEN_FRACTION = 0.08
"""A carrier that is modulated for this fraction of its time is a call with pauses."""
LOOK_INTERVAL_PARTS = 4
"""Where frames are long, a named emission is still looked at only once in this many."""
_OTHER, _BARE, _SIGNALLING = range(3)
_KINDS = {"cw": _BARE, "fsk2": _SIGNALLING, "fm_sin": _SIGNALLING}
"""An FM call's pauses are a bare carrier, or one with only a sub-audible tone or code (CTCSS or DCS)."""


class Looks:
    def __init__(self, look: Look, labels: tuple[str, ...]) -> None:
        self.current = look
        """That of the latest part."""
        self.embedding: bytes | None = None
        self._embedded_rank = False, 0
        self._taken = deque[tuple[Look, Part]](maxlen=KEPT_LOOKS)
        self._labels = labels
        self._evidence = np.zeros((3, len(labels)))
        self._weights, self._widths = [0.0] * 3, [0.0] * 3
        """Sums for each kind of look: of log-probabilities, of the parts' weights, and of their widths."""
        self._count, self._parameters, self._measured = 0, dict[str, Any](), ("", 0)
        """The looks so far; and the parameters, with the label and the count at which they were measured."""

    def add(self, look: Look, part: Part, weight: float) -> None:
        """``look`` is the part's own, or the one that is `like` it."""
        if not any(look is taken for taken, _ in self._taken):
            self._taken.append((look, part))
            self._count += 1
            rank = look.label != "cw", look.samples.bit_length()  # a pause, or a glimpse, tells less
            if look.embedding and rank >= self._embedded_rank:
                self.embedding, self._embedded_rank = look.embedding, rank
        self.current, kind = look, _KINDS.get(look.label, _OTHER)
        self._evidence[kind] += weight * look.log_probabilities
        self._weights[kind] += weight
        self._widths[kind] += weight * part.width

    def like(self, part: Part) -> Look | None:
        """The latest that was taken at about that width and level, as a voice returns to."""
        for look, seen in reversed(self._taken):
            same_width = 1 / CHANGED_WIDTH < part.width / seen.width < CHANGED_WIDTH
            if same_width and 1 / CHANGED_LEVEL < part.snr / seen.snr < CHANGED_LEVEL:
                return look
        return None

    def is_due(self, part: Part, label: str, probability: float, rate_hz: float) -> bool:
        """For a part of an emission that has that label so far."""
        latest, seen = self._taken[-1]
        keyed = label == "pulse" and len(self._taken) > FEWEST_LOOKS  # its narrow band gives few samples
        enough = label == "cw" or keyed or sum(look.samples for look, _ in self._taken) >= ENOUGH_SAMPLES
        clocked = "symbol_rate" in latest.parameters and latest.samples >= ENOUGH_SAMPLES
        ample = clocked or (latest.samples >= AMPLE_SAMPLES and len(latest.parameters) > 0)
        named = (
            len(self._taken) == KEPT_LOOKS
            or (enough and len(self._taken) >= FEWEST_LOOKS and probability > SETTLED_PROBABILITY)
            or (ample and probability > CERTAIN_PROBABILITY)
        )
        stale = part.stop - seen.stop > max(LOOK_INTERVAL_S * rate_hz, LOOK_INTERVAL_PARTS * part.duration)
        return not named or stale or self.like(part) is None

    def probabilities(self) -> dict[str, float]:
        """A call is named by its speech alone."""
        evidence, weight = self._evidence[_OTHER], self._weights[_OTHER]
        if weight != (total := sum(self._weights)) and not self._is_spoken():
            evidence, weight = self._evidence.sum(axis=0), total
        odds = np.exp(evidence / weight)
        return dict(zip(self._labels, (odds / odds.sum()).tolist(), strict=True))

    def parameters(self, label: str, final: bool = False) -> dict[str, Any]:
        """The median of what the looks with that label measured.

        The brief ones are measured as one: each time that they have doubled, and in the end.
        """
        measured_label, count = self._measured
        waits = self.current.excerpt and not final and self._count < min(2 * count, count + KEPT_LOOKS // 2)
        if label != measured_label or (self._count > count and not waits):
            looks = [look for look, _ in self._taken if look.label == label]
            looks = looks or [look for look, _ in self._taken if look.label == "cw"]
            found = [look.parameters for look in looks if not look.excerpt]
            if excerpts := [look.excerpt for look in looks if look.excerpt]:
                found += [joined(excerpts).measured(label)] * len(excerpts)
            self._parameters, self._measured = _medians(found), (label, self._count)
        return self._parameters

    def _is_spoken(self) -> bool:
        other, bare, signalling = self._weights
        label = self._labels[self._evidence[_OTHER].argmax()]
        if other <= SPOKEN_FRACTION * (bare + signalling) or label not in VOICE_CARRIER_LABELS:
            return False
        narrower = CHANGED_WIDTH * self._widths[_SIGNALLING] * other < self._widths[_OTHER] * signalling
        return signalling < other or (label == "fm" and narrower)


def _medians(found: list[dict[str, Any]]) -> dict[str, Any]:
    parameters: dict[str, Any] = {}
    for name in {name for each in found for name in each}:
        values = [each[name] for each in found if name in each]
        if name == "tones":
            parameters[name] = max(reversed(values), key=len)
        elif 3 * len(values) >= len(found):  # a stretch of irregular data can look regular by chance
            parameters[name] = sorted(values)[len(values) // 2]
    return parameters
