"""The TOML configuration. docs/configuration.md describes it."""

import difflib
import math
import reprlib
import tomllib
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

from emitscope.monitor.calibration import Calibration
from emitscope.samples import InputError
from emitscope.text import is_printable
from emitscope.units import band_hertz

MAX_BYTES = 2**20
MAX_RULES = 256
MAX_NAME = 128
Table = TypeVar("Table")


@dataclass(frozen=True)
class Selection:
    band: tuple[float, float] = (-math.inf, math.inf)
    labels: frozenset[str] | None = None
    """In lower case."""
    stream: str | None = None

    def covers(self, stream: str, label: str) -> bool:
        return self.stream in (None, stream) and (self.labels is None or label.lower() in self.labels)


@dataclass(frozen=True)
class AlertRule(Selection):
    name: str = ""
    min_snr_db: float = -math.inf
    new: bool = False
    cooldown_s: float = 60.0
    webhook: str | None = None
    capture: bool = False


@dataclass(frozen=True)
class EmitterSettings:
    gone_after_s: float = 2.0


@dataclass(frozen=True)
class HistorySettings:
    """None leaves it as the history remembers it."""

    keep_days: float | None = None
    max_mb: float | None = None


@dataclass(frozen=True)
class CaptureSettings:
    folder: Path = Path("captures")
    quota_mb: float = 1000.0
    before_s: float = 0.5
    after_s: float = 0.5


@dataclass(frozen=True)
class Config:
    ignore: tuple[Selection, ...] = ()
    alert: tuple[AlertRule, ...] = (AlertRule(name="New emitter", new=True),)
    emitters: EmitterSettings = field(default_factory=EmitterSettings)
    history: HistorySettings = field(default_factory=HistorySettings)
    captures: CaptureSettings = field(default_factory=CaptureSettings)

    def calibration_of(self, stream: str) -> Calibration | None:
        return None

    @property
    def needs_samples(self) -> bool:
        return any(rule.capture for rule in self.alert)


def read_config(path: Path, labels: Collection[str] = ()) -> Config:
    """``labels`` are the model's, if known. Raises `InputError` with every mistake in the file, each under its key."""
    with path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_BYTES >> 20} MiB")
    try:
        document = tomllib.loads(data.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text, as TOML must be; save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None
    reader = _Reader(labels)
    config = reader.config(document)
    if reader.mistakes:
        raise InputError("\n  ".join([f"in {path}:", *reader.mistakes[:20]]))
    return replace(config, captures=replace(config.captures, folder=path.parent / config.captures.folder))


class _Reader:
    def __init__(self, labels: Collection[str]) -> None:
        self.mistakes: list[str] = []
        self._labels = [label.lower() for label in labels]

    def config(self, document: dict[str, Any]) -> Config:
        selection = {"band": _band, "labels": self._label_set, "stream": _text}
        alert = selection | {"name": _text, "min_snr_db": _number(), "new": _flag, "cooldown_s": _number(0)}
        alert |= {"webhook": _webhook, "capture": _flag}
        captures = {"folder": _folder, "quota_mb": _number(0.001), "before_s": _number(0), "after_s": _number(0)}
        history = {"keep_days": _number(1e-6), "max_mb": _number(0.1)}
        sections: dict[str, Callable[[Any], Any]] = {
            "ignore": lambda value: self._tables("ignore", value, Selection, selection),
            "alert": lambda value: self._named(self._tables("alert", value, AlertRule, alert)),
            "emitters": lambda value: self._table("emitters.", value, EmitterSettings, {"gone_after_s": _number(0.1)}),
            "history": lambda value: self._table("history.", value, HistorySettings, history),
            "captures": lambda value: self._table("captures.", value, CaptureSettings, captures),
        }
        config = self._table("", document, Config, sections)
        if Selection() in config.ignore and not self.mistakes:
            number = config.ignore.index(Selection()) + 1
            self.mistakes.append(f"ignore[{number}]: needs band, labels or stream, or it would ignore everything")
        return config

    def _table(self, prefix: str, table: Any, kind: Callable[..., Table], checks: dict[str, Any]) -> Table:
        if not isinstance(table, dict):
            raise InputError(f"must be a table: write [{prefix[:-1]}] on a line of its own, then its keys")
        values = {}
        for key, value in table.items():
            try:
                values[key] = checks[_one_of(key, checks, "key")](value)
            except InputError as error:
                self.mistakes.append(f"{prefix}{key[:80]}: {error}")
        return kind(**values)

    def _tables(self, name: str, tables: Any, kind: Callable[..., Table], checks: dict[str, Any]) -> tuple[Table, ...]:
        if not (isinstance(tables, list) and all(isinstance(table, dict) for table in tables)):
            raise InputError(f"write [[{name}]], in double brackets, above each rule")
        if len(tables) > MAX_RULES:
            raise InputError(f"{len(tables)} rules are over the limit of {MAX_RULES}")
        return tuple(self._table(f"{name}[{number}].", table, kind, checks) for number, table in enumerate(tables, 1))

    def _named(self, rules: tuple[AlertRule, ...]) -> tuple[AlertRule, ...]:
        names = [rule.name or f"Alert {number}" for number, rule in enumerate(rules, 1)]
        for number, name in enumerate(names, 1):
            if name in names[: number - 1]:
                self.mistakes.append(f"alert[{number}].name: an earlier rule is also called {name!r}")
        return tuple(replace(rule, name=name) for rule, name in zip(rules, names, strict=True))

    def _label_set(self, value: Any) -> frozenset[str]:
        if not (given := value if isinstance(value, list) else [value]):
            raise InputError("is empty, so nothing would match; leave it out to match every label")
        labels = [_text(label).lower() for label in given]
        return frozenset(_one_of(label, self._labels or labels, "label") for label in labels)


def _one_of(word: str, known: Collection[str], what: str) -> str:
    if word not in known:
        close = difflib.get_close_matches(word.lower()[:80], known, 1)
        hint = f"did you mean {close[0]}?" if close else f"choose from {', '.join(known)}"
        raise InputError(f"unknown {what} {reprlib.repr(word)}; {hint}")
    return word


def _number(least: float = -1e15) -> Callable[[Any], float]:
    def check(value: Any) -> float:
        if isinstance(value, bool) or not isinstance(value, int | float) or not abs(value) <= 1e15:
            raise InputError(f"must be a number, without quotes or a unit, not {reprlib.repr(value)}")
        if value < least:
            raise InputError(f"must be {least:g} or more, not {value:g}")
        return float(value)

    return check


def _flag(value: Any) -> bool:
    if not isinstance(value, bool):
        raise InputError(f"must be true or false, without quotes, not {reprlib.repr(value)}")
    return value


def _text(value: Any, longest: int = MAX_NAME) -> str:
    if not (isinstance(value, str) and 0 < len(value.strip()) <= longest and is_printable(value.strip())):
        raise InputError(f"must be text of 1 to {longest} printable characters, in quotes, not {reprlib.repr(value)}")
    return value.strip()


def _folder(value: Any) -> Path:
    return Path(_text(value, 4096)).expanduser()


def _band(value: Any) -> tuple[float, float]:
    return band_hertz(*map(str, value if isinstance(value, list) else [value]))


def _webhook(value: Any) -> str:
    url = _text(value, 4096)
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and " " not in url
    except ValueError:
        usable = False
    if not usable:
        raise InputError("must be an http:// or https:// address")  # not repeated here: it may hold a secret
    return url
