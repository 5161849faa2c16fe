"""Periodic emitters without their exact repetition."""

from dataclasses import replace

import numpy as np

from emitscope_tools.simulator import sweeps, waveforms
from emitscope_tools.simulator.draws import Draw
from emitscope_tools.simulator.emitter import Emitter, burst

JITTER = 0.2
"""The fraction by which a repeat may be longer or shorter than the nominal period."""
HOPS = 5
STEP = 4
"""Samples for which a frequency is held, in which a sweep moves by far less than its line's width."""
SWEEP_SHAPES = {"lfm": sweeps.sawtooth(), "fm_tri": sweeps.triangle, "fm_sin": sweeps.sine}


def jittered(draw: Draw, label: str, length: int, period: float, span: float, jitter: float = JITTER) -> Emitter:
    """At frequency 0 and 0 dB. Every repeat has a length of its own, and a hopper's has an order of its own."""
    repeats = int(length / (period * (1 - jitter))) + 2
    lengths = period * draw.rng.uniform(1 - jitter, 1 + jitter, repeats)
    edges = np.concatenate([[0], np.cumsum(lengths)]) - draw.uniform() * lengths[0]

    def passed(time: np.ndarray) -> np.ndarray:
        return np.interp(time, edges, np.arange(repeats + 1))

    bursts, steps = burst(0, length), passed(np.arange(0, length + STEP, STEP))
    if label in ("pulse", "bpsk"):
        bursts, waveform = np.column_stack([edges[:-1], edges[:-1] + lengths / 2]), waveforms.carrier()
        if label == "bpsk":
            waveform = waveforms.phase_keyed("bpsk", waveforms.BARKER[13], period / 26)
            waveform = _warped(waveform, lambda time: passed(time) * period)
    elif label == "am":
        waveform = _warped(waveforms.tone_am(0.5, period), lambda time: passed(time) * period)
    elif label == "hop":
        tones = span * ((np.arange(HOPS) + draw.rng.random(HOPS)) / HOPS - 0.5)
        order = np.concatenate([draw.rng.permutation(HOPS) for _ in range(repeats + 1)])
        frequencies = tones[order[(HOPS * steps).astype(int)]]
        held = waveforms.held(frequencies, STEP)
        cycles = waveforms.integrated(frequencies, STEP) if draw.chance(0.5) else lambda time: held(time) * time
        waveform = replace(waveforms.frequency_keyed("hop", tones, period / HOPS), cycles=cycles, frequency=None)
    else:
        cycles = waveforms.integrated(span * SWEEP_SHAPES[label](steps % 1), STEP)
        waveform = replace(waveforms.sweep(label, span, period), cycles=cycles, frequency=None)
    return Emitter(waveform, 0.0, 0.0, bursts, draw.uniform())


def _warped(waveform: waveforms.Waveform, own_time: waveforms.OfTime) -> waveforms.Waveform:
    envelope = waveform.envelope
    assert envelope is not None
    return replace(waveform, envelope=lambda time: envelope(own_time(time)))
