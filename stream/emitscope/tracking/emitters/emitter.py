"""An emitter, and the live emissions that are sorted to it."""

from base64 import b64decode, b64encode
from dataclasses import asdict, dataclass, field
from typing import Any, Self

from emitscope.analysis.framing import OVERLAP_SAMPLES
from emitscope.records import Detection
from emitscope.tracking.emitters.clock import FrameTime
from emitscope.tracking.emitters.profile import Profile
from emitscope.waveforms import ROAMING_LABELS

FULL_WEIGHT_SAMPLES = 2**16
ROAMED = 1.6
"""An emission whose parts together span this many times their usual width is moving through a wider band."""
OVERGROWN = 4.0
"""A first box this many times as wide as the second has taken in a neighbour, and is forgotten."""
LONGEST_USUAL_SILENCE_S = 3600.0
_STORED = ("id", "stream", "name", "ignored", "first_seen_s", "last_seen_s", "detections")
_LEARNT = ("on_s", "watched_s", "silences_s", "burst_s", "roams", "channels_hz")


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
    stop_s: float = 0.0
    end_s: float = 0.0
    parts: int = 0
    sureness: float = 0.0
    """Of its label: the sum of its parts' squared confidences."""
    reach_hz: tuple[float, float] = (float("inf"), float("-inf"))
    profile: Profile = field(default_factory=Profile)
    emitter: "Emitter | None" = None
    is_fragment: bool = False
    """It is a stray box on its emitter, and teaches nothing about it."""
    alerted: tuple[str, ...] = ()
    """The rules that it has set off."""
    example: bytes | None = None
    """What its emitter keeps of it."""
    example_basis: tuple[Any, ...] = ()
    """What that was made from."""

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
    def label(self) -> str:
        """The one to show. Matching goes by the model's, which a correction does not change."""
        return (self.emitter and self.emitter.itself.taught_label) or self.last.label

    @property
    def length_s(self) -> float:
        return self.end_s - self.begin_s

    @property
    def goes_on(self) -> bool:
        """It reaches the end of its frame."""
        return self.frame_time.span.stop_sample - self.last.stop_sample < OVERLAP_SAMPLES

    @property
    def roams(self) -> bool:
        return (
            self.last.label in ROAMING_LABELS and self.reach_hz[1] - self.reach_hz[0] > ROAMED * self.profile.width_hz
        )

    @property
    def band_hz(self) -> tuple[float, float]:
        return self.reach_hz if self.roams else (self.profile.low_hz, self.profile.high_hz)

    def add(self, frame_time: FrameTime, part: Detection) -> None:
        if part.label != self.last.label:  # a live label is already the vote of the emission so far
            self.sureness, self.profile.votes = 0.0, {}
        narrower = (part.freq_high_hz - part.freq_low_hz) * OVERGROWN < self.profile.width_hz
        if self.parts == 1 and narrower and part.label not in ROAMING_LABELS and weight(part) > self.profile.weight / 2:
            self.profile.weight = 0.0
        self.frame_time, self.last, self.parts = frame_time, part, self.parts + 1
        self.stop_s = max(frame_time.time_s(part.stop_sample), self.start_s)  # a clock may be set back
        self.end_s = frame_time.elapsed_s + frame_time.offset_s(part.stop_sample)
        self.sureness += part.confidence**2
        self.reach_hz = min(self.reach_hz[0], part.freq_low_hz), max(self.reach_hz[1], part.freq_high_hz)
        band_hz = part.freq_low_hz, part.freq_high_hz
        self.profile.add(part.label, part.confidence, band_hz, part.snr_db, part.params, weight(part))

    def detection(self) -> Detection:
        """All its parts as one. A part's label and confidence are already those of the emission so far."""
        profile, band_hz = self.profile, self.band_hz
        return Detection(
            self.label,
            self.last.confidence,
            self.first.start_sample,
            self.last.stop_sample,
            *band_hz,
            profile.snr_db,
            _over_band(profile.params, band_hz) if self.roams else dict(profile.params),
            self.last.emission_id,
            self.emitter_id,
            self.first.start_s,
            (self.last.stop_sample - self.first.start_sample) / self.rate,
            self.last.service,
            self.last.allocation,
        )


@dataclass(eq=False, slots=True)
class Emitter:
    stream: str
    first_seen_s: float
    last_seen_s: float
    profile: Profile = field(default_factory=Profile)
    id: int | None = None
    """None until there is evidence enough that it is no false detection."""
    name: str = ""
    ignored: bool = False
    corrected_label: str = ""
    """An operator's."""
    learned_label: str = ""
    """That of the corrected emitters which it resembles."""
    examples: list[bytes] = field(default_factory=list)
    """Of a few of its emissions, for corrected labels to be matched by."""
    state: str = "gone"
    """``active``, ``quiet`` while it is expected back, or ``gone``."""
    detections: int = 0
    on_s: float = 0.0
    watched_s: float = 0.0
    """From first to last seen, while its band was analysed."""
    silences_s: list[float] = field(default_factory=list)
    """The last two that were long."""
    burst_s: float = 0.0
    """The length of its latest emission."""
    roams: bool = False
    channels_hz: list[float] = field(default_factory=list)
    """Of a hopper so slow that each dwell is detected alone."""

    evidence: int = 0
    is_new: bool = False
    """It has not yet been gone."""
    origin: LiveEmission | None = None
    """Its first emission, while that is its only one."""
    latest: LiveEmission | None = None
    end_s: float = float("-inf")
    watched_until_s: float | None = None
    """When it was last heard, on the stream's elapsed clock and on its watched one."""
    merged_into: "Emitter | None" = None
    announced: Profile = field(default_factory=Profile)
    """As it was at its last event."""
    alerted_s: dict[str, float] = field(default_factory=dict)
    """When it last set off each rule."""
    thumbnail: dict[str, Any] | None = None
    """Its zoomed CWD, until the history has it."""

    @property
    def itself(self) -> "Emitter":
        return self.merged_into.itself if self.merged_into else self

    @property
    def taught_label(self) -> str:
        return self.corrected_label or self.learned_label

    @property
    def label(self) -> str:
        """The one to show. Matching goes by its profile's, which a correction does not change."""
        return self.taught_label or self.profile.label

    @property
    def usual_silence_s(self) -> float:
        """One long absence is no habit."""
        return min(*self.silences_s, LONGEST_USUAL_SILENCE_S) if len(self.silences_s) == 2 else 0.0

    @property
    def is_claimed(self) -> bool:
        """An operator has said what it is."""
        return bool(self.name or self.corrected_label) or self.ignored

    def may_absorb(self, other: "Emitter") -> bool:
        """No merge loses a name, or changes what is ignored."""
        return not (other.is_claimed or (self.ignored and other.id))

    def hear(self, emission: LiveEmission, long_silence_s: float) -> None:
        """Learn from the emission's latest part."""
        part, frame_time = emission.last, emission.frame_time
        length_s = (part.stop_sample - part.start_sample) / emission.rate
        silence_s = emission.end_s - length_s - self.end_s
        if self.latest and silence_s > long_silence_s:
            self.silences_s = [*self.silences_s[-1:], silence_s]
        watched_until_s = frame_time.watched_s + frame_time.offset_s(part.stop_sample)
        newly_s = length_s if self.watched_until_s is None else max(watched_until_s - self.watched_until_s, 0.0)
        self.watched_s += newly_s
        self.on_s += min(length_s, newly_s)
        if emission.end_s >= self.end_s:
            self.end_s, self.watched_until_s, self.last_seen_s = emission.end_s, watched_until_s, emission.stop_s
            self.first_seen_s = min(self.first_seen_s, emission.start_s)
        if emission is not self.origin:
            self.origin = None
        self.latest, self.burst_s, self.detections = emission, emission.length_s, self.detections + 1
        label, band_hz, params = part.label, (part.freq_low_hz, part.freq_high_hz), part.params
        if emission.goes_on and not self.origin:  # its next frame will show whether it is this emitter's at all
            unsure = [name for name in self.profile.conflicts(params) if emission.profile.support.get(name) == 1]
            params = {name: value for name, value in params.items() if name not in unsure}
        if self.channels_hz:
            label, band_hz, params = "hop", (self.profile.low_hz, self.profile.high_hz), {}
        elif emission.roams:
            self.roams, band_hz = True, emission.reach_hz
        elif self.roams and label in ROAMING_LABELS and band_hz[1] - band_hz[0] < self.profile.width_hz / ROAMED:
            band_hz = self.profile.low_hz, self.profile.high_hz
        self.profile.add(label, part.confidence, band_hz, part.snr_db, params, weight(part))
        if self.origin:
            self.profile.low_hz, self.profile.high_hz = emission.band_hz

    def absorb(self, other: "Emitter") -> None:
        other.merged_into = self
        self.first_seen_s = min(self.first_seen_s, other.first_seen_s)
        self.detections += other.detections
        self.on_s += other.on_s
        if other.end_s > self.end_s and other.watched_until_s is not None:
            since_s = self.watched_until_s
            self.watched_s += other.watched_s if since_s is None else other.watched_until_s - since_s
            self.end_s, self.watched_until_s = other.end_s, other.watched_until_s
            self.latest, self.last_seen_s = other.latest, other.last_seen_s
        for rule, alerted_s in other.alerted_s.items():
            self.alerted_s[rule] = max(alerted_s, self.alerted_s.get(rule, alerted_s))

    def record(self) -> dict[str, Any]:
        """As it is published."""
        profile, band_hz = self.profile, (self.profile.low_hz, self.profile.high_hz)
        params = _over_band(profile.params, band_hz) if self.roams else dict(profile.params)
        if self.channels_hz:
            params["tones_hz"] = list(self.channels_hz)
        keyed = params["pulse_width_s"] / params["period_s"] if params.keys() >= {"pulse_width_s", "period_s"} else 1
        return {name: getattr(self, name) for name in _STORED} | {
            "label": self.label,
            "label_source": "corrected" if self.corrected_label else "learned" if self.learned_label else "model",
            "model_label": profile.label,
            "examples": len(self.examples),
            "confidence": profile.confidence,
            "votes": {label: round(share, 3) for label, share in profile.votes.items() if share >= 0.01},
            "state": self.state,
            "freq_low_hz": profile.low_hz,
            "freq_high_hz": profile.high_hz,
            "snr_db": profile.snr_db,
            "duty": min(keyed * self.on_s / max(self.watched_s, self.on_s, 1e-15), 1.0),
            "usual_silence_s": self.usual_silence_s or None,
            "params": params,
        }

    def memory(self) -> dict[str, Any]:
        """What it takes, besides its record, to know it again after a restart."""
        learnt = {name: getattr(self, name) for name in _LEARNT}
        return learnt | {
            "profile": asdict(self.profile),
            "examples": [b64encode(each).decode() for each in self.examples],
        }

    @classmethod
    def restored(cls, record: dict[str, Any], memory: dict[str, Any]) -> Self:
        values = {name: record[name] for name in _STORED} | {name: memory[name] for name in _LEARNT}
        if (source := record.get("label_source", "model")) != "model":
            values[f"{source}_label"] = record["label"]
        examples = [b64decode(example) for example in memory.get("examples", ())]
        return cls(**values, examples=examples, profile=Profile(**memory["profile"]))


def weight(part: Detection) -> float:
    share = min(max((part.stop_sample - part.start_sample) / FULL_WEIGHT_SAMPLES, 0.1), 1.0)
    return share * part.confidence**2 + 1e-4


def _over_band(params: dict[str, Any], band_hz: tuple[float, float]) -> dict[str, Any]:
    whole = {"carrier_hz": (band_hz[0] + band_hz[1]) / 2, "sweep_hz": band_hz[1] - band_hz[0]}
    return {name: whole.get(name, value) for name, value in params.items()}
