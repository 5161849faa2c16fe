"""Whether an emission is a known emitter's."""

import math

from emitscope.records import Detection
from emitscope.tracking.emitters import seams
from emitscope.tracking.emitters.emitter import CHANNEL_LABELS, Emitter
from emitscope.tracking.emitters.live_emission import LiveEmission
from emitscope.tracking.emitters.profile import Profile, same_waveform
from emitscope.waveforms import AGILE_LABELS, LINE_LABELS, TONE_LABELS, VOICE_CARRIER_LABELS

FINEST_OFFSET, FINEST_WIDTH = 1 / 8192, 1 / 4096
"""In cycles per sample. Readings of one narrow emitter differ by this much, and the analysis splits any further."""
TRANSMITTER_DRIFT, MOST_DRIFT_HZ = 10e-6, 5e3
"""Of its frequency: how far a cheap transmitter moves between bursts. Any further may be the next channel."""
MATCHED_WIDTH_RATIO, LINE_WIDTH_RATIO = 2.5, 8.0
"""How far one emitter's widths differ. A line's depends on how long it was seen for."""
FIRM_EVIDENCE, WEAK_EVIDENCE = 0.5, 0.125
"""Of `LiveEmission.label_evidence`: one part at 0.71, or two at 0.5; and one at 0.35."""
SETTLED_CONFIDENCE = 0.65
"""An emitter's label is settled from this confidence, or after `ENOUGH_EVIDENCE` detections."""
SAME_LEVEL_DB = 3.0
UNMODULATED = [{"cw", label} for label in VOICE_CARRIER_LABELS]
"""A station with nothing to say is a bare carrier."""
FRAGMENT_SAMPLES = 2**16
FRAGMENT_LABELS = frozenset({"cw", "pulse", "lfm"})
"""What one tone, or one stretch, of a wider waveform looks like."""
SHARED_SAMPLES = 2**15
"""Two emissions that overlap by this long are not one emitter's, with ends that were only guessed."""
_ANY_WIDTH = AGILE_LABELS | VOICE_CARRIER_LABELS | LINE_LABELS

ENOUGH_EVIDENCE = 6
STRAYED_CONFIDENCE, FIRM_CONFIDENCE = 0.2, 0.7
"""A part under the first, in an emission over the second, may be another emitter's."""
SEAM_LEVEL_DB = 10.0
"""Between the power densities of two views of one signal. The filter's edge takes some of each."""
CHANGED_LEVEL_DB = 6
"""A smaller change may be fading, and is no event."""
HARMONIC_TOLERANCE, HARMONIC_WIDTH_RATIO = 0.03, 1.6
"""A misread symbol rate is this near a whole multiple, in a band that has changed by less than this."""
USUAL_VOTES = 0.25
"""A label with this fraction of an emitter's votes is one that it often gets."""
SAME_CHANNEL_FRACTION, SAME_CARRIER_FRACTION = 1 / 4, 1 / 8
"""Centres within the first fraction of the width are one channel's. A keyed carrier lies within the second."""


def reach_hz(emission: LiveEmission) -> tuple[float, float]:
    """An emitter that can match has some of its band in this."""
    low, high = emission.band_hz
    margin = (high - low) / 2 + _finest_offset_hz(emission)
    return low - margin, high + margin


def narrowest_hz(emission: LiveEmission) -> float:
    """No narrower emitter can match."""
    low, high = emission.band_hz
    least_hz = (high - low) / LINE_WIDTH_RATIO
    any_width = emission.last.label in _ANY_WIDTH
    return 0.0 if any_width or least_hz <= FINEST_WIDTH * emission.rate else least_hz


def distance(emission: LiveEmission, emitter: Emitter, stepping: bool) -> float | None:
    """None if it cannot be that emitter's. ``stepping`` is whether the stream has had other tunings."""
    found = _distance(emission, emitter)
    return _seam_distance(emission, emitter) if found is None and emitter.is_seamed(emission, stepping) else found


def _seam_distance(emission: LiveEmission, emitter: Emitter) -> float | None:
    """A part of a signal is often misnamed, so only its place and its level count."""
    known = emitter.profile
    band_hz = known.low_hz, known.high_hz
    apart_db = seams.density_db(emission.profile.snr_db, emission.band_hz) - seams.density_db(known.snr_db, band_hz)
    fits = abs(apart_db) < SEAM_LEVEL_DB and seams.are_one(emission.band_hz, emission.seen_hz, band_hz, emitter.seen_hz)
    return 2 + abs(apart_db) / 20 if fits and not _is_busy(emitter, emission) else None


def _distance(emission: LiveEmission, emitter: Emitter) -> float | None:
    if (by_band := _band_distance(emission, emitter)) is None:
        return None
    known, conflicts = emitter.profile, _conflicts(emission, emitter.profile)
    # One reading may be wrong. If the emission goes on into the next frame, there will be another.
    if _is_busy(emitter, emission) or (conflicts and (contradicts(emission, emitter) or not emission.goes_on)):
        return None
    if (by_label := _label_distance(emission, emitter)) is None:
        return None
    by_level = abs(emission.profile.snr_db - known.snr_db) / 20
    return by_band + by_label + by_level + 2 * len(conflicts) + (emitter.id is None)


def contradicts(emission: LiveEmission, emitter: Emitter) -> bool:
    """Whether one of its parameters has been read twice over, and is not the emitter's."""
    return any(emission.profile.support[name] > 1 for name in _conflicts(emission, emitter.profile))


def has_strayed(emission: LiveEmission, part: Detection) -> bool:
    """Whether the follower has gone on from one emitter to another: the channel or the label no longer fits."""
    known = emission.profile
    if part.label in CHANNEL_LABELS and known.label in CHANNEL_LABELS and emission.parts > 1:
        margin_hz = max(known.width_hz, _finest_offset_hz(emission))
        if part.freq_low_hz > known.high_hz + margin_hz or part.freq_high_hz < known.low_hz - margin_hz:
            return True
    if not part.confidence < STRAYED_CONFIDENCE < FIRM_CONFIDENCE < known.confidence:
        return False
    moved_hz = abs((part.freq_low_hz + part.freq_high_hz) / 2 - known.centre_hz)
    return bool(known.conflicts(part.params)) or moved_hz > max(
        known.width_hz * SAME_CHANNEL_FRACTION, _finest_offset_hz(emission)
    )


def is_fragment(emission: LiveEmission, emitter: Emitter) -> bool:
    """Whether it is a stray box inside an emitter that is present: one dwell of a hopper, say."""
    known, (low, high), label = emitter.profile, emission.band_hz, emission.last.label
    near_hz = FINEST_OFFSET * emission.rate
    margin = known.width_hz / 4 + near_hz
    inside = known.low_hz - margin <= low and high <= known.high_hz + margin
    if not inside or abs(emission.profile.snr_db - known.snr_db) > SAME_LEVEL_DB:
        return False
    tones = known.params.get("tones_hz", ())
    if emitter.state == "gone" and not any(low - near_hz < tone < high + near_hz for tone in tones):
        return False
    a_part = label in FRAGMENT_LABELS and (
        known.label in TONE_LABELS or (known.label in AGILE_LABELS and label != "pulse")
    )
    brief = emission.length_s * emission.rate <= FRAGMENT_SAMPLES
    return emission.label_evidence < WEAK_EVIDENCE or (a_part and brief)


def changes(before: Profile, after: Profile, rate: float) -> list[str]:
    """What differs by more than its estimate wanders."""
    widths = [max(profile.width_hz, FINEST_WIDTH * rate) for profile in (before, after)]
    found = {
        "label": before.label != after.label,
        "frequency": abs(before.centre_hz - after.centre_hz) > max(widths) / 2,
        "bandwidth": max(widths) > 2 * min(widths),
        "snr_db": abs(before.snr_db - after.snr_db) > CHANGED_LEVEL_DB,
    }
    return [name for name, differs in found.items() if differs] + after.conflicts(before.params)


def resembles(emission: LiveEmission, emitter: Emitter) -> bool:
    """Whether only its label, or a parameter, sets it apart: either may have been misread."""
    level_db = abs(emission.profile.snr_db - emitter.profile.snr_db)
    return level_db < SAME_LEVEL_DB and _band_distance(emission, emitter) is not None


def _finest_offset_hz(emission: LiveEmission) -> float:
    return max(FINEST_OFFSET * emission.rate, 2 * min(TRANSMITTER_DRIFT * abs(emission.profile.low_hz), MOST_DRIFT_HZ))


def _conflicts(emission: LiveEmission, known: Profile) -> list[str]:
    return [name for name in known.conflicts(emission.profile.params) if not _is_harmonic(name, emission, known)]


def _is_harmonic(name: str, emission: LiveEmission, known: Profile) -> bool:
    """A short packet's symbol rate is often read as a multiple, or a fraction. Its band is then unchanged."""
    slower, faster = sorted((emission.profile.params[name], known.params[name]))
    narrower, wider = sorted((emission.profile.width_hz, known.width_hz))
    whole = abs(faster - slower * round(faster / slower)) < HARMONIC_TOLERANCE * faster
    read_once = 1 in (emission.profile.support[name], known.support[name])
    return name == "symbol_rate_hz" and read_once and whole and wider < HARMONIC_WIDTH_RATIO * narrower


def _is_busy(emitter: Emitter, emission: LiveEmission) -> bool:
    other = emitter.latest
    if other is None or other is emission or (emission.emitter is emitter and other.begin_s > emission.begin_s):
        return False
    shared_s = min(other.reached_s if emitter.is_steady else emitter.end_s, emission.end_s) - max(
        other.begin_s, emission.begin_s
    )
    return shared_s > min(emission.length_s / 2, SHARED_SAMPLES / emission.rate)


def _band_distance(emission: LiveEmission, emitter: Emitter) -> float | None:
    known, (low, high), label = emitter.profile, emission.band_hz, emission.last.label
    apart_hz = abs((low + high) / 2 - known.centre_hz)
    offset = apart_hz / max((high - low + known.width_hz) / 2, _finest_offset_hz(emission))
    narrower, wider = sorted(max(width, FINEST_WIDTH * emission.rate) for width in (high - low, known.width_hz))
    lines = label in LINE_LABELS and known.label in LINE_LABELS
    if offset < 0.5 and wider < narrower * (LINE_WIDTH_RATIO if lines else MATCHED_WIDTH_RATIO):
        return 2 * offset + math.log(wider / narrower) / 2
    carriers_hz = [profile.params.get("carrier_hz", profile.centre_hz) for profile in (emission.profile, known)]
    keyed = label == known.label == "pulse" and "period_s" in known.params and "period_s" in emission.profile.params
    one_carrier = abs(carriers_hz[0] - carriers_hz[1]) < max(
        _finest_offset_hz(emission) / 2, keyed * wider * SAME_CARRIER_FRACTION
    )
    if one_carrier and (keyed or {label, known.label} <= {"cw", "am"}):
        return 1.0  # its width is its programme's, or depends on how much of its keying's sidebands shows
    speaks = "fm" in (label, known.label) and {label, known.label} <= {"cw", "fm"}
    if (
        speaks
        and apart_hz < wider * SAME_CHANNEL_FRACTION
        and abs(emission.profile.snr_db - known.snr_db) < 2 * SAME_LEVEL_DB
    ):
        return 1.0  # and an FM call's is its speech's
    if label != known.label or label not in AGILE_LABELS:
        return None
    # Either may be only a part of the band that a hopper, or a slow sweep, moves through.
    partial = emitter.roams or emission.roams or emission.length_s * emission.rate < SHARED_SAMPLES
    inside = apart_hz < wider / 2
    return 1 + offset if (partial and inside) or (label == "hop" and offset < 1) else None


def _label_distance(emission: LiveEmission, emitter: Emitter) -> float | None:
    known, label = emitter.profile, emission.last.label
    if label == known.label:
        return 0.0
    if same_waveform(label, known.label):
        burst_s, train = (emission.length_s, known) if label == "cw" else (emitter.burst_s, emission.profile)
        if burst_s <= max(FRAGMENT_SAMPLES / emission.rate, 2 * train.params.get("pulse_width_s", 0)):
            return 0.2
    if {label, known.label} in UNMODULATED and abs(emission.profile.snr_db - known.snr_db) < SAME_LEVEL_DB:
        return 0.7
    votes = known.votes.get(label, 0.0)
    settled = known.confidence >= SETTLED_CONFIDENCE or emitter.detections >= ENOUGH_EVIDENCE
    return None if emission.label_evidence >= FIRM_EVIDENCE and settled and votes < USUAL_VOTES else 1 - votes
