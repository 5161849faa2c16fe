"""Follows one stream's emissions from frame to frame, and has each named when it is new or has changed."""

from dataclasses import replace
from itertools import count

import numpy as np

from emitscope.analysis.framing import Span
from emitscope.analysis.identify.naming import Look, Namer
from emitscope.analysis.records import Finder, Proposal
from emitscope.dsp.image import ROWS
from emitscope.records import Detection
from emitscope.tracking import continuity
from emitscope.tracking.continuity import MEMORY_SAMPLES, UNREAD_GAP, allowed_silence, likeness
from emitscope.tracking.emission import KEPT_LOOKS, Emission, Part
from emitscope.waveforms import ROAMING_LABELS, SWEEP_LABELS, TONE_LABELS, VOICE_LABELS

ENOUGH_SAMPLES, FEWEST_LOOKS, SURE_PROBABILITY = 2048, 2, 0.9
"""An emission is looked at in each frame until it has had these, or `KEPT_LOOKS` looks."""
LOOK_INTERVAL_S = 2.0
"""In the stream's own time."""
CHANGED_WIDTH, CHANGED_LEVEL = 1.6, 4.0
PLAIN_SNR, PLAIN_WIDE_SNR, LINE_SNR = 8.0, 6.0, 0.5
"""In band. A signal this strong is reported whatever it is; a wide one's level is known more closely."""
FAINT_SNR = 100.0
"""In band. A line under this may be missed at times."""
GUESSED_END = 12 * ROWS
"""How far the detector's end may be out."""
TILE_OVERLAP = 40 * ROWS
SIDEBAND_RATIO = 3.0
HOST_LABELS = ROAMING_LABELS | TONE_LABELS | {"fm"}
LEAST_SNR = 1e-6


class Follower:
    def __init__(self, namer: Namer) -> None:
        self._namer, self._numbers = namer, count(1)
        self._open: list[Emission] = []
        self._span: Span | None = None

    def add(
        self, span: Span, proposals: list[Proposal], hidden_noise: bool = False
    ) -> tuple[list[Detection], list[Detection]]:
        """This frame's part of each emission, and the whole emissions that are now known to be over."""
        ended = self.finish() if self._span and self._span.epoch != span.epoch else []
        stride = 2 if span.real else 1
        unseen = (span.fresh_sample - self._span.stop_sample) / stride if self._span else 0
        for emission in self._open:
            emission.unseen += unseen
        self._span, rate_hz = span, span.tuning.sample_rate / stride
        first, fresh = span.first_sample / stride, span.fresh_sample / stride
        # What ends well inside the overlap was seen whole by the frame before.
        proposals = [each for each in proposals if first + each.stop > fresh - ROWS]
        wholes = [_part(each, each.bursts, first, hidden_noise) for each in proposals]
        owners = self._owners(proposals, wholes, rate_hz)
        due = [
            index
            for index, owner in enumerate(owners)
            if proposals[index].finder is Finder.FIT or _is_due(owner, wholes[index], rate_hz)
        ]
        looks = dict(zip(due, self._namer.look([proposals[index] for index in due]), strict=True))
        parts = []
        for index, (proposal, owner) in enumerate(zip(proposals, owners, strict=True)):
            look = looks.get(index) or owner.looks[-1]
            stretches = (
                [None]
                if proposal.bursts is None
                else continuity.runs(proposal.bursts, continuity.longest_pause(look.label, rate_hz))
            )
            for bursts in stretches:
                part = _part(proposal, bursts, first, hidden_noise)
                if part.stop > fresh - ROWS:
                    parts.append((replace(part, look=looks.get(index), duty=look.duty), look, owner))
        heard: dict[Emission, Part] = {}
        claimed: dict[Emission | None, list[Part]] = {}
        for owner, whole in zip(owners, wholes, strict=True):
            claimed.setdefault(owner, []).append(whole)
        for part, look, owner in sorted(parts, key=lambda entry: entry[0].start):
            emission = self._place(part, look, owner, heard, claimed, fresh, rate_hz)
            heard[emission] = _union(heard[emission], part) if emission in heard else part
        voices = [each for each in heard if each.label in VOICE_LABELS]
        hosts = [each for each in heard if each.label in HOST_LABELS]
        detections = []
        for emission, part in heard.items():
            held = not emission.number and any(_is_sideband(emission, voice) for voice in voices)
            if not emission.number and (host := next((each for each in hosts if continuity.is_stretch_of(each, emission)), None)):
                host.extend(emission.last)
                self._open.remove(emission)
                hosts = [each for each in hosts if each is not emission]
                continue
            if emission.sure and not held and part.stop > emission.reported + 1:
                emission.number = emission.number or next(self._numbers)
                detections.append(emission.detection(span, part))
                emission.reported = part.stop
        detections.sort(key=lambda detection: detection.start_sample)
        return detections, ended + self._close(span.stop_sample / stride - MEMORY_SAMPLES)

    def finish(self) -> list[Detection]:
        return self._close(np.inf)

    def _near(self, part: Part) -> list[Emission]:
        lows, highs = self._bands.T
        return [
            self._known[index]
            for index in np.flatnonzero((lows < part.high + 2 / ROWS) & (highs > part.low - 2 / ROWS)).tolist()
        ]

    def _owners(self, proposals: list[Proposal], wholes: list[Part], rate_hz: float) -> list[Emission | None]:
        """The emission of an earlier frame that each continues. The best pairs go first, so neighbours do not swap."""
        self._known = list(self._open)
        self._bands = np.array([(each.last.low, each.last.high) for each in self._known]).reshape(-1, 2)
        pairs = []
        for index, (proposal, whole) in enumerate(zip(proposals, wholes, strict=True)):
            label = proposal.view.label if proposal.view and proposal.finder in (Finder.FIT, Finder.DETECTOR) else None
            for emission in self._near(whole):
                silence = whole.start - emission.stop - emission.unseen
                if (score := likeness(emission, whole, label)) and silence <= allowed_silence(emission, whole, rate_hz):
                    pairs.append((whole.start > emission.stop + emission.unseen + GUESSED_END, -score, index, emission))
        owners: list[Emission | None] = [None] * len(proposals)
        taken: dict[Emission, list[Part]] = {}
        for *_, index, emission in sorted(pairs, key=lambda pair: pair[:3]):
            if owners[index] is None and not any(_are_concurrent(wholes[index], other) for other in taken.get(emission, ())):
                owners[index] = emission
                taken.setdefault(emission, []).append(wholes[index])
        return owners

    def _place(
        self,
        part: Part,
        look: Look,
        owner: Emission | None,
        heard: dict[Emission, Part],
        claimed: dict[Emission | None, list[Part]],
        fresh: float,
        rate_hz: float,
    ) -> Emission:
        def goes_on(emission: Emission) -> bool:
            return part.start - emission.stop - emission.unseen <= allowed_silence(emission, part, rate_hz)

        def is_free(emission: Emission) -> bool:
            others = [*claimed.get(emission, ()), *([emission.last] if emission in heard else ())]
            return not any(_are_concurrent(part, other) for other in others)

        if owner and goes_on(owner):
            owner.add(part)
            return owner
        part = replace(part, look=look)
        near = [each for each in dict.fromkeys([*self._near(part), *heard]) if each in heard or each in self._open]
        scores = {each: score for each in near if (score := likeness(each, part, look.label))}
        continued = max(
            (each for each in scores if goes_on(each) and is_free(each)), key=scores.__getitem__, default=None
        )
        continued = continued or next(
            (
                each
                for each in reversed(self._open)
                if _abuts(each, part, fresh) and is_free(each) and continuity.succeeds(each, part, look.label)
            ),
            None,
        )
        if (
            not continued
            and not part.longest_gap
            and (earlier := continuity.earlier_pulses([each for each in scores if not each.longest_gap], part))
        ):
            first, continued = earlier
            self._open.remove(first)
            heard.pop(first, None)
            continued.absorb(first)
        if continued:
            continued.add(part)
            return continued
        self._open.append(Emission(part, self._namer.labels))
        return self._open[-1]

    def _close(self, before: float) -> list[Detection]:
        if self._span is None:
            return []
        ended = sorted(
            (old for old in self._open if old.stop < before and old.number), key=lambda old: (old.start, old.number)
        )
        self._open = [old for old in self._open if old.stop >= before]
        return [emission.detection(self._span) for emission in ended]


def _part(proposal: Proposal, bursts: np.ndarray | None, first: float, hidden_noise: bool) -> Part:
    start, stop = (proposal.start, proposal.stop) if bursts is None else (float(bursts[0, 0]), float(bursts[-1, 1]))
    gap = float((bursts[1:, 0] - bursts[:-1, 1]).max(initial=0)) if bursts is not None else 0.0
    if width := proposal.parameters.get("pulse_width"):
        gap = proposal.parameters["period"] - width
    return Part(
        first + start,
        first + stop,
        proposal.low,
        proposal.high,
        max(proposal.power / proposal.noise, LEAST_SNR),
        proposal.objectness,
        None if bursts is None else first + bursts,
        gap,
        GUESSED_END if bursts is None else 2 / max(proposal.width, 1e-9),
        plain=proposal.in_band_snr > (PLAIN_SNR if proposal.width < 2 / ROWS else PLAIN_WIDE_SNR),
        detected=proposal.view is not None and (proposal.width > 2 / ROWS or proposal.in_band_snr > LINE_SNR),
        faint=proposal.in_band_snr < FAINT_SNR and proposal.width < 2 / ROWS and proposal.on_time > 0.7 * proposal.duration > UNREAD_GAP,
        lower_bound=hidden_noise,
    )


def _are_concurrent(one: Part, other: Part) -> bool:
    """Two parts at once are two signals, but for the overlap of tiles."""
    shared = min(one.stop, other.stop) - max(one.start, other.start)
    if one.bursts is not None and other.bursts is not None and max(len(one.bursts), len(other.bursts)) > 2:
        fewer, more = sorted((one.bursts, other.bursts), key=len)
        inside = np.searchsorted(more.ravel(), fewer.mean(axis=1)) % 2  # a burst may fall in a train's gap
        return shared > 0 and len(fewer) > 2 and bool(inside.mean() > 0.2)
    return shared > min(TILE_OVERLAP + one.slack, 0.6 * min(one.stop - one.start, other.stop - other.start))


def _union(one: Part, other: Part) -> Part:
    low, high = min(one.low, other.low), max(one.high, other.high)
    return replace(one, stop=max(one.stop, other.stop), low=low, high=high)


def _is_sideband(emission: Emission, voice: Emission) -> bool:
    """A voice's sidebands come and go, and a frame may show one apart. A second signal there is known by lasting."""
    reach = (voice.high - voice.low) * 0.3
    inside = voice.low - reach < emission.last.centre < voice.high + reach and emission.last.width < voice.high - voice.low
    lasting = emission.stop - emission.start > 2.5 * max(voice.last.stop - voice.last.start, UNREAD_GAP)
    return inside and not lasting and SIDEBAND_RATIO * emission.last.snr < voice.snr


def _abuts(emission: Emission, part: Part, fresh: float) -> bool:
    tolerance = emission.last.slack + part.slack + max(emission.longest_gap, part.longest_gap)
    tolerance += UNREAD_GAP * (emission.label in SWEEP_LABELS)  # a slow sweep is lost for a while about its flyback
    return abs(max(part.start, fresh) - emission.stop) <= tolerance or abs(part.start - emission.stop) <= tolerance


def _is_due(emission: Emission | None, part: Part, rate_hz: float) -> bool:
    if emission is None:
        return True
    looks, before = emission.looks, emission.looked_at
    enough = (
        len(looks) >= FEWEST_LOOKS
        and emission.probability > SURE_PROBABILITY
        and (emission.label == "cw" or sum(look.samples for look in looks) >= ENOUGH_SAMPLES)
    )
    return (
        not (enough or len(looks) == KEPT_LOOKS)
        or part.stop - before.stop > max(LOOK_INTERVAL_S * rate_hz, 4 * (part.stop - part.start))
        or not 1 / CHANGED_WIDTH < part.width / before.width < CHANGED_WIDTH
        or not 1 / CHANGED_LEVEL < part.snr / before.snr < CHANGED_LEVEL
    )
