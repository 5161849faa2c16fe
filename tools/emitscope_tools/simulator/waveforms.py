"""Modulations at baseband, each a function of time, so that any stretch can be rendered alone."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import scipy.fft
from numpy.typing import ArrayLike

from emitscope.dsp.matched import BARKER as BARKER
from emitscope.dsp.periodicity import phasor as phasor

OfTime = Callable[[np.ndarray], np.ndarray]
OVERSAMPLING = 16
"""Table entries per symbol of a shaped waveform."""


@dataclass(frozen=True)
class Waveform:
    """``envelope(t) * exp(2j*pi*cycles(t))``, of mean power 1. Tables of symbols repeat."""

    label: str
    low: float
    high: float
    """The extremes of the instantaneous frequency, widened to the modulation's main lobe."""
    cycles: OfTime | None = None
    envelope: OfTime | None = None
    frequency: OfTime | None = None
    """Given where a short stretch may cover only part of the band."""
    line_width: float = 0.0
    """The band that it fills at any one moment."""
    params: dict[str, float] = field(default_factory=dict)
    """Of ``period``, ``sweep``, ``symbol_rate`` and ``depth``, those that apply."""


def held(table: np.ndarray, step: float) -> OfTime:
    """Each entry lasts ``step`` samples."""
    return lambda t: table[_entry(t / step, len(table))[1]]


def interpolated(table: np.ndarray, step: float) -> OfTime:
    slopes = np.roll(table, -1) - table

    def at(t: np.ndarray) -> np.ndarray:
        _, index, fraction = _entry(t / step, len(table))
        return table[index] + slopes[index] * fraction.astype(table.real.dtype)

    return at


def integrated(frequencies: np.ndarray, step: float) -> OfTime:
    """The continuous phase, in cycles, of frequencies that last ``step`` samples each."""
    advances = frequencies * step
    ends = np.cumsum(advances)
    starts = ends - advances

    def at(t: np.ndarray) -> np.ndarray:
        laps, index, fraction = _entry(t / step, len(frequencies))
        return laps * ends[-1] + starts[index] + advances[index] * fraction

    return at


def carrier() -> Waveform:
    return Waveform("cw", 0.0, 0.0)


def tone_am(depth: float, period: float) -> Waveform:
    scale = (1 + depth**2 / 2) ** -0.5

    def envelope(t: np.ndarray) -> np.ndarray:
        return scale * (1 + depth * phasor(t / period).real)

    return Waveform("am", -1 / period, 1 / period, envelope=envelope, params={"depth": depth, "period": period})


def message_am(message: np.ndarray, bandwidth: float, depth: float) -> Waveform:
    """``message`` peaks at 1 and has `OVERSAMPLING` entries per cycle of its highest frequency."""
    envelope = interpolated(_unit_power(1 + depth * message), 1 / (OVERSAMPLING * bandwidth))
    return Waveform("am", -bandwidth, bandwidth, envelope=envelope, params={"depth": depth})


def message_fm(message: np.ndarray, bandwidth: float, deviation: float) -> Waveform:
    cycles = integrated(deviation * message.astype(float), 1 / (OVERSAMPLING * bandwidth))
    low, high = deviation * message.min() - bandwidth / 2, deviation * message.max() + bandwidth / 2
    return Waveform("fm", low, high, cycles, line_width=min(high - low, (deviation * bandwidth) ** 0.5 * 4))


def sweep(label: str, span: float, period: float, exponent: float = 1.0) -> Waveform:
    """A sawtooth (``lfm``), triangle (``fm_tri``), sine (``fm_sin``) or, for ``unknown``, a power law.

    A negative span sweeps down first.
    """

    def shape(u: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Frequency, from -1/2 to 1/2, and its integral, at the fraction ``u`` of a period."""
        if label == "fm_sin":
            turn = phasor(u)
            return -turn.real / 2, -turn.imag.astype(float) / (4 * np.pi)
        if label == "fm_tri":
            from_top = u - 0.5
            return 0.5 - 2 * np.abs(from_top), from_top * (0.5 - np.abs(from_top))
        rise = u if exponent == 1 else u**exponent
        return rise - 0.5, u * (rise / (exponent + 1) - 0.5)

    cycles_a_period = float(shape(np.ones(1))[1][0])

    def cycles(t: np.ndarray) -> np.ndarray:
        periods = t / period
        laps = np.floor(periods)
        return span * period * (shape(periods - laps)[1] + laps * cycles_a_period)

    half = max(abs(span) / 2, 1 / period)
    return Waveform(
        label,
        -half,
        half,
        cycles,
        frequency=lambda t: span * shape(t / period % 1)[0],
        line_width=min(2 * half, (abs(span) / period) ** 0.5),
        params={"sweep": abs(span), "period": period},
    )


def shifted_chirps(shifts: np.ndarray, span: float, period: float) -> Waveform:
    """Sweeps that each start at their own fraction of the band and wrap round, as LoRa's do."""
    base = sweep("lfm", span, period)
    base_cycles, offset = base.cycles, held(shifts * period, period)
    assert base_cycles is not None

    def cycles(t: np.ndarray) -> np.ndarray:
        start = offset(t)
        return base_cycles(t + start) - base_cycles(start)

    return Waveform("lfm", base.low, base.high, cycles, line_width=base.line_width, params=base.params)


def crossed_chirps(span: float, period: float) -> Waveform:
    """An up-sweep and a down-sweep at once."""
    base = sweep("lfm", span, period)
    cycles = base.cycles
    assert cycles is not None
    return Waveform(
        "unknown",
        base.low,
        base.high,
        envelope=lambda t: 2**0.5 * phasor(cycles(t)).real,
        line_width=base.line_width,
    )


def frequency_keyed(
    label: str, tones: np.ndarray, symbol_length: float, *, continuous: bool = True, smoothing: float = 0.0
) -> Waveform:
    """One of ``tones`` a symbol. ``smoothing`` is a Gaussian filter's deviation, in symbols."""
    if smoothing:
        stepped = np.repeat(tones, OVERSAMPLING)
        response = np.exp(-2 * (np.pi * smoothing * OVERSAMPLING * scipy.fft.rfftfreq(len(stepped))) ** 2)
        cycles = integrated(scipy.fft.irfft(scipy.fft.rfft(stepped) * response), symbol_length / OVERSAMPLING)
    elif continuous:
        cycles = integrated(tones, symbol_length)
    else:
        tone_at = held(tones, symbol_length)

        def cycles(t: np.ndarray) -> np.ndarray:
            return tone_at(t) * t

    # Closely spaced, continuous tones share one lobe: 1.5 symbol rates in all for MSK.
    lobe = np.clip(np.ptp(tones) * symbol_length, 1, 2) / symbol_length if continuous else 2 / symbol_length
    return Waveform(
        label,
        tones.min() - lobe / 2,
        tones.max() + lobe / 2,
        cycles,
        frequency=held(tones, symbol_length) if label == "hop" else None,
        line_width=1 / symbol_length,
        params={"symbol_rate": 1 / symbol_length},
    )


def phase_keyed(label: str, symbols: ArrayLike, symbol_length: float, roll_off: float | None = None) -> Waveform:
    """Rectangular symbols, or root-raised-cosine ones with that ``roll_off``."""
    table, rate = _unit_power(np.asarray(symbols, np.complex64)), 1 / symbol_length
    if roll_off is None:
        envelope, half = held(table, symbol_length), rate
    else:
        in_symbol_rates = np.abs(scipy.fft.fftfreq(len(table) * OVERSAMPLING, 1 / OVERSAMPLING)).astype(np.float32)
        response = np.sin(np.pi / 2 * np.clip(((1 + roll_off) / 2 - in_symbol_rates) / roll_off, 0, 1))
        shaped = scipy.fft.ifft(np.tile(scipy.fft.fft(table), OVERSAMPLING) * response)
        envelope, half = interpolated(_unit_power(shaped), symbol_length / OVERSAMPLING), rate * (1 + roll_off) / 2
    return Waveform(label, -half, half, envelope=envelope, line_width=rate, params={"symbol_rate": rate})


def ofdm(symbols: np.ndarray, width: float, prefix_fraction: float) -> Waveform:
    """``symbols`` is (symbols in time, subcarriers)."""
    subcarriers = symbols.shape[1]
    size = scipy.fft.next_fast_len(8 * subcarriers)
    spectrum = np.zeros((len(symbols), size), np.complex64)
    spectrum[:, np.arange(subcarriers) - subcarriers // 2] = symbols
    bodies = scipy.fft.ifft(spectrum)
    table = np.hstack([bodies[:, size - round(prefix_fraction * size) :], bodies]).ravel()
    return tabulated("ofdm", table, subcarriers / width / size, width)


def tabulated(label: str, table: np.ndarray, step: float, width: float) -> Waveform:
    """Any complex envelope of that bandwidth, its entries ``step`` samples apart."""
    return Waveform(label, -width / 2, width / 2, envelope=interpolated(_unit_power(table), step), line_width=width)


def _entry(position: np.ndarray, length: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Whole laps of a table, the index within it, and the fraction past that entry."""
    whole = np.floor(position)
    laps = np.floor(whole / length)
    return laps, (whole - laps * length).astype(np.intp), position - whole


def _unit_power(table: np.ndarray) -> np.ndarray:
    return (table / np.sqrt(np.mean(np.abs(table) ** 2))).astype(np.complex64 if table.dtype.kind == "c" else "f4")
