"""A period's emissions as boxes to draw, in a time that does not grow with the rest of the history."""

import sqlite3
from typing import Any

from emitscope.monitor.history.store import HistoryFilter

MOST_PICTURE_BOXES = 2000
LEAST_BOX_ROWS = 4
"""Where there are more, an emitter's emissions are joined unless they lie this many rows of the picture apart."""

Box = dict[str, Any]
_KEYS = ("id", "emitter_id", "label", "start_s", "stop_s", "freq_low_hz", "freq_high_hz")
_IN_VIEW = (
    "{0}.stream = :stream AND {0}.stop_s >= :since_s AND {0}.start_s <= :until_s "
    "AND {0}.freq_high_hz >= :low AND {0}.freq_low_hz <= :high"
)
_EMISSIONS = f"""
SELECT {", ".join(_KEYS)} FROM emissions INDEXED BY emissions_by_start
    WHERE start_s >= :since_s AND {_IN_VIEW.format("emissions")}
UNION ALL SELECT {", ".join(f"emissions.{key}" for key in _KEYS)} FROM emitters CROSS JOIN emissions ON emissions.id =
    (SELECT id FROM emissions WHERE emitter_id = emitters.id AND start_s < :since_s ORDER BY start_s DESC LIMIT 1)
    WHERE {_IN_VIEW.format("emitters")} AND emissions.stop_s >= :since_s
LIMIT {MOST_PICTURE_BOXES + 1}
"""
"""Those that begin in the period, and each emitter's one that runs into it."""
_STRETCHES = f"""
SELECT emitters.id, label, min(levels.start_s), max(levels.stop_s), freq_low_hz, freq_high_hz
FROM emitters CROSS JOIN levels ON levels.emitter_id = emitters.id
WHERE {_IN_VIEW.format("emitters")} AND levels.start_s <= :until_s AND levels.stop_s >= :since_s
GROUP BY emitters.id, CAST((levels.start_s - :since_s) / :apart_s AS INTEGER) ORDER BY 1, 3
"""


def boxes(database: sqlite3.Connection, wanted: HistoryFilter, rows: int) -> tuple[list[Box], bool]:
    """Oldest first, and whether some are joined or left out."""
    found = [dict(zip(_KEYS, row, strict=True)) for row in database.execute(_EMISSIONS, wanted.values())]
    if crowded := len(found) > MOST_PICTURE_BOXES:
        apart_s = (wanted.until_s - wanted.since_s) * LEAST_BOX_ROWS / rows
        found = sorted(_joined(database, wanted, apart_s), key=lambda box: box["start_s"] - box["stop_s"])
    return sorted(found[:MOST_PICTURE_BOXES], key=lambda box: box["stop_s"]), crowded


def _joined(database: sqlite3.Connection, wanted: HistoryFilter, apart_s: float) -> list[Box]:
    found: list[Box] = []
    for row in database.execute(_STRETCHES, wanted.values() | {"apart_s": apart_s}):
        box = dict(zip(_KEYS, (-len(found), *row), strict=True))  # no emission has such an id
        if found and found[-1]["emitter_id"] == box["emitter_id"] and box["start_s"] - found[-1]["stop_s"] < apart_s:
            found[-1]["stop_s"] = max(found[-1]["stop_s"], box["stop_s"])
        else:
            found.append(box)
    return found
