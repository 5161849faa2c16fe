"""Makes alerts of the rules that go off: records and publishes them, calls webhooks, and starts captures."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from emitscope.monitor.alerts.captures import Captures
from emitscope.monitor.alerts.rules import Cause
from emitscope.monitor.alerts.webhook import Webhook
from emitscope.monitor.config import Config
from emitscope.monitor.history.recorder import RECENT_ALERTS
from emitscope.tracking.emitters.emitter import Emitter

LONGEST_HOLD_S = 10.0
"""An alert on what may be one more channel of a hopper waits until that is known, but no longer than this."""

Alert = dict[str, Any]


class Alerts:
    """``tell`` is given each event's name and its alert, to publish and to record."""

    def __init__(
        self,
        config: Config,
        ids: Iterator[int],
        past: Iterable[Alert],
        tell: Callable[[str, Alert], None],
        report_error: Callable[[str], None],
    ) -> None:
        self.recent = deque(past, RECENT_ALERTS)
        self.captures = Captures(config.captures, report_error) if config.needs_samples else None
        self._ids, self._tell, self._report_error = ids, tell, report_error
        self._webhooks = {url: Webhook(url, report_error) for url in {rule.webhook for rule in config.alert} if url}
        self._held: defaultdict[str, dict[tuple[str, Emitter], Cause]] = defaultdict(dict)
        self._capturing: defaultdict[str, list[Cause]] = defaultdict(list)
        self._sent: set[Cause] = set()
        """Of those that wait for a capture."""

    def add(self, cause: Cause) -> None:
        rule, emitter, stream = cause.rule, cause.emitter, cause.record["stream"]
        if (rule.name, emitter) in self._held.get(stream, ()):
            return
        cause.record = {"id": next(self._ids), "rule": rule.name, "capture": None} | cause.record
        if rule.capture and self.captures:  # at once, while the samples are still held
            if name := self.captures.save(cause.record):
                cause.record["capture"] = name
                self._capturing[name].append(cause)
            else:
                self._report_error("a capture has no samples; give the preprocess stage the same --config")
        if emitter and _may_hop(cause, cause.elapsed_s):
            self._held[stream][rule.name, emitter] = cause
        else:
            self._send(cause)

    def release(self, stream: str, now_s: float) -> None:
        """The alerts that have waited long enough, on the stream's elapsed clock."""
        held = self._held.get(stream, {})
        for key in [key for key, cause in held.items() if not _may_hop(cause, now_s)]:
            self._send(held.pop(key))
            if not held:
                del self._held[stream]

    def move(self, merged_id: int, into: Emitter) -> None:
        for number, alert in enumerate(list(self.recent)):
            if alert["emitter_id"] == merged_id:  # a copy, as the recorder's thread may be reading it
                self.recent[number] = alert | {"emitter_id": into.id, "name": into.name}

    def report_captures(self) -> None:
        """Tells of those that have been written, or have failed."""
        while self.captures and self.captures.outcomes:
            name, error = self.captures.outcomes.popleft()
            for cause in self._capturing.pop(name, ()):
                cause.record |= {"capture_state": "failed" if error else "saved", "capture_error": error}
                if cause in self._sent:
                    self._sent.remove(cause)
                    alert = _alert(cause)
                    others = (alert if known["id"] == alert["id"] else known for known in self.recent)
                    self.recent = deque(others, RECENT_ALERTS)
                    self._tell("capture", alert)

    def close(self) -> None:
        for worker in filter(None, (self.captures, *self._webhooks.values())):
            worker.close()
        self.report_captures()

    def _send(self, cause: Cause) -> None:
        if cause.claim():
            alert, emitter = _alert(cause), cause.emitter and cause.emitter.itself
            if cause.rule.webhook:
                self._webhooks[cause.rule.webhook].post(alert | {"emitter": emitter and emitter.record()})
            if alert["capture"] in self._capturing:
                self._sent.add(cause)
            self.recent.append(alert)
            self._tell("alert", alert)


def _may_hop(cause: Cause, now_s: float) -> bool:
    emitter = cause.emitter and cause.emitter.itself
    if not emitter or emitter.channels_hz:
        return False
    return now_s < min(emitter.may_hop_until_s, cause.elapsed_s + LONGEST_HOLD_S)


def _alert(cause: Cause) -> Alert:
    """A copy, on the emitter that it has now."""
    emitter = cause.emitter and cause.emitter.itself
    return cause.record | ({"emitter_id": emitter.id, "name": emitter.name} if emitter else {})
