"""Finds the combs among a spectrum's lines. Anything periodic has one, and so has a row of carriers on a raster."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from emitscope.dsp.compiled import compiled

TOLERANCE_BINS = 0.7
MOST_MISSING = 3
"""In a row: a pulse's spectrum has nulls."""
SPACINGS_TRIED = 6
EVEN_RATIO = 3.0
"""Lines within 5 dB of the strongest, out to both ends, are carriers: even 100% AM has sidebands of -6 dB."""
MOST_CARRIERS = 128
"""In a row that spans the band. More equal lines than this are a short pulse's or a fast sweep's."""
ASYMMETRY = 0.3
"""The share of the sidebands' power that may lack a mirror image."""


@dataclass(frozen=True)
class Comb:
    members: np.ndarray
    """Indices of lines, rising."""
    teeth: np.ndarray
    """The place of each on the grid, from 0."""
    powers: np.ndarray

    def is_row_of_carriers(self) -> bool:
        return bool(len(self.members) <= MOST_CARRIERS and EVEN_RATIO * self.powers[[0, -1]].min() > self.powers.max())

    def is_symmetric(self) -> bool:
        """As the spectrum of any keyed amplitude, or any plain sweep, is."""
        grid = np.bincount(self.teeth, self.powers)
        doubled_centre = round(2 * float(self.teeth @ self.powers / self.powers.sum()))
        grid = np.pad(grid, (0, max(doubled_centre + 1 - len(grid), 0)))
        mirrored = np.zeros_like(grid)
        mirrored[: doubled_centre + 1] = grid[doubled_centre::-1]
        sidebands = grid.sum() - (0 if doubled_centre % 2 else grid[doubled_centre // 2])
        return bool(grid.sum() - np.minimum(grid, mirrored).sum() < ASYMMETRY * sidebands)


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
            if owners[other] < 0 and spacing > 3 * TOLERANCE_BINS:
                members = _walk(places, owners, seed, spacing, found)
                if members > most:
                    most, best = members, spacing
        if best:
            for line, tooth in found[: _walk(places, owners, seed, best, found)]:
                owners[line], teeth[line] = combs, tooth
            combs += 1
    return owners, teeth


@compiled
def _walk(places: np.ndarray, owners: np.ndarray, seed: int, spacing: float, found: np.ndarray) -> int:
    """Fills ``found`` with the free lines on that grid, and counts them; 0 if most of the grid is empty."""
    found[0, 0], found[0, 1] = seed, 0
    count, span = 1, 1
    for way in range(-1, 2, 2):
        line, tooth, missing = seed, 0, 0
        while missing <= MOST_MISSING:
            missing += 1
            wanted, at = places[line] + way * missing * spacing, line
            while 0 <= at + way < len(places) and abs(places[at + way] - wanted) <= abs(places[at] - wanted):
                at += way
            if at != line and owners[at] < 0 and abs(places[at] - wanted) < TOLERANCE_BINS:
                line, tooth, missing = at, tooth + way * missing, 0
                found[count, 0], found[count, 1] = line, tooth
                count += 1
                if abs(tooth) >= span:
                    spacing = (places[line] - places[seed]) / tooth
        span += abs(tooth)
    return count if 2 * count > span else 0
