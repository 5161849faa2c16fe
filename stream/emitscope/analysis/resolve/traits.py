"""What a proposal is like, and how two of them lie."""

import numpy as np

from emitscope.analysis.reading import kurtosis
from emitscope.analysis.records import Proposal, Transformed
from emitscope.dsp.image import ROWS

ROW = 1 / ROWS
NARROW = 4 * ROW
"""The detector cannot judge a band narrower than this."""
PLAIN_SNR = 10.0
"""In its own band: such a signal is reported whatever else is on."""
STEADY_SHARE, HOP_DUTY = 0.9, 0.35
LINE_BINS = 7
QUIET_CHANNELS = 6
"""With no more plain channels than this, a frame is like those that the detector learnt from."""
DC_WIDTH = 0.03
"""The widest that a DC offset and its drift appear."""
ALONE_KURTOSIS, NOISY_KURTOSIS = 1.15, 1.7


def is_line(channel: Proposal, frame: Transformed) -> bool:
    return channel.width * len(frame.spectrum) < LINE_BINS and is_steady(channel, frame)


def is_at_dc(signal: Proposal, frame: Transformed) -> bool:
    reach = max(signal.width / 2, 3 / len(frame.spectrum))
    return abs(signal.centre - (0.5 if frame.baseband.wraps else 0.0)) < reach and signal.width < DC_WIDTH


def is_crowded(channels: list[Proposal], frame: Transformed) -> bool:
    return sum(each.in_band_snr > PLAIN_SNR and not is_line(each, frame) for each in channels) > QUIET_CHANNELS


def is_steady(proposal: Proposal, frame: Transformed) -> bool:
    return proposal.on_time > STEADY_SHARE * len(frame.baseband.samples)


def is_noisy(channel: Proposal, frame: Transformed) -> bool:
    """As splatter is, where a signal of its own would be a line or have a steady envelope."""
    return not is_line(channel, frame) and (
        channel.on_time < HOP_DUTY * channel.duration or kurtosis(channel) > NOISY_KURTOSIS
    )


def is_alone(proposal: Proposal) -> bool:
    """A plainly constant envelope leaves no room for a second signal of any strength."""
    return proposal.in_band_snr > PLAIN_SNR and kurtosis(proposal) < ALONE_KURTOSIS


def is_tone(channel: Proposal, boxes: list[Proposal]) -> bool:
    """Whether it is one of the frequencies of a wider signal, which the detector has boxed apart too."""
    if channel.view and channel.view.label not in ("cw", "pulse"):
        return False
    seldom = channel.bursts is not None and channel.on_time < HOP_DUTY * max((box.duration for box in boxes), default=0)
    return any((seldom and box.roams) or (box.low < channel.centre < box.high and is_alone(box)) for box in boxes)


def shared_band(one: Proposal, other: Proposal) -> float:
    return min(one.high, other.high) - max(one.low, other.low)


def time_within(inner: Proposal, outer: Proposal) -> float:
    """The share of the first's time on that lies between the second's ends."""
    return float(inner.on_time_within(np.array([[outer.start - ROWS, outer.stop + ROWS]]))[0]) / inner.on_time
