"""The history file: its schema, who may write it, and what can be asked of it."""

import json
import math
import sqlite3
import zlib
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import platformdirs

from emitscope.monitor.spectrum.trace import Trace, packed, unpacked
from emitscope.samples import InputError
from emitscope.tracking.emitters.levels import linear

APPLICATION_ID = int.from_bytes(b"Emit")
SCHEMA_VERSION = 2
TABLES = ("emitters", "emissions", "alerts")
PAGE_ROWS = 2000
# Retention goes by written_s, the wall clock: a replayed recording may carry times from years ago.
_SCHEMA = """
CREATE TABLE {table} (
    id INTEGER PRIMARY KEY AUTOINCREMENT, emitter_id INTEGER, stream TEXT NOT NULL, label TEXT NOT NULL,
    start_s REAL NOT NULL, stop_s REAL NOT NULL, freq_low_hz REAL NOT NULL, freq_high_hz REAL NOT NULL,
    written_s REAL NOT NULL, record TEXT NOT NULL{more}
);
CREATE INDEX {table}_by_start ON {table} (start_s);
CREATE INDEX {table}_by_emitter ON {table} (emitter_id, start_s);
CREATE INDEX {table}_by_age ON {table} (written_s);
"""
_EMITTER_COLUMNS = ", memory TEXT, portrait BLOB"
_ADDED_IN_2 = """
CREATE TABLE {place}traces (
    id INTEGER PRIMARY KEY, tier INTEGER NOT NULL, bytes INTEGER NOT NULL, bins INTEGER NOT NULL,
    written_s REAL NOT NULL, stream TEXT NOT NULL, freq_low_hz REAL NOT NULL, freq_high_hz REAL NOT NULL,
    start_s REAL NOT NULL, stop_s REAL NOT NULL, observed_s REAL NOT NULL, measured_s REAL NOT NULL,
    clipped_s REAL NOT NULL, curves BLOB NOT NULL
);
CREATE INDEX {place}traces_by_tier ON traces (
    stream, tier, start_s, stop_s, bytes, freq_low_hz, freq_high_hz, bins, observed_s, clipped_s, written_s
);
CREATE TABLE {place}gaps (
    stream TEXT NOT NULL, start_s REAL NOT NULL, stop_s REAL NOT NULL, missing_s REAL NOT NULL, cause TEXT NOT NULL,
    written_s REAL NOT NULL, UNIQUE (stream, start_s)
);
CREATE INDEX {place}gaps_by_age ON gaps (written_s);
CREATE TABLE {place}identity (token TEXT NOT NULL);
"""
_LEVELS = """
CREATE TABLE levels (
    emitter_id INTEGER NOT NULL, tier INTEGER NOT NULL, start_s REAL NOT NULL, stop_s REAL NOT NULL, on_s REAL NOT NULL,
    detections INTEGER NOT NULL, snr_s REAL NOT NULL, energy_s REAL NOT NULL, highest_dbfs REAL, peak_dbfs REAL,
    calibration_db REAL, written_s REAL NOT NULL
);
CREATE INDEX levels_by_emitter ON levels (emitter_id, start_s);
CREATE INDEX levels_by_tier ON levels (tier, start_s);
CREATE INDEX levels_by_age ON levels (written_s);
"""
LEVEL_SUMS = {
    **{"start_s": "min", "stop_s": "max"},
    **dict.fromkeys(("on_s", "detections", "snr_s", "energy_s"), "sum"),
    **dict.fromkeys(("highest_dbfs", "peak_dbfs", "calibration_db"), "max"),
}
"""A `Level`'s fields, and how those of several rows make one."""
# Schema 1 has no levels, but each of its emissions gives one.
_LEVELS_OF_1 = """
SELECT emitter_id, 0 AS tier, start_s, stop_s, on_s, 1 AS detections, on_s * linear(snr_db) AS snr_s, 0.0 AS energy_s,
    NULL AS highest_dbfs, NULL AS peak_dbfs, NULL AS calibration_db, written_s
FROM (SELECT *, json_extract(record, '$.snr_db') AS snr_db, (stop_s - start_s) * min(coalesce(
    json_extract(record, '$.params.pulse_width_s') / json_extract(record, '$.params.period_s'), 1), 1) AS on_s
    FROM emissions WHERE emitter_id IS NOT NULL)
"""
_TRACE_COLUMNS = "stream, freq_low_hz, freq_high_hz, start_s, stop_s, observed_s, measured_s, clipped_s, curves"
_PAGE_BYTES, _TRACE_OVERHEAD_BYTES = 4096, 400


@dataclass(frozen=True)
class HistoryFilter:
    since_s: float = -math.inf
    until_s: float = math.inf
    band_hz: tuple[float, float] = (-math.inf, math.inf)
    labels: Sequence[str] = ()
    stream: str | None = None
    emitter_id: int | None = None

    @property
    def has_period(self) -> bool:
        return (self.since_s, self.until_s) != (-math.inf, math.inf)

    def values(self) -> dict[str, Any]:
        """As a query's parameters."""
        return vars(self) | {"low": self.band_hz[0], "high": self.band_hz[1], "labels": json.dumps(self.labels)}


def default_path() -> Path:
    return platformdirs.user_data_path("emitscope", appauthor=False) / "history.sqlite"


def other_defaults(path: Path) -> list[Path]:
    """If ``path`` is one of the default files that `claimed` hands out, the rest of them."""
    first = default_path()
    defaults = [first, *sorted(first.parent.glob(f"{first.stem}-[0-9]*{first.suffix}"))]
    others = [other for other in defaults if other.resolve() != path.resolve()]
    return [other for other in others if other.is_file()] if len(others) < len(defaults) else []


@contextmanager
def claimed(path: Path | None) -> Iterator[Path]:
    """Keeps other pipelines, whose ids would clash, out of the file. With None, takes the first free default file."""
    from filelock import FileLock, Timeout

    first = path or default_path()
    for number in count(1):
        chosen = first if number == 1 else first.with_stem(f"{first.stem}-{number}")
        try:
            lock = FileLock(f"{chosen.resolve()}-lock").acquire(blocking=False)
        except Timeout:
            if path:
                raise InputError(f"another pipeline is writing {path}; give this one its own --history") from None
        except OSError as error:
            raise InputError(f"cannot make {chosen}: {error.strerror}; give --history another file, or none") from None
        else:
            with lock:
                yield chosen
            return


@contextmanager
def explained(path: Path) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, json.JSONDecodeError, zlib.error) as error:
        raise InputError(f"cannot use {path} as a history: {error}") from None


def open_to_write(path: Path | None) -> sqlite3.Connection:
    """Makes the file, or brings it up to this schema, if need be. With None, the history is in memory."""
    database = sqlite3.connect(path or ":memory:", timeout=1)
    try:
        version = _version(database)
        database.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 0;"
            "PRAGMA wal_autocheckpoint = 250"
        )
        if version < SCHEMA_VERSION:
            steps = [
                "".join(_SCHEMA.format(table=name, more=_EMITTER_COLUMNS * (name == "emitters")) for name in TABLES),
                f"{_ADDED_IN_2.format(place='')} {_LEVELS} INSERT INTO levels {_LEVELS_OF_1};",
            ]
            marks = f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {SCHEMA_VERSION};"
            database.create_function("linear", 1, linear)
            database.executescript(f"BEGIN; {''.join(steps[version:])} {marks} COMMIT")
    except sqlite3.Error:
        database.close()
        raise
    return database


@contextmanager
def opened_to_read(path: Path) -> Iterator[sqlite3.Connection | None]:
    """None if nothing has been written there yet. A file of schema 1 reads as if it had been migrated."""
    if not path.exists():
        yield None
        return
    with explained(path):
        # With no log there is no writer, and so no need of the index file, for which a full disk has no room.
        mode = "mode=ro" if Path(f"{path.resolve()}-wal").exists() else "immutable=1"
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?{mode}", uri=True)) as database:
            if (version := _version(database)) == 1:
                database.create_function("linear", 1, linear)
                database.executescript(
                    f"PRAGMA temp_store = MEMORY; {_ADDED_IN_2.format(place='temp.')} "
                    f"CREATE TEMP VIEW levels AS {_LEVELS_OF_1}"
                )
            yield database if version else None


def insert_trace(database: sqlite3.Connection, trace: Trace, tier: int, written_s: float) -> None:
    blob = packed(trace.curves)
    pages = (len(blob) + _TRACE_OVERHEAD_BYTES) / _PAGE_BYTES
    size = _PAGE_BYTES * math.ceil(pages) if pages > 1 else _PAGE_BYTES // math.floor(1 / pages)  # at worst
    database.execute(
        f"INSERT INTO traces (tier, bytes, bins, written_s, {_TRACE_COLUMNS}) VALUES ({', '.join('?' * 13)})",
        (tier, size, trace.curves.shape[1], written_s, *(vars(trace) | {"curves": blob}).values()),
    )


def traces(database: sqlite3.Connection, selection: str, values: Any) -> Iterator[Trace]:
    """In order of their starts, one at a time. ``selection`` is the query from its FROM on."""
    keys = database.execute(f"SELECT id {selection} ORDER BY start_s", values)
    for (key,) in keys:  # while this runs, a writer's changes stay out of sight
        row = database.execute(f"SELECT {_TRACE_COLUMNS}, bins FROM traces WHERE id = ?", (key,)).fetchone()
        yield Trace(*row[:-2] + (unpacked(*row[-2:]),))  # noqa: RUF005


def records(database: sqlite3.Connection, table: str, wanted: HistoryFilter) -> Iterator[dict[str, Any]]:
    """Oldest first, a page at a time, so that a slow reader never holds up the writer's log."""
    tests = ["stop_s >= :since_s", "start_s <= :until_s", "freq_high_hz >= :low", "freq_low_hz <= :high"]
    tests += [f"{name} = :{name}" for name in ("stream", "emitter_id") if getattr(wanted, name) is not None]
    if wanted.labels:
        tests.append("lower(label) IN (SELECT lower(value) FROM json_each(:labels))")
    if table == "emitters" and wanted.has_period:  # heard then, not only before and after
        heard = "WHERE emitter_id = emitters.id AND start_s <= :until_s AND stop_s >= :since_s"
        tests.append(
            f"(stop_s <= :until_s OR start_s >= :since_s OR EXISTS (SELECT 1 FROM emissions {heard}) "
            f"OR EXISTS (SELECT 1 FROM levels {heard}))"
        )
    query = (
        "SELECT start_s, id, emitter_id, record, (SELECT json_extract(known.record, '$.name') FROM emitters AS known "
        f"WHERE known.id = {table}.emitter_id) FROM {table} WHERE (start_s, id) > (:after_s, :after_id) "
        f"AND {' AND '.join(tests)} ORDER BY start_s, id LIMIT {PAGE_ROWS}"
    )
    values, after = wanted.values(), {"after_s": -math.inf, "after_id": 0}
    while page := database.execute(query, values | after).fetchall():
        for _, _, emitter_id, record, name in page:  # its emitter may since have been named, or merged into another
            yield json.loads(record) | ({} if table == "emitters" else {"emitter_id": emitter_id, "name": name or ""})
        after = {"after_s": page[-1][0], "after_id": page[-1][1]}


def _version(database: sqlite3.Connection) -> int:
    """Of its schema; 0 if it is empty."""
    marks = tuple(database.execute(f"PRAGMA {name}").fetchone()[0] for name in ("application_id", "user_version"))
    if not database.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
        return 0
    if marks[0] != APPLICATION_ID:
        raise sqlite3.DatabaseError("it is another program's database")
    if not 0 < marks[1] <= SCHEMA_VERSION:
        raise sqlite3.DatabaseError(
            f"its schema is version {marks[1]}, and this Emitscope reads up to {SCHEMA_VERSION}"
        )
    return marks[1]
