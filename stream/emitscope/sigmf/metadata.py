"""A SigMF document: its files' names, how it is read, and its fields."""

import json
import re
import reprlib
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from emitscope.protocol.wire import whole_number
from emitscope.samples import InputError

META, DATA = ".sigmf-meta", ".sigmf-data"
ARCHIVES = ".sigmf", ".sigmf.gz", ".sigmf.xz", ".sigmf.zst", ".sigmf.zip"
CHANNEL = "emitscope:channel"
SOURCE = "emitscope:source"
"""The file that ``scan --sigmf`` made a recording from, relative to the metadata."""
CHECKSUM = "emitscope:checksum"
"""Of an annotation as ``scan --sigmf`` wrote it."""
MAX_META_BYTES = 2**28

Fields = Mapping[str, Any]


def pair_paths(path: Path) -> tuple[Path, Path]:
    """The metadata's and the samples'. ``path`` may have either's ending, an archive's, or none."""
    stem = path.with_suffix("") if path.suffix.lower() in (META, DATA, ".sigmf") else path
    if path.suffix in (META.upper(), DATA.upper()):
        return Path(f"{stem}{META.upper()}"), Path(f"{stem}{DATA.upper()}")
    return Path(f"{stem}{META}"), Path(f"{stem}{DATA}")


def dataset_name(meta_name: str, document: Fields) -> str:
    """Always that of a sibling: metadata cannot point anywhere else."""
    if (named := document["global"].get("core:dataset")) is None:
        return meta_name[: -len(DATA)] + (DATA.upper() if meta_name.endswith(META.upper()) else DATA)
    name = PureWindowsPath(str(named)).name
    if name in ("", "..") or not name.isprintable():
        raise InputError(f"core:dataset must be a file's name, not {reprlib.repr(named)}")
    return name


def read_metadata(meta: Path, section: str = "global") -> dict[str, Any]:
    check_metadata_size(meta.stat().st_size)
    return parse_metadata(meta.read_bytes(), section)


def check_metadata_size(size: int) -> None:
    if size > MAX_META_BYTES:
        raise InputError(f"the metadata is larger than the limit of {MAX_META_BYTES >> 20} MiB")


def parse_metadata(text: bytes, section: str = "global") -> dict[str, Any]:
    """``section`` is the object that it must have."""
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"the metadata is not JSON: {error}") from None
    if not isinstance(document, dict) or not isinstance(document.get(section), dict):
        raise InputError(f'the metadata has no "{section}" object')
    if isinstance(old := document[section].get("core:extensions"), dict):  # before 1.0: "optional", or a version
        document[section]["core:extensions"] = [
            {"name": name, "version": "0.0.0" if value == "optional" else str(value), "optional": value == "optional"}
            for name, value in old.items()
        ]
    return document


def segments(document: Fields, name: str) -> list[dict[str, Any]]:
    listed = document.get(name) or []
    if not isinstance(listed, list) or not all(isinstance(segment, dict) for segment in listed):
        raise InputError(f'"{name}" must be a list of objects')
    return listed


def positions(listed: Sequence[Fields], offset: int) -> list[int]:
    """Indices should include core:offset, but many writers count from the file's first sample."""
    starts = [count_of(segment, "core:sample_start") for segment in listed]
    ours = [CHECKSUM in segment for segment in listed]
    absolute = all(own or start >= offset for own, start in zip(ours, starts, strict=True))
    return [start - offset * (absolute or own) for own, start in zip(ours, starts, strict=True)]


def count_of(fields: Fields, name: str, default: int = 0) -> int:
    return default if fields.get(name) is None else whole_number(name, fields[name])


def time_ns_of(capture: Fields) -> int | None:
    with suppress(KeyError, TypeError, ValueError):  # times are optional, and only advise
        time = datetime.fromisoformat(text := capture["core:datetime"])
        fraction = re.search(r"[.,]([0-9]{1,9})", text)  # which `datetime` cuts to microseconds
        seconds = round(time.replace(microsecond=0, tzinfo=time.tzinfo or UTC).timestamp())
        return seconds * 10**9 + (int(fraction[1].ljust(9, "0")) if fraction else 0)
    return None


def iso_time(time_ns: int) -> str:
    seconds, nanoseconds = divmod(time_ns, 10**9)
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%S}.{nanoseconds:09d}Z"


def checksum(value: object) -> int:
    return zlib.crc32(json.dumps(value, sort_keys=True, default=np.generic.item).encode())
