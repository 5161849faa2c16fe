"""One emission, summed over its frames in bounded memory."""

import math
from collections import deque
from typing import Any

import numpy as np
from scipy.special import softmax

from emitscope.analysis.framing import Span
from emitscope.analysis.identify.naming import Look
from emitscope.analysis.measure.timing import train_timing
from emitscope.records import Detection
from emitscope.tracking.parts import Part
from emitscope.waveforms import (
    CARRIER_LABELS,
    DIGITAL_LABELS,
    ROAMING_LABELS,
    SWEEP_LABELS,
    TONE_LABELS,
    VOICE_CARRIER_LABELS,
    VOICE_LABELS,
)

KEPT_BURSTS, KEPT_BANDS, KEPT_LOOKS = 512, 64, 8
FEWEST_PULSES = 4
SPOKEN_SHARE = 0.08
"""A carrier that is modulated for this share of its time is a call with pauses."""
SWEEP_DRIFT = 0.01
"""A carrier that moves this far, always the same way, is a sweep."""
JUMP_WIDTHS, HOP_JUMPS = 1.5, 2
DETECTED_CONFIDENCE, SURE_CONFIDENCE = 0.35, 0.9
_UNITS = {
    "period": ("_s", 1),
    "pulse_width": ("_s", 1),
    "sweep": ("_hz", -1),
    "symbol_rate": ("_hz", -1),
    "depth": ("", 0),
}


class Emission:
    def __init__(self, part: Part, look: Look, labels: tuple[str, ...]) -> None:
        self.number = 0
        """Given when it is first reported."""
        self.start, self.stop, self.last = part.start, part.start, part
        self.reported = -math.inf
        """Up to when."""
        self.unseen = 0.0
        """Samples lost or shed since its last part, which are no silence."""
        self.sure = self._plain = False
        self.label, self.probability = "unknown", 0.0
        self.looked_at, self.looks = part, deque[Look](maxlen=KEPT_LOOKS)
        self.bursts = np.empty((0, 2))
        """The latest."""
        self.longest_gap = 0.0
        self.low, self.high = part.low, part.high
        """The extremes."""
        self._labels = labels
        self._evidence, self._evidence_weights = np.zeros((2, len(labels))), np.zeros(2)
        """Weighted log-probabilities: of the looks that saw modulation, and of those that saw a bare carrier."""
        self._sums, self._weight = np.zeros(2), 0.0
        self._bands = deque[tuple[float, float, float]](maxlen=KEPT_BANDS)
        self.drift = self._wander = 0.0
        """The sum of its centre's small steps from part to part, with their signs and without."""
        self.jumps = 0
        self.period: float | None = None
        """Its latest fit's."""
        self.embedding: bytes | None = None
        self._embedded_rank = (False, 0)
        self._lower_bound = True
        self.add(part, look)

    def add(self, part: Part, look: Look) -> None:
        """``look`` is the part's own, or else the latest."""
        weight = part.on_time * max(part.stop - max(part.start, self.stop), 1.0) / max(part.duration, 1.0)
        if not self.looks or look is not self.looks[-1]:
            self.looks.append(look)
            self.looked_at = part
            rank = look.label != "cw", look.samples.bit_length()  # a pause, or a glimpse, tells less
            if look.embedding and rank >= self._embedded_rank:
                self.embedding, self._embedded_rank = look.embedding, rank
        bare = int(look.label == "cw")
        self._evidence[bare] += weight * look.log_probabilities
        self._evidence_weights[bare] += weight
        self._sums += weight * np.array([part.snr, part.objectness])
        self._bands.append((part.low, part.high, weight))
        self._weight += weight
        self._add_bursts(part)
        self.period = part.period or self.period
        self.low, self.high = min(self.low, part.low), max(self.high, part.high)
        self._plain, self._lower_bound = self._plain or part.plain, self._lower_bound and part.lower_bound
        if part.stop >= self.stop:
            step = part.centre - self.last.centre
            if abs(step) > JUMP_WIDTHS * (part.width + self.last.width):
                self.jumps += 1
            else:
                self.drift, self._wander = self.drift + step, self._wander + abs(step)
            self.last, self.unseen = part, 0.0
        self.start, self.stop = min(self.start, part.start), max(self.stop, part.stop)
        self._decide()
        # A faint one must be recognised, since a receiver's floor has bumps and spurs of its own.
        confidence = self.probability * part.objectness
        if part.detected:
            recognised = confidence > DETECTED_CONFIDENCE
        else:  # one that hides the floor has already shown that it is no noise
            proven = confidence > (0.5 if part.lower_bound and part.width > 0.5 else SURE_CONFIDENCE)
            recognised = proven and self.label in DIGITAL_LABELS | ROAMING_LABELS
        self.sure = (
            self.sure or self._plain or recognised or (not part.faint and part.bursts is not None and self._is_train())
        )

    @property
    def on_time(self) -> float:
        return self._weight

    @property
    def snr(self) -> float:
        return float(self._sums[0] / self._weight)

    def extend(self, part: Part) -> None:
        """By a part that shows too little of it to name or measure it by."""
        self.start, self.stop = min(self.start, part.start), max(self.stop, part.stop)
        self.low, self.high = min(self.low, part.low), max(self.high, part.high)

    def absorb(self, earlier: "Emission") -> None:
        """Take an earlier lone burst as this train's first pulse."""
        self.longest_gap = max(self.longest_gap, self.start - earlier.stop)
        self.start, self.bursts = earlier.start, np.concatenate([earlier.bursts, self.bursts])

    def _is_train(self) -> bool:
        return len(self.bursts) >= FEWEST_PULSES and "period" in train_timing(*self.bursts.T)

    def _add_bursts(self, part: Part) -> None:
        self.longest_gap = max(self.longest_gap, part.longest_gap)
        if part.bursts is None:
            return
        bursts = part.bursts
        if len(self.bursts):
            end = self.bursts[-1, 1]
            bursts = bursts[bursts[:, 1] > end + min(part.slack, self.last.slack)]  # frames overlap
            if len(bursts) and bursts[0, 0] < end + self.unseen + min(part.slack, self.last.slack):
                self.bursts[-1, 1], bursts = bursts[0, 1], bursts[1:]
            elif len(bursts) and not self.longest_gap:
                self.longest_gap = max(bursts[0, 0] - max(end, self.stop) - self.unseen, 0)
        self.bursts = np.concatenate([self.bursts, bursts])[-KEPT_BURSTS:]

    def _decide(self) -> None:
        (other, bare), (other_weight, bare_weight) = self._evidence, self._evidence_weights
        spoken = other_weight > SPOKEN_SHARE * bare_weight and self._labels[other.argmax()] in VOICE_CARRIER_LABELS
        probabilities = softmax(other / other_weight if spoken else (bare + other) / (bare_weight + other_weight))
        named = dict(zip(self._labels, probabilities.tolist(), strict=True))
        if abs(self.drift) > max(SWEEP_DRIFT, 0.9 * self._wander) and abs(self.drift) > self.last.width:
            named["lfm"] += named.pop("cw")
        elif self.jumps >= HOP_JUMPS and max(named, key=named.__getitem__) not in SWEEP_LABELS:
            named = {"hop": 1 - sum(named[label] for label in SWEEP_LABELS)}
        elif len(self.bursts) > 2 and not self.last.faint:
            named["pulse"] += named.pop("cw")
        self.label = max(named, key=named.__getitem__)
        self.probability = min(named[self.label], 1.0)

    def detection(self, span: Span, part: Part | None = None) -> Detection:
        """The whole of it so far, or one frame's part."""
        (low, high), (snr, objectness) = self._usual_band(), (self._sums / self._weight).tolist()
        start, stop = (max(part.start, self.reported), part.stop) if part else (self.start, self.stop)
        parameters = self._parameters()
        glimpsed = self.label in SWEEP_LABELS and "period" not in parameters and len(self._bands) > 1
        roams = glimpsed or (self.label == "hop" and self.high - self.low > 1.25 * (high - low))
        if part:
            low, high, snr = part.low, part.high, part.snr
        elif roams:
            low, high = self.low, self.high
        if self.label == "pulse":
            snr /= self.looks[-1].duty
        if self.label == "ssb":  # its pauses are its modulation
            snr *= min(self._weight / (self.stop - self.start), 1.0)
        if not roams:
            low, high = self._implied_band(low, high, parameters)
        if self.label in SWEEP_LABELS and (roams or "sweep" not in parameters):
            parameters["sweep"] = high - low
        low, high = min(max(low, 0.0), 1 - 1e-9), min(max(high, 1e-9), 1.0)
        stride = 2 if span.real else 1
        band_hz = span.tuning.sample_rate / stride
        lowest_hz = span.tuning.center_frequency - (0 if span.real else band_hz / 2)
        carrier = parameters.get("carrier", (low + high) / 2) if self.label in CARRIER_LABELS else (low + high) / 2
        params: dict[str, Any] = {"carrier_hz": lowest_hz + band_hz * min(max(carrier, low), high)}
        params |= {
            name + unit: parameters[name] / band_hz**power
            for name, (unit, power) in _UNITS.items()
            if name in parameters
        }
        if "tones" in parameters and self.label in TONE_LABELS:
            params["tones_hz"] = [lowest_hz + band_hz * tone for tone in parameters["tones"]]
        snr_db = 10 * math.log10(snr)
        params["in_band_snr_db"] = snr_db - 10 * math.log10(max(high - low, 1e-9))
        if self._lower_bound:
            params["snr_is_lower_bound"] = True
        first = min(max(round(start * stride), 0), span.stop_sample - 1)
        last = min(max(round(stop * stride), first + 1), span.stop_sample)
        return Detection(
            self.label,
            objectness * self.probability,
            first,
            last,
            lowest_hz + band_hz * low,
            lowest_hz + band_hz * max(high, low + 1e-9),
            snr_db,
            params,
            self.number,
            start_s=first / span.tuning.sample_rate,
            duration_s=(last - first) / span.tuning.sample_rate,
            embedding=self.embedding,
        )

    def _usual_band(self) -> tuple[float, float]:
        """The median of its parts' edges, which a frame that mixed it with a neighbour does not move."""
        if len(self._bands) == 1:
            return self._bands[0][:2]
        lows, highs, weights = np.array(self._bands).T
        if self.label in VOICE_LABELS:  # its band is that of its speech, not of its pauses
            weights = weights * np.minimum(highs - lows, np.sort(highs - lows)[3 * len(lows) // 4])
        return _weighted_median(lows, weights), _weighted_median(highs, weights)

    def _parameters(self) -> dict[str, Any]:
        """The median of what its looks measured, and its bursts' timing."""
        looks = [look for look in self.looks if look.label == self.label] or [
            look for look in self.looks if look.label == "cw"
        ]
        parameters: dict[str, Any] = {}
        for name in {name for look in looks for name in look.parameters}:
            values = [look.parameters[name] for look in looks if name in look.parameters]
            if name == "tones":
                parameters[name] = max(reversed(values), key=len)
            elif 3 * len(values) >= len(looks):  # a stretch of irregular data can look regular by chance
                parameters[name] = sorted(values)[len(values) // 2]
        if len(self.bursts) > 2 and self.label != "hop":
            parameters |= train_timing(*self.bursts.T)
        return parameters

    def _implied_band(self, low: float, high: float, parameters: dict[str, Any]) -> tuple[float, float]:
        """Hard keying spreads 1% of the power far beyond the main lobe, which is the band that is reported."""
        rate, centre = parameters.get("symbol_rate"), parameters.get("carrier", (low + high) / 2)
        if self.label == "cw" and low < centre < high:
            return centre - (high - low) / 2, centre + (high - low) / 2
        if self.label in SWEEP_LABELS and "sweep" in parameters:
            width = max(parameters["sweep"], 2 / parameters.get("period", math.inf))
            if width < (high - low) / 2:  # another signal has crossed it
                del parameters["sweep"]
                return low, high
        elif rate and (tones := parameters.get("tones")):
            spread = tones[-1] - tones[0]
            centre, width = tones[0] + spread / 2, spread + min(max(spread, rate), 2 * rate)  # close tones share a lobe
        elif self.label == "pulse" and len(self.bursts) > 2:
            width = 2 / float(np.quantile(np.diff(self.bursts[1:-1]), 0.2))
        elif self.label in CARRIER_LABELS and rate:
            width = 2 * rate
        else:
            return low, high
        fits = low <= centre <= high and (high - low) / 30 < width < high - low
        return (centre - width / 2, centre + width / 2) if fits else (low, high)


def _weighted_median(values: np.ndarray, weights: np.ndarray) -> float:
    order = values.argsort()
    reached = weights[order].cumsum()
    return float(values[order[reached.searchsorted(reached[-1] / 2)]])
