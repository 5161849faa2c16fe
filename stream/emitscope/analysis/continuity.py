"""Whether a piece continues an emission. ``column`` is the samples in a column of the image."""

from enum import IntEnum
from typing import NamedTuple

from emitscope.analysis.boxes import BRIDGED_COLUMNS, COMPARED_ROWS, band_overlap
from emitscope.analysis.emission import Emission
from emitscope.analysis.measure import END_SEARCH_COLUMNS
from emitscope.analysis.pieces import TRAIN_LABELS, Piece
from emitscope.analysis.traits import SWEEP_LABELS

USUAL_GAPS = 3
"""A silence longer than this many of its own longest gaps ends an emission."""
GUESSED_END_COLUMNS = 12
"""How far an emission may go on past an end that could not be measured."""
UNREAD_GAP_COLUMNS = 64
"""The longest gap that the detector bridges. It is assumed at a cut between frames for a train too weak to measure."""
DRIFT_ROWS = 8
"""How far a sweep can move between frames and still pass for a carrier within each."""
DOUBTFUL, CERTAIN = 0.6, 0.99


class Kinship(IntEnum):
    SAME_LEVEL = 1
    """A slow sweep ends in one place and, just as strong, begins in another. The slowest looks steady in one frame."""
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
    lenient = max(unbroken, min(UNREAD_GAP_COLUMNS * column, (emission.stop - emission.start) / 2))
    usual = USUAL_GAPS * max(emission.longest_gap, piece.longest_gap or 0)
    if silence > max(lenient, usual):  # most pairs end here, before their labels are worked out
        return None
    overlap, labels = _band_overlap(last, piece, column), {emission.label, piece.label}
    near_cut = cut is not None and piece.start < cut + UNREAD_GAP_COLUMNS * column
    # A slow sweep's box loses it for a while about each flyback.
    if (near_cut and None in (last.longest_gap, piece.longest_gap)) or labels == {"lfm"}:
        unbroken = lenient
    if silence > max(unbroken, usual):
        return None
    shared_band = min(last.high, piece.high) - max(last.low, piece.low)
    shared_time = min(last.stop, piece.stop) - max(last.start, piece.start)
    shorter = min(last.stop - last.start, piece.stop - piece.start)
    as_strong = 0.6 < piece.power / last.power < 1.7
    if cut is None and shared_time > max(2 * END_SEARCH_COLUMNS * column, shorter / 2):
        # Both at once: it fits only as a second box on one emitter.
        within = shared_band > 0.7 * min(last.high - last.low, piece.high - piece.low)
        one_pulse = (
            (emission.label, piece.label) == ("pulse", "cw") and overlap > 0.5 and 2 * shorter < last.stop - last.start
        )
        kinship = Kinship.SAME_LABEL if one_pulse or (len(labels) == 1 and (overlap > 0.3 or within)) else None
    elif overlap > 0.3 and _alike(labels):
        kinship = Kinship.SAME_LABEL if len(labels) == 1 else Kinship.ALIKE
    elif len(labels) == 2 and labels <= SWEEP_LABELS and min(last.confidence, piece.confidence) > CERTAIN:
        kinship = None
    elif (labels <= SWEEP_LABELS or labels == {"hop"}) and shared_band > -COMPARED_ROWS / column:
        kinship = Kinship.TOUCHING
    elif overlap > 0.5 and (silence <= unbroken or (as_strong and piece.confidence < DOUBTFUL)):
        kinship = Kinship.SAME_BAND
    elif labels <= {"cw", "lfm"} and silence <= unbroken and as_strong:
        drifted = shorter > UNREAD_GAP_COLUMNS * column and shared_band > -DRIFT_ROWS / column
        scrap = emission.label == "lfm" and piece.confidence < DOUBTFUL and emission.spans(piece)
        kinship = Kinship.SAME_LEVEL if labels == {"lfm"} or drifted or scrap else None
    else:
        kinship = None
    return Fit(kinship, overlap) if kinship else None


def earlier_pulses(emissions: list[Emission], piece: Piece, column: int) -> tuple[Emission, Emission] | None:
    """The two lone bursts, if any, that make a train with this one, however far apart."""
    if piece.label not in TRAIN_LABELS | {"cw"} or piece.longest_gap:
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
