"""A modulation's parameters. What does not stand clear of the noise is left out."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.fft

from emitscope.dsp.arrays import power, sliding_windows
from emitscope.dsp.periodicity import (
    LINE_HEIGHT,
    autocorrelation,
    clearest_line,
    phasors,
    repeat_period,
    smoothed,
    turned,
)

Parameters = dict[str, Any]
MOST_TONES = 128


def modulation_parameters(label: str, samples: np.ndarray, fill: float, noise_density: float) -> dict[str, Any]:
    scale = float(power(samples).mean())
    if label not in _MEASURES or len(samples) < 24 or not scale > 0:
        return {}
    found = _MEASURES[label](samples / np.float32(scale**0.5), fill, noise_density / scale)
    return {name: value if name == "tones" else float(value) for name, value in found.items() if value is not None}


# Each measure takes samples of unit power, the box's width in cycles per sample, and the noise's density.


def _line(samples: np.ndarray, width: float, noise: float) -> Parameters:
    return {"carrier": clearest_line(samples, -0.5, 0.5)}


def _amplitude(samples: np.ndarray, width: float, noise: float) -> Parameters:
    carrier = clearest_line(samples, -0.5, 0.5)
    if carrier is None:
        return {}
    centred = turned(samples, -carrier)
    line = centred.mean()
    envelope = (
        (centred / line).real - 1 if abs(line) ** 2 > 0.4 * (1 - noise) else abs(samples) / abs(samples).mean() - 1
    )
    tone = clearest_line(envelope, 1.5 / len(samples), 0.45)
    swing = 2 * abs(turned(envelope, -tone).mean()) if tone else 0.0
    if tone and swing**2 / 2 > 0.6 * (envelope.var() - noise / 2 / abs(line) ** 2):
        return {"carrier": carrier, "depth": min(swing, 1.0), "period": 1 / tone}
    if noise < 0.01:
        lowest, highest = np.quantile(abs(samples), [0.005, 0.995])
        return {"carrier": carrier, "depth": (highest - lowest) / (highest + lowest)}
    return {}


def _sweep(shape_spread: float) -> Callable[[np.ndarray, float, float], Parameters]:
    """``shape_spread`` is the deviation of a sweep of unit span."""

    def measure(samples: np.ndarray, width: float, noise: float) -> Parameters:
        _, spread = _spread(samples, width, noise)
        span = spread and spread / shape_spread
        agrees = span and 0.3 * width < span < 1.5 * width
        return {
            "period": repeat_period(samples),
            **({"sweep": span} if agrees else {}),
        }

    return measure


def _message_fm(samples: np.ndarray, width: float, noise: float) -> Parameters:
    if noise > 0.05:
        return {}
    lowest, highest = np.quantile(_frequency(samples, 2), [0.005, 0.995])
    return {"sweep": float(highest - lowest)}


def _phases(count: int) -> Callable[[np.ndarray, float, float], Parameters]:
    def measure(samples: np.ndarray, width: float, noise: float) -> Parameters:
        raised = (samples / (abs(samples) + 1e-9)) ** count * abs(samples)
        reach = min(count * width / 12, 0.5)
        carrier = clearest_line(raised, -reach, reach)
        if carrier is None and len(samples) < 400:  # too short to show a line above its own sidelobes
            carrier = (int(abs(scipy.fft.fft(raised, 4096)).argmax()) / 4096 + 0.5) % 1 - 0.5
        # The envelope dips, and the phase jumps, only between symbols.
        rate = None
        for series in (np.diff(samples), samples) if len(samples) * width > 60 else ():
            rate = rate or clearest_line(power(series), width / 12, 0.49, fundamental=0.15)
        return {"carrier": carrier and carrier / count, "symbol_rate": rate or _rate_of_flips(samples, carrier, count)}

    return measure


def _tones(count: int | None) -> Callable[[np.ndarray, float, float], Parameters]:
    """``count`` is what the label says. Tones that lie well apart are counted instead."""

    def measure(samples: np.ndarray, width: float, noise: float) -> Parameters:
        rate = _keying_rate(samples)
        if rate is None or noise * rate > 0.08:
            return {"symbol_rate": rate}
        visited = _symbol_frequencies(samples, rate)
        tones = _separate_tones(visited, rate) or (count and _levels(visited, count))
        # A preamble can give a line at a fraction of the rate, whose symbols then show no tones.
        return {"symbol_rate": rate, "tones": tones} if tones else {}

    return measure


def _multicarrier(samples: np.ndarray, width: float, noise: float) -> Parameters:
    if not (lag := prefix_lag(samples, width)):
        return {}
    return {"symbol_rate": clearest_line(samples[lag:] * samples[:-lag].conj(), 0.7 / lag, 0.985 / lag)}


def prefix_lag(samples: np.ndarray, width: float) -> int | None:
    """A cyclic prefix makes each symbol's start like its end, this many samples on."""
    likeness, first = power(autocorrelation(samples))[: len(samples) // 6], int(12 / width)
    if len(likeness) <= first + 8:
        return None
    lag = first + int(likeness[first:].argmax())
    return lag if likeness[lag] > max(LINE_HEIGHT * np.median(likeness), likeness[0] / 1200) else None


_MEASURES = {
    "cw": _line,
    "pulse": _line,
    "psk8": _phases(8),
    "qam": _phases(4),
    "mfsk": _tones(None),
    "am": _amplitude,
    "lfm": _sweep(12**-0.5),
    "fm_tri": _sweep(12**-0.5),
    "fm_sin": _sweep(8**-0.5),
    "fm": _message_fm,
    "bpsk": _phases(2),
    "qpsk": _phases(4),
    "fsk2": _tones(2),
    "fsk4": _tones(4),
    "hop": _tones(None),
    "ofdm": _multicarrier,
}


def _spread(samples: np.ndarray, width: float, noise: float) -> tuple[float | None, float | None]:
    """The mean and the deviation of the instantaneous frequency, which are also the spectrum's."""
    size = scipy.fft.next_fast_len(len(samples))
    frequencies = scipy.fft.fftfreq(size)
    inside = np.abs(frequencies) < min(0.4, width * (0.65 if noise > 0.1 else 1))
    excess = power(scipy.fft.fft(samples, size))[inside] / len(samples) - noise
    total = float(excess.sum())
    if total < 40 * noise * len(excess) ** 0.5 or total <= 0:
        return None, None
    centre = float(excess @ frequencies[inside]) / total
    return centre, max(float(excess @ (frequencies[inside] - centre) ** 2) / total, 0) ** 0.5


def _frequency(samples: np.ndarray, averaged: int) -> np.ndarray:
    return np.angle(smoothed(samples[1:] * samples[:-1].conj(), averaged)) / (2 * np.pi)


def _keying_rate(samples: np.ndarray) -> float | None:
    """Changes of frequency come only at whole symbols. Slower keying shows under longer averages."""
    steps = samples[1:] * samples[:-1].conj()
    for averaged in (128, 32, 8, 2):
        if len(steps) < 48 * averaged:
            continue
        smooth = smoothed(steps, averaged)[:: max(averaged // 4, 1)]
        stride = max(averaged // 4, 1)
        changes = abs(smooth[averaged // stride :] - smooth[: -averaged // stride])
        if rate := clearest_line(changes, 5 / len(changes), min(0.6 * stride / averaged, 0.49), fundamental=0.55):
            return rate / stride
    return None


def _symbol_frequencies(samples: np.ndarray, rate: float) -> np.ndarray:
    """The frequency in the middle of each symbol that holds any power."""
    length = 1 / rate
    steps = samples[1:] * samples[:-1].conj()
    lag = max(round(length / 3), 1)
    changes = power(smoothed(steps[lag:] - steps[:-lag], lag))
    boundary = lag - np.angle(np.vdot(phasors(rate, len(changes)), changes)) / (2 * np.pi * rate)
    held = max(round(length * 0.7), 2)
    starts = np.rint(np.arange((boundary + 1 + (length - held) / 2) % length, len(samples) - held - 1, length))
    symbols = sliding_windows(samples, held, 1)[starts.astype(int)[:512]]
    size = scipy.fft.next_fast_len(max(8 * held, 256))
    spectra = power(scipy.fft.fft(symbols, size))
    peaks = spectra.max(axis=1)
    return scipy.fft.fftfreq(size)[spectra.argmax(axis=1)][peaks > 0.3 * np.quantile(peaks, 0.75)]


def _separate_tones(visited: np.ndarray, rate: float) -> list[float] | None:
    """The tones, if each is sharp, clear of the next, and visited often enough to be no accident."""
    visited = np.sort(visited)
    groups = np.split(visited, np.flatnonzero(np.diff(visited) > 0.6 * rate) + 1)
    groups = [group for group in groups if len(group) >= len(visited) / len(groups) / 5]
    sharp = all(np.quantile(group, 0.85) - np.quantile(group, 0.15) < 0.4 * rate for group in groups)
    enough = len(visited) >= 16 and 2 <= len(groups) <= MOST_TONES and sum(map(len, groups)) > 0.9 * len(visited)
    return [float(np.median(group)) for group in groups] if sharp and enough else None


def _levels(values: np.ndarray, count: int) -> list[float] | None:
    """The middles of that many distinct clusters."""
    if len(values) < 2 * count:
        return None
    lowest, highest = np.quantile(values, [0.04, 0.96])
    levels = np.linspace(lowest, highest, count)
    for _ in range(4):
        nearest = np.searchsorted((levels[1:] + levels[:-1]) / 2, values)
        if len(np.unique(nearest)) < count:
            return None
        levels = np.array([np.median(values[nearest == index]) for index in range(count)])
    return levels.tolist() if np.median(np.abs(values - levels[nearest])) < 0.2 * np.diff(levels).min() else None


def _rate_of_flips(samples: np.ndarray, carrier: float | None, count: int) -> float | None:
    """For a code too short to give a line: the shortest run between changes of sign."""
    if count != 2 or carrier is None:
        return None
    centred = turned(samples, -carrier / 2)
    in_phase = (centred * np.exp(-0.5j * np.angle(np.mean(centred**2)))).real
    clear = np.flatnonzero(np.abs(in_phase) > 0.5 * np.quantile(np.abs(in_phase), 0.95))
    flips = np.flatnonzero(np.diff(in_phase[clear] > 0))
    runs = np.diff(clear[flips] + clear[flips + 1]) / 2
    if len(runs) < 2:
        return None
    chips = runs / np.median(runs[runs < 1.5 * np.quantile(runs, 0.2)])
    whole = (np.abs(chips - np.rint(chips)) < 0.25) & (chips > 0.5) & (chips < 5.5)
    return float(np.rint(chips[whole]).sum() / runs[whole].sum()) if whole.mean() > 0.7 else None
