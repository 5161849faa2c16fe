"""Powers as one byte each: level ``n`` is ``n/2`` dB above a picture's ``lowest_db``, and level 0 is "not observed"."""

import numpy as np

FINE_BINS = 2**14
"""The most of a strip's fine spectrum: 1.2 kHz at 20 MS/s, a tenth of a 12.5 kHz channel."""
LEVELS_PER_DB = 2
RANGE_DB = 255 / LEVELS_PER_DB
_POWERS = 10 ** (np.arange(256) / LEVELS_PER_DB / 10)


def decibels(powers: np.ndarray) -> np.ndarray:
    return 10 * np.log10(np.maximum(powers, np.finfo(np.float32).tiny))


def lowest_db_for(*arrays_db: np.ndarray) -> float:
    """So that the highest of them just fits."""
    highest_db = max(np.fmax.reduce(values, axis=None, initial=-np.inf) for values in arrays_db)
    return float(np.ceil(highest_db)) - RANGE_DB if np.isfinite(highest_db) else 0.0


def as_levels(values_db: np.ndarray, lowest_db: float) -> bytes:
    """NaN is "not observed"."""
    levels = np.clip((values_db - lowest_db) * LEVELS_PER_DB + 0.5, 1, 255)
    return np.fmax(levels, 0).astype(np.uint8).tobytes()


def as_powers(levels: bytes | np.ndarray, lowest_db: float) -> np.ndarray:
    indices = np.frombuffer(levels, np.uint8) if isinstance(levels, bytes) else levels
    return (_POWERS * 10 ** (lowest_db / 10))[indices]
