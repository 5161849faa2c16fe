"""Frequencies, bands and durations as people type them."""

import logging
import re
from typing import NamedTuple

from emitscope.samples import InputError

HIGHEST_LIKELY_MHZ = 6000
"""Where common receivers end: a bare number below this may be meant as megahertz."""
HIGHEST_LIKELY_MSPS = 1000
_POWERS = {"": 0, "k": 3, "m": 6, "g": 9}
_FREQUENCY = re.compile(r"([-+]?(?:\d+(?:_\d+)*\.?\d*|\.\d+))(?:e([-+]?\d{1,3}))?\s*([kmg]?)(hz|s/s|sps)?")
_BETWEEN_EDGES = re.compile(r"(?<=[\dkmgsz])\s*(?:[-–—]|\.\.|to)\s*", re.I)
_SECONDS = {
    "ns": 1e-9,
    "us": 1e-6,
    "µs": 1e-6,
    "ms": 1e-3,
    "": 1,
    "s": 1,
    "min": 60,
    "h": 3600,
    "d": 86_400,
    "w": 604_800,
}

log = logging.getLogger(__name__)


class _Typed(NamedTuple):
    digits: str
    exponent: int
    unit_power: int | None
    """None for a bare number."""

    def hertz(self, assumed_power: int = 0) -> float:
        power = assumed_power if self.unit_power is None else self.unit_power
        return float(f"{self.digits}e{self.exponent + power}")  # a product would round


def hertz(text: str) -> float:
    """2400000, 2.4e6, 2.4M, 2.4 MHz or 2.4MS/s. A small m means mega too: no receiver tunes in millihertz."""
    return _typed(text).hertz()


def centre_hertz(text: str) -> float:
    """A centre frequency. A bare number that may be meant as megahertz is refused."""
    return _with_clear_unit(text, HIGHEST_LIKELY_MHZ)


def rate_hertz(text: str) -> float:
    """A sample rate. A bare number that may be meant as thousands or millions is refused."""
    return _with_clear_unit(text, HIGHEST_LIKELY_MSPS)


def stated_hertz(name: str, value_hz: float, highest_mhz: float) -> float:
    """What a file gives under ``name``. Its format says hertz and slow sensors exist, so a doubt is only a warning."""
    if _is_doubtful(value_hz, highest_mhz):
        log.warning("%s is read as %.10g Hz; if it is in megahertz, give --rate and --freq", name, value_hz)
    return value_hz


def band_hertz(*given: str) -> tuple[float, float]:
    """Two edges, or both in one text such as ``433.05-434.79 MHz``. A unit written once serves both."""
    edges = range_edges(given[0]) if len(given) == 1 else given
    if len(edges) != 2:
        raise InputError("must be two frequencies, such as 433.05M and 434.79M")
    lower, upper = map(_typed, edges)
    powers = {edge.unit_power for edge in (lower, upper) if edge.unit_power is not None}
    bare_hz = [edge.hertz() for edge in (lower, upper) if edge.unit_power is None]
    doubtful = [value for value in bare_hz if 0 < value < HIGHEST_LIKELY_MHZ]
    if lower.hertz() < 0 or not doubtful:
        powers.add(0)
    readings = [(lower.hertz(power), upper.hertz(power)) for power in powers]
    if ordered := [(low, high) for low, high in readings if low < high]:
        # Both readings of 7000 to 7200k are in order, and so are both of -5 to 5k: the edges meant are of like size.
        return min(ordered, key=lambda band: abs(abs(band[1]) - abs(band[0])))
    if 0 in powers:
        low, high = lower.hertz(), upper.hertz()
        raise InputError(f"the lower edge comes first, but {low:.10g} Hz is not below {high:.10g} Hz")
    raise InputError(f"{_needs_unit(doubtful[0])}, lower edge first")


def range_edges(text: str) -> list[str]:
    """Two texts if it is a range, such as ``5-12 kHz``, and otherwise one."""
    return _BETWEEN_EDGES.split(text, 1)


def seconds(text: str) -> float:
    """0.25, 250ms, 10 min, 8h or 2d."""
    match = re.fullmatch(r"((?:\d{1,15}\.?\d*|\.\d+)(?:e[-+]?\d\d?)?)\s*([a-zµ]*)", text.strip().lower())
    if not match or match[2] not in _SECONDS:
        raise InputError(f"{text[:80]!r} is not a duration; write it like 0.25, 250ms, 10min or 8h")
    return float(match[1]) * _SECONDS[match[2]]


def _typed(text: str) -> _Typed:
    if not (match := _FREQUENCY.fullmatch(text.strip().lower().replace("−", "-"))):
        raise InputError(f"{text[:80]!r} is not a frequency; write it like 2400000, 2.4e6 or 2.4M")
    return _Typed(match[1], int(match[2] or 0), _POWERS[match[3]] if match[3] or match[4] else None)


def _with_clear_unit(text: str, highest_mhz: float) -> float:
    value_hz = (typed := _typed(text)).hertz()
    if typed.unit_power is None and _is_doubtful(value_hz, highest_mhz):
        raise InputError(_needs_unit(value_hz))
    return value_hz


def _is_doubtful(value_hz: float, highest_mhz: float) -> bool:
    """A rate of 1 is the usual way to ask for cycles per sample."""
    return value_hz != 1 and 0 < value_hz < highest_mhz


def _needs_unit(bare: float) -> str:
    return f"{bare:.10g} needs a unit: write {bare:.10g}M, {bare:.10g}k or {bare:.10g}Hz"
