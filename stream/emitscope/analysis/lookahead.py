"""Threads that begin the analysis of frames which their stream has yet to reach."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from emitscope.analysis.frame_analysis import FrameAnalysis
from emitscope.analysis.framing import LEAST_FRAME_SAMPLES
from emitscope_engines.cores import usable_cores

THREADS = min(usable_cores(), 4)
"""Beyond four the frames' memory grows, and Python's share of the work leaves no gain."""
FEWEST_THREADED_SAMPLES = LEAST_FRAME_SAMPLES // 4
"""A shorter frame's time goes in Python, where a second thread only adds the cost of taking turns."""


class Lookahead:
    """No result depends on what it has or has not done."""

    def __init__(self, initializer: Callable[[], None] | None = None) -> None:
        self._pool = ThreadPoolExecutor(THREADS, "infer", initializer)
        self._spare_cores = threading.Semaphore(THREADS - 1)

    def for_mask(self, frame: FrameAnalysis) -> None:
        if not frame.on_device:
            self._pool.submit(frame.traces)
            for _ in range(min(frame.tile_count, THREADS) - 1):
                self._pool.submit(frame.cells)

    def for_analysis(self, frame: FrameAnalysis) -> None:
        frame.expect_analysis()
        if THREADS > 1 and len(frame.raw) >= FEWEST_THREADED_SAMPLES:
            self._pool.submit(self._analyse, frame)

    def stop(self, wait: bool) -> None:
        self._pool.shutdown(wait, cancel_futures=True)

    def _analyse(self, frame: FrameAnalysis) -> None:
        """The stream's own thread needs a core too. Beside one other, its half is the steps that hold the GIL most."""
        with self._spare_cores:
            if not frame.on_device:
                frame.cells()
            frame.channels()
            if THREADS > 2:
                frame.resolved()
