"""Detections as the lines of a table, which is printed as they come."""

from collections.abc import Mapping
from typing import Any

from emitscope.records import Detection

LEVEL_HEADER = f"{'level':>11} {'in-band SNR':>11}"
HEADER = f"{'label':8} {'conf':>4}  {'start':>11} {'length':>10}  {'centre':>15} {'width':>10} {LEVEL_HEADER}  service"
FLAG_WORDS = {"clipped": "clipped", "past_band_edge": "past the band's edge"}
_PREFIXES = ((1e9, "G"), (1e6, "M"), (1e3, "k"), (1, ""), (1e-3, "m"), (1e-6, "u"), (1e-9, "n"))


def with_prefix(value: float, unit: str, digits: int = 3) -> str:
    value = float(f"{value:.{digits}g}")
    size = max(abs(value), 1) if unit == "Hz" else abs(value)  # mHz would be read as MHz
    scale, prefix = next(((scale, prefix) for scale, prefix in _PREFIXES if size >= scale), (1, ""))
    return f"{value / scale:.{digits}g} {prefix}{unit}"


def snr(snr_db: float, params: Mapping[str, Any]) -> str:
    bound = ">" if params.get("snr_is_lower_bound") else ""
    return f"{bound}{snr_db:.1f} dB".rjust(8)


def levels(params: Mapping[str, Any]) -> str:
    """Under `LEVEL_HEADER`: in dBm where there is a calibration. An older pipeline's records lack a level."""
    unit = "dBm" if "power_dbm" in params else "dBFS"
    level, snr_db = params.get(f"power_{unit.lower()}"), params.get("in_band_snr_db")
    return f"{'' if level is None else f'{level:.1f} {unit}':>11} {'' if snr_db is None else snr(snr_db, params):>11}"


def row(detection: Detection) -> str:
    start_s, length_s = detection.start_s, detection.duration_s
    centre_hz = (detection.freq_low_hz + detection.freq_high_hz) / 2
    width_hz = detection.freq_high_hz - detection.freq_low_hz
    start = with_prefix(start_s, "s", 5) if start_s < 1 else f"{start_s:.3f} s"
    length = with_prefix(length_s, "s") if length_s < 100 else f"{length_s:.0f} s"
    notes = [detection.service, detection.allocation and f"[{detection.allocation}]"]
    notes += [f"({text})" for flag, text in FLAG_WORDS.items() if detection.params.get(flag)]
    return (
        f"{detection.label:8} {detection.confidence:4.2f}  {start:>11} {length:>10}  "
        f"{with_prefix(centre_hz, 'Hz', 7):>15} {with_prefix(width_hz, 'Hz'):>10} "
        f"{levels(detection.params)}  {' '.join(filter(None, notes))}"
    ).rstrip()
