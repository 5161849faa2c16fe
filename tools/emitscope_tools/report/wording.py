"""Figures as the report writes them."""

import math
from collections.abc import Iterator
from datetime import UTC, datetime

from emitscope.monitor.history.reading import Record
from emitscope.sources.radios.timeline import date_ns
from emitscope_tools.table import FLAG_WORDS, with_prefix

ABSENT = "–"
_PARAMETERS = {
    "symbol_rate_hz": ("symbol rate", "Bd"),
    "sweep_hz": ("sweep", "Hz"),
    "pulse_width_s": ("pulse width", "s"),
    "period_s": ("period", "s"),
    "jitter_s": ("jitter", "s"),
    "scan_period_s": ("scan period", "s"),
}


def is_date(time_s: float) -> bool:
    """Recordings that state no time count from 0."""
    return date_ns(int(time_s) * 10**9) is not None


def moment(time_s: float, form: str = "%Y-%m-%d %H:%M:%S") -> str:
    return (
        datetime.fromtimestamp(time_s, UTC).strftime(form)
        if is_date(time_s)
        else f"{time_s:.{6 if 0 < time_s < 0.01 else 3}f} s"
    )


def column_start(start_s: float, interval_s: float) -> str:
    """Short enough for 24 columns."""
    if interval_s >= 3600:
        return f"{start_s // 3600 % 24:02.0f}"
    if not is_date(start_s):
        return f"{start_s:.4g}"
    return f"{start_s // 60 % 60:02.0f}" if interval_s >= 60 else f"{round(start_s, 1) % 60:.3g}"


def duration(length_s: float | None) -> str:
    if length_s is None:
        return ABSENT
    for unit_s, unit in (86_400, "days"), (3600, "h"), (60, "min"):
        if length_s >= 2 * unit_s:
            return f"{length_s / unit_s:.3g} {unit}"
    return with_prefix(length_s, "s") if length_s >= 1e-9 else "0 s"


def megahertz(frequency_hz: float) -> str:
    return f"{frequency_hz / 1e6:.4f}".replace("-", "−")


def band(band_hz: tuple[float, float]) -> str:
    return " to ".join(with_prefix(edge_hz, "Hz", 7) for edge_hz in band_hz).replace("-", "−")


def percent(fraction: float | None, decimals: int = 1) -> str:
    """A little is never rounded to nothing."""
    if fraction is None or math.isnan(fraction):
        return ABSENT
    least = 10**-decimals
    return f"<{least:g}" if 0 < 100 * fraction < least / 2 else f"{100 * fraction:.{decimals}f}"


def decibels(value_db: float | None) -> str:
    return ABSENT if value_db is None or not math.isfinite(value_db) else f"{value_db:.1f}".replace("-", "−")


def details(emitter: Record) -> Iterator[str]:
    """What else is known of it."""
    params = emitter["params"]
    yield from filter(None, [emitter.get("allocation")])
    for name, (words, unit) in _PARAMETERS.items():
        if name in params:
            yield f"{words} {with_prefix(params[name], unit, 4)}"
    if len(intervals_s := params.get("intervals_s", ())) > 1:
        joint = " to " if "jitter_s" in params else ", "
        yield f"intervals {joint.join(with_prefix(each, 's', 4) for each in intervals_s)}"
    if tones_hz := params.get("tones_hz"):
        yield f"{len(tones_hz)} tones over {with_prefix(max(tones_hz) - min(tones_hz), 'Hz')}"
    yield from (words for name, words in FLAG_WORDS.items() if params.get(name))
    if emitter.get("label_source") == "corrected":
        yield "label set by an operator"
    if emitter["ignored"]:
        yield "ignored by an operator"
