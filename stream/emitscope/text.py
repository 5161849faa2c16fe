"""Text from outside: read from a file, and made safe to show."""

import re
import tomllib
import unicodedata
from pathlib import Path
from typing import Any

from emitscope.samples import InputError

_NEEDED = re.compile("[\xa0\u200c\u200d\u202f\U0001f000-\U0001faff\U000e0020-\U000e007f]")


def read_text(path: Path, max_bytes: int) -> str:
    with path.open("rb") as file:
        data = file.read(max_bytes + 1)
    if len(data) > max_bytes:
        raise InputError(f"{path} is larger than the limit of {max_bytes >> 20} MiB")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None


def read_toml(path: Path, max_bytes: int) -> dict[str, Any]:
    text = read_text(path, max_bytes)
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}{_likely_cause(text, str(error))}") from None


def _likely_cause(text: str, error: str) -> str:
    """What pasting from a document leaves looks right on the screen. The line is not shown: it may hold a secret."""
    if not (place := re.search(r"line (\d+), column (\d+)\)$", error)):
        return ""
    line, column = text.split("\n")[int(place[1]) - 1], int(place[2])
    if (character := line[column - 1 : column]) and (character == "`" or not character.isascii()):
        return f"; it has a {unicodedata.name(character, ascii(character)).lower()} there"
    return "; write text that has backslashes in 'single quotes'" if "\\" in line[:column] else ""


def is_printable(text: str) -> bool:
    """No-break spaces count, as do emoji newer than Python's tables, and the joiners and tags that some need."""
    return _NEEDED.sub("", text).isprintable()


def plain_name(text: str) -> str:
    """With its spaces and accents spelt one way."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def printable(text: str) -> str:
    """With Python's escapes for whatever a terminal would obey, or could not spell."""
    if is_printable(text):
        return text
    return "".join(character if is_printable(character) else ascii(character)[1:-1] for character in text)


def file_name(text: str) -> str:
    """Only what is safe in a file's name on any system, and in a shell."""
    return re.sub(r"[^A-Za-z0-9_-]+", "_", text)[:64]
