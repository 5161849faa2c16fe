"""Where an emission ends, and which part continues it."""

import numpy as np

from emitscope.analysis.framing import TILE_SAMPLES
from emitscope.analysis.identify.naming import Look
from emitscope.analysis.properties import NARROW_WIDTH, ROW
from emitscope.dsp.arrays import quantile
from emitscope.dsp.image import ROWS
from emitscope.dsp.order_statistics import median
from emitscope.tracking.emission import Emission
from emitscope.tracking.parts import UNREAD_GAP, Part
from emitscope.waveforms import AGILE_LABELS, SWEEP_LABELS, VOICE_LABELS

USUAL_GAPS = 3.0
"""A silence longer than this many of its own longest gaps ends an emission."""
NEIGHBOUR_GAPS = 6
"""On each side: the gaps that say what is usual at that point."""
BRIEF_GAP = 0.1
"""Of the time on about it: a gap this short is a fade, or a pause in the keying."""
RADAR_DUTY, RADAR_PULSES = 0.1, 6
"""A train this sparse is one emission through the silences of a turning antenna."""
PULSED_DUTY = 2 * RADAR_DUTY
"""Chirps that are on for less of the time are a radar's, and no slow sweep."""
FRAMED_DUTY, MOST_SILENCES = 0.4, 256
PULSE_WIDTH_RATIO = 3.0
WORD_PAUSE_S = 1.5
HAND_KEYED_S = (0.03, 0.6)
"""From a dot at 40 words a minute to a dash at 6."""
MEMORY_SAMPLES = 2**22
"""How long an emission is kept after its end, which limits a train's period to half of that."""
RADAR_WIDTH_S, ANTENNA_TURN_S = 2e-4, 15.0
"""A sparse, regular train of pulses this short is kept for longer: through a turn of the slowest surveillance radar."""
CHIRP_GAP_S = 3.5
"""And a few chirps this short, through the longest gap of the FCC's long-pulse test radar."""
INTERVAL_RATIO = 1.5
"""After such a silence, a train whose pulses come this much faster or slower is another."""
FAINT_LINE_SAMPLES = 2**21
"""How long a faint carrier may go unseen."""
CONTINUED_WIDTH_RATIO, CONTINUED_LEVEL_RATIO, SAME_LEVEL_RATIO = 3.0, 30.0, 1.8
"""From frame to frame: how far a width may change, and a level (15 dB); and a level that is the same (2.6 dB)."""
DWELL_LABELS = frozenset({"cw", "pulse", "hop"})
DWELL_TOLERANCE, LONGEST_REST = 0.02, 1.5
"""In lengths of a hopper's dwell: how far the next one's may differ, and how long after it that may start."""
NARROWING_LABELS, NARROWING_RATIO = VOICE_LABELS | AGILE_LABELS | {"cw", "pulse"}, 6.0
"""Only these narrow by more than that from one frame to the next: as speech pauses, or a pulse weakens."""
FOREIGN_RATIO = 100.0
"""Bursts this many times as long as a sparse train's pulses are another signal's."""
BOXED_SLACK = 4 * ROWS
"""Only a detector's box has ends that may be out by this many samples."""
LEAST_OVERLAP = 0.5
"""Of the narrower of two bands, which they must have in common."""
RESHAPED_LEVEL_RATIO = 4
"""A part of another width continues an emission only within 6 dB of it."""
SAME_PERIODS, PIECE_WIDTH_RATIO = (0.9, 1.1), 1.5
"""Over a fitted sweep's or hopper's own: the period of another fit of it, and the widest that a piece of it appears."""
HOP_REACHES = (0.75, 1.5)
"""In widths of its band so far: how far from its middle a hopper may land, before its first jump and after."""
PULSE_LENGTH_TOLERANCE, INTERVAL_TOLERANCE, MOST_STAGGER = 0.2, 0.02, 0.4
"""How far a train's first pulses may differ in length, and in interval. A sparse one's may be staggered."""
RECURRING_TOLERANCE, RECURRING_RATIO = 0.05, 1.5
"""Silences recur if they agree within that fraction. One this many times as long is no part of their structure."""
HAND_KEYED_DUTY = 0.85
"""Morse is on for about half the time, and a fading carrier for more than this."""
TOUCHING_WIDTHS = 0.6
"""Of two parts' widths together: their centres' distance when they abut, with a margin."""
FEWEST_KEYED_BURSTS = 3
"""Fewer do not show the pace of hand keying."""
RESHAPED_CENTRE_FRACTION = 1 / 4
"""A signal whose width changes keeps its centre to within this fraction of the wider."""
MOVED_REACH_FRACTION = 1 / 4
"""A sweep or a hopper may move on by this fraction of the band seen so far, on either side."""


def split_at_silences(bursts: np.ndarray, longest_pause: float) -> list[np.ndarray]:
    """Splits a frame's bursts at each silence that is far longer than the gaps about it."""
    if len(bursts) < 2:
        return [bursts]
    lengths, gaps = bursts[:, 1] - bursts[:, 0], bursts[1:, 0] - bursts[:-1, 1]
    if _is_radar(bursts):
        return [bursts]
    about = np.lib.stride_tricks.sliding_window_view(np.pad(gaps, NEIGHBOUR_GAPS), 2 * NEIGHBOUR_GAPS + 1).copy()
    about[:, NEIGHBOUR_GAPS] = 0
    allowed = np.maximum(USUAL_GAPS * about.max(axis=1), BRIEF_GAP * (lengths[1:] + lengths[:-1]))
    ends = np.flatnonzero(gaps > np.maximum(allowed, longest_pause))
    if 2 < len(ends) < MOST_SILENCES and lengths.sum() > FRAMED_DUTY * (bursts[-1, 1] - bursts[0, 0]):
        # Silences that recur, and are the lesser part of the time, belong to a frame structure.
        recurring = (np.abs(gaps[ends] - gaps[ends, None]) < RECURRING_TOLERANCE * gaps[ends]).sum(axis=1) > 2
        ends = ends[gaps[ends] > RECURRING_RATIO * gaps[ends][recurring].max(initial=0)]
    return np.split(bursts, ends + 1)


def _is_radar(bursts: np.ndarray) -> bool:
    if len(bursts) < RADAR_PULSES:
        return False
    return _median_width(bursts) < RADAR_DUTY * quantile(np.diff(bursts[-16:, 0]), 0.5)


def longest_pause(label: str, bursts: np.ndarray | None, rate_hz: float) -> float:
    """People pause, between words that are spoken or keyed by hand."""
    if label not in ("pulse", "cw") or bursts is None or len(bursts) < FEWEST_KEYED_BURSTS:
        return WORD_PAUSE_S * rate_hz * (label == "ssb")
    latest = bursts[-16:]
    lengths = np.diff(latest)
    by_hand = HAND_KEYED_S[0] < median(lengths) / rate_hz < HAND_KEYED_S[1]
    return WORD_PAUSE_S * rate_hz * bool(by_hand and lengths.sum() < HAND_KEYED_DUTY * np.ptp(latest))


def goes_on(emission: Emission, part: Part, rate_hz: float) -> bool:
    """Whether the silence before the part is too short to end the emission."""
    silence = part.start - emission.stop - emission.unseen
    return silence <= 0 or silence <= _allowed_silence(emission, part, rate_hz)


def _allowed_silence(emission: Emission, part: Part, rate_hz: float) -> float:
    last = emission.last
    allowed = max(
        last.slack + part.slack,
        USUAL_GAPS * max(emission.longest_gap, part.longest_gap),
        min(BRIEF_GAP * (emission.stop - emission.start + part.stop - part.start), UNREAD_GAP),
        *(longest_pause(emission.label, bursts, rate_hz) for bursts in (emission.bursts, part.bursts)),
    )
    if last.bursts is None or part.bursts is None or emission.label in AGILE_LABELS:
        allowed = max(allowed, min(UNREAD_GAP, (emission.stop - emission.start) / 2))
    if emission.label in AGILE_LABELS and last.cut and last.bursts is None and emission.parts > 1:
        allowed = max(allowed, TILE_SAMPLES)  # a stronger signal's splatter can hide a faint one for a tile
    if emission.label == "cw" and last.faint and part.faint:
        allowed = max(allowed, FAINT_LINE_SAMPLES)
    if part.bursts is None or not (_is_radar(emission.bursts) or _is_chirped(emission, rate_hz)):
        return allowed
    lengths = [_median_width(bursts) for bursts in (emission.bursts, part.bursts)]
    if max(lengths) > PULSE_WIDTH_RATIO * min(lengths) + part.slack:
        return allowed
    if min(len(emission.bursts), len(part.bursts)) >= RADAR_PULSES and not _is_chirped(emission, rate_hz):
        intervals = [np.diff(bursts[-64:, 0]).min() for bursts in (emission.bursts, part.bursts)]
        if max(intervals) > INTERVAL_RATIO * min(intervals):
            return MEMORY_SAMPLES
    return _memory(emission, rate_hz)


def is_over(emission: Emission, now: float, rate_hz: float) -> bool:
    """Whether it has been silent for so long that nothing can continue it."""
    silence = now - emission.stop - emission.unseen
    return silence > MEMORY_SAMPLES and silence > _memory(emission, rate_hz)


def _memory(emission: Emission, rate_hz: float) -> float:
    if _is_chirped(emission, rate_hz):
        return max(MEMORY_SAMPLES, (ANTENNA_TURN_S if _is_radar(emission.bursts) else CHIRP_GAP_S) * rate_hz)
    short = (
        emission.confirmed and _is_radar(emission.bursts) and _median_width(emission.bursts) < RADAR_WIDTH_S * rate_hz
    )
    regular = short and any("period" in train.timing(False, False) for train in emission.trains.all)
    return max(MEMORY_SAMPLES, regular * ANTENNA_TURN_S * rate_hz)


def _is_chirped(emission: Emission, rate_hz: float) -> bool:
    """Whether it is a radar's short chirps, however few."""
    bursts = emission.bursts
    if emission.label != "lfm" or not len(bursts) or _median_width(bursts) > RADAR_WIDTH_S * rate_hz:
        return False
    return len(bursts) == 1 or emission.on_time < PULSED_DUTY * (emission.stop - emission.start)


def _median_width(bursts: np.ndarray) -> float:
    return quantile(bursts[-16:, 1] - bursts[-16:, 0], 0.5)


def similarity(emission: Emission, part: Part, label: str | None) -> float:
    """Above 0 where the part's band and level fit. ``label`` is the part's, if that is known yet."""
    last = emission.last
    if emission.period and emission.label in AGILE_LABELS:  # a fit has shown all of it
        same_period = not part.period or SAME_PERIODS[0] < emission.period / part.period < SAME_PERIODS[1]
        if not (same_period or label == emission.label) or part.width > PIECE_WIDTH_RATIO * (
            emission.high - emission.low
        ):
            return 0.0
    far_longer = part.on_time > FOREIGN_RATIO * len(part.on_times) * last.on_time / len(last.on_times)
    if far_longer and _is_radar(emission.bursts):
        return 0.0
    coarse = NARROW_WIDTH if _is_coarse(last, part) else 0.0
    narrower, wider = sorted((max(last.width, coarse), max(part.width, coarse)))
    apart, ratio = abs(last.centre - part.centre), max(part.snr / last.snr, last.snr / part.snr)
    shared = min((narrower + wider) / 2 - apart, narrower)
    if not shared > LEAST_OVERLAP * narrower:
        return 0.0
    agrees = label in (None, emission.label) or {label, emission.label} == {"cw", "pulse"}
    if wider < CONTINUED_WIDTH_RATIO * narrower:
        overlap = shared / (narrower + wider - shared)
        recognised = overlap > LEAST_OVERLAP and agrees and (label is not None or last.longest_gap > 0)
        level_fits = ratio < CONTINUED_LEVEL_RATIO or recognised or _is_radar(emission.bursts)
        return (overlap + agrees + 1 / ratio) * level_fits
    # Its width has changed: a call's speech and its pauses, or a strong pulse and a weak one.
    width_fits = last.width < NARROWING_RATIO * max(part.width, coarse) or emission.label in NARROWING_LABELS
    centre_fits = apart < wider * RESHAPED_CENTRE_FRACTION or emission.label in AGILE_LABELS or ratio < SAME_LEVEL_RATIO
    return 0.5 + agrees / 2 if ratio < RESHAPED_LEVEL_RATIO and width_fits and centre_fits else 0.0


def _is_coarse(one: Part, other: Part) -> bool:
    """Whether either has only the detector's box for a band."""
    boxed = max(one.slack, other.slack) >= BOXED_SLACK and (one.bursts is None or other.bursts is None)
    return boxed and max(one.width, other.width) > ROW / 2


def succeeds(emission: Emission, part: Part, look: Look, fresh: float) -> bool:
    """Whether a sweep or a hopper has moved on to it: it begins, just as strong, when the other stops.

    ``fresh`` is when the part's frame takes over from the one before.
    """
    last, labels = emission.last, {emission.label, look.label}
    if not (labels & AGILE_LABELS or labels <= DWELL_LABELS) or not _is_as_strong(part, last):
        return False
    if labels <= DWELL_LABELS and _is_next_dwell(emission, part):
        return True
    sweeps = bool(labels & SWEEP_LABELS) and labels <= SWEEP_LABELS | {"cw"}
    # A slow sweep is lost for a while about its flyback.
    tolerance = last.slack + part.slack + max(emission.longest_gap, part.longest_gap) + sweeps * UNREAD_GAP
    abuts = min(abs(max(part.start, fresh) - emission.stop), abs(part.start - emission.stop)) <= tolerance
    if not abuts:
        return False
    reach = emission.high - emission.low
    inside = emission.low - reach * MOVED_REACH_FRACTION < part.centre < emission.high + reach * MOVED_REACH_FRACTION
    if emission.period:  # so all its band is known
        piece = (
            part.width < PIECE_WIDTH_RATIO * reach if look.label == emission.label else part.duration < emission.period
        )
        return inside and piece and emission.label in AGILE_LABELS
    if sweeps:
        repeats = "period" in look.parameters or "period" in emission.looks.current.parameters
        touches = abs(part.centre - last.centre) < TOUCHING_WIDTHS * (part.width + last.width) + NARROW_WIDTH
        flies_back = emission.label == "lfm" and (part.centre - last.centre) * emission.drift <= 0
        flies_back = flies_back and not _are_pulsed(emission, part)
        return inside if repeats else touches or inside or flies_back
    if "hop" in labels:
        dwell = emission.label == look.label or min(last.width, part.width) < max(reach, part.width) / 2
        hop_reach = HOP_REACHES[emission.jumps > 0] * max(reach, part.width)
        near = abs(part.centre - (emission.low + emission.high) / 2) < hop_reach
        return dwell and near and (emission.label == "hop" or emission.stop - emission.start < part.duration)
    return labels == {"cw"} and last.strong and part.strong and part.bursts is not None and last.bursts is not None


def _are_pulsed(emission: Emission, part: Part) -> bool:
    """As a radar's chirps are, beside which a chirp in another band is another radar's."""
    so_far = max(part.start, emission.stop) - emission.start
    return emission.on_time < PULSED_DUTY * so_far or part.on_time < PULSED_DUTY * part.duration


def _is_as_strong(part: Part, other: Part) -> bool:
    return 1 / SAME_LEVEL_RATIO < part.snr / other.snr < SAME_LEVEL_RATIO


def _is_next_dwell(emission: Emission, part: Part) -> bool:
    """Of a hopper that rests between its hops: a bare carrier, elsewhere, that lasts just as long as the last one."""
    dwells = emission.bursts
    if part.bursts is None or not len(dwells) or (len(dwells) > 1 and not emission.jumps) or not part.strong:
        return False
    (start, stop), (next_start, next_stop) = dwells[-1].tolist(), part.bursts[0].tolist()
    error = DWELL_TOLERANCE * (stop - start)
    excess = (next_stop - next_start) - (stop - start)
    on_time = len(dwells) > 1 and abs(next_start - 2 * start + dwells[-2, 0]) < error
    # A frame's end cuts a dwell short, or seems to draw it out.
    as_long = -error < excess < error + part.cut * part.slack or ((part.cut or emission.last.cut) and on_time)
    return as_long and 0 < next_start - stop < LONGEST_REST * (stop - start)


def earlier_pulses(lone: list[Emission], part: Part) -> tuple[Emission, Emission] | None:
    """Of lone bursts in the part's band, the two, if any, that make a train with it, however far apart."""
    earlier_ones = sorted((old for old in lone if old.stop <= part.start), key=lambda old: old.start)
    length = part.duration
    if part.cut and earlier_ones:
        length = max(length, earlier_ones[-1].stop - earlier_ones[-1].start)
    alike = [
        old
        for old in earlier_ones
        if abs(old.stop - old.start - length) <= PULSE_LENGTH_TOLERANCE * length + 2 * part.slack
    ]
    if len(alike) < 2:
        return None
    first, second = alike[-2:]
    earlier, later = second.start - first.start, part.start - second.start
    stagger = MOST_STAGGER if length < RADAR_DUTY * later else INTERVAL_TOLERANCE
    return (first, second) if abs(earlier - later) <= stagger * later + 2 * part.slack else None
