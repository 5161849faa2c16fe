"""Sweeps and hops, and the codes and curves that teach `unknown`. Frank and P4 codes are left out on purpose."""

import numpy as np

from emitscope_tools.simulator import analogue, channel, digital, out_of_set, sweeps
from emitscope_tools.simulator.draws import Draw
from emitscope_tools.simulator.single_signals.clean import BAND, CleanSignal, from_scenes, sample_count
from emitscope_tools.simulator.single_signals.keyed import edges, pulse_train
from emitscope_tools.simulator.waveforms import phasor

LEAST_SWEEP_TIME_BANDWIDTH = 10
"""A sweep's span times its duration. One with fewer is a drifting carrier."""
PERIOD_JITTERS = (0, 0, 0, 0.03, 0.2)


def _sweep(
    draw: Draw, time_bandwidth: float, shape: sweeps.Shape, least_periods: float, span: float = BAND
) -> np.ndarray:
    time_bandwidth = max(time_bandwidth, 1.5 * LEAST_SWEEP_TIME_BANDWIDTH * least_periods)
    period = (
        draw.log_uniform(max(LEAST_SWEEP_TIME_BANDWIDTH, time_bandwidth / 500), time_bandwidth / least_periods) / BAND
    )
    passed = (
        sweeps.periods_passed(draw, sample_count(time_bandwidth), 1, period, draw.pick(PERIOD_JITTERS)) + draw.uniform()
    )
    samples = sweeps.swept(passed, 1, shape, draw.sign() * span)
    if draw.chance(0.25):  # the path's gain varies along the sweep
        samples = channel.echoed(draw, samples, 1, draw.log_uniform(1, 12), draw.uniform(-20, -4))
    if draw.chance(0.2):  # a free-running oscillator
        samples = channel.with_phase_noise(draw, samples, 1, draw.log_uniform(1e-5, 2e-3))
    return samples


def _pulsed_sweep(draw: Draw, time_bandwidth: float, shape: sweeps.Shape, single: bool) -> CleanSignal:
    time_bandwidth = max(time_bandwidth, 3 * LEAST_SWEEP_TIME_BANDWIDTH)
    width = int(
        (time_bandwidth if single else draw.log_uniform(LEAST_SWEEP_TIME_BANDWIDTH, min(time_bandwidth / 3, 1000)))
        / BAND
    )
    pulse = sweeps.swept(np.arange(width) / width, 1, shape, draw.sign() * BAND) * edges(draw, width, width / 15)
    if single and draw.chance(0.35):  # a stretch of a slower one
        wider = draw.log_uniform(1, 2.4) * draw.chance(0.5)
        return CleanSignal(pulse[width // 15 : -width // 15], least_width=wider * BAND)
    return CleanSignal(pulse if single else pulse_train(draw, pulse, time_bandwidth / BAND), whole=True)


def _jammer(draw: Draw, time_bandwidth: float, shape: sweeps.Shape, bend: float) -> CleanSignal:
    """A fast, cheap oscillator: its ramp bent as a capacitor charges, its level rippling, perhaps out of band."""
    span, period = draw.uniform(0.4, 0.8), draw.log_uniform(24, 800)
    count = sample_count(max(time_bandwidth / BAND, 6 * period), 1)
    passed = sweeps.periods_passed(draw, count, 1, period, draw.pick([0, 0.003, 0.02, 0.1])) + draw.uniform()
    rise = shape(passed - np.floor(passed)) + 0.5
    ripple = np.exp(draw.uniform(0.05, 0.6) * channel.wander(draw, 257, draw.log_uniform(0.5, 6)))
    frequency = draw.sign() * span * (np.expm1(bend * rise) / np.expm1(bend) - 0.5)
    samples = analogue.frequency_modulated(frequency, 1) * ripple[(256 * rise).astype(int)]
    width = span * draw.uniform(0.5, 1)
    low = draw.uniform(-span / 2, span / 2 - width)
    return CleanSignal(samples, band=(low, low + width) if draw.chance(0.5) else None)


def lfm(draw: Draw, time_bandwidth: float) -> CleanSignal:
    kind = draw.weighted(
        {"sawtooth": 3, "single": 1.5, "pulsed": 2.2, "data": 1.3, "wider": 1, "slow": 0.5, "jammer": 2, "other": 0.6}
    )
    bend = draw.uniform(-0.09, 0.09) * draw.chance(0.3)
    shape = sweeps.sawtooth(draw.uniform(0.01, 0.25) * draw.chance(0.35), bend)
    if kind == "other":
        return from_scenes(draw, "lfm", time_bandwidth, BAND)
    if kind == "jammer":
        return _jammer(
            draw, time_bandwidth, sweeps.sawtooth(draw.uniform(0.01, 0.3)), draw.sign() * draw.uniform(0.01, 2.3)
        )
    if kind == "sawtooth":
        return CleanSignal(_sweep(draw, time_bandwidth, shape, 1.1))
    if kind == "slow":  # it crosses only a part of its band while in view
        count = sample_count(max(time_bandwidth, 1000))
        span = draw.log_uniform(max(3 * LEAST_SWEEP_TIME_BANDWIDTH / count, 0.01), BAND / 2)
        frequency = draw.uniform(-0.5, 0.5) * (BAND - span) + draw.sign() * span * np.linspace(-0.5, 0.5, count)
        return CleanSignal(analogue.frequency_modulated(frequency, 1), band=(-BAND / 2, BAND / 2))
    if kind == "wider":
        width = draw.uniform(0.15, 0.6)
        low = draw.uniform(-0.45, 0.45 - width)
        return CleanSignal(_sweep(draw, max(time_bandwidth, 300), shape, 2, 0.9), band=(low, low + width))
    if kind != "data":
        return _pulsed_sweep(draw, time_bandwidth, sweeps.sawtooth(0, bend), kind == "single")
    chips = 2 ** draw.integer(6, int(np.clip(np.log2(time_bandwidth / 3), 7, 12)))
    count = sample_count(max(time_bandwidth, 3 * chips))
    passed = np.arange(count) * (BAND / chips)
    symbol, preamble = passed.astype(int), draw.pick([0, 0, 8, 10])
    shifts = draw.rng.random(symbol[-1] + 1) * (np.arange(symbol[-1] + 1) >= preamble)
    slopes = np.where((symbol >= preamble) & (symbol < preamble + 2) & (preamble > 0), -BAND, BAND) * draw.sign()
    return CleanSignal(
        analogue.frequency_modulated(slopes * ((passed + shifts[symbol]) % 1 - 0.5), 1), draw.chance(0.6)
    )


def fm_tri(draw: Draw, time_bandwidth: float) -> CleanSignal:
    shape = sweeps.triangle if draw.chance(0.85) else sweeps.sawtooth(draw.uniform(0.38, 0.5))
    if draw.chance(0.2):
        return _jammer(
            draw, time_bandwidth, sweeps.sawtooth(draw.uniform(0.35, 0.5)), draw.sign() * draw.uniform(0.01, 1.8)
        )
    if draw.chance(0.08):
        return _pulsed_sweep(draw, max(time_bandwidth, 100), shape, draw.chance(0.4))
    return CleanSignal(_sweep(draw, max(time_bandwidth, 30), shape, 1.0))


def fm_sin(draw: Draw, time_bandwidth: float) -> CleanSignal:
    if draw.chance(0.1):
        return _jammer(draw, time_bandwidth, sweeps.sine, draw.sign() * draw.uniform(0.01, 0.8))
    if draw.chance(0.8):
        # A few cycles at a low index are more often a squelch tone, which is `fm`.
        return CleanSignal(_sweep(draw, max(time_bandwidth, draw.log_uniform(60, 600)), sweeps.sine, 1.0))
    index = draw.log_uniform(0.6, 5)
    period = 2 * (index + 1) / BAND
    passed = sweeps.periods_passed(
        draw, sample_count(max(time_bandwidth, 25 * period * BAND)), 1, period, draw.pick(PERIOD_JITTERS)
    )
    return CleanSignal(
        sweeps.swept(passed, 1, sweeps.sine, 2 * index / period), least_width=2.4 / period, least_snr_db=6
    )


def hop(draw: Draw, time_bandwidth: float) -> CleanSignal:
    if draw.chance(0.12):
        return from_scenes(draw, "hop", max(time_bandwidth, 200), BAND)
    count = 5 if draw.chance(0.25) else round(draw.log_uniform(5, 80))
    time_bandwidth = max(time_bandwidth, 3 * count * 7)
    dwell = draw.log_uniform(max(2.5 * count, time_bandwidth / 400), time_bandwidth / draw.pick([6, 10, 20])) / BAND
    dwell = max(dwell, 2.5 * count / BAND)
    tones = ((np.arange(count) + draw.rng.random(count) * draw.chance(0.4)) / count - 0.5) * BAND
    order = np.concatenate([draw.rng.permutation(count) for _ in range(draw.pick([1, 12]))])
    if draw.chance(0.3):
        order = np.concatenate([order[:5], draw.rng.integers(0, count, 400)])
    elif draw.chance(0.06):
        order = np.arange(count)
    length = sample_count(time_bandwidth)
    passed = sweeps.periods_passed(draw, length, 1, dwell, draw.pick(PERIOD_JITTERS)) + draw.uniform() * draw.chance(
        0.5
    )
    samples = sweeps.hopped(draw, passed, 1, tones[order], draw.chance(0.4))
    if draw.chance(0.45) and dwell * BAND / count > 8:
        symbol_rate = draw.log_uniform(max(5 / dwell, 0.1 * BAND / count), 0.8 * BAND / count)
        if draw.chance(0.6):
            data = (draw.rng.integers(0, 2, 1024) - 0.5) * symbol_rate * draw.uniform(0.3, 1)
            samples *= digital.frequency_keyed(length, 1, symbol_rate, data, 0.5)
        else:
            samples *= digital.linear(draw, length, 1, symbol_rate, digital.psk_points(draw.pick([2, 4])), 0.4)
    if draw.chance(0.45):
        samples *= passed % 1 < draw.uniform(0.35, 0.95)
    if draw.chance(0.25):
        samples = channel.echoed(draw, samples, 1, draw.log_uniform(2, 20), draw.uniform(-15, -3))
    return CleanSignal(samples, draw.chance(0.5))


def polyphase(draw: Draw, time_bandwidth: float) -> CleanSignal:
    """One run of a code, a train of runs, or runs without a break."""
    code = out_of_set.polyphase_code(draw) if draw.chance(0.6) else _stepped_code(draw)
    chip = draw.uniform(4, 9)
    run = code[(np.arange(int(len(code) * chip)) / chip).astype(int)]
    least_width = draw.uniform(0.9, 2.2) / chip
    kind = draw.weighted({"single": 1, "train": 2.5, "steady": 4})
    if kind == "steady":
        count = sample_count(max(time_bandwidth / 0.3, 1.2 * len(run)), 1)
        return CleanSignal(
            code[(np.arange(count) / chip).astype(int) % len(code)], least_width=least_width, least_snr_db=6
        )
    return CleanSignal(run if kind == "single" else pulse_train(draw, run, time_bandwidth / 0.3), True, least_width, 6)


def _stepped_code(draw: Draw) -> np.ndarray:
    """Chips whose frequency climbs a bent or shuffled staircase, or sweeps well over or under the chip rate."""
    if draw.chance(0.45):
        count = round(draw.log_uniform(14, 150))
        sweep = draw.sign() * draw.pick([draw.uniform(0.6, 0.85), draw.uniform(1.15, 1.7)])
        return phasor(np.cumsum(sweep * ((np.arange(count) + 0.5) / count - 0.5) + draw.pick([0, 0, 0.5])))
    steps = draw.integer(4, 12)
    levels = ((np.arange(steps) + 0.5) / steps) ** (draw.uniform(1.2, 1.8) ** draw.sign())
    levels = draw.rng.permutation(levels) if draw.chance(0.25) else draw.sign() * levels
    frequency = np.repeat(levels + draw.pick([0, 0.5]), draw.integer(3, 12))
    jumps = np.repeat(draw.rng.random(steps), len(frequency) // steps) * draw.chance(0.5)
    return phasor(np.cumsum(frequency) + jumps)


def curved(draw: Draw, time_bandwidth: float) -> CleanSignal:
    exponent = draw.uniform(2.5, 5) ** draw.sign()
    if draw.chance(0.3):
        return _pulsed_sweep(
            draw, max(time_bandwidth, 150), lambda fraction: fraction**exponent - 0.5, draw.chance(0.4)
        )
    return CleanSignal(
        _sweep(draw, max(time_bandwidth, 100), lambda fraction: fraction**exponent - 0.5, 1.2), least_snr_db=6
    )


def crossed(draw: Draw, time_bandwidth: float) -> CleanSignal:
    return CleanSignal(
        _sweep(draw, max(time_bandwidth, 80), sweeps.sawtooth(), 1.2).real.astype(np.complex64), least_snr_db=6
    )
