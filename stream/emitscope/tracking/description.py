"""An emission as it is reported: in hertz, seconds and decibels."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from emitscope.analysis.framing import TILE_SAMPLES, Span
from emitscope.analysis.measure.pulses import FREQUENCY, NO_PULSES, POWER, START, WIDTH
from emitscope.dsp.arrays import quantile
from emitscope.records import FULL_DUTY, Detection
from emitscope.tracking.emission import Emission
from emitscope.tracking.levels import LevelSums, in_dbfs
from emitscope.tracking.parts import Part
from emitscope.tracking.trains import Train
from emitscope.waveforms import CARRIER_LABELS, SWEEP_LABELS, TONE_LABELS, TRAIN_LABELS

PULSED_LABELS = TRAIN_LABELS | {"cw", "unknown"}
"""Their bursts are listed as pulses. Another label's are packets, unless they come regularly."""
ROAMING_RATIO = 1.25
"""A hopper whose extremes are this much wider than its usual band shows only a part of it in a frame."""
IMPLIED_WIDTH_RATIO = 30
"""A main lobe this many times narrower than the measured band comes from a wrong parameter."""
_UNITS = {
    "period": ("_s", 1),
    "pulse_width": ("_s", 1),
    "jitter": ("_s", 1),
    "scan_period": ("_s", 1),
    "sweep": ("_hz", -1),
    "symbol_rate": ("_hz", -1),
    "depth": ("", 0),
}


class _Figures(NamedTuple):
    """What differs between two trains on one frequency."""

    start: float
    stop: float
    on_time: float
    snr: float
    levels: dict[str, Any]


class DetectionBuilder:
    """For one tuning. It gathers the pulses of what it describes."""

    def __init__(self, span: Span, numbers: Iterator[int]) -> None:
        self._span, self._numbers, self._stride = span, numbers, span.stride
        self._band_hz = span.tuning.sample_rate / self._stride
        self._lowest_hz = span.tuning.band_hz(span.real)[0]
        self.pulses: list[np.ndarray] = []
        """Each has the `PULSE_COLUMNS`."""

    def detections(self, emission: Emission, part: Part | None = None) -> list[Detection]:
        """The whole of it, or what is new up to that part's end. Each interleaved train is reported by itself."""
        trains, found = emission.trains.all, []
        trains[0].number = emission.number
        for train in trains:
            parameters = emission.parameters(train, final=part is None)
            if len(trains) == 1:
                found.append(self._detection(emission, part, train, parameters, _figures(emission, part, parameters)))
            elif len(train.unreported) or not part:
                train.number = train.number or next(self._numbers)
                found.append(self._detection(emission, part, train, parameters, _train_figures(emission, part, train)))
            if len(train.unreported) and (emission.label in PULSED_LABELS or "intervals" in parameters):
                self.pulses.append(self._listed(train))
            train.unreported = NO_PULSES
        if part:
            emission.reported, emission.levels.unreported = part.stop, LevelSums()
        return found

    def _detection(
        self, emission: Emission, part: Part | None, train: Train, parameters: dict[str, Any], figures: _Figures
    ) -> Detection:
        label, band_hz, lowest_hz = emission.label, self._band_hz, self._lowest_hz
        low, high, roams = _band(emission, part, train, parameters)
        carrier = parameters.get("carrier", (low + high) / 2) if label in CARRIER_LABELS else (low + high) / 2
        params: dict[str, Any] = {"carrier_hz": lowest_hz + band_hz * min(max(carrier, low), high)}
        for name, (unit, power) in _UNITS.items():
            if name in parameters:
                params[name + unit] = parameters[name] / band_hz**power
        if "tones" in parameters and label in TONE_LABELS:
            params["tones_hz"] = [lowest_hz + band_hz * tone for tone in parameters["tones"]]
        if "intervals" in parameters:
            params["intervals_s"] = [interval / band_hz for interval in parameters["intervals"]]
        if "pulse_count" in parameters:
            params["pulse_count"] = parameters["pulse_count"]
        snr_db = 10 * math.log10(figures.snr)
        params["in_band_snr_db"] = snr_db - 10 * math.log10(max(high - low, 1e-9))
        if emission.lower_bound:
            params["snr_is_lower_bound"] = True
        params |= figures.levels
        occupied = None if label == "cw" or len(emission.trains.all) > 1 else emission.levels.occupied_width
        params["occupied_bandwidth_hz"] = band_hz * max(occupied or 0, 1e-9 if occupied and not roams else high - low)
        duty = figures.on_time / max(figures.stop - figures.start, 1.0)
        if emission.last.bursts is None and parameters.keys() >= {"pulse_width", "period"}:
            duty *= parameters["pulse_width"] / parameters["period"]
        if (duty := duty * emission.hidden_duty) < FULL_DUTY:
            params["duty"] = duty
        stop_sample, rate_hz = self._span.stop_sample, self._span.tuning.sample_rate
        first = min(max(round(figures.start * self._stride), 0), stop_sample - 1)
        last = min(max(round(figures.stop * self._stride), first + 1), stop_sample)
        return Detection(
            label,
            emission.objectness * emission.probability,
            first,
            last,
            lowest_hz + band_hz * low,
            lowest_hz + band_hz * max(high, low + 1e-9),
            snr_db,
            params,
            train.number,
            start_s=first / rate_hz,
            duration_s=(last - first) / rate_hz,
            embedding=emission.embedding,
        )

    def _listed(self, train: Train) -> np.ndarray:
        pulses = train.unreported
        return np.column_stack(
            [
                np.full(len(pulses), train.number),
                np.maximum(pulses[:, START] + 0.5 / self._stride, 0) / self._band_hz,
                pulses[:, WIDTH] / self._band_hz,
                10 * np.log10(pulses[:, POWER]),
                self._lowest_hz + self._band_hz * pulses[:, FREQUENCY],
            ]
        )


def _figures(emission: Emission, part: Part | None, parameters: dict[str, Any]) -> _Figures:
    start, stop = (max(part.start, emission.reported), part.stop) if part else (emission.start, emission.stop)
    level, scale = emission.levels.unreported if part else emission.levels.whole, 1 / emission.hidden_duty
    if emission.label == "ssb":  # its pauses are its modulation
        scale = min(emission.on_time / (emission.stop - emission.start), 1.0)
    measured = part or emission
    on_time, snr = (level.on_time, level.snr_sum / level.on_time) if level.on_time else (measured.on_time, measured.snr)
    width, rate = emission.levels.roll_off_width, parameters.get("symbol_rate")
    levels = level.params(emission.crest, scale, emission.label, width / rate if width and rate else None)
    return _Figures(start, stop, on_time, scale * snr, levels)


def _train_figures(emission: Emission, part: Part | None, train: Train) -> _Figures:
    new, noise = train.unreported, emission.levels.noise
    if part:
        start, stop, on_time = float(new[0, START]), train.stop, float(new[:, WIDTH].sum())
        energy, level = float(new[:, POWER] @ new[:, WIDTH]), emission.levels.unreported
    else:
        start, stop, on_time, energy, level = (
            train.start,
            train.stop,
            train.on_time,
            train.energy,
            emission.levels.whole,
        )
    levels = level.params(1.0, 1.0) | in_dbfs(energy / on_time, train.peak(noise, whole=not part))
    return _Figures(start, stop, on_time, energy / on_time / noise, levels)


def _band(emission: Emission, part: Part | None, train: Train, parameters: dict[str, Any]) -> tuple[float, float, bool]:
    """And whether it roams further than any one frame shows. A sweep's span in ``parameters`` is made to agree."""
    label = emission.label
    low, high = emission.usual_band() if not part or label == "hop" else (part.low, part.high)
    ramp_samples = parameters.get("pulse_width", parameters["period"]) if "period" in parameters else math.inf
    partly_seen = label in SWEEP_LABELS and ramp_samples > TILE_SAMPLES and emission.parts > 1
    roams = partly_seen or (label == "hop" and emission.high - emission.low > ROAMING_RATIO * (high - low))
    if part:
        low, high = part.low, part.high
    elif roams:
        low, high = emission.low, emission.high
    if len(emission.trains.all) > 1 and label == "pulse":
        centre, reach = quantile(train.pulses[:, FREQUENCY], 0.5), 1 / quantile(train.pulses[:, WIDTH], 0.5)
        low, high, parameters["carrier"] = centre - reach, centre + reach, centre
    elif not roams:
        low, high = _implied_band(emission, low, high, parameters)
    if label in SWEEP_LABELS and (roams or "sweep" not in parameters):
        parameters["sweep"] = high - low
    return min(max(low, 0.0), 1 - 1e-9), min(max(high, 1e-9), 1.0), roams


def _implied_band(emission: Emission, low: float, high: float, parameters: dict[str, Any]) -> tuple[float, float]:
    """Hard keying spreads 1% of the power far beyond the main lobe, which is the band that is reported."""
    label, bursts = emission.label, emission.bursts
    rate, centre = parameters.get("symbol_rate"), parameters.get("carrier", (low + high) / 2)
    if label == "cw" and low < centre < high:
        return centre - (high - low) / 2, centre + (high - low) / 2
    if label in SWEEP_LABELS and "sweep" in parameters:
        width = max(parameters["sweep"], 2 / parameters.get("period", math.inf))
        if width < (high - low) / 2:  # another signal has crossed it
            del parameters["sweep"]
            return low, high
    elif rate and (tones := parameters.get("tones")):
        spread = tones[-1] - tones[0]
        centre, width = tones[0] + spread / 2, spread + min(max(spread, rate), 2 * rate)  # close tones share a lobe
    elif label == "pulse" and len(bursts) > 2 and emission.hidden_duty == 1:
        width = 2 / quantile(bursts[1:-1, 1] - bursts[1:-1, 0], 0.2)
    elif label in CARRIER_LABELS and rate:
        width = 2 * rate
    else:
        return low, high
    fits = low <= centre <= high and (high - low) / IMPLIED_WIDTH_RATIO < width < high - low
    return (centre - width / 2, centre + width / 2) if fits else (low, high)
