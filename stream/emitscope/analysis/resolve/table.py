"""Proposals that can be looked up by where they lie, and by how far they splatter."""

import numpy as np

from emitscope.analysis.kurtosis import kurtosis
from emitscope.analysis.records import Proposal
from emitscope.dsp.baseband import WHOLE_BAND, Band
from emitscope.dsp.image import ROWS
from emitscope_engines.compiled import compiled_brief

SPLATTER_COEFFICIENT, SPLATTER_RATIO = 0.3, 20.0
"""Hard keying's density is this times its power and keying rate, over the offset squared; and 13 dB down in all."""
GATHERED_RATIO = 8.0
"""Splatter comes in clicks, which may gather that of this many times their own length."""
AGILE_JUMP_RATE = 1 / 2048
"""The most flybacks or hops in a sample that are assumed of a sweep or a hopper that has no fit."""

_START, _STOP, _LOW, _HIGH, _POWER, _ENERGY, _KEYING_RATE = range(7)


class Table:
    """Their boxes are in one array."""

    def __init__(self, capacity: int) -> None:
        self.rows: list[Proposal] = []
        self._boxes = np.empty((capacity, 7))
        self._kurtoses: dict[Proposal, float] = {}

    @classmethod
    def of(cls, proposals: list[Proposal]) -> "Table":
        table = cls(len(proposals))
        for proposal in proposals:
            table.add(proposal)
        return table

    def update(self, proposal: Proposal) -> None:
        """After more has become known of what kind of signal it is."""
        self._boxes[self.rows.index(proposal), _KEYING_RATE] = _keying_rate(proposal)

    def add(self, proposal: Proposal) -> None:
        self._boxes[len(self.rows)] = (
            proposal.start,
            proposal.stop,
            proposal.low,
            proposal.high,
            proposal.power,
            proposal.energy,
            _keying_rate(proposal),
        )
        self.rows.append(proposal)

    def kurtosis(self, row: Proposal) -> float:
        """It is measured once, however many proposals are compared with that row."""
        if row not in self._kurtoses:
            self._kurtoses[row] = kurtosis(row)
        return self._kurtoses[row]

    def touching(self, proposal: Proposal, margin: float = 0.0) -> list[Proposal]:
        if not self.rows:
            return []
        box = float(proposal.start), float(proposal.stop), float(proposal.low - margin), float(proposal.high + margin)
        return [self.rows[index] for index in _touching(self._boxes[: len(self.rows)], *box).tolist()]

    def limits(self, proposal: Proposal, least_energy: float) -> Band:
        """Halfway to the nearest rows on each side that are on with it, and have that much energy."""
        box = map(float, (proposal.start, proposal.stop, proposal.low, proposal.high))
        return _limits(self._boxes[: len(self.rows)], *box, float(least_energy))

    def splatter_sources(self, proposal: Proposal) -> list[Proposal]:
        """Those whose keying could splatter as much energy as the proposal has, as far as its band."""
        margin = (4 * ROWS if proposal.view else ROWS) + proposal.duration / 2
        box = map(float, (proposal.start + margin, proposal.stop - margin, proposal.low, proposal.high))
        count = len(proposal.on_times)
        burst = float(min(proposal.duration, GATHERED_RATIO * proposal.on_time) / count), float(proposal.energy / count)
        return [self.rows[index] for index in _splatter_sources(self._boxes[: len(self.rows)], *box, *burst).tolist()]


@compiled_brief
def _touching(boxes: np.ndarray, start: float, stop: float, low: float, high: float) -> np.ndarray:
    found, count = np.empty(len(boxes), np.int64), 0
    for row in range(len(boxes)):
        if (
            boxes[row, _LOW] < high
            and boxes[row, _HIGH] > low
            and boxes[row, _START] < stop
            and boxes[row, _STOP] > start
        ):
            found[count], count = row, count + 1
    return found[:count]


@compiled_brief
def _limits(boxes: np.ndarray, start: float, stop: float, low: float, high: float, least_energy: float) -> Band:
    lowest, highest = WHOLE_BAND
    for other in boxes:
        if other[_START] < stop and other[_STOP] > start and other[_ENERGY] > least_energy:
            if other[_LOW] + other[_HIGH] < 2 * low:
                lowest = max(lowest, min((other[_HIGH] + low) / 2, low))
            elif other[_LOW] + other[_HIGH] > 2 * high:
                highest = min(highest, max((other[_LOW] + high) / 2, high))
    return lowest, highest


@compiled_brief
def _splatter_sources(
    boxes: np.ndarray, start: float, stop: float, low: float, high: float, burst_samples: float, burst_energy: float
) -> np.ndarray:
    """A burst shorter than the keying's interval may hold one whole click."""
    found, count = np.empty(len(boxes), np.int64), 0
    for row in range(len(boxes)):
        if boxes[row, _START] < start and boxes[row, _STOP] > stop:
            power, rate = boxes[row, _POWER], boxes[row, _KEYING_RATE]
            nearest = max(boxes[row, _LOW] - high, low - boxes[row, _HIGH], 0.0) + rate / 2
            skirt = SPLATTER_COEFFICIENT * power * rate * (1 / nearest - 1 / (nearest + high - low))
            if min(skirt, power / SPLATTER_RATIO) * max(burst_samples, 1 / rate) > burst_energy:
                found[count], count = row, count + 1
    return found[:count]


def _keying_rate(proposal: Proposal) -> float:
    """How often it may jump in level, phase or frequency."""
    if known := proposal.parameters:
        return max(known.get("symbol_rate", 0), 2 / known.get("pulse_width", known["period"]))
    return min(proposal.width, AGILE_JUMP_RATE) if proposal.is_agile else proposal.width
