"""What the dashboard knows of each pipeline and its streams, kept up from their messages."""

import math
import time
from collections import deque
from dataclasses import dataclass, field
from typing import Any

from emitscope.dashboard.recent import Recent

MOST_STREAMS = 512
"""Of one pipeline. The one longest unheard makes room."""
STATUS_SILENT_S = 3.0
COUNTS = ("received", "analyzed", "lost", "shed", "errors")

Record = dict[str, Any]


@dataclass
class StreamView:
    status: Record = field(default_factory=lambda: dict.fromkeys(COUNTS, 0))
    error: str | None = None
    error_s: float = 0.0
    heard_s: float = -math.inf
    """When samples were last known to come."""
    counted: deque[tuple[float, Record]] = field(default_factory=lambda: deque(maxlen=5))
    """The latest statuses, with when they came."""
    recent: Recent = field(default_factory=Recent)
    last_seen_s: float | None = None
    """Of its emitters, in the stream's time."""

    @property
    def has_ended(self) -> bool:
        return bool(self.status.get("ended"))

    @property
    def newest_s(self) -> float:
        """The time that it has reached."""
        if self.recent.strips:
            return self.recent.strips[-1]["stop_s"]
        return time.time() if self.last_seen_s is None else self.last_seen_s

    def add_status(self, status: Record) -> None:
        now_s = time.monotonic()
        if self.counted and status["received"] > self.status["received"]:
            self.heard_s = now_s
        if self.counted and (
            status["received"] < self.status["received"] or now_s - self.counted[-1][0] > STATUS_SILENT_S
        ):
            self.counted.clear()
        self.counted.append((now_s, {name: int(status[name]) for name in COUNTS}))
        self.status = status | {"latency_s": status["latency_s"] or self.status.get("latency_s", {})}
        if status["error"]:
            self.error, self.error_s = status["error"], now_s

    def add_strip(self, strip: Record, most_bytes: float) -> None:
        last = self.recent.strips[-1] if self.recent.strips and not self.has_ended else None
        if last and last["started_s"] != strip["started_s"] and last["stop_s"] < strip["start_s"]:
            strip["gaps"].insert(0, [last["stop_s"], strip["start_s"]])  # restarted stages cannot know what they missed
        self.recent.add(strip, most_bytes)
        self.heard_s, self.status["ended"] = time.monotonic(), False

    def errors(self) -> Record:
        age_s = time.monotonic() - self.error_s if self.error else None
        return {"errors": self.status["errors"], "error": self.error, "error_age_s": age_s}

    def record(self, connected: bool) -> Record:
        idle_s = time.monotonic() - self.heard_s
        state = "flowing" if idle_s < STATUS_SILENT_S else "silent"
        state = "ended" if self.has_ended else state if connected else "disconnected"
        rates = dict.fromkeys(("analyzed", "lost", "shed"), 0.0)
        if state == "flowing" and len(self.counted) > 1:
            (first_s, first), (last_s, last) = self.counted[0], self.counted[-1]
            rates = {name: (last[name] - first[name]) / max(last_s - first_s, 0.5) for name in rates}
        latest = self.recent.strips[-1] if self.recent.strips else None
        return {
            **{name: self.status[name] for name in COUNTS},
            **self.errors(),
            "state": state,
            "samples_per_s": rates,
            "latency_s": self.status.get("latency_s", {}),
            "heard": latest is not None or self.status["analyzed"] > 0,
            "idle_s": idle_s if idle_s < math.inf else None,
            "newest_s": self.newest_s,
            "tuned_width_hz": latest and latest["freq_high_hz"] - latest["freq_low_hz"],
            "swept": self.recent.is_swept,
            "recording": None,
        }


@dataclass
class PipelineView:
    name: str
    endpoint: str
    state: str = "connecting"
    """Then ``connected``, ``reconnecting``, or ``refused`` if the keys do not fit."""
    history_id: str = ""
    """Ids from different histories are of different things."""
    streams: dict[str, StreamView] = field(default_factory=dict)
    """The nameless one holds the errors that belong to no other."""

    def stream(self, name: str) -> StreamView:
        if name not in self.streams:
            if len(self.streams) >= MOST_STREAMS:
                del self.streams[min(self.streams, key=lambda known: self.streams[known].heard_s)]
            self.streams[name] = StreamView()
        return self.streams[name]

    @property
    def has_ended(self) -> bool:
        """It has gone, after every stream that it had came to an end."""
        ran = [stream for name, stream in self.streams.items() if name and stream.counted]
        return self.state == "reconnecting" and bool(ran) and all(stream.has_ended for stream in ran)

    def record(self) -> Record:
        own = {"name": self.name, "endpoint": self.endpoint, "state": self.state, "ended": self.has_ended}
        return own | self.streams.get("", StreamView()).errors()
