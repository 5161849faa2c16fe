"""When a detection is on, read from its zoomed envelope."""

from dataclasses import dataclass, replace

import numpy as np

from emitscope.dsp.arrays import power, runs
from emitscope.dsp.periodicity import clearest_line
from emitscope.dsp.zoom import Zoom

ENVELOPE_POINTS = 2**14
CLEAR_ENVELOPE_DB = 15.0
"""The envelope is averaged until on and off lie this far apart, in deviations of the noise."""
FOLD_BINS = 200


@dataclass(frozen=True)
class Keying:
    """Times are in columns."""

    duty: float = 1.0
    longest_gap: float = 0.0
    shortest_pulse: float | None = None
    pulse_width: float | None = None
    """Given if all pulses are alike."""
    period: float | None = None
    """Given if they also come regularly."""
    one_pulse: tuple[float, float] | None = None
    """The start and stop of a whole one, from the zoomed sequence's start."""


def read_keying(zoomed: Zoom, noise_per_row: float, mean_power: float, deepest_dip: float = 0.3) -> Keying | None:
    """None where the emitter is too weak to read. A dip is a gap if it falls below ``deepest_dip`` of the power."""
    noise = noise_per_row * zoomed.noise_rows
    # Even a strong signal is averaged over its bandwidth, since a modulation has dips of its own.
    least = 3 * zoomed.rows / max(zoomed.box.high - zoomed.box.low, zoomed.rows / 3) if mean_power < 30 * noise else 1
    averaged = int(max((10 ** (CLEAR_ENVELOPE_DB / 20) * noise / mean_power) ** 2, least))
    step = max(averaged // 4, len(zoomed.sequence) // ENVELOPE_POINTS, 1)
    count, taps = len(zoomed.sequence) // step, max(averaged // step, 1)
    if count < 6 * taps:
        return None
    envelope = np.convolve(_block_powers(zoomed, step), np.full(taps, 1 / taps), "valid") - noise
    on_level = envelope[envelope >= min(envelope.mean(), envelope.max())].mean()
    ceiling = noise * ((1 - 1 / (9 * taps * step) + 1.03 / (taps * step) ** 0.5) ** 3 - 1)  # 1 in 1,000 lies above
    on = envelope > max(on_level * (0.5 if taps * step > 2 else 0.25), min(ceiling, on_level / 2))
    if not 0 < on.mean() <= 0.97 or envelope[~on].mean() > deepest_dip * on_level:
        return Keying()
    edges = runs(on).ravel() * (step / zoomed.rows)
    widths, gaps = np.diff(edges)[::2], np.diff(edges)[1::2]
    if not len(gaps):
        return Keying(float(on.mean()))
    whole = widths[1:-1] if len(widths) > 2 else widths.max(keepdims=True)  # the ends may be cut by the frame
    width = _steady_value(whole)
    spacing = _steady_value(gaps) if width else None
    period = width + spacing if width and spacing else None
    longest = edges[2 * int(widths.argmax()) :][:2] + (taps - 1) * step / zoomed.rows / 2
    shortest = float(np.quantile(whole, 0.2))
    return Keying(float(on.mean()), float(gaps.max()), shortest, width, period, (longest[0], longest[1]))


def with_folded_timing(keying: Keying | None, zoomed: Zoom, noise_per_row: float) -> Keying | None:
    """A regular train's timing from its envelope folded at the period, which noise and blurred edges hardly move."""
    step = max(len(zoomed.sequence) // ENVELOPE_POINTS, 1)
    powers = _block_powers(zoomed, step) - np.float32(noise_per_row * zoomed.noise_rows)
    if len(powers) < 64 or not (rate := clearest_line(powers, 3 / len(powers), 0.25, fundamental=0.2)):
        return keying
    count = int(min(FOLD_BINS, 2 / rate))
    bins = (np.arange(len(powers)) * rate % 1 * count).astype(int)
    visits = np.bincount(bins, minlength=count)
    if not visits.all():
        return keying
    fold = np.bincount(bins, powers) / visits
    if fold.max() <= 0:
        return keying
    top = np.quantile(fold[fold >= fold.max() / 2], 0.6)
    # A narrow band halves the amplitude where a pulse begins; averaging halves the power.
    off = fold < (0.3 if step / rate < 60 else 0.45) * top
    gaps = runs(np.tile(off, 2))
    if not len(gaps):
        return keying
    gap_start, gap_stop = gaps[np.diff(gaps).argmax()].tolist()
    gap = np.tile(fold, 2)[gap_start:gap_stop]
    pulse = np.tile(fold, 3)[gap_stop : gap_start + count]
    # Data, or pulses that jitter, leave a gap that is not empty or a pulse that is not full.
    if len(gap) < count / 25 or abs(np.median(gap)) > 0.08 * top or np.mean(pulse > 0.6 * top) < 0.65:
        return keying
    period = step / rate / zoomed.rows
    if keying and keying.longest_gap > 1.3 * period:  # some pulses are missing
        return keying
    width, start = period * len(pulse) / count, period * (gap_stop % count) / count
    timed = Keying(len(pulse) / count, period - width, width, width, period, (start, start + width))
    return replace(timed, longest_gap=max(timed.longest_gap, keying.longest_gap)) if keying else timed


def _block_powers(zoomed: Zoom, step: int) -> np.ndarray:
    return power(zoomed.sequence[: len(zoomed.sequence) // step * step]).reshape(-1, step).mean(axis=1)


def _steady_value(values: np.ndarray) -> float | None:
    """Their mean, if nearly all agree."""
    middle = np.median(values)
    agreeing = values[np.abs(values - middle) <= 0.2 * middle]
    return float(agreeing.mean()) if len(agreeing) >= 0.8 * len(values) else None
