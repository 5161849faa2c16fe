"""Users' band plans and bookmarks, and the name that they give a signal's frequency."""

import logging
import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec
import numpy as np

from emitscope.samples import InputError
from emitscope.services.catalogue import TUNING_ERROR
from emitscope.services.frequency_tables import Allocation, bookmark, read_table
from emitscope.text import plain_name, printable, read_text

MAX_BAND_PLAN_BYTES, MAX_ALLOCATION_CHARACTERS = 2**24, 128
WIDEST_WIDTHS = 3
"""A signal this many times as wide as a channel only passes over it."""
BOOKMARK_REACH_WIDTHS, BOOKMARK_REACH_HZ = 0.6, 25e3
"""How far from a signal's middle a bookmark with no width may be: at its edge, as for SSB, but within a channel."""
SDRPP_MODES = {4: "USB", 6: "LSB"}

log = logging.getLogger(__name__)


class BandPlan:
    def __init__(self, allocations: Sequence[Allocation]) -> None:
        self._names = [each.name for each in allocations]
        lows, highs = np.array([(each.low_hz, each.high_hz) for each in allocations]).reshape(-1, 2).T
        self._centres_hz, self._widths_hz = (lows + highs) / 2, highs - lows

    def name_at(self, low_hz: float, high_hz: float) -> str | None:
        """Of the narrowest entry that holds the signal's middle; among equals, the nearest."""
        if not self._names:
            return None
        centre_hz, width_hz = (low_hz + high_hz) / 2, high_hz - low_hz
        reach_hz = max(min(BOOKMARK_REACH_WIDTHS * width_hz, BOOKMARK_REACH_HZ), TUNING_ERROR * abs(centre_hz))
        distances_hz, widths_hz = np.abs(self._centres_hz - centre_hz), self._widths_hz
        holding = (distances_hz <= widths_hz / 2) & (WIDEST_WIDTHS * widths_hz >= width_hz)
        fitting = np.flatnonzero(np.where(widths_hz > 0, holding, distances_hz <= reach_hz))
        if not len(fitting):
            return None
        return self._names[fitting[np.lexsort((distances_hz[fitting], widths_hz[fitting].round()))[0]]]


def read_band_plan(path: Path) -> list[Allocation]:
    """A table, gqrx's bookmarks or band plan, or SDR++'s."""
    text, usable = read_text(path, MAX_BAND_PLAN_BYTES), []
    is_json = text.lstrip().startswith("{") or path.suffix.lower() == ".json"
    try:
        found = list(_read_sdrpp(text) if is_json else read_table(text))
    except (InputError, msgspec.DecodeError) as error:
        raise InputError(f"{path}: {error}") from None
    for name, low_hz, high_hz in found:
        name = printable(plain_name(name))[:MAX_ALLOCATION_CHARACTERS]
        if name and low_hz <= high_hz:
            usable.append(Allocation(name, low_hz, high_hz))
        elif math.isnan(low_hz):
            log.warning("%s: %s has no frequency, and is left out", path, name or "an entry")
        else:
            fault = f"ends below its start, at {high_hz:.12g} Hz" if name else "has no name"
            log.warning("%s: the entry at %.12g Hz %s, and is left out", path, low_hz, fault)
    if not usable:
        log.warning("%s: it names no frequency", path)
    return usable


class _Band(msgspec.Struct):
    name: str
    start: float
    end: float


class _Bookmark(msgspec.Struct):
    frequency: float
    bandwidth: float = 0.0
    mode: int = 0


class _Sdrpp(msgspec.Struct):
    """A band plan has the first, exported bookmarks the second, and the frequency manager's own file the third."""

    bands: list[_Band] = []
    bookmarks: dict[str, _Bookmark] | None = None
    lists: dict[str, "_Sdrpp"] = {}

    def allocations(self) -> Iterator[Allocation]:
        for band in self.bands:
            yield Allocation(band.name, band.start, band.end)
        for name, saved in (self.bookmarks or {}).items():
            yield bookmark(name, saved.frequency, saved.bandwidth, SDRPP_MODES.get(saved.mode, ""))
        for each in self.lists.values():
            yield from each.allocations()


def _read_sdrpp(text: str) -> Iterator[Allocation]:
    if (file := msgspec.json.decode(text, type=_Sdrpp, strict=False)) == _Sdrpp():
        raise InputError('it is JSON, but has none of the "bands", "bookmarks" or "lists" that SDR++ writes')
    return file.allocations()
