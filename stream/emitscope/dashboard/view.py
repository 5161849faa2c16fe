"""What the dashboard knows of its pipelines' emitters and alerts, and of its recordings."""

import os
import time
from itertools import count, takewhile

from emitscope.dashboard.recordings import RecordingView
from emitscope.dashboard.streams import PipelineView, Record, StreamView

MOST_ALERTS, MOST_RETIRED = 500, 2000
WATERFALL_BYTES = 2**27
"""Of all streams together."""
ROLL_CALL_S = 5.0
"""An emitter that has not answered a roll call this long after the last one that did is no longer there."""

Entries = dict[str, tuple[int, Record]]
"""By key, in the order of their last change, each after that change's number."""


class DashboardView:
    """Every change gets a number, so that a page can ask for only what is new.

    A pipeline that has no history gives its ids out again when it restarts. A ``key`` is never given out again.
    """

    def __init__(self, pipelines: list[PipelineView]) -> None:
        self.pipelines = pipelines
        self.recordings: dict[tuple[str, str], RecordingView] = {}
        """By the names of their pipeline and their stream."""
        self._emitters: Entries = {}
        self._alerts: Entries = {}
        self._retired: Entries = {}
        """Emitters that were merged or forgotten, or are from an earlier history. Old boxes still lead to them."""
        self._called: dict[str, tuple[int, float]] = {}
        """For each pipeline with a roll call under way: its number, and when it was last answered."""
        self._numbers = count(time.time_ns() // 1000)  # beyond any that an earlier dashboard gave a page
        self._edition = os.urandom(4).hex()
        """Changes when anything is removed."""

    def public_id(self, pipeline: PipelineView, number: int) -> int | str:
        return number if len(self.pipelines) == 1 else f"{pipeline.name}:{number}"

    def key(self, pipeline: PipelineView, number: int) -> str:
        return f"{self.public_id(pipeline, number)}~{pipeline.history_id[:8]}"

    def emitter(self, id_or_key: str) -> Record | None:
        keys = id_or_key, *(f"{id_or_key}~{pipeline.history_id[:8]}" for pipeline in self.pipelines)
        return next((self._emitters[key][1] for key in keys if key in self._emitters), None)

    def emitters(self) -> list[Record]:
        self._end_roll_calls()
        return sorted((record for _, record in self._emitters.values()), key=lambda record: record["first_seen_s"])

    def alerts(self) -> list[Record]:
        return sorted((record for _, record in self._alerts.values()), key=lambda record: -record["time_s"])

    def streams(self) -> list[Record]:
        records = {names: StreamView().record(True) for names in self.recordings}
        for pipeline in self.pipelines:
            for name, stream in sorted(pipeline.streams.items()):
                records |= {(pipeline.name, name): stream.record(pipeline.state == "connected")} if name else {}
        for names, recording in self.recordings.items():
            records[names] |= recording.record(records[names])
        listed = ({"pipeline": pipeline, "stream": name} | record for (pipeline, name), record in records.items())
        return sorted(listed, key=lambda record: record["recording"] is not None)

    def changes(self, cursor: str) -> Record:
        self._end_roll_calls()
        edition, _, text = cursor.partition("-")
        number = int(text) if text.isdecimal() and len(text) <= 20 else 0
        complete = edition != self._edition or not number
        return {
            "cursor": f"{self._edition}-{next(self._numbers)}",
            "complete": complete,
            "emitters": _since(self._emitters, 0 if complete else number),
            "alerts": _since(self._alerts, 0 if complete else number),
            "retired": _since(self._retired, number),
            "streams": self.streams(),
            "pipelines": [pipeline.record() for pipeline in self.pipelines],
        }

    def placed(self, pipeline: PipelineView, record: Record) -> Record:
        """A box or an alert, with the dashboard's own ids and keys."""
        number = record["emitter_id"]
        return record | {
            "key": self.key(pipeline, record["id"]),
            "emitter_id": number and self.public_id(pipeline, number),
            "emitter_key": number and self.key(pipeline, number),
        }

    def placed_alert(self, pipeline: PipelineView, alert: Record) -> Record:
        return self.placed(pipeline, alert) | {"id": self.public_id(pipeline, alert["id"]), "pipeline": pipeline.name}

    def set_history(self, pipeline: PipelineView, history_id: str) -> None:
        if history_id != pipeline.history_id:
            pipeline.history_id = history_id
            self._alerts = {key: entry for key, entry in self._alerts.items() if entry[1]["pipeline"] != pipeline.name}
            self._retire_before(pipeline.name, next(self._numbers))

    def add_strip(self, pipeline: PipelineView, strip: Record) -> None:
        stream = pipeline.stream(strip["stream"])
        holders = sum(bool(other.recent.strips) for each in self.pipelines for other in each.streams.values())
        fraction = WATERFALL_BYTES / max(holders, 1)
        boxes = [self.placed(pipeline, box) for box in strip["boxes"]]
        stream.add_strip(strip | {"number": next(self._numbers), "boxes": boxes}, fraction)

    def add_event(self, pipeline: PipelineView, event: Record) -> None:
        if event["event"] == "known" and pipeline.name in self._called:
            self._called[pipeline.name] = self._called[pipeline.name][0], time.monotonic()
        if "alert" in event:
            pipeline.stream(event["alert"]["stream"])
            self._put(self._alerts, self.placed_alert(pipeline, event["alert"]), MOST_ALERTS)
            return
        number, stream = event["emitter"]["id"], pipeline.stream(event["emitter"]["stream"])
        names = {"id": self.public_id(pipeline, number), "key": self.key(pipeline, number), "pipeline": pipeline.name}
        record = event["emitter"] | names
        stream.last_seen_s = max(stream.last_seen_s or 0.0, record["last_seen_s"])
        if event["event"] == "merged":
            self._retire(record | {"merged_into": self.key(pipeline, event["into"])})
            self._move_alerts(record["key"], pipeline, event["into"])
        elif event["event"] == "forgotten":
            self._retire(record)
        else:
            self._retired.pop(record["key"], None)
            self._put(self._emitters, record)

    def begin_roll_call(self, pipeline: PipelineView) -> None:
        """What is known stays on show meanwhile."""
        self._called[pipeline.name] = next(self._numbers), time.monotonic()

    def _end_roll_calls(self) -> None:
        for pipeline in self.pipelines:
            number, answered_s = self._called.get(pipeline.name, (0, time.monotonic()))
            if time.monotonic() - answered_s > ROLL_CALL_S and pipeline.state == "connected":
                del self._called[pipeline.name]
                self._retire_before(pipeline.name, number)

    def _retire_before(self, pipeline_name: str, number: int) -> None:
        for changed, record in list(self._emitters.values()):
            if record["pipeline"] == pipeline_name and changed < number:
                self._retire(record)
        self._edition = os.urandom(4).hex()

    def _retire(self, record: Record) -> None:
        self._emitters.pop(record["key"], None)
        self._put(self._retired, record, MOST_RETIRED)
        self._edition = os.urandom(4).hex()

    def _move_alerts(self, merged_key: str, pipeline: PipelineView, into: int) -> None:
        key = self.key(pipeline, into)
        moved = {"emitter_id": self.public_id(pipeline, into), "emitter_key": key}
        for _, alert in self._alerts.values():
            if alert["emitter_key"] == merged_key:
                alert |= moved | {"name": (self.emitter(key) or {}).get("name", "")}

    def _put(self, entries: Entries, record: Record, most: float = float("inf")) -> None:
        entries.pop(record["key"], None)
        entries[record["key"]] = next(self._numbers), record
        if len(entries) > most:
            del entries[next(iter(entries))]


def _since(entries: Entries, number: int) -> list[Record]:
    return [record for _, record in takewhile(lambda entry: entry[0] > number, reversed(entries.values()))][::-1]
