"""The text file in which a PortaPack states the tuning of a ``.C16`` or ``.C8`` capture."""

import logging
import re
from collections.abc import Callable
from pathlib import Path

from emitscope.samples import InputError
from emitscope.units import centre_hertz, rate_hertz

CAPTURE_ENDINGS, NOTE_ENDINGS = (".c16", ".c8"), (".TXT", ".txt")
MAX_SIDECAR_BYTES = 2**16

log = logging.getLogger(__name__)


def note_of(capture: Path) -> Path | None:
    notes = map(capture.with_suffix, NOTE_ENDINGS if capture.suffix.lower() in CAPTURE_ENDINGS else ())
    return next((note for note in notes if note.is_file()), None)


def noted_tuning(capture: Path) -> tuple[float | None, float | None]:
    """The rate and the centre, where a note states them."""
    if not (note := note_of(capture)):
        return None, None
    if note.stat().st_size > MAX_SIDECAR_BYTES:
        raise InputError(f"{note.name} is larger than the limit of {MAX_SIDECAR_BYTES >> 10} KiB")
    lines = note.read_text("utf-8-sig", "replace").splitlines()
    rate, centre = _value(note, lines, "sample_rate", rate_hertz), _value(note, lines, "center_frequency", centre_hertz)
    if rate is None or centre is None:
        lacking = " or ".join(["sample_rate="] * (rate is None) + ["center_frequency="] * (centre is None))
        log.warning("%s: it has no %s line in UTF-8 text", note, lacking)
    return rate, centre


def _value(note: Path, lines: list[str], key: str, hertz: Callable[[str], float]) -> float | None:
    values = set()
    for number, line in enumerate(lines, 1):
        if match := re.match(rf"\s*{key}\s*[=:]([^#]*)", line, re.I):
            try:
                values.add(hertz(match[1]))
            except InputError as error:
                raise InputError(f"{note.name}, line {number}: {error}") from None
    if len(values) > 1:
        raise InputError(f"{note.name} gives {key} {len(values)} different values")
    return values.pop() if values else None
