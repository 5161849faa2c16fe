"""An ONNX file's weights and metadata. The `onnx` package is optional, and takes longer to import than a small scan."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from emitscope_engines.engine import EngineError

# Field numbers, from onnx.proto.
_GRAPH, _METADATA = 7, 14
_NODES, _INITIALIZERS = 1, 5
_INPUTS, _OPERATOR = 1, 4
_DIMENSIONS, _NAME, _RAW_DATA = 1, 8, 9
_KEY, _VALUE = 1, 2


def read_weights(path: Path) -> tuple[list[np.ndarray], dict[str, str]]:
    """The constants of its convolutions and additions, in the graph's order; and its metadata."""
    try:
        return _weights(_fields(path.read_bytes()))
    except (DecodeError, IndexError, TypeError, ValueError) as error:
        raise EngineError(f"{path} is not a usable ONNX network: {error}") from error


def _weights(model: dict[int, list[Any]]) -> tuple[list[np.ndarray], dict[str, str]]:
    graph = _fields(model[_GRAPH][0])
    tensors = {tensor[_NAME][0]: tensor for tensor in map(_fields, graph[_INITIALIZERS])}
    nodes = [node for node in map(_fields, graph[_NODES]) if node[_OPERATOR][0] in (b"Conv", b"Add")]
    used = [tensors[name] for node in nodes for name in node[_INPUTS] if name in tensors]
    weights = [np.frombuffer(tensor[_RAW_DATA][0], "<f4").reshape(tensor[_DIMENSIONS]) for tensor in used]
    return weights, {entry[_KEY][0].decode(): entry[_VALUE][0].decode() for entry in map(_fields, model[_METADATA])}


def _fields(message: bytes) -> dict[int, list[Any]]:
    fields = defaultdict(list)
    for field in UnknownFieldSet(Empty.FromString(message)):
        fields[field.field_number].append(field.data)
    return fields
