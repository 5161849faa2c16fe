"""Reads services from TOML: the shipped file, and users' own."""

import logging
import math
import re
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from emitscope.samples import InputError
from emitscope.services.catalogue import Range, Service
from emitscope.text import is_printable, plain_name, read_toml
from emitscope.units import band_hertz, centre_hertz, hertz, range_edges, seconds
from emitscope.waveforms import LABELS

SHIPPED = Path(__file__).with_name("services.toml")
MAX_SERVICE_FILE_BYTES, MAX_SERVICE_CHARACTERS = 2**20, 64
TOLERANCE = 0.03
"""Around a single figure. Rates and periods are measured to within 2%."""
HERTZ, SECONDS = ("width", "symbol_rate", "tone_span", "sweep"), ("duration", "period", "pulse_width")

Figures = str | float | list[str | float]

log = logging.getLogger(__name__)


class _Entry(msgspec.Struct, forbid_unknown_fields=True):
    name: str
    labels: str | list[str] = []
    bands: Figures = []
    spacing: str | float | None = None
    width: Figures = []
    symbol_rate: Figures = []
    tone_span: Figures = []
    sweep: Figures = []
    duration: Figures = []
    period: Figures = []
    pulse_width: Figures = []
    requires: str | list[str] = []


class _File(msgspec.Struct, forbid_unknown_fields=True):
    service: list[dict[str, Any]]
    bands: dict[str, Figures] = {}


@cache
def shipped_services() -> list[Service]:
    return _shipped()[0]


def read_services(path: Path) -> list[Service]:
    """It may name the shipped file's groups of bands."""
    return _read(path, _shipped()[1])[0]


@cache
def _shipped() -> tuple[list[Service], dict[str, list[Range]]]:
    return _read(SHIPPED, {})


def _read(path: Path, groups: dict[str, list[Range]]) -> tuple[list[Service], dict[str, list[Range]]]:
    table, place, services = read_toml(path, MAX_SERVICE_FILE_BYTES), "", []
    try:
        file = msgspec.convert(table, _File)
        for name, bands in file.bands.items():
            place, groups = f"bands.{name}: ", groups | {name: _bands(bands, groups)}
        for number, fields in enumerate(file.service, 1):
            place = f"service {number}, {fields.get('name')!r:.80}: "
            services.append(_service(path, msgspec.convert(fields, _Entry), groups))
    except (ValueError, msgspec.ValidationError) as error:
        raise InputError(f"{path}: {place}{error}") from None
    return services, groups


def _service(path: Path, entry: _Entry, groups: Mapping[str, list[Range]]) -> Service:
    if not (0 < len(name := plain_name(entry.name)) <= MAX_SERVICE_CHARACTERS and is_printable(name)):
        raise InputError(f"its name must be 1 to {MAX_SERVICE_CHARACTERS} printable characters")
    ranges = {key: [_range(text, hertz) for text in _listed(getattr(entry, key))] for key in HERTZ}
    ranges |= {key: [_range(text, seconds) for text in _listed(getattr(entry, key))] for key in SECONDS}
    if not (required := frozenset(_listed(entry.requires))) <= ranges.keys():
        raise InputError(f"requires takes some of {', '.join(ranges)}")
    labels = frozenset(label.lower() for label in _listed(entry.labels))
    for label in sorted(labels.difference(LABELS)):
        log.warning("%s: %s has the label %r, which only a taught signal can have", path, name, label)
    bands, ranges = _bands(entry.bands, groups), {key: found for key, found in ranges.items() if found}
    if not (labels or bands or ranges):
        raise InputError("it states nothing, so it would fit every signal")
    spacing_hz = None if entry.spacing is None else hertz(str(entry.spacing))
    if spacing_hz is not None and not (bands and spacing_hz > 0):
        raise InputError("spacing must be above zero, and needs bands")
    return Service(name, labels, bands, spacing_hz, ranges, required)


def _listed(given: Figures | list[str]) -> list[str]:
    return [str(each).strip() for each in (given if isinstance(given, list) else [given])]


def _bands(given: Figures, groups: Mapping[str, list[Range]]) -> list[Range]:
    return [band for text in _listed(given) for band in groups.get(text) or [_band(text)]]


def _band(text: str) -> Range:
    return band_hertz(text) if len(range_edges(text)) == 2 else (centre_hertz(text), centre_hertz(text))


def _range(text: str, read: Callable[[str], float]) -> Range:
    text = re.sub(r"(?i)b(au)?d\b", "Hz", text)
    if text.startswith(("<", ">")):
        return (0.0, read(text[1:])) if text[0] == "<" else (read(text[1:]), math.inf)
    if len(edges := range_edges(text)) == 1:
        return read(text) * (1 - TOLERANCE), read(text) * (1 + TOLERANCE)
    unit = edges[1].lstrip("0123456789.") * edges[0][-1].isdigit()  # written once, it serves both
    if (low := read(edges[0] + unit)) > (high := read(edges[1])):
        raise InputError(f"in {text!r:.80} the lower figure must come first")
    return low, high
