"""Waveforms that have no label of their own, which teach `unknown`.

Frank and P4 codes are left out on purpose: the `unknown` task is scored on them.
"""

import numpy as np

from emitscope_tools.simulator import waveforms
from emitscope_tools.simulator.draws import Draw
from emitscope_tools.simulator.waveforms import Waveform

TABLE_ENTRIES = 2**14


def polyphase_code(draw: Draw) -> np.ndarray:
    """Chips of unit size: random phases, a Zadoff-Chu sequence that sweeps several times, or a curved sweep."""
    count = round(draw.log_uniform(16, 200))
    chip, kind = np.arange(count), draw.weighted({"random": 1, "zadoff-chu": 2, "curved": 2.5, "folded": 1})
    if kind == "random":
        return waveforms.phasor(draw.rng.random(count))
    if kind == "zadoff-chu":
        return waveforms.phasor(draw.sign() * draw.pick([2, 2, 3, 3, 5, 7]) * chip * (chip + 1) / (2 * (count | 1)))
    fraction = (chip + 0.5) / count
    rise = np.abs(2 * fraction - 1) if kind == "folded" else fraction ** (draw.uniform(1.3, 2.5) ** draw.sign())
    frequency = rise if draw.chance(0.6) else 0.5 + np.tan(2.2 * (fraction - 0.5)) / (2 * np.tan(1.1))
    return waveforms.phasor(draw.sign() * np.cumsum(frequency - draw.pick([0, 0.5])))


def parallel_tones(draw: Draw, width: float) -> Waveform:
    """A modem that keys the phase or the level of each of several tones, slowly."""
    count, entries_a_cycle = draw.pick([3, 3, 9, 10, 12, 16, 20]), 8
    symbols = max(TABLE_ENTRIES // round(draw.log_uniform(4, 200) * count * entries_a_cycle), 2)
    levels = draw.rng.integers(0, 4, (count, symbols))
    data = waveforms.phasor(levels / 4) if draw.chance(0.7) else np.minimum(levels + 0.3, 1).astype(np.float32)
    entry = np.arange(TABLE_ENTRIES)
    tones = ((np.arange(count)[:, None] + 0.5) / count - 0.5) / entries_a_cycle
    table = data[:, entry * symbols // TABLE_ENTRIES] * waveforms.phasor(tones * entry + draw.rng.random((count, 1)))
    return waveforms.tabulated("unknown", table.sum(axis=0), 1 / (width * entries_a_cycle), width)


def voice(draw: Draw, width: float) -> Waveform:
    """Single-sideband speech: the harmonics of a wandering pitch."""
    count, entries_a_cycle = draw.integer(4, 14), 8
    pitch = (1 + draw.log_uniform(0.005, 0.15) * np.repeat(draw.message(16, 1), TABLE_ENTRIES // 256)) / count
    harmonics = np.arange(1, count + 1)[:, None]
    cycles = (harmonics * np.cumsum(pitch) - (0.5 + 0.5 / count) * np.arange(TABLE_ENTRIES)) / entries_a_cycle
    table = draw.rng.uniform(0.4, 1, (count, 1)) * waveforms.phasor(cycles + draw.rng.random((count, 1)))
    return waveforms.tabulated("unknown", table.sum(axis=0), 1 / (width * entries_a_cycle), width)
