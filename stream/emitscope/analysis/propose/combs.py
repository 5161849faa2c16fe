"""Finds the combs among a spectrum's lines. Anything periodic has one, and so has a row of carriers on a raster."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from emitscope.dsp.order_statistics import median
from emitscope_engines.compiled import compiled

TOLERANCE_BINS = 0.7
"""How far a line may be off its comb's grid."""
MOST_MISSING_LINES = 3
"""In a row, or as many as the comb has so far if that is more: a pulse's spectrum has nulls."""
SPACINGS_TRIED = 6
FEW_LINES = 12
"""In a crowd, up to this many are evenly spaced by chance."""
FEW_LINES_FALL, MANY_LINES_FALL = 3.0, 10.0
"""From the strongest line to the outermost. Even 100% AM has sidebands of -6 dB."""
UNMIRRORED_FRACTION = 0.3
"""The fraction of the sidebands' power that may lack a mirror image."""
SMOOTH_RATIO, SPECKLE_RATIO = 1.6, 1.9
"""A pulse's or a sweep's lines mostly differ from their neighbours by less than 2 dB."""
CLOSEST_SPACING_BINS = 3 * TOLERANCE_BINS
"""Almost any line would lie on a finer grid."""


@dataclass(frozen=True)
class Comb:
    members: np.ndarray
    """Indices of lines, rising."""
    teeth: np.ndarray
    """The place of each on the grid, from 0."""
    powers: np.ndarray

    def falls_off(self) -> bool:
        """As a modulation's lines do toward the ends, where a row of carriers just stops."""
        ratio = FEW_LINES_FALL if len(self.members) <= FEW_LINES else MANY_LINES_FALL
        return bool(ratio * self.powers[[0, -1]].min() < self.powers.max())

    def is_symmetric(self) -> bool:
        """As the spectrum of any keyed amplitude, or any linear sweep, is."""
        grid = np.bincount(self.teeth, self.powers)
        doubled_centre = round(2 * float(self.teeth @ self.powers / self.powers.sum()))
        grid = np.pad(grid, (0, max(doubled_centre + 1 - len(grid), 0)))
        mirrored = np.zeros_like(grid)
        mirrored[: doubled_centre + 1] = grid[doubled_centre::-1]
        sidebands = grid.sum() - (0 if doubled_centre % 2 else grid[doubled_centre // 2])
        return bool(grid.sum() - np.minimum(grid, mirrored).sum() < UNMIRRORED_FRACTION * sidebands)

    def is_speckled(self) -> bool:
        """Whether its heights scatter as the lines of repeating data do, by about 5.6 dB."""
        return bool(median(np.abs(np.diff(np.log(self.powers)))) > np.log(SPECKLE_RATIO))

    def is_smooth(self) -> bool:
        return bool(median(np.abs(np.diff(np.log(self.powers)))) < np.log(SMOOTH_RATIO))


def combs(places: np.ndarray, powers: np.ndarray) -> Iterator[Comb]:
    """Of three or more of the lines at those rising places, in bins. The strongest comes first; none shares a line."""
    owners, teeth = _assign(places, np.argsort(-powers))
    order = np.argsort(owners, kind="stable")
    for members in np.split(order, np.flatnonzero(np.diff(owners[order])) + 1):
        if len(members) and owners[members[0]] >= 0:
            yield Comb(members, teeth[members] - teeth[members[0]], powers[members])


@compiled
def _assign(places: np.ndarray, strongest_first: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each line's comb, or -1, and its place on that comb's grid."""
    count = len(places)
    owners, teeth = np.full(count, -1), np.zeros(count, np.int64)
    found, combs = np.empty((count, 2), np.int64), 0
    for seed in strongest_first:
        if owners[seed] >= 0:
            continue
        most, best = 2, 0.0
        for other in range(max(seed - SPACINGS_TRIED, 0), min(seed + SPACINGS_TRIED + 1, count)):
            spacing = abs(places[other] - places[seed])
            if owners[other] < 0 and spacing > CLOSEST_SPACING_BINS:
                members = _walk(places, owners, seed, spacing, found)
                if members > most:
                    most, best = members, spacing
        if best:
            for index in range(_walk(places, owners, seed, best, found)):
                owners[found[index, 0]], teeth[found[index, 0]] = combs, found[index, 1]
            combs += 1
    return owners, teeth


@compiled
def _walk(places: np.ndarray, owners: np.ndarray, seed: int, spacing: float, found: np.ndarray) -> int:
    """Fills ``found`` with the free lines on that grid, and counts them; 0 if a few leave most of it empty."""
    found[0, 0], found[0, 1] = seed, 0
    count, span, moment, weight = 1, 1, 0.0, 0.0
    for way in range(-1, 2, 2):
        line, tooth, missing, at = seed, 0, 0, seed
        while missing <= (MOST_MISSING_LINES if count <= FEW_LINES else count):
            missing += 1
            wanted = places[seed] + (tooth + way * missing) * spacing
            while 0 <= at + way < len(places) and abs(places[at + way] - wanted) <= abs(places[at] - wanted):
                at += way
            if at != line and owners[at] < 0 and abs(places[at] - wanted) < TOLERANCE_BINS:
                line, tooth, missing = at, tooth + way * missing, 0
                found[count, 0], found[count, 1] = line, tooth
                count += 1
                moment, weight = moment + tooth * (places[line] - places[seed]), weight + tooth * tooth
                spacing = moment / weight
                if count == FEW_LINES and 2 * count < span + abs(tooth):
                    return 0
        span += abs(tooth)
    return count if count > FEW_LINES or 2 * count > span else 0
