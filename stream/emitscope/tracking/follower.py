"""Follows one stream's emissions from frame to frame, and has each named when it is new or has changed."""

from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import chain, count

import numpy as np

from emitscope.analysis.framing import OVERLAP_SAMPLES, Span
from emitscope.analysis.identify.naming import Look, Namer
from emitscope.analysis.measure.meter import Meter
from emitscope.analysis.records import Finder, Proposal
from emitscope.dsp.image import ROWS
from emitscope.records import PULSE_COLUMNS, Detection
from emitscope.tracking import continuity
from emitscope.tracking.continuity import goes_on, similarity
from emitscope.tracking.description import DetectionBuilder
from emitscope.tracking.emission import Emission
from emitscope.tracking.fragments import Parents
from emitscope.tracking.parts import GUESSED_END, LINE_WIDTH, UNREAD_GAP, Part

BURST_REACH_WIDTHS = 4
"""A narrow, keyed part is sought no further than this many of its widths, since hand keying lies close together."""


@dataclass(frozen=True)
class Lasting:
    """The named emissions that were on all through the last frame, and their parts of it."""

    emissions: list[Emission]
    parts: list[Part]
    alone: bool
    """No burst came and went beside them."""


class _Open:
    """The emissions that may yet go on, with the band and the end of each one's last part in one array."""

    def __init__(self, emissions: list[Emission], room: int) -> None:
        self._emissions: list[Emission] = []
        self._rows: dict[Emission, int] = {}
        self._places = np.full((len(emissions) + room, 3), np.nan)
        for emission in emissions:
            self.put(emission)

    def put(self, emission: Emission) -> None:
        if emission not in self._rows:
            self._rows[emission] = len(self._emissions)
            self._emissions.append(emission)
        if len(self._emissions) > len(self._places):
            self._places = np.concatenate([self._places, np.full_like(self._places, np.nan)])
        self._places[self._rows[emission]] = emission.last.low, emission.last.high, emission.stop

    def remove(self, emission: Emission) -> None:
        self._places[self._rows.pop(emission)] = np.nan

    def all(self) -> list[Emission]:
        return list(self._rows)

    def in_band(self, part: Part) -> list[Emission]:
        reach = LINE_WIDTH if part.bursts is None else min(BURST_REACH_WIDTHS * part.width, LINE_WIDTH)
        return self._where((self._places[:, 0] < part.high + reach) & (self._places[:, 1] > part.low - reach))

    def ending_near(self, time: float) -> list[Emission]:
        return self._where(np.abs(self._places[:, 2] - time) < 2 * UNREAD_GAP)

    def _where(self, flags: np.ndarray) -> list[Emission]:
        return [self._emissions[row] for row in np.flatnonzero(flags).tolist()]


class Follower:
    def __init__(self, namer: Namer) -> None:
        self._namer, self._numbers = namer, count(1)
        self._open = _Open([], 1)
        self._span: Span | None = None
        self._deferred: list[Emission] = []
        """Those that began at the very end of the last frame. The next frame sees them better, if it comes."""
        self._pulses: list[np.ndarray] = []
        self._heard: dict[Emission, Part] = {}
        self._reported: dict[Emission, list[Detection]] = {}
        """Both are of the last frame that was analysed."""
        self._held_samples, self._held_levels = 0, np.zeros(0)
        """Since then, and the sum over those samples of each lasting emission's level."""
        self._lasting: Lasting | None = None

    def add(
        self, span: Span, proposals: list[Proposal], meter: Meter | None = None
    ) -> tuple[list[Detection], list[Detection]]:
        """This frame's part of each emission, and the whole emissions that are now known to be over."""
        stride = span.stride
        first, fresh, rate_hz = span.first_sample / stride, span.fresh_sample / stride, span.tuning.sample_rate / stride
        self._pulses = []
        frame, ended = (first, span.stop_sample / stride), self._begin(span)
        hidden_noise = bool(meter and meter.hidden_noise)
        # What ends well inside the overlap was seen whole by the frame before.
        proposals = [each for each in proposals if first + each.stop > fresh - ROWS]
        wholes = [Part.of(each, each.bursts, frame, hidden_noise) for each in proposals]
        owners = self._owners(proposals, wholes, rate_hz)
        due = [
            index
            for index, owner in enumerate(owners)
            if proposals[index].finder is Finder.FIT or _is_due(owner, wholes[index], rate_hz)
        ]
        for index in due:
            proposals[index].embedded = bool((owner := owners[index]) and owner.embedding)
        looks = dict(zip(due, self._namer.look([proposals[index] for index in due]), strict=True))
        parts, claims = [], defaultdict(list)
        for index, (proposal, whole, owner) in enumerate(zip(proposals, wholes, owners, strict=True)):
            look = looks.get(index) or (owner and owner.looks.like(whole))
            assert look
            claims[owner].append(whole)
            runs = (
                []
                if proposal.bursts is None
                else continuity.split_at_silences(
                    proposal.bursts, continuity.longest_pause(look.label, proposal.bursts, rate_hz)
                )
            )
            stretches = [Part.of(proposal, run, frame, hidden_noise) for run in runs] if len(runs) > 1 else [whole]
            parts += [(part, look, owner, proposal) for part in stretches if part.stop > fresh - ROWS]
        heard: dict[Emission, Part] = {}
        for part, look, owner, proposal in sorted(parts, key=lambda entry: entry[0].start):
            emission = (
                owner
                if owner and goes_on(owner, part, rate_hz)
                else self._continued(part, look, heard, claims, fresh, rate_hz)
            )
            if emission:
                emission.add(part, look)
            else:
                emission = Emission(part, look, self._namer.labels)
            if meter:
                emission.measure(meter, proposal, part)
            self._open.put(emission)
            heard[emission] = _union(heard[emission], part) if emission in heard else part
        self._heard, self._reported = heard, self._report(span, heard)
        self._lasting = self._all_lasting(span)
        return sorted(chain(*self._reported.values()), key=lambda detection: detection.start_sample), ended

    def lasting(self) -> Lasting | None:
        """None while any emission is yet to be named, or is keyed or too faint to be found in every frame."""
        return self._lasting

    def hold(self, span: Span, snrs: np.ndarray) -> list[Detection]:
        """Carries the `lasting` emissions on through frames that were not analysed, at those `Part.snr`.

        Returns their parts. The emissions themselves are brought up to date only when they are next needed.
        """
        assert self._lasting
        levels = snrs / [part.snr for part in self._lasting.parts]
        self._held_levels = span.fresh_count * levels + (self._held_levels if self._held_samples else 0)
        self._held_samples, self._span = self._held_samples + span.fresh_count, span
        steps_db = (10 * np.log10(levels)).tolist()
        return [
            self._reported[emission][0].carried_on(
                span.fresh_sample, span.stop_sample, span.tuning.sample_rate, step_db
            )
            for emission, step_db in zip(self._lasting.emissions, steps_db, strict=True)
        ]

    def finish(self) -> list[Detection]:
        self._catch_up()
        for deferred in self._deferred:
            deferred.number = next(self._numbers)
        self._deferred = []
        return self._close(np.inf)

    def take_pulses(self) -> np.ndarray:
        """Of what has been reported since `add` was last called: a row of `PULSE_COLUMNS` for each, in order."""
        pulses, self._pulses = np.concatenate([np.empty((0, len(PULSE_COLUMNS))), *self._pulses]), []
        return pulses[pulses[:, PULSE_COLUMNS.index("start_s")].argsort()]

    def _begin(self, span: Span) -> list[Detection]:
        """Ends what cannot go on into this frame."""
        self._catch_up()
        last, stride = self._span, span.stride
        unseen = span.fresh_sample - last.stop_sample if last and last.epoch == span.epoch else np.inf
        if unseen == np.inf:
            ended = self.finish()
        else:
            for deferred in self._deferred:
                if unseen:
                    deferred.number = next(self._numbers)
                else:
                    self._open.remove(deferred)
            self._deferred, ended = [], self._close((span.fresh_sample - unseen) / stride)
            for emission in self._open.all():
                emission.unseen += unseen / stride
        self._span = span
        return ended

    def _catch_up(self) -> None:
        if not (self._held_samples and self._lasting and self._span):
            return
        stop = self._span.stop_sample / self._span.stride
        for emission, level in zip(self._lasting.emissions, self._held_levels / self._held_samples, strict=True):
            emission.carry_on(emission.last.carried_on(stop, float(level)))
            emission.reported = stop
            self._open.put(emission)
        self._held_samples = 0

    def _all_lasting(self, span: Span) -> Lasting | None:
        stride = span.stride
        fresh, stop, rate_hz = span.fresh_sample / stride, span.stop_sample / stride, span.tuning.sample_rate / stride
        lasting, alone = [], True
        for emission, part in self._heard.items():
            reaches_end = part.stop > stop - GUESSED_END
            if not emission.number and (
                part.faint or not (part.strong or emission.confirmed or part.bursts is not None)
            ):
                continue  # it is not reported
            if not reaches_end and not emission.longest_gap and not part.faint:
                alone = False
            elif (
                len(self._reported.get(emission, ())) == 1
                and reaches_end
                and part.start < fresh + GUESSED_END
                and not (part.longest_gap or emission.last.longest_gap or emission.label == "pulse")
                and not _is_due(emission, emission.last, rate_hz)
            ):
                lasting.append(emission)
            else:
                return None
        missed = any(each.number and each.last.faint and each not in self._heard for each in self._open.all())
        lasting.sort(key=lambda each: each.number)
        return None if missed else Lasting(lasting, [self._heard[each] for each in lasting], alone)

    def _owners(self, proposals: list[Proposal], wholes: list[Part], rate_hz: float) -> list[Emission | None]:
        """The emission of an earlier frame that each continues. The best pairs go first, so neighbours do not swap."""
        pairs = []
        for index, (proposal, whole) in enumerate(zip(proposals, wholes, strict=True)):
            label = proposal.view.label if proposal.view and proposal.finder in (Finder.FIT, Finder.DETECTOR) else None
            for emission in self._open.in_band(whole):
                if (score := similarity(emission, whole, label)) and goes_on(emission, whole, rate_hz):
                    late = whole.start > emission.stop + emission.unseen + GUESSED_END
                    pairs.append(((late, -score, index), index, emission))
        owners: list[Emission | None] = [None] * len(proposals)
        taken: dict[Emission, list[Part]] = defaultdict(list)
        for _, index, emission in sorted(pairs, key=lambda pair: pair[0]):
            if owners[index] is None and not any(map(wholes[index].is_concurrent, taken[emission])):
                owners[index] = emission
                taken[emission].append(wholes[index])
        return owners

    def _continued(
        self,
        part: Part,
        look: Look,
        heard: dict[Emission, Part],
        claims: dict[Emission | None, list[Part]],
        fresh: float,
        rate_hz: float,
    ) -> Emission | None:
        """What a part with no owner continues: an emission in its band, one that has moved on to it, or a new train."""

        def is_free(emission: Emission) -> bool:
            others = [*claims.get(emission, ()), *([emission.last] if emission in heard else ())]
            return not any(map(part.is_concurrent, others))

        scores = {each: score for each in self._open.in_band(part) if (score := similarity(each, part, look.label))}
        if same_band := [each for each in scores if goes_on(each, part, rate_hz) and is_free(each)]:
            return max(same_band, key=scores.__getitem__)
        for emission in reversed(self._open.ending_near(max(part.start, fresh))):
            if continuity.succeeds(emission, part, look, fresh) and is_free(emission):
                return emission
        lone = [each for each in scores if not each.longest_gap]
        if not part.longest_gap and (earlier := continuity.earlier_pulses(lone, part)):
            first, train = earlier
            self._open.remove(first)
            heard.pop(first, None)
            train.absorb(first)
            return train
        return None

    def _report(self, span: Span, heard: dict[Emission, Part]) -> dict[Emission, list[Detection]]:
        stride = span.stride
        others = Parents(list(heard), span.tuning.sample_rate / stride)
        builder, detections = DetectionBuilder(span, self._numbers), {}
        for emission, part in heard.items():
            if not emission.number:
                if parent := others.parent_of(emission):
                    parent.extend(emission.last)
                    self._open.remove(emission)
                    continue
                if not emission.confirmed or others.is_by_product(emission):
                    continue
                if (
                    span.is_whole
                    and emission.last.cut
                    and emission.start * stride > span.stop_sample - OVERLAP_SAMPLES / 2
                ):
                    self._deferred.append(emission)
                    continue
                emission.number = next(self._numbers)
            if part.stop > emission.reported + 1:
                detections[emission] = builder.detections(emission, part)
        self._pulses += builder.pulses
        return detections

    def _close(self, now: float) -> list[Detection]:
        if not (span := self._span):
            return []
        emissions, rate_hz = self._open.all(), span.tuning.sample_rate / span.stride
        over = {each for each in emissions if continuity.is_over(each, now, rate_hz)}
        self._open = _Open([each for each in emissions if each not in over], len(emissions) + 16)
        ended = sorted((each for each in over if each.number), key=lambda each: (each.start, each.number))
        builder = DetectionBuilder(span, self._numbers)
        detections = [detection for emission in ended for detection in builder.detections(emission)]
        self._pulses += builder.pulses
        return detections


def _union(one: Part, other: Part) -> Part:
    return replace(one, stop=max(one.stop, other.stop), low=min(one.low, other.low), high=max(one.high, other.high))


def _is_due(emission: Emission | None, part: Part, rate_hz: float) -> bool:
    return emission is None or emission.looks.is_due(part, emission.label, emission.probability, rate_hz)
