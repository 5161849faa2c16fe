"""Whether a piece continues an emission. ``column`` is the samples in a column of the image."""

from enum import IntEnum
from typing import NamedTuple

from emitscope.analysis.boxes import BRIDGED_COLUMNS, COMPARED_ROWS, band_overlap
from emitscope.analysis.emission import SWEEP_LABELS, Emission
from emitscope.analysis.measure import END_SEARCH_COLUMNS
from emitscope.analysis.pieces import Piece

USUAL_GAPS = 3
"""A silence longer than this many of its own longest gaps ends an emission."""
GUESSED_END_COLUMNS = 12
"""How far an emission may go on past an end that could not be measured."""
UNREAD_GAP_COLUMNS = 64
"""The longest gap that the detector bridges. It is assumed at a cut between frames for a train too weak to measure."""
TRAIN_LABELS = {"cw", "pulse", "lfm", "bpsk"}
"""Three like, unbroken bursts of these at even spacing are a train, however far apart."""


class Kinship(IntEnum):
    FLYBACK = 1
    """A slow sawtooth ends in one place and, just as strong, begins in another."""
    SAME_BAND = 2
    """Without a break, that is more likely a doubtful label than a new emitter."""
    TOUCHING = 3
    """A sweep or a hopper has moved on."""
    ALIKE = 4
    SAME_LABEL = 5


class Fit(NamedTuple):
    kinship: Kinship
    overlap: float


def fit(emission: Emission, piece: Piece, column: int, cut: int | None = None) -> Fit | None:
    """``cut`` is where the piece's frame begins, if the emission was last seen in an earlier one."""
    last, silence = emission.last, piece.start - emission.stop - emission.unseen
    unbroken = (BRIDGED_COLUMNS + GUESSED_END_COLUMNS * (2 - last.sharp_stop - piece.sharp_start)) * column
    allowed = max(unbroken, USUAL_GAPS * max(emission.longest_gap, piece.longest_gap or 0))
    unread = UNREAD_GAP_COLUMNS * column
    if cut is not None and piece.start < cut + unread and None in (last.longest_gap, piece.longest_gap):
        allowed = max(allowed, min(unread, (emission.stop - emission.start) / 2))
    if silence > allowed:
        return None
    overlap, labels = _band_overlap(last, piece, column), {emission.label, piece.label}
    shared = min(last.high, piece.high) - max(last.low, piece.low)
    if cut is None and silence < -2 * END_SEARCH_COLUMNS * column:  # both at once: only a second box on one emitter
        within = shared > 0.7 * min(last.high - last.low, piece.high - piece.low)
        return Fit(Kinship.SAME_LABEL, overlap) if len(labels) == 1 and (overlap > 0.3 or within) else None
    if overlap > 0.3 and _alike(labels):
        return Fit(Kinship.SAME_LABEL if len(labels) == 1 else Kinship.ALIKE, overlap)
    if (labels <= SWEEP_LABELS or labels == {"hop"}) and shared > -COMPARED_ROWS / column:
        return Fit(Kinship.TOUCHING, overlap)
    if silence <= unbroken and overlap > 0.5:
        return Fit(Kinship.SAME_BAND, overlap)
    if silence <= unbroken and labels == {"lfm"} and 0.7 < piece.power / last.power < 1.4:
        return Fit(Kinship.FLYBACK, overlap)
    return None


def earlier_pulses(emissions: list[Emission], piece: Piece, column: int) -> tuple[Emission, Emission] | None:
    """The two lone bursts, if any, that make a train with this one."""
    if piece.label not in TRAIN_LABELS or piece.longest_gap:
        return None
    width = piece.stop - piece.start
    alike = [
        old
        for old in emissions
        if not old.longest_gap
        and old.stop <= piece.start
        and abs(old.stop - old.start - width) <= 0.25 * width + 2 * column
        and _band_overlap(old.last, piece, column) > 0.5
        and _alike({old.label, piece.label})
    ]
    if len(alike) < 2:
        return None
    first, second = sorted(alike, key=lambda old: old.start)[-2:]
    period = piece.start - second.start
    return (first, second) if abs(second.start - first.start - period) <= 0.1 * period + 2 * column else None


def _alike(labels: set[str]) -> bool:
    return len(labels) == 1 or labels == {"cw", "pulse"}


def _band_overlap(one: Piece, other: Piece, column: int) -> float:
    return band_overlap(one.low * column, one.high * column, other.low * column, other.high * column)
