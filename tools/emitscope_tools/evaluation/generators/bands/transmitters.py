"""Transmitters as their standards have them. Each takes a plan, a carrier, and its SNR within its own width."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import scipy.fft

from emitscope_tools.evaluation.generators.bands.plan import Modulator, Plan
from emitscope_tools.simulator import analogue, channel, digital, sweeps
from emitscope_tools.simulator.waveforms import BARKER

Transmitter = Callable[[Plan, float, float], None]
CARRIER_WIDTH = 1 / 4096
"""Of the sample rate: the width in which an unmodulated carrier's SNR is counted."""
CONSTELLATIONS = {
    "bpsk": digital.psk_points(2),
    "qpsk": digital.psk_points(4),
    "psk8": digital.psk_points(8),
    "qam": digital.qam_points(16),
}


def _unmodulated(count: int, rate_hz: float) -> np.ndarray:
    return np.ones(count, np.complex64)


def _keying(plan: Plan, levels: int, spacing_hz: float, symbol_rate_hz: float, **shaping: Any) -> Modulator:
    symbols = plan.draw.rng.integers(0, levels, int(symbol_rate_hz * plan.duration_s) + 1)
    tones_hz = (symbols - (levels - 1) / 2) * spacing_hz
    return lambda count, rate_hz: digital.frequency_keyed(count, rate_hz, symbol_rate_hz, tones_hz, **shaping)


def _by_skywave(plan: Plan, modulator: Modulator) -> Modulator:
    doppler_hz, scatter = plan.draw.log_uniform(0.1, 0.8), plan.draw.uniform(0.1, 0.6)
    return lambda count, rate_hz: channel.faded(plan.draw, modulator(count, rate_hz), rate_hz, doppler_hz, scatter)


def carrier(plan: Plan, carrier_hz: float, snr_db: float) -> None:
    plan.add("cw", carrier_hz, CARRIER_WIDTH * plan.rate_hz, snr_db, _unmodulated)


def fm_station(plan: Plan, carrier_hz: float, snr_db: float) -> None:
    programme = partial(analogue.broadcast_fm, plan.draw, loudness=plan.draw.uniform(0.2, 0.7))
    plan.add("fm", carrier_hz, 180e3, snr_db, programme)


def fm_call(plan: Plan, carrier_hz: float, snr_db: float) -> None:
    plan.add("fm", carrier_hz, 10e3, snr_db, partial(analogue.narrow_fm, plan.draw, deviation_hz=2500), plan.call())


def dmr(plan: Plan, carrier_hz: float, snr_db: float) -> None:
    """A repeater, which is always on, or a handset in every other slot."""
    slots_s = plan.train(60e-3, 27.5e-3) if plan.draw.chance(0.4) else None
    keying = _keying(plan, 4, 1296, 4800, roll_off=0.2)
    plan.add("fsk4", carrier_hz, 7.6e3, snr_db, keying, bursts_s=slots_s, symbol_rate_hz=4800)


def nxdn(plan: Plan, carrier_hz: float, snr_db: float) -> None:
    keying = _keying(plan, 4, 700, 2400, roll_off=0.2)
    plan.add("fsk4", carrier_hz, 4e3, snr_db, keying, plan.call(), symbol_rate_hz=2400)


def pager(plan: Plan, carrier_hz: float, snr_db: float) -> None:
    baud = plan.draw.pick([512, 1200, 2400])
    keying = _keying(plan, 2, 5000, baud, bandwidth_time=1)
    plan.add("fsk2", carrier_hz, 5000 + 1.5 * baud, snr_db, keying, plan.call(0.2), symbol_rate_hz=baud)


def trunked_data(plan: Plan, carrier_hz: float, snr_db: float) -> None:
    """π/4-DQPSK."""

    def modulator(count: int, rate_hz: float) -> np.ndarray:
        return digital.linear(plan.draw, count, rate_hz, 6000, CONSTELLATIONS["qpsk"], 0.35, turn=1 / 8)

    plan.add("qpsk", carrier_hz, 8.1e3, snr_db, modulator, symbol_rate_hz=6000)


def am_station(plan: Plan, carrier_hz: float, snr_db: float) -> None:
    programme = partial(analogue.am, plan.draw, audio_hz=4000, depth=plan.draw.uniform(0.6, 0.95))
    plan.add("am", carrier_hz, 8e3, snr_db, _by_skywave(plan, programme))


def ssb_call(plan: Plan, carrier_hz: float, snr_db: float) -> None:
    """``carrier_hz`` is the middle of its sideband."""
    upper = plan.draw.chance(0.5)

    def modulator(count: int, rate_hz: float) -> np.ndarray:
        voice = analogue.ssb(plan.draw, count, rate_hz, upper=upper)
        return channel.shifted(voice, rate_hz, -1500 if upper else 1500)

    plan.add("ssb", carrier_hz, 2400, snr_db, _by_skywave(plan, modulator), plan.call(0.7))


def morse(plan: Plan, carrier_hz: float, snr_db: float) -> None:
    marks_s = sweeps.morse_times(plan.draw, plan.duration_s, plan.draw.uniform(0.04, 0.08))
    plan.add("pulse", carrier_hz, 100, snr_db, _by_skywave(plan, _unmodulated), bursts_s=marks_s, ramp_s=8e-3)


def rtty(plan: Plan, carrier_hz: float, snr_db: float) -> None:
    baud, shift_hz = plan.draw.pick([(45.45, 170), (50, 450), (75, 850)])
    keying = _by_skywave(plan, _keying(plan, 2, shift_hz, baud, bandwidth_time=1.5))
    plan.add("fsk2", carrier_hz, shift_hz + 2 * baud, snr_db, keying, symbol_rate_hz=baud)


def ft8(plan: Plan, carrier_hz: float, snr_db: float) -> None:
    keying = _by_skywave(plan, _keying(plan, 8, 6.25, 6.25, bandwidth_time=2))
    plan.add("mfsk", carrier_hz, 50, snr_db, keying, symbol_rate_hz=6.25)


def wifi(plan: Plan, carrier_hz: float, snr_db: float) -> None:
    spans_s = plan.packets((200e-6, 1.5e-3), (1e-3, 8e-3))

    def modulator(count: int, rate_hz: float) -> np.ndarray:
        samples = np.zeros(count, np.complex64)
        for start, stop in (spans_s[spans_s[:, 1] < plan.duration_s] * rate_hz).astype(int):
            grid = digital.packet_grid(plan.draw, int((stop - start) / rate_hz / 4e-6) + 2, 53)
            samples[start:stop] = digital.ofdm(stop - start, rate_hz, 312.5e3, grid, 1 / 4)
        return samples

    plan.add("ofdm", carrier_hz, 16.6e6, snr_db, modulator, spans_s, symbol_rate_hz=250e3)


def bluetooth_advertiser(plan: Plan, carrier_hz: float, snr_db: float) -> None:
    keying = _keying(plan, 2, 500e3, 1e6, bandwidth_time=0.5)
    spans_s = plan.packets((200e-6, 376e-6), (6e-3, 20e-3))
    plan.add("fsk2", carrier_hz, 1.1e6, snr_db, keying, spans_s, symbol_rate_hz=1e6)


def zigbee(plan: Plan, carrier_hz: float, snr_db: float) -> None:
    """Half-sine offset QPSK, which is minimum-shift keying."""
    spans_s = plan.packets((0.6e-3, 4e-3), (6e-3, 20e-3))
    plan.add("fsk2", carrier_hz, 2.4e6, snr_db, _keying(plan, 2, 1e6, 2e6), spans_s, symbol_rate_hz=2e6)


def gsm(plan: Plan, carrier_hz: float, snr_db: float) -> None:
    """A broadcast carrier, or a traffic carrier with some of its eight slots in use."""
    baud, slot_s = 270_833, 15e-3 / 26
    slots_s = plan.train(8 * slot_s, plan.draw.integer(2, 6) * slot_s) if plan.draw.chance(0.4) else None
    keying = _keying(plan, 2, baud / 2, baud, bandwidth_time=0.3)
    plan.add("fsk2", carrier_hz, 250e3, snr_db, keying, bursts_s=slots_s, symbol_rate_hz=baud)


def cell(plan: Plan, carrier_hz: float, snr_db: float, blocks: int, load: float, spacing_hz: float = 15e3) -> None:
    subcarriers = blocks * digital.BLOCK_SUBCARRIERS

    def modulator(count: int, rate_hz: float) -> np.ndarray:
        grid = digital.cell_grid(plan.draw, int(plan.duration_s * spacing_hz) + 1, subcarriers, load)
        samples = digital.ofdm(count, rate_hz, spacing_hz, grid, 1 / 14)
        return channel.echoed(plan.draw, samples, rate_hz, 0.02 / spacing_hz, -10)

    plan.add("ofdm", carrier_hz, subcarriers * spacing_hz, snr_db, modulator, symbol_rate_hz=spacing_hz * 14 / 15)


def single_carrier(plan: Plan, carrier_hz: float, snr_db: float, label: str, width_hz: float) -> None:
    roll_off = plan.draw.pick([0.2, 0.25, 0.35])
    baud = width_hz / (1 + roll_off)
    modulator = partial(digital.linear, plan.draw, symbol_rate_hz=baud, points=CONSTELLATIONS[label], roll_off=roll_off)
    plan.add(label, carrier_hz, width_hz, snr_db, modulator, symbol_rate_hz=baud)


def radar(plan: Plan, carrier_hz: float, snr_db: float, label: str) -> None:
    """Unmodulated (``pulse``), swept (``lfm``) or Barker-coded (``bpsk``) pulses, at a duty of 0.1% to 5%."""
    draw = plan.draw
    width_s = draw.log_uniform(*{"pulse": (2e-6, 20e-6), "lfm": (30e-6, 100e-6), "bpsk": (20e-6, 50e-6)}[label])
    period_s = min(max(width_s / draw.log_uniform(1e-3, 0.05), 200e-6), 4e-3)
    width_hz = {"pulse": 2 / width_s, "lfm": draw.uniform(0.8e6, 1.6e6), "bpsk": 26 / width_s}[label]
    pulses_s = plan.train(period_s, width_s)

    def modulator(count: int, rate_hz: float) -> np.ndarray:
        fraction = np.minimum((np.arange(count) / rate_hz - pulses_s[0, 0]) % period_s / width_s, 1 - 1e-9)
        if label == "lfm":
            return analogue.frequency_modulated(width_hz * (fraction - 0.5), rate_hz)
        return np.asarray(BARKER[13])[(13 * fraction).astype(int)] if label == "bpsk" else _unmodulated(count, rate_hz)

    plan.add(
        label, carrier_hz, width_hz, snr_db, modulator, bursts_s=pulses_s, ramp_s=0, oversampling=8,
        period_s=period_s, pulse_width_s=width_s,
    )  # fmt: skip


def sweeper(plan: Plan, carrier_hz: float, snr_db: float, label: str, width_hz: float, period_s: float) -> None:
    shape = {"lfm": sweeps.sawtooth(0.02), "fm_tri": sweeps.triangle, "fm_sin": sweeps.sine}[label]

    def modulator(count: int, rate_hz: float) -> np.ndarray:
        passed = sweeps.periods_passed(plan.draw, count, rate_hz, period_s) + plan.draw.uniform()
        return sweeps.swept(passed, rate_hz, shape, width_hz)

    plan.add(label, carrier_hz, width_hz, snr_db, modulator, period_s=period_s)


def hopper(plan: Plan, carrier_hz: float, snr_db: float, width_hz: float, dwell_s: float) -> None:
    draw, channels = plan.draw, plan.draw.integer(8, 16)
    order = np.concatenate([draw.rng.permutation(channels) for _ in range(16)])

    def modulator(count: int, rate_hz: float) -> np.ndarray:
        dwells = sweeps.periods_passed(draw, count, rate_hz, dwell_s)
        return sweeps.hopped(draw, dwells, rate_hz, (order / (channels - 1) - 0.5) * width_hz, continuous=True)

    plan.add("hop", carrier_hz, width_hz, snr_db, modulator, symbol_rate_hz=1 / dwell_s)


def noise_block(plan: Plan, carrier_hz: float, snr_db: float, width_hz: float) -> None:
    def modulator(count: int, rate_hz: float) -> np.ndarray:
        inside = np.abs(scipy.fft.fftfreq(count, 1 / rate_hz)) < width_hz / 2
        return scipy.fft.ifft(channel.gaussian(plan.draw, count) * inside)

    plan.add("noise", carrier_hz, width_hz, snr_db, modulator, plan.call(0.6))
