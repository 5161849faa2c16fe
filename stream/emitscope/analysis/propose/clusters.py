"""Which of a cluster of islands are parts of the strongest one's signal, by their beats and their mirror images."""

import numpy as np

from emitscope.analysis.propose.beats import IslandCluster
from emitscope.analysis.propose.combs import FEW_LINES
from emitscope.analysis.propose.islands import BASE, CENTRE, HIGH, ISLAND_LINE_BINS, LOW, POWER
from emitscope.dsp.baseband import Baseband
from emitscope.dsp.order_statistics import median

LIKELY_RATIO, STEADY_RATIO = 0.65, 0.3
"""Of `Cluster.beat_ratios`, which are 1 for an independent signal: in the cluster, and among the likely alone."""
NEARLY_STEADY_RATIO, NEARLY_STEADY_KURTOSIS = 0.5, 1.25
"""FM that has lost its faintest sidebands under the noise has up to these."""
SLOW_ERROR, SLOW_KURTOSIS = 0.1, 1.4
"""Where a ratio's σ is higher, a few key strokes may have taken turns by chance, so the sum must also be steady."""
SIDEBAND_COHERENCE, LINE_COHERENCE, SIGMAS = 0.3, 0.9, 3.0
CHANCE_RATIO = 2.4
"""Independent sidebands exceed their chance coherence by this once in 300 times."""
FAINT_FRACTION, NESTED_SNR = 0.04, 10.0
"""An island with less of its signal's power is too faint to test; one 10 dB over its base is always clear enough."""
SPUR_RATIO = 4
"""Over a signal's typical island. A line that is stronger is a spur."""


def with_the_strongest(islands: np.ndarray, baseband: Baseband, bins: int) -> np.ndarray:
    cluster, strongest = IslandCluster(islands, baseband, bins), int(islands[:, POWER].argmax())
    ratios, errors = cluster.beat_ratios(np.ones(len(islands), bool))
    significant = ratios + SIGMAS * errors < 1
    significant[slice(None) if len(islands) == 2 else strongest] = significant.any()  # a beat is common to both
    joined = (ratios < LIKELY_RATIO) & significant
    if joined[strongest] and 1 < np.count_nonzero(joined) < len(islands):
        ratios = np.where(joined, cluster.beat_ratios(joined)[0], ratios)
    joined = _steady_together(cluster, joined, ratios, strongest, errors[strongest] > SLOW_ERROR)
    joined[strongest] = True
    low, high = islands[joined, LOW].min(), islands[joined, HIGH].max()
    if not joined.all() and (mirrored := cluster.mirror_coherences(strongest)):
        coherences, by_chance = mirrored
        # A bin or two of noise is often coherent with another.
        clear = (CHANCE_RATIO * by_chance < LINE_COHERENCE) | stand_clear(islands)
        weaker = islands[:, POWER] < islands[strongest, POWER]
        coherent = (coherences > np.clip(CHANCE_RATIO * by_chance, SIDEBAND_COHERENCE, LINE_COHERENCE)) & clear & weaker
        certain = coherences > 2 * np.maximum(CHANCE_RATIO * by_chance, SIDEBAND_COHERENCE)
        certain |= np.count_nonzero(coherent & (coherences > LINE_COHERENCE)) > FEW_LINES  # a keyed carrier's comb
        coherent &= certain | ~_lie_beyond(islands, ~(joined | coherent), strongest)
        joined |= coherent
        reach = np.abs(islands[joined][:, [LOW, HIGH]] - islands[strongest, CENTRE]).max() * coherent.any()
        low, high = min(low, islands[strongest, CENTRE] - reach), max(high, islands[strongest, CENTRE] + reach)
    # Its faintest parts are too faint to test, but lie among the others. A spur there stands out as a line.
    among = (islands[:, CENTRE] > low) & (islands[:, CENTRE] < high)
    faint = islands[:, POWER] < FAINT_FRACTION * islands[joined, POWER].sum()
    lines = (islands[:, HIGH] - islands[:, LOW] < ISLAND_LINE_BINS) & (
        islands[:, POWER] > SPUR_RATIO * median(islands[joined, POWER])
    )
    nested = (islands[:, BASE] > 1) & stand_clear(islands) & (ratios > LIKELY_RATIO)
    return joined | (among & faint & ~lines & ~nested & (np.count_nonzero(joined) > 1))


def stand_clear(islands: np.ndarray) -> np.ndarray:
    """Which are `NESTED_SNR` over their base. A line's band counts as three bins, however it reads."""
    return islands[:, POWER] > NESTED_SNR * islands[:, BASE] * np.maximum(islands[:, HIGH] - islands[:, LOW], 3)


def _steady_together(
    cluster: IslandCluster, likely: np.ndarray, ratios: np.ndarray, strongest: int, slow: bool
) -> np.ndarray:
    """Of the ``likely`` islands, those that make a constant envelope with the strongest."""
    nearly, surely = (likely & (ratios < most) for most in (NEARLY_STEADY_RATIO, STEADY_RATIO))
    doubtful = nearly[strongest] and np.count_nonzero(nearly) > 1 and (nearly & ~surely).any()
    if doubtful and cluster.kurtosis(nearly) < NEARLY_STEADY_KURTOSIS:
        return nearly
    several = surely[strongest] and np.count_nonzero(surely) > 1
    return surely & (several and not (slow and cluster.kurtosis(surely) > SLOW_KURTOSIS))


def _lie_beyond(islands: np.ndarray, others: np.ndarray, carrier: int) -> np.ndarray:
    """Which are further from the carrier than one of ``others`` that is stronger. In a crowd some mirror by chance."""
    order = np.abs(islands[:, CENTRE] - islands[carrier, CENTRE]).argsort()
    beyond = np.empty(len(islands), bool)
    beyond[order] = np.maximum.accumulate((islands[:, POWER] * others)[order]) > islands[order, POWER]
    return beyond
