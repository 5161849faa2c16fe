"""Whether signals that are already known account for a proposal."""

from dataclasses import replace

import numpy as np

from emitscope.analysis.reading import CONSTANT_KURTOSIS, kurtosis, read_box
from emitscope.analysis.records import Finder, Proposal, Transformed
from emitscope.analysis.resolve.table import Table
from emitscope.analysis.resolve.traits import (
    NARROW,
    PLAIN_SNR,
    ROW,
    is_steady,
    is_tone,
    shared_band,
    time_within,
)
from emitscope.dsp.baseband import WHOLE_BAND
from emitscope.dsp.image import ROWS
from emitscope.waveforms import TRAIN_LABELS

EXCURSION_WIDTHS, EXCURSION_SNR = 6.0, 1000.0
REPORTED_SNR = 6.0
"""A fainter signal may go unreported, so it must not hide a plain one."""
WIDE_CYCLES = 500
MODULATED_RATIO = 1.5
DENSITY_RATIO = 2.0
"""Of a noise-like signal's density in a part of its band, over its mean."""


def is_explained(proposal: Proposal, kept: Table, frame: Transformed) -> bool:
    """Whether the kept signals account for its power."""
    if any(_is_splatter(proposal, other, frame) for other in kept.outshining(proposal)):
        return True
    accounted = 0.0
    for other in kept.touching(proposal, max(proposal.width / 4, 2 * ROW if proposal.width > ROW / 4 else 0)):
        if other.finder is Finder.CHANNEL and is_steady(other, frame) and other.width < proposal.width / 2:
            if _is_modulation(proposal, other, frame):
                return True
            continue  # it has been filtered out
        if _is_second_emitter(proposal, other) or _passes_over(proposal, other):
            continue
        times = proposal.on_times + np.array([-1, 1]) * min(1 / other.width, proposal.duration)
        during = min(float(other.on_time_within(times).sum()) / proposal.on_time, 1.0)
        inside = (
            shared_band(proposal, other)
            + (ROW if proposal.view else 0)
            + (max(2 * ROW, other.width / 5) if other.roams else 0)
            > 0.6 * proposal.width
            and time_within(proposal, other) > 0.6
        )
        constant = other.roams or kurtosis(other) < CONSTANT_KURTOSIS
        if constant or proposal.width > other.width / 3:
            # All of a constant envelope's power is somewhere in its band at each moment.
            reach = proposal.subband.noise_width / 2 if proposal.subband else proposal.width / 2
            seen = min(proposal.centre + reach, other.high) - max(proposal.centre - reach, other.low)
            accounted += other.power * during * (1 if inside else min(max(seen / other.width, 0) + 0.25, 1))
        elif inside:
            accounted += other.power * during * DENSITY_RATIO * proposal.width / other.width
        if (
            inside
            and not constant
            and (other.in_band_snr > REPORTED_SNR or proposal.in_band_snr < 3 * PLAIN_SNR)
            and (during > 0.5 or (other.duration > 4 * proposal.duration and other.on_time > proposal.on_time))
        ):
            # A cell's resource blocks, or a voice's syllables, come and go. A packet has its own envelope.
            if proposal.width > other.width / 3 or proposal.width * proposal.on_time < 50 or other.width < NARROW:
                return True
            read_box(proposal, frame.baseband)
            if kurtosis(proposal) > CONSTANT_KURTOSIS:
                return True
    return proposal.power < 2.5 * accounted


def is_excursion(proposal: Proposal, channel: Proposal, frame: Transformed) -> bool:
    """Whether it is a steady channel's own swing of level or frequency, which filtering out the channel leaves."""
    if channel.finder is not Finder.CHANNEL or not is_steady(channel, frame):
        return False
    touches = -shared_band(proposal, channel) < min(channel.width, proposal.width) / 2
    narrow = proposal.width < EXCURSION_WIDTHS * channel.width or proposal.width * proposal.duration < 40
    own = proposal.power < MODULATED_RATIO * channel.power
    return touches and narrow and own and proposal.power < channel.noise * EXCURSION_SNR * channel.width


def is_among(box: Proposal, train: Proposal, frame: Transformed) -> bool:
    """Whether the box is drawn about some of the train's pulses, or about a part of each."""
    read = box.width < 2 * train.width + 2 * ROW and shared_band(box, train) > -ROW
    during = float(train.on_time_within(np.array([[box.start, box.stop]]))[0])
    if not during or _outlasts(box, train):
        return False
    if not read:  # it may have taken two radars' pulses for one signal's tones
        if shared_band(box, train) < -ROW:
            return False
        read_box(box, frame.baseband)
        return box.bursts is not None and 2 * train.power * float(box.on_time_within(train.on_times).sum()) > box.energy
    if box.confidence < 0.5 or (box.view and box.view.label in TRAIN_LABELS):
        return True
    read_box(box, frame.baseband)
    return box.in_band_snr < 1 or box.energy < 4 * train.power * during


def is_same_train(channel: Proposal, train: Proposal) -> bool:
    """A train's mean spectrum shows as a channel too, often only in part."""
    if shared_band(channel, train) < 0.5 * channel.width or channel.energy > 1.5 * train.energy:
        return False
    return channel.bursts is None or len(channel.bursts) > len(train.on_times) / 3 or channel.width > train.width / 8


def _is_modulation(burst: Proposal, carrier: Proposal, frame: Transformed) -> bool:
    """Whether the two together have just the carrier's power, in a constant envelope: a syllable of an FM call."""
    reach = 1.5 * max(carrier.centre - burst.low, burst.high - carrier.centre, carrier.width)
    low, high = carrier.centre - reach, carrier.centre + reach
    share = burst.power / (burst.power + carrier.power)
    if burst.power > MODULATED_RATIO * carrier.power or share * carrier.power < 0.3 * carrier.noise * (high - low):
        return False
    stretch = frame.baseband.during(burst.start - 4 / reach, burst.stop + 4 / reach)
    limited = [carrier.limits] if carrier.limits[0] < burst.centre < carrier.limits[1] else []
    bands = [(low, high), *((max(low, lowest), min(high, highest)) for lowest, highest in limited)]
    # An independent signal would add twice this to the kurtosis.
    return any(
        kurtosis(replace(burst, subband=stretch.subband(band, limits))) < 1 + share * (1 - share)
        for band, limits in zip(bands, [WHOLE_BAND, *limited], strict=True)
    )


def _outlasts(box: Proposal, train: Proposal) -> bool:
    return (
        box.width < train.width / 4 and box.view is not None and box.view.label != "pulse" and box.duration > 64 * ROWS
    )


def _passes_over(burst: Proposal, other: Proposal) -> bool:
    """Whether its power is spread over a band far wider than the other's, for too long to be a click."""
    spread = burst.finder is Finder.BURST or (
        burst.confidence > 0.8 and burst.view is not None and burst.view.label == "ofdm"
    )
    long = burst.width * burst.on_time / len(burst.on_times) > WIDE_CYCLES
    return spread and long and burst.width > 4 * other.width and burst.in_band_snr > 3 and not other.roams


def _is_second_emitter(box: Proposal, other: Proposal) -> bool:
    """The detector parts emitters that lie on top of each other."""
    if not (box.view and other.view and other.finder in (Finder.DETECTOR, Finder.FIT)):
        return False
    return (
        box.confidence > 0.5
        and not is_tone(box, [other])
        and box.view.label != other.view.label
        and box.duration > max(other.duration / 2, 64 * ROWS)
    )


def _is_splatter(proposal: Proposal, other: Proposal, frame: Transformed) -> bool:
    """A keyed signal's clicks spread far, and a steady one's peaks only just past its band."""
    if other.bursts is None or other.roams:
        return True
    if is_steady(other, frame) and len(other.on_times) == 1:
        return -shared_band(proposal, other) < other.width / 2
    times = proposal.on_times + np.array([-2, 2]) / other.width
    return bool(
        other.on_time_within(times).sum() > 0.3 * proposal.on_time or np.mean(other.on_time_within(times) > 0) > 0.9
    )
