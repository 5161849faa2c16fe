"""Picks the measurement for a label."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from emitscope.analysis.measure.analog import am_parameters, carrier_parameters, fm_parameters
from emitscope.analysis.measure.baseband import Parameters, Signal, normalised
from emitscope.analysis.measure.fsk import fsk_parameters, hop_parameters
from emitscope.analysis.measure.ofdm import ofdm_parameters
from emitscope.analysis.measure.psk import psk_parameters
from emitscope.analysis.measure.sweeps import sweep_parameters

_MEASUREMENTS: dict[str, Callable[[Signal], Parameters]] = {
    "cw": carrier_parameters,
    "pulse": carrier_parameters,
    "am": am_parameters,
    "fm": fm_parameters,
    "lfm": partial(sweep_parameters, shape="lfm"),
    "fm_tri": partial(sweep_parameters, shape="fm_tri"),
    "fm_sin": partial(sweep_parameters, shape="fm_sin"),
    "bpsk": partial(psk_parameters, order=2),
    "qpsk": partial(psk_parameters, order=4),
    "psk8": partial(psk_parameters, order=8),
    "qam": partial(psk_parameters, order=4),
    "fsk2": partial(fsk_parameters, tone_count=2),
    "fsk4": partial(fsk_parameters, tone_count=4),
    "mfsk": partial(fsk_parameters, tone_count=None),
    "hop": hop_parameters,
    "ofdm": ofdm_parameters,
}


def modulation_parameters(label: str, samples: np.ndarray, fill: float, noise_density: float) -> dict[str, Any]:
    """Those of the label's parameters that stand clear of the noise.

    The emission's measured band is centred on 0 and takes the fraction ``fill`` of the rate. ``noise_density`` is the
    noise power per cycle per sample. ``period`` is in samples, and ``depth`` is a ratio. ``carrier``, ``sweep`` (peak
    to peak), ``symbol_rate`` and the rising list ``tones`` are in cycles per sample.
    """
    signal = normalised(samples, fill, noise_density) if label in _MEASUREMENTS else None
    found = _MEASUREMENTS[label](signal) if signal else {}
    return {name: value if name == "tones" else float(value) for name, value in found.items() if value is not None}
