"""What is kept of an emission, to compare others with it: about 100 bytes, and none of its content."""

import math

import numpy as np

from emitscope.records import Detection
from emitscope_engines.engine import EMBEDDING_SIZE

DIRECTION_STEPS, DENSITY_STEPS = 127, 3
"""To the unit, in a signed byte. A log density is between -32 and 0."""
MEASURES = {
    "width": (0.1, 0.5),
    "symbol_rate": (0.02, 1.0),
    "period": (0.02, 1.0),
    "pulse_width": (0.1, 1.0),
    "word_length": (0.05, 0.5),
    # These stay the same when a waveform is sped up.
    "width_per_rate": (0.1, 0.5),
    "symbols_per_period": (0.05, 0.5),
    "tones": (0.1, 0.5),
}
"""The spread of each one's natural logarithm: between readings of one signal, and between unrelated signals."""
EXAMPLE = np.dtype(
    [
        ("direction", "i1", EMBEDDING_SIZE),
        ("log_density", "i1"),
        ("log_measures", "<f4", len(MEASURES)),
        ("label", "S8"),
    ]
)
"""The direction is zero if it was too faint to embed, and what was not measured is NaN. The label is the model's."""
_STEPS = np.array([DIRECTION_STEPS] * EMBEDDING_SIZE + [DENSITY_STEPS], np.float32)


def packed_embedding(embedding: np.ndarray) -> bytes:
    return np.rint(np.nan_to_num(embedding) * _STEPS).astype(np.int8).tobytes()


def example_of(detection: Detection) -> bytes | None:
    """One `EXAMPLE`. None if nothing sets it apart: a bare carrier, or a faint signal that has no period."""
    params, embedding = detection.params, detection.embedding or b""
    embedded = len(embedding) == len(_STEPS)
    if detection.label == "cw" or not (embedded or "period_s" in params):
        return None
    width = detection.freq_high_hz - detection.freq_low_hz
    rate, period, pulse_width = (params.get(name, math.nan) for name in ("symbol_rate_hz", "period_s", "pulse_width_s"))
    word_s = detection.duration_s if detection.label == "pulse" and math.isnan(period) else math.nan  # on-off keying
    measures = width, rate, period, pulse_width, word_s, width / rate, period * rate, len(params.get("tones_hz", ()))
    logs = np.array([math.log(value) if value > 0 else math.nan for value in measures], "<f4")
    label = np.array(detection.label.encode(), EXAMPLE["label"])
    return (embedding if embedded else bytes(len(_STEPS))) + logs.tobytes() + label.tobytes()
