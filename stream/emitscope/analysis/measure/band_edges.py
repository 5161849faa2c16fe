"""A symbol rate from the spectrum's width. A raised cosine's half-power points lie one symbol rate apart."""

import numpy as np

from emitscope.analysis.measure.baseband import Signal
from emitscope.dsp.periodicity import block_means, moving_mean

BAND_CELLS = 128
"""Across the band."""
ROLL_OFFS = np.array([0.04, 0.08, 0.14, 0.22, 0.33, 0.5], np.float32)
LEAKAGE = 1e-3
"""Of the band's level. What lies lower may come from the samples' cut ends."""
FEWEST_SHAPED_SYMBOLS = 40
RATE_TOLERANCE, RATE_CONFIDENCE = 0.02, 0.85
"""A rate is given if it lies within this fraction of the truth with this probability."""
FEWEST_INNER_CELLS = 6
"""From the band's centre to halfway out. Fewer are too coarse to place its edges."""


def rate_of_band_edges(
    signal: Signal, density: np.ndarray, used: int, centre: float, width: float, line_evidence: np.ndarray
) -> float | None:
    """The edges are sharpest where the cyclic line is faintest. Each is fitted by Whittle's likelihood.

    ``density`` is the periodogram of ``used`` samples, in which the band has roughly that centre and width.
    ``line_evidence`` is the cyclic line's log-likelihood ratio for a rate of each number of its bins.
    """
    size = len(density)
    step = max(round(width * size / BAND_CELLS), 1)
    across = width * size / step
    inner, outer = int(0.25 * across), int(0.85 * across)
    if inner < FEWEST_INNER_CELLS or used * width < FEWEST_SHAPED_SYMBOLS:
        return None
    bins = (round(centre * size) + np.arange(-outer * step, outer * step)) % size
    cells, mask = block_means(density[bins], step), block_means(signal.mask_in_bins(size)[bins] ** 2, step)
    level = float(cells[outer - inner : outer + inner].mean()) - signal.noise_density
    if level < signal.noise_density:
        return None
    # The upper skirt and the lower, each read outwards.
    cells, mask = (np.stack([each[outer + inner :], each[outer - inner - 1 :: -1]]) for each in (cells, mask))
    edges = np.arange(int(0.38 * across), int(0.68 * across), dtype=np.float32)
    offsets = edges[:, None] - np.arange(inner + 0.5, outer, dtype=np.float32)
    ramps = np.clip(offsets / (ROLL_OFFS * across)[:, None, None], -0.5, 0.5)
    shapes = level / 2 * (1 + np.sin(np.pi * ramps)) + signal.noise_density
    models = shapes * mask[:, None, None] + LEAKAGE * level  # skirt, roll-off, edge, cell
    costs = (np.log(models) + (cells[:, None, None] + LEAKAGE * level) / models).sum(axis=-1) * (used * step / size)
    likelihoods = np.exp((costs.min(axis=(1, 2), keepdims=True) - costs).astype(float))
    joint = np.sum([np.convolve(upper, lower) for upper, lower in zip(*likelihoods, strict=True)], axis=0)
    coarse = (2 * int(edges[0]) + np.arange(len(joint))) * step
    rates = np.arange(coarse[0], min(coarse[-1], len(line_evidence)))
    # The line's two statistics are not independent, so their sum is discounted.
    posterior = np.interp(rates, coarse, joint) * np.exp(0.8 * np.minimum(line_evidence[rates], 30))
    if len(rates) < 3 or not posterior.sum() > 0:
        return None
    reach = max(int(RATE_TOLERANCE * rates.mean()), 1)
    best = int(moving_mean(posterior, 2 * reach + 1).argmax())
    near = slice(max(best - reach, 0), best + reach + 1)
    if posterior[near].sum() < RATE_CONFIDENCE * posterior.sum():
        return None
    return float(posterior[near] @ rates[near] / posterior[near].sum()) / size
