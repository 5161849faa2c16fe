"""Samples with no header, in a file or a pipe."""

import logging
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from emitscope.samples import FORMAT_HELP, InputError, SampleFormat, Tuning
from emitscope.sources.formats.names import named_format, named_tunings, tuning_of, typed_format
from emitscope.sources.recording import BLOCK_BYTES, ENDLESS, Capture, Recording, steady_recording
from emitscope.sources.source import Overrides

STANDARD_INPUT = Path("-")

log = logging.getLogger(__name__)


def open_raw(path: Path, overrides: Overrides) -> Iterator[Recording]:
    size = path.stat().st_size
    if not size:
        raise InputError("holds no samples")
    recording = steady_recording(path, *_described(path, overrides), [(0, size)])
    yield replace(recording, bare=size == recording.sample_count * recording.row_bytes)


def open_pipe(path: Path, overrides: Overrides, check_start: Callable[[bytes], None]) -> Recording:
    """It can be read once, from the start. ``check_start`` is shown the first bytes that come."""
    kind, tuning = _described(path, overrides)
    blocks = partial(_piped, path, check_start)
    return Recording(path, path, kind, [Capture(0, 0, ENDLESS, tuning)], blocks, seekable=False)


def _described(path: Path, overrides: Overrides) -> tuple[SampleFormat, Tuning]:
    kind = named_format(path) if overrides.format is None else typed_format(overrides.format)
    if kind is None:
        rate_too = overrides.sample_rate is None and len(named_tunings(path)[0]) != 1
        raise InputError(
            f"raw samples do not describe themselves; give --format ({FORMAT_HELP}){' and --rate' * rate_too}"
        )
    tuning = tuning_of(path, overrides)
    if overrides.format is None and path.suffix.lower() == ".data":
        log.info("%s: going by its name, the format is %s", path, kind.name)
    return kind, tuning


def _piped(path: Path, check_start: Callable[[bytes], None], first_byte: int) -> Iterator[bytes]:
    if path == STANDARD_INPUT and sys.stdin.isatty():
        raise InputError("standard input is a terminal; pipe samples into it")
    # Unbuffered, a read gives what has come so far, and holds no lock when the program ends.
    with open(0 if path == STANDARD_INPUT else path, "rb", buffering=0, closefd=path != STANDARD_INPUT) as file:
        if not (block := file.read(BLOCK_BYTES)):
            raise InputError("holds no samples")
        check_start(block)
        yield block
        yield from iter(partial(file.read, BLOCK_BYTES), b"")
