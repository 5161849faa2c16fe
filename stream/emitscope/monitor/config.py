"""The TOML configuration. Each key is a field here, and docs/configuration.md describes it."""

import math
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

from emitscope.monitor.calibration import Calibration
from emitscope.monitor.config_values import (
    Band,
    Flag,
    Folder,
    Names,
    Number,
    OffsetTable,
    Paths,
    Seconds,
    Text,
    Webhook,
    between,
    one_of,
    read_table,
)
from emitscope.samples import InputError
from emitscope.services.lookup import Lookup
from emitscope.text import read_toml

MAX_CONFIG_BYTES, MOST_MISTAKES = 2**20, 20


@dataclass(frozen=True)
class Selection:
    band: Band = (-math.inf, math.inf)
    labels: Names | None = None
    services: Names | None = None
    stream: Text | None = None

    def covers(self, stream: str, label: str, service: str | None) -> bool:
        return (
            self.stream in (None, stream)
            and (self.labels is None or label.lower() in self.labels)
            and (self.services is None or (service or "").lower() in self.services)
        )


@dataclass(frozen=True)
class AlertRule(Selection):
    name: Text = ""
    min_snr_db: Number = -math.inf
    min_in_band_snr_db: Number = -math.inf
    min_power_dbfs: Number = -math.inf
    min_power_dbm: Number = -math.inf
    min_confidence: Annotated[float, between(0, 1)] = 0.0
    min_duration_s: Seconds = 0.0
    new: Flag = False
    gone: Flag = False
    floor_rise_db: Annotated[float, between(0.5)] | None = None
    learning_s: Seconds = 0.0
    cooldown_s: Seconds = 60.0
    webhook: Webhook | None = None
    capture: Flag = False


@dataclass(frozen=True)
class CalibrationSettings:
    offset_db: OffsetTable | None = None
    stream: Text | None = None


@dataclass(frozen=True)
class EmitterSettings:
    gone_after_s: Annotated[float, between(0.1)] = 2.0
    own_labels: Names = frozenset()
    """Rules may name these before any emitter is corrected to them."""


@dataclass(frozen=True)
class HistorySettings:
    """None leaves it as the history remembers it."""

    keep_days: Annotated[float, between(1e-6)] | None = None
    max_mb: Annotated[float, between(0.1)] | None = None


@dataclass(frozen=True)
class CaptureSettings:
    folder: Folder = Path("captures")
    quota_mb: Annotated[float, between(0.001)] = 1000.0
    before_s: Seconds = 0.5
    after_s: Seconds = 0.5


@dataclass(frozen=True)
class ServiceSettings:
    files: Paths = ()
    band_plans: Paths = ()

    @cached_property
    def lookup(self) -> Lookup:
        return Lookup(self.files, self.band_plans)


@dataclass(frozen=True)
class Config:
    ignore: tuple[Selection, ...] = ()
    alert: tuple[AlertRule, ...] = (AlertRule(name="New emitter", new=True),)
    calibration: tuple[CalibrationSettings, ...] = ()
    emitters: EmitterSettings = field(default_factory=EmitterSettings)
    history: HistorySettings = field(default_factory=HistorySettings)
    captures: CaptureSettings = field(default_factory=CaptureSettings)
    services: ServiceSettings = field(default_factory=ServiceSettings)

    def calibration_of(self, stream: str) -> Calibration | None:
        """Its own, or else the one that names no stream."""
        known = {each.stream: each.offset_db for each in self.calibration}
        return known.get(stream) or known.get(None)

    @property
    def needs_samples(self) -> bool:
        return any(rule.capture for rule in self.alert)


def read_config(path: Path, labels: Collection[str] = (), corrected: Collection[str] = ()) -> Config:
    """Raises `InputError` with every mistake in the file, each under its key.

    ``labels`` are the model's, if known. Rules may also name the ``corrected`` ones.
    """
    mistakes: list[str] = []
    config = read_table("", read_toml(path, MAX_CONFIG_BYTES), Config, mistakes)
    alerts = (replace(rule, name=rule.name or f"Alert {number}") for number, rule in enumerate(config.alert, 1))
    services = ServiceSettings(
        *(tuple(path.parent / file for file in files) for files in vars(config.services).values())
    )
    captures = replace(config.captures, folder=path.parent / config.captures.folder)
    config = replace(config, alert=tuple(alerts), services=services, captures=captures)
    if unknown := _unknown_names(config, "label", labels and [*labels, *corrected, *config.emitters.own_labels]):
        mistakes += [*unknown, "emitters.own_labels: list here any label that you have yet to correct an emitter to"]
    mistakes += _unknown_names(config, "service", config.services.lookup.names)
    if mistakes := mistakes or _conflicts(config):
        raise InputError("\n  ".join([f"in {path}:", *mistakes[:MOST_MISTAKES]]))
    return config


def _unknown_names(config: Config, what: str, known: Collection[str]) -> list[str]:
    mistakes, lowered = [], [name.lower() for name in known]
    for table in ("ignore", "alert") if known else ():
        for number, rule in enumerate(getattr(config, table), 1):
            try:
                for name in sorted(getattr(rule, f"{what}s") or ()):
                    one_of(name, lowered, what)
            except InputError as error:
                mistakes.append(f"{table}[{number}].{what}s: {error}")
    return mistakes


def _conflicts(config: Config) -> list[str]:
    """Where keys that are each right make no sense together."""
    found: dict[str, Any] = {}
    for number, selection in enumerate(config.ignore, 1):
        found[f"ignore[{number}]: needs band, labels, services or stream, or it would ignore everything"] = (
            selection == Selection()
        )
    for number, each in enumerate(config.calibration, 1):
        found[f"calibration[{number}]: needs offset_db, the dBm of a signal at 0 dBFS"] = not each.offset_db
        found[f"calibration[{number}].stream: an earlier calibration is for the same"] = any(
            each.stream == other.stream for other in config.calibration[: number - 1]
        )
    for number, rule in enumerate(config.alert, 1):
        found |= {f"alert[{number}].{mistake}": True for mistake in _rule_conflicts(rule, config, number)}
    return [mistake for mistake, made in found.items() if made]


def _rule_conflicts(rule: AlertRule, config: Config, number: int) -> list[str]:
    mistakes = []
    if any(rule.name == other.name for other in config.alert[: number - 1]):
        mistakes.append(f"name: an earlier rule is also called {rule.name!r}")
    if rule.new and rule.gone:
        mistakes.append("gone: a rule is for what is new or for what has gone; write one for each")
    if rule.min_power_dbm > -math.inf and not (
        config.calibration_of(rule.stream) if rule.stream else config.calibration
    ):
        mistakes.append("min_power_dbm: needs a [[calibration]] for its stream; or use min_power_dbfs")
    if rule.floor_rise_db:
        allowed = {"name", "band", "stream", "min_duration_s", "learning_s", "cooldown_s", "webhook", "capture"}
        given = [key for key, value in vars(rule).items() if value != getattr(AlertRule, key) and key not in allowed]
        mistakes += [f"{key}: is about emitters, and floor_rise_db is not" for key in given if key != "floor_rise_db"]
    return mistakes
