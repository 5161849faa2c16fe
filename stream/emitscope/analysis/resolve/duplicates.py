"""Keeps one proposal for each signal that several finders saw.

Each finder takes precedence where it is best: the fits on what repeats, the survey on channels and short pulses, and
the detector on what overlaps or is faint. They are taken in that order, and what the kept ones explain is left out.
"""

import math

import numpy as np

from emitscope.analysis.kurtosis import kurtosis
from emitscope.analysis.properties import (
    LONG_SAMPLES,
    NARROW_WIDTH,
    ROW,
    SAME_POWER_RATIO,
    STRONG_SNR,
    crowd,
    has_packets,
    is_at_dc,
    is_line,
    is_noise_like,
    is_steady,
    is_strong,
    time_within,
)
from emitscope.analysis.reading import END_SEARCH_SAMPLES, READABLE_SNR, is_sparse, keep_bursts, read_box
from emitscope.analysis.records import CONFIDENT, LIKELY, Finder, Proposal, Transformed
from emitscope.analysis.resolve.explaining import is_explained, is_part_of_train, is_residue, is_same_train
from emitscope.analysis.resolve.packets import packets_on_top
from emitscope.analysis.resolve.powers import apportion_powers
from emitscope.analysis.resolve.precedence import (
    MOSTLY,
    SAME_WIDTH_RATIO,
    is_outer_line,
    is_outer_tone,
    is_part,
    line_spacing,
    takes_precedence,
)
from emitscope.analysis.resolve.pulses import with_pulses_joined
from emitscope.analysis.resolve.radars import is_made_of_radars, radar_trains
from emitscope.analysis.resolve.slices import has_more_than_slices, without_swept_slices
from emitscope.analysis.resolve.table import Table
from emitscope.analysis.resolve.traffic import is_shared_channel, is_traffic
from emitscope.analysis.resolve.trains import burst_trains, is_within_packets
from emitscope.analysis.transform import WIDE_BURST_CELLS
from emitscope.dsp.baseband import Baseband
from emitscope.dsp.image import ROWS
from emitscope.waveforms import LABELS, TONE_LABELS

LEAST_OBJECTNESS = 0.52
"""After `_discounted_objectness`. A box with less is dropped."""
GAPPED_DUTY = 0.65
"""A carrier that is on for less of its duration is a pulse train, and no AM."""
STRUNG_POWER_RATIO = 4
"""Steady channels that have 6 dB more power than a fit through them are not its tones."""
NESTED_WIDTH_RATIO = 5
"""The survey has already told a channel from any that is this much narrower within it."""
OUTER_TONE_REACH = 0.1
"""Of the band: how far from a channel the box is sought whose outermost tone or line it may be."""
WHOLE_VIEW_SAMPLES = 256 * ROWS
"""A box over half of this has seen enough of a signal, however long that lasts."""
FIT_TIME_FRACTION = 0.2
"""A fit's parameters hold for a signal if it covers this much of its time on."""
EXCESS_SIGMAS, FAINT_SIGMAS = 4.0, 2
"""Over the noise: power that is measurable, and the least that a narrow box must show to be trusted."""
TRUSTED_WIDTH, TRUSTED_NEIGHBOUR_SNR = 8 * ROW, 3
"""A wider box's power may be too thinly spread to show; but stronger neighbours could have misled the detector."""
LEAST_TONE_ENERGY = 30.0
"""Over the noise density, 15 dB. Among the millions of short tones that a frame could hold, some of noise come near."""
CLICKING_KURTOSIS = 2.5
"""Steady noise has 2."""
SWELL_WIDTH = 0.15
"""Of the band. The floor follows no narrower rise."""
MOST_CROSSED_CHANNELS = 2
"""The detector takes more for a hopper's tones, or for a sweep's lines."""
CROWDED_FLOOR_ERROR = 0.08
"""Of the noise floor in a crowded band, where skirts lift it unevenly."""
CENTRE_ERROR_ROWS = 1.5
"""Of the detector's narrowest boxes."""
SAME_CENTRE_FRACTION = 1 / 4
"""Two views of one signal have their centres within this fraction of the wider's width."""


def distinct(
    frame: Transformed, channels: list[Proposal], boxes: list[Proposal], bursts: list[Proposal], residual: Baseband
) -> list[Proposal]:
    """``residual`` is the frame without its steady channels, in which whatever else there is must show."""
    surveyed, brief = Table.of(channels), Table.of(bursts)
    kept, crowded = Table(len(channels) + len(boxes) + 2 * len(bursts)), bool(crowd(channels, frame))
    packets = packets_on_top(bursts, surveyed, frame)
    bursts = [
        burst
        for burst in bursts
        if not any(is_residue(burst, each, frame) for each in surveyed.touching(burst, burst.width))
    ]
    found = Table.of(bursts)
    channels = [
        each for each in channels if has_more_than_slices(each, found.touching(each, 1 / WIDE_BURST_CELLS), frame)
    ]
    channels = [each for each in channels if not is_shared_channel(each, found.touching(each))]
    channels = without_swept_slices(channels, bursts, frame)
    pulses, bursts = burst_trains(with_pulses_joined(bursts, residual), residual, is_sparse)
    pulses = [each for each in pulses if not is_within_packets(each, channels + found.rows)]
    radars = radar_trains(pulses + channels)
    pulses, boxes = ([each for each in some if not is_made_of_radars(each, radars)] for some in (pulses, boxes))

    boxes = _credible_boxes(boxes, surveyed, brief, crowded, frame)
    preferred = Table.of(
        [box for box in boxes if takes_precedence(box, surveyed.touching(box, ROW), boxes, crowded, frame)]
    )
    for box in preferred.rows:
        read_box(box, frame.baseband)
        box.line_spacing = line_spacing(box, surveyed.touching(box), frame)

    replacing = _keep_channels(
        kept, channels, preferred, Table.of([box for box in boxes if box.width < NARROW_WIDTH]), pulses, crowded, frame
    )
    settled = _keep_preferred(
        kept, [box for box in preferred.rows if box in replacing or box.finder is Finder.FIT], frame
    )
    for packet in packets:
        if not any(
            each.finder is not Finder.CHANNEL or each.width < 2 * packet.width for each in kept.touching(packet)
        ):
            kept.add(packet)
    trains = Table.of(pulses)
    for box in boxes:
        if box not in settled and not any(is_part_of_train(box, train, frame) for train in trains.touching(box)):
            _keep_box(kept, box, crowded, frame, residual)
    _keep_unexplained(kept, pulses, frame)
    unexplained = [each for each in bursts if not is_explained(each, kept, frame)]
    _keep_unexplained(kept, burst_trains(unexplained, residual, lambda _: True)[0], frame)
    if frame.has_several_tiles:
        _join_across_tiles(kept, bursts, frame)
    apportion_powers(kept.rows)
    return kept.rows


def _credible_boxes(
    boxes: list[Proposal], channels: Table, bursts: Table, crowded: bool, frame: Transformed
) -> list[Proposal]:
    """The most confident first."""
    boxes = sorted(
        (box for box in boxes if _discounted_objectness(box) >= LEAST_OBJECTNESS and not _is_dc_offset(box, frame)),
        key=lambda box: -box.confidence,
    )
    boxes = [box for box in boxes if not _is_swell(box, frame) and not _is_keyed_am(box, channels.touching(box))]
    boxes = [box for box in boxes if not crowded or not _is_made_of(box, channels.touching(box), frame)]
    return [box for box in boxes if not is_traffic(box, bursts.touching(box), channels.touching(box), boxes)]


def _keep_channels(
    kept: Table,
    channels: list[Proposal],
    preferred: Table,
    narrow: Table,
    pulses: list[Proposal],
    crowded: bool,
    frame: Transformed,
) -> set[Proposal]:
    """Returns the preferred boxes that have replaced a channel."""
    replacing: set[Proposal] = set()
    for channel in channels:
        over = preferred.touching(channel, 2 * ROW) or [
            box
            for box in preferred.touching(channel, OUTER_TONE_REACH)
            if is_outer_tone(channel, box) or is_outer_line(channel, box)
        ]
        if is_part(channel, over, narrow.touching(channel, ROW), crowded, frame):
            replacing.update(over)
            for box in over:
                box.best_part_snr = max(box.best_part_snr, channel.in_band_snr * (box.energy > channel.energy / 2))
                if is_outer_tone(channel, box):
                    box.low, box.high = min(box.low, channel.low), max(box.high, channel.high)
        elif not _is_flyback_splatter(channel, preferred, frame) and not any(
            is_same_train(channel, train) for train in pulses
        ):
            kept.add(channel)
    return replacing


def _is_flyback_splatter(channel: Proposal, preferred: Table, frame: Transformed) -> bool:
    """A sweep's or a hopper's comes in clicks, which a wide band shows."""
    if not any(box.bursts is None or box.is_agile for box in preferred.splatter_sources(channel)):
        return False
    return is_noise_like(channel, frame) and not (has_packets(channel) and kurtosis(channel) < CLICKING_KURTOSIS)


def _keep_preferred(kept: Table, boxes: list[Proposal], frame: Transformed) -> set[Proposal]:
    """Returns those that no kept channel already stands for."""
    boxes = [box for box in boxes if not any(_is_same(box, each) for each in kept.touching(box, ROW))]
    for box in sorted(boxes, key=_is_faint_fit):  # after whatever could have splattered it
        proven = box.finder is Finder.FIT and not (_is_faint_fit(box) and kept.splatter_sources(box))
        # A box that has replaced a strong channel must stay, or that channel would be lost.
        least_snr = READABLE_SNR if box.is_agile and box.confidence > CONFIDENT else STRONG_SNR
        alike = any(each.width > box.width / NESTED_WIDTH_RATIO for each in kept.touching(box))
        proven |= box.best_part_snr > least_snr and not alike
        if proven or not is_explained(box, kept, frame):
            kept.add(box)
    return set(boxes)


def _is_faint_fit(box: Proposal) -> bool:
    return box.finder is Finder.FIT and box.in_band_snr < 1


def _keep_box(kept: Table, box: Proposal, crowded: bool, frame: Transformed, residual: Baseband) -> None:
    near = kept.touching(box, ROW)
    crowded = crowded and not _is_clear_sweep(box, near)
    if same := next((each for each in near if _is_same(box, each)), None):
        if not crowded or box.confidence > CONFIDENT:
            _lend_view(box, same)
            if not frame.clipped:  # which spreads even a smooth sweep all over the band
                kept.update(same)
    elif not crowded or not any(is_residue(box, each, frame) for each in near):
        box.subband = None
        # The channel that a sweep's box has replaced is missing from the residual too, and may have held this one.
        sweeps = near or [each for each in kept.touching(box, OUTER_TONE_REACH) if each.is_agile]
        read_box(
            box, frame.baseband if sweeps and all(each.finder is not Finder.CHANNEL for each in sweeps) else residual
        )
        simple = not crowded and not frame.floor.is_passband(*box.band)
        if _is_confirmed(box, near, simple) and not is_explained(box, kept, frame):
            kept.add(box)


def _is_clear_sweep(box: Proposal, near: list[Proposal]) -> bool:
    """Whether the detector has had a long look at a sweep or a hopper that the crowd leaves nearly alone."""
    channels = [each for each in near if each.finder is Finder.CHANNEL and is_strong(each)]
    clear = len(channels) <= MOST_CROSSED_CHANNELS and all(each.width < NARROW_WIDTH for each in channels)
    return clear and box.is_agile and box.confidence > CONFIDENT and box.duration > WHOLE_VIEW_SAMPLES


def _keep_unexplained(kept: Table, trains: list[Proposal], frame: Transformed) -> None:
    for train in trains:
        explained = is_explained(train, kept, frame)
        if not explained or (_keeps_unboxed_packets(train, kept) and not is_explained(train, kept, frame)):
            kept.add(train)


def _keeps_unboxed_packets(train: Proposal, kept: Table) -> bool:
    """Cuts it down to those, if it has others too. Its band was read whole, and their boxes explain only them."""
    if len(train.on_times) < 2 or not has_packets(train):
        return False
    boxes = [each for each in kept.touching(train) if each.finder is Finder.DETECTOR and _is_same(each, train)]
    boxed = sum(box.on_time_within(train.on_times) for box in boxes) > MOSTLY * np.diff(train.on_times)[:, 0]
    if partly := bool(boxed.any() and not boxed.all()):
        keep_bursts(train, ~boxed)
    return partly


def _join_across_tiles(kept: Table, bursts: list[Proposal], frame: Transformed) -> None:
    """A packet's only box may end with its tile. The survey has seen the whole of it."""
    for burst in filter(has_packets, bursts):
        boxes = [each for each in kept.touching(burst) if each.finder is Finder.DETECTOR and _is_same(each, burst)]
        if len(boxes) != 1 or (box := boxes[0]).is_agile or len(box.on_times) > 1:
            continue
        if burst.duration > box.duration + END_SEARCH_SAMPLES and box.power < SAME_POWER_RATIO * burst.power:
            box.start, box.stop, box.bursts, box.subband = burst.start, burst.stop, None, None
            read_box(box, frame.baseband)


def _discounted_objectness(box: Proposal) -> float:
    """Noise offers far more short boxes than long ones, so a short one needs a higher objectness."""
    columns = max(box.duration / ROWS, 8)
    return box.objectness * columns / (columns + 2)


def _is_dc_offset(box: Proposal, frame: Transformed) -> bool:
    """The detector's image still has it. A carrier that close to it is the survey's to find."""
    return bool(frame.dc_power and box.detector_label == "cw" and is_at_dc(box, frame))


def _is_swell(box: Proposal, frame: Transformed) -> bool:
    """The detector takes a broad rise of the floor for keying. A real signal that wide is the survey's to find."""
    wide = box.width > SWELL_WIDTH and box.duration > LONG_SAMPLES / 2
    keyed = box.finder is Finder.DETECTOR and box.detector_label in LABELS and not box.is_agile
    return wide and keyed and not frame.floor.is_level(*box.band)


def _is_keyed_am(box: Proposal, channels: list[Proposal]) -> bool:
    """A train whose period jitters has lost its harmonics, and is fitted as deep AM. But AM has no gaps."""
    return "depth" in box.parameters and any(
        each.width < NARROW_WIDTH and is_strong(each) and each.on_time < GAPPED_DUTY * each.duration
        for each in channels
    )


def _is_made_of(box: Proposal, channels: list[Proposal], frame: Transformed) -> bool:
    """Whether a fit has strung steady channels together as one signal's tones."""
    if box.finder is not Finder.FIT or "tones" not in box.parameters:
        return False
    steady = sum(each.power for each in channels if is_steady(each, frame) and not is_line(each, frame))
    return steady > STRUNG_POWER_RATIO * box.power


def _is_same(box: Proposal, other: Proposal) -> bool:
    """Whether the two have one band, as far as the detector can tell."""
    narrower, wider = sorted((max(box.width, NARROW_WIDTH), max(other.width, NARROW_WIDTH)))
    centred = abs(box.centre - other.centre) < max(wider * SAME_CENTRE_FRACTION, CENTRE_ERROR_ROWS * ROW)
    return (
        other.finder in (Finder.CHANNEL, Finder.BURST)
        and centred
        and wider < SAME_WIDTH_RATIO * narrower
        and time_within(box, other) > MOSTLY
    )


def _lend_view(box: Proposal, same: Proposal) -> None:
    """The detector's opinion counts for a signal that it saw as a whole."""
    covers = time_within(same, box) * same.on_time > 0.5 * min(same.on_time, WHOLE_VIEW_SAMPLES)
    if same.view is None and covers:
        same.view, same.parameters = (
            box.view,
            box.parameters if time_within(same, box) > FIT_TIME_FRACTION and box.is_agile else {},
        )


def _is_confirmed(box: Proposal, near: list[Proposal], simple: bool) -> bool:
    """Whether the box has power of its own or, where that is too faint to measure, the detector can be trusted.

    In a ``simple`` frame the band is not crowded, and the floor about the box is level.
    """
    if box.width < TRUSTED_WIDTH and box.duration < LONG_SAMPLES and box.energy < LEAST_TONE_ENERGY * box.noise:
        return False
    noise, excess = box.noise * box.own.noise_width, box.energy / box.duration
    sigma = noise / (box.duration * box.own.noise_width) ** 0.5
    if not simple:
        sigma = math.hypot(sigma, CROWDED_FLOOR_ERROR * noise)
    if box.power > max(EXCESS_SIGMAS * sigma, READABLE_SNR * noise):
        return True
    if box.detector_label in TONE_LABELS and any(each.width < NARROW_WIDTH and each.power > box.power for each in near):
        return False  # it has taken other signals for its tones
    if not (box.confidence > LIKELY or box.objectness > CONFIDENT):
        return False
    if excess > EXCESS_SIGMAS * sigma:
        return simple or (box.confidence > CONFIDENT and not near)
    undisturbed = simple and sum(each.power for each in near) < TRUSTED_NEIGHBOUR_SNR * noise
    return undisturbed and (box.width > TRUSTED_WIDTH or excess > FAINT_SIGMAS * sigma)
