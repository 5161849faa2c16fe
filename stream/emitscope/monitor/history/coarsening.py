"""Keeps the traces and the levels within their share of the history, by merging the oldest into longer ones."""

import math
import sqlite3

from emitscope.monitor.history import store
from emitscope.monitor.spectrum.trace import merged

TIERS = {1.0: 0.05, 10.0: 0.07, 60.0: 0.11, 900.0: 0.33, 3600.0: 0.17, 86_400.0: 0.17, 604_800.0: 0.1}
"""Each integration time in seconds, and its fraction of the room. What the last has no room for is deleted."""
STREAM_MB = 180.0
"""The most that one stream's traces take, however long it runs and however many tunings it has."""
TRACES_FRACTION, LEVELS_FRACTION = 0.4, 0.1
"""Of the history's quota."""
MOST_LEVELS_MB = 100.0
LEVEL_BYTES = 170
"""A row with its indexes."""

_STEPS_S = list(TIERS)
_MERGE_LEVELS = f"""
INSERT INTO levels (emitter_id, tier, {", ".join(store.LEVEL_SUMS)}, written_s)
SELECT emitter_id, :tier + 1, {", ".join(f"{how}({name})" for name, how in store.LEVEL_SUMS.items())}, max(written_s)
FROM levels WHERE tier = :tier AND start_s < :before_s GROUP BY emitter_id, CAST(start_s / :step_s AS INTEGER)
"""


def coarsen(database: sqlite3.Connection, quota_mb: float) -> None:
    used = database.execute("SELECT stream, tier, sum(bytes) FROM traces GROUP BY stream, tier").fetchall()
    streams = {stream for stream, _, _ in used}
    room = min(STREAM_MB, TRACES_FRACTION * quota_mb / max(len(streams), 1)) * 1e6
    for stream in {stream for stream, tier, size in used if size > room * TIERS[_STEPS_S[tier]]}:
        for tier, fraction in enumerate(TIERS.values()):
            _coarsen_traces(database, stream, tier, room * fraction)
    rows = min(MOST_LEVELS_MB, LEVELS_FRACTION * quota_mb) * 1e6 / LEVEL_BYTES
    for tier in range(len(TIERS)):
        _coarsen_levels(database, tier, math.ceil(rows / len(TIERS)))


def _coarsen_traces(database: sqlite3.Connection, stream: str, tier: int, room: float) -> None:
    oldest = "SELECT sum(bytes), min(start_s) FROM traces WHERE stream = ? AND tier = ?"
    used, start_s = database.execute(oldest, (stream, tier)).fetchone()
    step_s = _STEPS_S[min(tier + 1, len(TIERS) - 1)]
    # With what the next tier already has of that time, so that no interval is there twice.
    interval = "FROM traces WHERE stream = ? AND tier IN (?, ?) AND start_s >= ? AND start_s < ?"
    while start_s is not None and used > room:
        values = stream, tier, tier + 1, min(start_s // step_s * step_s, start_s), (start_s // step_s + 1) * step_s
        with database:
            freed, written_s = database.execute(
                f"SELECT sum(bytes * (tier = {tier})), max(written_s) {interval}", values
            ).fetchone()
            longer = merged(store.traces(database, interval, values)) if tier + 1 < len(TIERS) else []
            database.execute(f"DELETE {interval}", values)
            for trace in longer:
                store.insert_trace(database, trace, tier + 1, written_s)
        used -= freed
        (start_s,) = database.execute(
            "SELECT min(start_s) FROM traces WHERE stream = ? AND tier = ?", values[:2]
        ).fetchone()


def _coarsen_levels(database: sqlite3.Connection, tier: int, rows: int) -> None:
    beyond = f"SELECT start_s FROM levels WHERE tier = ? ORDER BY start_s DESC LIMIT 1 OFFSET {rows}"
    if newest := database.execute(beyond, (tier,)).fetchone():
        step_s = _STEPS_S[min(tier + 1, len(TIERS) - 1)]
        values = {"tier": tier, "step_s": step_s, "before_s": (newest[0] // step_s + 1) * step_s}
        with database:
            if tier + 1 < len(TIERS):
                database.execute(_MERGE_LEVELS, values)
            database.execute("DELETE FROM levels WHERE tier = :tier AND start_s < :before_s", values)
