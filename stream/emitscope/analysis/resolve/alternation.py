"""Tones that alternate in time are one signal: FSK's, a hopper's, or the stretches of a slow sweep."""

import numpy as np

from emitscope.analysis.properties import band_gap, is_keyed, lie_at_both_edges
from emitscope.analysis.records import VERY_CONFIDENT, Finder, Proposal
from emitscope.analysis.resolve.products import LINE_TIME_BANDWIDTH
from emitscope.analysis.resolve.traffic import are_unrelated
from emitscope.dsp.baseband import Baseband
from emitscope.dsp.order_statistics import median

TONE_LEVEL_RATIO, TONE_WIDTH_RATIO = 2.8, 5.0
"""A receiver's tilt puts distant tones up to 4.5 dB apart, and a seldom visited one has a narrower band."""
MOST_OVERLAP = 0.3
"""Of a tone's time on, shared with the others. Its own filter blurs its edges by this much."""
LEAST_ALTERNATION = 0.33
"""How much more the others are on just before and after a tone than during it. Independent signals give 0."""
CHANCE_ALTERNATION = 2.0
"""Over the root of the number of dwells: what two hand-keyed neighbours reach by chance."""
FEWEST_DWELLS, TONE_DWELL_RATIO = 8, 6.0
"""Fewer may alternate by chance; and one signal's tones have typical dwells within this ratio."""
DWELL_LEVEL_RATIO, HANDOVER_TOLERANCE = 1.6, 0.02
"""A lone dwell is within 2 dB of its hopper, and hands over to it within this fraction of its length."""
MANY_HANDOVERS = 3
"""A dwell must hand over to its hopper this often, and this many times more often than by chance."""
MANY_TONES = 4
"""Among more, some can always be picked that seem to alternate."""
SAMPLED_DWELLS, MOST_TESTED_TONES = 64, 256
"""These bound the cost: of each tone, and in a frame."""
TONE_OVERLAP_FRACTION = 1 / 4
"""Tones overlap by less than this fraction of their width. With more they are one band's bursts."""
DWELL_BLURS = 4
"""A hopper's dwells must be this many times longer than the doubt in their ends, or anything would hand over."""
DWELL_GAP_RATIO = 4
"""A gap this many times shorter than a dwell is a change of tone, not a silence."""


def with_alternating_tones_merged(proposals: list[Proposal], baseband: Baseband) -> list[Proposal]:
    length = baseband.length
    keyed = [each for each in proposals if is_keyed(each, length) and not (each.tones or _is_phase_coded(each))]
    keyed = sorted(keyed, key=lambda each: -each.energy)[:MOST_TESTED_TONES]
    if len(keyed) < 2:
        return proposals
    levels, widths, dwells = np.log([(each.power, each.width, median(np.diff(each.on_times))) for each in keyed]).T
    lows, highs = np.array([(each.low, each.high) for each in keyed]).T
    counts = np.array([len(each.on_times) for each in keyed])
    apart = np.abs(levels - levels[:, None])
    similar = (apart < np.log(TONE_LEVEL_RATIO)) & (np.abs(widths - widths[:, None]) < np.log(TONE_WIDTH_RATIO))
    similar &= np.abs(dwells - dwells[:, None]) < np.log(TONE_DWELL_RATIO)
    if not (anchors := np.flatnonzero(similar.sum(axis=1) > 1).tolist()):
        return proposals
    during, beside = _shared_times(keyed, length)
    free, merged = np.ones(len(keyed), bool), []
    for anchor in anchors:
        if not free[anchor] or np.count_nonzero(alike := free & similar[anchor]) < 2:
            continue
        candidates = [index for index in np.argsort(apart[anchor]).tolist() if alike[index]]
        members = _alternating(anchor, candidates, during, beside, counts)
        several_bands = (
            len(members) > 1
            and lows[members].max() > highs[members].min() - np.exp(widths[anchor]) * TONE_OVERLAP_FRACTION
        )
        if not several_bands or (baseband.wraps and lie_at_both_edges([keyed[index] for index in members])):
            continue
        if len(members) == 2 and _are_time_slots(*(keyed[index] for index in members)):
            continue
        dwells_of_all = np.concatenate([keyed[index].on_times for index in members])
        if len(dwells_of_all) >= FEWEST_DWELLS and not (len(members) > MANY_TONES and are_unrelated(dwells_of_all)):
            free[members] = False
            merged.append(_merged([keyed[index] for index in members], baseband))
    used = {id(each) for each, is_free in zip(keyed, free, strict=True) if not is_free}
    return [each for each in proposals if id(each) not in used] + merged


def _is_phase_coded(proposal: Proposal) -> bool:
    """A radar's coded pulses may fall into another train's gaps for a while, but are nobody's tone."""
    return proposal.detector_label == "bpsk" and proposal.confidence > VERY_CONFIDENT


def _are_time_slots(one: Proposal, other: Proposal) -> bool:
    """Two distant carriers that are each modulated in their bursts are no FSK, and too few for a hopper."""
    modulated = all(each.burst_time_bandwidth > LINE_TIME_BANDWIDTH for each in (one, other))
    return modulated and band_gap(one, other) > max(one.width, other.width)


def with_dwells_merged(proposals: list[Proposal], baseband: Baseband) -> list[Proposal]:
    """A hopper with many channels visits some too seldom to test. Such a dwell fills one of its gaps, at its level."""
    for hopper in sorted((each for each in proposals if len(each.tones) > 2), key=lambda each: -each.energy):
        while hopper in proposals and (dwells := [each for each in proposals if _fills_gaps(each, hopper)]):
            parts = [hopper, *dwells]
            hopper = _merged(parts, baseband)
            proposals = [hopper, *(each for each in proposals if each not in parts)]
    return proposals


def _fills_gaps(dwell: Proposal, hopper: Proposal) -> bool:
    if dwell is hopper or dwell.bursts is None:
        return False
    if not 1 / DWELL_LEVEL_RATIO < dwell.power / hopper.power < DWELL_LEVEL_RATIO:
        return False
    if hopper.on_time_within(dwell.bursts).sum() > MOST_OVERLAP * dwell.on_time:
        return False
    narrower = min(dwell.width, median(np.diff(hopper.tones)))
    blur = 2 / narrower + HANDOVER_TOLERANCE * np.diff(dwell.bursts).min()
    handovers = np.abs(dwell.bursts[:, None] - hopper.on_times[:, ::-1]).min(axis=1) < blur
    probability = 2 * blur * len(hopper.on_times) / max(hopper.duration - hopper.on_time, dwell.on_time)
    least = max(min(len(dwell.bursts), MANY_HANDOVERS), MANY_HANDOVERS * probability * handovers.size)
    return bool(
        handovers.sum() >= min(least, handovers.size) and DWELL_BLURS * blur < hopper.on_time / len(hopper.on_times)
    )


def _shared_times(keyed: list[Proposal], length: int) -> tuple[np.ndarray, np.ndarray]:
    """``[i, j]``: the fraction of the time that ``j`` is on during ``i``'s bursts, and just before and after them."""
    sampled = [each.on_times[:: len(each.on_times) // SAMPLED_DWELLS + 1] for each in keyed]
    owners, bursts = np.repeat(np.arange(len(keyed)), [len(each) for each in sampled]), np.concatenate(sampled)
    shortest = np.array([np.diff(each).min() for each in sampled])
    reach = np.maximum(shortest, [median(np.diff(each)) / 2 for each in sampled])[owners]
    starts, stops = bursts.T
    sides = np.clip(np.column_stack([starts - reach, starts, stops, stops + reach]), 0, length).reshape(-1, 2)

    def duties(times: np.ndarray, owners: np.ndarray) -> np.ndarray:
        totals = np.bincount(owners, times[:, 1] - times[:, 0]) + 1e-9
        matrix = np.column_stack([np.bincount(owners, other.on_time_within(times)) / totals for other in keyed])
        np.fill_diagonal(matrix, 0)
        return matrix

    return duties(bursts, owners), duties(sides, np.repeat(owners, 2))


def _alternating(
    anchor: int, candidates: list[int], during: np.ndarray, beside: np.ndarray, dwell_counts: np.ndarray
) -> list[int]:
    members, overlapped, overlapping = [anchor], during[:, anchor], during[anchor]
    for index in candidates:
        if index != anchor and max(overlapped[index], overlapping[index]) < MOST_OVERLAP:
            members.append(index)
            overlapped, overlapping = overlapped + during[:, index], np.maximum(overlapping, during[index])
    while len(members) > 1:
        alternation = (beside[members] - during[members])[:, members].sum(axis=1)
        by_chance = CHANCE_ALTERNATION / dwell_counts[members].sum() ** 0.5 if len(members) == 2 else 0
        if alternation.min() > max(LEAST_ALTERNATION, by_chance):
            return members
        members.pop(int(alternation.argmin()))
    return []


def _merged(tones: list[Proposal], baseband: Baseband) -> Proposal:
    bursts = np.concatenate([tone.on_times for tone in tones])
    bursts = bursts[np.argsort(bursts[:, 0])]
    reached = np.maximum.accumulate(bursts[:, 1])
    ends = np.flatnonzero(bursts[1:, 0] - reached[:-1] > median(np.diff(bursts)) / DWELL_GAP_RATIO)
    bursts = np.column_stack([bursts[np.append(0, ends + 1), 0], reached[np.append(ends, -1)]])
    low, high = min(tone.low for tone in tones), max(tone.high for tone in tones)
    noise = median(np.array([tone.noise for tone in tones]))
    start, stop = float(bursts[0, 0]), float(bursts[-1, 1])
    return Proposal(
        Finder.CHANNEL,
        start,
        stop,
        low,
        high,
        power=sum(tone.energy for tone in tones) / sum(tone.on_time for tone in tones),
        noise=noise,
        background=noise,
        bursts=bursts,
        subband=baseband.during(start - 8 / (high - low), stop + 8 / (high - low)).subband((low, high)),
        best_part_snr=max(tone.in_band_snr for tone in tones),
        tones=sorted(band for tone in tones for band in tone.tones or [tone.band]),
    )
