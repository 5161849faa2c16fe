"""In a sweep, leaves out the signals that another step sees better."""

import numpy as np

from emitscope.analysis.framing import Span
from emitscope.monitor.spectrum.frame import FrameSpectrum
from emitscope.records import Detection
from emitscope.samples import PASSBAND_FRACTION
from emitscope.tracking.emitters.levels import duty_of, linear

EDGE_POWER_FRACTION = 0.5
"""A signal that truly fills the band has at most a fifth of its power in the edges."""


def usable(span: Span, detections: list[Detection], spectrum: FrameSpectrum | None) -> list[Detection]:
    if not span.tuning.sweep_step_hz:
        return detections
    return [
        part
        for part in detections
        if span.tuning.is_usable(part.freq_low_hz, part.freq_high_hz, span.real)
        and not (spectrum and _wraps_around(span, part, spectrum))
    ]


def may_wrap_around(span: Span, part: Detection) -> bool:
    """Whether `usable` would need the spectrum, if this tuning proved to be a step of a sweep."""
    return not span.real and part.freq_high_hz - part.freq_low_hz > PASSBAND_FRACTION * span.tuning.sample_rate


def _wraps_around(span: Span, part: Detection, spectrum: FrameSpectrum) -> bool:
    """A signal at one edge aliases to the other, so its band spans the whole passband, where it has little power."""
    bands_hz = span.tuning.usable_hz(span.real)
    low_hz, high_hz = bands_hz[0][0], bands_hz[-1][1]
    if part.freq_low_hz >= low_hz or part.freq_high_hz <= high_hz or "power_dbfs" not in part.params:
        return False
    frequencies_hz = np.linspace(*span.tuning.band_hz(span.real), len(spectrum.mean))
    edge_power = (spectrum.mean - spectrum.floor)[(frequencies_hz < low_hz) | (frequencies_hz > high_hz)].sum()
    duty = duty_of(part.params) * min((part.stop_sample - part.start_sample) / span.fresh_count, 1)
    return bool(edge_power > EDGE_POWER_FRACTION * duty * linear(part.params["power_dbfs"]))
