"""Runs the stages in a child process, the worker, and replaces it if it dies or hangs.

No sample passes through here: the worker has every socket, and the two share only the ledger.
"""

import logging
import math
import os
import signal
import subprocess
import time
from collections.abc import Sequence
from typing import Self

from emitscope.pipeline.health import HANG_S, HEALTH_TICK_S, Watchdog
from emitscope.pipeline.ledger import STAGES, new_ledger

WORKER_VARIABLE = "EMITSCOPE_WORKER"
"""Makes a process a worker, and gives it its supervisor's process id and the ledger's file descriptor."""
STOP_SIGNALS = signal.SIGINT, signal.SIGTERM
LEAST_START_S = 30.0
LONGEST_PAUSE_S = 30.0

log = logging.getLogger(__name__)


class Supervisor:
    """Use it in a ``with`` block of the main thread: `start`, then `watch`.

    The first SIGINT or SIGTERM drains the pipeline, and a second ends it at once.
    """

    def __init__(self, command: Sequence[str], stages: Sequence[str] = STAGES, hang_s: float = HANG_S) -> None:
        self.stages = stages
        self.ledger, self._file = new_ledger()
        self._command, self._watchdog = command, Watchdog(self.ledger, stages, hang_s)
        self._stopping = False
        self._start_limit_s = math.inf
        """The first start may build TensorRT plans or compile, and shows how long later ones can take."""

    def __enter__(self) -> Self:
        self._handlers = {number: signal.signal(number, self._on_signal) for number in STOP_SIGNALS}
        self._spawn()
        return self

    def __exit__(self, *exception: object) -> None:
        self._kill()
        self._file.close()
        for number, handler in self._handlers.items():
            signal.signal(number, handler)

    @property
    def worker_pid(self) -> int:
        return self._worker.pid

    def health(self) -> str:
        """One of `health.STATES`."""
        return self._watchdog.state if self.ledger.heartbeat else "restarting"

    def stop(self) -> None:
        """Stop reading; `watch` returns once all that was read is published. Safe in any thread."""
        self._stopping = True

    def start(self) -> int | None:
        """Waits until the stages are built; they read nothing before `watch`. An exit status if they never are."""
        began_s, ticks = time.monotonic(), 0
        while not self.ledger.heartbeat:
            if self._stopping:
                self._kill()
                return 0
            if ticks * HEALTH_TICK_S > self._start_limit_s:
                self._kill()
            if self._worker.poll() is not None:
                if self._worker.returncode < 0:  # otherwise it has said why
                    log.error("error: the stages' process %s as it started", self._ending())
                return max(self._worker.returncode, 1)
            time.sleep(HEALTH_TICK_S)
            ticks += not self.ledger.excused  # its kernels may have left the cache
        if self._start_limit_s == math.inf:
            self._start_limit_s = max(3 * (time.monotonic() - began_s), LEAST_START_S)
        return None

    def watch(self) -> int:
        """Until stopped, or until every source has ended. Returns an exit status."""
        self.ledger.released = True
        while True:
            hung = self._until_gone()
            self.ledger.settle()
            cause = f"{hung} hung" if hung else f"the stages' process {self._ending()}"
            if self._stopping or self.ledger.finished:
                if self._worker.returncode < 0:
                    log.error("error: %s while it was stopping", cause)
                return int(self._worker.returncode != 0)
            log.error("%s; restarting. The samples that it held count as shed", cause)
            if hung:
                self.ledger.hung += 1
            else:
                self.ledger.died += 1
            if not self._restart():
                return 0

    def _until_gone(self) -> str | None:
        """What hung, if that is why."""
        told = False
        while self._worker.poll() is None:
            if self._stopping and not told:
                self._worker.terminate()
                told = True
            if hung := self._watchdog.tick():
                self._kill()
                return hung
            time.sleep(HEALTH_TICK_S)
        return None

    def _restart(self) -> bool:
        """False if stopped first. A worker that cannot start, say for a port or a GPU, is tried ever less often."""
        pause_s = 0.5
        while not self._stopping:
            self._spawn()
            if self.start() is None:
                self._watchdog.forget_heartbeats()
                return True
            self.ledger.settle()
            until_s, pause_s = time.monotonic() + pause_s, min(2 * pause_s, LONGEST_PAUSE_S)
            while not self._stopping and time.monotonic() < until_s:
                time.sleep(HEALTH_TICK_S)
        return False

    def _spawn(self) -> None:
        descriptor = self._file.fileno()
        environment = os.environ | {WORKER_VARIABLE: f"{os.getpid()} {descriptor}"}
        self._worker = subprocess.Popen(self._command, env=environment, pass_fds=[descriptor])

    def _kill(self) -> None:
        self._worker.kill()
        self._worker.wait()

    def _ending(self) -> str:
        code = self._worker.returncode
        return f"died of signal {-code} ({signal.strsignal(-code)})" if code < 0 else f"exited with status {code}"

    def _on_signal(self, *_: object) -> None:
        for number in STOP_SIGNALS:
            signal.signal(number, signal.SIG_DFL)
        self.stop()
