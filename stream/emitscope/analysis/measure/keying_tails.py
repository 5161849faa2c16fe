"""Hard keying's sidelobes, carried on under the noise, where much of its outermost 1% of power lies.

Edges that rise in a time τ give sidelobes whose mean density at an offset f is ``c sinc²(f τ) / f²``. That law is
fitted, with the noise, to the sidelobes that show. Offsets are in cycles per sample.
"""

import numpy as np

from emitscope.analysis.measure.rise_time import Trapezoid

MAIN_FRACTION, FIRST_OFFSETS, LAST_OFFSETS = 0.9, 2.5, 80.0
"""The law is fitted between those multiples of the offset that holds that fraction of the power."""
CELLS_AN_OCTAVE, WINDOW_CELLS, FEWEST_WINDOWS = 16, 8, 4
"""Triangular windows half an octave apart each span several sidelobes, and so average their ripple out."""
RIPPLE = 0.03
"""The σ of what is left of it."""
WORST_MISFIT = 4.0
"""The mean square of the windows' errors, in σ."""
SLOW_EDGE_COST = 1.5
"""Of χ². An edge is taken to be instant unless a slower one fits better by this much."""
SEEN_RISE_ERROR, SEEN_SCALE_ERROR = 0.07, 0.02
"""As fractions: the σ of the law that pulses show, whose edges are seldom straight."""
_RISE_TIMES = np.append(0, np.geomspace(0.003, 0.5, 24))
"""Over the reciprocal of the offset that holds `MAIN_FRACTION`."""
_TAIL_POINTS = 256


def with_tails(
    frequencies: np.ndarray,
    densities: np.ndarray,
    averages: float,
    centre: float,
    main_offset: float,
    pulse: Trapezoid | None,
) -> tuple[np.ndarray, np.ndarray] | None:
    """Rising frequencies, and the power below each. None unless the spectrum's sidelobes follow the law.

    ``frequencies`` are those of equal bins, each worth ``averages`` independent values. ``pulse`` is
    the shape that a train's pulses themselves show.
    """
    offsets, nearest = np.abs(frequencies - centre), FIRST_OFFSETS * main_offset
    fitted = (offsets > nearest) & (offsets < LAST_OFFSETS * main_offset)
    inner, bin_width = offsets <= nearest, frequencies[1] - frequencies[0]
    seen = (_scale(pulse, densities[inner].sum() * bin_width, nearest), pulse) if pulse else None
    sidelobes = offsets[fitted], densities[fitted], averages, main_offset
    if not (fit := (seen and _fit(*sidelobes, seen)) or _fit(*sidelobes, None)):
        return None
    scale, rise_time, noise = fit
    edges = np.append(frequencies[inner], frequencies[inner][-1] + bin_width) - bin_width / 2
    if not 0 < edges[0] < centre < edges[-1] < 1:
        return None
    below = np.geomspace(-centre, edges[0] - centre, _TAIL_POINTS)
    above = np.geomspace(edges[-1] - centre, 1 - centre, _TAIL_POINTS)
    lower, upper = (scale * _law(side[1:] / 2 + side[:-1] / 2, rise_time) * np.diff(side) for side in (below, above))
    powers = np.concatenate([[0], lower, (densities[inner] - noise) * bin_width, upper])
    return np.concatenate([centre + below[:-1], edges, centre + above[1:]]), np.maximum.accumulate(powers.cumsum())


def _law(offsets: np.ndarray, rise_time: float | np.ndarray) -> np.ndarray:
    """Of sampled edges, whose spectrum wraps round."""
    return (np.sinc(offsets * rise_time) * np.pi / np.sin(np.pi * offsets)) ** 2


def _scale(pulse: Trapezoid, inner_power: float, nearest: float) -> float:
    """The law's, for such pulses with that much power within the ``nearest`` offset."""
    share = 1 / (2 * np.pi**2 * (pulse.width - pulse.rise_time / 3))
    offsets = np.geomspace(nearest, 0.5, _TAIL_POINTS)
    outer = _law(offsets[1:] / 2 + offsets[:-1] / 2, pulse.rise_time) @ np.diff(offsets)
    return float(share * inner_power / (1 - 2 * share * outer))


def _fit(
    offsets: np.ndarray,
    densities: np.ndarray,
    averages: float,
    main_offset: float,
    seen: tuple[float, Trapezoid] | None,
) -> tuple[float, float, float] | None:
    """The law's scale and rise time, and the noise's density. The first two may have been ``seen`` in the pulses."""
    cells = (CELLS_AN_OCTAVE * np.log2(offsets / (FIRST_OFFSETS * main_offset))).astype(int)
    counts = np.bincount(cells)
    middles = np.arange(WINDOW_CELLS, len(counts), WINDOW_CELLS)[:, None]
    windows = np.maximum(1 - np.abs(np.arange(len(counts)) + 0.5 - middles) / WINDOW_CELLS, 0)
    if len(windows) < FEWEST_WINDOWS or not (sizes := windows @ counts).all():
        return None
    places = np.bincount(cells, offsets) / np.maximum(counts, 1) + (counts == 0) * main_offset
    levels = windows @ np.bincount(cells, densities) / sizes
    sigmas = levels * np.sqrt(windows**2 @ counts / (sizes**2 * averages) + RIPPLE**2)
    rise_times, costs = _RISE_TIMES / main_offset, SLOW_EDGE_COST * (_RISE_TIMES > 0)
    if seen and seen[1].rise_time:
        rise_times = np.append(rise_times, seen[1].rise_time)
        costs = ((rise_times / seen[1].rise_time - 1) / SEEN_RISE_ERROR) ** 2
    elif seen:
        costs = np.where(rise_times > seen[1].longest_rise, np.inf, costs)
    laws = (_law(places, rise_times[:, None]) * counts) @ windows.T / sizes
    terms = np.stack([laws, np.ones_like(laws)], axis=-1) / sigmas[:, None]
    targets = levels / sigmas
    if seen:
        row = np.broadcast_to([1 / (SEEN_SCALE_ERROR * seen[0]), 0], (len(terms), 1, 2))
        terms, targets = np.concatenate([terms, row], axis=1), np.append(targets, 1 / SEEN_SCALE_ERROR)
    solutions = np.linalg.pinv(terms) @ targets
    misfits = (((terms @ solutions[..., None])[..., 0] - targets) ** 2).sum(axis=1)
    best = int((misfits + costs).argmin())
    scale, noise = solutions[best].tolist()
    if misfits[best] > WORST_MISFIT * len(windows) or min(scale, noise) < 0:
        return None
    return scale, rise_times[best], noise
