"""Tells a signal of its own from a stronger one's splatter, whose density only falls with distance from its cause."""

import math

from emitscope.analysis.properties import CLEAR_SNR, PACKET_TIME_BANDWIDTH, STRONG_SNR, band_gap
from emitscope.analysis.records import Proposal, Transformed
from emitscope.dsp.baseband import squared
from emitscope.dsp.keying import mean_while_on

SPLATTER_VALLEY_RATIO = 4.0
"""6 dB. Hard keying's sidelobes have deeper nulls, but they are narrow."""
GUARD_WIDTHS, LEAST_VALLEY_WIDTHS = 0.1, 0.2
"""Of the proposal: what is left for its own skirt, and the narrowest valley."""
CAUSE_SKIRT_FRACTION = 0.3
"""Of the gap between the two, which is left for the cause's skirt."""
VALLEY_MARGIN_SAMPLES = 16
"""Independent ones, between a stretch's cut and the times that are read."""


def is_beyond_valley(proposal: Proposal, cause: Proposal, frame: Transformed) -> bool:
    """Whether it is strong, and while it is on a far quieter band lies next to it on the cause's side.

    Both are read as medians over time, which the cause's clicks do not move.
    """
    guard = GUARD_WIDTHS * proposal.width
    width = min((1 - CAUSE_SKIRT_FRACTION) * band_gap(proposal, cause) - guard, proposal.width)
    readable = proposal.in_band_snr > CLEAR_SNR and proposal.width * proposal.on_time > PACKET_TIME_BANDWIDTH
    if not readable or width < LEAST_VALLEY_WIDTHS * proposal.width:
        return False
    low = proposal.high + guard if cause.centre > proposal.centre else proposal.low - guard - width
    bands, margin = [proposal.band, (low, low + width)], VALLEY_MARGIN_SAMPLES / width
    limits = [(lowest - width / 8, highest + width / 8) for lowest, highest in bands]
    own, valley = (
        mean_while_on(squared(each.samples), (proposal.on_times - each.start).clip(0) / each.step)[1] / each.noise_width
        for each in frame.baseband.during(proposal.start - margin, proposal.stop + margin).subbands(
            bands, limits, [(), ()]
        )
    )
    return own > max(SPLATTER_VALLEY_RATIO * valley, STRONG_SNR * math.log(2) * proposal.noise)
