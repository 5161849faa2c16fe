"""Feeds a pipeline by the clock, and finds the highest rate that it sustains."""

import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import count, cycle
from typing import Self

import numpy as np

from emitscope.analysis.framing import OVERLAP_SAMPLES, frame_samples
from emitscope.pipeline.ledger import STAGES
from emitscope.protocol.client import Sender, Subscriber
from emitscope.samples import sample_format
from emitscope_tools.benchmark.signals import MESSAGE_SAMPLES, messages
from emitscope_tools.benchmark.target import PipelineProcess, read_metrics

FORMAT = "ci16_le"
FIRST_RATE = 2e6
MAX_TRIALS = 8
PRECISION = 0.1
"""The search ends when a sustained and a failed rate are this close."""
SLACK = 0.03
"""Of a trial's time: how late its last frames may be, beyond its first, before the rate counts as too high."""
RESULT_TIMEOUT_S = 20.0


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


class Feed:
    """Paced trials on one pipeline, which is publishing once the ``with`` block begins."""

    def __init__(self, pipeline: PipelineProcess) -> None:
        self._pipeline, self._subscriber, self._numbers = pipeline, Subscriber(pipeline.publish), count()
        self._messages = [sample_format(FORMAT).encode(message) for message in messages()]

    def __enter__(self) -> Self:
        _await_subscription(self._pipeline, self._subscriber, self._messages[0])
        return self

    def __exit__(self, *exception: object) -> None:
        self._subscriber.close()

    def trial(self, rate: float, seconds: float) -> Trial:
        return _trial(self._pipeline, self._subscriber, f"trial-{next(self._numbers)}", self._messages, rate, seconds)


def search(feed: Feed, seconds: float) -> Iterator[Trial]:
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


def _trial(
    pipeline: PipelineProcess,
    subscriber: Subscriber,
    stream: str,
    payloads: list[np.ndarray],
    rate: float,
    seconds: float,
) -> Trial:
    step = _frame_step(rate)
    total = max(round(rate * seconds / step), 4) * step // MESSAGE_SAMPLES
    before = read_metrics(pipeline.metrics_port)
    abandoned = threading.Event()
    with ThreadPoolExecutor(1) as pool, _sender(pipeline, stream, rate) as sender, ExitStack() as on_leaving:
        on_leaving.callback(abandoned.set)
        results = pool.submit(_collect, subscriber, stream, OVERLAP_SAMPLES + total * MESSAGE_SAMPLES, abandoned)
        sender.send(payloads[-1][-2 * OVERLAP_SAMPLES :])  # the first frame has no context to begin with
        due_s = time.perf_counter() + np.arange(total) * MESSAGE_SAMPLES / rate
        sent_s = np.empty(total)
        for index, due, message in zip(count(), due_s, cycle(payloads)):
            time.sleep(max(due - time.perf_counter(), 0))
            sent_s[index] = time.perf_counter()
            sender.send(message)
        stops, received_s, detections = map(np.array, zip(*results.result(), strict=True))
    after = read_metrics(pipeline.metrics_port)

    def rise(*key: str) -> float:
        return after[key] - before.get(key, 0)

    message_of = np.maximum((stops - OVERLAP_SAMPLES - 1) // MESSAGE_SAMPLES, 0)
    latencies, lateness = received_s - sent_s[message_of], received_s - due_s[message_of]
    tenth = max(len(lateness) // 10, 1)
    keeps_up = np.median(lateness[-tenth:]) - lateness[:tenth].min() <= SLACK * seconds + lateness.min()
    lost, shed = (int(rise("emitscope_samples_total", state)) for state in ("lost", "shed"))
    busy_s = {stage: rise("emitscope_stage_latency_seconds_sum", stage) for stage in STAGES}
    return Trial(
        rate,
        sustained=bool(keeps_up and not lost and not shed),
        achieved_samples_per_s=float((len(stops) - 1) * step / (received_s[-1] - received_s[0])),
        frames=len(stops),
        detections=int(detections.sum()),
        lost_samples=lost,
        shed_samples=shed,
        latency_s=dict(zip(("p50", "p99", "max"), np.quantile(latencies, [0.5, 0.99, 1]).tolist(), strict=True)),
        stage_mean_s={
            stage: busy / rise("emitscope_stage_latency_seconds_count", stage) for stage, busy in busy_s.items()
        },
        stage_share={stage: busy / sum(busy_s.values()) for stage, busy in busy_s.items()},
    )


def _collect(
    subscriber: Subscriber, stream: str, last_sample: int, abandoned: threading.Event
) -> list[tuple[int, float, int]]:
    """Each frame's last sample, time of arrival and count of detections. The newest frame is never shed."""
    results: list[tuple[int, float, int]] = []
    started_s = time.perf_counter()
    while (
        not abandoned.is_set() and time.perf_counter() - (results[-1][1] if results else started_s) < RESULT_TIMEOUT_S
    ):
        if (message := subscriber.receive(0.1)) and message["stream"] == stream:
            results.append((message["stop_sample"], time.perf_counter(), len(message["detections"])))
            if message["stop_sample"] >= last_sample:
                return results
    raise TimeoutError("the pipeline stopped publishing")
