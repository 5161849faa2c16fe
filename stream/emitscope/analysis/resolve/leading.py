"""Where the detector's box stands in place of the survey's channels."""

import numpy as np

from emitscope.analysis.reading import CONSTANT_KURTOSIS, adds_power, kurtosis, read_box
from emitscope.analysis.records import Finder, Proposal, Transformed
from emitscope.analysis.resolve.traits import (
    ALONE_KURTOSIS,
    NARROW,
    NOISY_KURTOSIS,
    PLAIN_SNR,
    ROW,
    is_alone,
    is_line,
    is_steady,
    is_tone,
    shared_band,
    time_within,
)
from emitscope.dsp.image import ROWS
from emitscope.waveforms import LABELS, TONE_LABELS

SAME_WIDTH_RATIO = 2.0
LEADING_CONFIDENCE, SURE_CONFIDENCE = 0.4, 0.9
LONG = 64 * ROWS
"""In samples. The detector has seen enough of such a signal to know a sweep or a hopper."""
COVERED_SHARE, ONE_TONE_SHARE = 0.8, 0.75
LINE_RATIO, MANY_LINES = 5.0, 24
BOX_ERROR = 0.1
"""Of a box's width, at each edge."""
TONES_KURTOSIS = 1.22
"""Two like trains that are each on for half the time have about 1.3."""


def leads(box: Proposal, channels: list[Proposal], boxes: list[Proposal], quiet: bool, frame: Transformed) -> bool:
    """Whether it stands in place of the channels that it covers."""
    if box.finder is Finder.FIT or (box.view and box.view.label not in LABELS):  # only it knows a taught label
        return True
    if box.confidence < LEADING_CONFIDENCE or box.width < NARROW:
        return False
    if (
        quiet
        and box.roams
        and box.confidence > 0.6
        and box.duration > LONG
        and all(each.width < box.width / SAME_WIDTH_RATIO for each in channels)
        and not (channels and all(is_steady(each, frame) for each in channels))
    ):
        return True
    if not channels or _is_one_tone(box, channels, frame):
        return False
    if frame.has_several_tiles and any(_is_whole_of(each, box) for each in channels):
        return False
    if (
        quiet
        and all(each.in_band_snr < PLAIN_SNR or each.width < NARROW for each in channels)
        and any(each.width > NARROW for each in channels)
    ):
        return True  # the survey sees a faint signal in patches
    if quiet and _are_its_tones(channels, box, frame):
        return True
    if box.roams and box.duration > LONG:
        # And it sees overlapping sweeps as one channel.
        overlapping = (
            other
            for other in boxes
            if other is not box and other.confidence > LEADING_CONFIDENCE and other.duration > LONG
        )
        if any(
            (other.roams or quiet) and shared_band(box, other) > -box.width / 2 and time_within(other, box) > 0.5
            for other in overlapping
        ):
            return True
    if quiet and _is_core_of(
        [each for each in channels if each.width > NARROW and _is_keyed_burst(each, frame)], box, frame
    ):
        return True
    inside = [each for each in channels if each.width < box.width / SAME_WIDTH_RATIO and time_within(each, box) > 0.3]
    parts = [each for each in inside if not is_line(each, frame)]
    if not parts or any(each.width > box.width / SAME_WIDTH_RATIO and each.in_band_snr > 3 for each in channels):
        return False
    if all(each.in_band_snr < PLAIN_SNR for each in parts):
        return True
    read_box(box, frame.baseband)
    keyed = box.view is not None and box.view.label in TONE_LABELS and not frame.clipped
    strong = [each for each in inside if each.power > box.power / 5]
    if any(is_steady(each, frame) for each in strong):
        # One alone would explain the box's constant envelope, and two independent ones would spoil it.
        return len(strong) > 1 and kurtosis(box) < TONES_KURTOSIS
    return kurtosis(box) < (TONES_KURTOSIS if keyed else CONSTANT_KURTOSIS)


def line_spacing(box: Proposal, channels: list[Proposal], frame: Transformed) -> float:
    """Of the lines under a sure sweep; 0 if they are few, or if together they are as noisy as separate carriers are."""
    count = sum(each.width < NARROW and is_steady(each, frame) for each in channels)
    if count < MANY_LINES or not box.roams or box.confidence < 0.9 or kurtosis(box) > NOISY_KURTOSIS:
        return 0.0
    return box.width / count


def is_part(
    channel: Proposal, leading: list[Proposal], narrow: list[Proposal], quiet: bool, frame: Transformed
) -> bool:
    """Whether the leading boxes over it account for it."""
    if channel.width < NARROW:
        own = [box for box in narrow if box.finder is Finder.FIT and box in leading]
        # A repeating sweep's spectrum is lines too, each with its share of the power.
        spacings = [max(channel.width, box.line_spacing, 1 / box.parameters.get("period", np.inf)) for box in leading]
        line_power = max((box.power * each / box.width for box, each in zip(leading, spacings, strict=True)), default=0)
        steady = is_line(channel, frame) or (is_steady(channel, frame) and channel.in_band_snr > PLAIN_SNR)
        line_power *= quiet or is_line(channel, frame)  # in a crowd, a modulated one is a signal of its own
        if not own and (
            (narrow and not is_tone(channel, leading)) or (steady and channel.power > LINE_RATIO * line_power)
        ):
            return False
    beside = not any(box.low < channel.centre < box.high for box in leading)
    if beside and any(_is_own_box(box, channel) for box in narrow):
        return False
    if not leading or (not narrow and all(_stands_on(channel, box, frame) for box in leading)):
        return False
    low, high = min(box.low for box in leading), max(box.high for box in leading)
    margin = max(2 * ROW, (high - low) / 3)
    times = np.array(sorted((box.start - 4 * ROWS, box.stop + 4 * ROWS) for box in leading))
    times[1:, 0] = np.maximum(times[1:, 0], np.maximum.accumulate(times[:-1, 1]))
    share = np.maximum(channel.on_time_within(times), 0).sum() / channel.on_time
    covered = share > COVERED_SHARE or (
        share > 0.5 and channel.width > NARROW and any(box.roams for box in leading) and not is_alone(channel)
    )
    inside = min(channel.high, high + margin) - max(channel.low, low - margin) > 0.5 * channel.width
    inside |= max(box.power for box in leading) > channel.power / 2 and channel.low < (low + high) / 2 < channel.high
    return bool(covered and inside and channel.energy < 4 * sum(box.energy for box in leading))


def is_outer_tone(channel: Proposal, box: Proposal) -> bool:
    """The detector is apt to leave a hopper's outermost frequency out of its box."""
    hops = box.finder is Finder.DETECTOR and box.view is not None and box.view.label == "hop"
    near = -shared_band(channel, box) < box.width / 2 and channel.width < NARROW
    return hops and near and channel.power < 2.5 * box.power and is_tone(channel, [box])


def is_outer_line(channel: Proposal, box: Proposal) -> bool:
    """The detector draws a wide sweep's ends only roughly, and the sweep's comb goes on past them."""
    return bool(box.line_spacing) and channel.width < NARROW and -shared_band(channel, box) < BOX_ERROR * box.width


def _is_own_box(box: Proposal, channel: Proposal) -> bool:
    """Whether the detector is sure of a modulated carrier there, which no part of a sweep or a hopper is."""
    modulated = box.view is not None and box.view.label not in ("cw", "pulse") and box.finder is Finder.DETECTOR
    return modulated and box.confidence > SURE_CONFIDENCE and time_within(channel, box) > COVERED_SHARE


def _stands_on(channel: Proposal, box: Proposal, frame: Transformed) -> bool:
    """Whether it is a second, keyed signal within a sweep's or a hopper's band."""
    plain = (
        channel.bursts is not None and channel.in_band_snr > PLAIN_SNR and channel.width < min(box.width / 5, NARROW)
    )
    return plain and box.roams and channel.power > box.power / 4 and adds_power(channel, box, frame)


def _is_core_of(bursts: list[Proposal], box: Proposal, frame: Transformed) -> bool:
    """A strong burst's channel takes in its splatter and its harmonics, which the detector has learnt to leave out."""
    if not bursts:
        return False
    read_box(box, frame.baseband)
    if not box.power / 4 < max(each.power for each in bursts) < 2 * box.power:
        return False
    if frame.clipped or len(bursts) == 1:
        return frame.clipped or bursts[0].width > 1.5 * box.width
    # It is apt to take two signals for one signal's tones, which would have a constant envelope.
    return not (box.view and box.view.label in TONE_LABELS) or kurtosis(box) < TONES_KURTOSIS


def _are_its_tones(channels: list[Proposal], box: Proposal, frame: Transformed) -> bool:
    """Whether they are lines that start and stop with what the detector takes for keyed tones."""
    keyed = box.view is not None and box.view.label in TONE_LABELS and len(channels) > 1
    return keyed and all(
        each.width < NARROW
        and not is_steady(each, frame)
        and abs(each.start - box.start) + abs(each.stop - box.stop) < box.duration / 10
        for each in channels
    )


def _is_whole_of(channel: Proposal, box: Proposal) -> bool:
    """Whether it is one constant envelope over all of the box, and lasts longer than a tile can show."""
    holds = shared_band(channel, box) > COVERED_SHARE * box.width and channel.duration > 2 * box.duration
    return holds and channel.in_band_snr > 3 and kurtosis(channel) < ALONE_KURTOSIS


def _is_one_tone(box: Proposal, channels: list[Proposal], frame: Transformed) -> bool:
    """Whether what the detector takes for several tones has nearly all its power in one, the rest being harmonics."""
    if not (box.view and box.view.label in TONE_LABELS):
        return False
    read_box(box, frame.baseband)
    times = np.array([[box.start, box.stop]])
    return any(
        each.width < box.width / 3 and each.power * each.on_time_within(times)[0] > ONE_TONE_SHARE * box.energy
        for each in channels
    )


def _is_keyed_burst(channel: Proposal, frame: Transformed) -> bool:
    return channel.bursts is not None and not is_steady(channel, frame) and channel.in_band_snr > PLAIN_SNR
