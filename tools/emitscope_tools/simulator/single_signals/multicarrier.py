"""OFDM: packets, broadcasts, cells and modems."""

from dataclasses import replace

import numpy as np

from emitscope_tools.simulator import channel, digital
from emitscope_tools.simulator.draws import Draw
from emitscope_tools.simulator.single_signals.clean import CleanSignal, sample_count


def ofdm(draw: Draw, time_bandwidth: float) -> CleanSignal:
    kind = draw.weighted({"packets": 2.5, "broadcast": 2.5, "cell": 4.5, "modem": 0.8, "brief": 1.5})
    if kind == "brief":
        return _brief_ofdm(draw)
    if kind == "packets":
        subcarriers, prefix = draw.pick([53, 53, 53, 57, 117, 245, 27]), draw.pick([1 / 4, 1 / 4, 1 / 8, 1 / 16])
    elif kind == "modem":
        subcarriers, prefix = draw.integer(12, 50), draw.uniform(0.1, 0.4)
    else:
        most = min(max(time_bandwidth / draw.pick([1.2, 3, 6]), 80), 3300)
        subcarriers = round(draw.log_uniform(max(most / 25, 40), most))
        prefix = 0.0703 if kind == "cell" else draw.pick([1 / 4, 1 / 4, 1 / 4, 1 / 8, 1 / 8, 1 / 14, 1 / 16, 1 / 32])
    # Any shorter, the prefix's correlation would be under the chance level, and a full grid would be noise.
    time_bandwidth = max(
        time_bandwidth, 1.3 * subcarriers, min(draw.uniform(8, 30) / prefix**2, 12_000) * (kind != "packets"), 300
    )
    size = sample_count(subcarriers, 0.5)
    count = sample_count(time_bandwidth, subcarriers / size)
    symbols = int(count / (size * (1 + prefix))) + 3
    whole = False
    if kind == "packets":
        lengths = draw.rng.integers(6, max(min(symbols, draw.pick([12, 40, 400])), 7), symbols // 6 + 1)
        lengths = lengths[: max(int(np.searchsorted(np.cumsum(lengths), symbols)), 1)][:24]
        parts = []
        for length in lengths:
            gain = np.complex64(draw.amplitude(-12 * draw.chance(0.3), 0))
            parts += [
                gain * digital.packet_grid(draw, length, subcarriers),
                np.zeros((draw.integer(1, 10), subcarriers)),
            ]
        grid, whole = np.concatenate(parts[:-1]), True
        count = len(grid) * (size + round(prefix * size))
    elif kind == "cell":
        grid = digital.cell_grid(draw, symbols, subcarriers, draw.pick([0, 0.03, 0.1, 0.3, 0.6, 0.9, 1, 1]))
        if symbols > 8 and draw.chance(0.2):  # the uplink's turn
            grid[(np.arange(symbols) / draw.uniform(4, symbols) % 1) > draw.uniform(0.4, 0.8)] = 0
        if not grid[1 : symbols - 3].any():
            grid[1, ::6] = draw.rng.choice(digital.psk_points(4), len(grid[1, ::6]))
    else:
        grid = digital.full_grid(draw, symbols, subcarriers, draw.pick([0, 0, 12]))
    samples = digital.ofdm(count + size, size, 1, grid, prefix)[0 if whole else draw.integer(0, size) :][:count]
    if kind == "cell" and draw.chance(0.25):  # the next cell, on the same channel
        grid = digital.cell_grid(draw, symbols, subcarriers, draw.pick([0, 0.1, 0.5, 1]))
        samples += np.complex64(draw.amplitude(-15, 0)) * digital.ofdm(count, size, 1, grid, prefix)
    clean, half = CleanSignal(_dispersed(draw, samples, prefix * size), whole), subcarriers / size / 2
    if kind == "cell" and draw.chance(0.6):  # the whole cell, however few blocks are on, or only its edge
        return replace(clean, band=(-half, half * (draw.uniform(-0.3, 0.8) if draw.chance(0.25) else 1)))
    return clean


def _brief_ofdm(draw: Draw) -> CleanSignal:
    """A burst of one to four symbols."""
    subcarriers, symbols = round(draw.log_uniform(48, 3300)), draw.pick([1, 1, 2, 3, 4])
    size, prefix = sample_count(subcarriers, 0.5), draw.pick([0.0703, 0.0703, 1 / 8, 1 / 4])
    count = symbols * (size + round(prefix * size))
    samples = digital.ofdm(count, size, 1, digital.full_grid(draw, symbols, subcarriers), prefix)
    return CleanSignal(_dispersed(draw, samples, prefix * size), whole=True)


def _dispersed(draw: Draw, samples: np.ndarray, prefix_length: float) -> np.ndarray:
    """Often through echoes, which may be many and strong enough to cut deep notches."""
    for _ in range(draw.pick([0, 0, 0, 1, 1, 2, 3])):
        samples = channel.echoed(draw, samples, 1, draw.log_uniform(2, max(prefix_length, 3)), draw.uniform(-10, 4))
    return samples
