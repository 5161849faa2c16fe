"""A stretch's results as bytes, and the folder that keeps them until a scan is complete. Nothing is pickled."""

import time
import zlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

import msgpack
import numpy as np

from emitscope.analysis.framing import Span
from emitscope.analysis.identify.naming import Look
from emitscope.analysis.measure.meter import Reading
from emitscope.analysis.offline import Faults
from emitscope.analysis.records import Finder, Proposal, View
from emitscope.dsp.image import FrameMeans, Grid
from emitscope.dsp.zoom import Box
from emitscope.samples import Tuning
from emitscope_engines.cache import cache_folder
from emitscope_engines.replacing import replacing
from emitscope_tools.scanning.sightings import Measurement, Sighting, Sightings, UsualFloor

VERSION = 1
KEPT_DAYS = 30
_TYPE = "!"
_KINDS = (
    Sightings,
    Sighting,
    UsualFloor,
    Span,
    Tuning,
    Proposal,
    View,
    FrameMeans,
    Grid,
    Look,
    Faults,
    Measurement,
    Reading,
)
_RECORDS = {kind.__name__: kind for kind in _KINDS}
_VALUES: dict[str, Callable[[Any], Any]] = {"tuple": tuple, "Box": Box._make, "Finder": Finder}


def pack_results(results: Sightings, faults: Faults) -> bytes:
    return zlib.compress(msgpack.packb([results, faults], default=_describe, strict_types=True), level=1)


def unpack_results(packed: bytes) -> tuple[Sightings, Faults]:
    results, faults = msgpack.unpackb(zlib.decompress(packed), object_hook=_revive)
    return results, faults


def _describe(value: Any) -> dict[str, Any]:
    """Types are kept, because following in single precision would not round as it does in double."""
    if isinstance(value, np.generic | np.ndarray):
        return {_TYPE: value.dtype.str, "value": value.tolist(), "shape": list(value.shape)}
    if isinstance(value, tuple):
        return {_TYPE: type(value).__name__, "value": list(value)}
    if isinstance(value, Finder):
        return {_TYPE: "Finder", "value": value.value}
    return {_TYPE: type(value).__name__} | vars(value)


def _revive(fields: dict[str, Any]) -> Any:
    if (kind := fields.pop(_TYPE, None)) is None:
        return fields
    if kind in _RECORDS:
        return _RECORDS[kind](**fields)
    if kind in _VALUES:
        return _VALUES[kind](fields["value"])
    return np.array(fields["value"], kind).reshape(fields["shape"])[()]


class SavedResults:
    """One file a stretch, on the client."""

    def __init__(self) -> None:
        self.folder = cache_folder(f"scans-{VERSION}")
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for path in self.folder.iterdir():
            with suppress(FileNotFoundError):  # another scan has just finished
                if path.stat().st_mtime < time.time() - KEPT_DAYS * 86400:
                    path.unlink()

    def get(self, key: str) -> bytes | None:
        """None too for one that a crash has damaged."""
        try:
            zlib.decompress(packed := (self.folder / key).read_bytes())
        except (FileNotFoundError, zlib.error):
            return None
        return packed

    def put(self, key: str, packed: bytes) -> None:
        with replacing(self.folder / key) as draft:
            draft.write_bytes(packed)

    def forget(self, keys: Iterable[str]) -> None:
        for key in keys:
            (self.folder / key).unlink(missing_ok=True)
