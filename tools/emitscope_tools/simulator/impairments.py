"""Random receivers, over the ranges seen in public recordings."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from emitscope_tools.simulator import waveforms
from emitscope_tools.simulator.draws import Draw
from emitscope_tools.simulator.emitter import Emitter, burst
from emitscope_tools.simulator.receiver import Filter, Receiver
from emitscope_tools.simulator.waveforms import OfTime

PER_BIN_DB = -28.0
"""From a line's height over the noise in a 1,024-point Hann spectrum to its SNR."""


def random_filter(draw: Draw, real: bool, narrow: bool) -> Filter | None:
    """Over -1/2 to 1/2, whatever the kind of samples: an anti-alias roll-off or, if ``narrow``, a channel filter."""
    tilt_db = draw.uniform(-4, 4) * draw.chance(0.4)
    if narrow and draw.chance(0.6 if real else 0.17):
        transition, depth_db = draw.log_uniform(0.008, 0.12), draw.uniform(15, 65)
        if real:  # the audio of a single-sideband receiver
            low = -0.5 + draw.log_uniform(0.002, 0.1)
            return Filter(low, min(low + draw.log_uniform(0.1, 1.3), 0.5), transition / 2, depth_db, tilt_db)
        half = draw.uniform(0.18, 0.47)
        return Filter(-half, half, transition, depth_db, tilt_db)
    if draw.chance(0.6):
        transition = draw.uniform(0.08, 0.4)
        roll_off = Filter(transition - 0.5, 0.5 - transition, transition, draw.log_uniform(1, 12), tilt_db)
        return Filter(-0.5, 0.5, 1, 0, tilt_db) if draw.chance(0.1) else roll_off
    return None


def random_spurs(draw: Draw, length: int, low: float, high: float) -> list[Emitter]:
    count = draw.weighted({0: 4.5, 1: 2, 2: 1.5, 4: 1, 10: 0.35, 22: 0.2})
    carriers = draw.rng.uniform(low, high, count)
    if count > 4 and draw.chance(0.5):
        carriers = np.linspace(low, high, count, endpoint=False) + draw.uniform(0, (high - low) / count)
    spurs = [
        Emitter(waveforms.carrier(), float(f), PER_BIN_DB + draw.uniform(0, 26), burst(-1e4, length + 1e4))
        for f in carriers
    ]
    if spurs and draw.chance(0.4):  # as from a switching supply, whose lines are not clean
        wobble = draw.log_uniform(3e-5, 8e-4)
        wander = waveforms.integrated(wobble * draw.message(64, slope=0.7), draw.log_uniform(30, 1000)), 0.0, 0.0
        return [replace(spur, wander=wander) for spur in spurs[:8]] + spurs[8:]
    return spurs


def random_receiver(draw: Draw, length: int, emitters: Sequence[Emitter], passband: Filter | None) -> Receiver:
    strongest = max(emitters, key=lambda emitter: emitter.snr_db, default=None)
    peak = 10 ** (strongest.snr_db / 20) if strongest else 0.0
    limit = max(peak * draw.log_uniform(0.1, 1), 3.0) if draw.chance(0.2) else None
    peak = min(peak, limit or peak)
    rail = max(peak * draw.log_uniform(0.1 if draw.chance(0.4) else 0.5, 0.95), 2.5) if draw.chance(0.55) else None
    early = draw.chance(0.25)
    dc = draw.amplitude(PER_BIN_DB - 3, PER_BIN_DB + (12 if draw.chance(0.5) else 62)) if draw.chance(0.6) else 0j
    if strongest and abs(strongest.carrier) < 0.05 and draw.chance(0.4):  # a direct-conversion receiver's own
        dc = peak * draw.amplitude(-25, -3)
    impulses = None
    if draw.chance(0.2):
        count = round(draw.log_uniform(1, 60))
        sizes = draw.rng.standard_normal(2 * count).view(complex) * draw.log_uniform(4, 60)
        impulses = draw.rng.integers(0, length, count), sizes
    return Receiver(
        impulses=impulses,
        gain=_random_gain(draw, length, strongest) if draw.chance(0.3) else None,
        limit=limit,
        early_clip=rail if early else None,
        filter=passband,
        image=draw.amplitude(-55, -25) if draw.chance(0.4) else 0j,
        dc=dc,
        dc_tail=_dc_tail(draw, strongest, peak) if strongest and draw.chance(0.15) else None,
        clip=max(rail, 2 * abs(dc) + 2) if rail and not early else None,
        step=draw.log_uniform(0.05, 1.5) if draw.chance(0.3) else None,
    )


def _random_gain(draw: Draw, length: int, strongest: Emitter | None) -> OfTime:
    kind = draw.weighted({"steps": 3, "follows": 4 if strongest else 0, "dropout": 0.6})
    if kind == "dropout":
        cut = draw.uniform(0.02, 0.35) * length
        return lambda t: np.where(t < cut, 0.0, 1.0)
    if kind == "steps" or strongest is None:
        times = np.sort(draw.rng.uniform(0, length, draw.integer(1, 5)))
        knots = np.sort(np.concatenate([times, times + draw.log_uniform(10, 20_000)]))
        levels_db = np.repeat(draw.rng.uniform(0, draw.uniform(2, 15), len(times) + 1), 2)[1:-1]
    else:  # the gain falls under a strong signal, and recovers some time after it
        fall_db = min(max(strongest.snr_db, 0) + 2, draw.uniform(3, 18))
        bursts = strongest.bursts if draw.chance(0.4) else burst(strongest.bursts[0, 0], strongest.bursts[-1, 1])
        hold, recovery = (draw.log_uniform(1, 20_000) if len(bursts) == 1 else 0.1 for _ in range(2))
        knots = np.column_stack([bursts[:, :1] + np.array([0, 1]), bursts[:, 1:] + [hold, hold + recovery]]).ravel()
        levels_db = np.tile([0, -fall_db, -fall_db, 0], len(bursts))
    return lambda t: np.interp(t, knots, 10 ** (levels_db / 20))


def _dc_tail(draw: Draw, strongest: Emitter, peak: float) -> OfTime:
    size, decay = min(peak, 30) * draw.amplitude(-35, -8), draw.log_uniform(500, 10_000)
    start, stop = strongest.bursts[0, 0], strongest.bursts[-1, 1]
    return lambda t: size * (np.exp(-np.maximum(t - stop, 0) / decay) - np.exp(-np.maximum(t - start, 0) / decay))
