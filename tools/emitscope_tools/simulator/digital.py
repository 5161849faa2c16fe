"""Digital transmitters at baseband: ``count`` complex64 samples at ``rate_hz``, of power about 1."""

import numpy as np
import scipy.fft

from emitscope_tools.simulator.analogue import frequency_modulated
from emitscope_tools.simulator.draws import Draw
from emitscope_tools.simulator.waveforms import phasor

APSK_RINGS = {16: ((4, 1.0), (12, 2.85)), 32: ((4, 1.0), (12, 2.84), (16, 5.27))}
"""Each ring's points and radius, as in DVB-S2."""
BLOCK_SUBCARRIERS, SLOT_SYMBOLS = 12, 14
"""A cellular resource block."""


def psk_points(order: int) -> np.ndarray:
    return phasor(np.arange(order) / order)


def qam_points(order: int) -> np.ndarray:
    """A square, or a cross for 32 and 128 points."""
    side = {32: 6, 128: 12}.get(order, round(order**0.5))
    axis = 2.0 * np.arange(side) - (side - 1)
    points = (axis[:, None] + 1j * axis).ravel()
    return _unit_power(points[np.argsort(np.minimum(abs(points.real), abs(points.imag)))[:order]])


def apsk_points(order: int) -> np.ndarray:
    rings = [radius * phasor((np.arange(count) + 0.5) / count) for count, radius in APSK_RINGS[order]]
    return _unit_power(np.concatenate(rings))


def linear(
    draw: Draw,
    count: int,
    rate_hz: float,
    symbol_rate_hz: float,
    points: np.ndarray,
    roll_off: float | None,
    turn: float = 0.0,
    root: bool = True,
) -> np.ndarray:
    """Random ``points`` in root-raised-cosine pulses, or rectangular ones. Each is turned by ``turn`` cycles more.

    Without ``root`` the transmitter does all the filtering, and sends raised-cosine pulses.
    """
    symbol_count = max(round(count * symbol_rate_hz / rate_hz), 2)
    symbols = draw.rng.choice(points, symbol_count) * phasor(turn * np.arange(symbol_count))
    reach = count // 2 if roll_off is None else min(int(symbol_count * (1 + roll_off) / 2) + 1, count // 2)
    bins = np.arange(1 - reach, reach)
    in_symbol_rates = (bins / symbol_count).astype("f4")
    if roll_off is None:
        response = np.sinc(in_symbol_rates)
    else:
        response = np.sin(np.pi / 2 * np.clip(((1 + roll_off) / 2 - np.abs(in_symbol_rates)) / roll_off, 0, 1))
        response = response if root else response**2
    spectrum = np.zeros(count, np.complex64)
    spectrum[bins] = scipy.fft.fft(symbols)[bins % symbol_count] * response * phasor(in_symbol_rates * draw.uniform())
    return scipy.fft.ifft(spectrum) * np.float32(count / symbol_count)


def frequency_keyed(
    count: int,
    rate_hz: float,
    symbol_rate_hz: float,
    tones_hz: np.ndarray,
    bandwidth_time: float | None = None,
    roll_off: float | None = None,
    root: bool = True,
) -> np.ndarray:
    """One of ``tones_hz`` a symbol, repeated if too few, in continuous phase.

    The frequency steps sharply, or through a Gaussian filter of that ``bandwidth_time``, or in root-raised-cosine
    pulses of that ``roll_off``, or without ``root`` in raised-cosine ones.
    """
    frequency_hz = tones_hz.astype("f4")[(np.arange(count) * (symbol_rate_hz / rate_hz)).astype(int) % len(tones_hz)]
    if bandwidth_time or roll_off:
        in_symbol_rates = scipy.fft.rfftfreq(count, symbol_rate_hz / rate_hz).astype("f4")
        if roll_off:
            response = np.sin(np.pi / 2 * np.clip(((1 + roll_off) / 2 - in_symbol_rates) / roll_off, 0, 1))
            response = (response if root else response**2) / np.sinc(np.minimum(in_symbol_rates, 0.8))
        else:
            response = np.exp(-np.minimum(np.log(2) / 2 * (in_symbol_rates / bandwidth_time) ** 2, 30)).astype("f4")
        frequency_hz = scipy.fft.irfft(scipy.fft.rfft(frequency_hz) * response, count)
    return frequency_modulated(frequency_hz, rate_hz)


def ofdm(count: int, rate_hz: float, spacing_hz: float, grid: np.ndarray, prefix_fraction: float) -> np.ndarray:
    """``grid`` is (symbols, subcarriers), and is repeated if too short. A full grid of unit points has power 1."""
    size, subcarriers = round(rate_hz / spacing_hz), grid.shape[1]
    spectrum = np.zeros((len(grid), size), np.complex64)
    spectrum[:, np.arange(subcarriers) - subcarriers // 2] = grid * np.float32(size / subcarriers**0.5)
    bodies = scipy.fft.ifft(spectrum, overwrite_x=True)
    return np.resize(np.hstack([bodies[:, size - round(prefix_fraction * size) :], bodies]), count)


def full_grid(draw: Draw, symbols: int, subcarriers: int, pilot_step: int = 0) -> np.ndarray:
    """Data on every subcarrier, but for boosted pilots that move along by a quarter of their step."""
    grid = draw.rng.choice(qam_points(draw.pick([4, 4, 16, 64])), (symbols, subcarriers))
    if pilot_step:
        pilots = draw.rng.choice([-4 / 3, 4 / 3], subcarriers)
        for first in range(4):
            places = slice(first * pilot_step // 4, None, pilot_step)
            grid[first::4, places] = pilots[places]
    return grid


def packet_grid(draw: Draw, symbols: int, subcarriers: int) -> np.ndarray:
    """As Wi-Fi's: a short and a long training field, then data about an empty centre."""
    grid = full_grid(draw, symbols, subcarriers)
    grid[:2] = 2 * draw.rng.choice(psk_points(4), subcarriers) * ((np.arange(subcarriers) - subcarriers // 2) % 4 == 0)
    grid[2:4] = draw.rng.choice(psk_points(2), subcarriers)
    grid[:, subcarriers // 2] = 0
    return grid


def cell_grid(draw: Draw, symbols: int, subcarriers: int, load: float) -> np.ndarray:
    """As an LTE or NR downlink: reference signals always, and data in the fraction ``load`` of the resource blocks."""
    symbol = np.arange(symbols) + draw.integer(0, 10 * SLOT_SYMBOLS)
    slot, within = symbol // SLOT_SYMBOLS - symbol[0] // SLOT_SYMBOLS, symbol % SLOT_SYMBOLS
    subcarrier = np.arange(subcarriers)
    group = subcarrier // (BLOCK_SUBCARRIERS * draw.pick([1, 2, 4, 8]))
    level = (draw.rng.random((slot[-1] + 1, group[-1] + 1)) < load)[slot][:, group].astype("f4")
    level[within == 0] = draw.rng.random(subcarriers // 4 + 1)[subcarrier // 4] < 0.15 + load
    step = draw.pick([3, 6])
    for place, offset in ((0, 0), (4, 3), (7, 0), (11, 3)):
        level[within == place, offset::step] = 1.2
    level[np.isin(symbol % (5 * SLOT_SYMBOLS), (5, 6)), max(subcarriers // 2 - 31, 0) : subcarriers // 2 + 31] = 1
    return full_grid(draw, symbols, subcarriers) * level


def _unit_power(points: np.ndarray) -> np.ndarray:
    return (points / np.sqrt(np.mean(np.abs(points) ** 2))).astype(np.complex64)
