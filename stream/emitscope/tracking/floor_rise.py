"""Remembers a tuning's noise floor, so that a signal wide enough to pass for the floor is seen as a rise."""

import numpy as np

from emitscope.analysis.framing import Span
from emitscope.analysis.reading import read_channels
from emitscope.analysis.records import Finder, Proposal, Transformed
from emitscope.dsp.arrays import runs
from emitscope.dsp.noise_floor import Floor
from emitscope.dsp.order_statistics import median

FLOOR_CELLS = 128
FLOOR_RISE_RATIO = 8.0
"""9 dB. A smaller step is taken for the receiver's gain."""
PARTIAL_RISE_RATIO, UNMOVED_RATIO = 5.0, 2.0
"""7 dB, where over half the band has stayed within 3 dB, so that it is no gain. Under a signal the floor reads low."""
LEAST_CELLS = 8
"""The survey finds a narrower rise by itself."""
FALL_FRACTION = 0.2
"""Of each frame's fall, in decibels, that is believed: a receiver's gain dips for a moment after a strong burst."""


class FloorMemory:
    def __init__(self) -> None:
        self._epoch: int | None = None
        self._usual = np.empty(0)
        """In the input's units."""

    def with_rises(self, span: Span, frame: Transformed, proposals: list[Proposal]) -> list[Proposal]:
        """Adds a proposal for each band in which the floor has risen, and measures the others from the usual floor."""
        now = frame.floor.at(FLOOR_CELLS).astype(float) * frame.power_scale
        if span.epoch != self._epoch:
            self._epoch, self._usual = span.epoch, now
        usual, rises = Floor(self._usual / frame.power_scale), []
        ratios = now / self._usual
        least = PARTIAL_RISE_RATIO if _is_passband_steady(self._usual, ratios) else FLOOR_RISE_RATIO
        for first, stop in runs(ratios > FLOOR_RISE_RATIO / 2).tolist():
            if stop - first >= LEAST_CELLS and median(ratios[first:stop]) > least:
                low, high = first / FLOOR_CELLS, stop / FLOOR_CELLS
                noise = usual.within(low, high)
                power = float((now - self._usual)[first:stop].sum()) / FLOOR_CELLS / frame.power_scale
                rises.append(Proposal(Finder.CHANNEL, 0, frame.baseband.length, low, high, power, noise, noise))
        if not rises:
            self._usual = np.where(now > self._usual, now, self._usual * ratios**FALL_FRACTION)
            return proposals
        read_channels(rises, frame)
        for proposal in proposals:
            proposal.noise = min(proposal.noise, usual.within(proposal.low, proposal.high))
        proposals = [each for each in proposals if not any(_is_residue(each, rise) for rise in rises)]
        covered = [each for each in proposals if each.on_time > frame.baseband.length / 2]
        return proposals + [rise for rise in rises if not any(_fills(each, rise) for each in covered)]


def _is_passband_steady(usual: np.ndarray, ratios: np.ndarray) -> bool:
    """A filter's stopband is left out, since the gain may not move it."""
    return bool(np.mean(ratios[usual > usual.max() / FLOOR_RISE_RATIO] < UNMOVED_RATIO) > 0.5)


def _fills(proposal: Proposal, rise: Proposal) -> bool:
    return proposal.low < rise.centre < proposal.high and proposal.width > rise.width / 2


def _is_residue(proposal: Proposal, rise: Proposal) -> bool:
    """The detector's box on the rise itself, which has only what power the risen floor left over."""
    same_band = _fills(proposal, rise) and proposal.width < 2 * rise.width
    return proposal.finder is Finder.DETECTOR and same_band and proposal.in_band_snr < 1
