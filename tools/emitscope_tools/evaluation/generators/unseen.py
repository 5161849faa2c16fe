"""Families that no shipped network has met."""

import numpy as np

from emitscope_tools.simulator import waveforms
from emitscope_tools.simulator.draws import Draw
from emitscope_tools.simulator.emitter import Emitter, burst, train
from emitscope_tools.simulator.families import Family


def frank_code(order: int) -> np.ndarray:
    """``order`` squared phases, in cycles."""
    return np.outer(np.arange(order), np.arange(order)).ravel() / order


def p4_code(chips: int) -> np.ndarray:
    """Phases in cycles."""
    return np.arange(chips) * (np.arange(chips) - chips) / (2 * chips)


def _coded(draw: Draw, code: np.ndarray, start: float, stop: float) -> Emitter:
    """The code sent back to back, or once a pulse. Its main lobe fills 1% to 50% of the band."""
    duration = stop - start
    chip = draw.log_uniform(4, max(min(200, duration / len(code)), 4))
    waveform, width = waveforms.phase_keyed("unknown", waveforms.phasor(code), chip), chip * len(code)
    period = width / draw.uniform(0.2, 0.7)
    if duration > 3 * period and draw.chance(0.4):
        return Emitter(waveform, 0.0, 0.0, train(start, stop - width, period, width), lead=None)
    return Emitter(waveform, 0.0, 0.0, burst(start, stop), lead=None)


UNSEEN: dict[str, Family] = {
    "frank": lambda draw, start, stop: _coded(draw, frank_code(draw.integer(4, 10)), start, stop),
    "p4": lambda draw, start, stop: _coded(draw, p4_code(draw.integer(16, 100)), start, stop),
}
