"""One emission, summed over its frames in bounded memory."""

import math
from collections import deque
from typing import Any

import numpy as np

from emitscope.analysis.identify.naming import Look
from emitscope.analysis.measure.intervals import GROUP_DUTY
from emitscope.analysis.measure.meter import Meter
from emitscope.analysis.measure.pulses import WIDTH
from emitscope.analysis.measure.timing import train_timing
from emitscope.analysis.records import Proposal
from emitscope.tracking.levels import Levels
from emitscope.tracking.looks import Looks
from emitscope.tracking.parts import Part
from emitscope.tracking.trains import Train, Trains
from emitscope.waveforms import (
    AGILE_LABELS,
    CARRIER_LABELS,
    CONSTANT_ENVELOPE_LABELS,
    DIGITAL_LABELS,
    SWEEP_LABELS,
    TRAIN_LABELS,
    VOICE_LABELS,
)

KEPT_BURSTS, KEPT_BANDS = 512, 64
FEWEST_PULSES = 4
SORTED_LABELS = TRAIN_LABELS | {"unknown"}
"""Their pulses may be those of several radars."""
SWEEP_DRIFT = 0.01
"""A carrier that moves this far, always the same way, is a sweep."""
JUMP_WIDTHS, HOP_JUMPS = 1.5, 2
DETECTED_CONFIDENCE, SURVEYED_CONFIDENCE = 0.35, 0.9
HARD_KEYED_RATES = 1.8
"""Phase keying whose roll-off width is more symbol rates than this is not shaped. The 99% width is noisier."""
ONE_WAY_FRACTION = 0.9
"""Of a carrier's steps, by size: a sweep's are nearly all one way."""


class Emission:
    def __init__(self, part: Part, look: Look, labels: tuple[str, ...]) -> None:
        self.number = 0
        """Given when it is first reported."""
        self.start, self.stop, self.last = part.start, part.start, part
        self.reported = -math.inf
        """Up to when."""
        self.unseen = self._bridged = 0.0
        """Samples lost or shed since its last part, which are no silence; and those before that part."""
        self.confirmed = self._strong = False
        self.label, self.probability = "unknown", 0.0
        self.looks = Looks(look, labels)
        self.bursts = np.empty((0, 2))
        """The latest."""
        self.longest_gap = 0.0
        self.low, self.high = part.low, part.high
        """The extremes."""
        self._snr_sum = self._objectness_sum = self._weight = 0.0
        self._bands = deque[tuple[float, float, float]](maxlen=KEPT_BANDS)
        self.drift = self._wander = 0.0
        """The sum of its centre's small steps from part to part, with their signs and without."""
        self.jumps = 0
        self.period: float | None = None
        """Its latest fit's."""
        self.lower_bound = True
        self.parts, self.levels, self.trains = 0, Levels(), Trains()
        self._latest_weight = self._unread = 0.0
        """The latest part's time on that is new, and all the time for which its bursts were too faint to read."""
        self.add(part, look)

    def add(self, part: Part, look: Look) -> None:
        """``look`` is the part's own, or else an earlier one."""
        weight = part.on_time * max(part.stop - max(part.start, self.stop), 1.0) / max(part.duration, 1.0)
        self.looks.add(look, part, weight)
        self._snr_sum += weight * part.snr
        self._objectness_sum += weight * part.objectness
        self._bands.append((part.low, part.high, weight))
        self._weight, self._latest_weight, self.parts = self._weight + weight, weight, self.parts + 1
        self._add_bursts(part)
        self.period = part.period or self.period
        self.low, self.high = min(self.low, part.low), max(self.high, part.high)
        self._strong, self.lower_bound = self._strong or part.strong, self.lower_bound and part.lower_bound
        if part.stop >= self.stop:
            step = part.centre - self.last.centre
            if abs(step) > JUMP_WIDTHS * (part.width + self.last.width):
                self.jumps += 1
            else:
                self.drift, self._wander = self.drift + step, self._wander + abs(step)
            self.last, self._bridged, self.unseen = part, self.unseen, 0.0
        self.start, self.stop = min(self.start, part.start), max(self.stop, part.stop)
        self._decide()
        # A faint one must be recognised, since a receiver's floor has bumps and spurs of its own.
        confidence = self.probability * part.objectness
        if part.detected:
            recognised = confidence > DETECTED_CONFIDENCE
        else:  # one that hides the floor has already shown that it is no noise
            proven = confidence > (0.5 if part.lower_bound and part.width > 0.5 else SURVEYED_CONFIDENCE)
            recognised = proven and self.label in DIGITAL_LABELS | AGILE_LABELS
        self.confirmed = (
            self.confirmed
            or self._strong
            or recognised
            or (not part.faint and part.bursts is not None and self._is_train())
        )

    @property
    def embedding(self) -> bytes | None:
        return self.looks.embedding

    @property
    def on_time(self) -> float:
        return self._weight

    @property
    def snr(self) -> float:
        return self._snr_sum / self._weight

    @property
    def objectness(self) -> float:
        return self._objectness_sum / self._weight

    @property
    def hidden_duty(self) -> float:
        """Of keying too fast or too faint for its bursts to be read."""
        return self.looks.current.duty if self.label == "pulse" and not self.levels.fitted else 1.0

    @property
    def crest(self) -> float | None:
        """The peak power over the mean, where its modulation gives that more closely than its noisy envelope does."""
        parameters = self.looks.parameters(self.label)
        if self.label == "am" and parameters.keys() >= {"depth", "period"}:
            return (1 + parameters["depth"]) ** 2 / (1 + parameters["depth"] ** 2 / 2)
        rate, width = parameters.get("symbol_rate"), self.levels.roll_off_width or self.last.width
        hard_keyed = self.label in CARRIER_LABELS and rate and width > HARD_KEYED_RATES * rate
        return 1.0 if self.label in CONSTANT_ENVELOPE_LABELS or hard_keyed else None

    def measure(self, meter: Meter, proposal: Proposal, part: Part) -> None:
        """The part that was last added, which is all or some of that proposal."""
        on_time, bursts = self._latest_weight, part.bursts
        reading = meter.read(proposal, bursts, unmodulated=self.label in ("pulse", "cw"))
        if self.label in AGILE_LABELS or (
            self.label != "cw" and self.levels.spectrum_is_due(on_time, self.label in VOICE_LABELS)
        ):
            self.levels.add_spectrum(meter.quantiles(proposal, bursts), reading, on_time)
        self.levels.add(reading, on_time)
        if len(reading.pulses):
            slack = self._bridged + part.slack
            self.trains.add(reading.pulses, reading.open_ended, slack, sortable=self.label in SORTED_LABELS)
            self.confirmed |= len(self.trains.all) > 1
        else:
            self._unread += on_time

    def carry_on(self, part: Part) -> None:
        """Through frames that were not analysed, since it went on unchanged but for its level."""
        gain = part.snr / self.last.snr
        self.add(part, self.looks.current)
        self.levels.repeat(gain, self._latest_weight)
        self.trains.prolong(part.stop)

    def extend(self, part: Part) -> None:
        """By a part that shows too little of it to name or measure it by."""
        self.start, self.stop = min(self.start, part.start), max(self.stop, part.stop)
        self.low, self.high = min(self.low, part.low), max(self.high, part.high)

    def absorb(self, earlier: "Emission") -> None:
        """Take an earlier lone burst as this train's first pulse."""
        self.longest_gap = max(self.longest_gap, self.start - earlier.stop)
        self.start, self.bursts = earlier.start, np.concatenate([earlier.bursts, self.bursts])
        self.trains.absorb(earlier.trains)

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
        named = self.looks.probabilities()
        if abs(self.drift) > max(SWEEP_DRIFT, ONE_WAY_FRACTION * self._wander) and abs(self.drift) > self.last.width:
            named["lfm"] += named.pop("cw")
        elif self.jumps >= HOP_JUMPS and max(named, key=named.__getitem__) not in SWEEP_LABELS:
            named = {"hop": 1 - sum(named[label] for label in SWEEP_LABELS)}
        elif len(self.bursts) > 2 and not self.last.faint:
            named["pulse"] += named.pop("cw")
        self.label = max(named, key=named.__getitem__)
        self.probability = min(named[self.label], 1.0)

    def usual_band(self) -> tuple[float, float]:
        """The median of its parts' edges, which a frame that mixed it with a neighbour does not move."""
        if len(self._bands) == 1:
            return self._bands[0][:2]
        lows, highs, weights = np.array(self._bands).T
        if self.label in VOICE_LABELS:  # its band is that of its speech, not of its pauses
            weights = weights * np.minimum(highs - lows, np.sort(highs - lows)[3 * len(lows) // 4])
        return _weighted_median(lows, weights), _weighted_median(highs, weights)

    def parameters(self, train: Train, final: bool) -> dict[str, Any]:
        """What its looks measured, and that train's timing. Until it is ``final``, the timing may be a little old."""
        parameters = dict(self.looks.parameters(self.label, final))
        if self.label == "hop":
            return parameters
        if not (self.period and "period" in parameters):  # a fit times it more closely
            sparse = self.label == "lfm" and 0 < train.on_time < GROUP_DUTY * (self.stop - self.start)
            if sparse and parameters.get("period", 0) > train.pulses[-8:, WIDTH].max():
                del parameters["period"]  # that of its pulses in an excerpt, where the gaps are shortened
            parameters |= train.timing(self.label == "lfm" and "period" not in parameters, final)
        timed = parameters.keys() >= {"period", "pulse_width"}
        if timed or (self.label == "pulse" and train.count > 1 and self.hidden_duty == 1):
            parameters["pulse_count"] = train.count
        if timed and "intervals" not in parameters:
            parameters["intervals"] = [parameters["period"]]
        if timed and self._unread:
            parameters["pulse_count"] += round(self._unread / parameters["period"])
        if timed and parameters["pulse_count"] < 2:
            parameters["pulse_count"] = round((self.stop - self.start) / parameters["period"])
        return parameters


def _weighted_median(values: np.ndarray, weights: np.ndarray) -> float:
    order = values.argsort()
    reached = weights[order].cumsum()
    return float(values[order[reached.searchsorted(reached[-1] / 2)]])
