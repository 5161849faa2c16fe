"""Keeps one proposal for each signal that several finders saw.

Each finder leads where it is best: the fits on what repeats, the survey on channels and on short pulses, and the
detector on what overlaps or is faint. They are taken in that order, and what the kept ones explain is left out.
"""

import math

from emitscope.analysis.reading import READABLE_SNR, is_sparse, read_box
from emitscope.analysis.records import Finder, Proposal, Transformed
from emitscope.analysis.resolve.explaining import is_among, is_excursion, is_explained, is_same_train
from emitscope.analysis.resolve.leading import (
    SAME_WIDTH_RATIO,
    is_outer_line,
    is_outer_tone,
    is_part,
    leads,
    line_spacing,
)
from emitscope.analysis.resolve.packets import packets_on_top
from emitscope.analysis.resolve.powers import share_powers
from emitscope.analysis.resolve.pulses import with_pulses_joined
from emitscope.analysis.resolve.slices import has_more_than_slices
from emitscope.analysis.resolve.table import Table
from emitscope.analysis.resolve.traffic import is_shared, is_traffic
from emitscope.analysis.resolve.trains import burst_trains
from emitscope.analysis.resolve.traits import (
    NARROW,
    PLAIN_SNR,
    ROW,
    is_at_dc,
    is_crowded,
    is_line,
    is_noisy,
    is_steady,
    time_within,
)
from emitscope.analysis.transform import WIDE_BURST_CELLS
from emitscope.dsp.baseband import Baseband
from emitscope.dsp.image import ROWS
from emitscope.waveforms import TONE_LABELS

LEAST_OBJECTNESS, SURE = 0.52, 0.8
KEYED_DUTY = 0.65
EXCESS_SIGMAS = 4.0
FLOOR_ERROR = 0.08
"""Of the noise floor in a crowded band, where skirts lift it unevenly."""


def distinct(
    frame: Transformed, channels: list[Proposal], boxes: list[Proposal], bursts: list[Proposal], residual: Baseband
) -> list[Proposal]:
    """``residual`` is the frame without its steady channels, in which whatever else there is must show."""
    surveyed, kept = Table.of(channels), Table(len(channels) + len(boxes) + 2 * len(bursts))
    quiet = not is_crowded(channels, frame)
    boxes = sorted(
        (box for box in boxes if _sureness(box) >= LEAST_OBJECTNESS and not _is_dc_offset(box, frame)),
        key=lambda box: -box.confidence,
    )
    boxes = [box for box in boxes if not _is_keyed_am(box, surveyed.touching(box))]
    boxes = [box for box in boxes if quiet or not _is_made_of(box, surveyed.touching(box), frame)]
    brief = Table.of(bursts)
    boxes = [box for box in boxes if not is_traffic(box, brief.touching(box))]
    leading = Table.of([box for box in boxes if leads(box, surveyed.touching(box, ROW), boxes, quiet, frame)])
    for box in leading.rows:
        read_box(box, frame.baseband)
        box.line_spacing = line_spacing(box, surveyed.touching(box), frame)
    packets = packets_on_top(bursts, surveyed, frame)
    bursts = [
        burst
        for burst in bursts
        if not any(is_excursion(burst, each, frame) for each in surveyed.touching(burst, burst.width))
    ]
    found = Table.of(bursts)
    channels = [
        each for each in channels if has_more_than_slices(each, found.touching(each, 1 / WIDE_BURST_CELLS), frame)
    ]
    channels = [each for each in channels if not is_shared(each, found.touching(each))]
    pulses, bursts = burst_trains(with_pulses_joined(bursts, residual), residual, is_sparse)

    absorbing = _keep_channels(
        kept, channels, leading, Table.of([box for box in boxes if box.width < NARROW]), pulses, quiet, frame
    )
    led = _keep_leading(kept, [box for box in leading.rows if box in absorbing or box.finder is Finder.FIT], frame)
    for packet in packets:
        if not any(
            each.finder is not Finder.CHANNEL or each.width < 2 * packet.width for each in kept.touching(packet)
        ):
            kept.add(packet)
    trains = Table.of(pulses)
    for box in boxes:
        if box not in led and not any(is_among(box, train, frame) for train in trains.touching(box)):
            _keep_box(kept, box, quiet, frame, residual)
    _keep_unexplained(kept, pulses, frame)
    unexplained = [each for each in bursts if not is_explained(each, kept, frame)]
    _keep_unexplained(kept, burst_trains(unexplained, residual, lambda _: True)[0], frame)
    share_powers(kept.rows)
    return kept.rows


def _keep_channels(
    kept: Table,
    channels: list[Proposal],
    leading: Table,
    narrow: Table,
    pulses: list[Proposal],
    quiet: bool,
    frame: Transformed,
) -> set[Proposal]:
    """Returns the leading boxes that have taken a channel's place."""
    absorbing: set[Proposal] = set()
    for channel in channels:
        over = leading.touching(channel, 2 * ROW) or [
            box for box in leading.touching(channel, 0.1) if is_outer_tone(channel, box) or is_outer_line(channel, box)
        ]
        if is_part(channel, over, narrow.touching(channel, ROW), quiet, frame):
            absorbing.update(over)
            for box in over:
                box.plainest_snr = max(box.plainest_snr, channel.in_band_snr * (box.energy > channel.energy / 2))
                if is_outer_tone(channel, box):
                    box.low, box.high = min(box.low, channel.low), max(box.high, channel.high)
        elif any(box.bursts is None or box.roams for box in leading.outshining(channel)) and is_noisy(channel, frame):
            continue
        elif not any(is_same_train(channel, train) for train in pulses):
            kept.add(channel)
    return absorbing


def _keep_leading(kept: Table, boxes: list[Proposal], frame: Transformed) -> set[Proposal]:
    """Returns those that no kept channel already stands for."""
    boxes = [box for box in boxes if not any(_is_same(box, each) for each in kept.touching(box, ROW))]
    for box in boxes:
        proven = box.finder is Finder.FIT and not (box.in_band_snr < 1 and kept.outshining(box))
        # Or the channels that it took would be lost. The survey has already told those from any narrow one within.
        alike = [each for each in kept.touching(box) if each.width > box.width / 5]
        proven |= box.plainest_snr > (READABLE_SNR if box.roams and box.confidence > SURE else PLAIN_SNR) and not alike
        if proven or not is_explained(box, kept, frame):
            kept.add(box)
    return set(boxes)


def _keep_box(kept: Table, box: Proposal, quiet: bool, frame: Transformed, residual: Baseband) -> None:
    near = kept.touching(box, ROW)
    if same := next((each for each in near if _is_same(box, each)), None):
        if quiet or box.confidence > SURE:
            _lend_view(box, same)
    elif quiet or not any(is_excursion(box, each, frame) for each in near):
        box.subband = None
        read_box(box, residual if any(each.finder is Finder.CHANNEL for each in near) or not near else frame.baseband)
        if _holds_up(box, near, quiet and not frame.floor.is_passband(*box.band)) and not is_explained(
            box, kept, frame
        ):
            kept.add(box)


def _keep_unexplained(kept: Table, trains: list[Proposal], frame: Transformed) -> None:
    for train in trains:
        if not is_explained(train, kept, frame):
            kept.add(train)


def _sureness(box: Proposal) -> float:
    """Noise offers far more short boxes than long ones, so a short one needs a higher objectness."""
    columns = max(box.duration / ROWS, 8)
    return box.objectness * columns / (columns + 2)


def _is_dc_offset(box: Proposal, frame: Transformed) -> bool:
    """The detector's image still has it. A carrier that close to it is the survey's to find."""
    return bool(frame.dc_power and box.view and box.view.label == "cw" and is_at_dc(box, frame))


def _is_keyed_am(box: Proposal, channels: list[Proposal]) -> bool:
    """A train whose period jitters has lost its harmonics, and is fitted as deep AM. But AM has no gaps."""
    return "depth" in box.parameters and any(
        each.width < NARROW and each.in_band_snr > PLAIN_SNR and each.on_time < KEYED_DUTY * each.duration
        for each in channels
    )


def _is_made_of(box: Proposal, channels: list[Proposal], frame: Transformed) -> bool:
    """Whether a fit has strung steady channels together as one signal's tones."""
    if box.finder is not Finder.FIT or "tones" not in box.parameters:
        return False
    return sum(each.power for each in channels if is_steady(each, frame) and not is_line(each, frame)) > 4 * box.power


def _is_same(box: Proposal, other: Proposal) -> bool:
    """Whether the two have one band, as far as the detector can tell."""
    narrower, wider = sorted((max(box.width, NARROW), max(other.width, NARROW)))
    centred = abs(box.centre - other.centre) < max(wider / 4, 1.5 * ROW)
    return (
        other.finder in (Finder.CHANNEL, Finder.BURST)
        and centred
        and wider < SAME_WIDTH_RATIO * narrower
        and time_within(box, other) > 0.5
    )


def _lend_view(box: Proposal, same: Proposal) -> None:
    """The detector's opinion counts for a signal that it saw as a whole."""
    covers = time_within(same, box) * same.on_time > 0.5 * min(same.on_time, 256 * ROWS)
    if same.view is None and covers:
        same.view, same.parameters = box.view, box.parameters if time_within(same, box) > 0.2 and box.roams else {}


def _holds_up(box: Proposal, near: list[Proposal], quiet: bool) -> bool:
    """Whether the box has power of its own or, where that is too faint to measure, can be taken on trust."""
    noise, excess = box.noise * box.own.noise_width, box.energy / box.duration
    deviation = noise / (box.duration * box.own.noise_width) ** 0.5
    if not quiet:
        deviation = math.hypot(deviation, FLOOR_ERROR * noise)
    believed = box.confidence > 0.5 or box.objectness > SURE
    if box.power > max(EXCESS_SIGMAS * deviation, READABLE_SNR * noise):
        return True
    if (
        box.view
        and box.view.label in TONE_LABELS
        and any(each.width < NARROW and each.power > box.power for each in near)
    ):
        return False  # it has taken other signals for its tones
    if excess > EXCESS_SIGMAS * deviation:
        return believed and (quiet or (box.confidence > SURE and not near))
    return (
        believed
        and quiet
        and sum(each.power for each in near) < 3 * noise
        and (box.width > 8 * ROW or excess > 2 * deviation)
    )
