"""How much a history keeps. The file remembers it, so that a run without the configuration deletes no more."""

import logging
import math
import sqlite3
import time
from dataclasses import asdict

from emitscope.monitor.config import HistorySettings
from emitscope.monitor.history.coarsening import coarsen

USUAL = {"keep_days": 30.0, "max_mb": 1000.0}
PRUNE_S = 10.0
PRUNED_ROWS = 5000
UNCLAIMED = (
    "json_extract(record, '$.name') = '' AND NOT json_extract(record, '$.ignored') "
    "AND json_extract(record, '$.label_source') IS NOT 'corrected'"
)
# Emissions go first of what was written together.
QUOTA_MARGIN = 1.05
"""A file may run this far past its quota between two prunings."""
_EXPIRED = {"emissions": "written_s <= ?", "alerts": "written_s < ?", "emitters": f"written_s < ? AND {UNCLAIMED}"}
_EXPIRED |= {"gaps": "written_s < ?"}
_COARSENED = dict.fromkeys(("traces", "levels"), "written_s < ?")
"""These have a fraction of the room to themselves."""
COARSEN_TRACES = 200
"""Traces and levels are coarsened after so many traces are written, if that is sooner than `PRUNE_S`."""

log = logging.getLogger(__name__)


class Retention:
    """Make it before anything is written. A history in memory is not ``announced``."""

    def __init__(self, database: sqlite3.Connection, configured: HistorySettings, announced: bool) -> None:
        self._database, self._pruned_s, self._written = database, -math.inf, 0
        limits = _remembered(database, configured)
        self._keep_days, self._max_mb = limits["keep_days"], limits["max_mb"]
        self._unannounced = set(limits) if announced else set()
        for name, limit in limits.items():
            if limit == math.inf:
                log.warning("the history has no limit of %s, as it was written without one; set history.%s", name, name)

    def prune(self, written: int) -> None:
        """After so many more traces. Freed pages are used again. Emitters that are named or ignored stay."""
        self._written += written
        if self._written >= COARSEN_TRACES or time.monotonic() - self._pruned_s >= PRUNE_S:
            coarsen(self._database, self._max_mb)
            self._written = 0
        if time.monotonic() - self._pruned_s >= PRUNE_S:
            self._pruned_s, before_s = time.monotonic(), time.time() - self._keep_days * 86_400
            if "keep_days" in self._unannounced and (expired := self._count_expired(before_s)):
                self._announce("keep_days", f"{expired} written over {self._keep_days:g} days ago")
            while self._delete_oldest(_EXPIRED | _COARSENED, before_s, PRUNED_ROWS):
                pass
        if _used_mb(self._database) > self._max_mb and self._written:
            coarsen(self._database, self._max_mb)
        while (used_mb := _used_mb(self._database)) > self._max_mb:
            self._announce("max_mb", f"the oldest {used_mb - self._max_mb:.3g} MB of records, to keep {self._max_mb:g}")
            rows = min(PRUNED_ROWS, int(self._max_mb * 20))  # about a hundredth of the room
            # An emitter is rewritten whenever it is heard, so it outlasts its emissions.
            oldest = self._database.execute(f"SELECT written_s FROM emissions ORDER BY written_s LIMIT 1 OFFSET {rows}")
            if not self._delete_oldest(_EXPIRED, (oldest.fetchone() or [time.time()])[0], rows):
                break

    def _announce(self, name: str, what: str) -> None:
        if name in self._unannounced:
            self._unannounced.remove(name)
            log.warning("pruning the history: deleting %s, and more as it goes on; history.%s sets this", what, name)

    def _count_expired(self, before_s: float) -> str:
        counts = {
            table: self._database.execute(f"SELECT count(*) FROM {table} WHERE {test}", (before_s,)).fetchone()[0]
            for table, test in _EXPIRED.items()
        }
        return ", ".join(f"{count} {table}" for table, count in counts.items() if count)

    def _delete_oldest(self, tests: dict[str, str], before_s: float, most: int) -> int:
        """Up to ``most`` rows of each table."""
        with self._database:
            return sum(
                self._database.execute(
                    f"DELETE FROM {table} WHERE rowid IN "
                    f"(SELECT rowid FROM {table} WHERE {test} ORDER BY written_s LIMIT {most})",
                    (before_s,),
                ).rowcount
                for table, test in tests.items()
            )


def _remembered(database: sqlite3.Connection, configured: HistorySettings) -> dict[str, float]:
    """What is configured, or else what the file was last set to. It is stored for the next run."""
    usual = dict(USUAL)
    if database.execute("SELECT count(*) FROM sqlite_sequence").fetchone()[0]:
        # Records that came with no retention may have been meant to stay for years.
        usual["keep_days"] = math.inf
        if _used_mb(database) > QUOTA_MARGIN * usual["max_mb"]:
            usual["max_mb"] = math.inf
    given = {name: value for name, value in asdict(configured).items() if value is not None}
    with database:
        database.execute("CREATE TABLE IF NOT EXISTS retention (name TEXT PRIMARY KEY, value REAL NOT NULL)")
        limits = usual | dict(database.execute("SELECT name, value FROM retention")) | given
        database.executemany("REPLACE INTO retention VALUES (?, ?)", limits.items())
    return limits


def _used_mb(database: sqlite3.Connection) -> float:
    pages, free, size = (
        database.execute(f"PRAGMA {name}").fetchone()[0] for name in ("page_count", "freelist_count", "page_size")
    )
    return (pages - free) * size / 1e6
