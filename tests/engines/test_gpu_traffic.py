"""What the host asks of a GPU for each tile of a steady stream at 1 GS/s. An emulator counts it."""

import os
import threading
from contextlib import ExitStack
from itertools import cycle, islice

import pytest

import emitscope
from emitscope.analysis.analyzer import Analyzer
from emitscope.analysis.frame_analysis import FrameAnalysis
from emitscope.analysis.framing import OVERLAP_SAMPLES, TILE_SAMPLES, frame_samples
from emitscope.analysis.offline import Faults, findings, frames
from emitscope.analysis.stream_analysis import StreamAnalysis
from emitscope.pipeline.ledger import Ledger
from emitscope.pipeline.stages import Pipeline, Settings
from emitscope.samples import Chunk, Tuning, sample_format
from emitscope_engines.device import CPU, cuda_device
from emitscope_engines.engine import DeviceLostError
from emitscope_tools.benchmark.signals import MESSAGE_SAMPLES, lasting_band
from emitscope_tools.benchmark.target import PipelineProcess, free_ports, read_metrics
from support.live import frames_until, subscribed, until, worker_of
from support.signals import RATE, labels, sweep_and_train

pytestmark = pytest.mark.gpu
emulator = pytest.importorskip("gpu_emulator")
EAGER = os.environ.get("GPU_EMULATOR_SCHEDULE") == "eager"
late_only, eager_only = (pytest.mark.skipif(skip, reason="the other schedule runs it") for skip in (EAGER, not EAGER))

FAST_HZ, KIND = 1e9, sample_format("ci16_le")
TILES_A_FRAME = frame_samples(FAST_HZ) // MESSAGE_SAMPLES
COUNTED_FRAMES = 2


@pytest.fixture(scope="module")
def analyzer():
    """Its batches are a quarter of the usual size, which saves time and makes the targets harder."""
    from emitscope.analysis.gpu import batches

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(batches, "MOST_TILES", 2 * TILES_A_FRAME)
        analyzer = Analyzer(cuda_device())
        analyzer.preprocessor.lead_tiles = 2 * TILES_A_FRAME
        yield analyzer


def on_the_host(analyzer):
    """For the frames in which the emitters are named. An emulated tile takes a second."""
    networks = Analyzer(CPU).networks
    return lambda frame: FrameAnalysis(frame, networks)


def payloads(emitters):
    return cycle(KIND.encode(lasting_band(emitters)).reshape(-1, 2 * MESSAGE_SAMPLES))


def assert_within_the_targets(counts):
    tiles = COUNTED_FRAMES * TILES_A_FRAME
    assert 0 < counts.launches <= 4 * tiles, counts.report()
    assert counts.synchronisations <= 0.25 * tiles, counts.report()
    assert counts.download_bytes <= 32 * 1024 * tiles, counts.report()
    assert counts.upload_bytes == COUNTED_FRAMES * frame_samples(FAST_HZ) * KIND.sample_bytes, counts.report()
    assert not (counts.pageable_copies or counts.device_allocations or counts.fft_plans or counts.compiles), counts


@late_only
def test_a_file(analyzer, monkeypatch, emitters=50):
    chunks = (
        Chunk("", KIND.view(payload.tobytes()), Tuning(FAST_HZ, 0), number * MESSAGE_SAMPLES)
        for number, payload in enumerate(payloads(emitters))
    )
    whole = frames(chunks, faults := Faults(), analyzer.device.empty)
    results = (found for _, found in findings(analyzer, StreamAnalysis(analyzer.namer), whole, faults))
    with monkeypatch.context() as patch:
        patch.setattr(analyzer.preprocessor, "begin", on_the_host(analyzer))
        assert any(found.held for found in islice(results, 16))
    assert all(found.held for found in islice(results, 8))  # more than are begun ahead, so the pools are full
    with emulator.counting(by_line=True) as counts:
        held = list(islice(results, COUNTED_FRAMES))
    assert [(found.held, len(found.detections)) for found in held] == [(True, emitters)] * COUNTED_FRAMES
    assert_within_the_targets(counts)


@eager_only
def test_a_pipeline(analyzer):
    from emitscope.sources.push import PushSource

    source, ledger, looped = f"tcp://127.0.0.1:{free_ports(1)[0]}", Ledger(), payloads(2)
    settings = Settings([lambda: PushSource(source)], "tcp://127.0.0.1:*", lossless=True)
    pipeline = Pipeline(settings, ledger, analyzer=analyzer)
    (running := threading.Thread(target=pipeline.run, args=[int])).start()
    with ExitStack() as stack:
        stack.callback(running.join)
        stack.callback(pipeline.stop)
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        patch.setattr("emitscope.pipeline.streams.PAUSE_S", 1000)
        sender = stack.enter_context(emitscope.Sender(source, stream="s", sample_rate=FAST_HZ, format=KIND.name))
        sender.send(next(looped).data)
        sent, begin = OVERLAP_SAMPLES, analyzer.preprocessor.begin

        def analyse(count):
            nonlocal sent
            sent += count * TILES_A_FRAME * MESSAGE_SAMPLES
            for payload in islice(looped, count * TILES_A_FRAME):
                sender.send(payload.data)
            until(lambda: ledger.samples()["analyzed"] == sent)

        def begin_once_all_wait(frame):
            """As they would at this rate. Otherwise chance decides whether a full batch's graph is made in time."""
            until(lambda: ledger.stage("ingest").samples_passed == sent)
            return begin(frame)

        patch.setattr(analyzer.preprocessor, "begin", begin_once_all_wait)
        with pytest.MonkeyPatch.context() as at_first:
            at_first.setattr(analyzer.preprocessor, "begin", on_the_host(analyzer))
            analyse(4)
        analyse(1)
        analyse(COUNTED_FRAMES)
        with emulator.counting(by_line=True) as counts:
            analyse(COUNTED_FRAMES)
    assert_within_the_targets(counts)
    assert ledger.stage("preprocess").latency.sum_s > 0


def test_a_second_call_plans_and_compiles_nothing():
    samples = sweep_and_train(TILE_SAMPLES + 50_000)
    first = emitscope.analyze(samples, RATE, device="cuda")
    with emulator.counting(by_line=True) as counts:
        assert labels(emitscope.analyze(samples, RATE, device="cuda")) == labels(first) == ["lfm", "pulse"]
    assert not (counts.fft_plans or counts.compiles), counts.report()


def test_analyze_says_when_the_gpu_is_lost():
    emitscope.analyze(sweep_and_train(5000), RATE, device="cuda")
    emulator.lose_context()
    try:
        with pytest.raises(DeviceLostError, match="new process"):
            emitscope.analyze(sweep_and_train(5000), RATE, device="cuda")
    finally:
        emulator.restore_context()


@late_only
def test_a_pipeline_restarts_when_the_gpu_is_lost():
    with PipelineProcess(["--device", "cuda"]) as pipeline:
        emulator.lose_context(worker_of(pipeline.process).pid)
        with emitscope.Sender(pipeline.source, stream="before", sample_rate=RATE) as sender:
            sender.send(sweep_and_train(50_000))
        until(lambda: "restarting" in pipeline.log() or pipeline.process.poll() is not None)
        assert read_metrics(pipeline.metrics_port)["emitscope_restarts_total", "died"] == 1, pipeline.log()
        with (
            subscribed(pipeline.source, pipeline.publish) as subscriber,
            emitscope.Sender(pipeline.source, stream="s", sample_rate=RATE) as sender,
        ):
            sender.send(sweep_and_train(100_000))
            assert "lfm" in labels(frames_until(subscriber, "s", 100_000)[-1]["detections"])
        assert "the GPU has failed" in pipeline.log()
