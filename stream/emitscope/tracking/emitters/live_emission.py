"""An emission in a live stream, from the parts that have come so far."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self

from emitscope.analysis.framing import OVERLAP_SAMPLES
from emitscope.records import FULL_DUTY, Detection
from emitscope.tracking.emitters import seams
from emitscope.tracking.emitters.clock import FrameTime
from emitscope.tracking.emitters.levels import Level, duty_of
from emitscope.tracking.emitters.profile import LASTING_FLAGS, Profile
from emitscope.tracking.emitters.steady import Steady
from emitscope.waveforms import AGILE_LABELS

if TYPE_CHECKING:
    from emitscope.tracking.emitters.emitter import Emitter

FULL_WEIGHT_SAMPLES = 2**16
ROAMED = 1.6
"""An emission whose parts together span this many times their usual width is moving through a wider band."""
OVERGROWN = 4.0
"""A first box this many times as wide as the second has taken in a neighbour, and is forgotten."""


@dataclass(eq=False, slots=True)
class LiveEmission:
    """An emission so far. ``begin_s`` and ``end_s`` are on the stream's elapsed clock."""

    key: int
    """Its row in the history."""
    frame_time: FrameTime
    first: Detection
    last: Detection
    start_s: float
    begin_s: float
    end_s: float = 0.0
    watched_until_s: float = 0.0
    """Its end on the stream's watched clock."""
    parts: int = 0
    label_evidence: float = 0.0
    """Of its label: the sum of its parts' squared confidences."""
    reach_hz: tuple[float, float] = (float("inf"), float("-inf"))
    profile: Profile = field(default_factory=Profile)
    level: Level = field(default_factory=Level)
    flags: dict[str, bool] = field(default_factory=dict)
    """Those of `LASTING_FLAGS` that any part has had."""
    steady: Steady | None = None
    """Its parts since ``last``, while it only goes on."""
    emitter: "Emitter | None" = None
    is_fragment: bool = False
    """It is a stray box on its emitter, and teaches nothing about it."""
    alerted: tuple[str, ...] = ()
    """The rules that it has set off."""
    example: bytes | None = None
    """What its emitter keeps of it."""
    example_basis: tuple[Any, ...] = ()
    """What that was made from."""
    has_resumed: bool = False
    """After a silence, since its example's embedding was made."""

    @classmethod
    def begun(cls, key: int, frame_time: FrameTime, part: Detection) -> Self:
        begin_s = frame_time.elapsed_s + frame_time.offset_s(part.start_sample)
        return cls(key, frame_time, part, part, frame_time.time_s(part.start_sample), begin_s)

    @property
    def rate(self) -> float:
        return self.frame_time.span.tuning.sample_rate

    @property
    def emitter_id(self) -> int | None:
        return self.emitter.itself.id if self.emitter else None

    @property
    def taught_label(self) -> str:
        return self.emitter.itself.taught_label if self.emitter else ""

    @property
    def label(self) -> str:
        """The one to show. Matching goes by the model's, which a correction does not change."""
        return self.taught_label or self.last.label

    @property
    def stop_s(self) -> float:
        """Since 1970 UTC, and with its steady parts. A clock may be set back."""
        return max(self.frame_time.time_s(self._stop_sample), self.start_s)

    @property
    def reached_s(self) -> float:
        """Its `end_s` with its steady parts."""
        return self.end_s + (self._stop_sample - self.last.stop_sample) / self.rate

    @property
    def _stop_sample(self) -> int:
        return (self.steady or self.last).stop_sample

    @property
    def is_train(self) -> bool:
        return "pulse_width_s" in self.last.params or "duty" in self.last.params

    @property
    def seen_hz(self) -> seams.Band:
        return seams.passband_hz(self.frame_time, self.band_hz)

    @property
    def length_s(self) -> float:
        return self.end_s - self.begin_s

    @property
    def goes_on(self) -> bool:
        """It reaches the end of its frame."""
        return self.frame_time.span.stop_sample - self.last.stop_sample < OVERLAP_SAMPLES

    @property
    def roams(self) -> bool:
        return self.last.label in AGILE_LABELS and self.reach_hz[1] - self.reach_hz[0] > ROAMED * self.profile.width_hz

    @property
    def band_hz(self) -> tuple[float, float]:
        return self.reach_hz if self.roams else (self.profile.low_hz, self.profile.high_hz)

    def add(self, frame_time: FrameTime, part: Detection, parts: int = 1) -> None:
        """``part`` may be several steady ones as one."""
        if part.label != self.last.label:  # a live label is already the vote of the emission so far
            self.label_evidence, self.profile.votes = 0.0, {}
        narrower = (part.freq_high_hz - part.freq_low_hz) * OVERGROWN < self.profile.width_hz
        if self.parts == 1 and narrower and part.label not in AGILE_LABELS and weight(part) > self.profile.weight / 2:
            self.profile.weight = 0.0
        self.has_resumed |= part.start_sample - self.last.stop_sample > OVERLAP_SAMPLES
        self.frame_time, self.last, self.parts = frame_time, part, self.parts + parts
        offset_s, length_s = frame_time.offset_s(part.stop_sample), (part.stop_sample - part.start_sample) / self.rate
        self.end_s, self.watched_until_s = frame_time.elapsed_s + offset_s, frame_time.watched_s + offset_s
        self.level.add(part, self.end_s - length_s, self.end_s, length_s * duty_of(part.params), parts)
        for name in LASTING_FLAGS:
            if name in part.params:
                self.flags[name] = True
        self.label_evidence += parts * part.confidence**2
        self.reach_hz = min(self.reach_hz[0], part.freq_low_hz), max(self.reach_hz[1], part.freq_high_hz)
        band_hz = part.freq_low_hz, part.freq_high_hz
        self.profile.add(part.label, part.confidence, band_hz, part.snr_db, part.params, weight(part, parts), parts)

    def named(self, part: Detection) -> Detection:
        """One of its parts, with its emitter's id and any label that an operator has taught."""
        if not (emitter := self.emitter and self.emitter.itself):
            return part
        return part.changed(emitter_id=emitter.id, label=emitter.taught_label or part.label)

    def detection(self) -> Detection:
        """All its parts as one. A part's label and confidence are already those of the emission so far."""
        profile, band_hz = self.profile, self.band_hz
        params = (over_band(profile.params, band_hz) if self.roams else profile.params) | self.level.params()
        params |= self.flags
        if self.level.on_s < FULL_DUTY * self.length_s:
            params["duty"] = self.level.on_s / self.length_s
        return self.last.changed(
            label=self.label,
            start_sample=self.first.start_sample,
            freq_low_hz=band_hz[0],
            freq_high_hz=band_hz[1],
            snr_db=profile.snr_db,
            params=params,
            emitter_id=self.emitter_id,
            start_s=self.first.start_s,
            duration_s=(self.last.stop_sample - self.first.start_sample) / self.rate,
        )


def weight(part: Detection, parts: int = 1) -> float:
    fraction = min(max((part.stop_sample - part.start_sample) / parts / FULL_WEIGHT_SAMPLES, 0.1), 1.0)
    return parts * (fraction * part.confidence**2 + 1e-4)


def over_band(params: dict[str, Any], band_hz: tuple[float, float]) -> dict[str, Any]:
    whole = {"carrier_hz": (band_hz[0] + band_hz[1]) / 2, "sweep_hz": band_hz[1] - band_hz[0]}
    return {name: whole.get(name, value) for name, value in params.items()}
