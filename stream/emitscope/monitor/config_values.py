"""Reads TOML into dataclasses. A field's annotation says how its value is checked."""

import difflib
import reprlib
from collections.abc import Callable, Collection
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin
from urllib.parse import urlsplit

import msgspec

from emitscope.monitor.calibration import Calibration
from emitscope.samples import InputError
from emitscope.text import is_printable, plain_name
from emitscope.units import band_hertz, centre_hertz

MAX_RULES = 256
MAX_CONFIG_NAME_CHARACTERS, MAX_PATH = 128, 4096
MAX_NUMBER = 1e15
MAX_OFFSET_DB = 200
Table = TypeVar("Table")


def read_table(prefix: str, table: Any, kind: type[Table], mistakes: list[str]) -> Table:
    """A key that is wrong adds to ``mistakes``, and keeps its default."""
    hints, values = {each.name: each.type for each in fields(kind)}, {}  # type: ignore[arg-type]
    for key, value in _as(dict, table, f"a table: write [{prefix[:-1]}] on a line of its own, then its keys").items():
        try:
            values[key] = _read_value(prefix + key, value, hints[one_of(key, hints, "key")], mistakes)
        except InputError as error:
            mistakes.append(f"{prefix}{key[:80]}: {error}")
    return kind(**values)


def _read_value(key: str, value: Any, hint: Any, mistakes: list[str]) -> Any:
    if isinstance(hint, type) and is_dataclass(hint):
        return read_table(f"{key}.", value, hint, mistakes)
    if get_origin(hint) is not tuple:
        return (get_args(hint)[0] if get_origin(hint) is Union else hint).__metadata__[0](value)
    if not (isinstance(value, list) and all(isinstance(table, dict) for table in value)):
        raise InputError(f"write [[{key}]], in double brackets, above each one")
    if len(value) > MAX_RULES:
        raise InputError(f"{len(value)} are over the limit of {MAX_RULES}")
    kind = get_args(hint)[0]
    return tuple(read_table(f"{key}[{number}].", table, kind, mistakes) for number, table in enumerate(value, 1))


def one_of(word: str, known: Collection[str], what: str) -> str:
    if word not in known:
        close = difflib.get_close_matches(word.lower()[:80], known, 1)
        hint = f"did you mean {close[0]}?" if close else f"choose from {', '.join(known)}"
        raise InputError(f"unknown {what} {reprlib.repr(word)}; {hint}")
    return word


def between(least: float = -MAX_NUMBER, most: float = MAX_NUMBER) -> Callable[[Any], float]:
    def check(value: Any) -> float:
        finite = Annotated[float, msgspec.Meta(ge=-MAX_NUMBER, le=MAX_NUMBER)]
        if not least <= (number := _as(finite, value, "a number, without quotes or a unit")) <= most:
            limit = f"{least:g} or more" if number < least else f"{most:g} or less"
            raise InputError(f"must be {limit}, not {number:g}")
        return number

    return check


def _path(value: Any) -> Path:
    return Path(_text(value, MAX_PATH)).expanduser()


def _as(kind: Any, value: Any, wanted: str) -> Any:
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError:
        raise InputError(f"must be {wanted}, not {reprlib.repr(value)}") from None


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _text(value: Any, longest: int = MAX_CONFIG_NAME_CHARACTERS) -> str:
    if not (isinstance(value, str) and 0 < len(value.strip()) <= longest and is_printable(value.strip())):
        raise InputError(f"must be text of 1 to {longest} printable characters, in quotes, not {reprlib.repr(value)}")
    return value.strip()


def _names(value: Any) -> frozenset[str]:
    if not _listed(value):
        raise InputError("is empty, so nothing would match; leave it out to match all")
    return frozenset(plain_name(_text(name)).lower() for name in _listed(value))


def _webhook(value: Any) -> str:
    url = _text(value, MAX_PATH)
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and " " not in url
    except ValueError:
        usable = False
    if not usable:
        raise InputError("must be an http:// or https:// address")  # not repeated here: it may hold a secret
    return url


def read_calibration(value: Any) -> Calibration:
    """One number, or pairs of a frequency and a number."""
    pairs = list(value.items()) if isinstance(value, dict) else value if isinstance(value, list) else [(0, value)]
    shape = Annotated[list[tuple[str | float, Any]], msgspec.Meta(min_length=1)]
    offset = between(-MAX_OFFSET_DB, MAX_OFFSET_DB)
    pairs = _as(shape, pairs, 'a number, or pairs like [["400M", -12.5], ["470M", -11]]')
    table = {centre_hertz(str(frequency)): offset(offset_db) for frequency, offset_db in pairs}
    if len(table) < len(pairs):
        raise InputError("gives one frequency twice")
    return Calibration(*zip(*sorted(table.items()), strict=True))


Number = Annotated[float, between()]
Seconds = Annotated[float, between(0)]
Flag = Annotated[bool, lambda value: _as(bool, value, "true or false, without quotes")]
Text = Annotated[str, _text]
Names = Annotated[frozenset[str], _names]
"""In lower case."""
Folder = Annotated[Path, _path]
Paths = Annotated[tuple[Path, ...], lambda value: tuple(map(_path, _listed(value)))]
Band = Annotated[tuple[float, float], lambda value: band_hertz(*map(str, _listed(value)))]
Webhook = Annotated[str, _webhook]
OffsetTable = Annotated[Calibration, read_calibration]
