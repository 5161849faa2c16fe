"""Every count that must outlive the stages' process, in memory that it shares with its supervisor.

Each number has one writer and changes by one store, so the counts are right wherever a kill falls, and keeping them
costs the stages no lock, message or system call.
"""

import mmap
import tempfile
import time
from bisect import bisect_left
from ctypes import Structure, c_bool, c_char, c_double, c_int64, sizeof
from pathlib import Path
from typing import IO

from emitscope.pipeline.items import AccountKey
from emitscope.protocol import wire
from emitscope.samples import InputError

STAGES = ("ingest", "preprocess", "infer", "publish")
BUCKETS_S = (50e-6, *(float(f"{step}e{power}") for power in range(-4, 1) for step in (1, 2.5, 5)), 10.0)
MAX_STREAMS = 256
MAX_SOURCES = 256
INGEST_COUNTS = ("arrived", "skipped", "received", "blank", "shed", "forwarded", "errors")
"""Samples that have ``arrived`` prove ``received``, or a dropout's ``blank``, once their frame is cut. Users see those
that are blank, and those that the index ``skipped``, as lost."""
PUBLISH_COUNTS = ("analyzed", "dropped", "failures")
"""``dropped`` samples left ingest and were never analysed. Users see them as shed."""


def _numbers(*names: str) -> list[tuple[str, type]]:
    return [(name, c_int64) for name in names]


class Histogram(Structure):
    _fields_ = (("counts", c_int64 * (len(BUCKETS_S) + 1)), ("sum_s", c_double))

    def observe(self, seconds: float, times: int = 1) -> None:
        self.counts[bisect_left(BUCKETS_S, seconds)] += times
        self.sum_s += seconds * times


class StageCounters(Structure):
    """``heartbeat`` rises between frames; 0 is a stage that does not run. The main thread writes its ``cpu_ns``."""

    _fields_ = (
        *_numbers("heartbeat", "cpu_ns", "depth", "frames_taken", "samples_passed", "errors"),
        ("latency", Histogram),
    )


class SourceCounters(Structure):
    _fields_ = _numbers("heartbeat", "chunks")


class _Counts(Structure):
    _fields_ = _numbers(*INGEST_COUNTS, *PUBLISH_COUNTS)


class Account(Structure):
    """One stream's row. ``total`` goes on from one stream to the next, so that the sum of all rows never falls."""

    _fields_ = (
        ("total", _Counts),
        ("before", _Counts),
        # Ingest's. The stream's next index is origin + arrived + skipped, which takes no store of its own.
        *_numbers("opened_ns", "source", "origin", "heard_ns"),
        ("name", c_char * (4 * wire.MAX_STREAM_NAME)),
        # The publisher's, which may be in another process with a ledger of its own.
        *_numbers("published_ns", "last_emission_id"),
        ("sent", c_int64 * len(wire.KINDS)),
        ("published_name", c_char * (4 * wire.MAX_STREAM_NAME)),
        # The receiver's state, as powers with 1 for 0 dBFS. They are 0 before its first frame and after its last.
        *((name, c_double) for name in ("noise_power", "dc_power")),
        *_numbers("clipping", "clipped_samples"),
    )

    def count(self, name: str) -> int:
        return getattr(self.total, name) - getattr(self.before, name)

    def add(self, name: str, amount: int) -> None:
        setattr(self.total, name, min(getattr(self.total, name) + amount, 2**63 - 1))

    def open(self, name: str, source: int) -> None:
        self.opened_ns = 0
        self._begin(INGEST_COUNTS)
        self.name, self.source = name.encode(), source
        self.opened_ns = time.time_ns()

    def begin_publishing(self, opened_ns: int, analyzed_elsewhere: int) -> None:
        self._begin(PUBLISH_COUNTS)
        self.before.analyzed -= analyzed_elsewhere
        self.last_emission_id, self.sent[:] = 0, [0] * len(wire.KINDS)
        self.noise_power, self.dc_power, self.clipping, self.clipped_samples = 0.0, 0.0, 0, 0
        self.published_ns = opened_ns

    @property
    def next_sample(self) -> int:
        return self.origin + self.count("arrived") + self.count("skipped")

    @property
    def lost(self) -> int:
        return min(self.count("skipped") + self.count("blank"), 2**63 - 1)

    @property
    def unframed(self) -> int:
        return self.total.arrived - self.total.received - self.total.blank

    @property
    def waiting(self) -> int:
        """Samples that ingest still holds."""
        return self.total.arrived - self.total.blank - self.total.shed - self.total.forwarded

    def _begin(self, counts: tuple[str, ...]) -> None:
        for name in counts:
            setattr(self.before, name, getattr(self.total, name))


class Ledger(Structure):
    """Row 0 is the nameless stream's, which holds what belongs to no other."""

    _fields_ = (
        ("accounts", Account * (MAX_STREAMS + 1)),
        ("stages", StageCounters * len(STAGES)),
        ("sources", SourceCounters * MAX_SOURCES),
        ("frame_latency", Histogram),
        *_numbers("created_ns", "died", "hung", "overflow"),
        # The worker's main thread's, from when the stages are built. It is excused for work known to be slow.
        *_numbers("heartbeat", "excused"),
        ("released", c_bool),  # the supervisor lets it begin
        ("finished", c_bool),  # every source has ended, so it is not to be restarted
        ("_published_at", c_char * 512),
    )

    @property
    def published_at(self) -> str:
        """With the port that was picked for a ``*``, which a restart keeps."""
        return self._published_at.decode()

    @published_at.setter
    def published_at(self, endpoint: str) -> None:
        self._published_at = endpoint.encode()

    @property
    def restarts(self) -> int:
        return self.died + self.hung

    def stage(self, name: str) -> StageCounters:
        return self.stages[STAGES.index(name)]

    def key(self, row: int) -> AccountKey:
        return AccountKey(row, self.accounts[row].opened_ns, self.accounts[row].before.forwarded)

    def samples(self) -> dict[str, int]:
        """Of all streams. ``received`` is read last, so that no more has come out than went in."""
        analyzed, dropped, shed, skipped, blank, received = (
            sum(getattr(account.total, name) for account in self.accounts)
            for name in ("analyzed", "dropped", "shed", "skipped", "blank", "received")
        )
        return {"received": received, "analyzed": analyzed, "lost": skipped + blank, "shed": shed + dropped}

    def reconcile(self, key: AccountKey, forwarded: int) -> bool:
        """At publish: what left ingest and has not come by now failed, or was in a process that died.

        False for an item so late that it has been written off.
        """
        account = self.accounts[key.row]
        if account.published_ns != key.opened_ns:
            account.begin_publishing(key.opened_ns, forwarded if key.opened_ns < self.created_ns else 0)
        missing = forwarded - account.count("analyzed") - account.count("dropped")
        if missing > 0:
            account.add("dropped", missing)
        return missing >= 0

    def settle(self) -> None:
        """Once the worker is gone, whatever it held is shed."""
        for row, account in enumerate(self.accounts):
            account.add("received", account.unframed)
            account.add("shed", account.waiting)
            if account.opened_ns and self.published_at:
                self.reconcile(self.key(row), account.count("forwarded"))
        for counters in self, *self.stages, *self.sources:
            counters.heartbeat = 0
        for counters in self.stages:
            counters.depth = 0
        self.excused = 0


def new_ledger() -> tuple[Ledger, IO[bytes]]:
    """With the nameless file that another process maps."""
    file = tempfile.TemporaryFile(dir="/dev/shm" if Path("/dev/shm").is_dir() else None)  # noqa: SIM115
    file.write(bytes(sizeof(Ledger)))
    file.flush()
    ledger = map_ledger(file.fileno())
    ledger.created_ns = time.time_ns()
    return ledger, file


def map_ledger(descriptor: int) -> Ledger:
    memory = mmap.mmap(descriptor, 0)
    if len(memory) != sizeof(Ledger):
        raise InputError("Emitscope was upgraded while it ran; stop it and start it again")
    return Ledger.from_buffer(memory)
