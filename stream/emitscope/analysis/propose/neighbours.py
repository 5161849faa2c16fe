"""Neighbours that rise and fall together are one signal: a voice's formants, or the parts between fading's nulls."""

from collections.abc import Iterator

import numpy as np

from emitscope.analysis.kurtosis import CONSTANT_KURTOSIS, kurtosis
from emitscope.analysis.properties import (
    STEADY_DUTY,
    band_gap,
    has_packets,
    is_alone,
    is_line,
    is_steady,
    is_strong,
    shared_time,
)
from emitscope.analysis.propose.fluctuations import VOICE_HZ, Fluctuations
from emitscope.analysis.reading import adds_power, enclosing, read_channels
from emitscope.analysis.records import Finder, Proposal, Transformed
from emitscope.dsp.order_statistics import median

NEAR_WIDTHS, NEAR_HZ = 1.0, 1000.0
"""The widest gap between parts: in widths of the wider, or between a voice's formants."""
EDGE_SKIRT_WIDTHS, SKIRT_FRACTION = 0.15, 0.01
"""A skirt lies this close to its signal's edge, and has under this much of its energy."""
LOBE_WIDTHS = 0.04
"""Of its signal's width. A narrower skirt may be one of its lines."""
ALTERNATION_WIDTHS = 6.0
"""The widest gap between tones that are tested for alternation. Those further apart have clear bursts to compare."""
NULL_FRACTION, NOISE_KURTOSES, FADED_TIME_BANDWIDTH = 0.035, (1.85, 2.6), 1000
"""A fading null is under this much of its two sides' widths, which are noise-like and have that many samples."""
MOST_PASSES, MANY_BURSTS, MANY_PARTS = 5, 30, 8
NOISE_LIKE_KURTOSIS = 1.6
"""Between a constant envelope's 1 and noise's 2."""
SUPERIMPOSED_KURTOSIS = 1.45
"""FSK and shaped PSK have less, even with a sweep passing through them. A signal's own peaks come and go."""
TONE_RATIO = 5
"""One signal's tones differ by less, in power and in width."""
CARRIER_POWERS, TONE_POWERS, PREAMBLE_POWERS, MODEM_POWERS = (0.7, 1.4), (0.5, 2), (0.03, 3), (0.4, 2.5)
"""A line's power over that of the channel that it belongs to, for each kind; and a modem's tone's over the next."""
MODEM_TONES, MODEM_SPACING_HZ = 6, 300.0
"""No band plan has a raster this fine, so such a row of equal signals is one modem's tones."""
SKIRT_DURATION_RATIO = 1.1
"""A skirt lasts no longer than its signal, but for the blur of its narrower band."""
NULL_OVERLAP = 0.1
"""Of the narrower side's width: how far the bands on the two sides of a null may overlap."""
KEYED_TIME_RATIO, PREAMBLE_TIME_FRACTION = 0.7, 0.9
"""A hopper's tone is on for less than that of its time; and this much of a preamble's line lies in its packet."""
MODEM_SPACING_WIDTHS = 1.5
"""A modem's tones nearly touch."""
SKIRT_GAP_RATIO = 4
"""A skirt is at least this many times wider than any gap between it and its signal."""
CARRIER_OFFSET_FRACTION = 1 / 8
"""A carrier lies within this fraction of its channel's width from the centre."""


def with_neighbours_merged(channels: list[Proposal], frame: Transformed, band_hz: float) -> list[Proposal]:
    """What has been merged is wider and shows more, so it is compared with its neighbours again."""
    outers = ([channels[index] for index in indices] for indices in enclosing(channels))
    apart = [each for each, under in zip(channels, outers, strict=True) if _is_superimposed(each, under, frame)]
    channels = [each for each in channels if each not in apart]
    read_channels([each for each in channels if _notch_out(apart, each)], frame)
    untested, fluctuations = set(channels), Fluctuations(frame, band_hz)
    for _ in range(MOST_PASSES):
        before, channels = set(channels), _merged_once(channels, untested, apart, fluctuations, frame, band_hz)
        if not (untested := set(channels) - before):
            break
    return channels + apart


def _is_superimposed(channel: Proposal, under: list[Proposal], frame: Transformed) -> bool:
    """Whether it is a steady signal on top of a wider one, which would seem to vary in step with it."""
    on_top = channel.background > channel.noise and is_strong(channel) and not is_line(channel, frame)
    if not (on_top and is_steady(channel, frame) and kurtosis(channel) < SUPERIMPOSED_KURTOSIS):
        return False
    # Where an FM call's carrier rests, it has all the call's power.
    return not any(_is_between(channel.power / each.power, TONE_POWERS) and is_alone(each) for each in under)


def _notch_out(superimposed: list[Proposal], channel: Proposal) -> bool:
    """Returns whether it has gained a notch."""
    notches = [
        (each.low - each.width / 2, each.high + each.width / 2)
        for each in superimposed
        if channel.low < each.centre < channel.high
        and channel.width > 2 * each.width
        and not any(low < each.centre < high for low, high in channel.notches)
    ]
    channel.notches += notches
    return bool(notches)


def _merged_once(
    channels: list[Proposal],
    untested: set[Proposal],
    apart: list[Proposal],
    fluctuations: Fluctuations,
    frame: Transformed,
    band_hz: float,
) -> list[Proposal]:
    channels = sorted(channels, key=lambda each: each.centre)
    owners = list(range(len(channels)))
    for first, stop in _modem_tones(channels, band_hz):
        owners[first:stop] = [first] * (stop - first)
    skirts: set[int] = set()
    for index, one in enumerate(channels):
        for other_index in range(index + 1, min(index + 4, len(channels))):  # a spur may lie between
            other = channels[other_index]
            reach = max(ALTERNATION_WIDTHS * max(one.width, other.width), NEAR_HZ / band_hz)
            if owners[index] == owners[other_index] or band_gap(one, other) > reach:
                continue
            if (one not in untested and other not in untested) or skirts & {index, other_index}:
                continue
            weaker, stronger = sorted((index, other_index), key=lambda each: channels[each].energy)
            if owners.count(owners[weaker]) == 1 and _is_skirt(channels[weaker], channels[stronger]):
                owners[weaker] = owners[stronger]
                skirts.add(weaker)  # it must not tie the next signal to this one
                continue
            if _are_one(one, other, fluctuations, frame, band_hz):
                owners = [owners[index] if owner == owners[other_index] else owner for owner in owners]
    for inner, outer in _tones_within(channels, frame, band_hz):
        owners = [owners[outer] if owner == owners[inner] else owner for owner in owners]
    members: dict[int, list[Proposal]] = {}
    for owner, channel in zip(owners, channels, strict=True):
        members.setdefault(owner, []).append(channel)
    wholes = [merged(parts, frame) for parts in members.values() if len(parts) > 1]
    for whole in wholes:
        _notch_out(apart, whole)
    read_channels(wholes, frame)
    return wholes + [parts[0] for parts in members.values() if len(parts) == 1]


def _are_one(one: Proposal, other: Proposal, fluctuations: Fluctuations, frame: Transformed, band_hz: float) -> bool:
    gap, wider = band_gap(one, other), max(one.width, other.width)
    if _is_faded(one, other, gap) and (wider * band_hz > VOICE_HZ or len(one.on_times) == 1):
        return True
    near = gap < max(NEAR_WIDTHS * wider, NEAR_HZ / band_hz) or (
        not frame.clipped
        and min(len(one.on_times), len(other.on_times)) > MANY_BURSTS
        and kurtosis(one) > NOISE_LIKE_KURTOSIS
    )
    if near and fluctuations.are_in_step(one, other):
        return True
    return _could_alternate(one, other) and fluctuations.take_turns(one, other)


def _could_alternate(one: Proposal, other: Proposal) -> bool:
    alike = 1 / TONE_RATIO < one.power / other.power < TONE_RATIO and not _are_on_together(one, other)
    return alike and max(one.width, other.width) < TONE_RATIO * min(one.width, other.width)


def _are_on_together(one: Proposal, other: Proposal) -> bool:
    """About as often as by chance, where their bursts are clear. Two periodic signals can seem to take turns."""
    clear = all(has_packets(each) and each.on_time < KEYED_TIME_RATIO * each.duration for each in (one, other))
    by_chance = one.on_time * other.on_time / max(one.duration, other.duration)
    return clear and shared_time(one, other) > by_chance / 2


def _is_skirt(weaker: Proposal, stronger: Proposal) -> bool:
    """Whether it is the last 1% of the other's power, just outside the band that holds the rest."""
    reach = stronger.width * EDGE_SKIRT_WIDTHS
    beside = weaker.low < stronger.high + reach and weaker.high > stronger.low - reach
    outside = weaker.background == weaker.noise and (
        weaker.width < stronger.width / 2 or weaker.low < stronger.centre < weaker.high
    )
    faint = (
        weaker.energy < SKIRT_FRACTION * stronger.energy and weaker.duration < SKIRT_DURATION_RATIO * stronger.duration
    )
    return beside and outside and faint and not (is_strong(weaker) and _is_unlike_a_skirt(weaker, stronger))


def _is_unlike_a_skirt(weaker: Proposal, stronger: Proposal) -> bool:
    """A skirt abuts its signal and is on when that is. That of a noise-like signal has no constant envelope."""
    if has_packets(weaker) and weaker.on_time < stronger.on_time / 2:
        return True
    if LOBE_WIDTHS * stronger.width < weaker.width < SKIRT_GAP_RATIO * band_gap(weaker, stronger):
        return True
    return kurtosis(weaker) < CONSTANT_KURTOSIS < kurtosis(stronger)


def _is_faded(one: Proposal, other: Proposal, gap: float) -> bool:
    """Multipath cuts narrow nulls into a wide signal. Two noise-like signals have a wider guard band between them."""
    touching = -NULL_OVERLAP * min(one.width, other.width) < gap < NULL_FRACTION * (one.width + other.width)
    wide = min(one.width * one.on_time, other.width * other.on_time) > FADED_TIME_BANDWIDTH
    alike = touching and wide and 0.5 < one.on_time / other.on_time < 2
    return alike and all(NOISE_KURTOSES[0] < kurtosis(each) < NOISE_KURTOSES[1] for each in (one, other))


def _tones_within(channels: list[Proposal], frame: Transformed, band_hz: float) -> Iterator[tuple[int, int]]:
    """Pairs of a line and the wider channel that it belongs to: a hopper's tone, a preamble's line, or AM's carrier."""
    length = frame.baseband.length
    for index, (tone, outers) in enumerate(zip(channels, enclosing(channels), strict=True)):
        for outer in outers:
            keyed = tone.bursts is not None and tone.on_time < KEYED_TIME_RATIO * channels[outer].on_time
            whole, ratio, slack = channels[outer], tone.power / channels[outer].power, 4 / tone.width
            # A preamble's lines last no longer than its packet does.
            preamble = (
                whole.on_time < STEADY_DUTY * length
                and shared_time(whole, tone) > PREAMBLE_TIME_FRACTION * tone.on_time - slack
            )
            # A sideband that has been read with its carrier has just that power.
            centred = ratio > TONE_POWERS[0] and abs(tone.centre - whole.centre) < whole.width * CARRIER_OFFSET_FRACTION
            carrier = (centred or _is_between(ratio, CARRIER_POWERS)) and whole.width * band_hz < VOICE_HZ
            if (
                carrier
                or (keyed and _is_between(ratio, TONE_POWERS) and not adds_power(tone, whole, frame))
                or (preamble and _is_between(ratio, PREAMBLE_POWERS) and tone.on_time < STEADY_DUTY * length)
            ):
                yield index, outer


def _is_between(ratio: float, limits: tuple[float, float]) -> bool:
    return limits[0] < ratio < limits[1]


def _modem_tones(channels: list[Proposal], band_hz: float) -> list[tuple[int, int]]:
    rows, first = [], 0
    for index in range(1, len(channels) + 1):
        if index < len(channels):
            one, other = channels[index - 1], channels[index]
            close = other.centre - one.centre < min(
                MODEM_SPACING_HZ / band_hz, MODEM_SPACING_WIDTHS * max(one.width, other.width)
            )
            if close and _is_between(one.power / other.power, MODEM_POWERS):
                continue
        rows += [(first, index)] * (index - first >= MODEM_TONES)
        first = index
    return rows


def merged(parts: list[Proposal], frame: Transformed) -> Proposal:
    length = frame.baseband.length
    strongest = max(parts, key=lambda each: each.energy)
    energy = sum(each.energy for each in parts)
    # As for any band, the outermost 1% of the power does not count; nor do the harmonics of clipping.
    tail = (0.12 if frame.clipped and len(parts) < MANY_PARTS else 0.005) * energy
    reached = np.cumsum([each.energy for each in parts])
    main = [
        each
        for each, upto in zip(parts, reached.tolist(), strict=True)
        if each is strongest or (upto > tail and energy - upto + each.energy > tail)
    ]
    low, high = min(each.low for each in main), max(each.high for each in main)
    limits = min(each.limits[0] for each in main), max(each.limits[1] for each in main)
    noise = min(strongest.noise, median(np.array([each.noise for each in main])))
    background = noise * min(each.background / each.noise for each in main)
    return Proposal(
        Finder.CHANNEL,
        0,
        length,
        low,
        high,
        energy / length,
        noise,
        background,
        limits=limits,
        notches=[
            notch
            for each in main
            for notch in each.notches
            if not any(notch[0] < part.centre < notch[1] for part in parts)
        ],
    )
