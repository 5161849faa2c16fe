"""Periodic emitters that are on throughout and often overlap, as radars are."""

from dataclasses import replace

import numpy as np

from emitscope_tools.simulator import waveforms
from emitscope_tools.simulator.draws import Draw
from emitscope_tools.simulator.emitter import Emitter, burst, train
from emitscope_tools.simulator.irregular import jittered

RADAR_LABELS = ("lfm", "fm_tri", "fm_sin", "hop", "am", "pulse", "bpsk")
LONGEST_JITTERED_PERIOD = 45_000
"""In samples. A slower sweep is taught one ramp at a time, which needs its exact period."""


def periodic(draw: Draw, label: str, length: int, period: float, span: float, fraction: float = 0.5) -> Emitter:
    """At frequency 0 and 0 dB. ``fraction`` is the duty of a pulse, or the depth of ``am``."""
    lead = draw.uniform(0, period)
    if label in ("pulse", "bpsk"):
        width = fraction * period
        shape = waveforms.phase_keyed("bpsk", waveforms.BARKER[13], width / 13) if label == "bpsk" else None
        bursts = train(-lead, length, period, width)
        return Emitter(shape or waveforms.carrier(), 0.0, 0.0, bursts, draw.uniform(), lead=None)
    if label == "am":
        waveform = waveforms.tone_am(fraction, period)
    elif label == "hop":
        tones = span * ((draw.rng.permutation(5) + draw.rng.random(5)) / 5 - 0.5)
        waveform = waveforms.frequency_keyed("hop", tones, period / 5, continuous=draw.chance(0.5))
    else:
        waveform = waveforms.sweep(label, span, period)
    return Emitter(waveform, 0.0, 0.0, burst(0, length), draw.uniform(), lead)


def radar_emitters(draw: Draw, length: int) -> list[Emitter]:
    """For training, on complex samples: any carrier, and a wide range of periods, jitter, spans, duties and levels."""
    centre, overlapping = draw.uniform(-0.35, 0.35), draw.chance(0.65)
    snr_db = draw.uniform(-26, -12) if draw.chance(0.55) else draw.uniform(-12, 45)
    spread_db = draw.pick([0, 0, 2, 6, 15])
    emitters = []
    for label in draw.rng.permutation(RADAR_LABELS)[: draw.pick([1, 2, 2, 3, 3, 3, 4])]:
        if draw.chance(0.62):
            period, span, fraction = draw.uniform(15_000, 26_000), draw.uniform(0.02, 0.22), draw.uniform(0.4, 0.6)
        else:
            period = draw.log_uniform(3000, {"lfm": 2e6, "pulse": 100_000, "bpsk": 60_000}.get(label, 45_000))
            span = draw.sign() * draw.log_uniform(0.025, 0.5)
            fraction = draw.log_uniform(0.25 if label == "am" else 0.04, 0.8)
        if label not in ("lfm", "pulse"):
            period = min(period, length / 2)
        if period < LONGEST_JITTERED_PERIOD and draw.chance(0.45):
            fraction, emitter = 0.5, jittered(draw, str(label), length, period, span, draw.uniform(0.02, 0.3))
        else:
            emitter = periodic(draw, str(label), length, period, span, fraction)
        room = 0.49 - abs(span) / 2
        carrier = centre + draw.uniform(-0.055, 0.055) if overlapping else draw.uniform(-room, room)
        level_db = snr_db + draw.uniform(0, spread_db) + (8 if fraction < 0.25 and snr_db < 0 else 0)
        emitters.append(replace(emitter, carrier=float(np.clip(carrier, -room, room)), snr_db=level_db))
    return emitters
