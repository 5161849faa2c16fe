"""What the dashboard knows of its pipelines, kept up from their messages."""

import os
import time
from collections import deque
from dataclasses import dataclass, field
from itertools import count, takewhile
from typing import Any

MOST_ALERTS = 500
MOST_STREAMS = 512
"""Of one pipeline. The one longest unheard makes room."""
WATERFALL_S, WATERFALL_BYTES = 60.0, 2**26
"""Kept of each stream, and of all together."""
BOX_BYTES = 600
SILENT_S = 3.0
COUNTS = ("received", "analyzed", "lost", "shed", "errors")

Record = dict[str, Any]


@dataclass
class StreamView:
    status: Record = field(default_factory=lambda: dict.fromkeys(COUNTS, 0))
    error: str | None = None
    heard_s: float = float("-inf")
    """When samples were last known to be analysed."""
    counted: deque[tuple[float, Record]] = field(default_factory=lambda: deque(maxlen=5))
    """The latest statuses, with when they came."""
    strips: deque[Record] = field(default_factory=deque)
    strip_bytes: int = 0

    def add_status(self, status: Record) -> None:
        now_s = time.monotonic()
        if self.counted and (status["received"] < self.status["received"] or now_s - self.counted[-1][0] > SILENT_S):
            self.counted.clear()
        self.counted.append((now_s, {name: int(status[name]) for name in COUNTS}))
        latency_s = status["latency_s"] or self.status.get("latency_s", {})
        self.status, self.error = status | {"latency_s": latency_s}, status["error"] or self.error

    def add_strip(self, strip: Record, most_bytes: float) -> None:
        self.heard_s, self.status["ended"] = time.monotonic(), False
        self.strip_bytes += _size(strip)
        self.strips.append(strip)
        while len(self.strips) > 1 and (
            self.strip_bytes > most_bytes or not 0 <= strip["stop_s"] - self.strips[0]["stop_s"] <= WATERFALL_S
        ):
            self.strip_bytes -= _size(self.strips.popleft())

    def record(self, connected: bool) -> Record:
        flowing = connected and time.monotonic() - self.heard_s < SILENT_S and not self.status.get("ended")
        state = "flowing" if flowing else "ended" if self.status.get("ended") else "silent"
        rates = dict.fromkeys(("analyzed", "lost", "shed"), 0.0)
        if flowing and len(self.counted) > 1:
            (first_s, first), (last_s, last) = self.counted[0], self.counted[-1]
            rates = {name: (last[name] - first[name]) / max(last_s - first_s, 0.5) for name in rates}
        return {name: self.status[name] for name in COUNTS} | {
            "state": state if connected else "disconnected",
            "samples_per_s": rates,
            "latency_s": self.status.get("latency_s", {}),
            "error": self.error,
        }


@dataclass
class PipelineView:
    name: str
    endpoint: str
    state: str = "connecting"
    """Then ``connected``, ``reconnecting``, or ``refused`` if the keys do not fit."""
    streams: dict[str, StreamView] = field(default_factory=dict)
    """The nameless one holds the errors that belong to no other."""

    def stream(self, name: str) -> StreamView:
        if name not in self.streams:
            if len(self.streams) >= MOST_STREAMS:
                del self.streams[min(self.streams, key=lambda known: self.streams[known].heard_s)]
            self.streams[name] = StreamView()
        return self.streams[name]

    def record(self) -> Record:
        own = self.streams.get("", StreamView())
        errors = {"errors": own.status["errors"], "error": own.error}
        return {"name": self.name, "endpoint": self.endpoint, "state": self.state} | errors


class View:
    """Every change gets a number, so that a page can ask for only what is new."""

    def __init__(self, pipelines: list[PipelineView]) -> None:
        self.pipelines = pipelines
        self._emitters: dict[str, tuple[int, Record]] = {}
        self._alerts: dict[str, tuple[int, Record]] = {}
        """Both are in the order of their last change."""
        self._numbers = count(time.time_ns() // 1000)  # beyond any that an earlier dashboard gave a page
        self._edition = os.urandom(4).hex()
        """Changes when anything is removed; a page then starts afresh."""

    def public_id(self, pipeline: PipelineView, number: int) -> int | str:
        return number if len(self.pipelines) == 1 else f"{pipeline.name}:{number}"

    def emitter(self, public_id: str) -> Record | None:
        return self._emitters.get(public_id, (0, None))[1]

    def emitters(self) -> list[Record]:
        return sorted((record for _, record in self._emitters.values()), key=lambda record: record["first_seen_s"])

    def alerts(self) -> list[Record]:
        return sorted((record for _, record in self._alerts.values()), key=lambda record: -record["time_s"])

    def streams(self) -> list[Record]:
        return [
            {"pipeline": pipeline.name, "stream": name} | stream.record(pipeline.state == "connected")
            for pipeline in self.pipelines
            for name, stream in sorted(pipeline.streams.items())
            if name
        ]

    def changes(self, cursor: str) -> Record:
        edition, _, number = cursor.partition("-")
        complete = edition != self._edition or not number.isdecimal() or len(number) > 20
        after = 0 if complete else int(number)
        emitters, alerts = (
            [record for _, record in takewhile(lambda entry: entry[0] > after, reversed(entries.values()))]
            for entries in (self._emitters, self._alerts)
        )
        return {
            "cursor": f"{self._edition}-{next(self._numbers)}",
            "complete": complete,
            "emitters": emitters,
            "alerts": alerts,
            "streams": self.streams(),
            "pipelines": [pipeline.record() for pipeline in self.pipelines],
        }

    def add_strip(self, pipeline: PipelineView, strip: Record) -> None:
        for box in strip["boxes"]:
            box["emitter_id"] = box["emitter_id"] and self.public_id(pipeline, box["emitter_id"])
        stream = pipeline.stream(strip["stream"])
        share = WATERFALL_BYTES / sum(len(each.streams) for each in self.pipelines)
        stream.add_strip(strip | {"number": next(self._numbers)}, share)

    def add_event(self, pipeline: PipelineView, event: Record) -> None:
        kind, entries = ("alert", self._alerts) if "alert" in event else ("emitter", self._emitters)
        record = event[kind] | {"id": self.public_id(pipeline, event[kind]["id"]), "pipeline": pipeline.name}
        if kind == "alert":
            record["emitter_id"] = self.public_id(pipeline, record["emitter_id"])
        pipeline.stream(record["stream"])
        entries.pop(str(record["id"]), None)
        if event["event"] in ("merged", "forgotten"):
            self._edition = os.urandom(4).hex()
            if event["event"] == "merged":
                self._move_alerts(record["id"], self.public_id(pipeline, event["into"]))
        else:
            entries[str(record["id"])] = next(self._numbers), record
        if len(self._alerts) > MOST_ALERTS:
            del self._alerts[next(iter(self._alerts))]

    def _move_alerts(self, merged_id: int | str, into: int | str) -> None:
        name = (self.emitter(str(into)) or {}).get("name", "")
        for _, alert in self._alerts.values():
            if alert["emitter_id"] == merged_id:
                alert |= {"emitter_id": into, "name": name}

    def clear(self, pipeline: PipelineView) -> None:
        """Before a roll call."""
        self._emitters, self._alerts = (
            {key: entry for key, entry in entries.items() if entry[1]["pipeline"] != pipeline.name}
            for entries in (self._emitters, self._alerts)
        )
        self._edition = os.urandom(4).hex()


def _size(strip: Record) -> int:
    return len(strip["levels"]) + BOX_BYTES * (len(strip["boxes"]) + 1)
