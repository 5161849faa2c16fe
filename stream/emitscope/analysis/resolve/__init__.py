"""From the finders' proposals to one for each signal. One is removed only on physical evidence."""

from emitscope.analysis.records import Proposal, Transformed
from emitscope.analysis.resolve.duplicates import distinct
from emitscope.analysis.resolve.products import without_products
from emitscope.analysis.resolve.turns import with_turns_merged
from emitscope.dsp.baseband import Baseband

MOST_PROPOSALS = 2048
"""From each finder in one frame."""


def resolve(
    frame: Transformed, channels: list[Proposal], boxes: list[Proposal], bursts: list[Proposal], residual: Baseband
) -> tuple[list[Proposal], int]:
    """Also counts the weakest proposals, which there was no room for."""
    overflow = 0
    for proposals in channels, boxes, bursts:
        overflow += max(len(proposals) - MOST_PROPOSALS, 0)
        proposals.sort(key=lambda proposal: -proposal.energy)
        del proposals[MOST_PROPOSALS:]
    channels = with_turns_merged(channels, frame.baseband)
    signals = without_products(distinct(frame, channels, boxes, bursts, residual), frame)
    return with_turns_merged(signals, frame.baseband), overflow
