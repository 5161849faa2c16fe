"""Random scenes like the air as real receivers record it."""

import math
from dataclasses import replace

import numpy as np

from emitscope_tools.simulator import waveforms
from emitscope_tools.simulator.draws import Draw
from emitscope_tools.simulator.emitter import Emitter
from emitscope_tools.simulator.families import FAMILIES
from emitscope_tools.simulator.impairments import random_filter, random_receiver, random_spurs
from emitscope_tools.simulator.radar import radar_emitters
from emitscope_tools.simulator.receiver import Receiver
from emitscope_tools.simulator.scene import Scene

CLASS_PRIORS = dict.fromkeys(FAMILIES, 1.0) | {
    "pulse": 3.5, "fsk2": 3.5, "lfm": 2.0, "bpsk": 1.7, "fm_tri": 0.9, "fm_sin": 1.0, "unknown": 2.2, "cw": 1.6,
}  # fmt: skip
NARROW_LABELS = ("cw", "cw", "pulse", "pulse", "am", "bpsk", "qpsk", "fsk2", "fsk2", "fm")
SHORTEST_BURST = 150
PACKET_GAP = 2500
"""Repeats of a packet that are closer than this are one emission."""


def random_scene(draw: Draw, length: int, real: bool = False) -> Scene:
    """``length`` samples of anything that the networks are trained for, nothing at all included."""
    span = length // 2 if real else length
    kind = draw.weighted({"radar": 0.5 if span >= 50_000 else 0.0, "traffic": 0.61, "crowd": 0.045, "empty": 0.03})
    perfect = draw.chance(0.85 if kind == "radar" else 0.2)
    passband = None if perfect else random_filter(draw, real, narrow=kind != "radar")
    low, high = (passband.low, passband.high) if passband and passband.depth_db > 12 else (-0.5, 0.5)
    if kind == "traffic":
        emitters = _traffic(draw, span, low, high)
    elif kind == "crowd":
        emitters = _crowd(draw, span, low, high)
    else:
        emitters = radar_emitters(draw, span) if kind == "radar" else []
    spurs = [] if perfect else random_spurs(draw, span, low, high)
    if real:
        emitters, spurs = ([emitter.as_real_if() for emitter in group] for group in (emitters, spurs))
        if passband:
            passband = replace(passband, low=passband.low / 2 + 0.25, high=passband.high / 2 + 0.25)
    if perfect:
        receiver = Receiver(noise_level=0.0 if emitters and draw.chance(0.03) else 1.0)
    else:
        receiver = random_receiver(draw, length, emitters, passband)
    return Scene([*emitters, *spurs], length, draw.seed(), real, receiver)


def weakest_snr_db(emitter: Emitter, length: int) -> float:
    """Roughly where an emitter fades from a time-frequency image."""
    on = max(float(np.diff(np.clip(emitter.bursts, 0, length)).sum()), 1.0)
    low, high = emitter.band()
    line = max(emitter.waveform.line_width, 1 / 512, 1 / np.diff(emitter.bursts).min())
    band = line**0.7 * max(high - low, line) ** 0.3
    return 10 * math.log10(max(12 * math.sqrt(band * min(on, 30_000)), 40) / min(on, 30_000))


def _traffic(draw: Draw, length: int, low: float, high: float) -> list[Emitter]:
    emitters: list[Emitter] = []
    placed: list[tuple[float, float]] = []
    count = draw.pick([1, 1, 1, 1, 2, 2, 3, 3, 4, 7])
    strong_scene = draw.chance(0.7)
    for _ in range(3 * count):
        emitter = _transmitter(draw, length, draw.weighted(CLASS_PRIORS))
        own_low, own_high = emitter.band()
        if own_high - own_low > (high - low) * (1 if count < 3 else 0.4):
            continue
        carrier = draw.uniform(low - own_low, high - own_high)
        if draw.chance(0.3 if not placed else 0.05):  # users tune to what they want to see
            tuned = (low + high) / 2 + draw.sign() * draw.log_uniform(1e-4, 0.05) * draw.chance(0.85)
            carrier = min(max(tuned, low - own_low), high - own_high)
        band = (carrier + own_low - 0.012, carrier + own_high + 0.012)
        if any(band[0] < other[1] and other[0] < band[1] for other in placed) and draw.chance(0.9):
            continue
        weakest = weakest_snr_db(emitter, length)
        if strong_scene and (not placed or draw.chance(0.4)):
            snr_db = draw.uniform(weakest + 12, 50 if draw.chance(0.3) else 35)
        else:
            snr_db = weakest + draw.uniform(0, 22)
        if emitters:  # not lost under the first one's skirts
            snr_db = min(max(snr_db, emitters[0].snr_db - 40), emitters[0].snr_db + 30)
        placed.append(band)
        emitters += _repeats(draw, replace(emitter, carrier=carrier, snr_db=snr_db, phase=draw.uniform()), length)
        if len(placed) == count:
            break
    return emitters


def _crowd(draw: Draw, length: int, low: float, high: float) -> list[Emitter]:
    """Many narrow emitters, each in a channel of its own."""
    count, channel = draw.integer(8, 26), draw.log_uniform(0.012, 0.04)
    count = max(min(count, int((high - low) / channel)), 1)
    first, level_db, spread_db = draw.uniform(low, high - count * channel), draw.uniform(3, 25), draw.pick([2, 8, 20])
    labels = [draw.pick(NARROW_LABELS) for _ in range(draw.pick([1, 3, 8]))]
    emitters = []
    for index in range(count):
        drawn = (_transmitter(draw, length, draw.pick(labels), steady_probability=0.65) for _ in range(4))
        if emitter := next((each for each in drawn if np.ptp(each.band()) < 0.7 * channel), None):
            carrier = (
                first + (index + 0.5) * channel + draw.uniform(-0.5, 0.5) * (0.8 * channel - np.ptp(emitter.band()))
            )
            snr_db = weakest_snr_db(emitter, length) + level_db + draw.uniform(0, spread_db)
            emitters.append(replace(emitter, carrier=carrier, snr_db=snr_db, phase=draw.uniform()))
    return emitters


def _transmitter(draw: Draw, length: int, label: str, steady_probability: float = 0.3) -> Emitter:
    if draw.chance(steady_probability):
        start, stop = -draw.uniform(1, 2000), length + 2000.0
    else:
        shortest = SHORTEST_BURST if label in ("cw", "lfm", "bpsk") else 4 * SHORTEST_BURST
        duration = draw.log_uniform(shortest if draw.chance(0.45) else 6000, max(1.2 * length, 3000))
        start = draw.uniform(-0.3 * duration, max(length - 0.7 * duration, 1))
        stop = start + duration
    emitter = FAMILIES[label](draw, start, stop)
    if draw.chance(0.6):
        emitter = replace(emitter, ramp=min(draw.log_uniform(1, 100), 0.3 * float(np.diff(emitter.bursts).min())))
    if label in ("pulse", "fsk2", "fsk4", "bpsk", "qpsk", "am", "cw") and draw.chance(0.45):
        emitter = replace(emitter, wander=_wander(draw, emitter, label))
    if label not in ("am", "cw") and draw.chance(0.25):
        fading = 1 + draw.uniform(0.05, 0.6) * draw.message(16).astype(np.float32)
        emitter = replace(emitter, fading=waveforms.interpolated(fading, draw.log_uniform(500, 10_000)))
    return emitter


def _wander(draw: Draw, emitter: Emitter, label: str) -> tuple[waveforms.OfTime, float, float]:
    """Slow drift, and phase noise that gives a strong signal skirts."""
    low, high = emitter.band()
    drift = draw.log_uniform(1e-4, 0.04) if label == "pulse" else draw.log_uniform(1e-5, 0.04 * (high - low) + 3e-4)
    slow = waveforms.integrated(drift * draw.message(16, slope=1), draw.log_uniform(100, 3000))
    jitter = draw.log_uniform(0.002, 0.04) * draw.message(slope=1.0)
    fast = waveforms.interpolated(jitter, draw.log_uniform(0.5, 20))
    return lambda t: slow(t) + fast(t), -0.7 * drift, 0.7 * drift


def _repeats(draw: Draw, emitter: Emitter, length: int) -> list[Emitter]:
    """A packet is often sent several times."""
    start, stop = emitter.bursts[0, 0], emitter.bursts[-1, 1]
    duration = stop - start
    if duration > length / 2 or emitter.waveform.label in ("cw", "lfm") or draw.chance(0.55):
        return [emitter]
    own_gap = float((emitter.bursts[1:, 0] - emitter.bursts[:-1, 1]).max(initial=0))
    gap = max(draw.log_uniform(400, 40_000), 4 * own_gap)
    shifts = (np.arange(draw.integer(2, 6 if gap > PACKET_GAP else 40)) - draw.integer(0, 1)) * (duration + gap)
    if gap < PACKET_GAP:
        return [replace(emitter, bursts=np.vstack([emitter.bursts + shift for shift in shifts]))]
    return [
        replace(emitter, bursts=emitter.bursts + shift, lead=None if emitter.lead is None else emitter.lead - shift)
        for shift in shifts
        if stop + shift > 0 and start + shift < length
    ]
