"""Feeds a pipeline by the clock, and finds the highest rate that it sustains."""

import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import count, cycle, islice
from typing import Self

import numpy as np

from emitscope.analysis.framing import OVERLAP_SAMPLES, frame_samples
from emitscope.pipeline.ledger import STAGES
from emitscope.protocol.client import Sender, Subscriber
from emitscope.samples import sample_format
from emitscope_tools.benchmark.signals import MESSAGE_SAMPLES, lasting_band, messages
from emitscope_tools.benchmark.target import PipelineProcess, read_metrics

FORMAT = "ci16_le"
FIRST_RATE = 2e6
MAX_TRIALS = 10
PRECISION = 0.1
"""The search ends when a sustained and a failed rate are this close."""
SLACK = 0.03
"""Of a trial's time: how late its last frames may be, beyond its first, before the rate counts as too high."""
RESULT_TIMEOUT_S = 20.0
LASTING_EMITTERS, NAMING_FRAMES = 50, 12
"""A lasting band's emitters, and the frames by which all are named. Those frames are sent at the pipeline's pace."""


@dataclass(frozen=True)
class Trial:
    rate_samples_per_s: float
    sustained: bool
    """Nothing was lost or shed, the sender kept its pace, and no queue was growing."""
    achieved_samples_per_s: float
    frames: int
    detections: int
    lost_samples: int
    shed_samples: int
    latency_s: dict[str, float]
    stage_mean_s: dict[str, float]
    stage_share: dict[str, float]


@dataclass(frozen=True)
class Timings:
    """For each result: when the message that completed its frame was due and sent, when it came, and what it held."""

    due_s: np.ndarray
    sent_s: np.ndarray
    received_s: np.ndarray
    frames: np.ndarray
    detections: np.ndarray


class PacedTrials:
    """Paced trials on one pipeline, which is publishing once the ``with`` block begins."""

    def __init__(self, pipeline: PipelineProcess, lasting: bool = False) -> None:
        self._pipeline, self._subscriber, self._numbers = pipeline, Subscriber(pipeline.publish), count()
        samples = lasting_band(LASTING_EMITTERS).reshape(-1, MESSAGE_SAMPLES) if lasting else messages()
        self._messages = [sample_format(FORMAT).encode(message) for message in samples]
        self._untimed_frames = NAMING_FRAMES if lasting else 0

    def __enter__(self) -> Self:
        _await_subscription(self._pipeline, self._subscriber, self._messages[0])
        return self

    def __exit__(self, *exception: object) -> None:
        self._subscriber.close()

    def trial(self, rate: float, seconds: float) -> Trial:
        stream, step, payloads = f"trial-{next(self._numbers)}", _frame_step(rate), cycle(self._messages)
        with _sender(self._pipeline, stream, rate) as sender:
            sender.send(self._messages[-1][-2 * OVERLAP_SAMPLES :])  # the first frame has no context to begin with
            for frame in range(1, self._untimed_frames + 1):
                for message in islice(payloads, step // MESSAGE_SAMPLES):
                    sender.send(message)
                _collect(self._subscriber, stream, OVERLAP_SAMPLES + frame * step, threading.Event())
            before = read_metrics(self._pipeline.metrics_port)
            timings = self._paced(sender, stream, payloads, rate, seconds)
        after = read_metrics(self._pipeline.metrics_port)
        return _judged(rate, seconds, timings, {key: value - before.get(key, 0) for key, value in after.items()})

    def _paced(
        self, sender: Sender, stream: str, payloads: Iterator[np.ndarray], rate: float, seconds: float
    ) -> Timings:
        step, abandoned = _frame_step(rate), threading.Event()
        first = OVERLAP_SAMPLES + self._untimed_frames * step
        total = max(round(rate * seconds / step), 4) * step // MESSAGE_SAMPLES
        with ThreadPoolExecutor(1) as pool, ExitStack() as on_leaving:
            on_leaving.callback(abandoned.set)
            results = pool.submit(_collect, self._subscriber, stream, first + total * MESSAGE_SAMPLES, abandoned)
            due_s = time.perf_counter() + np.arange(total) * MESSAGE_SAMPLES / rate
            sent_s = np.empty(total)
            for index, due, message in zip(count(), due_s, payloads):
                time.sleep(max(due - time.perf_counter(), 0))
                sent_s[index] = time.perf_counter()
                sender.send(message)
            starts, stops, received_s, detections = map(np.array, zip(*results.result(), strict=True))
        frames = np.maximum((stops - starts) // step, 1)
        # A result that covers several frames is as late as it is for the first of them.
        cause = np.maximum((stops - (frames - 1) * step - first - 1) // MESSAGE_SAMPLES, 0)
        return Timings(due_s[cause], sent_s[cause], received_s, frames, detections)


def search(feed: PacedTrials, seconds: float) -> Iterator[Trial]:
    """Starts at a light load, whose stage times suggest where the limit lies, and closes in on it."""
    passed, failed, rate = 0.0, np.inf, FIRST_RATE
    for _ in range(MAX_TRIALS):
        trial = feed.trial(rate, seconds)
        yield trial
        passed, failed = (rate, failed) if trial.sustained else (passed, rate)
        if passed >= failed * (1 - PRECISION):
            return
        if not trial.sustained:
            rate = max(min(trial.achieved_samples_per_s * 0.97, failed * (1 - PRECISION)), (passed * failed) ** 0.5)
        elif failed == np.inf:
            rate = max(_frame_step(rate) / max(trial.stage_mean_s.values()), rate * 1.3)
        else:
            rate = (passed * failed) ** 0.5


def _frame_step(rate: float) -> int:
    return frame_samples(rate) - OVERLAP_SAMPLES


def _sender(pipeline: PipelineProcess, stream: str, rate: float) -> Sender:
    """It declares the rate at which it sends, since that sets the length of a frame."""
    return Sender(pipeline.source, stream=stream, sample_rate=rate, format=FORMAT)


def _await_subscription(pipeline: PipelineProcess, subscriber: Subscriber, message: np.ndarray) -> None:
    with _sender(pipeline, "warm-up", FIRST_RATE) as sender:
        for _ in range(int(RESULT_TIMEOUT_S)):
            sender.send(message)
            if subscriber.receive(1.0):
                return
    raise TimeoutError(f"the pipeline publishes nothing: {pipeline.log().strip()}")


def _judged(rate: float, seconds: float, timings: Timings, rises: dict[tuple[str, ...], float]) -> Trial:
    latencies, lateness = timings.received_s - timings.sent_s, timings.received_s - timings.due_s
    tenth = max(len(lateness) // 10, 1)
    keeps_up = np.median(lateness[-tenth:]) - lateness[:tenth].min() <= SLACK * seconds + lateness.min()
    lost, shed = (int(rises["emitscope_samples_total", state]) for state in ("lost", "shed"))
    busy_s = {stage: rises["emitscope_stage_latency_seconds_sum", stage] for stage in STAGES}
    return Trial(
        rate,
        sustained=bool(keeps_up and not lost and not shed),
        achieved_samples_per_s=float(timings.frames[1:].sum() * _frame_step(rate) / np.ptp(timings.received_s)),
        frames=int(timings.frames.sum()),
        detections=int(timings.detections.sum()),
        lost_samples=lost,
        shed_samples=shed,
        latency_s=dict(zip(("p50", "p99", "max"), np.quantile(latencies, [0.5, 0.99, 1]).tolist(), strict=True)),
        stage_mean_s={
            stage: busy / rises["emitscope_stage_latency_seconds_count", stage] for stage, busy in busy_s.items()
        },
        stage_share={stage: busy / sum(busy_s.values()) for stage, busy in busy_s.items()},
    )


def _collect(
    subscriber: Subscriber, stream: str, last_sample: int, abandoned: threading.Event
) -> list[tuple[int, int, float, int]]:
    """Each result's samples, time of arrival and count of detections. The newest frame is never shed."""
    results: list[tuple[int, int, float, int]] = []
    started_s = time.perf_counter()
    while (
        not abandoned.is_set() and time.perf_counter() - (results[-1][2] if results else started_s) < RESULT_TIMEOUT_S
    ):
        if (message := subscriber.receive(0.1)) and message["stream"] == stream:
            start, stop = message["start_sample"], message["stop_sample"]
            results.append((start, stop, time.perf_counter(), len(message["detections"])))
            if stop >= last_sample:
                return results
    raise TimeoutError("the pipeline stopped publishing")
