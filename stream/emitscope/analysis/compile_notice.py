"""Says why the first analysis after installing is slow."""

import logging
import time
from typing import Any

from numba.core import event

NOTICE_S = 3.0
"""Of compiling. One rare kernel takes less, and is not worth a line."""

log = logging.getLogger(__name__)


class CompileNotice(event.Listener):
    """For Numba's ``numba:compile`` events, which a kernel from the cache does not raise."""

    def __init__(self) -> None:
        self._depth, self._since_s, self._spent_s, self._told = 0, 0.0, 0.0, False

    def on_start(self, _: Any) -> None:
        self._count(1)

    def on_end(self, _: Any) -> None:
        self._count(-1)

    def _count(self, step: int) -> None:
        now_s = time.monotonic()
        self._spent_s += (now_s - self._since_s) * (self._depth > 0)
        self._depth, self._since_s = self._depth + step, now_s
        if self._spent_s >= NOTICE_S and not self._told:
            self._told = True
            log.info("compiling kernels for this CPU; this can take a minute or two, and they are then cached")
