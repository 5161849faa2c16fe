"""From the command's files and folders to the recordings in them."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from emitscope.samples import InputError
from emitscope.sigmf.metadata import DATA, META
from emitscope.sources.folders import recordings_in
from emitscope.sources.formats import open_recordings
from emitscope.sources.formats.raw import STANDARD_INPUT
from emitscope.sources.recording import Recording
from emitscope.sources.source import Overrides
from emitscope.text import printable

MAX_PART_CHARACTERS = 60

Report = Callable[[object, Exception], None]
Window = tuple[float | None, float | None]
"""The start and the duration in seconds, where they were given."""


@dataclass(frozen=True)
class Target:
    path: Path
    """As the user gave it, or as it was found in their folder."""
    whole: Recording
    window: Window
    recording: Recording
    """The part that is scanned."""
    output_name: Path
    """Relative, and unlike any other target's."""
    alone: bool
    """It is the command's only recording."""

    def title(self, channel: int | None = None) -> str:
        several = channel is not None and self.recording.channels > 1
        names = [str(self.path), self.recording.part, f"channel {channel}" * several]
        return printable(", ".join(filter(None, names)))


def find_targets(
    arguments: Sequence[Path], overrides: Overrides, report: Report, window: Window = (None, None)
) -> Iterator[Target]:
    """Each file is opened when it is reached. One that cannot be is reported."""
    listed = [pair for argument in arguments for pair in _files(argument, report)]
    taken: Counter[str] = Counter()
    for path, name in listed:
        try:
            for recording in open_recordings(path, overrides):
                output_name = unused(_output_name(name, recording.part), taken)
                alone = [path] == list(arguments) and not recording.part
                try:
                    excerpt = recording.excerpt(*window)
                except InputError as error:  # the file's other recordings may be longer
                    report(recording.name, error)
                else:
                    yield Target(path, recording, window, excerpt, output_name, alone)
        except (InputError, OSError) as error:
            report(path, error)


def _files(argument: Path, report: Report) -> list[tuple[Path, Path]]:
    if argument == STANDARD_INPUT:
        return [(argument, Path("stdin"))]
    try:
        if not argument.is_dir():
            return [(argument, Path(argument.name))]
        if not (found := recordings_in(argument, lambda error: report(error.filename, error))):
            raise InputError("holds no recordings")
    except (InputError, OSError) as error:
        report(argument, error)
        return []
    return [(path, path.relative_to(argument)) for path in found]


def _output_name(name: Path, part: str) -> Path:
    stem = name.stem if name.suffix.lower() in (META, DATA) else name.name
    # An archive chooses its members' names, so they must not be able to lead out of a folder.
    return name.with_name(stem + ("-" + re.sub(r"[^\w-]", "_", part)[-MAX_PART_CHARACTERS:] if part else ""))


def unused(name: Path, taken: Counter[str]) -> Path:
    """``name``, or if it is taken, that with a number. Some file systems ignore case."""
    key = str(name).casefold()
    taken[key] += 1
    return name if taken[key] == 1 else unused(name.with_name(f"{name.name}-{taken[key]}"), taken)
