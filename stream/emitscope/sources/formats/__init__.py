"""Opens a file of samples. To add a format, write its opener and list it in `FORMATS`."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from emitscope.samples import InputError
from emitscope.sigmf.metadata import ARCHIVES, DATA, META
from emitscope.sources.formats import compressed, digital_rf, file_meta, iq_tar, sigmf, sigmf_collection
from emitscope.sources.formats.archive import open_archive
from emitscope.sources.formats.blue import open_blue
from emitscope.sources.formats.matlab import open_matlab
from emitscope.sources.formats.names import named_time_ns
from emitscope.sources.formats.npy import open_npy
from emitscope.sources.formats.packets import open_packets
from emitscope.sources.formats.raw import STANDARD_INPUT, open_pipe, open_raw
from emitscope.sources.formats.sdriq import is_sdriq, open_sdriq
from emitscope.sources.formats.wav import open_wav
from emitscope.sources.radios.pcap import MAGICS
from emitscope.sources.recording import Recording, stamped
from emitscope.sources.source import Overrides

SIGNATURE_BYTES = 1024


@dataclass(frozen=True)
class FileFormat:
    name: str
    begins: Callable[[bytes], object]
    """Whether these are its first bytes. Content decides, whatever the file is called."""
    endings: tuple[str, ...]
    """In a folder, these mark a file as a recording. Without any, its content does."""
    open: Callable[[Path, Overrides], Iterator[Recording]]


def _signature(pattern: bytes) -> Callable[[bytes], object]:
    return re.compile(pattern, re.DOTALL).match


def _open_compressed(path: Path, overrides: Overrides) -> Iterator[Recording]:
    inner = _signed(compressed.unpacked_start(path, SIGNATURE_BYTES))
    if inner is ARCHIVE or path.name.lower().endswith(ARCHIVE.endings):
        return open_archive(path, overrides)
    if inner:
        raise InputError(f"it is a compressed {inner.name} file; unpack it")
    if meta := sigmf.find_metadata(path) or sigmf.find_metadata(compressed.unpacked_name(path)):
        return sigmf.open_pair(meta, overrides)
    return open_raw(path, overrides)


def _refuse_flac(path: Path, overrides: Overrides) -> Iterator[Recording]:
    raise InputError("it is FLAC; convert it to WAV with `flac -d`")


def _refuse_history(path: Path, overrides: Overrides) -> Iterator[Recording]:
    raise InputError("it is a database, with no samples; for a history, use `emitscope history` or `emitscope report`")


ARCHIVE = FileFormat("archive", _signature(rb".{257}ustar|PK\x03\x04"), (*ARCHIVES, ".iq.tar"), open_archive)
FILE_META = FileFormat("GNU Radio file-meta", _signature(file_meta.FILE_META_SIGNATURE), (), file_meta.open_file_meta)
FORMATS = (
    FileFormat("WAV", _signature(rb"(RIFF|RIFX|RF64|BW64)....WAVE"), (".wav", ".rf64"), open_wav),
    FileFormat("NumPy", _signature(rb"\x93NUMPY"), (".npy",), open_npy),
    FileFormat("BLUE", _signature(rb"BLUE[A-Z ]{8}"), (), open_blue),
    FileFormat("MATLAB", _signature(rb"MATLAB \d\.\d MAT-file"), (".mat",), open_matlab),
    FileFormat("SDRangel", is_sdriq, (".sdriq",), open_sdriq),
    FileFormat("packet capture", _signature(b"|".join(map(re.escape, MAGICS))), (".pcap", ".pcapng"), open_packets),
    FileFormat("compressed", _signature(compressed.COMPRESSED_SIGNATURE), (".tgz",), _open_compressed),
    FileFormat("FLAC", _signature(rb"fLaC\0"), (".flac",), _refuse_flac),
    FileFormat("SQLite", _signature(rb"SQLite format 3\0"), (".sqlite",), _refuse_history),
    ARCHIVE,
    FILE_META,
    FileFormat("iq-tar", _signature(rb"[^\0]*" + iq_tar.ROOT), (), iq_tar.open_unpacked),
)
UNSIGNED = {".mat": open_matlab, sigmf_collection.ENDING: sigmf_collection.open_collection}
"""Known by their endings alone. MATLAB's oldest files, which analysers still write, have no signature."""


def open_recordings(path: Path, overrides: Overrides) -> Iterator[Recording]:
    """Raises `InputError` or `OSError`, after giving those of a file's recordings that are good."""
    for recording in _recordings(path, overrides):
        yield recording if recording.part else stamped(recording, named_time_ns(path))


def _recordings(path: Path, overrides: Overrides) -> Iterator[Recording]:
    if is_pipe(path):
        yield open_pipe(path, overrides, _refuse_headers)
    elif digital_rf.channels_in(path):
        yield from digital_rf.open_digital_rf(path, overrides)
    elif path.is_file() and (known := format_of(path)):
        yield from known.open(path, overrides)
    elif path.is_dir():
        raise InputError("is a folder")
    elif (meta := sigmf.find_metadata(path)) and meta.is_file():
        yield from sigmf.open_pair(meta, overrides)
    elif not path.exists():
        raise InputError("no such file")
    elif (header := file_meta.detached_header(path)).is_file() and format_of(header) is FILE_META:
        yield from file_meta.open_file_meta(header, overrides)
    elif opener := UNSIGNED.get(path.suffix.lower()):
        yield from opener(path, overrides)
    elif overrides.format is None and path.suffix.lower() == DATA:
        raise InputError(f"{path.stem}{META} is not beside it; without it, give --format and --rate")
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
    return next((known for known in FORMATS if known.begins(start)), None)


def _refuse_headers(start: bytes) -> None:
    if known := _signed(start):
        raise InputError(f"a pipe must carry raw samples, but this begins with a header ({known.name}); name the file")
