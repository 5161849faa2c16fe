"""Tells from the ledger whether data flows, and whether any thread has hung."""

import math
from collections.abc import Sequence

from emitscope.pipeline.ledger import STAGES, Ledger

STATES = ("flowing", "idle", "stalled", "restarting")
HEALTH_TICK_S = 0.1
HANG_S = 2.5
"""Leaves half of five seconds for the next process to start."""
BUSY_HANGS = 12
"""A stage that is still computing has this many times as long: a frame with hundreds of signals takes seconds."""
SOURCE_HANG_S = 30.0
"""A receiver's driver may take many seconds to open it."""
EXCUSED_HANG_S = 120.0
"""While the worker compiles a kernel, or exits."""
FLOW_S = 5.0


class Watchdog:
    """Call `tick` every `HEALTH_TICK_S`. It counts ticks, so a suspended host or job does not pass for a hang."""

    def __init__(self, ledger: Ledger, stages: Sequence[str], hang_s: float) -> None:
        self._ledger, self._hang_s = ledger, hang_s
        self._first, self._last = ledger.stage(stages[0]), ledger.stage(stages[-1])
        self._seen: dict[str, tuple[int, float]] = {}
        self._unanswered_s = 0.0
        """How long frames have been coming in, or waiting, with none going out."""
        self._excused_s = 0.0
        self.state = "idle"

    def tick(self) -> str | None:
        """What has hung, if anything has."""
        self._follow_flow()
        ledger, hang_s = self._ledger, self._hang_s
        self._excused_s = self._excused_s + HEALTH_TICK_S if ledger.excused else 0.0
        if 0 < self._excused_s < EXCUSED_HANG_S:
            self.forget_heartbeats()
            return None
        heartbeats = {}
        for name, counters in zip(STAGES, ledger.stages, strict=True):
            busy = self._still_s(f"{name}'s CPU", counters.cpu_ns) < hang_s - HEALTH_TICK_S
            heartbeats[f"the {name} stage"] = counters.heartbeat, hang_s * (BUSY_HANGS if busy else 1)
        for number, counters in enumerate(ledger.sources, 1):
            if counters.heartbeat:
                heartbeats[f"source {number}"] = counters.heartbeat, max(hang_s, SOURCE_HANG_S)
        heartbeats["the stages' process"] = ledger.heartbeat, hang_s
        hung = [
            name
            for name, (heartbeat, limit_s) in heartbeats.items()
            if limit_s <= self._still_s(name, heartbeat) < math.inf
        ]
        return hung[-1] if hung else None

    def forget_heartbeats(self) -> None:
        """Every thread has its whole time again."""
        self._seen = {key: self._seen[key] for key in ("in", "out") if key in self._seen}

    def _follow_flow(self) -> None:
        in_s, out_s = self._still_s("in", self._first.frames_taken), self._still_s("out", self._last.samples_passed)
        pressing = in_s < min(FLOW_S, out_s) or any(counters.depth for counters in self._ledger.stages)
        self._unanswered_s = self._unanswered_s + HEALTH_TICK_S if pressing and out_s else 0.0
        self.state = "flowing" if out_s < FLOW_S else "stalled" if self._unanswered_s > self._hang_s else "idle"

    def _still_s(self, key: str, value: int) -> float:
        """How long it has not changed; infinite for a count that has not begun."""
        last, still_s = self._seen.get(key, (0, 0.0))
        self._seen[key] = value, still_s + HEALTH_TICK_S if value == last else 0.0
        return self._seen[key][1] if value else math.inf
