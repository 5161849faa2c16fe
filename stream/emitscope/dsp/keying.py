"""When a signal is on, read from the power of its own band."""

import math

import numpy as np

from emitscope_engines.compiled import compiled_brief

SWITCH_NATS = 7.0
"""The evidence that turning on, or off, must have. Noise gives it for both about once in a million samples."""
OFF_RATIO = 200.0
"""Whatever is 23 dB under a signal's level is its leakage or its filter's ringing."""
RANDOM_DIP_SAMPLES, LONE_DIP_RATIO = 8, 40
"""A noise-like envelope dips by chance for up to this many independent samples. Keying has such gaps close together."""
STEADY_SNR, STEADY_SCATTER, STEADY_DIP_WEIGHT = 12.0, 0.3, 2.0
"""An envelope 11 dB over the noise, whose power has no more than that σ while on, seldom dips by chance. A dip in it
counts that many times as much as one in noise."""
LINE_SAMPLES = 128
"""Independent ones. A band with more may hold data, whose changes of phase or tone dip too."""
LEAST_KEYING_SNR = 1.0
"""While on, over the noise in the band. Below this there is nothing to read."""
CLEAR_EXCESS_FRACTION = 0.3
"""Of the power over the noise. If the blocks that stand clear hold more, they are the signal."""
CLEAR_BLOCK_RATIO = 10
"""Noise alone hardly ever makes a block this many times its mean."""
ON_LEVEL_RATIO = 3
"""A power within this ratio of the level while on counts as on."""


def on_times(powers: np.ndarray, noise: float, fill: float, mean_power: float = math.inf) -> np.ndarray | None:
    """``(count, 2)`` fractional indices at which it turns on and off; None where it is too faint to tell.

    ``fill`` is the fraction of the samples that are independent. ``mean_power``, if known from elsewhere, keeps a
    stronger burst that passes over from setting the level.
    """
    level = _on_level(powers, max(round(2 / fill), 1), noise)
    if level < (1 + LEAST_KEYING_SNR) * noise:
        return None
    off = max(noise, min(level / OFF_RATIO, mean_power / 20))
    line = len(powers) * fill < LINE_SAMPLES and level > STEADY_SNR * noise
    dip_weight = STEADY_DIP_WEIGHT if line and _is_steady_while_on(powers, level, noise) else 1.0
    edges = _likeliest_edges(powers, off, min(level, OFF_RATIO * off), SWITCH_NATS / fill, dip_weight)
    if not len(edges):
        return None
    if len(edges) == 1:
        return _half_amplitude_edges(powers, edges, off)
    lengths, gaps = edges[:, 1] - edges[:, 0], edges[1:, 0] - edges[:-1, 1]
    kept = np.flatnonzero((gaps > RANDOM_DIP_SAMPLES / fill) | (LONE_DIP_RATIO * gaps > lengths[1:] + lengths[:-1]))
    if len(kept) < len(gaps):
        edges = np.column_stack([edges[np.append(0, kept + 1), 0], edges[np.append(kept, -1), 1]])
    return _half_amplitude_edges(powers, edges, off)


def time_on_within(bursts: np.ndarray, times: np.ndarray) -> np.ndarray:
    """For each of ``times``. Both are ``(count, 2)`` starts and stops."""
    return _time_on_within(np.ascontiguousarray(bursts, float), np.ascontiguousarray(times, float))


def total_time_on_within(bursts: np.ndarray, times: np.ndarray, margin: float = 0.0) -> float:
    """In all of ``times`` together, each widened by that much at both ends."""
    return _total_time_on_within(np.ascontiguousarray(bursts, float), np.ascontiguousarray(times, float), float(margin))


def total_time(bursts: np.ndarray) -> float:
    return _total_time(np.ascontiguousarray(bursts, float))


def mean_while_on(powers: np.ndarray, bursts: np.ndarray) -> tuple[float, float]:
    """The mean and the median."""
    on = _gathered(powers, bursts)
    sample = on[:: len(on) // 512 + 1]
    return float(on.mean()), float(np.partition(sample, len(sample) // 2)[len(sample) // 2])


@compiled_brief
def _total_time(bursts: np.ndarray) -> float:
    total = 0.0
    for index in range(len(bursts)):
        total += bursts[index, 1] - bursts[index, 0]
    return total


@compiled_brief
def _time_on_within(bursts: np.ndarray, times: np.ndarray) -> np.ndarray:
    before, found = np.zeros(len(bursts)), np.zeros(len(times))
    for index in range(1, len(bursts)):
        before[index] = before[index - 1] + bursts[index - 1, 1] - bursts[index - 1, 0]
    for index in range(len(times)):
        (first, start), (last, stop) = _reached(bursts, times[index, 0]), _reached(bursts, times[index, 1])
        if first == last:  # a time within one gap must give exactly 0, which the running sums would not
            found[index] = stop - start
        else:
            found[index] = before[last] + stop - bursts[last, 0] - (before[first] + start - bursts[first, 0])
    return found


@compiled_brief
def _reached(bursts: np.ndarray, time: float) -> tuple[int, float]:
    """The last burst that has begun by then, or else the first; and the nearest time in it."""
    last, later = 0, len(bursts)
    while later - last > 1:
        middle = (last + later) // 2
        last, later = (middle, later) if bursts[middle, 0] <= time else (last, middle)
    return last, max(min(time, bursts[last, 1]), bursts[last, 0])


@compiled_brief
def _total_time_on_within(bursts: np.ndarray, times: np.ndarray, margin: float) -> float:
    widened, total = np.empty_like(times), 0.0
    for index in range(len(times)):
        widened[index, 0], widened[index, 1] = times[index, 0] - margin, times[index, 1] + margin
    for time in _time_on_within(bursts, widened):
        total += time
    return total


@compiled_brief
def _gathered(powers: np.ndarray, bursts: np.ndarray) -> np.ndarray:
    on, count = np.empty(len(powers) + len(bursts), np.float32), 0
    for start, stop in bursts:
        first = min(int(start + 0.5), len(powers) - 1)
        for at in range(first, max(min(int(stop + 0.5), len(powers)), first + 1)):
            on[count] = powers[at]
            count += 1
    return on[:count]


@compiled_brief
def _on_level(powers: np.ndarray, block: int, noise: float) -> float:
    """The mean power of the blocks that stand clear of the noise, or of all if that is most of the excess."""
    total = clear = 0.0
    blocks, count = max(len(powers) // block, 1), 0
    for first in range(blocks):
        mean = 0.0
        for at in range(np.uint64(first * block), np.uint64(min((first + 1) * block, len(powers)))):
            mean += powers[at]
        mean /= min(block, len(powers))
        total += mean
        if mean > CLEAR_BLOCK_RATIO * noise:
            clear, count = clear + mean, count + 1
    sparse = count and clear > CLEAR_EXCESS_FRACTION * (total - blocks * noise)
    return clear / count if sparse else max(total / blocks, 1.0001 * noise + 3 * (total / blocks - noise))


@compiled_brief
def _is_steady_while_on(powers: np.ndarray, level: float, noise: float) -> bool:
    total = squares = count = 0.0
    for power in powers:
        if power > level / ON_LEVEL_RATIO:
            total, squares, count = total + power, squares + power * power, count + 1
    mean = total / max(count, 1)
    return count > RANDOM_DIP_SAMPLES and squares / count - mean**2 - 2 * mean * noise < (STEADY_SCATTER * mean) ** 2


@compiled_brief
def _likeliest_edges(powers: np.ndarray, off: float, on: float, penalty: float, dip_weight: float) -> np.ndarray:
    """The Viterbi path between two exponential distributions. Only the difference of the two scores is kept."""
    slope, offset, count = 1 / off - 1 / on, np.log(on / off), len(powers)
    states, lead = np.empty(count, np.int8), 0.0
    for at in range(count):
        # One impulse of noise is no burst.
        evidence = slope * powers[at] - offset
        lead += min(evidence, dip_weight * evidence, 0.7 * penalty + offset)
        states[at] = 1 if lead > penalty else -1 if lead < -penalty else 0
        lead = min(max(lead, -penalty), penalty)
    edges, found, state = np.empty(count + 2), 0, 1 if lead > 0 else -1
    if state > 0:
        edges[0], found = count, 1
    for at in range(count - 1, -1, -1):
        if states[at] == -state:
            edges[found], state = at + 1, -state
            found += 1
    if state > 0:
        edges[found] = 0
        found += 1
    return edges[:found][::-1].copy().reshape(-1, 2)


@compiled_brief
def _half_amplitude_edges(powers: np.ndarray, bursts: np.ndarray, off: float) -> np.ndarray:
    """A filter spreads an edge evenly about the point at which the amplitude is half."""
    for burst in bursts:
        first, stop = int(burst[0]), int(burst[1])
        total = weight = 0.0
        for at in range(first, stop):
            total, weight = total + powers[at] * min(powers[at], 1e4 * off), weight + min(powers[at], 1e4 * off)
        half = off + (total / weight - off) / 4
        reach = min((stop - first) // 2, 4)
        for side in range(2):
            at, way = (first, 1) if side == 0 else (stop - 1, -1)
            if 0 < at < len(powers) - 1:
                for _ in range(reach):
                    at += way * (powers[at] < half)
                inner, outer = np.sqrt(powers[at]), np.sqrt(powers[at - way])
                fraction = min(max((inner - np.sqrt(half)) / max(inner - outer, 1e-30), 0.0), 1.0)
                burst[side] = at + 0.5 - way * fraction
        burst[1] = max(burst[1], burst[0] + 0.5)
    return bursts
