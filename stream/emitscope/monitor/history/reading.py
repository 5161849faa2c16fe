"""What can be asked of a history file, also while a pipeline writes it."""

import math
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from emitscope.monitor.history import store
from emitscope.monitor.history.grids import SpectrumGrid, gridded
from emitscope.monitor.history.observed import ObservedTime
from emitscope.monitor.history.store import HistoryFilter
from emitscope.monitor.spectrum.gaps import Gap
from emitscope.samples import InputError
from emitscope.tracking.emitters.clock import RESYNC_PAUSE_S
from emitscope.tracking.emitters.levels import POWERS, Level, decibels

MOST_CELLS = 2**22
"""Of one answer: its rows times its columns."""
EVERYTHING = HistoryFilter()
WRITING_LAG_S = 15.0
"""How far the file may trail a running pipeline, with a full backlog."""

Record = dict[str, Any]
_OVERLAPS = "stop_s > :since_s AND start_s < :until_s"
_OF_STREAM = "(:stream IS NULL OR stream = :stream)"
_TRACES = f"FROM traces WHERE {_OF_STREAM} AND {_OVERLAPS} AND freq_high_hz > :low AND freq_low_hz < :high"
_DWELLS = (
    "SELECT stream, start_s, stop_s, observed_s, clipped_s, min(freq_low_hz) AS freq_low_hz, max(freq_high_hz) AS "
    f"freq_high_hz, min((freq_high_hz - freq_low_hz) / bins) AS bin_hz {_TRACES} "
    "GROUP BY stream, start_s, stop_s, observed_s"
)
"""One step of a sweep has a trace on each side of DC, whose time counts once."""
_FRACTION = "coalesce((min(stop_s, :until_s) - max(start_s, :since_s)) / (stop_s - start_s), 1)"
"""Of a row's time, what lies in the period."""
_LEVELS = f"FROM levels WHERE emitter_id = :emitter_id AND {_OVERLAPS}"
_LEVEL_SUMS = ", ".join(
    f"sum({name} * {_FRACTION})" if how == "sum" else f"{how}({name})" for name, how in store.LEVEL_SUMS.items()
)


@dataclass(frozen=True)
class Coverage:
    """What was observed of one stream."""

    stream: str
    start_s: float
    stop_s: float
    freq_low_hz: float
    freq_high_hz: float
    observed_s: float
    """At any tuning."""
    clipped_s: float
    bin_hz: float
    """The narrowest that is stored."""


@dataclass(frozen=True)
class TunedBand:
    """What is stored of one tuning, or of one side of a sweep's step."""

    freq_low_hz: float
    freq_high_hz: float
    observed_s: float
    traces: int
    longest_trace_s: float
    start_s: float
    stop_s: float
    """Of its first trace and its last."""


@contextmanager
def open_history(path: Path) -> Iterator["History"]:
    """Read-only, and cheap: open it afresh to see what has been written since. A missing file is an empty history."""
    with store.opened_to_read(path) as database:
        if database:
            yield History(database)
        else:
            with closing(store.open_to_write(None)) as empty:
                yield History(empty)


class History:
    """Times are seconds since 1970 UTC. A `HistoryFilter` without a stream takes all streams together."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def coverage(self, wanted: HistoryFilter = EVERYTHING) -> list[Coverage]:
        """For each stream that has a spectrum in that period and band, within them."""
        rows = self._database.execute(
            "SELECT stream, max(min(start_s), :since_s), min(max(stop_s), :until_s), max(min(freq_low_hz), :low), "
            f"min(max(freq_high_hz), :high), sum(observed_s * {_FRACTION}), sum(clipped_s * {_FRACTION}), min(bin_hz) "
            f"FROM ({_DWELLS}) GROUP BY stream ORDER BY stream",
            wanted.values(),
        )
        return [Coverage(*row) for row in rows]

    def tuned_bands(self, wanted: HistoryFilter = EVERYTHING) -> list[TunedBand]:
        """In order of frequency, and within the period and the band. It is quick, since no trace is unpacked."""
        rows = self._database.execute(
            f"SELECT max(freq_low_hz, :low), min(freq_high_hz, :high), sum(observed_s * {_FRACTION}), count(*), "
            f"max(stop_s - start_s), min(start_s), max(stop_s) {_TRACES} GROUP BY freq_low_hz, freq_high_hz ORDER BY 1",
            wanted.values(),
        )
        return [TunedBand(*row) for row in rows]

    def spectrum(self, wanted: HistoryFilter = EVERYTHING, bins: int = 1024, rows: int = 1) -> SpectrumGrid | None:
        """With more rows than one, a waterfall. None if nothing was observed.

        It spans the filter's limits, or the coverage where it has none, in at most ``bins`` columns: fewer if they
        would be narrower than what is stored.
        """
        if not (found := self._extent(wanted)):
            return None
        (low_hz, high_hz), bin_hz = found[0].band_hz, found[1]
        bins = max(min(bins, round((high_hz - low_hz) / bin_hz)), 1)
        _check_size(rows, bins)
        edges_hz = np.linspace(low_hz, high_hz, bins + 1)
        return self._gridded(*found, rows, np.stack([edges_hz[:-1], edges_hz[1:]], axis=1), as_channels=False)

    def channels(self, wanted: HistoryFilter, channels_hz: np.ndarray, rows: int = 1) -> SpectrumGrid | None:
        """As `spectrum`, with a column for each pair of edges, and each one's channel occupancy. See `raster`."""
        bands_hz = np.asarray(channels_hz, float).reshape(-1, 2)
        _check_size(rows, len(bands_hz))
        found = self._extent(replace(wanted, band_hz=(bands_hz.min(), bands_hz.max()))) if len(bands_hz) else None
        return self._gridded(*found, rows, bands_hz, as_channels=True) if found else None

    def gaps(self, wanted: HistoryFilter = EVERYTHING) -> list[Gap]:
        """In order, and within the period. Where it reaches beyond a stream's first or last frame, that is one too."""
        rows = self._database.execute(
            f"SELECT stream, max(start_s, :since_s), min(stop_s, :until_s), missing_s * {_FRACTION}, cause FROM gaps "
            f"WHERE {_OF_STREAM} AND {_OVERLAPS}",
            wanted.values(),
        )
        gaps = [Gap(*row) for row in rows]
        for known in self.coverage(HistoryFilter(stream=wanted.stream)):
            ends = (
                (wanted.since_s, min(known.start_s, wanted.until_s)),
                (max(known.stop_s, wanted.since_s), wanted.until_s),
            )
            gaps += [
                Gap(known.stream, *end, end[1] - end[0], "stopped")
                for end in ends
                if RESYNC_PAUSE_S < end[1] - end[0] < math.inf
            ]
        return sorted(gaps, key=lambda gap: gap.start_s)

    def emissions(self, wanted: HistoryFilter = EVERYTHING) -> Iterator[Record]:
        return store.records(self._database, "emissions", wanted)

    def alerts(self, wanted: HistoryFilter = EVERYTHING) -> Iterator[Record]:
        return store.records(self._database, "alerts", wanted)

    def emitters(self, wanted: HistoryFilter = EVERYTHING) -> Iterator[Record]:
        """Those heard in the period. If it has a limit, their figures are that period's, as `figures` gives them."""
        records = store.records(self._database, "emitters", wanted)
        return self.figures(records, wanted) if wanted.has_period else records

    def figures(self, emitters: Iterator[Record], period: HistoryFilter) -> Iterator[Record]:
        """Each record with the period's times, duty, detections and levels.

        It gains ``on_s``; ``occupancy``, which is that over all the time that its frequency was observed; and
        ``known_since_s``, when it was first seen at all.
        """
        observed: dict[str, ObservedTime] = {}
        firsts_s = dict(self._database.execute("SELECT stream, min(start_s) FROM traces GROUP BY stream"))
        for record in emitters:
            sums = self._database.execute(
                f"SELECT {_LEVEL_SUMS} {_LEVELS}", period.values() | {"emitter_id": record["id"]}
            ).fetchone()
            record = record | {"known_since_s": record["first_seen_s"]}
            if sums[0] is None:
                yield record
                continue
            if (stream := record["stream"]) not in observed:
                query = f"SELECT start_s, stop_s, freq_low_hz, freq_high_hz, observed_s {_TRACES}"
                rows = self._database.execute(
                    query, HistoryFilter(period.since_s, period.until_s, stream=stream).values()
                )
                observed[stream] = ObservedTime(rows.fetchall())
            point = _point(Level(*sums), period)
            band_hz, on_s = (record["freq_low_hz"], record["freq_high_hz"]), point["on_s"]
            # Before the first trace, as in a file of schema 1, nothing says what was not observed.
            earlier_s = max(min(firsts_s.get(stream, math.inf), point["stop_s"]) - point["start_s"], 0.0)
            heard_s = earlier_s + observed[stream].between_s(band_hz, point["start_s"], point["stop_s"])
            period_s = observed[stream].between_s(band_hz, period.since_s, period.until_s) * (
                earlier_s < RESYNC_PAUSE_S
            )
            levels = {name: point[name] for name in POWERS if point[name] is not None}
            if "in_band_snr_db" in record["params"]:
                levels["in_band_snr_db"] = record["params"]["in_band_snr_db"] + point["snr_db"] - record["snr_db"]
            yield record | {
                "first_seen_s": point["start_s"],
                "last_seen_s": point["stop_s"],
                "detections": point["detections"],
                "snr_db": point["snr_db"],
                "duty": on_s / max(heard_s, on_s, 1e-15),
                "on_s": on_s,
                "occupancy": min(on_s / period_s, 1.0) if period_s else None,
                "params": record["params"] | levels,
            }

    def levels(self, emitter_id: int, period: HistoryFilter = EVERYTHING, points: int = 1000) -> list[Record]:
        """An emitter's level over time, in order, in at most about so many stretches. Where it was silent is none.

        Each has ``start_s``, ``stop_s``, ``on_s``, ``detections`` and ``snr_db``; and, or None, the mean ``power_dbfs``
        and ``power_dbm``, the ``highest_dbfs`` of its detections' powers, and ``peak_dbfs``.
        """
        values = period.values() | {"emitter_id": emitter_id}
        first_s, last_s = self._database.execute(f"SELECT min(start_s), max(stop_s) {_LEVELS}", values).fetchone()
        if first_s is None:
            return []
        rows = self._database.execute(
            f"SELECT {_LEVEL_SUMS} {_LEVELS} GROUP BY CAST((start_s - :first_s) / :step_s AS INTEGER) ORDER BY 1",
            values | {"first_s": first_s, "step_s": (last_s - first_s) / max(points, 1)},
        )
        return [_point(Level(*row), period) for row in rows]

    def _extent(self, wanted: HistoryFilter) -> tuple[HistoryFilter, float] | None:
        """The filter with the coverage's limits where it has none, and the narrowest bin."""
        if not (found := self.coverage(wanted)):
            return None
        firsts = min(each.start_s for each in found), min(each.freq_low_hz for each in found)
        lasts = max(each.stop_s for each in found), max(each.freq_high_hz for each in found)
        given = wanted.since_s, wanted.band_hz[0], wanted.until_s, wanted.band_hz[1]
        since_s, low_hz, until_s, high_hz = np.where(np.isfinite(given), given, firsts + lasts).tolist()
        limited = replace(wanted, since_s=since_s, until_s=until_s, band_hz=(low_hz, high_hz))
        return limited, min(each.bin_hz for each in found)

    def _gridded(
        self, wanted: HistoryFilter, bin_hz: float, rows: int, bands_hz: np.ndarray, as_channels: bool
    ) -> SpectrumGrid:
        traces = store.traces(self._database, _TRACES, wanted.values())
        return gridded(traces, np.linspace(wanted.since_s, wanted.until_s, rows + 1), bands_hz, bin_hz, as_channels)


def other_histories(path: Path) -> list[Path]:
    """If ``path`` is a default file, the other default ones in which a pipeline has recorded something."""

    def has_records(other: Path) -> bool:
        query = "SELECT EXISTS (SELECT 1 FROM traces) OR EXISTS (SELECT 1 FROM emitters)"
        with suppress(InputError), store.opened_to_read(other) as database:
            return bool(database and database.execute(query).fetchone()[0])
        return False

    return list(filter(has_records, store.other_defaults(path)))


def raster(band_hz: tuple[float, float], spacing_hz: float, centre_hz: float = 0.0) -> np.ndarray:
    """The edges of the channels whose centres lie in a band. One channel, there or elsewhere, is at ``centre_hz``."""
    first, last = ((edge_hz - centre_hz) / spacing_hz for edge_hz in band_hz)
    _check_size(1, last - first + 1)
    centres_hz = centre_hz + spacing_hz * np.arange(math.ceil(first - 1e-9), math.floor(last + 1e-9) + 1)
    return centres_hz[:, None] + np.array([-0.5, 0.5]) * spacing_hz


def _check_size(rows: int, columns: float) -> None:
    if rows < 1 or not rows * columns <= MOST_CELLS:
        raise InputError(f"{rows} times by {columns:.0f} frequencies are not from 1 to the limit of {MOST_CELLS} cells")


def _point(level: Level, period: HistoryFilter) -> Record:
    return {
        "start_s": max(level.start_s, period.since_s),
        "stop_s": min(level.stop_s, period.until_s),
        "on_s": level.on_s,
        "detections": max(round(level.detections), 1),
        "snr_db": decibels(level.snr_s / max(level.on_s, 1e-15)),
        "highest_dbfs": level.highest_dbfs,
        **dict.fromkeys(POWERS),
        **level.params(),
    }
