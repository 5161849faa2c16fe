"""The labels that were corrected in a history."""

import json
import logging
import sqlite3
from base64 import b64decode
from collections.abc import Iterable
from os import PathLike
from pathlib import Path

from emitscope.analysis.identify.learned import FEWEST_EXAMPLES, LearnedLabels
from emitscope.monitor.history import store
from emitscope.samples import InputError

_CORRECTED = (
    "SELECT label, json_extract(memory, '$.examples') FROM emitters "
    "WHERE json_extract(record, '$.label_source') = 'corrected' ORDER BY id"
)

log = logging.getLogger(__name__)


def corrected_emitters(path: Path) -> list[tuple[str, list[bytes]]]:
    """Each one's label and examples."""
    with store.opened_to_read(path) as database:
        rows = database.execute(_CORRECTED) if database else ()
        return [(label, list(map(b64decode, json.loads(examples)))) for label, examples in rows]


def remember_labels(database: sqlite3.Connection, labels: Iterable[str]) -> None:
    """They outlast their corrections, so that an undo never makes a rule that names one a mistake."""
    database.execute("CREATE TABLE IF NOT EXISTS corrected_labels (label TEXT PRIMARY KEY)")
    database.executemany("REPLACE INTO corrected_labels VALUES (?)", zip(labels))


def corrected_labels(path: Path) -> list[str]:
    """Every label that an emitter has ever been corrected to."""
    with store.opened_to_read(path) as database:
        if not (database and database.execute("PRAGMA table_info(corrected_labels)").fetchone()):
            return []
        return [label for (label,) in database.execute("SELECT label FROM corrected_labels")]


def learned_labels(history: str | PathLike[str] | None) -> LearnedLabels:
    """``default`` is the history that `run` keeps unless told otherwise."""
    if history is None:
        return LearnedLabels(())
    path = store.default_path() if history == "default" else Path(history).expanduser()
    if not path.is_file():
        raise InputError(f"there is no history at {path} to take corrected labels from")
    if not (learned := LearnedLabels(corrected_emitters(path))):
        log.warning("no label in %s has %d corrected examples yet, so none is used", path, FEWEST_EXAMPLES)
    return learned
