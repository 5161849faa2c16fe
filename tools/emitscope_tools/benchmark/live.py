"""Times the live pipeline on input that is unlike its best case."""

import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from emitscope.analysis.framing import frame_samples
from emitscope.protocol.access import create_keys
from emitscope.protocol.client import Sender, Subscriber
from emitscope.samples import sample_format
from emitscope_engines.device import CPU
from emitscope_tools.benchmark import signals
from emitscope_tools.benchmark.rows import Bench, Row
from emitscope_tools.benchmark.target import PipelineProcess, read_metrics
from emitscope_tools.benchmark.trials import LASTING_EMITTERS, NAMING_FRAMES, RESULT_TIMEOUT_S, PacedTrials

AUDIO_RATE_HZ = 48e3
SLOW_STREAMS = 64
SLOW_MESSAGE_SAMPLES = 2400
GPU_RATES = 100e6, 500e6
FLAT_OUT_RATE_HZ = 100e6


def streams(bench: Bench) -> Iterator[Row]:
    with PipelineProcess([*bench.engine_arguments, "--lossless"]) as pipeline:
        best = _flat_out(bench, pipeline, "ci16_le")
        early_mb = _memory_mb(pipeline)
        yield Row("live, flat out, ci16_le", best, "MS/s")
        for name in "cf32_le", "cu8", "ri8":
            yield Row(f"live, flat out, {name}", _flat_out(bench, pipeline, name), "MS/s")
        for name in "ci16_le", "ri8":
            rate = _flat_out(bench, pipeline, name, lasting=True)
            yield Row(f"live, flat out, {LASTING_EMITTERS} lasting emitters, {name}", rate, "MS/s")
        yield Row("live, 8 KiB messages", _flat_out(bench, pipeline, "ci16_le", 2048), "MS/s", "whole frames", best)
        for count in 1, SLOW_STREAMS:
            yield Row(f"live, {count} × 48 kS/s: a burst's end to its result", _slow(bench, pipeline, count), "s")
        yield Row("live worker's memory at the end", _memory_mb(pipeline), "MB", "after the first trial", early_mb)
        if bench.device is not CPU:
            with PacedTrials(pipeline, lasting=True) as feed:
                for rate in GPU_RATES:
                    p99_s = feed.trial(rate, bench.seconds).latency_s["p99"]
                    yield Row(f"live, lasting emitters: p99 latency at {rate / 1e6:.0f} MS/s", p99_s * 1e3, "ms")
    with tempfile.TemporaryDirectory() as folder:
        _, key = create_keys(Path(folder, "bench"))
        with PipelineProcess([*bench.engine_arguments, "--lossless", "--key", str(key)]) as pipeline:
            yield Row("live, under CURVE", _flat_out(bench, pipeline, "ci16_le", key=key), "MS/s", "without", best)


def _flat_out(
    bench: Bench,
    pipeline: PipelineProcess,
    name: str,
    size: int = signals.MESSAGE_SAMPLES,
    key: Path | None = None,
    lasting: bool = False,
) -> float:
    """Megasamples analysed a second, while a sender waits only for the pipeline."""
    kind, stream = sample_format(name), f"{name}-{size}-{lasting}"
    if lasting:
        samples = signals.lasting_band(LASTING_EMITTERS, kind.real)
    else:
        samples = signals.stream(24 * signals.MESSAGE_SAMPLES, kind.real)
    parts = kind.encode(samples).reshape(-1, size * (2 - kind.real))
    naming_samples = NAMING_FRAMES * frame_samples(FLAT_OUT_RATE_HZ) * min(bench.seconds, 1) * lasting
    named_at = _count(pipeline, "analyzed") + naming_samples
    marks: list[tuple[float, float]] = []
    with Sender(pipeline.source, stream=stream, sample_rate=FLAT_OUT_RATE_HZ, format=name, key=key) as sender:
        while _count(pipeline, "analyzed") < named_at:
            for part in parts:
                sender.send(part.data)
        while len(marks) < 3 or marks[-1][0] - marks[1][0] < bench.seconds / 2 or marks[-1][1] == marks[1][1]:
            marks.append((time.perf_counter(), _count(pipeline, "analyzed")))
            for part in parts:
                sender.send(part.data)
    deadline_s = time.perf_counter() + RESULT_TIMEOUT_S
    while time.perf_counter() < deadline_s and _count(pipeline, "analyzed") < _count(pipeline, "received"):
        time.sleep(0.2)
    return (marks[-1][1] - marks[1][1]) / (marks[-1][0] - marks[1][0]) / 1e6


def _slow(bench: Bench, pipeline: PipelineProcess, count: int) -> float:
    """The longest wait, over streams sent at their own pace, each with one burst."""
    steps = round(max(bench.seconds / 2, 1) * AUDIO_RATE_HZ / SLOW_MESSAGE_SAMPLES)
    samples = np.random.default_rng(0).standard_normal((2 * steps, 2 * SLOW_MESSAGE_SAMPLES), "f4").view(np.complex64)
    samples[steps - 6 : steps] += 3 * np.exp(1j * np.arange(6 * SLOW_MESSAGE_SAMPLES)).reshape(6, -1)
    waits: dict[str, float] = {}
    with ExitStack() as stack:
        subscriber = stack.enter_context(Subscriber(pipeline.publish))
        names = [f"slow-{count}-{index}" for index in range(count)]
        senders = [stack.enter_context(Sender(pipeline.source, stream=n, sample_rate=AUDIO_RATE_HZ)) for n in names]
        step_s, step, started_s = SLOW_MESSAGE_SAMPLES / AUDIO_RATE_HZ, 0, time.perf_counter()
        while len(waits) < count and step < steps + RESULT_TIMEOUT_S / step_s:
            for sender in senders:
                sender.send(samples[step if step < steps else steps + step % steps])
            step += 1
            while message := subscriber.receive(max(started_s + step * step_s - time.perf_counter(), 0)):
                if message["stream"] in names and message["stop_sample"] >= steps * SLOW_MESSAGE_SAMPLES:
                    waits.setdefault(message["stream"], time.perf_counter() - started_s - (steps - 1) * step_s)
    return max(waits.values()) if len(waits) == count else RESULT_TIMEOUT_S


def _count(pipeline: PipelineProcess, state: str) -> float:
    return read_metrics(pipeline.metrics_port)["emitscope_samples_total", state]


def _memory_mb(pipeline: PipelineProcess) -> float:
    return read_metrics(pipeline.metrics_port).get(("process_resident_memory_bytes",), 0) / 2**20
