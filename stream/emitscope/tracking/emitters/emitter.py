"""An emitter: what is known of it, and how it learns from its emissions."""

from base64 import b64decode, b64encode
from copy import copy
from dataclasses import dataclass, field
from typing import Any, Self

from emitscope.records import Detection
from emitscope.tracking.emitters import seams
from emitscope.tracking.emitters.levels import POWERS, duty_of
from emitscope.tracking.emitters.live_emission import ROAMED, LiveEmission, over_band, weight
from emitscope.tracking.emitters.profile import Profile, same_waveform
from emitscope.waveforms import AGILE_LABELS, DIGITAL_LABELS, VOICE_CARRIER_LABELS, VOICE_LABELS

WIDENED_RATIO = 1.5
"""A part over this many times as wide as its emitter may have taken in a neighbour, and counts the less for it."""
SPEECH_HZ = 8e3
"""An AM or FM call is a bare carrier in its pauses, and may widen to this at any time."""
CHANNEL_LABELS = DIGITAL_LABELS | VOICE_LABELS
"""These stay on one channel."""
LONGEST_USUAL_SILENCE_S = 3600.0
LEAST_SHOWN_VOTE = 0.01
"""A label with a smaller fraction of the votes is left out of the description."""
_STORED = ("id", "stream", "name", "ignored", "first_seen_s", "last_seen_s", "detections")
_LEARNT = ("watched_s", "silences_s", "burst_s", "roams", "channels_hz", "dwell", "seen_hz")
_NAMES = ("service", "allocation")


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
    service: str | None = None
    allocation: str | None = None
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
    """It moves through a wider band than any one frame shows."""
    channels_hz: list[float] = field(default_factory=list)
    """Of a hopper so slow that each dwell is detected alone."""
    dwell: tuple[str, float, float] | None = None
    """Of a hopper that rests between its hops: their usual label, width and length."""
    seen_hz: seams.Band = seams.EVERYWHERE
    """Until it has been seen whole, the passbands in which it has."""

    found_s: float | None = None
    """When it got its id, on the stream's watched clock. None if that was in an earlier run."""
    slotted_bursts: int = 0
    """How many of its latest bursts have fallen in a hopper's slots."""
    may_hop_until_s: float = float("-inf")
    """Until then, on the stream's elapsed clock, it may prove to be one channel of a hopper."""
    origin: LiveEmission | None = None
    """Its first emission, while that is its only one."""
    latest: LiveEmission | None = None
    end_s: float = float("-inf")
    watched_until_s: float = 0.0
    """When it was last heard, on the stream's elapsed clock and on its watched one."""
    unheard_s: float = 0.0
    """For how long its band has been observed since, at the tunings before the present one."""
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
    def channel_width_hz(self) -> float:
        return max(self.profile.width_hz, SPEECH_HZ * (self.profile.label in VOICE_CARRIER_LABELS))

    @property
    def is_steady(self) -> bool:
        """It is on the air, though its latest parts have not been learnt from yet."""
        return bool(self.latest and self.latest.steady and self.latest.emitter is self)

    @property
    def is_claimed(self) -> bool:
        """An operator has said what it is."""
        return bool(self.name or self.corrected_label) or self.ignored

    def may_absorb(self, other: "Emitter") -> bool:
        """No merge loses a name, or changes what is ignored."""
        return not (other.is_claimed or (self.ignored and other.id))

    def is_seamed(self, emission: LiveEmission, stepping: bool) -> bool:
        """Whether the emission and what is known are different views, of which a band's edge has cut one or both."""
        return (stepping or self.seen_hz != seams.EVERYWHERE) and emission.seen_hz != self.seen_hz

    def hear(
        self, emission: LiveEmission, parts: int, observed_s: float, long_silence_s: float, stepping: bool
    ) -> None:
        """Learn from the emission's latest part. Its band has been observed for ``observed_s`` since it was heard."""
        part = emission.last
        length_s = (part.stop_sample - part.start_sample) / emission.rate
        observed_s = max(observed_s, 0.0) if self.latest else length_s
        if observed_s - length_s > long_silence_s:
            self.silences_s = [*self.silences_s[-1:], observed_s - length_s]
        self.watched_s += observed_s
        # The trains on a hopper's channels overlap, though their bursts do not.
        self.on_s += duty_of(part.params) * (length_s if self.dwell else min(length_s, observed_s))
        if emission.end_s >= self.end_s:
            self.end_s, self.watched_until_s, self.unheard_s = emission.end_s, emission.watched_until_s, 0.0
            self.first_seen_s, self.last_seen_s = min(self.first_seen_s, emission.start_s), emission.stop_s
        if emission is not self.origin:
            self.origin = None
        self.latest, self.burst_s, self.detections = emission, emission.length_s, self.detections + parts
        if self.origin:
            self.seen_hz = emission.seen_hz
        elif not self.channels_hz and self.is_seamed(emission, stepping):
            self._join_view(emission)
            return
        self._refine(emission, parts)

    def _refine(self, emission: LiveEmission, parts: int) -> None:
        part, profile, fraction = emission.last, self.profile, 1.0
        label, band_hz, params = part.label, (part.freq_low_hz, part.freq_high_hz), part.params
        if (conflicts := profile.conflicts(params)) and emission.goes_on and not self.origin:
            # Its next frame will show whether it is this emitter's at all.
            read_once = [name for name in conflicts if emission.profile.support.get(name) == 1]
            params = {name: value for name, value in params.items() if name not in read_once}
        if self.channels_hz:
            label, band_hz = "hop", (profile.low_hz, profile.high_hz)
            params = {name: params[name] for name in (*POWERS, "in_band_snr_db", "clipped") if name in params}
        elif emission.roams:
            self.roams, band_hz = (
                self.roams or profile.label in ("", *AGILE_LABELS) or bool(self.origin),
                emission.reach_hz,
            )
        elif self.roams and label in AGILE_LABELS and band_hz[1] - band_hz[0] < profile.width_hz / ROAMED:
            band_hz = profile.low_hz, profile.high_hz
        elif label in CHANNEL_LABELS and profile.weight:
            fraction = min(WIDENED_RATIO * self.channel_width_hz / max(band_hz[1] - band_hz[0], 1e-9), 1.0) ** 3
        profile.add(label, part.confidence, band_hz, part.snr_db, params, fraction * weight(part, parts), parts)
        if self.origin:
            profile.low_hz, profile.high_hz = emission.band_hz
        if same_waveform(label, profile.label):
            self.service, self.allocation = part.service or self.service, part.allocation

    def _join_view(self, emission: LiveEmission) -> None:
        """A whole view replaces the cut ones. Those only add up, and teach nothing once there has been a whole one."""
        if self.seen_hz == seams.EVERYWHERE:
            return
        known = self.profile
        views = (known.snr_db, (known.low_hz, known.high_hz)), (emission.profile.snr_db, emission.band_hz)
        self.seen_hz = seams.union(self.seen_hz, emission.seen_hz)
        if self.seen_hz == seams.EVERYWHERE:
            self.profile = Profile()
        self._refine(emission, 1)
        if self.profile is known:
            snr_db, (known.low_hz, known.high_hz) = seams.joined(*views)
            known.params |= {
                name: known.params[name] + snr_db - known.snr_db for name in POWERS if name in known.params
            }
            known.snr_db = snr_db

    def absorb(self, other: "Emitter", observed_s: float) -> None:
        """Its band was observed for ``observed_s`` from when it was last heard to when the other was."""
        other.merged_into = self
        self.first_seen_s = min(self.first_seen_s, other.first_seen_s)
        self.detections += other.detections
        self.on_s += other.on_s
        if other.end_s > self.end_s:
            self.watched_s += max(observed_s, 0.0) if self.latest else other.watched_s
            self.end_s, self.watched_until_s, self.unheard_s = other.end_s, other.watched_until_s, other.unheard_s
            self.latest, self.last_seen_s = other.latest, other.last_seen_s
        for rule, alerted_s in other.alerted_s.items():
            self.alerted_s[rule] = max(alerted_s, self.alerted_s.get(rule, alerted_s))

    def detection(self) -> Detection:
        """What it usually looks like, at no particular time."""
        known = self.profile
        return Detection(self.label, known.confidence, 0, 0, known.low_hz, known.high_hz, known.snr_db, known.params)

    def record(self) -> dict[str, Any]:
        """As it is published."""
        profile, band_hz = self.profile, (self.profile.low_hz, self.profile.high_hz)
        params = over_band(profile.params, band_hz) if self.roams else dict(profile.params)
        if self.channels_hz:
            params["tones_hz"] = list(self.channels_hz)
        return {name: getattr(self, name) for name in (*_STORED, *_NAMES)} | {
            "label": self.label,
            "label_source": "corrected" if self.corrected_label else "learned" if self.learned_label else "model",
            "model_label": profile.label,
            "examples": len(self.examples),
            "confidence": profile.confidence,
            "votes": {
                label: round(fraction, 3) for label, fraction in profile.votes.items() if fraction >= LEAST_SHOWN_VOTE
            },
            "state": self.state,
            "freq_low_hz": profile.low_hz,
            "freq_high_hz": profile.high_hz,
            "snr_db": profile.snr_db,
            "duty": self.on_s / max(self.watched_s, self.on_s, 1e-15),
            "usual_silence_s": self.usual_silence_s or None,
            "params": params,
        }

    def memory(self) -> dict[str, Any]:
        """What it takes, besides its record, to know it again after a restart."""
        learnt = {name: getattr(self, name) for name in _LEARNT}
        return learnt | {
            "profile": {name: copy(getattr(self.profile, name)) for name in Profile.__slots__},
            "examples": [b64encode(each).decode() for each in self.examples],
        }

    @classmethod
    def restored(cls, record: dict[str, Any], memory: dict[str, Any]) -> Self:
        values: dict[str, Any] = {name: record[name] for name in _STORED} | {name: record.get(name) for name in _NAMES}
        values |= {name: memory[name] for name in _LEARNT if name in memory}
        values |= {
            "on_s": record["duty"] * memory["watched_s"],
            "seen_hz": tuple(memory.get("seen_hz", seams.EVERYWHERE)),
        }
        if (source := record.get("label_source", "model")) != "model":
            values[f"{source}_label"] = record["label"]
        examples = [b64decode(example) for example in memory.get("examples", ())]
        return cls(**values, examples=examples, profile=Profile(**memory["profile"]))
