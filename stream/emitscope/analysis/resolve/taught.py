"""Keeps a signal with a user's own label whole. Only the detector knows it, and the survey may see it in parts."""

from emitscope.analysis.reading import read_box
from emitscope.analysis.records import Proposal, Transformed
from emitscope.analysis.resolve.traits import ROW, time_within
from emitscope.waveforms import LABELS

SURE_OBJECTNESS = 0.8
COVERED_SHARE = 0.7


def with_taught_whole(signals: list[Proposal], boxes: list[Proposal], frame: Transformed) -> list[Proposal]:
    for box in boxes:
        if not _is_taught(box) or box.objectness < SURE_OBJECTNESS:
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
    margin = 2 * ROW + box.width / 10
    inside = box.low - margin < signal.centre < box.high + margin and signal.width < 2 * box.width
    return inside and time_within(signal, box) > COVERED_SHARE and signal.power < 2.5 * box.power
