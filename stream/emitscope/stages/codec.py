"""Items as message parts, for a link between processes: msgpack, with each array in a part of its own."""

from collections.abc import Sequence
from typing import Any

import msgpack
import numpy as np

from emitscope.analysis.framing import Span
from emitscope.analysis.pieces import Piece
from emitscope.dsp.arrays import on_gpu, to_host
from emitscope.dsp.image import FrameImage, FrameMeans, Grid
from emitscope.samples import InputError, Tuning
from emitscope.stages.items import End, Failure, Item, Job, Status

_TYPE = "!"
_RECORDS = {
    kind.__name__: kind for kind in (Job, Status, Failure, End, Span, Tuning, FrameImage, FrameMeans, Grid, Piece)
}
_ARRAYS = {"<f4": np.float32, "<c8": np.complex64}


def encode(item: Item) -> list[Any]:
    arrays: list[np.ndarray] = []

    def describe(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if isinstance(value, np.ndarray) or on_gpu(value):
            arrays.append(np.ascontiguousarray(to_host(value)))
            return {_TYPE: value.dtype.str, "part": len(arrays), "shape": value.shape}
        return {_TYPE: type(value).__name__} | vars(value)

    return [msgpack.packb(item, default=describe), *arrays]


def decode(parts: Sequence[memoryview]) -> Item:
    def revive(fields: dict[str, Any]) -> Any:
        kind = fields.pop(_TYPE, None)
        if kind in _ARRAYS:
            return np.frombuffer(parts[fields["part"]], _ARRAYS[kind]).reshape(fields["shape"])
        return fields if kind is None else _RECORDS[kind](**fields)

    try:
        item = msgpack.unpackb(parts[0], object_hook=revive)
    except (ValueError, TypeError, LookupError, msgpack.UnpackException):
        item = None
    if not isinstance(item, Item):
        raise InputError("a message is not from a stage of this version; samples go to the ingest stage's --source")
    return item
