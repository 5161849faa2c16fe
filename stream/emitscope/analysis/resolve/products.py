"""Leaves out what a stronger signal makes elsewhere in the band: its sidelobes, key clicks, harmonics and image."""

import numpy as np
import scipy.fft

from emitscope.analysis.reading import CONSTANT_KURTOSIS, kurtosis, read_box
from emitscope.analysis.records import Finder, Proposal, Transformed
from emitscope.analysis.resolve.traits import is_at_dc
from emitscope.dsp.baseband import squared
from emitscope.dsp.image import ROWS

PRODUCT_RATIO = 8.0
"""Hard clipping leaves its third harmonic 9.5 dB down."""
PRODUCT_WIDTH_RATIO = 16.0
"""A signal's image and harmonics are as wide as it is, though only their tops may show. They are no lines."""
SHARED_EDGES = 0.6
"""Of a product's starts and stops: the share that coincide with its cause's."""
DC_WANDER = 0.25
"""A signal about DC, with less than this fraction of the offset's power, is its drift."""
CHANCE = 0.01
SIDEBAND_RATIO = 100.0
"""Stronger sidebands have been grouped with their carrier."""
SPURIOUS_RATIO = 5000.0
"""A transmitter's own spurs and a receiver's lie 37 dB or more down."""
LINE_CYCLES = 60
MOST_KEYED, MOST_CAUSES = 32, 8
"""The strongest signals of a frame."""
LEAST_COHERENCE = 0.25
FEWEST_MEANS = 24
TESTED_SAMPLES = 2**15


def without_products(signals: list[Proposal], frame: Transformed) -> list[Proposal]:
    kept: list[Proposal] = []
    distortions = _Distortions(frame)
    for signal in sorted(signals, key=lambda each: -each.power):
        causes = [
            each
            for each in kept
            if each.power > PRODUCT_RATIO * signal.power and each.start < signal.stop and each.stop > signal.start
        ]
        causes = causes[:MOST_CAUSES]
        suspects = [each for each in causes if not _may_share_its_slots(signal, each, frame)]
        if not (
            _is_dc_drift(signal, frame)
            or _is_only_during(signal, suspects, len(frame.baseband.samples))
            or _is_intermodulation(signal, causes, frame)
            or any(_is_in_step(signal, cause, len(frame.baseband.samples)) for cause in suspects)
            or distortions.explain(signal, causes, signals)
        ):
            kept.append(signal)
    return _with_lines_merged(kept, frame)


def _with_lines_merged(signals: list[Proposal], frame: Transformed) -> list[Proposal]:
    """A packet of repeating data is a comb. Its lines are in step, and two tones together have a constant envelope."""
    length = len(frame.baseband.samples)
    keyed = [each for each in signals if each.bursts is not None and each.on_time < 0.9 * length][:MOST_KEYED]
    while len(keyed) > 1:
        first, *keyed = keyed
        if not (
            lines := [each for each in keyed if _is_in_step(each, first, length) and _is_in_step(first, each, length)]
        ):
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
        if whole.power > 4 * sum(powers) or whole.on_time > 1.5 * first.on_time:  # it has taken in other signals
            continue
        # A site's channels share their time slots too, but each is modulated.
        cycles = np.median([each.width * each.on_time / len(each.on_times) for each in (first, *lines)])
        tones = 4 * sorted(powers)[-2] > max(powers) and kurtosis(whole) < CONSTANT_KURTOSIS
        if tones or (len(lines) > 1 and cycles < LINE_CYCLES):
            parts = [
                each
                for each in signals
                if each.bursts is not None and whole.low <= each.centre <= whole.high and _is_within(each, whole)
            ]
            whole.plainest_snr = max(each.in_band_snr for each in (first, *parts))
            keyed = [each for each in keyed if each not in parts]
            signals = [whole, *(each for each in signals if each is not first and each not in parts)]
    return signals


def _may_share_its_slots(signal: Proposal, other: Proposal, frame: Transformed) -> bool:
    """A site's channels start and stop together. Each is modulated in a constant envelope, which no splatter is."""
    modulated = signal.bursts is not None and signal.width * signal.on_time > LINE_CYCLES * len(signal.bursts)
    if frame.clipped or not modulated or other.power > SPURIOUS_RATIO * signal.power:
        return False
    return kurtosis(signal) < CONSTANT_KURTOSIS


def _is_within(signal: Proposal, other: Proposal) -> bool:
    return bool(other.on_time_within(signal.on_times).sum() > 0.7 * signal.on_time)


def _is_in_step(signal: Proposal, cause: Proposal, length: int) -> bool:
    """Whether it is on only while the cause is, and turns on or off when that does, beyond chance."""
    tolerance = (
        1.5 / signal.width + 1.5 / cause.width + (4 * ROWS if signal.bursts is None or cause.bursts is None else 0)
    )
    own, theirs = signal.on_times.ravel(), cause.on_times.ravel()
    if own[0] < theirs[0] - tolerance or own[-1] > theirs[-1] + tolerance:
        return False
    span = max(np.ptp(theirs), 1.0)
    # The frame's own ends are no evidence.
    own, theirs = own[(own > 0) & (own < length)], theirs[(theirs > 0) & (theirs < length)]
    if not len(own) or not len(theirs):
        return False
    after = np.minimum(np.searchsorted(theirs, own), len(theirs) - 1)
    met = np.minimum(np.abs(theirs[after] - own), np.abs(theirs[np.maximum(after - 1, 0)] - own)) < tolerance
    covered = np.minimum(np.diff(theirs), 2 * tolerance).sum() + 2 * tolerance
    chance = min(covered / (span if len(own) > 2 else length), 1.0)
    if met.mean() > SHARED_EDGES + (1 - SHARED_EDGES) * chance and chance ** np.count_nonzero(met) < CHANCE:
        return True
    # Keying faster than its own band can follow, or data that only it shows, leaves just the two ends to compare.
    ends = [(signal.start, cause.start), (signal.stop, cause.stop)]
    bursts = signal.on_times
    pause = 2 * float((bursts[1:, 0] - bursts[:-1, 1]).max(initial=0))  # one that the frame cuts short is no end
    seen = sum(pause < time < length - pause for time, _ in ends)
    return all(abs(time - other) < tolerance for time, other in ends) and (2 * tolerance / length) ** seen < CHANCE


def _is_dc_drift(signal: Proposal, frame: Transformed) -> bool:
    """A receiver's DC offset wanders, and settles slowly after a strong burst."""
    return signal.power < DC_WANDER * frame.dc_power and is_at_dc(signal, frame)


def _is_only_during(signal: Proposal, causes: list[Proposal], length: int) -> bool:
    """Whether it is on only while far stronger bursts are, and those are too rare for that to be chance."""
    stronger = [each for each in causes if each.power > SIDEBAND_RATIO * signal.power and each.on_time < length / 2]
    if not stronger or signal.bursts is None:
        return False
    slack = 2 / signal.width
    during = sum(float(signal.on_time_within(each.on_times + np.array([-slack, slack])).sum()) for each in stronger)
    chance = sum(each.on_time + 2 * slack * len(each.on_times) for each in stronger) / length
    return during > 0.9 * signal.on_time and chance ** min(len(signal.bursts), 8) < 5 * CHANCE and chance < 0.6


def _is_intermodulation(signal: Proposal, causes: list[Proposal], frame: Transformed) -> bool:
    """Whether it is on only while stronger bursts overload the receiver, or is the shift in its DC offset."""
    length = len(frame.baseband.samples)
    overloading = (
        [each for each in causes if each.on_time_within(frame.overloads).sum() > 0.2 * each.on_time]
        if len(frame.overloads)
        else []
    )
    if overloading and is_at_dc(signal, frame):
        return True
    margin = 3 / signal.width + (8 * ROWS if signal.bursts is None else 0)
    spans = np.array(
        [(each.start - margin, each.stop + margin) for each in overloading if each.duration < 0.95 * length]
    )
    if not len(spans) or signal.on_time_within(spans).sum() < 0.95 * signal.on_time:
        return False
    times = signal.on_times + np.array([-margin, margin])
    return bool(np.mean(sum(each.on_time_within(times) for each in overloading) > 0) > 0.9)


def _twins(signal: Proposal, cause: Proposal, signals: list[Proposal]) -> list[Proposal]:
    """What could be its other sideband about that cause."""
    if cause.power < SIDEBAND_RATIO * signal.power:
        return []
    mirrored, reach = 2 * cause.centre - signal.centre, (signal.width + cause.width) / 2
    return [
        each
        for each in signals
        if each is not signal and abs(each.centre - mirrored) < reach and 0.25 < each.energy / signal.energy < 4
    ][:2]


class _Distortions:
    """An image is the input's conjugate, clipping adds its odd powers, and sidebands mirror each other.

    A signal of its own is coherent with none of those.
    """

    def __init__(self, frame: Transformed) -> None:
        self._frame = frame

    def explain(self, signal: Proposal, causes: list[Proposal], signals: list[Proposal]) -> bool:
        for cause in causes:
            for twin in _twins(signal, cause, signals):
                if self._coherence(signal, cause, 2, twin) > LEAST_COHERENCE:
                    return True
        wraps = self._frame.baseband.wraps
        orders = (-1, -3, 5, -7) if self._frame.clipped else (-1,)
        if not wraps:
            return False
        for cause in (each for each in causes if each.width < PRODUCT_WIDTH_RATIO * signal.width):
            for order in orders:
                apart = (order * (cause.centre - 0.5) - (signal.centre - 0.5) + 0.5) % 1 - 0.5
                if (
                    abs(apart) < (abs(order) * cause.width + signal.width) / 2
                    and self._coherence(signal, cause, order) > LEAST_COHERENCE
                ):
                    return True
        return False

    def _coherence(self, signal: Proposal, cause: Proposal, order: int, twin: Proposal | None = None) -> float:
        samples = self._frame.baseband.samples
        start, stop = max(signal.start, cause.start), min(signal.stop, cause.stop)
        count = scipy.fft.prev_fast_len(int(min(max(stop - start, 64), TESTED_SAMPLES, len(samples))))
        first = int(min(max((start + stop - count) / 2, 0), len(samples) - count))
        spectrum = scipy.fft.fft(samples[first : first + count] * np.hanning(count).astype(np.float32))
        places = scipy.fft.fftfreq(count) + 0.5

        def band(proposal: Proposal) -> np.ndarray:
            return np.abs(places - proposal.centre) <= proposal.width / 2 + 1 / count

        source = scipy.fft.ifft(spectrum * band(cause))
        size = np.abs(source)
        turned = (source / (size + 1e-30)) ** abs(order) * size
        if twin:
            turned = turned * scipy.fft.ifft(spectrum * band(twin)).conj()
        inside = band(signal) & ~band(cause)
        made, seen = scipy.fft.fft(turned.conj() if order < 0 else turned)[inside], spectrum[inside]
        if len(seen) < FEWEST_MEANS:  # any two lines are coherent, so only the exact place tells
            return float(len(seen) > 0 and order not in (-1, 2))
        return float(abs(np.vdot(made, seen)) ** 2 / (squared(made).sum() * squared(seen).sum() + 1e-30))
