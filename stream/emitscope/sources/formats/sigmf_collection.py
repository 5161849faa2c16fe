"""A SigMF collection, which names the recordings beside it."""

import reprlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path, PureWindowsPath

from emitscope.samples import InputError
from emitscope.sigmf.metadata import META, read_metadata
from emitscope.sources.formats import sigmf
from emitscope.sources.recording import Recording, open_parts
from emitscope.sources.source import Overrides

ENDING = ".sigmf-collection"


def open_collection(path: Path, overrides: Overrides) -> Iterator[Recording]:
    streams = read_metadata(path, "collection")["collection"].get("core:streams")
    if not streams or not isinstance(streams, list):
        raise InputError("the collection lists no core:streams")
    yield from open_parts({name: partial(_open_stream, path, name, overrides) for name in map(_name, streams)})


def _name(stream: object) -> str:
    """The hash beside it is not checked: annotating a recording changes that."""
    match stream:
        case {"name": str(name)} | [str(name), *_] if name.isprintable():
            return PureWindowsPath(name).name.removesuffix(META)
    raise InputError(f"an entry of core:streams must name a recording, not {reprlib.repr(stream)}")


def _open_stream(collection: Path, name: str, overrides: Overrides) -> Iterator[Recording]:
    if not (meta := collection.with_name(name + META)).is_file():
        raise InputError(f"{meta.name} is not beside the collection")
    return sigmf.open_pair(meta, overrides)
