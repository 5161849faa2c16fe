"""Which of a folder's files are recordings."""

import logging
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from emitscope.samples import InputError
from emitscope.sigmf.metadata import DATA, META, SOURCE, dataset_name, read_metadata
from emitscope.sources.formats import (
    FORMATS,
    compressed,
    digital_rf,
    file_meta,
    format_of,
    portapack,
    sigmf,
    sigmf_collection,
)
from emitscope.sources.formats.names import named_format_ending

RAW_ENDINGS = ".raw", ".iq", ".bin", ".dat", DATA
PASSED_OVER = ".flac", ".tgz", ".sqlite"
ENDINGS = (META, *(ending for known in FORMATS for ending in known.endings if ending not in PASSED_OVER))
FILES_SHOWN = 5

log = logging.getLogger(__name__)


def recordings_in(folder: Path, on_error: Callable[[OSError], None]) -> list[Path]:
    """At any depth, in order of their paths, and each once. Hidden files and links to folders are left out."""
    found: list[Path] = []
    others: list[Path] = []
    for parent, folders, files in os.walk(folder, onerror=on_error):
        if digital_rf.PROPERTIES in files:
            found.append(Path(parent, digital_rf.PROPERTIES))
            folders.clear()
            continue
        folders[:] = [name for name in folders if not name.startswith(".")]
        others += [Path(parent, name) for name in folders if Path(parent, name).is_symlink()]
        for path in (Path(parent, name) for name in files if not name.startswith(".")):
            (found if _is_recording(path) else others).append(path)
    notes = {portapack.note_of(compressed.unpacked_name(path)) for path in found}
    if others := [path for path in others if path not in notes and path.suffix.lower() != sigmf_collection.ENDING]:
        names = ", ".join(repr(path.name) for path in sorted(others)[:FILES_SHOWN])
        more = f" and {len(others) - FILES_SHOWN} more" * (len(others) > FILES_SHOWN)
        log.info("%s: passing over what is not named like a recording: %s%s", folder, names, more)
    return sorted(set(found) - _repeats(found))


def _is_recording(path: Path) -> bool:
    if path.exists() and not path.is_file():
        return False
    if (unpacked := compressed.unpacked_name(path)).suffix.lower() in RAW_ENDINGS or named_format_ending(unpacked):
        return True
    with suppress(OSError):
        return path.name.lower().endswith(ENDINGS) or bool((known := format_of(path)) and not known.endings)
    return False


def _repeats(found: list[Path]) -> set[Path]:
    """Files that metadata stands for, and what ``scan --sigmf`` made from another of the files."""
    repeats, everything = set[Path](), {os.path.abspath(path) for path in found}  # noqa: PTH100 - links stay as they are
    repeats.update(path.with_suffix("") for path in found if path.suffix == file_meta.DETACHED)
    for meta in (path for path in found if path.suffix.lower() == META):
        repeats.update(sigmf.dataset_paths(meta, dataset_name(meta.name, {"global": {}})))
        with suppress(InputError, OSError):  # it is reported when it is opened
            document = read_metadata(meta)
            repeats.update(sigmf.dataset_paths(meta, dataset_name(meta.name, document)))
            source = document["global"].get(SOURCE)
            if isinstance(source, str) and os.path.abspath(meta.parent / source) in everything:  # noqa: PTH100
                repeats.add(meta)
    return repeats
