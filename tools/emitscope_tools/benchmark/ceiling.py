"""The host's ceiling: the live pipeline's CPU time when a GPU's answers cost nothing. It is no GPU result."""

import multiprocessing
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import cycle
from pathlib import Path

import numpy as np
import zmq

from emitscope.analysis.analyzer import Analyzer, Preprocessor
from emitscope.analysis.frame_analysis import FrameAnalysis
from emitscope.analysis.framing import Frame
from emitscope.analysis.records import Tile
from emitscope.dsp.traces import Traces
from emitscope.pipeline.ledger import Ledger
from emitscope.pipeline.stages import Pipeline, Settings
from emitscope.protocol.client import Sender, Subscriber
from emitscope.samples import InputError, sample_format
from emitscope.sources.kinds import open_source
from emitscope.sources.push import RECEIVE_QUEUE
from emitscope.sources.source import Overrides
from emitscope_engines.device import CPU
from emitscope_tools.benchmark import signals
from emitscope_tools.benchmark.rows import Bench, Row
from emitscope_tools.benchmark.target import free_ports

CEILING_RATE_HZ, FORMAT, EMITTERS = 1e9, "ci16_le", 50
SETTLING_TILES = 2000
"""The emitters have been named, and the queues are full, by the time that this many have been analysed."""
SETTLING_TIMEOUT_S = 120.0


def ceiling(bench: Bench) -> Iterator[Row]:
    payloads = sample_format(FORMAT).encode(signals.lasting_band(EMITTERS)).reshape(-1, 2 * signals.MESSAGE_SAMPLES)
    source, publish = (f"tcp://127.0.0.1:{port}" for port in free_ports(2))
    receive_us, copy_us = (_receiving_us(payloads, source, bench.seconds / 2, copy) for copy in (False, True))
    whole_us = _pipeline_us(payloads, source, publish, bench)
    name = f"host's ceiling, {EMITTERS} lasting emitters at 1 GS/s"
    yield Row(name, whole_us - receive_us, "µs a tile", "ZeroMQ's own receive, which is left out", receive_us)
    yield Row("of which, copying the samples for the upload", copy_us - receive_us, "µs a tile")


class _ReplayedFrame(FrameAnalysis):
    on_device = True

    def __init__(self, frame: Frame, recorded: FrameAnalysis) -> None:
        super().__init__(frame, recorded.networks)
        self._recorded = recorded

    def preprocess(self) -> None:
        pass

    def tiles(self) -> list[Tile]:
        return self._recorded.tiles()

    def cells(self) -> list[np.ndarray]:
        return self._recorded.cells()

    def traces(self) -> Traces:
        return self._recorded.traces()


class _Replay(Preprocessor):
    """The input is a loop, so the CPU works out each of its frames only once."""

    def __init__(self, analyzer: Analyzer, loop_samples: int) -> None:
        super().__init__(CPU, analyzer.networks)
        self._loop_samples, self._recorded = loop_samples, dict[int, FrameAnalysis]()
        self.lead_tiles = self.GPU_LEAD_TILES

    def begin(self, frame: Frame) -> FrameAnalysis:
        if not frame.span.is_whole:
            return super().begin(frame)
        if (place := frame.span.first_sample % self._loop_samples) not in self._recorded:
            self._recorded[place] = super().begin(frame)
        return _ReplayedFrame(frame, self._recorded[place])


def _pipeline_us(payloads: np.ndarray, source: str, publish: str, bench: Bench) -> float:
    analyzer, ledger = Analyzer(CPU, bench.model), Ledger()
    analyzer.preprocessor = _Replay(analyzer, payloads.size // 2)

    def tiles() -> float:
        return sum(account.total.analyzed for account in ledger.accounts[:2]) / signals.MESSAGE_SAMPLES

    with tempfile.TemporaryDirectory() as folder:
        sources = [partial(open_source, f"push:{source}", Overrides())]
        settings = Settings(sources, publish, lossless=True, history=Path(folder, "history.sqlite"))
        pipeline = Pipeline(settings, ledger, analyzer=analyzer)
        (running := threading.Thread(target=pipeline.run, args=[int])).start()
        try:
            with _sending(payloads, source, publish):
                deadline_s = time.monotonic() + SETTLING_TIMEOUT_S
                while tiles() < SETTLING_TILES:
                    if time.monotonic() > deadline_s:
                        raise InputError("the emitters were never held, so there is no ceiling to measure")
                    time.sleep(0.1)
                return _cpu_us(tiles, partial(time.sleep, bench.seconds))
        finally:
            pipeline.stop()
            running.join()


def _receiving_us(payloads: np.ndarray, source: str, seconds: float, copy: bool) -> float:
    """With ``copy``, each message also goes into a ring as long as two of the GPU's batches."""
    ring, count = np.ones((Preprocessor.GPU_LEAD_TILES, payloads.shape[1]), payloads.dtype), 0

    def receive(seconds: float) -> None:
        nonlocal count
        deadline_s = time.monotonic() + seconds
        while time.monotonic() < deadline_s:
            payload = socket.recv_multipart(copy=False)[1]
            if copy:
                ring[count % len(ring)] = np.frombuffer(payload.buffer, ring.dtype)
            count += 1

    with zmq.Context() as context, context.socket(zmq.PULL) as socket:
        socket.rcvhwm = RECEIVE_QUEUE
        socket.bind(source)
        with _sending(payloads, source, None):
            socket.poll()
            receive(seconds / 5)
            return _cpu_us(lambda: count, partial(receive, seconds))


def _cpu_us(tiles: Callable[[], float], wait: Callable[[], None]) -> float:
    """Of all this process's threads, for each tile."""
    before, before_s = tiles(), time.process_time()
    wait()
    return (time.process_time() - before_s) / max(tiles() - before, 1) * 1e6


@contextmanager
def _sending(payloads: np.ndarray, source: str, publish: str | None) -> Iterator[None]:
    """From another process, whose time does not count."""
    sender = multiprocessing.get_context("spawn").Process(target=_send, args=[payloads, source, publish])
    sender.start()
    try:
        yield
    finally:
        sender.kill()
        sender.join()


def _send(payloads: np.ndarray, source: str, publish: str | None) -> None:
    if publish:
        threading.Thread(target=lambda: sum(1 for _ in Subscriber(publish)), daemon=True).start()
    with Sender(
        source, stream="fast", sample_rate=CEILING_RATE_HZ, format=FORMAT, timeout_s=SETTLING_TIMEOUT_S
    ) as sender:
        for payload in cycle(payloads):
            sender.send(payload.data)
