"""The live pipeline, in real processes, through real sockets."""

import json
import signal
import subprocess
from collections import defaultdict
from contextlib import ExitStack

import msgpack
import numpy as np
import pytest
import zmq

import emitscope
from emitscope.analysis.framing import TILE_SAMPLES
from emitscope.pipeline.ledger import STAGES
from emitscope.samples import sample_format
from emitscope_tools.benchmark.target import PipelineProcess, free_ports, read_metrics
from support.commands import COMMAND, TIMEOUT_S, cli, json_lines
from support.live import NAMES, emission_labels, frames_until, last_status, subscribed, wait_for
from support.signals import RATE, fsk, labels, noise, placed, sawtooth, sweep_and_train


@pytest.mark.parametrize(("format_name", "size"), [("ri16_le", 777), ("cf32_le", 2**20), ("cu8", 65_536)])
def test_a_live_stream_gives_the_labels_that_scan_does(pipeline, subscriber, format_name, size):
    kind, stream = sample_format(format_name), next(NAMES)
    samples = sweep_and_train(real=kind.real) / 8
    with emitscope.Sender(pipeline.source, stream=stream, sample_rate=RATE, format=format_name) as sender:
        for first in range(0, len(samples), size):
            sender.send(samples[first : first + size])
    frames = frames_until(subscriber, stream, len(samples))
    offline = emitscope.analyze(kind.decode(kind.encode(samples).tobytes()), RATE)
    assert emission_labels(frames) == labels(offline) == ["lfm", "pulse"]
    assert [frame["seq"] for frame in frames] == list(range(len(frames)))
    assert [frame["start_sample"] for frame in frames] == [0] + [frame["stop_sample"] for frame in frames[:-1]]


@pytest.mark.parametrize("rate", [RATE, 20e6])
def test_once_named_a_live_emission_has_the_label_and_confidence_that_it_has_offline(pipeline, subscriber, rate):
    stream, length = next(NAMES), 2**21
    slow_sweep, packet = sawtooth(length, -0.4, -0.2, length, 5), fsk(30_000, [-0.1, -0.06], 100, 5)
    samples = sweep_and_train(length) + slow_sweep + placed(packet, 700_000, length)
    with emitscope.Sender(pipeline.source, stream=stream, sample_rate=rate) as sender:
        sender.send(samples)
    frames = frames_until(subscriber, stream, length)
    live = {part.emission_id: (part.label, part.confidence) for frame in frames for part in frame["detections"]}
    offline = emitscope.analyze(samples, rate)
    assert live == {whole.emission_id: (whole.label, pytest.approx(whole.confidence, abs=1e-3)) for whole in offline}
    assert labels(offline) == ["fsk2", "lfm", "lfm", "pulse"]
    assert min(whole.confidence for whole in offline) > 0.8


def test_the_wire_format_is_as_documented_and_a_pause_flushes(pipeline, subscriber):
    header = {"stream": "raw", "format": "cf32_le", "sample_rate": RATE, "center_frequency": 1e9, "first_sample": 500}
    samples = noise(40_000) + placed(fsk(6000, [0.1, 0.16], 50, 10), 20_000, 40_000)
    with zmq.Context() as context, context.socket(zmq.SUB) as raw, context.socket(zmq.PUSH) as push:
        raw.connect(pipeline.publish)
        raw.subscribe("detections.raw")
        push.connect(pipeline.source)
        push.send_multipart([msgpack.packb(header | {"time_ns": 10**18}), samples.tobytes()])
        assert raw.poll(TIMEOUT_S * 1000)
        topic, body = raw.recv_multipart()
    message = msgpack.unpackb(body)
    (found,) = message.pop("detections")
    assert topic == b"detections.raw"
    assert message == {
        **{"version": 1, "stream": "raw", "seq": 0, "start_sample": 500, "stop_sample": 40_500},
        **{"time_ns": 10**18, "sample_rate": RATE, "center_frequency": 1e9, "sweep_step_hz": 0},
    }
    assert (found["label"], found["emission_id"]) == ("fsk2", 1)
    assert 1e9 + 50e3 < found["freq_low_hz"] < found["freq_high_hz"] < 1e9 + 210e3


def test_streams_are_kept_apart_and_faults_stop_nothing(pipeline, subscriber):
    busy, quiet, samples = next(NAMES), next(NAMES), sweep_and_train(2**19)
    with ExitStack() as stack:
        senders = [
            stack.enter_context(emitscope.Sender(pipeline.source, stream=s, sample_rate=RATE))
            for s in (busy, quiet, "bad")
        ]
        push = stack.enter_context(stack.enter_context(zmq.Context()).socket(zmq.PUSH))
        push.connect(pipeline.source)
        for first in range(0, len(samples), 2**16):
            senders[0].send(samples[first : first + 2**16])
            senders[1].send(noise(2**16, first))
            senders[2].send(np.full(10, np.nan))
            push.send(b"junk")
    frames, errors = defaultdict(list), {}

    def everything_came(message):
        if message["kind"] == "detections":
            frames[message["stream"]].append(message)
        elif message["error"]:
            errors[message["stream"]] = message["error"]
        return len(errors) == 2 and all(
            frames[s] and frames[s][-1]["stop_sample"] == len(samples) for s in (busy, quiet)
        )

    wait_for(subscriber, everything_came)
    assert (emission_labels(frames[busy]), emission_labels(frames[quiet])) == (["lfm", "pulse"], [])
    assert "NaN" in errors["bad"]
    assert "2 parts" in errors[""]
    assert "2 parts" in pipeline.log()


def test_a_gap_is_counted_and_invents_nothing(pipeline, subscriber):
    stream, samples = next(NAMES), sweep_and_train(2**19)
    with emitscope.Sender(pipeline.source, stream=stream, sample_rate=RATE) as sender:
        sender.send(samples[:200_000])
        sender.send(samples[300_000:], first_sample=300_000)
    messages = wait_for(subscriber, lambda m: m["stream"] == stream and m.get("stop_sample") == len(samples))
    assert emission_labels(m for m in messages if m["stream"] == stream and "detections" in m) == ["lfm", "pulse"]
    status = wait_for(subscriber, lambda m: m["stream"] == stream and m.get("analyzed") == 2**19 - 100_000)[-1]
    assert (status["received"], status["lost"], status["shed"]) == (2**19 - 100_000, 100_000, 0)


def test_every_stage_has_metrics(pipeline, subscriber):
    stream = next(NAMES)
    with emitscope.Sender(pipeline.source, stream=stream, sample_rate=RATE) as sender:
        sender.send(noise(TILE_SAMPLES))
    frames_until(subscriber, stream, TILE_SAMPLES)
    metrics = read_metrics(pipeline.metrics_port)
    for stage in STAGES:
        assert metrics["emitscope_stage_latency_seconds_count", stage] > 0
        assert ("emitscope_stage_latency_seconds_bucket", "5e-05", stage) in metrics
        assert metrics["emitscope_stage_samples_total", stage] > 0
        assert ("emitscope_queue_depth", stage) in metrics
    assert metrics["emitscope_frame_latency_seconds_count",] > 0
    assert metrics["emitscope_samples_total", "analyzed"] >= TILE_SAMPLES


def test_the_receivers_floor_dc_offset_and_clipping_are_metrics(pipeline, subscriber):
    stream = next(NAMES)
    with emitscope.Sender(pipeline.source, stream=stream, sample_rate=RATE) as sender:
        sender.send(0.01 * noise(TILE_SAMPLES) + 0.1)
        frames_until(subscriber, stream, TILE_SAMPLES)
        metrics = read_metrics(pipeline.metrics_port)
        assert metrics["emitscope_noise_floor_dbfs", stream] == pytest.approx(-40, abs=0.5)
        assert metrics["emitscope_dc_offset_dbfs", stream] == pytest.approx(-20, abs=0.1)
        assert metrics["emitscope_clipped_samples_total", stream] == 0
        sender.send(noise(TILE_SAMPLES).view("f4").clip(-1, 1).view("c8"))
        frames_until(subscriber, stream, 2 * TILE_SAMPLES)
        assert read_metrics(pipeline.metrics_port)["emitscope_clipped_samples_total", stream] > 0


def test_tail_prints_what_simulate_pushes(pipeline):
    with subprocess.Popen(
        [*COMMAND, "tail", pipeline.publish, "--json", "--stream", "sim"], stdout=subprocess.PIPE
    ) as tail:
        cli("simulate", "fm_tri", "--push", pipeline.source, "--stream", "sim", "--seconds", "3", "--snr", "10")
        tail.send_signal(signal.SIGINT)
        lines = [json.loads(line) for line in tail.communicate(timeout=TIMEOUT_S)[0].splitlines()]
    assert {(line["stream"], line["label"]) for line in lines} == {("sim", "fm_tri")}
    assert tail.returncode == 0


def test_a_port_in_use_is_named(pipeline):
    assert "another pipeline" in cli("run", "--publish", pipeline.publish, status=1).stderr


@pytest.mark.parametrize("lossless", [False, True])
def test_overload_then_ctrl_c_accounts_for_every_sample(lossless):
    block, blocks, stream = sample_format("ci8").encode(noise(2**20) / 8), 24, next(NAMES)
    with (
        PipelineProcess(["--lossless"] * lossless) as running,
        subscribed(running.source, running.publish) as subscriber,
    ):
        with emitscope.Sender(running.source, stream=stream, sample_rate=RATE, format="ci8") as sender:
            for _ in range(blocks):
                sender.send(block)
        running.process.send_signal(signal.SIGINT)
        status = wait_for(subscriber, lambda m: m["stream"] == stream and m.get("ended"))[-1]
        assert running.process.wait(TIMEOUT_S) == 0
    assert status["received"] == blocks * 2**20 == status["analyzed"] + status["shed"]
    assert not (lossless and status["shed"])


def test_one_stage_to_a_process(tmp_path):
    source, publish, link = (f"tcp://127.0.0.1:{port}" for port in free_ports(3))
    links = ["--preprocess-at", f"ipc://{tmp_path}/p", "--infer-at", link, "--publish-at", f"ipc://{tmp_path}/o"]
    options = ["--source", f"push:{source}", "--publish", publish, "--metrics-port", "0", *links]
    stream, samples = next(NAMES), sweep_and_train()
    stages = [
        subprocess.Popen([*COMMAND, "stage", name, *options], stderr=subprocess.PIPE, text=True) for name in STAGES
    ]
    try:
        ready = [next(line for line in stage.stderr if "metrics at" in line) for stage in stages]
        with subscribed(source, publish) as subscriber:
            with emitscope.Sender(source, stream=stream, sample_rate=RATE) as sender:
                sender.send(samples)
            frames = frames_until(subscriber, stream, len(samples))
        assert emission_labels(frames) == ["lfm", "pulse"]
        for name, line in zip(STAGES, ready, strict=True):
            port = int(line.rpartition(":")[2].partition("/")[0])
            assert read_metrics(port)["emitscope_stage_latency_seconds_count", name] >= len(frames)
        for stage in stages:
            stage.send_signal(signal.SIGINT)
        assert [stage.wait(TIMEOUT_S) for stage in stages] == [0] * 4
    finally:
        for stage in stages:
            stage.kill()
            stage.communicate()


def test_a_replayed_file_is_analysed_whole_and_ends_the_run(tmp_path):
    sweep_and_train(2**21).tofile(tmp_path / "x.cf32")
    publish = f"tcp://127.0.0.1:{free_ports(1)[0]}"
    with emitscope.Subscriber(publish, kinds="status") as subscriber:
        cli("run", "--source", f"file:{tmp_path}/x.cf32", "--rate", "1M", "--publish", publish, "--metrics-port", "0")
        assert wait_for(subscriber, lambda message: message["ended"])[-1]["analyzed"] == 2**21


def test_the_demo_names_overlapping_emitters_below_the_noise():
    found = json_lines(cli("demo", "--seconds", "4", "--json"))
    assert {"lfm", "pulse", "hop"} <= {line["label"] for line in found if line["snr_db"] < 0}


def test_bench_reports_latency_shares_and_a_rate():
    arguments = "bench", "--only", "pipeline", "--seconds", "0.5", "--json"
    result = subprocess.run([*COMMAND, *arguments], capture_output=True, check=False)
    report = json.loads(result.stdout)
    assert result.returncode == (0 if report["highest_rate_samples_per_s"] else 1)
    for trial in report["trials"]:
        assert 0 < trial["latency_s"]["p50"] <= trial["latency_s"]["p99"] <= trial["latency_s"]["max"]
        assert sum(trial["stage_share"].values()) == pytest.approx(1)
        assert trial["detections"] >= trial["frames"] > 0


def test_sending_to_no_pipeline_is_an_error():
    with emitscope.Sender(f"tcp://127.0.0.1:{free_ports(1)[0]}", sample_rate=RATE, timeout_s=0.1) as sender:
        with pytest.raises(TimeoutError, match="emitscope run"):
            sender.send(noise(10))
        with pytest.raises(ValueError, match="format"):
            sender.send(np.zeros(10, np.int16))


def test_samples_that_never_left_are_an_error():
    with zmq.Context() as context, context.socket(zmq.PULL) as stalled:
        stalled.rcvhwm = 1
        port = stalled.bind_to_random_port("tcp://127.0.0.1")
        sender = emitscope.Sender(f"tcp://127.0.0.1:{port}", sample_rate=RATE, timeout_s=2)
        for _ in range(12):
            sender.send(np.zeros(2**20, np.complex64))
        with pytest.raises(TimeoutError, match="lost"):
            sender.close()


def test_a_sender_that_sweeps_loses_nothing_and_a_signal_on_its_seam_is_one_emitter(pipeline, subscriber):
    length, settling, station_hz = 2**16, 5000, 100.4e6
    with emitscope.Sender(pipeline.source, stream=next(NAMES), sample_rate=RATE) as sender:
        for number in range(6):
            sender.center_frequency = 100e6 + 0.8 * RATE * (number % 3)
            cycles = (station_hz - sender.center_frequency) / RATE
            samples = noise(length, number) + (abs(cycles) < 0.5) * fsk(length, [cycles - 0.01, cycles + 0.01], 100, 5)
            sender.send(samples, first_sample=sender.next_sample + settling)
    frames = frames_until(subscriber, sender.stream, sender.next_sample)
    assert [frame["sweep_step_hz"] for frame in frames] == [0, 0, *[0.8 * RATE] * 4]
    emitter_ids = [found.emitter_id for frame in frames for found in frame["detections"]]
    assert emitter_ids == [emitter_ids[0]] * 4 != [None] * 4
    assert last_status(subscriber, sender.stream, 6 * length)["lost"] == 0
