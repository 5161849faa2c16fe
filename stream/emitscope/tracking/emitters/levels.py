"""A signal's level and time on the air over a stretch of time."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from emitscope.records import Detection

POWERS = ("power_dbfs", "peak_dbfs", "power_dbm")
MOST_DB = 300.0
"""Any level beyond this is senseless, and might overflow."""


@dataclass(slots=True)
class Level:
    """Its sums are of linear powers, so those of several stretches simply add."""

    start_s: float = math.inf
    stop_s: float = -math.inf
    on_s: float = 0.0
    detections: int = 0
    snr_s: float = 0.0
    """The SNR, integrated over the time on."""
    energy_s: float = 0.0
    """The power, likewise. It is 0 if none was measured."""
    highest_dbfs: float | None = None
    """Of the detections' powers."""
    peak_dbfs: float | None = None
    calibration_db: float | None = None

    def add(self, part: Detection, start_s: float, stop_s: float, on_s: float, detections: int) -> None:
        self.start_s, self.stop_s = min(self.start_s, start_s), max(self.stop_s, stop_s)
        self.on_s += on_s
        self.detections += detections
        self.snr_s += on_s * linear(part.snr_db)
        if (power_dbfs := part.params.get("power_dbfs")) is not None:
            self.energy_s += on_s * linear(power_dbfs)
            self.highest_dbfs = highest(self.highest_dbfs, power_dbfs)
            self.peak_dbfs = highest(self.peak_dbfs, part.params.get("peak_dbfs"))
            if "power_dbm" in part.params:
                self.calibration_db = part.params["power_dbm"] - power_dbfs

    def params(self) -> dict[str, float]:
        """Those of `POWERS` that were measured, over all its time."""
        if not self.energy_s:
            return {}
        power_dbfs = decibels(self.energy_s / max(self.on_s, 1e-15))
        power_dbm = None if self.calibration_db is None else power_dbfs + self.calibration_db
        powers = zip(POWERS, (power_dbfs, self.peak_dbfs, power_dbm), strict=True)
        return {name: value for name, value in powers if value is not None}


def duty_of(params: Mapping[str, Any]) -> float:
    """The fraction of a detection's length in which it is on. A part that is one whole pulse of a train has 1."""
    return params.get("duty", 1.0)


def linear(level_db: float) -> float:
    return 10 ** (min(level_db, MOST_DB) / 10)


def decibels(power: float) -> float:
    return 10 * math.log10(max(power, linear(-MOST_DB)))


def highest(one: float | None, other: float | None) -> float | None:
    return one if other is None else other if one is None else max(one, other)
