"""Random mixtures of strong transmissions, with levels 40 dB apart and hard-keyed radars."""

from typing import NamedTuple

import numpy as np

import emitscope
from emitscope_tools.evaluation.bands import outcomes
from emitscope_tools.evaluation.generators.bands import transmitters as tx
from emitscope_tools.evaluation.generators.bands.plan import Plan
from emitscope_tools.evaluation.matching import Target, covered_samples
from emitscope_tools.simulator import digital
from emitscope_tools.simulator.backdrop import Backdrop
from emitscope_tools.simulator.draws import Draw
from emitscope_tools.simulator.scene import Scene

STREAM, SAMPLES = 11, 2**20


def packets(plan, carrier_hz, snr_db, width_hz):
    draw, length_s = plan.draw, plan.draw.log_uniform(150, 3000) / width_hz
    gaps_s = max(3 * length_s, plan.duration_s / 8), max(6 * length_s, plan.duration_s / 3)

    def fsk2(count, rate_hz):
        tones_hz = draw.rng.choice([-1, 1], int(count / rate_hz * width_hz) + 1) * width_hz / 4.4
        return digital.frequency_keyed(count, rate_hz, width_hz / 1.1, tones_hz, bandwidth_time=0.5)

    def qpsk(count, rate_hz):
        return digital.linear(draw, count, rate_hz, width_hz / 1.3, tx.CONSTELLATIONS["qpsk"], 0.3)

    def ofdm(count, rate_hz):
        grid = digital.packet_grid(draw, int(count / rate_hz * width_hz / 53) + 2, 53)
        return digital.ofdm(count, rate_hz, width_hz / 53, grid, 1 / 4)

    modulator, spans_s = draw.pick([fsk2, qpsk, ofdm]), plan.packets((length_s, 1.3 * length_s), gaps_s)
    plan.add(modulator.__name__, carrier_hz, width_hz, snr_db, modulator, spans_s)


def transmitter(plan):
    """One at random, and the band that it needs."""
    draw, rate_hz = plan.draw, plan.rate_hz
    narrow_hz, wide_hz = (rate_hz * draw.log_uniform(least, 0.25) for least in (0.01, 0.04))
    sweep = draw.pick(["lfm", "fm_tri", "fm_sin"]), wide_hz, draw.log_uniform(2e3, 2e5) / rate_hz
    kinds = {
        (packets, narrow_hz, (narrow_hz,)): 5,
        (tx.carrier, 20e3, ()): 1,
        (tx.single_carrier, narrow_hz, (draw.pick(["bpsk", "qpsk"]), narrow_hz)): 1.5,
        (tx.radar, 1.7e6, (draw.pick(["pulse", "lfm", "bpsk"]),)): 1.2 * (rate_hz > 5e6),
        (tx.sweeper, wide_hz, sweep): 1,
        (tx.hopper, wide_hz, (wide_hz, draw.log_uniform(2e3, 3e4) / rate_hz)): 0.7,
        (tx.noise_block, narrow_hz, (narrow_hz,)): 0.7,
        (draw.pick([tx.dmr, tx.pager, tx.trunked_data]), 25e3, ()): 2,
        (tx.gsm, 300e3, ()): 1,
        (tx.cell, 1.1e6, (6, draw.pick([0.5, 1]))): 0.5,
        (tx.fm_station, 250e3, ()): 0.7,
    }
    return draw.weighted(kinds)


def mixture(seed):
    draw = Draw(STREAM, seed)
    rate_hz = draw.pick([2.4e6, 10e6, 20e6])
    plan, edge_hz = Plan(draw, rate_hz, SAMPLES / rate_hz), -0.44 * rate_hz
    while True:
        add, width_hz, arguments = transmitter(plan)
        carrier_hz = edge_hz + 0.75 * width_hz + rate_hz * draw.uniform(0, 0.03)
        if (edge_hz := carrier_hz + 0.75 * width_hz) > 0.45 * rate_hz:
            return Scene([], SAMPLES, draw.seed(), False, backdrop=Backdrop(plan.signals, rate_hz, SAMPLES, False))
        add(plan, carrier_hz, draw.uniform(14, 30) if draw.chance(0.7) else draw.uniform(30, 54), *arguments)


class Score(NamedTuple):
    signals: int
    transmissions: int
    missed: list[str]
    extra: int


def score(seed):
    scene = mixture(seed)
    signals, rate_hz = scene.backdrop.signals, scene.backdrop.rate_hz
    detections = emitscope.analyze(scene.render(), rate_hz)
    missed, extra = [], len(detections)
    for signal, outcome in zip(signals, outcomes(signals, detections, rate_hz), strict=True):
        own = [detections[index] for index in outcome.pieces]
        extra -= len(own)
        missed += [
            f"{signal.label} at {signal.carrier_hz:.0f} Hz, from sample {start}"
            for start, stop in np.rint(signal.spans_s * rate_hz).astype(int).tolist()
            if 2 * covered_samples(Target(signal.label, start, stop, signal.band_hz), own) < stop - start
        ]
    return Score(len(signals), sum(len(signal.spans_s) for signal in signals), missed, extra)
