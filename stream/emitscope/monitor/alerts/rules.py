"""Applies the configuration's rules to one stream."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from emitscope.monitor.alerts.floor import FloorWatch
from emitscope.monitor.alerts.learning import Learning
from emitscope.monitor.config import AlertRule, Selection
from emitscope.monitor.spectrum.trace import Trace
from emitscope.records import Detection
from emitscope.tracking.emitters.emitter import Emitter
from emitscope.tracking.emitters.live_emission import LiveEmission
from emitscope.tracking.emitters.tracker import Tracker

_LEVELS = ("in_band_snr_db", "power_dbfs", "power_dbm")


@dataclass(eq=False)
class Cause:
    """Why a rule has gone off."""

    rule: AlertRule
    emitter: Emitter | None
    elapsed_s: float
    record: dict[str, Any]

    def claim(self) -> bool:
        """Starts the rule's cool-down for that emitter. False if it is in one, or has proved not to be new."""
        if not (emitter := self.emitter and self.emitter.itself):
            return True
        if due := is_due(self.rule, emitter, self.elapsed_s):
            emitter.alerted_s[self.rule.name] = self.elapsed_s
        return due


def is_ignored(rules: Sequence[Selection], stream: str, part: Detection) -> bool:
    """Half of its band must lie in the rule's, so that ignoring a spur hides no wide signal over it."""
    low, high = part.freq_low_hz, part.freq_high_hz
    for rule in rules:
        near = rule.band[0] <= high and low <= rule.band[1] and rule.covers(stream, part.label, part.service)
        if near and min(high, rule.band[1]) - max(low, rule.band[0]) >= (high - low) / 2:
            return True
    return False


def is_due(rule: AlertRule, emitter: Emitter, elapsed_s: float) -> bool:
    last_s = emitter.alerted_s.get(rule.name)
    if rule.new:
        return last_s is None and emitter.found_s is not None and not emitter.ignored
    return not emitter.ignored and (last_s is None or elapsed_s - last_s >= rule.cooldown_s)


class StreamRules:
    def __init__(self, rules: Sequence[AlertRule], stream: str, tracker: Tracker, learning: Learning) -> None:
        rules = [rule for rule in rules if rule.stream in (None, stream)]
        self._tracker, self._learning = tracker, learning
        self._heard = [rule for rule in rules if not (rule.gone or rule.floor_rise_db)]
        self._gone = [rule for rule in rules if rule.gone]
        self._floors = [FloorWatch(rule) for rule in rules if rule.floor_rise_db]
        self._missed: dict[Emitter, list[AlertRule]] = {}

    def heard(self, emission: LiveEmission, emitter: Emitter) -> Iterator[Cause]:
        """What the emission's latest part sets off. Each rule goes off once an emission."""
        part = emission.last
        for rule in self._heard:
            if rule.name in emission.alerted or (rule.new and not is_due(rule, emitter, emission.end_s)):
                continue
            watched_s = (emitter.found_s or 0.0) if rule.new else emission.watched_until_s
            learning = self._is_learning(rule, emitter, watched_s)
            if not learning and emission.length_s >= rule.min_duration_s and _fits(rule, emitter, part):
                emission.alerted += (rule.name,)
                if is_due(rule, emitter, emission.end_s):
                    time_s = emission.frame_time.time_s(part.start_sample)
                    yield Cause(rule, emitter, emission.end_s, _record("heard", time_s, emitter, part))

    def miss(self, emitter: Emitter) -> None:
        """It is gone, or its stream has stopped. Only the time that it is then looked for counts."""
        if rules := [rule for rule in self._gone if _fits(rule, emitter, emitter.detection())]:
            self._missed[emitter] = rules

    def integrated(self, traces: list[Trace]) -> Iterator[Cause]:
        """What those traces set off, and the silences up to them."""
        if not (frame_time := self._tracker.observation.frame_time):
            return
        span, now_s, watched_s = frame_time.span, frame_time.elapsed_s, frame_time.watched_s + frame_time.duration_s
        for floor in self._floors:
            learning = self._learning.goes_on(floor.rule, span.tuning.band_hz(span.real), watched_s)
            for record in floor.rises(traces, now_s, learning):
                yield Cause(floor.rule, None, now_s, record)
        for emitter, rules in list(self._missed.items()):
            if emitter.state != "gone" or emitter not in self._tracker.emitters or not rules:
                del self._missed[emitter]
            elif (silence_s := self._tracker.observation.silence_s(emitter)) > self._tracker.gone_after_s(emitter):
                for rule in [rule for rule in rules if silence_s >= rule.min_duration_s]:
                    rules.remove(rule)
                    if not self._is_learning(rule, emitter, emitter.watched_until_s) and is_due(rule, emitter, now_s):
                        record = _record("gone", frame_time.stop_s, emitter, emitter.detection())
                        yield Cause(rule, emitter, now_s, record | {"last_seen_s": emitter.last_seen_s})

    def _is_learning(self, rule: AlertRule, emitter: Emitter, watched_s: float) -> bool:
        return self._learning.goes_on(rule, (emitter.profile.low_hz, emitter.profile.high_hz), watched_s)


def _fits(rule: AlertRule, emitter: Emitter, part: Detection) -> bool:
    return (
        part.freq_high_hz >= rule.band[0]
        and part.freq_low_hz <= rule.band[1]
        and part.snr_db >= rule.min_snr_db
        and part.confidence >= rule.min_confidence
        and all(part.params.get(name, -math.inf) >= getattr(rule, f"min_{name}") for name in _LEVELS)
        and rule.covers(emitter.stream, emitter.label, emitter.service)
    )


def _record(cause: str, time_s: float, emitter: Emitter, part: Detection) -> dict[str, Any]:
    return {
        "cause": cause,
        "time_s": time_s,
        "stream": emitter.stream,
        "emitter_id": emitter.id,
        "name": emitter.name,
        "label": emitter.label,
        "service": emitter.service,
        "allocation": emitter.allocation,
        "freq_low_hz": part.freq_low_hz,
        "freq_high_hz": part.freq_high_hz,
        "snr_db": part.snr_db,
    } | {name: part.params[name] for name in (*_LEVELS, "snr_is_lower_bound") if name in part.params}
