"""Tests of what kind of signal a proposal is, and of how two of them overlap."""

import numpy as np

from emitscope.analysis.kurtosis import kurtosis
from emitscope.analysis.records import Proposal, Transformed
from emitscope.dsp.arrays import quantile
from emitscope.dsp.image import ROWS
from emitscope.dsp.keying import total_time_on_within
from emitscope.samples import PASSBAND_FRACTION

ROW = 1 / ROWS
"""One row of the detector's image, as a fraction of the band."""
NARROW_WIDTH = 4 * ROW
"""The detector cannot judge a band narrower than this."""
LONG_SAMPLES = 64 * ROWS
"""In this long the detector has seen enough of a signal to know a sweep or a hopper."""
STRONG_SNR = 10.0
"""10 dB in band. A strong signal is reported whatever else is on."""
REPORTED_SNR, REPORTED_LINE_SNR = 6.0, 8.0
"""7.8 and 9 dB in band: enough to be reported unrecognised. A line's level is known less closely."""
CLEAR_SNR = 3.0
"""4.8 dB in band: enough to trust a measured width or envelope."""
PACKET_TIME_BANDWIDTH = 100
"""That many independent samples show a burst's own envelope."""
SPURIOUS_RATIO = 5000.0
"""A transmitter's own spurs and a receiver's lie 37 dB or more down."""
STEADY_DUTY = 0.9
"""Of the frame. A signal that is on for less is keyed."""
HOP_DUTY = 0.35
"""A hopper spends less of its time than this on any one frequency."""
SAME_POWER_RATIO = 2.5
"""4 dB. Two measurements of one signal, through different filters, may differ by this much."""
LINE_BINS = 7
"""Of the fine spectrum. A steady tone takes about 3."""
CROWD_CHANNELS = 6
"""A frame with more strong, modulated channels than this is crowded, unlike those that the detector learnt from."""
DC_WIDTH, DC_BINS = 0.03, 3
"""The widest that a DC offset and its drift appear, as a fraction of the band; and the spread of a steady one."""
ALONE_KURTOSIS, NOISY_KURTOSIS = 1.15, 1.7
"""A constant envelope has 1, and noise 2."""
PRI_SPREAD = 0.05
"""A train has one pulse repetition interval if its intervals' quartiles are this close."""
UNMODULATED_LABELS = ("cw", "pulse")


def is_line(channel: Proposal, frame: Transformed) -> bool:
    return channel.width * len(frame.spectrum) < LINE_BINS and is_steady(channel, frame)


def is_at_dc(signal: Proposal, frame: Transformed) -> bool:
    reach = max(signal.width / 2, DC_BINS / len(frame.spectrum))
    return abs(signal.centre - (0.5 if frame.baseband.wraps else 0.0)) < reach and signal.width < DC_WIDTH


def crowd(channels: list[Proposal], frame: Transformed) -> list[Proposal]:
    """The strong, modulated channels, if they are too many for the detector; otherwise none."""
    modulated = [each for each in channels if is_strong(each) and not is_line(each, frame)]
    return modulated if len(modulated) > CROWD_CHANNELS else []


def is_strong(proposal: Proposal) -> bool:
    return proposal.in_band_snr > STRONG_SNR


def has_packets(proposal: Proposal) -> bool:
    """Whether it is strong, and its bursts are too long and wide to be clicks or lines."""
    return is_strong(proposal) and proposal.burst_time_bandwidth > PACKET_TIME_BANDWIDTH


def has_one_pri(train: Proposal) -> bool:
    intervals = np.diff(train.on_times[:, 0])
    return quantile(intervals, 0.75) < (1 + PRI_SPREAD) * quantile(intervals, 0.25)


def may_be_spur(signal: Proposal, cause: Proposal, frame: Transformed) -> bool:
    """Whether the cause could have made a modulated copy of itself that strong."""
    return frame.clipped or cause.power > SPURIOUS_RATIO * signal.power


def is_steady(proposal: Proposal, frame: Transformed) -> bool:
    return proposal.on_time > STEADY_DUTY * frame.baseband.length


def is_keyed(proposal: Proposal, length: int) -> bool:
    """Whether it is seen to turn on or off in a frame of that many samples."""
    return proposal.bursts is not None and proposal.on_time < STEADY_DUTY * length


def is_noise_like(channel: Proposal, frame: Transformed) -> bool:
    """As splatter is. A signal of its own would be a line, or have a steady envelope."""
    return not is_line(channel, frame) and (
        channel.on_time < HOP_DUTY * channel.duration or kurtosis(channel) > NOISY_KURTOSIS
    )


def is_alone(proposal: Proposal) -> bool:
    """Whether its envelope is so constant that its band can hold no second signal."""
    return is_strong(proposal) and kurtosis(proposal) < ALONE_KURTOSIS


def is_tone(channel: Proposal, boxes: list[Proposal]) -> bool:
    """Whether it is one of the frequencies of a wider signal, which is in one of those boxes."""
    if channel.view and channel.view.label not in UNMODULATED_LABELS:
        return False
    seldom = channel.bursts is not None and channel.on_time < HOP_DUTY * max((box.duration for box in boxes), default=0)
    return any((seldom and box.is_agile) or (box.low < channel.centre < box.high and is_alone(box)) for box in boxes)


def lie_at_both_edges(parts: list[Proposal]) -> bool:
    """As those of a signal on a complex band's edge do. It does not span what lies between them."""
    offsets = [each.centre - 0.5 for each in parts]
    return min(offsets) < 0 < max(offsets) and min(map(abs, offsets)) > PASSBAND_FRACTION / 2


def shared_band(one: Proposal, other: Proposal) -> float:
    return min(one.high, other.high) - max(one.low, other.low)


def band_gap(one: Proposal, other: Proposal) -> float:
    """Negative where they overlap."""
    return -shared_band(one, other)


def shared_time(one: Proposal, other: Proposal, margin: float = 0.0) -> float:
    """For which the first is on during the second's bursts, or within that margin of each."""
    return total_time_on_within(one.on_times, other.on_times, margin)


def time_within(inner: Proposal, outer: Proposal) -> float:
    """The fraction of the first's time on that lies between the second's ends."""
    return float(inner.on_time_within(np.array([[outer.start - ROWS, outer.stop + ROWS]]))[0]) / inner.on_time


def without_overlaps(spans: list[tuple[float, float]]) -> np.ndarray:
    """``(count, 2)``, in order. Each starts no sooner than those before it stop, which may be after its own stop."""
    times = np.array(sorted(spans))
    times[1:, 0] = np.maximum(times[1:, 0], np.maximum.accumulate(times[:-1, 1]))
    return times
