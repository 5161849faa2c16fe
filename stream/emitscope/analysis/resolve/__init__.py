"""From the finders' proposals to one for each signal. One is removed only on physical evidence."""

from emitscope.analysis.reading import cut_out
from emitscope.analysis.records import Proposal, Transformed
from emitscope.analysis.resolve.alternation import with_alternating_tones_merged, with_dwells_merged
from emitscope.analysis.resolve.blanking import without_sidelobes
from emitscope.analysis.resolve.duplicates import distinct
from emitscope.analysis.resolve.products import without_products
from emitscope.analysis.resolve.taught import with_taught_whole
from emitscope.dsp.baseband import Baseband

MOST_PROPOSALS = 2048
"""In one frame. It bounds the cost."""


def resolve(
    frame: Transformed, channels: list[Proposal], boxes: list[Proposal], bursts: list[Proposal], residual: Baseband
) -> tuple[list[Proposal], int]:
    """Also counts the weakest signals, which there was no room for."""
    channels, unread = _strongest(channels)
    channels = with_dwells_merged(with_alternating_tones_merged(channels, frame.baseband), frame.baseband)
    signals, unreported = _strongest(distinct(frame, channels, boxes, bursts, residual))
    signals = without_products(without_sidelobes(signals, frame), frame)
    signals = with_alternating_tones_merged(signals, frame.baseband)
    signals = with_taught_whole(with_dwells_merged(signals, frame.baseband), boxes, frame)
    for signal in signals:
        cut_out(signal, frame)
    return signals, unread + unreported


def _strongest(proposals: list[Proposal]) -> tuple[list[Proposal], int]:
    if len(proposals) <= MOST_PROPOSALS:
        return proposals, 0
    return sorted(proposals, key=lambda each: -each.energy)[:MOST_PROPOSALS], len(proposals) - MOST_PROPOSALS
