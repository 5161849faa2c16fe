"""What an emission, or an emitter, looks like: running estimates over its detections, in constant memory."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

MEMORY = 0.98
"""Of its weight, what the past keeps at each detection."""
FINGERPRINTS = {"period_s": 0.1, "pulse_width_s": 0.25, "symbol_rate_hz": 0.1}
"""Parameters that tell emitters apart, and how far two readings of one may differ."""
MOST_SUPPORT = 8
OUTVOTES = 1.2
"""A new label needs this many times the votes of the present one, so that a close vote does not flicker."""
LASTING_FLAGS = ("clipped", "past_band_edge")
FLAGS = (*LASTING_FLAGS, "snr_is_lower_bound")
"""Parameters that are there only while they are true."""
CARRIERS = frozenset({"cw", "pulse"})


@dataclass(slots=True)
class Profile:
    label: str = ""
    confidence: float = 0.0
    low_hz: float = 0.0
    high_hz: float = 0.0
    snr_db: float = 0.0
    params: dict[str, Any] = field(default_factory=dict)
    votes: dict[str, float] = field(default_factory=dict)
    support: dict[str, int] = field(default_factory=dict)
    """For each fingerprint, the readings that agree with it, less those that do not."""
    weight: float = 0.0

    @property
    def centre_hz(self) -> float:
        return (self.low_hz + self.high_hz) / 2

    @property
    def width_hz(self) -> float:
        return self.high_hz - self.low_hz

    def add(
        self,
        label: str,
        confidence: float,
        band_hz: tuple[float, float],
        snr_db: float,
        params: Mapping[str, Any],
        weight: float,
        detections: int = 1,
    ) -> None:
        self.weight = self.weight * MEMORY**detections + weight
        fraction = weight / self.weight
        self.confidence += fraction * (confidence - self.confidence)
        self.snr_db += fraction * (snr_db - self.snr_db)
        before = self.label
        self._vote(label, fraction)
        if same_waveform(label, self.label):  # what is misnamed is mismeasured too
            fraction = fraction if same_waveform(before, self.label) else 1.0
            self.low_hz += fraction * (band_hz[0] - self.low_hz)
            self.high_hz += fraction * (band_hz[1] - self.high_hz)
            known = self.params
            for name in FLAGS:
                known.pop(name, None)
            for name, value in params.items():
                if name in FINGERPRINTS:
                    self._refine(name, value)
                elif isinstance(value, float) and name in known:
                    known[name] = (
                        max(known[name], value)
                        if name == "peak_dbfs"
                        else known[name] + fraction * (value - known[name])
                    )
                elif name != "duty":  # which comes from the time on, over more than these detections
                    known[name] = value

    def relabel(self, label: str) -> None:
        if not same_waveform(label, self.label):
            self.params, self.support = {}, {}
        self.label = label

    def conflicts(self, params: Mapping[str, Any]) -> list[str]:
        """The fingerprints that both have, and that differ."""
        return [
            name
            for name in FINGERPRINTS
            if name in params and name in self.params and not _agree(name, params[name], self.params[name])
        ]

    def _vote(self, label: str, fraction: float) -> None:
        votes = self.votes
        for known in votes:
            votes[known] *= 1 - fraction
        votes[label] = votes.get(label, 0.0) + fraction
        if votes[label] > OUTVOTES * votes.get(self.label, 0.0):
            self.relabel(label)

    def _refine(self, name: str, value: float) -> None:
        """A fingerprint is the mean of the majority, since a wrong reading is far out: twice the period, say."""
        known = self.params.get(name)
        if known is None:
            self.params[name], self.support[name] = value, 1
        elif _agree(name, value, known):
            self.support[name] = min(self.support[name] + 1, MOST_SUPPORT)
            self.params[name] = known + (value - known) / self.support[name]
        elif self.support[name] > 1:
            self.support[name] -= 1
        else:
            self.params[name] = value


def same_waveform(label: str, other: str) -> bool:
    """One pulse of a train is called ``cw``."""
    return label == other or (label in CARRIERS and other in CARRIERS)


def _agree(name: str, value: float, other: float) -> bool:
    return abs(value - other) <= FINGERPRINTS[name] * max(value, other)
