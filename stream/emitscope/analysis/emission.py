"""One emission, summed over its pieces in constant memory."""

import math
from collections import Counter
from dataclasses import replace
from typing import Any

from emitscope.analysis.framing import Span
from emitscope.analysis.pieces import LINE_LABELS, TIME_POWERS, Piece
from emitscope.analysis.review import MANY_TONES
from emitscope.analysis.traits import SWEEP_LABELS
from emitscope.records import Detection

ROAMING_LABELS = SWEEP_LABELS | {"hop"}
"""One piece of these may cover only a part of the band."""
CARRIER_LABELS = LINE_LABELS | {"bpsk", "qpsk"}
UNITS = {1: "_s", -1: "_hz", 0: ""}
SWEEP_DRIFT = 0.01
"""In cycles per sample: a carrier that moves this far, always the same way, is a sweep."""


class Emission:
    """Pieces given to it count their times from the stream's first sample."""

    def __init__(self, number: int, piece: Piece) -> None:
        self.number = number
        self.start, self.stop, self.last = piece.start, piece.stop, piece
        self.longest_gap = 0.0
        self.unseen = 0
        """Samples lost or shed since its last piece, which are no silence."""
        self.is_train = False
        """It was joined from separate, whole bursts."""
        self._low, self._high = piece.low, piece.high
        self._drift = self._wander = 0.0
        """The sum of its carrier's steps from piece to piece, with their signs and without."""
        self._votes: dict[str, float] = {}
        self._sums: dict[str, float] = {}
        self._weights: dict[str, float] = {}
        self._tones: tuple[tuple[int, int], list[float]] = (0, 0), []
        """The fullest list, from the longest piece that gave one."""
        self.add(piece)

    @property
    def shares(self) -> dict[str, float]:
        votes = Counter(self._votes)
        if self.is_train:
            votes["pulse"] += votes.pop("cw", 0)
        elif abs(self._drift) > max(SWEEP_DRIFT, 0.9 * self._wander):
            votes["lfm"] += votes.pop("cw", 0)
        total = sum(votes.values())
        return {label: vote / total for label, vote in votes.items()}

    @property
    def label(self) -> str:
        shares = self.shares
        return max(shares, key=shares.__getitem__)

    def spans(self, piece: Piece) -> bool:
        """Whether the piece lies in, or just beside, all the band that this has reached."""
        margin = (self._high - self._low) / 4
        return self._low - margin < piece.carrier < self._high + margin

    def add(self, piece: Piece) -> None:
        weight = max(piece.stop - max(piece.start, self.stop) if self._votes else piece.stop - piece.start, 1)
        for label, share in piece.shares.items():
            self._votes[label] = self._votes.get(label, 0.0) + weight * share
        values = {name: getattr(piece, name) for name in ("presence", "low", "high", "carrier", "power")}
        for name, value in (values | piece.traits).items():
            self._add_value(name, value, weight)
        self._tones = max(self._tones, ((len(piece.tones), weight), piece.tones))
        self.longest_gap = max(self.longest_gap, piece.longest_gap or 0)
        self._low, self._high = min(self._low, piece.low), max(self._high, piece.high)
        if piece.stop >= self.stop:
            self._drift += piece.carrier - self.last.carrier
            self._wander += abs(piece.carrier - self.last.carrier)
            self.last, self.unseen = piece, 0
        self.start, self.stop = min(self.start, piece.start), max(self.stop, piece.stop)

    def _add_value(self, name: str, value: float, weight: float) -> None:
        """A trait that is far from the mean so far is a misreading, or the mean is: the two cancel."""
        held, total = self._weights.get(name, 0.0), self._sums.get(name, 0.0)
        if name in ("period", "symbol_rate") and held and not 0.7 < value * held / total < 1.4:
            value, weight = (total / held, -weight) if weight < held else (value, weight - held + 1)
            held, total = (held, total) if weight < 0 else (0.0, 0.0)
        self._weights[name], self._sums[name] = held + weight, total + weight * value

    def add_burst(self, burst: Piece, period: int | None) -> None:
        """Take a whole burst as the next pulse of a train."""
        self.is_train = True
        self.longest_gap = self.longest_gap or burst.start - self.stop
        timing = {"pulse_width": burst.stop - burst.start} | ({"period": period} if period else {})
        self.add(replace(burst, traits=burst.traits | timing))

    def detection(self, span: Span, label: str | None = None) -> Detection:
        rate, centre = span.tuning.sample_rate, span.tuning.center_frequency
        label, mean = label or self.label, {name: total / self._weights[name] for name, total in self._sums.items()}
        low, high = mean["low"], mean["high"]
        if self._high - self._low > (1.25 if label in ROAMING_LABELS else 4) * (high - low):
            low, high = self._low, self._high
        snr_db = 10 * math.log10(mean["power"])
        carrier = mean["carrier"] if label in CARRIER_LABELS else (low + high) / 2
        params: dict[str, Any] = {"carrier_hz": centre + rate * carrier}
        # A few pieces of irregular data can look regular by chance.
        regular = self._weights["power"] / 2
        params |= {
            name + UNITS[time_power]: mean[name] / rate**time_power
            for name, time_power in TIME_POWERS.items()
            if self._weights.get(name, 0) >= regular
        }
        if label in SWEEP_LABELS and ("sweep_hz" not in params or low != mean["low"]):
            params["sweep_hz"] = rate * (high - low)
        if self._tones[1] and label in MANY_TONES:
            params["tones_hz"] = [centre + rate * tone for tone in self._tones[1]]
        params["in_band_snr_db"] = snr_db - 10 * math.log10(max(high - low, 1e-9) * (2 if span.real else 1))
        confidence = min(mean["presence"] * self.shares.get(label, 0.0), 1.0)
        return Detection(
            label,
            confidence,
            self.start,
            self.stop,
            centre + rate * low,
            centre + rate * high,
            snr_db,
            params,
            self.number,
        )
