"""More samples, signals, streams or messages than a pipeline or a subscriber can take."""

import time
from contextlib import ExitStack

import msgpack
import numpy as np
import zmq

import emitscope
from emitscope.analysis.framing import TILE_SAMPLES, Frame
from emitscope.pipeline import backlog
from emitscope.pipeline.items import AccountKey, Job
from emitscope.pipeline.ledger import MAX_STREAMS
from emitscope.samples import sample_format
from emitscope_tools.benchmark.target import PipelineProcess, read_metrics
from support.commands import TIMEOUT_S
from support.live import (
    QUIET,
    drained,
    emission_labels,
    errors,
    frames_until,
    header,
    raw_sender,
    samples_of,
    sender_to,
    subscribed,
    until,
    wait_for,
    worker_of,
)
from support.signals import RATE, at_frequency, noise, sweep_and_train


def test_signals_past_the_tables_capacity_are_counted_and_reported(trap):
    trap.write_text("from emitscope.analysis import resolve; resolve.MOST_PROPOSALS = 2")
    samples = noise(2**17) + sum(at_frequency(0.05 * step, 2**17) for step in range(1, 7))
    with PipelineProcess() as running, subscribed(running.source, running.publish) as subscriber:
        assert read_metrics(running.metrics_port)["emitscope_overflow_signals_total",] == 0
        with sender_to(running.source) as sender:
            sender.send(samples)
        status = wait_for(subscriber, lambda m: m["stream"] == sender.stream and m.get("error"))[-1]
        count = int(read_metrics(running.metrics_port)["emitscope_overflow_signals_total",])
        assert count >= 4
        assert f"too busy: {count} of" in status["error"]
        assert status["error"] in running.log()
        assert (status["analyzed"], status["errors"]) == (2**17, 1)


def test_overload_is_shed_fairly_in_bounded_memory(pipeline, subscriber, trap):
    """Two streams far beyond what a slowed stage can take, and one well within it."""
    trap.write_text("time.sleep(0.1)")
    worker = worker_of(pipeline.process)
    with ExitStack() as stack:
        light, *heavy = senders = [stack.enter_context(sender_to(pipeline.source, format="ci8")) for _ in range(3)]
        sizes, rounds = [], 120
        for index in range(rounds):
            for sender in heavy:
                sender.send(QUIET)
            if index % 30 == 0:
                light.send(QUIET[: 2 * TILE_SAMPLES])
            time.sleep(0.06)  # so that one message, by which the streams can differ, is a small fraction
            sizes.append(worker.memory_info().rss)
            assert read_metrics(pipeline.metrics_port)["emitscope_queue_depth", "ingest"] <= 80
    trap.write_text("")
    statuses, frames = {}, []

    def all_drained(message):
        if message["kind"] == "detections":
            frames.append(message)
        elif message["received"] == message["analyzed"] + message["shed"]:
            statuses[message["stream"]] = message
        return all(statuses.get(sender.stream, {}).get("received") == sender.next_sample for sender in senders)

    wait_for(subscriber, all_drained)
    first, second = (statuses[sender.stream]["analyzed"] for sender in heavy)
    assert statuses[light.stream]["shed"] == 0
    assert all(statuses[sender.stream]["shed"] > rounds * 2**19 for sender in heavy)
    assert 0.8 < first / second < 1.25
    assert max(sizes) - sizes[0] < 2**28, "2 GB went through"
    assert first == sum(f["stop_sample"] - f["start_sample"] for f in frames if f["stream"] == heavy[0].stream)


def test_an_overloaded_worker_stays_under_500_mb_on_a_fast_streams_long_frames():
    block = sample_format("ci8").encode(sweep_and_train() / 8)
    with PipelineProcess(["--hang-timeout", "60", "--device", "cpu"]) as running:
        worker, sizes = worker_of(running.process), []
        with emitscope.Sender(running.source, sample_rate=20e6, format="ci8", timeout_s=TIMEOUT_S) as sender:
            while (counts := samples_of(running.metrics_port))["analyzed"] < 12 * 2**20:
                for _ in range(2):
                    sender.send(block)
                    time.sleep(0.05)
                    sizes.append(worker.memory_info().rss)
        assert counts["shed"]
        assert max(sizes) < 500e6


def test_a_stalled_subscriber_holds_up_nobody_and_sees_what_it_missed(trap, tmp_path):
    """A stream with a long name and frames that hold little, so that the queues soon fill."""
    publish, frames = f"ipc://{tmp_path}/out", 1500
    trap.write_text("stage.work.start = stage.work.finish = lambda job: job.changed(samples=None, frame=None)")
    with (
        PipelineProcess(["--lossless", "--publish", publish]) as running,
        zmq.Context() as context,
        context.socket(zmq.SUB) as stalled,
        subscribed(running.source, publish) as subscriber,
        emitscope.Sender(running.source, stream="s" * 128, sample_rate=RATE) as sender,
    ):
        stalled.rcvhwm = 1
        stalled.subscribe("detections.ss")
        stalled.connect(publish)
        seen, missed = [], []
        while len(seen) < frames or not stalled.poll(0):
            sender.send(noise(10), first_sample=sender.next_sample + 1)
            sender.send(noise(10), first_sample=sender.next_sample + 1)
            seen += [frame["seq"] for frame in frames_until(subscriber, sender.stream, sender.next_sample - 11)]
        assert seen == list(range(len(seen)))
        while not missed or missed[-1] < len(seen):
            if stalled.poll(500):
                missed.append(msgpack.unpackb(stalled.recv_multipart()[1])["seq"])
            else:
                sender.send(noise(10))
        assert max(np.diff(missed)) > 1


def test_a_tiny_frame_from_every_stream_leaves_room_for_a_real_one():
    queue, shed = backlog.Backlog(), []
    for row, length in [*((row, 10) for row in range(1, MAX_STREAMS)), *[(MAX_STREAMS, TILE_SAMPLES)] * 30]:
        shed += queue.put_frames([Job(AccountKey(row, 1, 0), Frame.alone(np.empty(length)).span, 0)], may_shed=True)
    assert shed == []


def test_thousands_of_stream_names_harm_no_other_stream():
    names, samples = 5000, sweep_and_train(2**19)
    with PipelineProcess() as running, subscribed(running.source, running.publish) as subscriber:
        worker, began_s = worker_of(running.process), time.monotonic()
        with sender_to(running.source) as sender, raw_sender(running.source) as push:
            sender.send(noise(100))
            frames_until(subscriber, sender.stream, 100)
            size, before = worker.memory_info().rss, drained(running.metrics_port)["received"] - 100
            for index in range(names):
                push.send_multipart([header(f"name {index}"), bytes(20)])
                if index % 1000 == 999:  # a stream that stayed silent would give up its slot
                    sender.send(noise(100, index))
                    sent = before + 10 * (index + 1) + sender.next_sample
                    until(lambda sent=sent: samples_of(running.metrics_port)["received"] == sent)
            sender.send(samples)
            assert emission_labels(frames_until(subscriber, sender.stream, sender.next_sample)) == ["lfm", "pulse"]
        assert drained(running.metrics_port)["shed"] >= 10 * errors(running) >= 10 * (names - 4 * MAX_STREAMS)
        metrics = read_metrics(running.metrics_port)
        assert metrics["emitscope_streams",] == MAX_STREAMS
        assert metrics["emitscope_stream_samples_total", sender.stream] == sender.next_sample
        assert metrics["emitscope_source_messages_total", f"push:{running.source}"] > names
        assert worker.memory_info().rss - size < 200e6
        assert 0 < running.log().count("the limit is") <= 2 * (time.monotonic() - began_s) + 2
