"""Items as message parts, for a link between processes: msgpack, with each array in a part of its own."""

import math
from collections.abc import Sequence
from dataclasses import fields
from typing import Any, get_origin

import msgpack
import numpy as np

from emitscope.analysis.framing import Span
from emitscope.analysis.records import Tile
from emitscope.dsp.arrays import on_gpu
from emitscope.dsp.image import Grid, TileImage, TileMeans
from emitscope.dsp.resident import download
from emitscope.monitor.pictures import Pictures
from emitscope.monitor.spectrum.frame import FrameSpectrum
from emitscope.pipeline.items import AccountKey, End, Failure, Item, Job, Status
from emitscope.pipeline.ledger import MAX_STREAMS
from emitscope.records import PULSE_COLUMNS, Detection
from emitscope.samples import InputError, Tuning, as_floats

MAX_PART_BYTES = 2**25
MAX_DESCRIPTION_BYTES = 2**23
MAX_ENTRIES = 2**14
"""Of one list or map."""
_TYPE = "!"
_ENVELOPES = Job, Status, Failure, End, AccountKey, Span, Tuning, Detection
"""What the stage loop, the ledger and the monitor rely on. Other content that makes no sense only fails its frame."""
_CONTENTS = Tile, TileImage, TileMeans, Grid, Pictures, FrameSpectrum
_RECORDS = {kind.__name__: kind for kind in (*_ENVELOPES, *_CONTENTS)}
_CONTENT_TYPES = {"frame": type(None), "tiles": list, "pictures": Pictures | None}
_ARRAYS = {np.dtype(kind).str: kind for kind in (np.bool, np.int64, np.float32, np.float64, np.complex64)}
_POSITIVE_PARAMS = "period_s", "pulse_width_s", "symbol_rate_hz"


def encode(item: Item) -> list[Any]:
    arrays: list[np.ndarray] = []
    if isinstance(item, Job) and item.samples is not None:
        item = item.changed(samples=as_floats(item.samples), frame=None, tiles=item.frame.tiles() if item.frame else [])

    def describe(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if isinstance(value, np.ndarray) or on_gpu(value):
            arrays.append(np.ascontiguousarray(download(value)))
            return {_TYPE: value.dtype.str, "part": len(arrays), "shape": value.shape}
        return {_TYPE: type(value).__name__} | vars(value)

    return [msgpack.packb(item, default=describe), *arrays]


def decode(parts: Sequence[memoryview]) -> Item:
    def revive(values: dict[str, Any]) -> Any:
        kind = values.pop(_TYPE, None)
        if kind in _ARRAYS:
            return np.frombuffer(parts[values["part"]], _ARRAYS[kind]).reshape(values["shape"])
        return values if kind is None else _checked(_RECORDS[kind](**values))

    try:
        description = parts[0][:MAX_DESCRIPTION_BYTES]
        item = msgpack.unpackb(description, object_hook=revive, max_array_len=MAX_ENTRIES, max_map_len=MAX_ENTRIES)
    except (ValueError, OverflowError, TypeError, LookupError, msgpack.UnpackException):
        item = None
    if not isinstance(item, Item):
        raise InputError("a message is not from a stage of this version; samples go to the ingest stage's --source")
    return item


def _checked(record: Any) -> Any:
    if not isinstance(record, _ENVELOPES):
        return record
    for field in fields(record):
        kind: Any = _CONTENT_TYPES.get(field.name, int | float if field.type is float else field.type)
        kind = get_origin(kind) if get_origin(kind) in (dict, list) else kind
        value = getattr(record, field.name)
        if not isinstance(value, kind) or (isinstance(value, int) and not -(2**63) < value < 2**63):
            raise TypeError(field.name)
    if isinstance(record, AccountKey) and not 0 <= record.row <= MAX_STREAMS:
        raise ValueError("row")
    if isinstance(record, Span) and record.fresh_count <= 0:
        raise ValueError("span")
    if isinstance(record, Job) and not _are_pulses(record.pulses):
        raise ValueError("pulses")
    if isinstance(record, Detection) and not _is_valid(record):
        raise ValueError("detection")
    return record


def _are_pulses(pulses: np.ndarray | None) -> bool:
    if pulses is None:
        return True
    return pulses.dtype == float and pulses.shape[1:] == (len(PULSE_COLUMNS),) and bool((abs(pulses) < 2**53).all())


def _is_valid(part: Detection) -> bool:
    """The monitor remembers a detection, so a senseless one would fail more than its own frame."""
    figures = [part.confidence, part.freq_low_hz, part.freq_high_hz, part.snr_db]
    for value in part.params.values():
        figures += value if isinstance(value, list) else [value]
    return all(map(math.isfinite, figures)) and all(part.params.get(name, 1) > 0 for name in _POSITIVE_PARAMS)
