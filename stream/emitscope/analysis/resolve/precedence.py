"""Whether one box of the detector's, or the survey's channels under it, describe a signal better.

A box that takes precedence is "preferred", and replaces the channels that are its parts.
"""

import numpy as np

from emitscope.analysis.kurtosis import CONSTANT_KURTOSIS, kurtosis
from emitscope.analysis.properties import (
    ALONE_KURTOSIS,
    CLEAR_SNR,
    LONG_SAMPLES,
    NARROW_WIDTH,
    NOISY_KURTOSIS,
    ROW,
    SAME_POWER_RATIO,
    STRONG_SNR,
    UNMODULATED_LABELS,
    band_gap,
    is_alone,
    is_line,
    is_steady,
    is_strong,
    is_tone,
    shared_band,
    time_within,
    without_overlaps,
)
from emitscope.analysis.reading import adds_power, read_box
from emitscope.analysis.records import VERY_CONFIDENT, Finder, Proposal, Transformed
from emitscope.dsp.image import ROWS
from emitscope.waveforms import LABELS, TONE_LABELS

SAME_WIDTH_RATIO = 2.0
"""Two finders' widths for one signal differ by less than this."""
PREFERRED_CONFIDENCE, AGILE_CONFIDENCE = 0.4, 0.6
"""The least for a box that the channels bear out, and for a sweep's or a hopper's box on its own word."""
COVERED_FRACTION, MOSTLY, PARTLY = 0.8, 0.5, 0.3
"""Of a channel's time or band: how much of it lies in a box."""
ONE_TONE_FRACTION = 0.75
"""Of a box's energy. No tone of FSK or of a hopper has more."""
MAIN_PART_RATIO = 5
"""A channel within 7 dB of a box's power shapes its envelope."""
LINE_EXCESS_RATIO, MANY_LINES = 5.0, 24
"""A line 7 dB over those of a sweep's comb is another signal; and a comb has at least this many."""
PART_ENERGY_RATIO = 4
"""A channel with 6 dB more energy than the boxes over it is no part of them."""
CORE_POWERS, SPLATTER_WIDTH_RATIO = (0.25, 2), 1.5
"""Over a box's: the power of a channel that holds the same burst, and the width of one that holds its splatter too."""
EDGE_ERROR, END_ERROR_SAMPLES = 0.1, 4 * ROWS
"""How far a box may be out: as a fraction of its width or duration, and at each end."""
CARRIER_WIDTH_RATIO, SIDEBAND_RATIO = 5, 1.05
"""A box this much wider than the carrier in it, and with this much more power, holds its sidebands."""
SIDEBANDS_WIDTH = 3 * NARROW_WIDTH
"""A narrower sweep, in the detector's image, is much like a carrier's sidebands."""
TONES_KURTOSIS = 1.22
"""One signal's tones have less. Two like trains that are each on for half the time have about 1.3."""
SUPERIMPOSED_WIDTH_RATIO = 5
"""A second signal is this many times narrower than the sweep or the hopper that it lies in."""
CENTRAL_LINE_FRACTION = 1 / 4
"""A burst's carrier lies within this fraction of its box's width from the centre."""
ONE_TONE_WIDTH_RATIO = 3
"""A channel is only a line of a box that is this many times wider."""


def takes_precedence(
    box: Proposal, channels: list[Proposal], boxes: list[Proposal], crowded: bool, frame: Transformed
) -> bool:
    """Over the ``channels`` that it touches. ``boxes`` are all of the frame's."""
    if box.finder is Finder.FIT or (box.view and box.view.label not in LABELS):  # only it knows a taught label
        return True
    if box.confidence < PREFERRED_CONFIDENCE or box.width < NARROW_WIDTH:
        return False
    long_agile = box.is_agile and box.duration > LONG_SAMPLES
    if not crowded and long_agile and box.confidence > AGILE_CONFIDENCE and _are_dwells(channels, box, frame):
        return True
    if not channels or _is_one_tone(box, channels, frame):
        return False
    if frame.has_several_tiles and any(_is_whole_of(each, box) for each in channels):
        return False
    if not crowded and (_are_faint_patches(channels) or _are_its_tones(channels, box, frame)):
        return True
    if long_agile and _overlaps_another(box, boxes, crowded):
        return True
    if not crowded and _is_core_of(channels, box, frame):
        return True
    return (not crowded and _is_carrier_of(channels, box, frame)) or _joins(box, channels, frame)


def line_spacing(box: Proposal, channels: list[Proposal], frame: Transformed) -> float:
    """Of the comb under a confident sweep; 0 if its lines are few, or together as noisy as separate carriers are."""
    count = sum(each.width < NARROW_WIDTH and is_steady(each, frame) for each in channels)
    if count < MANY_LINES or not box.is_agile or box.confidence < VERY_CONFIDENT or kurtosis(box) > NOISY_KURTOSIS:
        return 0.0
    return box.width / count


def is_part(
    channel: Proposal, preferred: list[Proposal], narrow: list[Proposal], crowded: bool, frame: Transformed
) -> bool:
    """Whether the ``preferred`` boxes over it account for it. ``narrow`` are the narrow boxes that touch it."""
    if channel.width < NARROW_WIDTH and _is_separate_carrier(channel, preferred, narrow, crowded, frame):
        return False
    beside = not any(box.low < channel.centre < box.high for box in preferred)
    if beside and any(_is_own_box(box, channel) for box in narrow):
        return False
    if not preferred or (not narrow and all(_is_superimposed(channel, box, frame) for box in preferred)):
        return False
    return bool(
        _is_within_times(channel, preferred)
        and _is_within_band(channel, preferred)
        and channel.energy < PART_ENERGY_RATIO * sum(box.energy for box in preferred)
    )


def is_outer_tone(channel: Proposal, box: Proposal) -> bool:
    """The detector is apt to leave a hopper's outermost frequency out of its box."""
    hops = box.finder is Finder.DETECTOR and box.detector_label == "hop"
    near = band_gap(channel, box) < box.width / 2 and channel.width < NARROW_WIDTH
    return hops and near and channel.power < SAME_POWER_RATIO * box.power and is_tone(channel, [box])


def is_outer_line(channel: Proposal, box: Proposal) -> bool:
    """The detector draws a wide sweep's ends only roughly, and the sweep's comb goes on past them."""
    return bool(box.line_spacing) and channel.width < NARROW_WIDTH and band_gap(channel, box) < EDGE_ERROR * box.width


def _are_dwells(channels: list[Proposal], box: Proposal, frame: Transformed) -> bool:
    """Whether they are all narrower than the box, and not all steady. So it is if there are none."""
    several = len(channels) > 1 and not any(is_steady(each, frame) for each in channels)
    narrower = all(
        each.width < box.width * (COVERED_FRACTION if several else 1 / SAME_WIDTH_RATIO) for each in channels
    )
    return narrower and not (channels and all(is_steady(each, frame) for each in channels))


def _are_faint_patches(channels: list[Proposal]) -> bool:
    """The survey sees a faint signal only in patches."""
    faint = all(each.in_band_snr < STRONG_SNR or each.width < NARROW_WIDTH for each in channels)
    return faint and any(each.width > NARROW_WIDTH for each in channels)


def _overlaps_another(box: Proposal, boxes: list[Proposal], crowded: bool) -> bool:
    """The survey sees overlapping sweeps as one channel."""
    if box.width < SIDEBANDS_WIDTH and box.confidence < AGILE_CONFIDENCE:
        return False
    others = (
        each
        for each in boxes
        if each is not box and each.confidence > PREFERRED_CONFIDENCE and each.duration > LONG_SAMPLES
    )
    return any(
        (each.is_agile or not crowded) and band_gap(box, each) < box.width / 2 and time_within(each, box) > MOSTLY
        for each in others
    )


def _joins(box: Proposal, channels: list[Proposal], frame: Transformed) -> bool:
    """Whether the narrower channels in it are all faint, or add up to a constant envelope."""
    half_width = box.width / SAME_WIDTH_RATIO
    inside = [each for each in channels if each.width < half_width and time_within(each, box) > PARTLY]
    parts = [each for each in inside if not is_line(each, frame)]
    if not parts or any(each.width > half_width and each.in_band_snr > CLEAR_SNR for each in channels):
        return False
    if all(each.in_band_snr < STRONG_SNR for each in parts):
        return True
    read_box(box, frame.baseband)
    main = [each for each in inside if each.power > box.power / MAIN_PART_RATIO]
    if any(is_steady(each, frame) for each in main):
        # One alone would explain the box's constant envelope, and two independent ones would spoil it.
        return len(main) > 1 and kurtosis(box) < TONES_KURTOSIS
    tones = box.detector_label in TONE_LABELS and not frame.clipped
    return kurtosis(box) < (TONES_KURTOSIS if tones else CONSTANT_KURTOSIS)


def _is_separate_carrier(
    channel: Proposal, preferred: list[Proposal], narrow: list[Proposal], crowded: bool, frame: Transformed
) -> bool:
    """Whether a narrow channel has a box of its own, or is too strong to be a line of a repeating sweep's comb."""
    if any(box.finder is Finder.FIT and box in preferred for box in narrow):
        return False
    if narrow and not is_tone(channel, preferred):
        return True
    spacings = [max(channel.width, box.line_spacing, 1 / box.parameters.get("period", np.inf)) for box in preferred]
    line_power = max((box.power * each / box.width for box, each in zip(preferred, spacings, strict=True)), default=0)
    line_power *= not crowded or is_line(channel, frame)  # in a crowd, a modulated one is a signal of its own
    steady = is_line(channel, frame) or (is_steady(channel, frame) and is_strong(channel))
    return steady and channel.power > LINE_EXCESS_RATIO * line_power


def _is_within_times(channel: Proposal, boxes: list[Proposal]) -> bool:
    times = without_overlaps([(box.start - END_ERROR_SAMPLES, box.stop + END_ERROR_SAMPLES) for box in boxes])
    covered = np.maximum(channel.on_time_within(times), 0).sum() / channel.on_time
    under_agile = channel.width > NARROW_WIDTH and any(box.is_agile for box in boxes)
    return covered > COVERED_FRACTION or (covered > MOSTLY and under_agile and not is_alone(channel))


def _is_within_band(channel: Proposal, boxes: list[Proposal]) -> bool:
    """Or whether the boxes hold its middle, and most of its power."""
    low, high = min(box.low for box in boxes), max(box.high for box in boxes)
    margin = max(2 * ROW, (high - low) / 3)
    spanned = min(channel.high, high + margin) - max(channel.low, low - margin) > MOSTLY * channel.width
    if spanned and (channel.width < NARROW_WIDTH or _filled_fraction(channel, boxes) > PARTLY):
        return True
    holds_power = max(box.power for box in boxes) > MOSTLY * channel.power
    holds_energy = sum(box.energy for box in boxes) > MOSTLY * channel.energy
    return holds_power and holds_energy and channel.low < (low + high) / 2 < channel.high


def _filled_fraction(channel: Proposal, boxes: list[Proposal]) -> float:
    """Of its band and its time on. Small boxes strewn over a lightly loaded cell span it, but do not fill it."""
    times = np.array([(box.start - END_ERROR_SAMPLES, box.stop + END_ERROR_SAMPLES) for box in boxes])
    widths = [max(shared_band(channel, box), 0) + 2 * EDGE_ERROR * box.width for box in boxes]
    return float(np.maximum(channel.on_time_within(times), 0) @ widths / (channel.on_time * channel.width))


def _is_own_box(box: Proposal, channel: Proposal) -> bool:
    """Whether the detector is confident of a modulated carrier there, which no part of a sweep or a hopper is."""
    modulated = box.view is not None and box.view.label not in UNMODULATED_LABELS and box.finder is Finder.DETECTOR
    return modulated and box.confidence > VERY_CONFIDENT and time_within(channel, box) > COVERED_FRACTION


def _is_superimposed(channel: Proposal, box: Proposal, frame: Transformed) -> bool:
    """Whether it is a second, keyed signal within a sweep's or a hopper's band."""
    narrow = channel.width < min(box.width / SUPERIMPOSED_WIDTH_RATIO, NARROW_WIDTH)
    strong = channel.bursts is not None and is_strong(channel) and channel.power > CORE_POWERS[0] * box.power
    return box.is_agile and narrow and strong and adds_power(channel, box, frame)


def _is_core_of(channels: list[Proposal], box: Proposal, frame: Transformed) -> bool:
    """A strong burst's channel takes in its splatter and its harmonics, which the detector has learnt to leave out."""
    bursts = [each for each in channels if each.width > NARROW_WIDTH and _is_strong_burst(each, frame)]
    if not bursts:
        return False
    read_box(box, frame.baseband)
    if not CORE_POWERS[0] * box.power < max(each.power for each in bursts) < CORE_POWERS[1] * box.power:
        return False
    if frame.clipped or len(bursts) == 1:
        one_tone = is_alone(bursts[0]) and box.power < ONE_TONE_FRACTION * bursts[0].power
        return frame.clipped or (bursts[0].width > SPLATTER_WIDTH_RATIO * box.width and not one_tone)
    # It is apt to take two signals for one signal's tones, which would have a constant envelope.
    return box.detector_label not in TONE_LABELS or kurtosis(box) < TONES_KURTOSIS


def _is_carrier_of(channels: list[Proposal], box: Proposal, frame: Transformed) -> bool:
    """In the frame's mean spectrum, a short burst of amplitude keying may show as its carrier alone."""
    line = max(channels, key=lambda each: each.energy)
    in_step = (
        abs(line.start - box.start) + abs(line.stop - box.stop) < 2 * END_ERROR_SAMPLES + EDGE_ERROR * box.duration
    )
    central = (
        line.width < box.width / CARRIER_WIDTH_RATIO
        and abs(line.centre - box.centre) < box.width * CENTRAL_LINE_FRACTION
    )
    if box.detector_label not in ("pulse", "am") or not (in_step and central) or is_steady(line, frame):
        return False
    read_box(box, frame.baseband)
    return box.power > SIDEBAND_RATIO * line.power


def _are_its_tones(channels: list[Proposal], box: Proposal, frame: Transformed) -> bool:
    """Whether they are lines that start and stop with what the detector takes for FSK or a hopper."""
    if box.detector_label not in TONE_LABELS or len(channels) < 2:
        return False
    return all(
        each.width < NARROW_WIDTH
        and not is_steady(each, frame)
        and abs(each.start - box.start) + abs(each.stop - box.stop) < EDGE_ERROR * box.duration
        for each in channels
    )


def _is_whole_of(channel: Proposal, box: Proposal) -> bool:
    """Whether it is one signal over all of the box, and lasts longer than a tile can show.

    A constant envelope shows that it is one; so does one unbroken burst of the box's own width, if that is no sweep.
    """
    holds = shared_band(channel, box) > COVERED_FRACTION * box.width and channel.duration > 2 * box.duration
    if not (holds and channel.in_band_snr > CLEAR_SNR):
        return False
    same = not box.is_agile and len(channel.on_times) == 1 and box.width > COVERED_FRACTION * channel.width
    return same or kurtosis(channel) < ALONE_KURTOSIS


def _is_one_tone(box: Proposal, channels: list[Proposal], frame: Transformed) -> bool:
    """Whether a wide box about tones or a carrier has nearly all its power in one line, the rest being harmonics."""
    if box.detector_label not in {*TONE_LABELS, "cw"}:
        return False
    *others, strongest = sorted(each.power for each in channels)
    if others and strongest < SAME_POWER_RATIO * others[-1] and _are_its_tones(channels, box, frame):
        return False  # a box that is drawn too narrow holds little of the second
    read_box(box, frame.baseband)
    times = np.array([[box.start, box.stop]])
    return any(
        each.width < box.width / ONE_TONE_WIDTH_RATIO
        and each.power * each.on_time_within(times)[0] > ONE_TONE_FRACTION * box.energy
        for each in channels
    )


def _is_strong_burst(channel: Proposal, frame: Transformed) -> bool:
    return channel.bursts is not None and not is_steady(channel, frame) and is_strong(channel)
