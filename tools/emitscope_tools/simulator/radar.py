"""Periodic emitters that are on throughout and often overlap: the `scenes` task, and wider ranges like it."""

from dataclasses import replace

import numpy as np

from emitscope_tools.simulator import waveforms
from emitscope_tools.simulator.draws import Draw
from emitscope_tools.simulator.emitter import Emitter, burst, train
from emitscope_tools.simulator.irregular import jittered
from emitscope_tools.simulator.scene import Scene

RADAR_LABELS = ("lfm", "fm_tri", "fm_sin", "hop", "am", "pulse", "bpsk")
TASK_RATE_HZ = 4e9
TASK_SAMPLES = 2**18


def periodic(draw: Draw, label: str, length: int, period: float, span: float, share: float = 0.5) -> Emitter:
    """At frequency 0 and 0 dB. ``share`` is the duty of a pulse, or the depth of ``am``."""
    lead = draw.uniform(0, period)
    if label in ("pulse", "bpsk"):
        width = share * period
        shape = waveforms.phase_keyed("bpsk", waveforms.BARKER[13], width / 13) if label == "bpsk" else None
        bursts = train(-lead, length, period, width)
        return Emitter(shape or waveforms.carrier(), 0.0, 0.0, bursts, draw.uniform(), lead=None)
    if label == "am":
        waveform = waveforms.tone_am(share, period)
    elif label == "hop":
        tones = span * ((draw.rng.permutation(5) + draw.rng.random(5)) / 5 - 0.5)
        waveform = waveforms.frequency_keyed("hop", tones, period / 5, continuous=draw.chance(0.5))
    else:
        waveform = waveforms.sweep(label, span, period)
    return Emitter(waveform, 0.0, 0.0, burst(0, length), draw.uniform(), lead)


def task_scene(draw: Draw, snr_db: float, irregular: bool = False) -> Scene:
    """One real frame at 4 GS/s with one to three emitters of different kinds; in half the frames they overlap."""
    centre, overlapping = draw.uniform(0.9e9, 1.4e9), draw.chance(0.5)
    emitters = []
    for label in draw.rng.permutation(RADAR_LABELS)[: draw.integer(1, 3)]:
        carrier_hz = centre + draw.uniform(-100e6, 100e6) if overlapping else draw.uniform(0.8e9, 1.5e9)
        period, span = TASK_RATE_HZ / draw.uniform(90e3, 110e3), draw.uniform(50e6, 400e6) / TASK_RATE_HZ
        emitter = (jittered if irregular else periodic)(draw, str(label), TASK_SAMPLES, period, span)
        emitters.append(replace(emitter, carrier=carrier_hz / TASK_RATE_HZ, snr_db=snr_db))
    return Scene(emitters, TASK_SAMPLES, draw.seed(), real=True)


def radar_emitters(draw: Draw, length: int) -> list[Emitter]:
    """For training, on complex samples: any carrier, and a wide range of periods, spans, duties and levels."""
    centre, overlapping = draw.uniform(-0.35, 0.35), draw.chance(0.65)
    snr_db = draw.uniform(-26, -12) if draw.chance(0.55) else draw.uniform(-12, 45)
    spread_db = draw.pick([0, 0, 2, 6, 15])
    emitters = []
    for label in draw.rng.permutation(RADAR_LABELS)[: draw.pick([1, 2, 2, 3, 3, 3, 4])]:
        if draw.chance(0.62):
            period, span, share = draw.uniform(15_000, 26_000), draw.uniform(0.02, 0.22), draw.uniform(0.4, 0.6)
        else:
            period = draw.log_uniform(3000, {"lfm": 2e6, "pulse": 100_000, "bpsk": 60_000}.get(label, 45_000))
            span = draw.sign() * draw.log_uniform(0.025, 0.5)
            share = draw.log_uniform(0.25 if label == "am" else 0.04, 0.8)
        if label not in ("lfm", "pulse"):
            period = min(period, length / 2)
        emitter = periodic(draw, str(label), length, period, span, share)
        room = 0.49 - abs(span) / 2
        carrier = centre + draw.uniform(-0.055, 0.055) if overlapping else draw.uniform(-room, room)
        level_db = snr_db + draw.uniform(0, spread_db) + (8 if share < 0.25 and snr_db < 0 else 0)
        emitters.append(replace(emitter, carrier=float(np.clip(carrier, -room, room)), snr_db=level_db))
    return emitters
