"""Remembers a tuning's noise floor, so that a rise across the whole band is seen as a rise."""

import numpy as np

from emitscope.analysis.framing import Span
from emitscope.analysis.reading import read_channels
from emitscope.analysis.records import Finder, Proposal, Transformed
from emitscope.dsp.arrays import runs
from emitscope.dsp.noise_floor import Floor

FLOOR_CELLS = 128
FLOOR_RISE_RATIO = 8.0
"""9 dB: a signal 10 dB over the noise is always reported. A smaller step is taken for the receiver's gain."""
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
        now = frame.floor.at(FLOOR_CELLS).astype(float) * frame.gain
        if span.epoch != self._epoch:
            self._epoch, self._usual = span.epoch, now
        usual, rises = Floor(self._usual / frame.gain), []
        for first, stop in runs(now > FLOOR_RISE_RATIO / 2 * self._usual).tolist():
            if stop - first >= LEAST_CELLS and np.median((now / self._usual)[first:stop]) > FLOOR_RISE_RATIO:
                low, high, noise = (
                    first / FLOOR_CELLS,
                    stop / FLOOR_CELLS,
                    usual.within(first / FLOOR_CELLS, stop / FLOOR_CELLS),
                )
                power = float((now - self._usual)[first:stop].sum()) / FLOOR_CELLS / frame.gain
                rises.append(Proposal(Finder.CHANNEL, 0, len(frame.baseband.samples), low, high, power, noise, noise))
        if not rises:
            self._usual = np.where(now > self._usual, now, self._usual * (now / self._usual) ** FALL_FRACTION)
            return proposals
        read_channels(rises, frame)
        for proposal in proposals:
            proposal.noise = min(proposal.noise, usual.within(proposal.low, proposal.high))
        covered = [each for each in proposals if each.on_time > len(frame.baseband.samples) / 2]
        return proposals + [
            rise
            for rise in rises
            if not any(each.low < rise.centre < each.high and each.width > rise.width / 2 for each in covered)
        ]
