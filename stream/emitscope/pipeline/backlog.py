"""The frames that wait for analysis: the pipeline's one long queue, bounded in samples and fair to its streams."""

import threading
from collections import OrderedDict, deque
from collections.abc import Sequence
from dataclasses import dataclass, field

from emitscope.analysis.framing import TILE_SAMPLES
from emitscope.pipeline.items import End, Item, Job, Status

CAPACITY_SAMPLES = 10 * 2**20
LEAST_COST = 2**13
"""A frame counts as at least this many samples, since a tiny one still takes time. One from every stream there can
be takes a fifth of the room, and so sheds nothing of a real stream."""
LONGEST_COST = CAPACITY_SAMPLES // 3
"""A frame of four tiles counts as this many: the later stages need the rest of the memory to analyse one."""
GPU_WAIT_S, MOST_GPU_FRAMES = 0.25, 256
"""A GPU takes fast streams in batches, so this much of one may wait: 1 GB of 16-bit samples at 1 GS/s."""


@dataclass
class _Lane:
    items: deque[Job | Status] = field(default_factory=deque)
    samples: int = 0
    may_shed: bool = False


class Backlog:
    """The sources' threads put, and the ingest stage gets. Streams take turns, so none waits behind a busier one."""

    def __init__(self, for_gpu: bool = False) -> None:
        self._for_gpu = for_gpu
        self._lanes: OrderedDict[int, _Lane] = OrderedDict()
        self._frames = self._samples = self._unsheddable = 0
        self._allowance = 0
        """The largest message since the backlog was last short, so that none is shed for its own size."""
        self._ended = False
        self._changed = threading.Condition()

    def depth(self) -> int:
        return self._frames

    def put_frames(self, jobs: Sequence[Job], may_shed: bool) -> list[Job]:
        """One stream's. Returns those shed to make room: the oldest of whichever stream has most waiting."""
        with self._changed:
            lane, before = self._lane(jobs[0]), self._samples
            lane.may_shed = may_shed
            for job in jobs:
                lane.items.append(job)
                self._count(lane, job, 1)
            self._allowance = max(self._allowance if before > CAPACITY_SAMPLES // 2 else 0, self._samples - before)
            self._changed.notify_all()
            shed = []
            while self._samples > CAPACITY_SAMPLES + self._allowance and self._samples > self._unsheddable:
                shed.append(self._shed_one())
            return shed

    def put_status(self, status: Status) -> None:
        with self._changed:
            items = self._lane(status).items
            if len(items) > 1 and isinstance(items[-1], Status) and isinstance(items[-2], Status):
                del items[-2]  # nothing is moving, and a later status repeats its counts
            items.append(status)
            self._changed.notify_all()

    def end(self) -> None:
        with self._changed:
            self._ended = True
            self._changed.notify_all()

    def get(self, timeout_s: float) -> Item | None:
        with self._changed:
            if not self._changed.wait_for(lambda: self._lanes or self._ended, timeout_s):
                return None
            if not self._lanes:
                return End()
            row, lane = next(iter(self._lanes.items()))
            if isinstance(item := lane.items.popleft(), Job):
                self._count(lane, item, -1)
                self._lanes.move_to_end(row)
                self._changed.notify_all()
            if not lane.items:
                del self._lanes[row]
            return item

    def wait_for_room(self, timeout_s: float) -> bool:
        """For a source that can wait. Those have half the room, however hard the others press."""
        with self._changed:
            return self._changed.wait_for(lambda: self._unsheddable <= CAPACITY_SAMPLES // 2, timeout_s)

    def _lane(self, item: Job | Status) -> _Lane:
        if item.key.row not in self._lanes:
            self._lanes[item.key.row] = _Lane()
        return self._lanes[item.key.row]

    def _shed_one(self) -> Job:
        row, lane = max(self._lanes.items(), key=lambda entry: entry[1].may_shed * entry[1].samples)
        statuses = []
        while isinstance(item := lane.items.popleft(), Status):
            statuses.append(item)
        lane.items.extendleft(reversed(statuses[-2:]))
        self._count(lane, item, -1)
        if not lane.items:
            del self._lanes[row]
        return item

    def _count(self, lane: _Lane, job: Job, sign: int) -> None:
        length = job.span.stop_sample - job.span.first_sample
        cost = LONGEST_COST if length > 2 * TILE_SAMPLES else max(length, LEAST_COST)
        if self._for_gpu:
            fraction = length / job.span.tuning.sample_rate / GPU_WAIT_S
            cost = min(cost, max(round(CAPACITY_SAMPLES * fraction), CAPACITY_SAMPLES // MOST_GPU_FRAMES))
        cost *= sign
        self._frames += sign
        self._samples += cost
        lane.samples += cost
        if not lane.may_shed:
            self._unsheddable += cost
