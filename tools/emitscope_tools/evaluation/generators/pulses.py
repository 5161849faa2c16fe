"""The pulses of the `pulses` task."""

import numpy as np

from emitscope_tools.simulator.draws import Draw
from emitscope_tools.simulator.pulses import in_noise, pulse_emitter

PULSE_LABELS = ("cw", "lfm", "fm_sin", "bpsk", "fsk2", "fsk4")


def task_pulse(draw: Draw, label: str, snr_db: float) -> np.ndarray:
    length = draw.integer(256, 512)
    return in_noise(draw, pulse_emitter(draw, label, length, widening=1.0), length, snr_db, draw.uniform(-0.5, 0.5))
