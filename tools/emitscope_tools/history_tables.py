"""A history's records as the lines of a table."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from emitscope.export.spreadsheet import utc_text
from emitscope_tools.table import snr, with_prefix

Record = dict[str, Any]
Column = tuple[str, str, Callable[[Record], object]]
"""Its heading, its format, and its text for a record."""


def lines(table: str, records: Iterable[Record]) -> Iterator[str]:
    """The heading comes with the first."""
    columns = _COLUMNS[table]
    for number, record in enumerate(records):
        figures = record.get("params", {}) | record
        for texts in [[name for name, _, _ in columns]] * (not number) + [[text(figures) for _, _, text in columns]]:
            yield "  ".join(f"{text!s:{form}}" for text, (_, form, _) in zip(texts, columns, strict=True)).rstrip()


def _time(heading: str, key: str, length: int = 19) -> Column:
    return heading, str(length), lambda record: utc_text(record[key])[:length].replace("T", " ")


def _fraction(key: str) -> Column:
    return key, f">{max(len(key), 6)}", lambda record: f"{record[key]:.1%}"


def _seconds(heading: str, value: Callable[[Record], float]) -> Column:
    return heading, ">9", lambda record: with_prefix(found, "s") if (found := value(record)) < 100 else f"{found:.0f} s"


def _level(record: Record, level_dbfs: float | None) -> str:
    """In dBm where the stream is calibrated. It is at least that where it clipped."""
    if level_dbfs is None:
        return "-"
    bound = ">" * ("clipped" in record)
    if record.get("power_dbm") is None:
        return f"{bound}{level_dbfs:.1f} dBFS"
    return f"{bound}{level_dbfs + record['power_dbm'] - record['power_dbfs']:.1f} dBm"


def _in_band_snr(record: Record) -> str:
    """An older alert has only the SNR in the whole sampled band, which is less. The floor's has its rise."""
    if "in_band_snr_db" in record or record.get("cause") == "floor":
        return snr(record["in_band_snr_db" if "in_band_snr_db" in record else "snr_db"], record)
    return snr(record["snr_db"], {"snr_is_lower_bound": True})


_BAND: list[Column] = [
    ("centre", ">13", lambda record: with_prefix((record["freq_low_hz"] + record["freq_high_hz"]) / 2, "Hz", 7)),
    ("width", ">9", lambda record: with_prefix(record["freq_high_hz"] - record["freq_low_hz"], "Hz")),
]
_POWER: Column = ("level", ">11", lambda record: _level(record, record.get("power_dbfs")))
_SIGNAL: list[Column] = [
    ("label", "8", lambda record: record["label"]),
    *_BAND,
    _POWER,
    ("in-band SNR", ">11", _in_band_snr),
]
_STREAM: Column = ("stream", "10", lambda record: record["stream"])
_EMITTER: Column = ("emitter", ">7", lambda record: record["emitter_id"] or "-")
_WHO: list[Column] = [
    ("service", "14", lambda record: record.get("service") or "-"),
    _STREAM,
    ("name", "", lambda record: record["name"] + " (ignored)" * record.get("ignored", False)),
]
_PERIOD = [_time("start (UTC)", "start_s"), _time("stop", "stop_s")]
_COLUMNS: dict[str, list[Column]] = {
    "emitters": [
        ("id", ">5", lambda record: record["id"]),
        _time("first seen (UTC)", "first_seen_s"),
        _time("last seen", "last_seen_s"),
        *_SIGNAL,
        _fraction("duty"),
        *_WHO,
    ],
    "emissions": [
        _EMITTER,
        _time("start (UTC)", "start_s", 23),
        _seconds("length", lambda record: (record["stop_sample"] - record["start_sample"]) / record["sample_rate"]),
        *_SIGNAL,
        *_WHO,
    ],
    "alerts": [_EMITTER, _time("time (UTC)", "time_s"), *_SIGNAL, ("rule", "20", lambda record: record["rule"]), *_WHO],
    "occupancy": [
        *_PERIOD,
        ("of", "7", lambda record: record["of"]),
        *_BAND,
        _fraction("occupancy"),
        _seconds("observed", lambda record: record["observed_s"]),
        _POWER,
        ("noise", ">11", lambda record: _level(record, record["floor_dbfs"])),
        _STREAM,
    ],
    "gaps": [
        *_PERIOD,
        _seconds("missing", lambda record: record["missing_s"]),
        ("cause", "7", lambda record: record["cause"]),
        _STREAM,
    ],
    "levels": [
        *_PERIOD,
        _seconds("on", lambda record: record["on_s"]),
        _POWER,
        ("peak", ">11", lambda record: _level(record, record["peak_dbfs"])),
    ],
}
