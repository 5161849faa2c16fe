"""Leaves out what a stronger signal makes elsewhere in the band: its sidelobes, key clicks, harmonics and image."""

import numpy as np

from emitscope.analysis.kurtosis import CONSTANT_KURTOSIS, kurtosis
from emitscope.analysis.properties import (
    SPURIOUS_RATIO,
    STEADY_DUTY,
    has_packets,
    is_at_dc,
    is_keyed,
    lie_at_both_edges,
    may_be_spur,
    shared_time,
)
from emitscope.analysis.reading import read_box
from emitscope.analysis.records import Finder, Proposal, Transformed
from emitscope.analysis.resolve.distortion import WEAK_SIDEBAND_RATIO, is_distortion
from emitscope.dsp.image import ROWS

PRODUCT_RATIO = 8.0
"""Hard clipping leaves its third harmonic 9.5 dB down."""
SHARED_EDGES = 0.6
"""Of a product's starts and stops: the fraction that coincide with its cause's."""
DC_WANDER = 0.25
"""A signal about DC, with less than this fraction of the offset's power, is its drift."""
P_VALUE = 0.01
"""A coincidence in time that is less probable than this is taken for cause and effect."""
SPURIOUS_P_VALUE = 0.25
"""Spurs are expected under a far stronger signal, so less evidence will do."""
LINE_TIME_BANDWIDTH = 60
"""In one burst. With fewer independent samples it is a spectral line, and with more a modulated signal."""
MOST_KEYED, MOST_CAUSES = 32, 8
"""Only this many of a frame's strongest signals are tested, which bounds the cost."""
COMB_POWER_RATIO, COMB_TIME_RATIO = 4, 1.5
"""A band with this much more power than its lines, or on for this much longer, holds other signals too."""
TWO_TONE_RATIO = 4
"""FSK's two tones are within 6 dB of each other."""
WITHIN_FRACTION, DURING_FRACTION, OVERLOADED_FRACTION = 0.7, 0.9, 0.95
"""Of the time on: how much of a line's is in its packet, a click's in its causes, and a product's in an overload."""
OVERLOADING_FRACTION = 0.2
"""A signal that has the converter at its rails for this much of its time on is what overloads it."""
RARE_DUTY, MOST_TRIALS = 0.6, 8
"""Causes that are on for more of the frame coincide with anything; and only this many bursts count as independent."""
LASTING_FRACTION = 0.95
"""Of the frame. An overload that lasts longer coincides with everything."""
COINCIDENCE_P_VALUE = 5 * P_VALUE
"""Looser, since the causes must also be rare and far stronger."""


def without_products(signals: list[Proposal], frame: Transformed) -> list[Proposal]:
    kept: list[Proposal] = []
    for signal in sorted(signals, key=lambda each: -each.power):
        causes = [
            each
            for each in kept
            if each.power > PRODUCT_RATIO * signal.power and each.start < signal.stop and each.stop > signal.start
        ]
        causes = causes[:MOST_CAUSES]
        timed = frame.clipped or not _fills_its_tile(signal)
        suspects = [each for each in causes if timed and not _may_share_its_slots(signal, each, frame)]
        if not (
            _is_dc_drift(signal, frame)
            or _is_only_during(signal, suspects, frame)
            or _is_intermodulation(signal, causes, frame)
            or any(_is_in_step(signal, cause, frame.baseband.length) for cause in suspects)
            or is_distortion(signal, causes, signals, frame)
        ):
            kept.append(signal)
    return _with_lines_merged(kept, frame)


def _with_lines_merged(signals: list[Proposal], frame: Transformed) -> list[Proposal]:
    """A packet of repeating data is a comb. Its lines are in step, and two tones together have a constant envelope."""
    length = frame.baseband.length
    keyed = [each for each in signals if is_keyed(each, length)][:MOST_KEYED]
    while len(keyed) > 1:
        first, *keyed = keyed
        lines = [each for each in keyed if _is_in_step(each, first, length) and _is_in_step(first, each, length)]
        if frame.baseband.wraps and lie_at_both_edges([first, *lines]):
            lines = [each for each in lines if abs(each.centre - first.centre) < 0.5]
        if not lines:
            continue
        whole = Proposal(
            Finder.BURST,
            first.start,
            first.stop,
            min(each.low for each in (first, *lines)),
            max(each.high for each in (first, *lines)),
            noise=first.noise,
            background=first.noise,
        )
        read_box(whole, frame.baseband)
        powers = [each.power for each in (first, *lines)]
        if whole.power > COMB_POWER_RATIO * sum(powers) or whole.on_time > COMB_TIME_RATIO * first.on_time:
            continue
        # A site's channels share their time slots too, but each is modulated.
        time_bandwidth = np.median([each.burst_time_bandwidth for each in (first, *lines)])
        tones = TWO_TONE_RATIO * sorted(powers)[-2] > max(powers) and kurtosis(whole) < CONSTANT_KURTOSIS
        if tones or (len(lines) > 1 and time_bandwidth < LINE_TIME_BANDWIDTH):
            parts = [
                each
                for each in signals
                if each.bursts is not None and whole.low <= each.centre <= whole.high and _is_within(each, whole)
            ]
            whole.best_part_snr = max(each.in_band_snr for each in (first, *parts))
            keyed = [each for each in keyed if each not in parts]
            signals = [whole, *(each for each in signals if each is not first and each not in parts)]
    return signals


def _fills_its_tile(signal: Proposal) -> bool:
    """It then starts and stops with everything else in that tile."""
    if signal.finder not in (Finder.DETECTOR, Finder.FIT) or not signal.view:
        return False
    if len(signal.on_times) > 1 and not signal.is_agile:
        return False
    return signal.view.box.stop - signal.view.box.start > STEADY_DUTY * signal.view.means.grid.filled_columns


def _may_share_its_slots(signal: Proposal, other: Proposal, frame: Transformed) -> bool:
    """A site's channels start and stop together. Each is modulated in a constant envelope, which no splatter is."""
    modulated = signal.bursts is not None and signal.burst_time_bandwidth > LINE_TIME_BANDWIDTH
    if not modulated or may_be_spur(signal, other, frame):
        return False
    return kurtosis(signal) < CONSTANT_KURTOSIS


def _is_within(signal: Proposal, other: Proposal) -> bool:
    return bool(shared_time(other, signal) > WITHIN_FRACTION * signal.on_time)


def _is_in_step(signal: Proposal, cause: Proposal, length: int) -> bool:
    """Whether it is on only while the cause is, and turns on or off when that does, beyond chance."""
    tolerance = (
        1.5 / signal.width + 1.5 / cause.width + (4 * ROWS if signal.bursts is None or cause.bursts is None else 0)
    )
    if signal.bursts is not None and signal.on_time > 2 * (cause.on_time + 2 * tolerance * len(cause.on_times)):
        return False  # it has the cause's clicks among its own bursts
    own, theirs = signal.on_times.ravel(), cause.on_times.ravel()
    if own[0] < theirs[0] - tolerance or own[-1] > theirs[-1] + tolerance:
        return False
    span = max(theirs.max() - theirs.min(), 1.0)
    # The frame's own ends are no evidence.
    own, theirs = own[(own > 0) & (own < length)], theirs[(theirs > 0) & (theirs < length)]
    if not len(own) or not len(theirs):
        return False
    after = np.minimum(np.searchsorted(theirs, own), len(theirs) - 1)
    met = np.minimum(np.abs(theirs[after] - own), np.abs(theirs[np.maximum(after - 1, 0)] - own)) < tolerance
    covered = np.minimum(np.diff(theirs), 2 * tolerance).sum() + 2 * tolerance
    probability = min(covered / (span if len(own) > 2 else length), 1.0)
    if met.mean() > SHARED_EDGES + (1 - SHARED_EDGES) * probability and probability ** np.count_nonzero(met) < P_VALUE:
        return True
    # Keying faster than its own band can follow, or data that only it shows, leaves just the two ends to compare.
    ends = [(signal.start, cause.start), (signal.stop, cause.stop)]
    bursts = signal.on_times
    pause = 2 * float((bursts[1:, 0] - bursts[:-1, 1]).max(initial=0))  # one that the frame cuts short is no end
    seen = sum(pause < time < length - pause for time, _ in ends)
    most = SPURIOUS_P_VALUE if cause.power > SPURIOUS_RATIO * signal.power else P_VALUE
    return all(abs(time - other) < tolerance for time, other in ends) and (2 * tolerance / length) ** seen < most


def _is_dc_drift(signal: Proposal, frame: Transformed) -> bool:
    """A receiver's DC offset wanders, and settles slowly after a strong burst."""
    return signal.power < DC_WANDER * frame.dc_power and is_at_dc(signal, frame)


def _is_only_during(signal: Proposal, causes: list[Proposal], frame: Transformed) -> bool:
    """Whether it is on only while far stronger bursts are, and those are too rare for that to be chance."""
    if (
        len(signal.on_times) == 1
        and has_packets(signal)
        and not any(may_be_spur(signal, each, frame) for each in causes)
    ):
        return False  # of many packets, some fall within another
    length = frame.baseband.length
    stronger = [
        each for each in causes if each.power > WEAK_SIDEBAND_RATIO * signal.power and each.on_time < length / 2
    ]
    if not stronger or signal.bursts is None:
        return False
    slack = 2 / signal.width
    during = sum(shared_time(signal, each, slack) for each in stronger)
    probability = sum(each.on_time + 2 * slack * len(each.on_times) for each in stronger) / length
    improbable = probability < RARE_DUTY and probability ** min(len(signal.bursts), MOST_TRIALS) < COINCIDENCE_P_VALUE
    return during > DURING_FRACTION * signal.on_time and improbable


def _is_intermodulation(signal: Proposal, causes: list[Proposal], frame: Transformed) -> bool:
    """Whether it is on only while stronger bursts overload the receiver, or is the shift in its DC offset."""
    length = frame.baseband.length
    overloading = (
        [each for each in causes if each.on_time_within(frame.overloads).sum() > OVERLOADING_FRACTION * each.on_time]
        if len(frame.overloads)
        else []
    )
    if overloading and is_at_dc(signal, frame):
        return True
    margin = 3 / signal.width + (8 * ROWS if signal.bursts is None else 0)
    spans = np.array(
        [(each.start - margin, each.stop + margin) for each in overloading if each.duration < LASTING_FRACTION * length]
    )
    if not len(spans) or signal.on_time_within(spans).sum() < OVERLOADED_FRACTION * signal.on_time:
        return False
    times = signal.on_times + np.array([-margin, margin])
    return bool(np.mean(sum(each.on_time_within(times) for each in overloading) > 0) > DURING_FRACTION)
