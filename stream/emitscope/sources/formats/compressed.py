"""Files in gzip, zstd, xz or bzip2, read as they are unpacked."""

import bz2
import gzip
import logging
import lzma
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from io import BufferedIOBase
from pathlib import Path
from typing import IO, Any

from emitscope.samples import InputError
from emitscope.sources.recording import BLOCK_BYTES, Dataset

COMPRESSED_ENDINGS = ".gz", ".zst", ".zstd", ".xz", ".bz2"
MAX_COMPRESSION, ANY_COMPRESSION_BYTES = 200, 2**28
"""Noise packs less than ten times. Up to the second figure, a file may unpack to any multiple of its size."""

Unpacker = Callable[[Path | IO[bytes]], BufferedIOBase]

log = logging.getLogger(__name__)


def _open_zstd(file: Path | IO[bytes]) -> BufferedIOBase:
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd
    return zstd.ZstdFile(file)


_UNPACKERS: dict[bytes, Callable[..., Any]] = {
    rb"\x1f\x8b\x08": gzip.open,
    rb"\x28\xb5\x2f\xfd|\x50\x2a\x4d\x18": _open_zstd,  # the second is pzstd's
    rb"\xfd7zXZ\0": lzma.open,
    rb"BZh\d1AY": bz2.open,
}
COMPRESSED_SIGNATURE = b"|".join(_UNPACKERS)


def unpacker_of(path: Path) -> Unpacker | None:
    with path.open("rb") as file:
        start = file.read(8)
    return next((unpacker for signature, unpacker in _UNPACKERS.items() if re.match(signature, start)), None)


def unpacked_name(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() in COMPRESSED_ENDINGS else path


def unpacked_start(path: Path, byte_count: int) -> bytes:
    with _unpacked(path) as file:
        return file.read(byte_count)


def dataset_of(path: Path) -> Dataset:
    """All of a file, unpacked if it is compressed."""
    if unpacker := unpacker_of(path):
        return Dataset(path, partial(_unpacked, path), _unpacked_size(path, unpacker), plain=False)
    return Dataset(path, lambda: path.open("rb"), path.stat().st_size)


def check_expansion(packed_bytes: int, unpacked_bytes: int) -> None:
    if not 0 <= unpacked_bytes <= max(MAX_COMPRESSION * packed_bytes, ANY_COMPRESSION_BYTES):
        raise InputError(f"it unpacks to over the limit of {MAX_COMPRESSION} times its size")


@contextmanager
def damage_reported(*errors: type[Exception]) -> Iterator[None]:
    """``errors`` are what a container's module raises for it."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        from_bz2_or_gzip = isinstance(error, OSError) and error.errno is None
        from_zstd = type(error).__name__ == "ZstdError"  # its module is imported only where it is needed
        if not (isinstance(error, (lzma.LZMAError, zlib.error, EOFError, *errors)) or from_bz2_or_gzip or from_zstd):
            raise
        raise InputError(f"it is damaged or cut short ({error!s:.100})") from None


@contextmanager
def _unpacked(path: Path) -> Iterator[BufferedIOBase]:
    if not (unpacker := unpacker_of(path)):
        raise InputError("it changed while it was read")
    with damage_reported(), unpacker(path) as file:
        yield file


def _unpacked_size(path: Path, unpacker: Unpacker) -> int:
    """No header states it reliably, so the file is unpacked once to see."""
    size = 0
    with damage_reported(), path.open("rb") as packed, unpacker(packed) as file:
        try:
            while block := file.read1(BLOCK_BYTES):
                size += len(block)
                check_expansion(packed.tell(), size)
        except EOFError:
            log.warning("%s: it is cut short; reading what is there", path)
    return size
