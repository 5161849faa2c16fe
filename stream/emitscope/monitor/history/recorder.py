"""Writes the history, on a thread of its own: whatever the disk does, the pipeline never waits for it."""

import json
import math
import sqlite3
import threading
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import astuple, dataclass, field, replace
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Any, TypeVar

import msgpack

from emitscope.monitor.config import HistorySettings
from emitscope.monitor.history import store
from emitscope.monitor.history.corrected import remember_labels
from emitscope.monitor.history.reading import Coverage, History, TunedBand
from emitscope.monitor.history.retention import UNCLAIMED, Retention
from emitscope.monitor.spectrum.gaps import Gap
from emitscope.monitor.spectrum.trace import Trace, merged
from emitscope.tracking.emitters.emitter import Emitter
from emitscope.tracking.emitters.levels import Level

INTERVAL_S, WRITE_RETRY_S = 0.2, 1.0
CLOSING_S, ERROR_INTERVAL_S = 5.0, 10.0
MOST_WAITING_WRITES = 50_000
"""Emissions, or alerts, held while the file is slow or cannot be written. Later ones are counted as lost."""
MOST_TRACES = 512
"""If more wait, those of each tuning are merged."""
IN_MEMORY_MB = 20.0
MOST_EMITTERS, RECENT_ALERTS, TIMELINE_EMISSIONS = 10_000, 200, 1000

Record = dict[str, Any]
Answer = TypeVar("Answer")
_TIMES = {"emitters": ("first_seen_s", "last_seen_s"), "emissions": ("start_s", "stop_s"), "alerts": ("time_s",) * 2}
_COLUMNS = ("id", "emitter_id", "stream", "label", "start_s", "stop_s", "freq_low_hz", "freq_high_hz", "written_s")
_UNFIT = ArithmeticError, LookupError, TypeError, ValueError, sqlite3.IntegrityError, sqlite3.ProgrammingError


def _upsert(table: str, *more: str) -> str:
    columns = (*_COLUMNS, "record", *more)
    # A thumbnail comes only now and then.
    values = {name: f"excluded.{name}" for name in columns} | {"portrait": "coalesce(excluded.portrait, portrait)"}
    updates = (f"{name} = {values[name]}" for name in columns[1:])
    return (
        f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))}) "
        f"ON CONFLICT (id) DO UPDATE SET {', '.join(updates)}"
    )


_UPSERTS = {table: _upsert(table) for table in store.TABLES} | {"emitters": _upsert("emitters", "memory", "portrait")}
_INSERT_LEVEL = f"INSERT INTO levels VALUES (?, 0, {'?, ' * len(store.LEVEL_SUMS)}?)"
_MODEL_LABEL = "coalesce(json_extract(record, '$.model_label'), label)"
_NEW_LABEL = f"coalesce(nullif(:label, ''), {_MODEL_LABEL})"
_RELABEL = (
    f"UPDATE emissions SET label = {_NEW_LABEL}, "
    f"record = json_set(record, '$.label', {_NEW_LABEL}, '$.model_label', {_MODEL_LABEL}) WHERE emitter_id = :id"
)
_level_sums = attrgetter(*store.LEVEL_SUMS)


@dataclass
class Past:
    """What a pipeline starts from."""

    emitters: list[Emitter] = field(default_factory=list)
    alerts: list[Record] = field(default_factory=list)
    last_ids: dict[str, int] = field(default_factory=dict)
    coverage: dict[str, Coverage] = field(default_factory=dict)
    tuned: dict[str, list[TunedBand]] = field(default_factory=dict)
    token: str = field(default_factory=lambda: uuid.uuid4().hex)
    """Tells this history, and so its ids, from any other."""


@dataclass
class _Batch:
    rows: dict[str, dict[int, Record]] = field(default_factory=lambda: {table: {} for table in store.TABLES})
    memories: dict[int, Record] = field(default_factory=dict)
    thumbnails: dict[int, Record] = field(default_factory=dict)
    merges: dict[int, int] = field(default_factory=dict)
    relabels: dict[int, str] = field(default_factory=dict)
    traces: list[Trace] = field(default_factory=list)
    levels: list[tuple[int, Level]] = field(default_factory=list)
    gaps: dict[tuple[str, float], Gap] = field(default_factory=dict)


def read_past(path: Path | None) -> Past:
    if path is None:
        return Past()
    with store.opened_to_read(path) as database:
        if database is None:
            return Past()
        emitters = database.execute(
            f"SELECT record, memory FROM emitters ORDER BY {UNCLAIMED}, written_s DESC LIMIT {MOST_EMITTERS}"
        )
        alerts = database.execute(f"SELECT record, emitter_id FROM alerts ORDER BY id DESC LIMIT {RECENT_ALERTS}")
        history = History(database)
        coverage = {known.stream: known for known in history.coverage()}
        return Past(
            [Emitter.restored(json.loads(record), json.loads(memory)) for record, memory in emitters],
            [json.loads(record) | {"emitter_id": key} for record, key in alerts][::-1],
            dict(database.execute("SELECT name, seq FROM sqlite_sequence")),
            coverage,
            {stream: history.tuned_bands(store.HistoryFilter(stream=stream)) for stream in coverage},
            *database.execute("SELECT token FROM identity").fetchone() or (),
        )


class Recorder:
    """With no ``path`` the history is kept in memory, for the dashboard. ``report_error`` is called from its thread."""

    def __init__(
        self, path: Path | None, settings: HistorySettings, report_error: Callable[[str], None], token: str = ""
    ) -> None:
        self.replies: deque[Callable[[], None]] = deque()
        """For the asker's thread to call."""
        self._path, self._report_error, self._token = path, report_error, token
        self._settings = settings if path else replace(settings, max_mb=min(settings.max_mb or math.inf, IN_MEMORY_MB))
        self._waiting, self._lock = _Batch(), threading.Lock()
        self._questions: deque[tuple[Callable[[sqlite3.Connection], Any], Callable[[Any], None]]] = deque(maxlen=64)
        self._lost, self._lost_reported, self._error_reported_s = 0, 0, -math.inf
        self._closing = threading.Event()
        self._database: sqlite3.Connection | None = None
        self._thread = threading.Thread(target=self._run, name="history", daemon=True)
        self._thread.start()

    def put(self, table: str, key: int, record: Record) -> None:
        """A later record of the same key replaces it."""
        with self._lock:
            rows = self._waiting.rows[table]
            if len(rows) < MOST_WAITING_WRITES or key in rows:
                rows[key] = record
            else:
                self._lost += 1

    def put_emitter(self, emitter: Emitter, record: Record) -> None:
        memory = emitter.memory()
        with self._lock:
            self._waiting.rows["emitters"][record["id"]], self._waiting.memories[record["id"]] = record, memory
            if emitter.thumbnail:
                self._waiting.thumbnails[record["id"]], emitter.thumbnail = emitter.thumbnail, None

    def merge(self, emitter_id: int, into: int) -> None:
        with self._lock:
            self._waiting.merges[emitter_id] = into

    def relabel(self, emitter_id: int, label: str) -> None:
        """Its stored emissions. With no label, they go back to the model's."""
        with self._lock:
            self._waiting.relabels[emitter_id] = label

    def put_integrated(self, traces: list[Trace], levels: list[tuple[int, Level]]) -> None:
        with self._lock:
            self._waiting.traces += traces
            self._waiting.levels += levels

    def put_gap(self, gap: Gap) -> None:
        with self._lock:
            self._waiting.gaps[gap.stream, gap.start_s] = gap

    def ask(self, question: Callable[[sqlite3.Connection], Answer], reply: Callable[[Answer], None]) -> None:
        """It is asked after the next try at writing. Its reply will appear in `replies`."""
        self._questions.append((question, reply))

    def close(self, patient: bool = False) -> None:
        self._closing.set()
        self._thread.join(None if patient else CLOSING_S)
        if self._thread.is_alive():
            self._report_error("stopped with the history's last records unwritten")

    def _run(self) -> None:
        wait_s, last, retention = 0.0, False, None
        while not last:
            last = self._closing.wait(wait_s)
            with self._lock:
                batch, self._waiting = self._waiting, _Batch()
            try:
                self._database = self._database or store.open_to_write(self._path)
                retention = retention or Retention(self._database, self._settings, announced=bool(self._path))
                self._write(self._database, batch)
                written, batch, wait_s = len(batch.traces), _Batch(), INTERVAL_S
                retention.prune(written)
            except Exception as error:  # whatever it is, recording must not end
                self._put_back(batch)
                self._report(f"cannot write the history{'' if last else ', and will go on trying'}: {error}", last)
                wait_s = WRITE_RETRY_S
            if self._lost > self._lost_reported:
                self._report("the history has not taken all that it was given", last)
            self._answer()
        if self._database:
            self._database.close()

    def _report(self, trouble: str, at_once: bool = False) -> None:
        if at_once or time.monotonic() - self._error_reported_s >= ERROR_INTERVAL_S:
            self._error_reported_s, self._lost_reported = time.monotonic(), (lost := self._lost)
            self._report_error(trouble + (f"; {lost} records are lost" if lost else ""))

    def _write(self, database: sqlite3.Connection, batch: _Batch) -> None:
        now_s = time.time()
        with database:
            for table, rows in batch.rows.items():
                for key, record in rows.items():
                    with self._or_lost(table):
                        row = _row(table, key, record, now_s)
                        if table == "emitters":
                            thumbnail = batch.thumbnails.get(key)
                            row += json.dumps(batch.memories[key]), thumbnail and msgpack.packb(thumbnail)
                        database.execute(_UPSERTS[table], row)
            for trace in batch.traces:
                with self._or_lost("traces"):
                    store.insert_trace(database, trace, 0, now_s)
            with self._or_lost("levels"):
                database.executemany(_INSERT_LEVEL, ((key, *_level_sums(level), now_s) for key, level in batch.levels))
            for gap in batch.gaps.values():
                with self._or_lost("gaps"):
                    database.execute("REPLACE INTO gaps VALUES (?, ?, ?, ?, ?, ?)", (*astuple(gap), now_s))
            if not database.execute("SELECT 1 FROM identity").fetchone():
                database.execute("INSERT INTO identity VALUES (?)", (self._token,))
            for key, into in batch.merges.items():
                database.execute("DELETE FROM emitters WHERE id = ?", (key,))
                for table in ("emissions", "alerts", "levels"):
                    database.execute(f"UPDATE {table} SET emitter_id = ? WHERE emitter_id = ?", (into, key))
            database.executemany(_RELABEL, ({"id": key, "label": label} for key, label in batch.relabels.items()))
            if labels := set(filter(None, batch.relabels.values())):
                remember_labels(database, labels)

    @contextmanager
    def _or_lost(self, table: str) -> Iterator[None]:
        try:
            yield
        except _UNFIT as error:  # tried again, it would hold up all the rest
            self._lost += 1
            self._report(f"one of the {table} cannot be stored in the history: {error!r}")

    def _put_back(self, batch: _Batch) -> None:
        with self._lock:
            newer, self._waiting = self._waiting, batch
            batch.memories |= newer.memories
            batch.thumbnails |= newer.thumbnails
            batch.merges |= newer.merges
            batch.relabels |= newer.relabels
            batch.gaps |= newer.gaps
            batch.traces += newer.traces
            if len(batch.traces) > MOST_TRACES:
                batch.traces = merged(batch.traces)
            batch.levels += newer.levels
            self._lost += len(batch.levels[MOST_WAITING_WRITES:]) + len(batch.traces[MOST_TRACES:])
            del batch.levels[MOST_WAITING_WRITES:], batch.traces[MOST_TRACES:]
            for table, rows in newer.rows.items():
                kept = batch.rows[table]
                kept |= rows
                while len(kept) > MOST_WAITING_WRITES:
                    key, _ = kept.popitem()
                    self._lost += 1
                    if table == "emitters":
                        batch.memories.pop(key, None)
                        batch.thumbnails.pop(key, None)

    def _answer(self) -> None:
        while self._questions and self._database:
            question, reply = self._questions.popleft()
            try:
                self.replies.append(partial(reply, question(self._database)))
            except Exception as error:  # a damaged thumbnail must not end the recording
                self._report_error(f"cannot read the history: {error!r}")


def details(emitter_id: int, database: sqlite3.Connection) -> Record:
    """An emitter's latest emissions, and its thumbnail."""
    portrait = database.execute("SELECT portrait FROM emitters WHERE id = ?", (emitter_id,)).fetchone()
    timeline = database.execute(
        "SELECT start_s, stop_s, json_extract(record, '$.snr_db') FROM emissions WHERE emitter_id = ? "
        f"ORDER BY start_s DESC LIMIT {TIMELINE_EMISSIONS}",
        (emitter_id,),
    ).fetchall()
    return {"timeline": timeline[::-1], "cwd": msgpack.unpackb(portrait[0]) if portrait and portrait[0] else None}


def _row(table: str, key: int, record: Record, now_s: float) -> tuple[Any, ...]:
    start, stop = _TIMES[table]
    emitter_id = key if table == "emitters" else record.get("emitter_id")
    place = record[start], record[stop], record["freq_low_hz"], record["freq_high_hz"]
    return key, emitter_id, record["stream"], record["label"], *place, now_s, json.dumps(record)
