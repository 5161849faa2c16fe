"""Opens a file of samples. To add a format, write its opener and list it in `FORMATS`."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from emitscope.samples import InputError
from emitscope.sources.formats import sigmf
from emitscope.sources.formats.archive import open_archive
from emitscope.sources.formats.blue import open_blue
from emitscope.sources.formats.npy import open_npy
from emitscope.sources.formats.packets import open_packets
from emitscope.sources.formats.raw import STANDARD_INPUT, open_pipe, open_raw
from emitscope.sources.formats.wav import open_wav
from emitscope.sources.radios.pcap import MAGICS
from emitscope.sources.recording import Recording
from emitscope.sources.source import Overrides

SIGNATURE_BYTES = 512


@dataclass(frozen=True)
class FileFormat:
    name: str
    signature: bytes
    """A regular expression for its first bytes. Content decides, whatever the file is called."""
    endings: tuple[str, ...]
    """In a folder, these mark a file as a recording. Without any, its content does."""
    open: Callable[[Path, Overrides], Iterator[Recording]]


FORMATS = (
    FileFormat("WAV", rb"(RIFF|RIFX|RF64|BW64)....WAVE", (".wav", ".rf64"), open_wav),
    FileFormat("NumPy", rb"\x93NUMPY", (".npy",), open_npy),
    FileFormat("BLUE", rb"BLUE[A-Z ]{8}", (), open_blue),
    FileFormat("packet capture", b"|".join(map(re.escape, MAGICS)), (".pcap", ".pcapng"), open_packets),
    FileFormat(
        "archive",
        rb".{257}ustar|\x1f\x8b\x08|\xfd7zXZ\0|PK\x03\x04|BZh\d1AY|\x28\xb5\x2f\xfd|fLaC\0",
        sigmf.ARCHIVES,
        open_archive,
    ),
)


def open_recordings(path: Path, overrides: Overrides) -> Iterator[Recording]:
    """Raises `InputError` or `OSError`, after giving those of an archive's recordings that are good."""
    if is_pipe(path):
        yield open_pipe(path, overrides, _refuse_headers)
    elif path.is_file() and (known := format_of(path)):
        yield from known.open(path, overrides)
    elif path.is_dir():
        raise InputError("is a folder")
    elif (meta := sigmf.find_metadata(path)) and meta.is_file():
        yield from sigmf.open_pair(meta, overrides)
    elif not path.exists():
        raise InputError("no such file")
    elif overrides.format is None and path.suffix.lower() == sigmf.DATA:
        raise InputError(f"{path.stem}{sigmf.META} is not beside it; without it, give --format and --rate")
    elif known := next((known for known in FORMATS if path.name.lower().endswith(known.endings)), None):
        raise InputError(f"its {known.name} header is missing; if it holds raw samples, give it another ending")
    else:
        yield from open_raw(path, overrides)


def is_pipe(path: Path) -> bool:
    return path == STANDARD_INPUT or path.is_fifo() or path.is_char_device()


def format_of(path: Path) -> FileFormat | None:
    with path.open("rb") as file:
        return _signed(file.read(SIGNATURE_BYTES))


def _signed(start: bytes) -> FileFormat | None:
    return next((known for known in FORMATS if re.match(known.signature, start, re.DOTALL)), None)


def _refuse_headers(start: bytes) -> None:
    if known := _signed(start):
        raise InputError(f"a pipe must carry raw samples, but this begins with a header ({known.name}); name the file")
