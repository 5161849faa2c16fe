"""Gathers from a history all that the report says of each stream."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import median

import numpy as np

from emitscope.monitor.history.grids import SpectrumGrid
from emitscope.monitor.history.reading import WRITING_LAG_S, Coverage, History, Record, TunedBand
from emitscope.monitor.history.store import HistoryFilter
from emitscope.monitor.spectrum.gaps import Gap
from emitscope_tools.report.changes import Changes, Period, changes, emitters_heard
from emitscope_tools.report.occupancy import Occupancy, Raster, occupancy
from emitscope_tools.report.wording import moment

SURVEY_COLUMNS, MOST_WATERFALL_ROWS = 1024, 300
"""Of a waterfall: about what a printed page resolves."""
MOST_RANGES = 6
"""Of one stream, each with figures of its own."""
ROWS_PER_PASS = 0.9
"""A sweep's rows are a little longer than its passes, so that each holds every frequency."""
LONGEST_OUTAGE_S = 31 * 86_400
"""A history that ended longer ago is an archive, whose report would be nearly all blank if it ran up to now."""

Band = tuple[float, float]


@dataclass(frozen=True)
class Range:
    """A stretch of frequencies that is drawn as one."""

    band_hz: Band
    waterfall: SpectrumGrid
    occupancy: Occupancy | None
    """None if it holds no whole channel."""


@dataclass(frozen=True)
class BandSurvey:
    """Of one stream."""

    stream: str
    period: Period
    coverage: Coverage | None
    """None in a history that kept no spectrum."""
    tuned: list[TunedBand]
    ranges: list[Range]
    emitters: list[Record]
    changes: Changes | None
    alerts: list[Record]
    gaps: list[Gap]
    unobserved_hz: list[Band]

    def missing_s(self, cause: str) -> float:
        return sum(gap.missing_s for gap in self.gaps if gap.cause == cause)


def surveys(
    history: History, wanted: HistoryFilter, earlier: Period | None, raster: Raster | None, now_s: float | None
) -> Iterator[BandSurvey]:
    """Where ``wanted`` sets no limit, each stream's period is all that the history holds of it.

    A period with only a start runs up to ``now_s``, so that a receiver which stopped for good is not passed over.
    """
    for stream, (first_s, last_s) in sorted(_extents(history, wanted).items()):
        if now_s is not None and math.isfinite(wanted.since_s) and WRITING_LAG_S < now_s - last_s < LONGEST_OUTAGE_S:
            last_s = now_s
        since_s = wanted.since_s if math.isfinite(wanted.since_s) else first_s
        until_s = wanted.until_s if math.isfinite(wanted.until_s) else last_s
        own = replace(wanted, stream=stream, since_s=since_s, until_s=until_s)
        tuned, emitters = history.tuned_bands(own), emitters_heard(history, own)
        observed_hz = _joined([(each.freq_low_hz, each.freq_high_hz) for each in tuned])
        gaps = history.gaps(own)
        running_s = until_s - since_s - sum(gap.missing_s for gap in gaps)
        yield BandSurvey(
            stream,
            Period(since_s, until_s),
            next(iter(history.coverage(own)), None),
            tuned,
            [
                _range(history, replace(own, band_hz=band_hz), tuned, running_s, raster)
                for band_hz in _drawn(observed_hz)
            ],
            emitters,
            changes(history, own, emitters, earlier),
            list(history.alerts(own)),
            gaps,
            _holes(observed_hz, wanted.band_hz),
        )


def silent_streams(history: History, wanted: HistoryFilter, found: Sequence[BandSurvey]) -> list[str]:
    """A note on each stream that had observed the band, and has stopped before the period."""
    if wanted.since_s == -math.inf:  # none can have, and the query reads every trace's row
        return []
    reported = {each.stream for each in found}
    return [
        f"Stream {known.stream} observed nothing in this period: it stopped at {moment(known.stop_s)} UTC"
        for known in history.coverage(replace(wanted, since_s=-math.inf))
        if known.stream not in reported
    ]


def _extents(history: History, wanted: HistoryFilter) -> dict[str, Period]:
    """An emitter may be older than the oldest spectrum, or come from a release that kept none."""
    spans = [(each.stream, each.start_s, each.stop_s) for each in history.coverage(wanted)]
    spans += [(each["stream"], each["first_seen_s"], each["last_seen_s"]) for each in emitters_heard(history, wanted)]
    extents: dict[str, Period] = {}
    for stream, start_s, stop_s in spans:
        known = extents.get(stream, Period(start_s, stop_s))
        extents[stream] = Period(min(known.since_s, start_s), max(known.until_s, stop_s))
    return extents


def _range(
    history: History, wanted: HistoryFilter, tuned: Sequence[TunedBand], running_s: float, raster: Raster | None
) -> Range:
    low_hz, high_hz = wanted.band_hz
    passes = [each.traces for each in tuned if each.freq_low_hz < high_hz and each.freq_high_hz > low_hz]
    length_s, pass_s = wanted.until_s - wanted.since_s, running_s / median(passes) if len(passes) > 1 else 0.0
    rows = int(length_s / max(pass_s / ROWS_PER_PASS, length_s / MOST_WATERFALL_ROWS) + 1e-6)
    waterfall = history.spectrum(wanted, SURVEY_COLUMNS, max(rows, 1))
    assert waterfall
    return Range(wanted.band_hz, waterfall, occupancy(history, wanted, raster, waterfall.rbw_hz, pass_s))


def _joined(bands_hz: Sequence[Band]) -> list[Band]:
    """Those that overlap or touch become one. They come in order."""
    joined: list[Band] = []
    for low_hz, high_hz in bands_hz:
        if joined and low_hz <= joined[-1][1] + 1:
            low_hz, high_hz = joined[-1][0], max(high_hz, joined.pop()[1])
        joined.append((low_hz, high_hz))
    return joined


def _drawn(observed_hz: list[Band]) -> list[Band]:
    """Bands are drawn apart where the hole between them is wider than both."""
    if not observed_hz:
        return []
    lows, highs = np.array(observed_hz).T
    holes, widths = lows[1:] - highs[:-1], highs - lows
    wide = np.flatnonzero(holes > np.maximum(widths[1:], widths[:-1]))
    cuts = np.sort(wide[np.argsort(-holes[wide])[: MOST_RANGES - 1]])
    return list(zip(lows[np.r_[0, cuts + 1]].tolist(), highs[np.r_[cuts, -1]].tolist(), strict=True))


def _holes(observed_hz: list[Band], asked_hz: Band) -> list[Band]:
    edges_hz = [asked_hz[0], *(edge_hz for band_hz in observed_hz for edge_hz in band_hz), asked_hz[1]]
    holes = zip(edges_hz[::2], edges_hz[1::2], strict=True)
    return [(low_hz, high_hz) for low_hz, high_hz in holes if 0 < high_hz - low_hz < math.inf]
