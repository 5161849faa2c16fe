"""The supervised process's side: lives no longer than its supervisor, and shows it that it runs."""

import ctypes
import os
import signal
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from numba.core import event

from emitscope.pipeline.ledger import Ledger, map_ledger
from emitscope.pipeline.loop import POLL_S
from emitscope.pipeline.stages import Pipeline, Settings
from emitscope.pipeline.supervisor import STOP_SIGNALS, WORKER_VARIABLE

PR_SET_PDEATHSIG = 1
M_ARENA_MAX = -8


class _Compiling(event.Listener):
    """A kernel's first use may compile it, which takes longer than a hang."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    def on_start(self, _: Any) -> None:
        self._ledger.excused += 1

    def on_end(self, _: Any) -> None:
        self._ledger.excused -= 1


@contextmanager
def _kept_memory_limited() -> Iterator[None]:
    """What glibc's allocator holds on to: one heap for all threads, and nothing of the warm-up within the block."""
    if glibc := sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "malloc_trim"):
        libc.mallopt(M_ARENA_MAX, 1)
    yield
    if glibc:
        libc.malloc_trim(0)


def work(settings: Settings, stages: Sequence[str]) -> int:
    """Runs the stages, in the main thread of a process that a `Supervisor` started. Returns an exit status."""
    supervisor_pid, descriptor = map(int, os.environ.pop(WORKER_VARIABLE).split())
    if sys.platform == "linux":  # this ends even a process that is too hung to notice
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    ledger, signalled = map_ledger(descriptor), []

    def beat() -> None:
        if os.getppid() != supervisor_pid:
            os._exit(1)
        ledger.heartbeat += 1

    event.register("numba:compile", _Compiling(ledger))
    with _kept_memory_limited():
        pipeline = Pipeline(settings, ledger, stages)

    def drain(number: int, _: object) -> None:
        signalled.append(number)
        pipeline.stop()

    for number in STOP_SIGNALS:
        signal.signal(number, drain)
    while not (ledger.released or signalled):
        beat()
        time.sleep(POLL_S)
    succeeded = pipeline.run(beat)
    for number in STOP_SIGNALS:  # Python drops its handlers as it exits, and the supervisor's signal may come then
        signal.signal(number, signal.SIG_IGN)
    ledger.finished, ledger.excused = not signalled, 1
    return 0 if succeeded else 1
