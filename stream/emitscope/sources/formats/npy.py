"""NumPy arrays. Time runs along the longer axis; across it, two real numbers are I and Q, and others are channels."""

import logging
import math
import warnings
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from io import BytesIO
from pathlib import Path
from tokenize import TokenError

import numpy as np
from numpy.lib import format as npy

from emitscope.samples import InputError, SampleFormat
from emitscope.sources.formats.names import paired_format, tuning_of
from emitscope.sources.recording import BLOCK_BYTES, Recording, checked_channels, steady_recording
from emitscope.sources.source import Overrides

MAX_NPY_HEADER_BYTES = 2**13

log = logging.getLogger(__name__)


def open_npy(path: Path, overrides: Overrides) -> Iterator[Recording]:
    shape, fortran_order, dtype, offset = _read_header(path)
    axes = [length for length in (shape[::-1] if fortran_order else shape) if length != 1] or [1]
    if dtype.kind not in "iufc" or len(axes) > 2 or min(axes) < 0:
        raise InputError(f"it holds {dtype} of shape {shape}, not numbers in one or two dimensions")
    if not (stated_bytes := math.prod(axes) * dtype.itemsize):
        raise InputError("holds no samples")
    across, planar = checked_channels(min(axes) if len(axes) == 2 else 1), axes[0] < axes[-1]
    stated = SampleFormat.of(dtype)
    paired = stated.real and across == 2
    kind, channels = paired_format(path, overrides, stated.as_real(stated.real and not paired), 1 if paired else across)
    if across > 1:
        log.info("%s: its shape %s is taken as %d channel(s) of %s", path, shape, channels, kind.name)
    if (held := path.stat().st_size - offset) < stated_bytes:
        if planar:
            raise InputError("it is shorter than its header says")
        log.warning("%s: it is shorter than its header says; reading what is there", path)
    recording = steady_recording(path, kind, tuning_of(path, overrides), [(offset, min(held, stated_bytes))], channels)
    if planar:
        recording = replace(recording, blocks=partial(_interleaved, path, offset, dtype.itemsize, *axes))
    yield recording


def _read_header(path: Path) -> tuple[tuple[int, ...], bool, np.dtype, int]:
    with path.open("rb") as file:
        start = BytesIO(file.read(MAX_NPY_HEADER_BYTES))
    try:
        with warnings.catch_warnings(action="ignore"):  # about files from Python 2
            read = npy.read_array_header_1_0 if npy.read_magic(start)[0] == 1 else npy.read_array_header_2_0
            return *read(start), start.tell()
    except (ValueError, TypeError, LookupError, SyntaxError, TokenError, MemoryError, RecursionError) as error:
        raise InputError(f"its NumPy header is damaged: {error!s:.100}") from None


def _interleaved(path: Path, offset: int, item_bytes: int, rows: int, length: int, first_byte: int) -> Iterator[bytes]:
    """From an array that keeps each channel, or I and then Q, in a row of its own."""
    step, (start, skipped) = BLOCK_BYTES // (rows * item_bytes), divmod(first_byte, rows * item_bytes)
    with path.open("rb") as file:
        for first in range(start, length, step):
            block = np.empty((rows, min(step, length - first) * item_bytes), np.uint8)
            for number, row in enumerate(block):
                file.seek(offset + (number * length + first) * item_bytes)
                if file.readinto(row.data) < len(row):
                    return
            yield block.view(f"V{item_bytes}").T.tobytes()[skipped if first == start else 0 :]
