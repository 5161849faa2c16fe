"""Saves the samples around an alert as annotated SigMF, under a disk quota."""

import os
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from emitscope.monitor.alerts.background import BackgroundQueue
from emitscope.monitor.config import CaptureSettings
from emitscope.records import Detection
from emitscope.samples import Chunk
from emitscope.sigmf.annotations import annotation
from emitscope.sigmf.metadata import META, pair_paths
from emitscope.sigmf.writing import is_untouched, write_recording
from emitscope.text import file_name
from emitscope.tracking.emitters.clock import FrameTime
from emitscope.tracking.emitters.live_emission import LiveEmission

LONGEST_SIDE = 2**22
"""Samples before an alert, and after it."""
MOST_HELD = 2**24
"""Samples that all streams together keep from before an alert."""
MOST_WAITING_CAPTURES = 8
METADATA_BYTES, ANNOTATION_BYTES = 2000, 1000


class _Frame(NamedTuple):
    frame_time: FrameTime
    samples: np.ndarray
    detections: list[Detection]
    tracked: dict[int, LiveEmission]
    """By ``emission_id``. Ignored detections have none."""


@dataclass
class _Capture:
    name: str
    description: str
    frames: list[_Frame]
    stop_sample: int


@dataclass
class _Stream:
    frames: deque[_Frame] = field(default_factory=deque)
    capture: _Capture | None = None


class Captures:
    """A capture is made of whole frames, and ends early at a gap or a retune."""

    def __init__(self, settings: CaptureSettings, report_error: Callable[[str], None]) -> None:
        settings.folder.mkdir(parents=True, exist_ok=True)
        self.outcomes: deque[tuple[str, str | None]] = deque()
        """The name of each that is finished, and the reason if it failed."""
        self._settings = settings
        self._streams: dict[str, _Stream] = {}
        self._untouched: dict[tuple[Path, int, int], bool] = {}
        """By each metadata file's path, time and size, so that it is read only once."""
        self._background = BackgroundQueue("a capture", MOST_WAITING_CAPTURES, report_error)

    def add(
        self, frame_time: FrameTime, samples: np.ndarray, detections: list[Detection], tracked: list[LiveEmission]
    ) -> None:
        """A frame's new samples, before any alert on it."""
        span = frame_time.span
        stream = self._streams.setdefault(span.stream, _Stream())
        last = stream.frames[-1].frame_time.span if stream.frames else None
        if last and (last.epoch, last.stop_sample) != (span.epoch, span.fresh_sample):
            self._finish(stream)
            stream.frames.clear()
        stream.frames.append(_Frame(frame_time, samples, detections, {each.last.emission_id: each for each in tracked}))
        if stream.capture:
            stream.capture.frames.append(stream.frames[-1])
            if span.stop_sample >= stream.capture.stop_sample:
                self._finish(stream)
        before = min(self._settings.before_s * span.tuning.sample_rate, LONGEST_SIDE, MOST_HELD / len(self._streams))
        # The frame before is always kept, since a detection may begin in it.
        while len(stream.frames) > 2 and stream.frames[0].frame_time.span.stop_sample <= span.fresh_sample - before:
            stream.frames.popleft()

    def save(self, alert: dict[str, Any]) -> str | None:
        """The name that its metadata will have. Alerts that come while a capture is under way share it."""
        if not (stream := self._streams.get(alert["stream"])):
            return None
        if not stream.capture:
            span, time = stream.frames[-1].frame_time.span, datetime.fromtimestamp(alert["time_s"], UTC)
            name = self._free_name(f"alert-{time:%Y%m%dT%H%M%S}Z-{alert['id']}-{file_name(alert['stream'])}")
            after = min(round(self._settings.after_s * span.tuning.sample_rate), LONGEST_SIDE)
            what = f"emitter {alert['emitter_id']}" if alert["emitter_id"] else "the noise floor"
            description = f"{alert['rule']}: {what} on stream {alert['stream']}"
            stream.capture = _Capture(name, description, list(stream.frames), span.stop_sample + after)
        return stream.capture.name

    def end(self, name: str) -> None:
        """The stream has stopped."""
        if stream := self._streams.pop(name, None):
            self._finish(stream)

    def close(self) -> None:
        for name in list(self._streams):
            self.end(name)
        self._background.close()

    def _free_name(self, stem: str) -> str:
        """Under another history, a replay gives the same time and id again."""
        metas = (self._settings.folder / f"{stem}{f'-{number}' * (number > 1)}{META}" for number in count(1))
        return next(meta.name for meta in metas if not any(map(os.path.lexists, pair_paths(meta))))

    def _finish(self, stream: _Stream) -> None:
        if stream.capture:
            name, frames = stream.capture.name, stream.capture.frames
            taught = {key: each.taught_label for frame in frames for key, each in frame.tracked.items()}
            self._background.add(
                partial(self._write, stream.capture, taught), lambda error: self.outcomes.append((name, error))
            )
            stream.capture = None

    def _write(self, capture: _Capture, taught_labels: dict[int, str]) -> None:
        emissions: dict[int, LiveEmission] = {}
        chunks = []
        for frame_time, samples, detections, _ in capture.frames:
            span = frame_time.span
            chunks.append(Chunk(span.stream, samples, span.tuning, span.fresh_sample, round(frame_time.start_s * 1e9)))
            for part in detections:
                emissions.setdefault(part.emission_id, LiveEmission.begun(0, frame_time, part)).add(frame_time, part)
        annotations = [
            annotation(each.detection().changed(label=taught_labels.get(key) or each.label))
            for key, each in emissions.items()
        ]
        sample_bytes = sum(chunk.samples.nbytes for chunk in chunks)
        self._make_room(sample_bytes + METADATA_BYTES + ANNOTATION_BYTES * len(annotations))
        path = self._settings.folder / capture.name
        write_recording(path, chunks, annotations, common={"core:description": capture.description}, sealed=True)

    def _make_room(self, needed: int) -> None:
        room = self._settings.quota_mb * 1e6 - needed
        if room < 0:
            raise OSError(f"its {needed / 1e6:.1f} MB are more than captures.quota_mb")
        sizes = self._own_sizes()
        room -= sum(sizes.values())
        for meta, size in sizes.items():
            if room >= 0:
                break
            for path in reversed(pair_paths(meta)):
                path.unlink(missing_ok=True)
            room += size

    def _own_sizes(self) -> dict[Path, int]:
        """Oldest first. A capture that has been renamed, copied or edited is the user's, and does not count."""
        found, known, self._untouched = [], self._untouched, {}
        for meta in self._settings.folder.glob(f"alert-*{META}"):
            with suppress(FileNotFoundError):
                status, data_status = (path.stat() for path in pair_paths(meta))
                key = meta, status.st_mtime_ns, (size := status.st_size + data_status.st_size)
                self._untouched[key] = known[key] if key in known else is_untouched(meta)
                if self._untouched[key]:
                    found.append((status.st_mtime_ns, meta, size))
        return {meta: size for _, meta, size in sorted(found)}
