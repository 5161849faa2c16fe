"""``scan --emitters``: one channel's emissions, grouped by the live pipeline's tracker."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any

import numpy as np

from emitscope.analysis.framing import Span
from emitscope.monitor.config import EmitterSettings
from emitscope.monitor.spectrum.frame import FrameSpectrum
from emitscope.monitor.usable import usable
from emitscope.records import Detection
from emitscope.samples import Chunk
from emitscope.sources.retunes import Retunes
from emitscope.tracking.emitters.clock import FrameTime, next_frame_time
from emitscope.tracking.emitters.emitter import Emitter
from emitscope.tracking.emitters.live_emission import LiveEmission
from emitscope.tracking.emitters.tracker import Tracker, TrackerEvents


@dataclass
class _Heard:
    """An emitter's whole emissions."""

    emissions: int = 0
    start_sample: int = 2**63
    stop_sample: int = 0
    names: defaultdict[str, Counter[str | None]] = field(default_factory=lambda: defaultdict(Counter))
    """The samples for which each label, service and allocation was given."""

    def add(self, other: "_Heard") -> None:
        self.emissions += other.emissions
        self.start_sample = min(self.start_sample, other.start_sample)
        self.stop_sample = max(self.stop_sample, other.stop_sample)
        for name, votes in other.names.items():
            self.names[name] += votes

    def usual(self, name: str) -> str | None:
        return max(self.names[name], key=self.names[name].__getitem__)


class Grouping:
    def __init__(self, sample_rate: float) -> None:
        self._rate, self._tracker = sample_rate, Tracker(EmitterSettings().gone_after_s, count(1), count(1))
        self._retunes = Retunes()
        self._frame_time: FrameTime | None = None
        self._live: dict[int, LiveEmission] = {}
        self._heard: defaultdict[Emitter, _Heard] = defaultdict(_Heard)
        self._selected: Counter[Emitter | None] = Counter()

    def add_frame(self, span: Span, parts: list[Detection], spectrum: FrameSpectrum | None) -> None:
        extent = Chunk("", np.broadcast_to(np.float32(0), span.fresh_count), span.tuning, span.fresh_sample)
        tuning = self._retunes.marked(extent).tuning
        span = replace(span, tuning=tuning, time_ns=round(span.fresh_sample * 1e9 / self._rate))
        parts = usable(span, parts, spectrum)
        self._frame_time = next_frame_time(self._frame_time, span, 0.0)
        emissions = self._tracker.add(self._frame_time, parts)
        self._live.update(zip((part.emission_id for part in parts), emissions, strict=True))
        self._tracker.changes = TrackerEvents()

    def add_ended(self, whole: Detection, shown: Detection, selected: bool) -> None:
        """``shown`` is the same with the file's indices, its service, and any corrected label."""
        if not (emission := self._live.pop(whole.emission_id, None)):  # another step of the sweep sees it better
            return
        self._selected[emission.emitter] += selected
        if emitter := emission.emitter:
            corrected = shown.label if shown.label != whole.label else None
            heard = _Heard(1, shown.start_sample, shown.stop_sample)
            for name, value in {"label": corrected, "service": shown.service, "allocation": shown.allocation}.items():
                heard.names[name][value] = max(shown.stop_sample - shown.start_sample, 1)
            self._heard[emitter].add(heard)

    def emitters(self) -> Iterator[tuple[Detection, int]]:
        """In order of frequency: each as one detection, from its first emission to its last, and their number."""
        self._tracker.fall_silent()
        merged: defaultdict[Emitter, _Heard] = defaultdict(_Heard)
        for emitter, heard in self._heard.items():
            if emitter.itself.id:
                merged[emitter.itself].add(heard)
        for emitter, heard in sorted(merged.items(), key=lambda pair: pair[0].profile.centre_hz):
            record: dict[str, Any] = emitter.record()
            record |= {"start_sample": 0, "stop_sample": 0, "emitter_id": emitter.id}
            record |= {"service": heard.usual("service"), "allocation": heard.usual("allocation")}
            record["label"] = heard.usual("label") or record["label"]
            record["params"] |= {"duty": record["duty"]}
            yield Detection.from_dict(record).placed(heard.start_sample, heard.stop_sample, self._rate), heard.emissions

    @property
    def ungrouped(self) -> int:
        """Selected emissions that were too few and too doubtful to make an emitter."""
        return sum(count for emitter, count in self._selected.items() if not (emitter and emitter.itself.id))
