"""The frames that wait for analysis: the pipeline's one long queue, bounded in samples."""

import threading
from collections import Counter, deque

from emitscope.stages.items import Item, Job

MAX_SAMPLES = 2**24
LEAST_COST = 2**16
"""A frame counts as at least this many samples, since a tiny one still takes time."""
MAX_NOTES = 4096
"""Of the items that are not frames, the oldest go beyond this: a later status repeats their counts."""


class Backlog:
    """The sources' threads put, and the ingest stage gets."""

    def __init__(self) -> None:
        self._items: deque[Item] = deque()
        self._samples: Counter[str] = Counter()
        self._frames = 0
        self._allowance = 0
        """The largest message since the backlog was last short, so that none is shed for its own size."""
        self._changed = threading.Condition()

    def depth(self) -> int:
        return self._frames

    def put(self, *items: Item) -> None:
        with self._changed:
            before = self._samples.total()
            for item in items:
                self._items.append(item)
                self._count(item, 1)
            self._allowance = max(self._allowance if before > MAX_SAMPLES // 2 else 0, self._samples.total() - before)
            if len(self._items) - self._frames > MAX_NOTES:
                self._remove(next(i for i, queued in enumerate(self._items) if not isinstance(queued, Job)))
            self._changed.notify_all()

    def get(self, timeout_s: float) -> Item | None:
        with self._changed:
            if not self._changed.wait_for(lambda: self._items, timeout_s):
                return None
            self._changed.notify_all()
            return self._remove(0)

    def wait_for_room(self, timeout_s: float) -> bool:
        """For a source that can wait. It leaves half the room to those that cannot."""
        with self._changed:
            return self._changed.wait_for(lambda: self._samples.total() <= MAX_SAMPLES // 2, timeout_s)

    def shed(self, streams: set[str]) -> list[Job]:
        """Take out the oldest frames of whichever of ``streams`` has most waiting, until the rest fits."""
        shed: list[Job] = []
        with self._changed:
            while self._samples.total() > MAX_SAMPLES + self._allowance and (waiting := streams & self._samples.keys()):
                longest = max(waiting, key=self._samples.__getitem__)
                jobs = ((i, item) for i, item in enumerate(self._items) if isinstance(item, Job))
                index, job = next((i, job) for i, job in jobs if job.span.stream == longest)
                self._remove(index)
                shed.append(job)
        return shed

    def _remove(self, index: int) -> Item:
        item = self._items[index]
        del self._items[index]
        self._count(item, -1)
        return item

    def _count(self, item: Item, sign: int) -> None:
        if isinstance(item, Job):
            self._frames += sign
            self._samples[item.span.stream] += sign * max(len(item.content), LEAST_COST)
            if not self._samples[item.span.stream]:
                del self._samples[item.span.stream]
