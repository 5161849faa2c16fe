"""Joins one stream's pieces into emissions, across frames."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count

from emitscope.analysis.boxes import BRIDGED_COLUMNS
from emitscope.analysis.continuity import GUESSED_END_COLUMNS, earlier_pulses, fit
from emitscope.analysis.emission import Emission
from emitscope.analysis.framing import Span
from emitscope.analysis.pieces import Piece
from emitscope.dsp.image import Grid
from emitscope.records import Detection

MEMORY_SAMPLES = 2**22
"""How long an emission is kept after its end, which limits a train's period to half of that."""


class Joiner:
    def __init__(self) -> None:
        self._numbers = count(1)
        self._open: list[Emission] = []
        self._span: Span | None = None

    def add(self, span: Span, pieces: list[Piece]) -> tuple[list[Detection], list[Detection]]:
        """This frame's part of each emission, and the whole emissions that are now known to be over."""
        ended = self.finish() if self._span and self._span.epoch != span.epoch else []
        unseen = span.fresh_sample - self._span.stop_sample if self._span else 0
        for emission in self._open:
            emission.unseen += unseen
        self._span = span
        column = Grid(span.real, 0).samples_per_column
        placed = [replace(p, start=p.start + span.first_sample, stop=p.stop + span.first_sample) for p in pieces]
        # What ends well inside the context was seen whole by the frame before.
        placed = [piece for piece in placed if piece.stop > span.fresh_sample - BRIDGED_COLUMNS * column]
        reported = {emission: emission.stop for emission in self._open}
        parts: dict[Emission, Emission] = {}
        for emission, piece in self._assign(placed, span.fresh_sample, column):
            if emission in parts:
                parts[emission].add(piece)
            else:
                parts[emission] = Emission(emission.number, piece)
        detections = []
        for emission, part in parts.items():
            part.start, part.is_train = max(part.start, reported.get(emission, 0)), emission.is_train
            if part.start < part.stop:
                detections.append(part.detection(span, emission.label))
        detections.sort(key=lambda detection: detection.start_sample)
        return detections, ended + self._close(span.stop_sample - MEMORY_SAMPLES)

    def finish(self) -> list[Detection]:
        return self._close(float("inf"))

    def _assign(self, pieces: list[Piece], cut: int, column: int) -> Iterator[tuple[Emission, Piece]]:
        """Each emission first takes its best match, so that overlapping ones do not swap. The rest go in time order."""
        left = dict(enumerate(sorted(pieces, key=lambda piece: piece.start)))
        current: list[Emission] = []
        matches = [
            ((-how.kinship, max(piece.start - cut, 0) // (GUESSED_END_COLUMNS * column), -how.overlap), old, index)
            for old in self._open
            for index, piece in left.items()
            if (how := fit(old, piece, column, cut))
        ]
        for _, emission, index in sorted(matches, key=lambda match: match[0]):
            if emission not in current and index in left:
                current.append(emission)
                yield _extended(emission, left[index], column), left.pop(index)
        for piece in left.values():
            if fits := {emission: how for emission in current if (how := fit(emission, piece, column))}:
                yield _extended(max(fits, key=fits.__getitem__), piece, column), piece
            else:
                current.append(self._begin(piece, column))
                yield current[-1], piece

    def _begin(self, piece: Piece, column: int) -> Emission:
        """A new emission or, at its third pulse, a train, which takes the second pulse's id."""
        if earlier := earlier_pulses(self._open, piece, column):
            first, train = earlier
            self._open.remove(first)
            train.add_burst(piece, period=piece.start - train.start)
            train.start = first.start
            return train
        self._open.append(Emission(next(self._numbers), piece))
        return self._open[-1]

    def _close(self, before_sample: float) -> list[Detection]:
        if self._span is None:
            return []
        ended = sorted((old for old in self._open if old.stop < before_sample), key=lambda old: (old.start, old.number))
        self._open = [old for old in self._open if old.stop >= before_sample]
        return [emission.detection(self._span) for emission in ended]


def _extended(emission: Emission, piece: Piece, column: int) -> Emission:
    if emission.longest_gap and not piece.longest_gap and piece.start - emission.stop > BRIDGED_COLUMNS * column:
        emission.add_burst(piece, None if emission.last.longest_gap else piece.start - emission.last.start)
    else:
        emission.add(piece)
    return emission
