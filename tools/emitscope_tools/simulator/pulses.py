"""Short cut-out pulses, as `classify` is given."""

from dataclasses import replace

import numpy as np

from emitscope_tools.simulator import waveforms
from emitscope_tools.simulator.draws import Draw
from emitscope_tools.simulator.emitter import Emitter, burst
from emitscope_tools.simulator.families import DETECTOR_LABELS, FAMILIES


def training_pulse(draw: Draw) -> tuple[np.ndarray, str]:
    """Up to 512 real or complex samples of any label, at any carrier."""
    if draw.chance(0.72):
        label = draw.weighted({"cw": 0.9, "lfm": 0.8, "fm_sin": 0.9, "bpsk": 0.8, "fsk2": 1.5, "fsk4": 1.5})
        usual = draw.chance(0.75)
        length = draw.integer(240 if usual else 64, 512)
        emitter = pulse_emitter(draw, label, length, widening=1.1 if usual else 2.0)
        snr_db = draw.uniform(-13, -3) if draw.chance(0.75) else draw.uniform(-3, 50 if draw.chance(0.5) else 12)
    else:
        label, length = draw.pick([*DETECTOR_LABELS, "unknown"]), draw.integer(128, 512)
        emitter, snr_db = FAMILIES[label](draw, 1e-9, length), draw.uniform(-3, 50 if draw.chance(0.5) else 15)
    if length <= 400 and draw.chance(0.1):  # cut out loosely
        margin = draw.integer(1, length // 8)
        lead = None if emitter.lead is None else emitter.lead - margin
        emitter, length = replace(emitter, bursts=emitter.bursts + margin, lead=lead), length + 2 * margin
    low, high = emitter.band()
    if high - low < 0.45 and draw.chance(0.1):
        return in_noise(draw, emitter, length, snr_db + 2, draw.uniform(-low, 0.5 - high)).real.copy(), label
    return in_noise(draw, emitter, length, snr_db, draw.uniform(-0.5, 0.5)), label


def pulse_emitter(draw: Draw, label: str, length: int, widening: float) -> Emitter:
    """The first paper's waveforms; ``widening`` stretches each range at both ends."""

    def ranged(low: float, high: float) -> float:
        return draw.uniform(low / widening, high * widening)

    lead = 0.0
    if label == "lfm":
        waveform = waveforms.sweep("lfm", ranged(1 / 20, 1 / 10) * (draw.sign() if widening > 1 else 1), length)
    elif label == "fm_sin":
        rate, swing_rad = ranged(1 / 100, 1 / 50), ranged(1, 1)
        waveform, lead = waveforms.sweep("fm_sin", 2 * swing_rad * rate, 1 / rate), draw.uniform(0, 1 / rate)
    elif label == "bpsk":
        code = waveforms.BARKER[draw.pick([7, 11, 13])]
        waveform = waveforms.phase_keyed("bpsk", code, length / len(code))
    elif label == "cw":
        waveform = waveforms.carrier()
    else:
        count = 2 if label == "fsk2" else 4
        span, symbol_length = ranged(1 / 3, 1 / 3), ranged(30, 40)
        if widening >= 2:
            span, symbol_length = draw.log_uniform(0.06, 0.6), draw.uniform(15, max(length / 2 / count, 30))
        tones = (np.arange(count) + draw.rng.random(count)) / count * span
        waveform = waveforms.frequency_keyed(
            label, draw.rng.choice(tones, 40), symbol_length, continuous=draw.chance(0.5)
        )
    return Emitter(waveform, 0.0, 0.0, burst(0, length), lead=lead)


def in_noise(draw: Draw, emitter: Emitter, length: int, snr_db: float, carrier: float) -> np.ndarray:
    samples = draw.rng.standard_normal(2 * length, np.float32).view(np.complex64) * np.float32(0.5**0.5)
    placed = replace(emitter, carrier=carrier, snr_db=snr_db, phase=draw.uniform())
    active, signal = placed.render(0, length)
    samples[active] += signal
    return samples
