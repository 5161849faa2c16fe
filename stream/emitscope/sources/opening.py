"""`emitscope.open`: whatever ``scan`` reads, one channel at a time."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

from emitscope.samples import InputError
from emitscope.sources.folders import recordings_in
from emitscope.sources.formats import open_recordings
from emitscope.sources.recording import Recording
from emitscope.sources.source import Overrides
from emitscope.units import hertz

NAMES_SHOWN = 10
ARGUMENTS = {"--rate": "sample_rate=", "--freq": "center_frequency=", "--format": "format="}
"""The readers' messages name the command line's flags."""

log = logging.getLogger(__name__)


def open(
    path: str | PathLike[str],
    sample_rate: float | str | None = None,
    center_frequency: float | str | None = None,
    format: str | None = None,
    *,
    part: str | None = None,
    channel: int | None = None,
) -> Recording:
    """Open a recording. Its samples stay in the file until they are needed.

    Args:
        path: A file of any kind that ``scan`` reads, or a folder that holds one.
        sample_rate: In hertz, or as text such as ``2.4M``. Like the next two, it outranks what the file says.
        center_frequency: The same.
        format: A SigMF datatype, such as ``cu8``, for raw samples whose name does not give it.
        part: The name of one recording, where the file holds several.
        channel: Counted from 0, where it has several.

    Raises:
        ValueError: It cannot be read, or it holds several recordings and ``part`` names none of them.
    """
    found = []
    for recording in _recordings(path, sample_rate, center_frequency, format):
        found.append(recording)
        if recording.part == part:
            found = [recording]
            break
    if len(found) > 1 or part not in (None, found[0].part):
        names = ", ".join(repr(each.part or each.path.name) for each in found[:NAMES_SHOWN])
        more = f" and {len(found) - NAMES_SHOWN} more" * (len(found) > NAMES_SHOWN)
        raise InputError(f"{path} holds {names}{more}; name one file or part=, or use emitscope.open_all")
    if channel is None and found[0].channels > 1:
        log.warning("%s: it has %d channels, and the first is read; see channel=", path, found[0].channels)
    with _naming(path):
        return found[0].only_channel(channel or 0)


def open_all(
    path: str | PathLike[str],
    sample_rate: float | str | None = None,
    center_frequency: float | str | None = None,
    format: str | None = None,
) -> Iterator[Recording]:
    """Every channel of every recording in a file, or at any depth of a folder. The arguments are `open`'s."""
    for recording in _recordings(path, sample_rate, center_frequency, format):
        yield from map(recording.only_channel, range(recording.channels))


def _recordings(
    given: str | PathLike[str], rate: float | str | None, centre: float | str | None, format: str | None
) -> Iterator[Recording]:
    overrides, path = Overrides(_hertz(rate), _hertz(centre), format), Path(given).expanduser()
    if not (files := recordings_in(path, _raise) if path.is_dir() else [path]):
        raise InputError(f"{path}: holds no recordings")
    for file in files:
        with _naming(file):
            yield from open_recordings(file, overrides)


def _hertz(given: float | str | None) -> float | None:
    return hertz(given) if isinstance(given, str) else given


def _raise(error: OSError) -> None:
    raise error


@contextmanager
def _naming(path: object) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        message = str(error)
        for flag, argument in ARGUMENTS.items():
            message = message.replace(flag, argument)
        raise InputError(f"{path}: {message}") from None
