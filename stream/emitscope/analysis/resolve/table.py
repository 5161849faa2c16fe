"""Proposals that can be looked up by where they lie, and by how far they splatter."""

import numpy as np

from emitscope.analysis.records import Proposal
from emitscope.dsp.image import ROWS

SKIRT_SHARE, SPLATTER_RATIO = 0.3, 20.0
"""Hard keying's density falls as this share of the power, times the width, over the distance squared."""
ROAMING_JUMPS = 1 / 2048


class Table:
    """Their boxes are in one array."""

    def __init__(self, capacity: int) -> None:
        self.rows: list[Proposal] = []
        self._boxes = np.empty((capacity, 6))

    @classmethod
    def of(cls, proposals: list[Proposal]) -> "Table":
        table = cls(len(proposals))
        for proposal in proposals:
            table.add(proposal)
        return table

    def add(self, proposal: Proposal) -> None:
        self._boxes[len(self.rows)] = (
            proposal.start,
            proposal.stop,
            proposal.low,
            proposal.high,
            proposal.power,
            _keying_rate(proposal),
        )
        self.rows.append(proposal)

    def touching(self, proposal: Proposal, margin: float = 0.0) -> list[Proposal]:
        start, stop, low, high = self._boxes[: len(self.rows), :4].T
        shared = (start < proposal.stop) & (stop > proposal.start)
        shared &= (low < proposal.high + margin) & (high > proposal.low - margin)
        return [self.rows[index] for index in np.flatnonzero(shared).tolist()]

    def outshining(self, proposal: Proposal) -> list[Proposal]:
        """Those whose keying could spread that much power so far."""
        start, stop, low, high, power, rate = self._boxes[: len(self.rows)].T
        nearest = np.maximum(np.maximum(low - proposal.high, proposal.low - high), 0) + rate / 2
        skirts = SKIRT_SHARE * power * rate * (1 / nearest - 1 / (nearest + proposal.width))
        reached = (skirts * np.maximum(proposal.duration, 1 / rate) > proposal.energy) & (
            power > SPLATTER_RATIO * proposal.energy / np.maximum(proposal.duration, 1 / rate)
        )
        margin = 4 * ROWS if proposal.view else ROWS
        reached &= (start - margin - proposal.duration / 2 < proposal.start) & (
            stop + margin + proposal.duration / 2 > proposal.stop
        )
        return [self.rows[index] for index in np.flatnonzero(reached).tolist()]


def _keying_rate(proposal: Proposal) -> float:
    """How often it may jump in level, phase or frequency."""
    if known := proposal.parameters:
        return max(known.get("symbol_rate", 0), 2 / known.get("pulse_width", known["period"]))
    return min(proposal.width, ROAMING_JUMPS) if proposal.roams else proposal.width
