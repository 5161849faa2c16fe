"""Samples with no header, in a file or a pipe."""

import logging
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from emitscope.samples import FORMAT_HELP, InputError, SampleFormat, Tuning, sample_format
from emitscope.sources.formats.compressed import dataset_of, unpacked_name
from emitscope.sources.formats.names import DOUBTFUL_ENDINGS, named_format, named_tunings, tuning_of
from emitscope.sources.formats.portapack import noted_tuning
from emitscope.sources.recording import BLOCK_BYTES, ENDLESS, Capture, Recording, dataset_recording
from emitscope.sources.source import Overrides

STANDARD_INPUT = Path("-")

log = logging.getLogger(__name__)


def open_raw(path: Path, overrides: Overrides) -> Iterator[Recording]:
    """It may be compressed."""
    if not path.stat().st_size:
        raise InputError("holds no samples")
    kind, tuning = _described(path, overrides, *noted_tuning(unpacked_name(path)))
    recording = dataset_recording(dataset := dataset_of(path), kind, tuning)
    yield replace(recording, bare=dataset.plain and dataset.size == recording.sample_count * recording.row_bytes)


def open_pipe(path: Path, overrides: Overrides, check_start: Callable[[bytes], None]) -> Recording:
    """It can be read once, from the start. ``check_start`` is shown the first bytes that come."""
    kind, tuning = _described(path, overrides)
    blocks = partial(_piped, path, check_start)
    return Recording(path, path, kind, [Capture(0, 0, ENDLESS, tuning)], blocks, seekable=False)


def _described(
    path: Path, overrides: Overrides, rate: float | None = None, centre: float | None = None
) -> tuple[SampleFormat, Tuning]:
    kind = named_format(path) if overrides.format is None else sample_format(overrides.format)
    if kind is None:
        rate_too = overrides.sample_rate is None and len(named_tunings(path).rates) != 1
        raise InputError(
            f"raw samples do not describe themselves; give --format ({FORMAT_HELP}){' and --rate' * rate_too}"
        )
    tuning = tuning_of(path, overrides, rate, centre)
    if overrides.format is None and unpacked_name(path).suffix.lower() in DOUBTFUL_ENDINGS:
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
        while block:
            if first_byte < len(block):
                yield block[first_byte:]
            first_byte, block = max(first_byte - len(block), 0), file.read(BLOCK_BYTES)
