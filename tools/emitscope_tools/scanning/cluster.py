"""``scan --scheduler``: workers analyse stretches in any order, and the client follows their signals in order."""

import logging
import math
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from itertools import tee
from queue import Empty, SimpleQueue
from types import TracebackType

from emitscope.analysis.model import Model, ModelChoice
from emitscope.analysis.offline import Faults
from emitscope.samples import Chunk, InputError
from emitscope.sources.formats.sigmf import MISMATCH, Verified
from emitscope.sources.recording import ENDLESS
from emitscope.sources.source import Overrides
from emitscope_engines.engine import EngineError
from emitscope_tools.scanning.local import Analysis, Results
from emitscope_tools.scanning.results import SavedResults, pack_results, unpack_results
from emitscope_tools.scanning.sightings import Sightings, followed
from emitscope_tools.scanning.stretches import stretches
from emitscope_tools.scanning.targets import Target
from emitscope_tools.scanning.worker import Engines, File, Task, analyze_stretch, engines_digest, recording_digest

try:
    import distributed
except ImportError:
    raise InputError("--scheduler needs the `cluster` extra: pip install '.[cluster]' in a checkout") from None

SCHEDULER_CONNECT_S = 10
RECOUNT_S = 2.0
"""How often the workers are counted, since some may join."""
TASKS_A_THREAD = 3

log = logging.getLogger(__name__)


class ClusterError(EngineError):
    """It ends the whole scan, where a bad file ends only its own."""


class Cluster:
    """Each stretch's results are saved as they arrive, and forgotten when the whole scan has been given out."""

    def __init__(self, url: str, device: str, model: ModelChoice, overrides: Overrides) -> None:
        chosen = Model.of(model)
        self._engines, self._overrides = Engines(device, chosen, engines_digest(chosen)), overrides
        self._saved = SavedResults()
        self._ahead: Iterator[Task] = iter(())
        self._running: dict[str, distributed.Future] = {}
        self._finished: SimpleQueue[str] = SimpleQueue()
        self._failed: dict[str, bytes] = {}
        """Results that are not saved, because another try may do better."""
        self._submitted: set[str] = set()
        self._used: set[str] = set()
        self._resumed = False
        self._threads, self._counted_s = -1, -math.inf
        for name in ("distributed", "distributed.client"):  # their tracebacks repeat what `ClusterError` says
            logging.getLogger(name).setLevel(logging.CRITICAL)
        try:
            self._client = distributed.Client(url, timeout=SCHEDULER_CONNECT_S, set_as_default=False)
        except (OSError, ValueError) as error:
            raise ClusterError(f"cannot reach a Dask scheduler at {url}: {error}") from None

    def __enter__(self) -> "Cluster":
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        self._client.close()
        if kind or self._failed:
            log.info("the finished stretches are kept in %s; the same command goes on from them", self._saved.folder)
        else:
            self._saved.forget(self._used | self._submitted)

    def analyses(self, targets: Iterable[Target]) -> Iterator[tuple[Target, Analysis]]:
        current, ahead = tee((target, self._plan(target)) for target in targets)
        self._ahead = (task for _, plan in ahead for tasks in plan for task in tasks)
        for target, plan in current:
            yield target, partial(self._analysis, plan)

    def _plan(self, target: Target) -> list[list[Task]]:
        """Each channel's tasks, in order."""
        recording = target.recording
        if recording.sample_count == ENDLESS:
            raise ClusterError("a cluster cannot read a pipe; save it to shared storage, or leave out --scheduler")
        modified_ns = recording.data.stat().st_mtime_ns
        path, digest = target.path.absolute(), recording_digest(target.whole)
        file, cuts = (
            File(path, self._overrides, recording.part, target.window, modified_ns, digest),
            [*stretches(recording)],
        )
        plan = [[Task(self._engines, file, channel, cut) for cut in cuts] for channel in range(recording.channels)]
        if isinstance(recording.blocks, Verified):
            plan[0].insert(0, Task(self._engines, file, 0, None))
        return plan

    def _analysis(self, plan: list[list[Task]], channel: int, _: Iterable[Chunk], faults: Faults) -> Results:
        return followed(self._sightings(plan[channel], faults), faults)

    def _sightings(self, tasks: list[Task], faults: Faults) -> Iterator[Sightings]:
        results = Sightings()
        for task in tasks:
            self._used.add(task.key)
            # One that begins during a rise of the floor is done again, now that the floor from before is known.
            results, found = unpack_results(self._results(replace(task, usual_floor=results.usual_floor)))
            faults.add(found)
            if results.damaged:
                log.warning(MISMATCH, task.file.path)
            yield results
            if found.unreadable:
                return

    def _results(self, task: Task) -> bytes:
        self._used.add(task.key)
        self._keep_busy(wait_s=0)
        while not (packed := self._stored(task.key)):
            self._submit(task)
            self._keep_busy(RECOUNT_S)
        if task.key not in self._submitted and not self._resumed:
            self._resumed = True
            log.info("going on from an interrupted scan")
        return packed

    def _keep_busy(self, wait_s: float) -> None:
        """Saves what has finished, and queues what comes next."""
        with suppress(Empty):
            while True:
                self._collect(self._finished.get(timeout=wait_s))
                wait_s = 0
        while len(self._running) < TASKS_A_THREAD * self._count_threads() and (task := next(self._ahead, None)):
            if not self._stored(task.key):
                self._submit(task)

    def _stored(self, key: str) -> bytes | None:
        return self._failed.get(key) or self._saved.get(key)

    def _submit(self, task: Task) -> None:
        if (key := task.key) not in self._running:
            with _failures():
                # The earliest first, after a worker's death too: the output waits for it.
                future = self._client.submit(analyze_stretch, task, pure=False, priority=-len(self._submitted))
            self._running[key] = future
            self._submitted.add(key)
            future.add_done_callback(lambda _: self._finished.put(key))

    def _collect(self, key: str) -> None:
        with _failures():
            try:
                packed, complete = self._running.pop(key).result()
            except distributed.KilledWorker:
                packed, complete = pack_results(Sightings(), Faults("several workers died while analysing it")), False
        if complete:
            self._saved.put(key, packed)
        else:
            self._failed[key] = packed

    def _count_threads(self) -> int:
        if time.monotonic() - self._counted_s > RECOUNT_S:
            with _failures():
                threads = sum(self._client.nthreads().values())
            if not threads and self._threads:
                log.warning("the cluster has no workers; waiting for one")
            self._threads, self._counted_s = threads, time.monotonic()
        return self._threads


@contextmanager
def _failures() -> Iterator[None]:
    try:
        yield
    except EngineError:
        raise
    except Exception as error:  # a lost scheduler, or anything that a worker raised
        raise ClusterError(f"the cluster failed ({type(error).__name__}: {error})") from error
