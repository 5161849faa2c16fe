"""Digital RF: a folder of HDF5 files for each channel."""

from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from emitscope.samples import InputError, SampleFormat, Tuning, sample_format
from emitscope.sources.formats.names import overridden
from emitscope.sources.recording import Capture, Recording, add_capture, checked_channels, open_parts, stamped
from emitscope.sources.source import Overrides

PROPERTIES = "drf_properties.h5"
"""Marks a channel's folder, and stands for the channel."""
RATE_FRACTION = "sample_rate_numerator", "sample_rate_denominator"
READ_SAMPLES = 2**18
LEAST_PADDING = 256


def channels_in(path: Path) -> list[Path]:
    """Given a channel's folder, its properties, or the folder above."""
    if path.name == PROPERTIES and path.is_file():
        return [path]
    return [*path.glob(PROPERTIES)] or sorted(path.glob(f"*/{PROPERTIES}"))


def open_digital_rf(path: Path, overrides: Overrides) -> Iterator[Recording]:
    yield from open_parts({each.parent.name: partial(_open_channel, each, overrides) for each in channels_in(path)})


def _open_channel(path: Path, overrides: Overrides) -> Iterator[Recording]:
    """Each subchannel is a recording, since it has a centre of its own."""
    try:
        from digital_rf import DigitalRFReader
    except ImportError:
        raise InputError("reading Digital RF needs an extra: pip install 'emitscope[digital-rf]'") from None
    folder = path.parent.resolve()
    with _damage_reported():
        reader, name = DigitalRFReader(str(folder.parent)), folder.name
        properties, (first, last) = reader.get_properties(name), reader.get_bounds(name)
        if first is None:
            raise InputError("holds no samples")
        stored = {int(start): int(count) for start, count in reader.get_continuous_blocks(first, last, name).items()}
        retunes = _retunes(reader, name) if any(folder.glob("metadata/*/*.h5")) else {}
    rate = overridden(path, "--rate", overrides.sample_rate, float(properties["samples_per_second"]))
    # Its sample indices count from 1970.
    start_ns = min(stored, default=0) * 10**9 // Fraction(*map(int, map(properties.get, RATE_FRACTION)))
    kind = sample_format("cf32" if properties["is_complex"] else "rf32")
    subchannels = checked_channels(int(properties["num_subchannels"]))
    for subchannel in range(subchannels):
        centres = {start: float(each[min(subchannel, len(each) - 1)]) for start, each in retunes.items() if len(each)}
        overridden(path, "--freq", overrides.center_frequency, next(iter(centres.values()), None))
        given = overrides.center_frequency
        captures = _captures(stored, centres if given is None else {first: given}, rate)
        blocks = partial(_blocks, partial(reader.read, channel_name=name, sub_channel=subchannel), stored, kind)
        recording = Recording(path, path, kind, captures, blocks, part=f"sub{subchannel}" * (subchannels > 1))
        yield stamped(recording, start_ns)


@contextmanager
def _damage_reported() -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (OSError, ValueError, LookupError) as error:
        raise InputError(f"its Digital RF files cannot be read: {error!s:.200}") from None


def _retunes(reader: Any, name: str) -> dict[int, np.ndarray]:
    """Each subchannel's centre, from each sample on."""
    metadata = reader.get_digital_metadata(name)
    notes = metadata.read(*metadata.get_bounds())  # its forward fill would give a later note in the same file
    return {int(at): np.ravel(note["center_frequencies"]) for at, note in notes.items() if "center_frequencies" in note}


def _captures(stored: dict[int, int], centres: dict[int, float], rate: float | None) -> list[Capture]:
    captures: list[Capture] = []
    retunes, expected = sorted(centres.items(), reverse=True), min(stored, default=0)
    centre = retunes[-1][1] if retunes else 0.0  # a continuous channel begins with padding, before any metadata
    for start, count in stored.items():
        at = start
        while at < start + count:
            while retunes and retunes[-1][0] <= at:
                centre = retunes.pop()[1]
            stop = min(retunes[-1][0], start + count) if retunes else start + count
            add_capture(captures, at - expected, stop - at, Tuning.checked(rate, centre))
            at = expected = stop
    return captures


def _blocks(read: Any, stored: dict[int, int], kind: SampleFormat, first_byte: int) -> Iterator[bytes]:
    skipped = first_byte // kind.sample_bytes
    for start, count in stored.items():
        for at, stop in pairwise([*range(start + skipped, start + count, READ_SAMPLES), start + count]):
            with _damage_reported():
                (values,) = read(at, stop - 1).values()
            yield _floats(np.ascontiguousarray(values)).tobytes()
        skipped = max(skipped - count, 0)


def _floats(values: np.ndarray) -> np.ndarray:
    """What a continuous channel pads its gaps with becomes zeros, which the analysis takes for a gap."""
    component = values.dtype[0] if values.dtype.names else values.real.dtype
    numbers = values.view(component).reshape(len(values), -1)
    floats = SampleFormat.of(component).decode(numbers.tobytes()).reshape(numbers.shape)
    padding = (np.isnan(numbers) if component.kind == "f" else numbers == np.iinfo(component).min).all(axis=1)
    # A clipped sample has the same value, but not for long.
    edges = np.flatnonzero(np.diff(padding, prepend=False, append=False)).reshape(-1, 2)
    for start, stop in edges[(np.diff(edges).ravel() >= LEAST_PADDING) | (component.kind == "f")]:
        floats[start:stop] = 0
    return floats
