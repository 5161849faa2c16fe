"""The history file: its schema, who may write it, and what can be asked of it."""

import json
import math
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import platformdirs

from emitscope.samples import InputError

APPLICATION_ID = int.from_bytes(b"Emit")
SCHEMA_VERSION = 1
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


@dataclass(frozen=True)
class Filter:
    since_s: float = -math.inf
    until_s: float = math.inf
    band_hz: tuple[float, float] = (-math.inf, math.inf)
    labels: Sequence[str] = ()
    stream: str | None = None
    emitter_id: int | None = None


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
    first = path or default_path()
    try:
        first.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make {first}: {error.strerror}; give --history another file, or none") from None
    for number in count(1):
        chosen = first if number == 1 else first.with_stem(f"{first.stem}-{number}")
        with explained(chosen), closing(sqlite3.connect(f"{chosen.resolve()}-lock", timeout=0)) as lock:
            try:
                lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                    raise
                if path:
                    raise InputError(f"another pipeline is writing {path}; give this one its own --history") from None
                continue
            yield chosen
            return


@contextmanager
def explained(path: Path) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, json.JSONDecodeError) as error:
        raise InputError(f"cannot use {path} as a history: {error}") from None


def open_to_write(path: Path | None) -> sqlite3.Connection:
    """Makes the file if need be. With None, the history is in memory."""
    database = sqlite3.connect(path or ":memory:", timeout=1)
    try:
        fresh = not _has_schema(database)
        database.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 0;"
            "PRAGMA wal_autocheckpoint = 250"
        )
        if fresh:
            tables = (_SCHEMA.format(table=name, more=_EMITTER_COLUMNS * (name == "emitters")) for name in TABLES)
            marks = f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {SCHEMA_VERSION};"
            database.executescript(f"BEGIN; {''.join(tables)} {marks} COMMIT")
    except sqlite3.Error:
        database.close()
        raise
    return database


@contextmanager
def opened_to_read(path: Path) -> Iterator[sqlite3.Connection | None]:
    """None if nothing has been written there yet."""
    if not path.exists():
        yield None
        return
    with explained(path):
        # With no log there is no writer, and so no need of the index file, for which a full disk has no room.
        mode = "mode=ro" if Path(f"{path.resolve()}-wal").exists() else "immutable=1"
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?{mode}", uri=True)) as database:
            yield database if _has_schema(database) else None


def records(database: sqlite3.Connection, table: str, wanted: Filter) -> Iterator[dict[str, Any]]:
    """Oldest first, a page at a time, so that a slow reader never holds up the writer's log."""
    tests = ["stop_s >= :since_s", "start_s <= :until_s", "freq_high_hz >= :low", "freq_low_hz <= :high"]
    tests += [f"{name} = :{name}" for name in ("stream", "emitter_id") if getattr(wanted, name) is not None]
    if wanted.labels:
        tests.append("lower(label) IN (SELECT lower(value) FROM json_each(:labels))")
    if table == "emitters" and (wanted.since_s, wanted.until_s) != (-math.inf, math.inf):  # heard then, not only around
        tests.append(
            "(stop_s <= :until_s OR start_s >= :since_s OR EXISTS (SELECT 1 FROM emissions WHERE emitter_id = "
            "emitters.id AND start_s <= :until_s AND stop_s >= :since_s))"
        )
    query = (
        "SELECT start_s, id, emitter_id, record, (SELECT json_extract(known.record, '$.name') FROM emitters AS known "
        f"WHERE known.id = {table}.emitter_id) FROM {table} WHERE (start_s, id) > (:after_s, :after_id) "
        f"AND {' AND '.join(tests)} ORDER BY start_s, id LIMIT {PAGE_ROWS}"
    )
    values = vars(wanted) | {"low": wanted.band_hz[0], "high": wanted.band_hz[1], "labels": json.dumps(wanted.labels)}
    after = {"after_s": -math.inf, "after_id": 0}
    while page := database.execute(query, values | after).fetchall():
        for _, _, emitter_id, record, name in page:  # its emitter may since have been named, or merged into another
            yield json.loads(record) | ({} if table == "emitters" else {"emitter_id": emitter_id, "name": name or ""})
        after = {"after_s": page[-1][0], "after_id": page[-1][1]}


def _has_schema(database: sqlite3.Connection) -> bool:
    marks = tuple(database.execute(f"PRAGMA {name}").fetchone()[0] for name in ("application_id", "user_version"))
    if not database.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
        return False
    if marks[0] != APPLICATION_ID:
        raise sqlite3.DatabaseError("it is another program's database")
    if marks[1] != SCHEMA_VERSION:
        raise sqlite3.DatabaseError(f"its schema is version {marks[1]}, and this Emitscope reads {SCHEMA_VERSION}")
    return True
