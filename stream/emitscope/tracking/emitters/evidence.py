"""Whether what fits no known emitter is a new one: neither noise, nor a known one that has been misread."""

import math
from collections import deque
from dataclasses import dataclass, field

from emitscope.records import Detection
from emitscope.tracking.emitters import matching
from emitscope.tracking.emitters.emitter import Emitter
from emitscope.tracking.emitters.live_emission import LiveEmission
from emitscope.tracking.emitters.matching import ENOUGH_EVIDENCE, FIRM_CONFIDENCE, SAME_LEVEL_DB
from emitscope.tracking.emitters.profile import FINGERPRINTS
from emitscope.waveforms import AGILE_LABELS

CERTAIN_CONFIDENCE = 0.9
BEYOND_NOISE, STRONG_LIKELIHOOD = 50.0, 1000.0
"""Log-likelihood ratios. The best box in an hour of noise at 1 GS/s reaches about ln(3.6e12) = 29."""
TENTATIVE_SAMPLES = 2**25
"""An emitter with little evidence is dropped after this long unheard. It is in samples because false detections come
so many a frame, however fast the stream."""
LONG_TENTATIVE_S = 3600.0
"""For one that lacks only a second, confident emission."""

ESTABLISHED_DETECTIONS, ESTABLISHED_S = 12, 86_400.0
"""An emitter with so many, heard within that time, is the likelier cause of what turns up in its channel."""
STRONGER_DB = 6.0
"""A misread signal, or a box round several, has no more power than this over the strongest of them."""
MISREAD_WIDTHS, MISREAD_OVERLAP = 6.0, 0.3
"""A misreading is within this factor of the true width, and shares this much of the narrower band."""
NARROW_CHANNEL_HZ = 30e3
"""In a channel up to this wide it may be far narrower too: the carrier alone, or one tone."""
SIDEBAND_DB, SIDEBAND_WIDTHS, SIDEBAND_HZ = 10.0, 1.2, 6e3
"""Or a sideband that much weaker, out to so many widths from the centre, but short of the next channel's."""
PROOF_S, LOW_CONFIDENCE_PROOF_S, PROOF_EMISSIONS = 5.0, 30.0, 8
"""What it takes to be another emitter there: so long on the air, longer if its label is in doubt, or so many bursts."""
MISREAD_FRACTION = 0.15
"""Of an emitter's detections, fewer than this are misread in any one way."""
MISREAD_TENTATIVE_S = 20.0
KEPT_EMISSIONS = 64
DWELL_LENGTHS = (0.7, 1.1)
"""Over a hopper's usual dwell: a burst that may be one of its own."""
LEAST_IN_BAND_SNR = 3
"""4.8 dB. Under this, even a long detection may be an error in the floor."""


@dataclass(eq=False)
class Tentative:
    """What has been seen of an emitter that has no id yet."""

    emitter: Emitter
    emissions: deque[LiveEmission] = field(default_factory=lambda: deque(maxlen=KEPT_EMISSIONS))
    points: int = 0
    cause: tuple[Emitter, int] | None = None
    """The established emitter that it may be a misreading of, and how many detections that had when it began."""

    def is_confirmed_by(self, emission: LiveEmission, neighbours: list[Emitter]) -> bool:
        """By its latest part, of which the emitter has learnt."""
        if emission not in self.emissions:
            self.emissions.append(emission)
        if causes := _causes(emission, neighbours):
            self.cause = self.cause or (causes[0], causes[0].detections)
            return self._is_proven(*self.cause) and not _is_in_step(self.emitter, causes)
        self.points += 1 if self.cause else _points(emission, neighbours)
        return self.points >= ENOUGH_EVIDENCE

    def timeout_s(self, rate: float) -> float:
        """How long it is kept without being heard."""
        needs_one_more = self.points >= ENOUGH_EVIDENCE // 2 > self.emitter.detections
        return max(TENTATIVE_SAMPLES / rate, LONG_TENTATIVE_S * needs_one_more, MISREAD_TENTATIVE_S * bool(self.cause))

    def _is_proven(self, cause: Emitter, detections_before: int) -> bool:
        own = self.emitter
        if own.detections < MISREAD_FRACTION * (cause.detections - detections_before):
            return False
        if own.profile.confidence < CERTAIN_CONFIDENCE:
            return own.on_s >= LOW_CONFIDENCE_PROOF_S
        return max(own.on_s, self.emissions[-1].length_s) >= PROOF_S or len(self.emissions) >= PROOF_EMISSIONS


def _causes(emission: LiveEmission, neighbours: list[Emitter]) -> list[Emitter]:
    """The established emitters that it may be a misreading of, or a box round; the strongest first."""
    part = emission.last
    established = [
        other
        for other in neighbours
        if other.detections >= ESTABLISHED_DETECTIONS and emission.start_s - other.last_seen_s < ESTABLISHED_S
    ]
    fixed = [other for other in established if other.profile.label not in AGILE_LABELS]
    several = sum(part.freq_low_hz <= other.profile.centre_hz <= part.freq_high_hz for other in fixed) > 1
    causes = [other for other in fixed if _is_in_channel(emission, other, several)]
    if part.confidence < CERTAIN_CONFIDENCE:
        causes += [
            other
            for other in established
            if other.dwell and DWELL_LENGTHS[0] < emission.length_s / other.dwell[2] < DWELL_LENGTHS[1]
        ]
    causes.sort(key=lambda other: -other.profile.snr_db)
    return causes if causes and part.snr_db < causes[0].profile.snr_db + STRONGER_DB else []


def _is_in_channel(emission: LiveEmission, emitter: Emitter, any_width: bool) -> bool:
    part, finest_hz = emission.last, matching.FINEST_WIDTH * emission.rate
    width_hz, channel_hz = part.freq_high_hz - part.freq_low_hz, emitter.channel_width_hz
    offset_hz = abs((part.freq_low_hz + part.freq_high_hz) / 2 - emitter.profile.centre_hz)
    ratio, narrow = max(width_hz, finest_hz) / max(channel_hz, finest_hz), channel_hz <= NARROW_CHANNEL_HZ
    if narrow and ratio < 1 and part.snr_db < emitter.profile.snr_db - SIDEBAND_DB:
        return offset_hz < min(SIDEBAND_WIDTHS * channel_hz, channel_hz / 2 + SIDEBAND_HZ)
    shared_hz = min((width_hz + channel_hz) / 2 - offset_hz, width_hz, channel_hz)
    alike = any_width or (ratio < MISREAD_WIDTHS and (narrow or ratio > 1 / MISREAD_WIDTHS))
    return alike and shared_hz >= MISREAD_OVERLAP * min(width_hz, channel_hz)


def _is_in_step(emitter: Emitter, causes: list[Emitter]) -> bool:
    """Whether it is far wider than one of them, and keyed with that one's period: its splatter, or several as one."""
    known = emitter.profile
    period_s = known.params.get("period_s", math.inf)
    return any(
        abs(period_s - other.profile.params.get("period_s", 0)) < FINGERPRINTS["period_s"] * period_s
        and known.width_hz > matching.MATCHED_WIDTH_RATIO * other.profile.width_hz
        for other in causes
    )


def _points(emission: LiveEmission, neighbours: list[Emitter]) -> int:
    """What its latest part counts toward a new emitter. Noise makes only short, weak boxes of low confidence."""
    part, stride = emission.last, emission.frame_time.span.stride
    samples = max(part.stop_sample - part.start_sample, 1)
    fraction = min(max((part.freq_high_hz - part.freq_low_hz) * stride / emission.rate, 1 / samples), 1.0)
    in_band = 10 ** (min(part.snr_db, 100) / 10) / fraction
    likelihood = samples * fraction / stride * (in_band - math.log1p(in_band))
    if not (likelihood > BEYOND_NOISE and part.confidence >= FIRM_CONFIDENCE) and (
        likelihood < STRONG_LIKELIHOOD or in_band < LEAST_IN_BAND_SNR
    ):
        return 1
    if part.confidence < CERTAIN_CONFIDENCE and sum(_encloses(part, other) for other in neighbours) > 1:
        return 1  # two emitters can pass for the tones of one
    contested = any(
        not matching.contradicts(emission, other)
        and (part.confidence < CERTAIN_CONFIDENCE or other.profile.label == part.label)
        for other in neighbours
        if matching.resembles(emission, other)
    )
    return ENOUGH_EVIDENCE // 2 if contested else ENOUGH_EVIDENCE


def _encloses(part: Detection, emitter: Emitter) -> bool:
    known = emitter.profile
    inside = part.freq_low_hz - known.width_hz < known.centre_hz < part.freq_high_hz + known.width_hz
    return emitter.state == "active" and inside and part.snr_db < known.snr_db + SAME_LEVEL_DB
