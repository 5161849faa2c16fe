"""Pulses and data."""

from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import scipy.signal

from emitscope_tools.simulator import analogue, channel, digital, sweeps
from emitscope_tools.simulator.draws import Draw
from emitscope_tools.simulator.irregular import jittered
from emitscope_tools.simulator.single_signals.clean import (
    BAND,
    MAX_CLEAN_SAMPLES,
    CleanSignal,
    from_scenes,
    in_packets,
    sample_count,
)
from emitscope_tools.simulator.waveforms import BARKER, phasor

PACKET_PROBABILITY = 0.25
DSSS_CODE = BARKER[11]


def pulse_train(draw: Draw, pulse: np.ndarray, most_samples: float, least_pulses: int = 2) -> np.ndarray:
    """Repeats of one pulse: evenly, staggered or jittered, with the gaps perhaps squeezed, and perhaps scanned."""
    width = len(pulse)
    interval = width * (draw.uniform(1.15, 3) if draw.chance(0.7) else draw.log_uniform(2, 30))
    interval = min(interval, max(MAX_CLEAN_SAMPLES / least_pulses, 1.15 * width))
    count = int(min(max(most_samples / interval, least_pulses), 500))
    intervals = [interval * draw.uniform(1, 1.5) for _ in range(draw.integer(2, 5))] if draw.chance(0.2) else [interval]
    starts = sweeps.pulse_times(draw, count, intervals, width, draw.pick([0, 0, 0.05, 0.2]))[:, 0].astype(int)
    gains = phasor(draw.rng.random(count) if draw.chance(0.7) else np.zeros(count))
    if draw.chance(0.25):
        gains *= np.abs(np.sinc(np.linspace(-draw.uniform(0.3, 3), draw.uniform(0.3, 3), count))).astype("f4") + 0.02
    samples = np.zeros(starts[-1] + width, np.complex64)
    samples[starts[:, None] + np.arange(width)] = gains[:, None] * pulse
    return samples


def edges(draw: Draw, count: int, longest_ramp: float) -> np.ndarray:
    return channel.gate(count, 1, np.array([[-0.5, count - 0.5]]), draw.log_uniform(1, max(longest_ramp, 1)))


def _wandering(draw: Draw, samples: np.ndarray, swing: float, probability: float) -> np.ndarray:
    """With that probability, on a cheap oscillator that settles or wanders by ``swing`` cycles a sample."""
    if not draw.chance(probability):
        return samples
    if draw.chance(0.5):
        offsets = channel.wander(draw, len(samples), draw.log_uniform(0.3, 6))
    else:
        offsets = draw.sign() * 2 * np.exp(-np.linspace(0, draw.log_uniform(1, 30), len(samples)))
    return samples * analogue.frequency_modulated(swing * offsets, 1)


def _free_running(draw: Draw, time_bandwidth: float) -> CleanSignal:
    """A keyed oscillator that overshoots, and whose wandering and chirp, not its keying, set its band."""
    band = draw.log_uniform(0.008, 0.1)
    samples = from_scenes(draw, "pulse", max(time_bandwidth * band / BAND, 50), band).samples
    on, time = np.abs(samples) > 0.5 * np.abs(samples).max(), np.arange(len(samples))
    since = (time - np.maximum.accumulate(np.where(on, 0, time))) * (band / 2)
    frequency = draw.log_uniform(0.003, 0.1) * channel.wander(draw, len(samples), draw.log_uniform(0.3, 30))
    frequency += draw.sign() * draw.log_uniform(0.005, 0.25) * np.exp(-since / draw.log_uniform(0.05, 3))
    overshoot = 1 + draw.uniform(0, 1.5) * draw.chance(0.5) * np.exp(-since / draw.log_uniform(0.03, 0.5))
    samples = channel.with_phase_noise(draw, samples * overshoot, 1, draw.log_uniform(1e-5, 5e-3))
    return CleanSignal(samples * analogue.frequency_modulated(frequency, 1), whole=True, least_snr_db=8)


def pulse(draw: Draw, time_bandwidth: float) -> CleanSignal:
    kind = draw.weighted({"data": 4, "train": 3.5, "morse": 1.7, "position": 0.8, "cheap": 2.5})
    if kind == "cheap":
        return _free_running(draw, time_bandwidth)
    if kind == "data":
        band = draw.log_uniform(0.03, 0.3)
        data = from_scenes(draw, "pulse", time_bandwidth / 2, band)
        return replace(data, samples=_wandering(draw, data.samples, min(band * draw.log_uniform(0.03, 3), 0.1), 0.4))
    count = sample_count(time_bandwidth)
    if kind == "train":
        width = round(draw.log_uniform(4, 60 if draw.chance(0.8) else 500))
        samples = pulse_train(draw, edges(draw, width, width / 2), count, draw.pick([2, 3, 5]))
        return CleanSignal(samples, True, draw.pick([0, 0, min(10 / width, BAND)]))
    if kind == "morse":
        unit = draw.log_uniform(6, 60)
        times = sweeps.morse_times(draw, max(count, 14 * unit), unit)
        samples = channel.gate(int(times[-1, 1]) + 1, 1, times, unit * draw.uniform(0.04, 0.4)).astype(np.complex64)
        if draw.chance(0.6):
            samples = channel.faded(draw, samples, unit, draw.log_uniform(0.003, 0.1), draw.log_uniform(0.2, 2))
        return CleanSignal(samples, True, draw.uniform(1.5, 6) / unit)
    bits = draw.rng.integers(0, 2, max(count // 12, 56))
    chips = np.concatenate(
        [[1, 0, 1, 0, 0, 0, 0, 1, 0, 1, 0, 0, 0, 0, 0, 0], np.column_stack([bits, 1 - bits]).ravel()]
    )
    samples = np.convolve(np.repeat(chips, 6), np.hanning(draw.integer(3, 9)), "same").astype(np.complex64)
    return CleanSignal(in_packets(draw, samples, 700), True, draw.uniform(0.15, 0.4))


def _data(draw: Draw, levels: int, count: int) -> np.ndarray:
    """Random symbols, often after a preamble, and sometimes line-coded or mostly idle."""
    data = draw.rng.integers(0, levels, count + 1)
    if levels == 2 and draw.chance(0.12):
        data = np.column_stack([data, 1 - data]).ravel()[: count + 1]
    elif levels == 2 and count > 40 and draw.chance(0.15):
        data = (draw.rng.random(count + 1) < draw.uniform(0.15, 0.85)).astype(int)
    elif levels > 2 and count > 100 and draw.chance(0.3):
        data = draw.rng.choice(levels, count + 1, p=draw.rng.dirichlet(np.full(levels, 6)))
    if count > 300 and draw.chance(0.25):  # frames that repeat, wholly or in part
        frame = draw.integer(48, min(count // 3, 900))
        data = np.where(
            np.arange(count + 1) % frame < draw.uniform(0.1, 1.3) * frame, np.resize(data[:frame], count + 1), data
        )
    if draw.chance(0.35):
        preamble = int(count * draw.uniform(0.03, 0.8 if levels == 2 else 0.25))
        data[:preamble] = np.resize(draw.pick([[0, 1], [0, 1], [0, 0, 1, 1]]), preamble) * (levels - 1)
    if count > 40 and draw.chance(0.15):  # an idle tone, or a burst for the receiver to tune to
        first = draw.integer(0, count) * draw.chance(0.5)
        data[first : first + int(count * draw.uniform(0.03, 0.35))] = draw.integer(0, levels - 1)
    return data


def _on_air(
    draw: Draw, samples: np.ndarray, symbol_length: float, least_snr_db: float, mild: bool = False
) -> CleanSignal:
    """Through an ordinary channel, steadily or in packets. Dense constellations are only sent through ``mild`` ones."""
    if draw.chance(0.25):
        samples = channel.echoed(draw, samples, 1, draw.log_uniform(2, 12), draw.uniform(-28, -14 if mild else -4))
    if draw.chance(0.35):
        samples = channel.with_phase_noise(draw, samples, symbol_length, draw.log_uniform(1e-6, 2e-4 if mild else 2e-3))
    if draw.chance(0.2):
        doppler = min(draw.log_uniform(0.3, 8) / len(samples), 0.02 / symbol_length)
        samples = channel.faded(draw, samples, 1, doppler, draw.log_uniform(0.05, 0.4 if mild else 1.5))
    if draw.chance(PACKET_PROBABILITY):
        return CleanSignal(in_packets(draw, samples, (100 if mild else 30) * symbol_length), True, 0, least_snr_db)
    return CleanSignal(samples, draw.chance(0.35), 0, least_snr_db)


@cache
def _channel_filter(order: int, cutoff: float) -> tuple[np.ndarray, np.ndarray]:
    return scipy.signal.butter(order, 2 * cutoff)


def _fsk(
    draw: Draw, time_bandwidth: float, levels: int, index: float, least_symbols: int, **shaping: Any
) -> CleanSignal:
    """``index`` is the tones' spacing in symbol rates."""
    length = ((levels - 1) * index + 1.2) / (BAND if any(shaping.values()) else 0.3)
    count = sample_count(max(time_bandwidth / BAND, least_symbols * length), 1)
    tones = (_data(draw, levels, int(count / length)) - (levels - 1) / 2) * index / length
    if index > 1 and not any(shaping.values()) and draw.chance(0.3):
        samples = sweeps.hopped(draw, np.arange(count) / length, 1, tones, continuous=False)
    else:
        samples = digital.frequency_keyed(count, 1, 1 / length, tones, **shaping)
    if index > 2 and draw.chance(0.3):  # the tones fade apart
        samples = channel.echoed(draw, samples, 1, length / 4, draw.uniform(-15, -2))
    if index < 1 and draw.chance(0.35):  # a receiver's tight filter, which smears the symbols
        samples = scipy.signal.lfilter(*_channel_filter(draw.integer(2, 7), round(draw.uniform(0.1, 0.2), 2)), samples)
        samples = samples.astype(np.complex64)
    samples = _wandering(draw, samples, index / length * draw.log_uniform(0.01, 0.25) / (levels - 1), 0.25)
    return _on_air(draw, samples, length, 4 if levels == 2 else 7)


def fsk2(draw: Draw, time_bandwidth: float) -> CleanSignal:
    kind = draw.weighted({"gaussian": 3.5, "minimum": 1.2, "any": 4, "other": 1.3})
    if kind == "other":
        return from_scenes(draw, "fsk2", time_bandwidth, 0.35)
    if kind == "gaussian":
        index = 0.5 if draw.chance(0.65) else draw.uniform(0.28, 1.1)
        return _fsk(draw, time_bandwidth, 2, index, 60, bandwidth_time=draw.pick([0.3, 0.3, 0.4, 0.5, 0.5, 1]))
    if kind == "minimum":
        if draw.chance(0.3):
            return _fsk(draw, time_bandwidth, 2, draw.uniform(0.4, 1.5), 50, roll_off=draw.uniform(0.2, 1), root=False)
        return _fsk(draw, time_bandwidth, 2, 0.5, 50)
    index = draw.log_uniform(0.6, 10 if draw.chance(0.7) else 50)
    return _fsk(
        draw, time_bandwidth, 2, index, 16, bandwidth_time=draw.log_uniform(0.5, 3) if draw.chance(0.5) else None
    )


def fsk4(draw: Draw, time_bandwidth: float) -> CleanSignal:
    kind = draw.weighted({"mobile": 7, "any": 4, "other": 1})
    if kind == "other":
        return from_scenes(draw, "fsk4", max(time_bandwidth, 100), 0.35)
    if kind == "mobile" and draw.chance(0.6):
        roll_off = draw.pick([0.2, 0.2, draw.uniform(0.15, 1)])
        return _fsk(draw, time_bandwidth, 4, draw.uniform(0.13, 0.38), 70, roll_off=roll_off, root=draw.chance(0.6))
    if kind == "mobile":
        return _fsk(
            draw,
            time_bandwidth,
            4,
            draw.uniform(0.22, 0.5),
            70,
            bandwidth_time=draw.pick([0.3, 0.4, 0.5, 0.7, 1, None]),
        )
    index = draw.log_uniform(0.5, 3 if draw.chance(0.6) else 20)
    return _fsk(
        draw, time_bandwidth, 4, index, 24, bandwidth_time=draw.log_uniform(0.5, 3) if draw.chance(0.5) else None
    )


def mfsk(draw: Draw, time_bandwidth: float) -> CleanSignal:
    levels = draw.pick([8, 8, 8, 9, 16, 16, 32, 65, draw.integer(5, 12), draw.integer(5, 65)])
    index = draw.weighted({1.0: 5, draw.uniform(0.8, 1.6): 2, draw.uniform(1.6, 5): 1.5})
    length = (levels * index + 1) / BAND
    few = index > 1.6 or draw.chance(0.3)
    symbols = draw.log_uniform(6, 24) if few else min(max(time_bandwidth / BAND / length, draw.log_uniform(7, 30)), 400)
    count = sample_count(symbols * length, 1)
    data = draw.rng.integers(0, levels, int(count / length) + 1)
    data[:5] = draw.rng.permutation(levels)[:5]
    if levels in (9, 65) and len(data) > 14:  # a synchronising tone
        data[draw.rng.random(len(data)) < (0.5 if levels == 65 else 0.19)] = 0
    tones = (data - (levels - 1) / 2) * index / length
    samples = digital.frequency_keyed(count, 1, 1 / length, tones, draw.pick([None, None, 2, 1]))
    samples = samples[draw.integer(0, int(length)) :]
    if draw.chance(0.6):
        samples = channel.faded(draw, samples, length, draw.log_uniform(0.005, 0.4), draw.log_uniform(0.2, 3))
    return CleanSignal(samples, draw.chance(0.3), least_width=BAND * draw.uniform(0.6, 1.8) * draw.chance(0.3))


def _linear(
    draw: Draw, time_bandwidth: float, points: np.ndarray, least_snr_db: float, turn: float = 0.0
) -> CleanSignal:
    dense = len(points) > 4
    roll_off = draw.pick([0.2, 0.25, 0.35, 0.35, draw.uniform(0.05, 0.5), draw.uniform(0.2, 1)])
    rectangular = draw.chance(0.08 if dense else 0.2)
    length = draw.log_uniform(4, 24) if rectangular else (1 + roll_off) / draw.uniform(0.4, 0.48)
    count = sample_count(max(time_bandwidth / BAND, (80 if dense else 30) * length), 1)
    samples = digital.linear(draw, count, length, 1, points, None if rectangular else roll_off, turn, draw.chance(0.85))
    return _on_air(draw, samples, length, least_snr_db, dense)


def bpsk(draw: Draw, time_bandwidth: float) -> CleanSignal:
    kind = draw.weighted({"data": 6, "code": 3, "irregular": 1.5, "spread": 0.5, "other": 0.7})
    chip = round(draw.log_uniform(4, 24 if draw.chance(0.3) else 7))
    lobe = draw.uniform(0.45, 1.1) / chip
    main_lobe = (-lobe, lobe) if draw.chance(0.6) else None
    if kind == "irregular":
        count = int(26 * chip * draw.log_uniform(3, 30))
        samples = jittered(draw, "bpsk", count, 26 * chip, 0).render(0, count)[1]
        return CleanSignal(samples, draw.chance(0.5), band=main_lobe)
    if kind == "other":
        return from_scenes(draw, "bpsk", time_bandwidth, 0.25)
    if kind == "data":
        return _linear(draw, time_bandwidth, digital.psk_points(2), 4)
    if kind == "spread":
        chips = np.outer(draw.rng.choice([-1, 1], int(time_bandwidth / 22) + 4), DSSS_CODE).ravel()
        shaped = np.convolve(np.repeat(chips, 5), np.hanning(draw.integer(3, 9)), "same")
        return _on_air(draw, shaped.astype(np.complex64), 5, 4)
    code = (
        BARKER[draw.pick([7, 11, 13, 13, 13])] if draw.chance(0.8) else draw.rng.choice([-1, 1], draw.integer(15, 127))
    )
    coded = np.repeat(np.asarray(code, np.complex64), chip)
    coded *= edges(draw, len(coded), 4)
    return CleanSignal(
        coded if draw.chance(0.15) else pulse_train(draw, coded, time_bandwidth / BAND), True, band=main_lobe
    )


def qpsk(draw: Draw, time_bandwidth: float) -> CleanSignal:
    return _linear(draw, time_bandwidth, digital.psk_points(4), 7, 1 / 8 if draw.chance(0.3) else 0)


def psk8(draw: Draw, time_bandwidth: float) -> CleanSignal:
    return _linear(draw, time_bandwidth, digital.psk_points(8), 8, 3 / 16 if draw.chance(0.1) else 0)


def qam(draw: Draw, time_bandwidth: float) -> CleanSignal:
    if draw.chance(0.3):
        return _linear(draw, time_bandwidth, digital.apsk_points(draw.pick([16, 32])), 8)
    return _linear(draw, time_bandwidth, digital.qam_points(draw.pick([16, 16, 16, 32, 64, 64, 128, 256])), 8)
