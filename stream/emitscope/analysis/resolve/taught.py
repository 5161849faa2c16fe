"""Keeps a signal with a user's own label whole. Only the detector knows it, and the survey may see it in parts."""

from emitscope.analysis.properties import ROW, SAME_POWER_RATIO, time_within
from emitscope.analysis.reading import read_box
from emitscope.analysis.records import CONFIDENT, Proposal, Transformed
from emitscope.analysis.resolve.precedence import EDGE_ERROR, SAME_WIDTH_RATIO
from emitscope.waveforms import LABELS

PART_TIME_FRACTION = 0.7
"""Of a part's time on, which lies within the box."""


def with_taught_whole(signals: list[Proposal], boxes: list[Proposal], frame: Transformed) -> list[Proposal]:
    for box in boxes:
        if not _is_taught(box) or box.objectness < CONFIDENT:
            continue
        if not box.subband:
            read_box(box, frame.baseband)
        if parts := {each for each in signals if _is_part(each, box)}:
            signals = [each for each in signals if each not in parts and each is not box] + [box]
    return signals


def _is_taught(proposal: Proposal) -> bool:
    return proposal.view is not None and proposal.view.label not in LABELS


def _is_part(signal: Proposal, box: Proposal) -> bool:
    """What the detector has named as something else is a second signal."""
    if signal.view and signal.view.label not in ("unknown", "cw"):
        return False
    margin = 2 * ROW + EDGE_ERROR * box.width
    inside = box.low - margin < signal.centre < box.high + margin and signal.width < SAME_WIDTH_RATIO * box.width
    return inside and time_within(signal, box) > PART_TIME_FRACTION and signal.power < SAME_POWER_RATIO * box.power
