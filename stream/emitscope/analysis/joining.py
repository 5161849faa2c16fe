"""Joins one stream's pieces into emissions, across frames."""

from dataclasses import replace
from itertools import count

from emitscope.analysis.boxes import BRIDGED_COLUMNS, COMPARED_ROWS, band_overlap
from emitscope.analysis.emission import SWEEP_LABELS, Emission
from emitscope.analysis.framing import Span
from emitscope.analysis.measure import END_SEARCH_COLUMNS
from emitscope.analysis.pieces import Piece
from emitscope.dsp.image import Grid
from emitscope.records import Detection

USUAL_GAPS = 3
"""A silence longer than this many of its own longest gaps ends an emission."""
GUESSED_END_COLUMNS = 12
"""How far an emission may go on past an end that could not be measured."""
UNREAD_GAP_COLUMNS = 64
"""The longest gap that the detector bridges, assumed for a train too weak to measure."""
TRAIN_LABELS = {"cw", "pulse", "lfm", "bpsk"}
"""Three like, unbroken bursts of these at even spacing are a train, however far apart."""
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
        if self._span and (unseen := span.fresh_sample - self._span.stop_sample):
            for emission in self._open:
                emission.unseen += unseen
        self._span = span
        column = Grid(span.real, 0).samples_per_column
        placed = [replace(p, start=p.start + span.first_sample, stop=p.stop + span.first_sample) for p in pieces]
        # What ends well inside the context was seen whole by the frame before.
        placed = [piece for piece in placed if piece.stop > span.fresh_sample - BRIDGED_COLUMNS * column]
        parts = self._join(placed, span, column)
        return parts, ended + self._close(span.stop_sample - MEMORY_SAMPLES)

    def finish(self) -> list[Detection]:
        ended = self._close(float("inf"))
        self._span = None
        return ended

    def _join(self, pieces: list[Piece], span: Span, column: int) -> list[Detection]:
        reported = {emission.number: emission.stop for emission in self._open}
        parts: dict[Emission, Emission] = {}

        def assign(piece: Piece, emission: Emission) -> None:
            if emission in parts:
                parts[emission].add(piece)
            else:
                parts[emission] = Emission(emission.number, piece)

        # Overlapping emitters each go to their best match, before the rest are taken in order of time.
        fits = [(fit, old, piece) for old in self._open for piece in pieces if (fit := _fit(old, piece, span, column))]
        soon = GUESSED_END_COLUMNS * column
        fits.sort(key=lambda fit: (-int(fit[0]), max(fit[2].start - span.fresh_sample, 0) // soon, -fit[0]))
        left = {id(piece): piece for piece in pieces}
        for _, emission, piece in fits:
            if emission not in parts and id(piece) in left:
                del left[id(piece)]
                _extend(emission, piece, column)
                assign(piece, emission)
        for piece in sorted(left.values(), key=lambda piece: piece.start):
            best = max(parts, key=lambda emission: _fit(emission, piece, None, column), default=None)
            if best and _fit(best, piece, None, column):
                _extend(best, piece, column)
            else:
                best = self._completed_train(piece, column) or self._begin(piece)
            assign(piece, best)
        detections = []
        for emission, part in parts.items():
            part.start = max(part.start, reported.get(emission.number, part.start))
            if part.start < part.stop:
                part.is_train = emission.is_train
                detections.append(part.detection(span, emission.label))
        return sorted(detections, key=lambda detection: detection.start_sample)

    def _begin(self, piece: Piece) -> Emission:
        self._open.append(Emission(next(self._numbers), piece))
        return self._open[-1]

    def _completed_train(self, piece: Piece, column: int) -> Emission | None:
        """If ``piece`` is the third pulse of a train, join the first to the second and return that."""
        if piece.label not in TRAIN_LABELS or piece.longest_gap:
            return None
        width = piece.stop - piece.start
        alike = [
            old
            for old in self._open
            if not old.longest_gap
            and old.stop <= piece.start
            and abs(old.stop - old.start - width) <= 0.25 * width + 2 * column
            and _band_overlap(old.last, piece, column) > 0.5
            and _alike(old.label, piece.label)
        ]
        if len(alike) < 2:
            return None
        first, second = sorted(alike, key=lambda old: old.start)[-2:]
        period = piece.start - second.start
        if abs(second.start - first.start - period) > 0.1 * period + 2 * column:
            return None
        self._open.remove(first)
        second.add_burst(piece, period)
        second.start = first.start
        return second

    def _close(self, before_sample: float) -> list[Detection]:
        if self._span is None:
            return []
        ended = sorted((old for old in self._open if old.stop < before_sample), key=lambda old: (old.start, old.number))
        self._open = [old for old in self._open if old.stop >= before_sample]
        return [emission.detection(self._span) for emission in ended]


def _extend(emission: Emission, piece: Piece, column: int) -> None:
    if emission.longest_gap and not piece.longest_gap and piece.start - emission.stop > BRIDGED_COLUMNS * column:
        emission.add_burst(piece, piece.start - emission.last.start if not emission.last.longest_gap else None)
    else:
        emission.add(piece)


def _fit(emission: Emission, piece: Piece, across: Span | None, column: int) -> float:
    """How well a piece continues an emission, 0 if not at all; its whole part is the kind of match.

    ``across`` is its frame, if that is a later one."""
    last, silence = emission.last, piece.start - emission.stop - emission.unseen
    unbroken = (BRIDGED_COLUMNS + GUESSED_END_COLUMNS * (2 - last.sharp_stop - piece.sharp_start)) * column
    allowed = max(unbroken, USUAL_GAPS * max(emission.longest_gap, piece.longest_gap or 0))
    if (
        across
        and None in (last.longest_gap, piece.longest_gap)
        and piece.start < across.fresh_sample + UNREAD_GAP_COLUMNS * column
    ):
        allowed = max(allowed, min(UNREAD_GAP_COLUMNS * column, (emission.stop - emission.start) / 2))
    if silence > allowed:
        return 0.0
    overlap, labels = _band_overlap(last, piece, column), {emission.label, piece.label}
    apart = max(last.low, piece.low) - min(last.high, piece.high)
    if piece.start < emission.stop - 2 * END_SEARCH_COLUMNS * column and not across:  # both at once
        within = -apart > 0.7 * min(last.high - last.low, piece.high - piece.low)
        return 1.0 if len(labels) == 1 and (overlap > 0.3 or within) else 0.0
    if _alike(emission.label, piece.label) and overlap > 0.3:
        return 2 + (overlap + (len(labels) == 1)) / 3
    if labels <= SWEEP_LABELS or labels == {"hop"}:
        if apart < COMPARED_ROWS / column:
            return 1 + overlap / 2
        # A slow sawtooth flies back: it ends in one place and, just as strong, begins in another.
        if labels == {"lfm"} and silence <= unbroken and 0.7 < piece.power / last.power < 1.4:
            return 0.1
    # The same band without a break is more likely a doubtful label than a new emitter.
    return (
        overlap / 2
        if overlap > 0.5 and silence <= (unbroken if across else unbroken - (BRIDGED_COLUMNS - 1) * column)
        else 0.0
    )


def _alike(label: str, other: str) -> bool:
    return label == other or {label, other} == {"cw", "pulse"}


def _band_overlap(one: Piece, other: Piece, column: int) -> float:
    return band_overlap(one.low * column, one.high * column, other.low * column, other.high * column)
