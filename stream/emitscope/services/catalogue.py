"""Services as ranges of what can be measured, and the one that fits a detection best."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from emitscope.records import Detection

TUNING_ERROR = 3e-5
"""Of a cheap receiver's crystal and the transmitter's together."""
CENTRE_ERROR_WIDTHS = 0.2
"""How far the middle of a measured band may be from its channel's."""
ANY_LOG_RANGE = math.log(1e4)
"""A quantity that a service leaves open is taken to lie anywhere in four decades."""
LEAD = 2.0
"""A service is named only if it is this many times as likely as any other that fits."""

Range = tuple[float, float]


@dataclass(frozen=True)
class Service:
    name: str
    labels: frozenset[str]
    """In lower case. Without any, every label fits; likewise the bands."""
    bands_hz: Sequence[Range]
    spacing_hz: float | None
    """Of its channels, from each band's lower end."""
    ranges: Mapping[str, Sequence[Range]]
    """By the names that `measurements` gives."""
    required: frozenset[str]

    def likelihood(self, centre_hz: float | None, measured: Mapping[str, float], cut_off: bool) -> float:
        """Against a signal that could be anything: each narrow range that is met counts for more than a wide one.

        The width of a signal that is ``cut_off`` by the receiver's band is only a lower bound, if another
        measurement speaks for the service.
        """
        likelihood = self._band_likelihood(centre_hz, measured["width"], cut_off) if self.bands_hz else 1.0
        if not likelihood or not self.required <= measured.keys():
            return 0.0
        for name in (stated := self.ranges.keys() & measured.keys()):
            ranges = self.ranges[name]
            if name == "width" and cut_off and stated - {"width", "duration"}:
                likelihood *= any(measured[name] <= high for _, high in ranges)
            else:
                likelihood *= any(low <= measured[name] <= high for low, high in ranges) * _narrowness(ranges)
        return likelihood

    def _band_likelihood(self, centre_hz: float | None, width_hz: float, cut_off: bool) -> float:
        if centre_hz is None:
            return 0.0
        error_hz = TUNING_ERROR * abs(centre_hz) + CENTRE_ERROR_WIDTHS * width_hz
        for low, high in self.bands_hz:
            if low - error_hz <= centre_hz <= high + error_hz:
                likelihood = _narrowness([(low - error_hz, high + error_hz)])
                if not self.spacing_hz or cut_off:
                    return likelihood
                if abs(math.remainder(centre_hz - low, self.spacing_hz)) <= error_hz:
                    return likelihood * max(self.spacing_hz / (2 * error_hz), 1.0)
        return 0.0


def measurements(detection: Detection) -> dict[str, float]:
    params = detection.params
    found = {"width": detection.freq_high_hz - detection.freq_low_hz, "duration": detection.duration_s}
    for name in ("symbol_rate_hz", "sweep_hz", "period_s", "pulse_width_s"):
        if name in params:
            found[name.rpartition("_")[0]] = params[name]
    if tones_hz := params.get("tones_hz"):
        found["tone_span"] = tones_hz[-1] - tones_hz[0]
    return found


def likelihoods(services: Iterable[Service], detection: Detection, centre_known: bool) -> dict[str, float]:
    """By the name of each service that fits."""
    centre_hz = (detection.freq_low_hz + detection.freq_high_hz) / 2 if centre_known else None
    label, measured, cut_off = detection.label.lower(), measurements(detection), "past_band_edge" in detection.params
    found: dict[str, float] = {}
    for service in services:
        if label in service.labels or not service.labels:
            likelihood = service.likelihood(centre_hz, measured, cut_off)
            if likelihood > found.get(service.name, 0.0):
                found[service.name] = likelihood
    return found


def clear_winner(found: Mapping[str, float]) -> str | None:
    best, *others = sorted(found, key=found.__getitem__, reverse=True)
    return None if others and found[best] < LEAD * found[others[0]] else best


def _narrowness(ranges: Sequence[Range]) -> float:
    spanned = sum(math.log(high / low) if low > 0 else math.inf for low, high in ranges)
    return max(ANY_LOG_RANGE / max(spanned, 1e-12), 1.0)
