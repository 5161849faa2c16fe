"""Whether signals that are already known account for a proposal."""

from dataclasses import replace

import numpy as np

from emitscope.analysis.kurtosis import CONSTANT_KURTOSIS, kurtosis
from emitscope.analysis.properties import (
    CLEAR_SNR,
    LONG_SAMPLES,
    NARROW_WIDTH,
    PACKET_TIME_BANDWIDTH,
    REPORTED_SNR,
    ROW,
    SAME_POWER_RATIO,
    STRONG_SNR,
    band_gap,
    has_packets,
    is_alone,
    is_steady,
    is_strong,
    is_tone,
    may_be_spur,
    shared_band,
    shared_time,
    time_within,
)
from emitscope.analysis.reading import is_sparse, read_box
from emitscope.analysis.records import CONFIDENT, LIKELY, VERY_CONFIDENT, Finder, Proposal, Transformed
from emitscope.analysis.resolve.precedence import AGILE_CONFIDENCE, EDGE_ERROR
from emitscope.analysis.resolve.table import Table
from emitscope.analysis.resolve.valleys import is_beyond_valley
from emitscope.dsp.baseband import WHOLE_BAND
from emitscope.dsp.keying import total_time
from emitscope.waveforms import TRAIN_LABELS

RESIDUE_WIDTHS, RESIDUE_TIME_BANDWIDTH, RESIDUE_SNR = 6.0, 40, 1000.0
"""What a filtered-out channel leaves is narrower than this many of its widths, or this brief; and under 30 dB."""
WIDEBAND_TIME_BANDWIDTH, WIDEBAND_RATIO = 500, 4
"""A burst with this many independent samples is no click; and one this much wider is no part of another signal."""
SMEARED_RATIO = 1.3
"""Two FFT sizes give one burst's energy within this ratio."""
ELEMENT_TIME_BANDWIDTH = 50
"""With fewer independent samples, a burst's envelope cannot be told from that of a few OFDM resource elements."""
MODULATED_RATIO = 1.5
"""Two measurements of one carrier's power, modulated or not, agree within 1.8 dB."""
MODULATION_SNR = 0.3
"""In the band of both. The envelope of a carrier and a fainter burst cannot be judged."""
PEAK_DENSITY_RATIO = 2.0
"""Of a noise-like signal's density in a part of its band, over its mean."""
INSIDE_FRACTION = 0.6
"""Of a proposal's band and of its time on, in another's."""
MET_PULSES_RATIO = 2.0
"""Two radars' pulses that meet on one frequency have this many times the power of one, and in phase twice that."""
SKIRT_ALLOWANCE = 0.25
"""Of a signal's power: what a measurement beside it may pick up."""
SLICE_WIDTH_RATIO = 3
"""A proposal this much narrower than a noise-like signal holds only a slice of its power."""
TRAIN_ENERGY_RATIO, TRAIN_TIME_RATIO = 4, 3
"""A box with 6 dB more energy than a train's pulses in it holds something else. So does a channel that is on for that
many times as long."""
PACKET_KURTOSIS, COEXTENSIVE_FRACTION = 1.5, 0.85
"""FSK and PSK have a lower kurtosis than splatter. Distant splatter and its cause share this much of their time."""
SPLATTER_TIME, SPLATTER_BURSTS = 0.3, 0.9
"""Splatter coincides with its cause for this fraction of its time on, or in this fraction of its bursts. A sparse
train meets any busy signal by chance, so only the second counts for it."""
MORE_PULSES_RATIO = 1.5
"""A channel with this many times a train's pulses has seen it better."""
CUT_COST_RATIO = 4
"""A band is cut at up to that many times its width. A stretch with more samples costs more than the frame's band."""
SKIRT_REACH_FRACTION = 1 / 4
"""A kept signal within this fraction of a proposal's width of it may have its skirt there."""
SEEN_PULSES_FRACTION, TRAIN_WIDTH_FRACTION = 1 / 3, 1 / 8
"""A train's own channel shows more than the first fraction of its pulses, or has the second of its width."""
HIDDEN_SNR = 3 * STRONG_SNR
"""In band. What is stronger is never put down to a signal that may go unreported."""
OUTLASTING_RATIO = 4
"""A signal lasts this many times longer than its own peaks do."""
CROSSED_WIDTH_RATIO = 4
"""A channel this many times narrower than a sweep's or a hopper's box cannot be that signal."""


def is_explained(proposal: Proposal, kept: Table, frame: Transformed) -> bool:
    """Whether the kept signals account for its power."""
    causes = [other for other in kept.splatter_sources(proposal) if _is_splatter(proposal, other, frame)]
    suspect = causes and (any(may_be_spur(proposal, each, frame) for each in causes) or not _is_packet(proposal, frame))
    if suspect and (frame.clipped or not all(is_beyond_valley(proposal, each, frame) for each in causes)):
        return True
    accounted = 0.0
    margin = max(proposal.width * SKIRT_REACH_FRACTION, 2 * ROW if proposal.width > ROW / 4 else 0)
    for other in kept.touching(proposal, margin):
        if other.finder is Finder.CHANNEL and other.width < proposal.width / 2 and is_steady(other, frame):
            if _is_modulation(proposal, other, frame):
                return True
            continue  # it has been filtered out
        if _is_second_emitter(proposal, other) or _passes_over(proposal, other):
            continue
        during = min(shared_time(other, proposal, min(1 / other.width, proposal.duration)) / proposal.on_time, 1.0)
        inside = _is_inside(proposal, other)
        if not (during or inside):
            continue
        if inside and proposal.finder is Finder.BURST and is_sparse(other):
            during *= MET_PULSES_RATIO
        constant = other.is_agile or kept.kurtosis(other) < CONSTANT_KURTOSIS
        if constant or proposal.width > other.width / SLICE_WIDTH_RATIO:
            # All of a constant envelope's power is somewhere in its band at each moment.
            reach = proposal.subband.noise_width / 2 if proposal.subband else proposal.width / 2
            seen = min(proposal.centre + reach, other.high) - max(proposal.centre - reach, other.low)
            accounted += other.power * during * (1 if inside else min(max(seen / other.width, 0) + SKIRT_ALLOWANCE, 1))
        elif inside:
            accounted += other.power * during * PEAK_DENSITY_RATIO * proposal.width / other.width
        elif proposal.finder is Finder.DETECTOR:  # a box across its edge is read with the slice that they share
            accounted += other.power * during * PEAK_DENSITY_RATIO * max(shared_band(proposal, other), 0) / other.width
        if inside and not constant and _is_fluctuation(proposal, other, during, frame):
            return True
    return proposal.power < SAME_POWER_RATIO * accounted


def is_residue(proposal: Proposal, channel: Proposal, frame: Transformed) -> bool:
    """Whether it is a steady channel's own swing of level or frequency, which filtering out the channel leaves."""
    touches = band_gap(proposal, channel) < min(channel.width, proposal.width) / 2
    small = proposal.width < RESIDUE_WIDTHS * channel.width or proposal.time_bandwidth < RESIDUE_TIME_BANDWIDTH
    weak = proposal.power < min(MODULATED_RATIO * channel.power, channel.noise * RESIDUE_SNR * channel.width)
    return touches and small and weak and channel.finder is Finder.CHANNEL and is_steady(channel, frame)


def is_part_of_train(box: Proposal, train: Proposal, frame: Transformed) -> bool:
    """Whether the box is drawn about some of the train's pulses, a part of each, or a gap between two."""
    same_band = box.width < 2 * train.width + 2 * ROW and band_gap(box, train) < ROW
    during = float(train.on_time_within(np.array([[box.start, box.stop]]))[0])
    if _outlasts(box, train) or not (during or same_band):
        return False
    if not during:  # the detector looks along time, and may go on seeing the train in its gaps
        read_box(box, frame.baseband)
        return box.in_band_snr < 1
    if not same_band:  # it may have taken two radars' pulses for one signal's tones
        if band_gap(box, train) > ROW:
            return False
        read_box(box, frame.baseband)
        return box.bursts is not None and 2 * train.power * shared_time(box, train) > box.energy
    if box.confidence < LIKELY or box.detector_label in TRAIN_LABELS:
        return True
    read_box(box, frame.baseband)
    return box.in_band_snr < 1 or box.energy < TRAIN_ENERGY_RATIO * train.power * during


def is_same_train(channel: Proposal, train: Proposal) -> bool:
    """A train's mean spectrum shows as a channel too, often only in part."""
    if channel.energy > MODULATED_RATIO * train.energy:
        return False
    if shared_band(channel, train) < 0.5 * channel.width:  # a hard-keyed one's channel takes in all its sidelobes
        return channel.low < train.low and train.high < channel.high and train.energy < MODULATED_RATIO * channel.energy
    if len(channel.on_times) > MORE_PULSES_RATIO * len(train.on_times) and channel.in_band_snr > train.in_band_snr:
        return False  # its band fits better, and shows more of the pulses
    blurred = train.on_time + 2 * len(train.on_times) / channel.width
    if channel.bursts is not None and channel.on_time > TRAIN_TIME_RATIO * blurred:
        return False
    has_its_pulses = channel.bursts is None or len(channel.bursts) > len(train.on_times) * SEEN_PULSES_FRACTION
    return has_its_pulses or channel.width > train.width * TRAIN_WIDTH_FRACTION


def _is_inside(proposal: Proposal, other: Proposal) -> bool:
    """In band and in time. The detector's edges are allowed their error, which is more for a sweep or a hopper."""
    shared = shared_band(proposal, other) + (ROW if proposal.view else 0)
    if other.is_agile:
        shared += max(2 * ROW, other.width / 5)
    elif other.finder is Finder.DETECTOR and other.detector_label == "ofdm":
        shared += EDGE_ERROR * other.width
    return shared > INSIDE_FRACTION * proposal.width and time_within(proposal, other) > INSIDE_FRACTION


def _is_fluctuation(proposal: Proposal, other: Proposal, during: float, frame: Transformed) -> bool:
    """Whether it is a noise-like signal's own peak, as resource blocks and syllables are.

    A packet differs by its constant envelope. ``during`` is the fraction of its time on in which the other is on.
    """
    # A signal that may go unreported must not hide a strong one.
    may_hide = other.in_band_snr > REPORTED_SNR or proposal.in_band_snr < HIDDEN_SNR
    outlasts = other.duration > OUTLASTING_RATIO * proposal.duration and other.on_time > proposal.on_time
    outlasts = outlasts and not (is_sparse(other) and has_packets(proposal))  # mere clicks have no such peaks
    if not (may_hide and (during > 0.5 or outlasts)):
        return False
    too_wide = proposal.width > other.width / SLICE_WIDTH_RATIO or other.width < NARROW_WIDTH
    if too_wide or proposal.width * proposal.on_time < ELEMENT_TIME_BANDWIDTH:  # for an envelope of its own to show
        return True
    read_box(proposal, frame.baseband)
    return kurtosis(proposal) > CONSTANT_KURTOSIS


def _is_modulation(burst: Proposal, carrier: Proposal, frame: Transformed) -> bool:
    """Whether the two together have just the carrier's power, in a constant envelope: a syllable of an FM call."""
    reach = 1.5 * max(carrier.centre - burst.low, burst.high - carrier.centre, carrier.width)
    low, high = carrier.centre - reach, carrier.centre + reach
    fraction = burst.power / (burst.power + carrier.power)
    too_faint = fraction * carrier.power < MODULATION_SNR * carrier.noise * (high - low)
    if too_faint or burst.power > MODULATED_RATIO * carrier.power:
        return False
    start, stop, stretch = burst.start - 4 / reach, burst.stop + 4 / reach, frame.baseband
    if stop - start < CUT_COST_RATIO * (high - low) * stretch.length:
        stretch = stretch.during(start, stop)
    limited = [carrier.limits] if carrier.limits[0] < burst.centre < carrier.limits[1] else []
    bands = [(low, high), *((max(low, lowest), min(high, highest)) for lowest, highest in limited)]
    # An independent signal would add twice this to the kurtosis.
    return any(
        kurtosis(replace(burst, subband=stretch.subband(band, limits))) < 1 + fraction * (1 - fraction)
        for band, limits in zip(bands, [WHOLE_BAND, *limited], strict=True)
    )


def _outlasts(box: Proposal, train: Proposal) -> bool:
    """Whether it is a long, narrow signal that the train's pulses merely cross."""
    narrow = box.width < train.width / WIDEBAND_RATIO
    return narrow and box.detector_label not in (None, "pulse") and box.duration > LONG_SAMPLES


def _passes_over(burst: Proposal, other: Proposal) -> bool:
    """Whether its power is spread over a band far wider than the other's, for too long to be a click."""
    if burst.width <= WIDEBAND_RATIO * other.width or other.is_agile:
        return False
    spread = burst.finder is Finder.BURST or (burst.confidence > CONFIDENT and burst.detector_label == "ofdm")
    if not (spread and burst.in_band_snr > CLEAR_SNR and burst.burst_time_bandwidth > WIDEBAND_TIME_BANDWIDTH):
        return False
    # The shortest transform smears a narrow burst as widely, but adds nothing to its power.
    energy = other.power * shared_time(other, burst) * (burst.low < other.centre < burst.high)
    return not energy / SMEARED_RATIO < burst.energy < SMEARED_RATIO * energy


def _is_second_emitter(box: Proposal, other: Proposal) -> bool:
    """The detector separates emitters that lie on top of each other."""
    if other.finder is Finder.CHANNEL:
        narrow = other.width < min(NARROW_WIDTH, box.width / CROSSED_WIDTH_RATIO)
        # It may doubt a sweep's shape. A hopper it may have made out of those very channels.
        least = VERY_CONFIDENT if box.detector_label == "hop" else AGILE_CONFIDENCE
        sure = box.objectness > VERY_CONFIDENT and box.confidence > least
        return narrow and box.is_agile and sure and box.duration > LONG_SAMPLES
    if not (box.view and other.view and other.finder in (Finder.DETECTOR, Finder.FIT)):
        return False
    return (
        box.confidence > LIKELY
        and not is_tone(box, [other])
        and box.view.label != other.view.label
        and box.duration > max(other.duration / 2, LONG_SAMPLES)
    )


def _is_packet(proposal: Proposal, frame: Transformed) -> bool:
    """Whether it is strong, modulated and steadier than noise, as no splatter is."""
    if proposal.time_bandwidth < PACKET_TIME_BANDWIDTH:
        return False
    if not proposal.subband and (proposal.view or is_strong(proposal)):
        proposal = replace(proposal)  # a burst is grouped by its box as the survey drew it
        read_box(proposal, frame.baseband)
    return has_packets(proposal) and kurtosis(proposal) < PACKET_KURTOSIS


def _is_splatter(proposal: Proposal, other: Proposal, frame: Transformed) -> bool:
    """A keyed signal's clicks spread far, and a steady one's peaks only just past its band."""
    if has_packets(proposal) and not may_be_spur(proposal, other, frame):  # it must last just as long as its cause
        shared = proposal.on_time_within(other.on_times)
        if shared.sum() < INSIDE_FRACTION * proposal.on_time:
            return False
        if band_gap(proposal, other) > other.width / 2:
            causes = other.on_times[shared > 0]
            whole = shared.sum() > COEXTENSIVE_FRACTION * max(total_time(causes), proposal.on_time)
            return bool(whole and len(causes) <= 2 * len(proposal.on_times))
    if other.bursts is None or other.is_agile:
        return True
    margin = np.array([-2, 2]) / other.width
    during = other.on_time_within(proposal.on_times + margin)
    if is_steady(other, frame):
        at_gaps = during < np.diff(proposal.on_times + margin)[:, 0] - 0.5 / other.width
        # FM's loudest peaks reach further.
        peak = proposal.width < other.width / 2 and not has_packets(proposal) and is_alone(other)
        near = band_gap(proposal, other) < other.width * (1 if peak and not is_sparse(proposal) else 0.5)
        return near or (len(other.on_times) > 1 and at_gaps.mean() > INSIDE_FRACTION)
    overlaps = during.sum() > SPLATTER_TIME * proposal.on_time and not is_sparse(proposal)
    return bool(overlaps or np.mean(during > 0) > SPLATTER_BURSTS)
