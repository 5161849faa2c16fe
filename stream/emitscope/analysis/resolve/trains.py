"""Gathers the survey's bursts that share a band, and measures that band from the bursts' own samples."""

from collections.abc import Callable

import numpy as np

from emitscope.analysis.properties import CLEAR_SNR, has_packets, without_overlaps
from emitscope.analysis.propose.islands import occupied_band
from emitscope.analysis.reading import read_box
from emitscope.analysis.records import Finder, Proposal
from emitscope.dsp.baseband import Baseband, squared
from emitscope.dsp.fft import fft
from emitscope.dsp.keying import total_time
from emitscope.dsp.order_statistics import interpolated_quantile

TRAIN_WIDTH_RATIO = 4.0
"""A stronger pulse of the same train shows a wider band."""
TRAIN_LENGTH_RATIO = 3.0
"""A burst in its band that is this much longer than any of its own is another signal."""
CLICK_RATIO = 100.0
"""And one this much shorter is a click in its band."""
PACKET_LENGTH_RATIO, FEWEST_CLICKS, CLICKED_FRACTION = 20.0, 12, 0.7
"""A packet is that many times as long as its clicks. A train of them has so many, and this fraction in packets."""
SAMPLED_BURSTS = 16
"""The strongest, from which the band is measured."""
SAME_CENTRE_WIDTHS = 0.3
"""One train's bursts have their centres this close together."""
LONGEST_MEASURED = 2048
"""In samples. A longer burst's box has enough cells to give its band."""
LOBE_RATIO = 30.0
"""A band ends 15 dB under its peak, which is short of an unmodulated pulse's first null."""


def burst_trains(
    bursts: list[Proposal], baseband: Baseband, is_wanted: Callable[[Proposal], bool]
) -> tuple[list[Proposal], list[Proposal]]:
    """The wanted trains, read; and the other trains' bursts. A lone burst is a train of one."""
    centres, widths, lengths = np.array([(each.centre, each.width, each.duration) for each in bursts]).reshape(-1, 3).T
    free, trains, others = np.ones(len(bursts), bool), [], []
    packets = np.array([has_packets(each) for each in bursts], bool)
    for anchor in np.argsort([-each.energy for each in bursts]).tolist():
        if not free[anchor]:
            continue
        narrower, wider = np.minimum(widths, widths[anchor]), np.maximum(widths, widths[anchor])
        alike = (
            free
            & (np.abs(centres - centres[anchor]) < SAME_CENTRE_WIDTHS * narrower)
            & (wider < TRAIN_WIDTH_RATIO * narrower)
        )
        alike &= lengths > lengths[anchor] / CLICK_RATIO
        longer, shorter = np.maximum(lengths, lengths[anchor]), np.minimum(lengths, lengths[anchor])
        alike &= (packets == packets[anchor]) | (longer < PACKET_LENGTH_RATIO * shorter)
        free &= ~alike
        members = [bursts[index] for index in np.flatnonzero(alike).tolist()]
        train = _train(members)
        if is_wanted(train):
            _measure_band(train, members, baseband)
            longest = TRAIN_LENGTH_RATIO * max(each.duration for each in members)
            read_box(train, baseband, longest)
        if train.subband and train.in_band_snr > CLEAR_SNR and is_wanted(train):
            trains.append(train)
        else:
            others += members
    return trains, others


def is_within_packets(train: Proposal, others: list[Proposal]) -> bool:
    """Whether its pulses are the far-flung clicks of stronger packets, which take the lesser part of its time."""
    stronger = [each.on_times for each in others if each.power > train.power]
    if len(train.on_times) < FEWEST_CLICKS or not stronger:
        return False
    spans, length = np.concatenate(stronger), train.on_time / len(train.on_times)
    spans = spans[(np.diff(spans)[:, 0] > PACKET_LENGTH_RATIO * length) & (np.diff(spans)[:, 0] < train.duration / 2)]
    if not len(spans := spans[train.on_time_within(spans) > 2 * length]):
        return False
    times = without_overlaps(spans.tolist())
    times = times[times[:, 1] > times[:, 0]]
    clicked = train.on_time_within(times).sum() > CLICKED_FRACTION * train.on_time
    return bool(clicked and 2 * total_time(times) < train.duration)


def _train(members: list[Proposal]) -> Proposal:
    times = without_overlaps([(each.start, each.stop) for each in members])
    times[:, 1] = np.maximum(times[:, 1], times[:, 0])
    figures = np.array([(each.low, each.high, each.power, each.noise) for each in members])
    low, high, power, noise = interpolated_quantile(figures.T, 0.5).tolist()
    return Proposal(Finder.BURST, times[0, 0], times[-1, 1], low, high, power, noise, noise, bursts=times)


def _measure_band(train: Proposal, members: list[Proposal], baseband: Baseband) -> None:
    """A short transform's bins are far wider than many a pulse's band."""
    sampled = sorted(members, key=lambda each: -each.energy)[:SAMPLED_BURSTS]
    # The longest transform draws the odd short pulse out to its own length.
    strongest = [each for each in sampled if int(each.duration) <= LONGEST_MEASURED]
    if 2 * len(strongest) <= len(sampled):
        return
    longest = int(max(each.duration for each in strongest))
    bins = 2 ** (4 * longest).bit_length()
    parts = np.zeros((len(strongest), bins), np.complex64)
    for part, burst in zip(parts, strongest, strict=True):
        samples = baseband.samples[max(int(burst.start), 0) : int(burst.stop)]
        part[: len(samples)] = samples
    spectrum = squared(fft(parts, centred=True)).sum(axis=0) * bins**2
    noise = train.noise * sum(each.duration for each in strongest)
    first, stop = int(train.low * bins), int(train.high * bins) + 1
    excess = spectrum[first:stop] - noise
    if excess.max() > 0:
        clear = np.flatnonzero(
            excess > max(excess.max() / LOBE_RATIO, min(2 * noise / len(strongest) ** 0.5, excess.max() / 2))
        )
        low, high = first + clear[0] + np.array(occupied_band(excess[clear[0] : clear[-1] + 1]))
        train.low, train.high = float(low) / bins, float(high) / bins
