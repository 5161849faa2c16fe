"""Applies the configuration's rules to detections."""

from collections.abc import Iterator, Sequence
from typing import Any

from emitscope.monitor.config import AlertRule, Selection
from emitscope.records import Detection
from emitscope.tracking.emitters.emitter import Emitter, LiveEmission


def is_ignored(rules: Sequence[Selection], stream: str, part: Detection) -> bool:
    """Half of its band must lie in the rule's, so that ignoring a spur hides no wide signal over it."""
    low, high = part.freq_low_hz, part.freq_high_hz
    return any(
        min(high, rule.band[1]) - max(low, rule.band[0]) >= (high - low) / 2
        and rule.covers(stream, part.label, part.service)
        for rule in rules
    )


def set_off(rules: Sequence[AlertRule], emission: LiveEmission, emitter: Emitter) -> Iterator[AlertRule]:
    """The rules that the emission's latest part sets off. Each does so once an emission, and then rests."""
    part = emission.last
    for rule in rules:
        last_s = emitter.alerted_s.get(rule.name)
        if rule.new and (last_s is not None or not emitter.is_new):
            continue
        if rule.name in emission.alerted or part.snr_db < rule.min_snr_db:
            continue
        in_band = part.freq_high_hz >= rule.band[0] and part.freq_low_hz <= rule.band[1]
        if in_band and rule.covers(emitter.stream, emitter.label, part.service):
            emission.alerted += (rule.name,)
            if last_s is None or emission.end_s - last_s >= rule.cooldown_s:
                emitter.alerted_s[rule.name] = emission.end_s
                yield rule


def alert_record(number: int, rule: AlertRule, emission: LiveEmission, emitter: Emitter) -> dict[str, Any]:
    part = emission.last
    return {
        "id": number,
        "rule": rule.name,
        "time_s": emission.frame_time.time_s(part.start_sample),
        "stream": emitter.stream,
        "emitter_id": emitter.id,
        "name": emitter.name,
        "label": emitter.label,
        "freq_low_hz": part.freq_low_hz,
        "freq_high_hz": part.freq_high_hz,
        "snr_db": part.snr_db,
        "capture": None,
    } | ({"snr_is_lower_bound": True} if part.params.get("snr_is_lower_bound") else {})
