"""Everything that the publish stage does for an operator: tracks, records, alerts, and answers dashboards.

It knows no sockets, and nothing here waits: files and webhooks have threads of their own.
"""

import math
import time
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import count, filterfalse
from pathlib import Path
from typing import Any

import numpy as np

from emitscope.analysis.framing import Span
from emitscope.monitor import questions
from emitscope.monitor.alerts.dispatch import Alerts
from emitscope.monitor.alerts.learning import Learning
from emitscope.monitor.alerts.rules import StreamRules, is_ignored
from emitscope.monitor.calibration import Calibration
from emitscope.monitor.config import Config
from emitscope.monitor.corrections import Corrections
from emitscope.monitor.history import store
from emitscope.monitor.history.recorder import MOST_EMITTERS, Recorder, details, read_past
from emitscope.monitor.pictures import Pictures
from emitscope.monitor.spectrum.frame import FrameSpectrum
from emitscope.monitor.spectrum.gaps import GapFinder
from emitscope.monitor.spectrum.integrator import INTEGRATION_S, Integrator
from emitscope.monitor.spectrum.occupancy import occupied_s
from emitscope.monitor.usable import usable
from emitscope.monitor.waterfall import Waterfall
from emitscope.records import Detection
from emitscope.services.lookup import LiveLookup
from emitscope.tracking.emitters.clock import FrameTime, next_frame_time
from emitscope.tracking.emitters.emitter import Emitter
from emitscope.tracking.emitters.live_emission import LiveEmission
from emitscope.tracking.emitters.tracker import Tracker

TICK_S = 0.05
UPDATE_S, UPDATES_PER_S = 0.5, 400
"""Changed emitters are published and recorded this often, or less often if there are so many."""
SILENT_S = 5.0
"""A stream with no frames for this long has stopped."""
CALLED_PER_TICK = 250
KEPT_STREAMS = 512
"""Beyond this many, those that have stopped and have no emitters are forgotten."""

Event = dict[str, Any]


@dataclass
class _Stream:
    tracker: Tracker
    integrator: Integrator
    gaps: GapFinder
    calibration: Calibration | None
    services: LiveLookup
    rules: StreamRules
    waterfall: Waterfall
    frame_time: FrameTime | None = None
    heard_s: float | None = None
    """None once it has stopped."""
    events: list[Event] = field(default_factory=list)
    sent: Counter[str] = field(default_factory=Counter)


class Monitor:
    """With no ``history_path``, the history is in memory."""

    def __init__(self, config: Config, history_path: Path | None, integration_s: float = INTEGRATION_S) -> None:
        self.errors: deque[str] = deque(maxlen=100)
        """What has gone wrong on the other threads, for the stage to report."""
        self._config, report_error = config, self.errors.append
        past = read_past(history_path)
        occupied_s([], 0.0, 1.0, 1)  # so that no frame waits for the compiler
        self.history_id, self._integration_s = past.token, integration_s
        self._coverage, self._tuned = past.coverage, past.tuned
        self._ids = {table: count(past.last_ids.get(table, 0) + 1) for table in store.TABLES}
        self._streams: dict[str, _Stream] = {}
        self._emitters: dict[int | None, Emitter] = {emitter.id: emitter for emitter in past.emitters}
        for emitter in past.emitters:
            self._restore(emitter)
        self._corrections = Corrections(self._emitters)
        self._alerts = Alerts(config, self._ids["alerts"], past.alerts, self._tell_alert, report_error)
        self._recorder = Recorder(history_path, config.history, report_error, past.token)
        self._outgoing: list[tuple[str, str, int, dict[str, Any]]] = []
        self._to_call: deque[Emitter | dict[str, Any]] = deque()
        self._ticked_s = self._update_due_s = 0.0

    def add(
        self,
        span: Span,
        arrived_s: float,
        detections: list[Detection],
        pictures: Pictures | None = None,
        samples: np.ndarray | None = None,
        taken_s: float | None = None,
        spectrum: FrameSpectrum | None = None,
    ) -> list[Detection]:
        """One frame; without a ``spectrum``, that is as the last one's.

        Returns the detections that are not ignored, each with its emitter's id.
        """
        stream, pictures = self._stream(span.stream), pictures or Pictures()
        frame_time = stream.frame_time = next_frame_time(stream.frame_time, span, arrived_s, taken_s)
        stream.heard_s = time.monotonic()
        if gap := stream.gaps.before(frame_time):
            self._recorder.put_gap(gap)
        if stream.integrator.is_due(frame_time):
            self._integrate(stream)
        stream.integrator.add_frame(frame_time, spectrum)
        detections = stream.services.described(detections, span.tuning)
        if stream.calibration:
            detections = stream.calibration.applied(detections)
        thumbnails = {detections[index].emission_id: thumbnail for index, thumbnail in pictures.thumbnails}
        tracked = self._to_track(span, usable(span, detections, stream.integrator.spectrum))
        emissions = stream.tracker.add(frame_time, tracked)
        if self._alerts.captures and samples is not None:
            self._alerts.captures.add(frame_time, samples, detections, emissions)
        for emission in emissions if thumbnails else ():
            thumbnail = thumbnails.get(emission.last.emission_id)
            if thumbnail and emission.emitter and not emission.is_fragment:
                emission.emitter.itself.thumbnail = thumbnail
        self._take_changes(stream)
        self._alerts.release(span.stream, frame_time.elapsed_s + frame_time.duration_s)
        shown = [pair for pair in zip(tracked, emissions, strict=True) if not self._is_ignored(pair[1])]
        if body := stream.waterfall.add(frame_time, [emission for _, emission in shown], pictures.strip):
            self._queue("waterfall", span.stream, body)
        self._queue_events(span.stream)
        return [emission.named(part) for part, emission in shown]

    def end(self, name: str) -> None:
        """The stream has ended, or has fallen silent."""
        if stream := self._streams.get(name):
            stream.heard_s = None
            self._integrate(stream)
            self._alerts.release(name, math.inf)
            stream.tracker.fall_silent()
            self._take_changes(stream)
            self._update(stream)
            self._queue_events(name)
        if self._alerts.captures:
            self._alerts.captures.end(name)

    def answer(self, request: dict[str, Any]) -> None:
        if request["request"] == "roll_call":
            self._to_call = deque([*self._alerts.recent, *self._emitters.values()])
        elif request["request"] == "ask":
            question = partial(questions.answer, request["question"], self._config.captures.folder)
            address = "answer", request["reply_to"], request["seq"]
            self._recorder.ask(question, lambda found: self._outgoing.append((*address, found)))
        elif emitter := self._emitters.get(request["emitter_id"]):
            if request["request"] == "details":
                self._recorder.ask(partial(details, request["emitter_id"]), partial(self._tell_details, emitter))
            else:
                changes = request["changes"]
                emitter.name, emitter.ignored = (
                    changes.get("name", emitter.name),
                    changes.get("ignored", emitter.ignored),
                )
                if "label" in changes:
                    self._corrections.correct(emitter, changes["label"])
                    self._recorder.relabel(request["emitter_id"], emitter.taught_label)
                self._tell(self._streams[emitter.stream], "changed", emitter, {"changes": list(changes)})

    def messages(self) -> Iterator[tuple[str, str, int, dict[str, Any]]]:
        """Each one's kind, stream, ``seq`` and body. Call it after each frame, and when idle."""
        if (now_s := time.monotonic()) - self._ticked_s >= TICK_S:
            self._ticked_s = now_s
            self._tick(now_s)
        outgoing, self._outgoing = self._outgoing, []
        return iter(outgoing)

    def close(self, patient: bool = False) -> None:
        """If ``patient``, it waits for the history however long. `messages` and `errors` can be read after."""
        for name in self._streams:
            self.end(name)
        self._alerts.close()
        self._recorder.close(patient)
        for name in self._streams:
            self._queue_events(name)

    def _stream(self, name: str) -> _Stream:
        if name not in self._streams:
            config, past = self._config, self._coverage.get(name)
            tracker = Tracker(config.emitters.gone_after_s, self._ids["emitters"], self._ids["emissions"])
            self._streams[name] = _Stream(
                tracker,
                Integrator(self._integration_s, config.calibration_of(name)),
                GapFinder(past.stop_s if past else None),
                config.calibration_of(name),
                LiveLookup(config.services.lookup),
                StreamRules(
                    config.alert, name, tracker, Learning(past.observed_s if past else 0.0, self._tuned.get(name, []))
                ),
                Waterfall(config.calibration_of(name)),
            )
        return self._streams[name]

    def _restore(self, emitter: Emitter) -> None:
        stream, past = self._stream(emitter.stream), self._coverage.get(emitter.stream)
        stream.tracker.emitters.place(emitter)
        if past and past.stop_s - emitter.last_seen_s < stream.tracker.gone_after_s(emitter):
            self._miss(stream, emitter)  # it was on the air when the last run stopped

    def _to_track(self, span: Span, detections: list[Detection]) -> list[Detection]:
        """A corrected label comes only with an emitter, so what may have one is tracked, and judged afterwards."""
        if not self._config.ignore:
            return detections
        ignores, known = (
            partial(is_ignored, self._config.ignore, span.stream),
            self._streams[span.stream].tracker.emitters,
        )
        return [part for part in detections if not (ignores(part) and ignores(self._corrections.expected(part, known)))]

    def _is_ignored(self, emission: LiveEmission) -> bool:
        rules = self._config.ignore
        return bool(rules) and is_ignored(rules, emission.frame_time.span.stream, emission.named(emission.last))

    def _miss(self, stream: _Stream, emitter: Emitter) -> None:
        if not is_ignored(self._config.ignore, emitter.stream, emitter.detection().changed(service=emitter.service)):
            stream.rules.miss(emitter)

    def _integrate(self, stream: _Stream) -> None:
        stream.tracker.catch_up()
        self._take_changes(stream)
        traces, levels = stream.integrator.take()
        self._recorder.put_integrated(traces, levels)
        for cause in stream.rules.integrated(traces):
            self._alerts.add(cause)

    def _tick(self, now_s: float) -> None:
        for _ in range(min(len(self._to_call), CALLED_PER_TICK)):
            if isinstance(known := self._to_call.popleft(), dict):
                self._stream(known["stream"]).events.append({"event": "known", "alert": known})
            elif known.id in self._emitters:
                self._streams[known.stream].events.append({"event": "known", "emitter": known.record()})
        for key, renamed in self._corrections.review():
            self._recorder.relabel(key, renamed.taught_label)
            self._tell(self._streams[renamed.stream], "changed", renamed, {"changes": ["label"]})
        self._alerts.report_captures()
        while self._recorder.replies:
            self._recorder.replies.popleft()()
        if now_s >= self._update_due_s:
            updates = sum(self._update(stream) for stream in self._streams.values())
            self._update_due_s = now_s + max(UPDATE_S, updates / UPDATES_PER_S)
            self._forget_oldest()
        for name, stream in list(self._streams.items()):
            if stream.heard_s is not None and now_s - stream.heard_s > SILENT_S:
                self.end(name)
            self._queue_events(name)
            crowded = stream.heard_s is None and len(self._streams) > KEPT_STREAMS
            if crowded and not any(emitter.id for emitter in stream.tracker.emitters):
                del self._streams[name]

    def _tell_details(self, emitter: Emitter, found: dict[str, Any]) -> None:
        if emitter.id in self._emitters:
            self._streams[emitter.stream].events.append({"event": "details", "emitter": emitter.record()} | found)

    def _take_changes(self, stream: _Stream) -> None:
        changes = stream.tracker.changes
        (taken, changes.taken), (events, changes.events) = (changes.taken, []), (changes.events, [])
        for renamed in self._corrections.hear(each.emission for each in taken):
            self._tell(stream, "changed", renamed, {"changes": ["label"]})
        for event, emitter, more in events:
            if event == "merged":
                assert emitter.id and emitter.itself.id
                self._emitters.pop(emitter.id, None)
                self._recorder.merge(emitter.id, emitter.itself.id)
                self._alerts.move(emitter.id, emitter.itself)
                stream.events.append({"event": event, "emitter": emitter.record(), "into": emitter.itself.id})
            elif not emitter.merged_into:
                self._emitters[emitter.id] = emitter
                self._tell(stream, event, emitter, more)
                if event == "gone":
                    self._miss(stream, emitter)
        for emission, part, parts in taken:
            if self._is_ignored(emission):
                continue
            stream.integrator.add_part(emission, part, parts)
            if (known := emission.emitter and emission.emitter.itself) and known.id and not emission.is_fragment:
                for cause in stream.rules.heard(emission, known):
                    self._alerts.add(cause)

    def _update(self, stream: _Stream) -> int:
        changes = stream.tracker.changes
        for emission in filterfalse(self._is_ignored, changes.emissions):
            place = {"stream": emission.frame_time.span.stream, "start_s": emission.start_s, "stop_s": emission.stop_s}
            record = emission.detection().to_dict() | place | vars(emission.frame_time.span.tuning)
            if emission.label != emission.last.label:
                record["model_label"] = emission.last.label
            self._recorder.put("emissions", emission.key, record | {"real": emission.frame_time.span.real})
        updated = list(changes.emitters)
        for emitter in updated:
            self._tell(stream, "updated", emitter, {})
        changes.emissions.clear()
        return len(updated)

    def _tell(self, stream: _Stream, event: str, emitter: Emitter, more: dict[str, Any]) -> None:
        record = emitter.record()
        stream.events.append({"event": event, "emitter": record} | more)
        stream.tracker.changes.emitters.pop(emitter, None)
        self._recorder.put_emitter(emitter, record)

    def _tell_alert(self, event: str, alert: dict[str, Any]) -> None:
        self._recorder.put("alerts", alert["id"], alert)
        self._stream(alert["stream"]).events.append({"event": event, "alert": alert})

    def _forget_oldest(self) -> None:
        """A twentieth at a time. Those that are named or ignored go last; all stay in the history."""
        if len(self._emitters) > MOST_EMITTERS:
            ranked = sorted(
                self._emitters.values(),
                key=lambda known: (known.is_claimed, known.state != "gone", known.last_seen_s),
            )
            for emitter in ranked[: -MOST_EMITTERS * 19 // 20]:
                stream = self._streams[self._emitters.pop(emitter.id).stream]
                stream.tracker.forget(emitter)
                stream.events.append({"event": "forgotten", "emitter": emitter.record()})

    def _queue_events(self, name: str) -> None:
        if (stream := self._streams[name]).events:
            self._queue("emitters", name, {"events": stream.events})
            stream.events = []

    def _queue(self, kind: str, name: str, body: dict[str, Any]) -> None:
        sent = self._streams[name].sent
        self._outgoing.append((kind, name, sent[kind], body | {"history_id": self.history_id}))
        sent[kind] += 1
