"""Streams that retune by themselves: leaves out their settling time, and notices when they sweep."""

import math
from collections import deque
from dataclasses import replace
from typing import Any

from emitscope.samples import Chunk, Tuning
from emitscope.sources.radios.streams import PerStream
from emitscope.sources.source import Source

LONGEST_SETTLING_S = 1.0
"""A longer gap at a retune is a loss."""
LONGEST_STEP_S = 10.0
"""A stream that stays longer at one tuning is not sweeping."""
STEP_TOLERANCE = 0.01
"""A tuner rounds the frequencies that it is asked for."""
MOST_REMEMBERED_STEPS = 4096


class Retunes:
    """One stream's. ``settle_s`` is left out after each, for a sender that does not do so itself."""

    def __init__(self, settle_s: float = 0.0) -> None:
        self._settle_s = settle_s
        self._latest: deque[Tuning] = deque(maxlen=3)
        self._steps: dict[Tuning, Tuning] = {}
        """The tunings that have been steps of a sweep, each with its `sweep_step_hz`."""
        self._marked: Tuning | None = None
        self._next_sample = self._dwell_samples = self._unsettled_samples = self._left_out = 0

    def marked(self, chunk: Chunk) -> Chunk:
        """It is empty while the receiver settles."""
        tuning, count = chunk.tuning, len(chunk.samples)
        if not self._latest or tuning != self._latest[-1]:
            self._retune(tuning, chunk.first_sample - self._next_sample)
        elif self._steps and self._dwell_samples > LONGEST_STEP_S * tuning.sample_rate:
            self._steps, self._marked = {}, None
        self._next_sample, self._dwell_samples = chunk.first_sample + count, self._dwell_samples + count
        if not (self._marked or self._unsettled_samples or self._left_out):
            return chunk
        dropped = min(self._unsettled_samples, count)
        self._unsettled_samples, self._left_out = self._unsettled_samples - dropped, self._left_out + dropped
        kept = replace(chunk.part(dropped, count), tuning=self._marked or tuning, settling_samples=self._left_out)
        if dropped < count:
            self._left_out = 0
        return kept

    def _retune(self, tuning: Tuning, gap_samples: int) -> None:
        if self._latest:
            self._unsettled_samples = round(self._settle_s * tuning.sample_rate)
            self._left_out += gap_samples if 0 < gap_samples <= LONGEST_SETTLING_S * tuning.sample_rate else 0
            if self._dwell_samples > LONGEST_STEP_S * self._latest[-1].sample_rate:
                self._latest.clear()
        self._latest.append(tuning)
        if len(self._steps) < MOST_REMEMBERED_STEPS and (step_hz := self._even_step_hz()):
            for each in self._latest:
                self._steps.setdefault(each, replace(each, sweep_step_hz=step_hz))
        self._marked, self._dwell_samples = self._steps.get(tuning), 0

    def _even_step_hz(self) -> float:
        """Zero unless the last two retunes were of one size, and small enough for the bands to overlap."""
        if len(self._latest) < 3 or len({each.sample_rate for each in self._latest}) > 1:
            return 0.0
        first, second, third = (each.center_frequency for each in self._latest)
        shorter, longer = sorted([abs(second - first), abs(third - second)])
        is_even = math.isclose(shorter, longer, rel_tol=STEP_TOLERANCE)
        return longer if is_even and longer < self._latest[0].sample_rate else 0.0


class FollowingRetunes:
    """A `Source` that marks the `Retunes` in each of another's streams."""

    def __init__(self, source: Source, settle_s: float) -> None:
        self.can_wait, self._source = source.can_wait, source
        self._streams = PerStream[str, Retunes](lambda _: Retunes(settle_s))

    def receive(self, timeout_s: float) -> Chunk | None:
        chunk = self._source.receive(timeout_s)
        return chunk and self._streams[chunk.stream].marked(chunk)

    def close(self) -> None:
        self._source.close()

    def __getattr__(self, name: str) -> Any:
        """What only some sources can do, such as a file's ``skip``."""
        return getattr(self._source, name)
