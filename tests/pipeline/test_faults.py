"""Kills, hangs, overload and bad input, on real processes and sockets."""

import os
import signal
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager

import msgpack
import numpy as np
import psutil
import pytest
import zmq

import emitscope
from emitscope.analysis.framing import FRAME_SAMPLES
from emitscope.pipeline import backlog, health
from emitscope.pipeline.items import Job, Ticket
from emitscope.pipeline.ledger import MAX_STREAMS, STAGES, Ledger
from emitscope.protocol import wire
from emitscope.samples import sample_format
from emitscope.sources.push import CUT_OFF_BYTES
from emitscope_tools.benchmark.target import PipelineProcess, free_ports, read_metrics
from support.commands import COMMAND, TIMEOUT_S
from support.live import (
    NAMES,
    emission_labels,
    frames_until,
    header,
    last_status,
    probe,
    samples_of,
    subscribed,
    until,
    wait_for,
    worker_of,
)
from support.signals import RATE, at_frequency, noise, sweep_and_train

QUIET = sample_format("ci8").encode(noise(2**20) / 8)
TRAP = """
import os, pathlib, time
if "EMITSCOPE_WORKER" in os.environ:
    from emitscope.pipeline import loop
    from emitscope.pipeline import publish
    trap, worked = pathlib.Path(__file__).with_name("trap"), loop.Stage._worked
    publish.QUEUED_MESSAGES = 50
    def trapped(stage, item, *rest):
        if stage.name == "infer" and isinstance(item, loop.Job) and trap.exists():
            exec(trap.read_text())
        return worked(stage, item, *rest)
    loop.Stage._worked = trapped
"""
HANG = "trap.unlink(); time.sleep(1000)"
HANG_WITH_THE_GIL = "trap.unlink(); import ctypes; ctypes.PyDLL(None).sleep(1000)"
BUSY_FRAME = "trap.unlink(); until_s = time.monotonic() + 4\nwhile time.monotonic() < until_s: pass"
SLOW_COMPILATION = """
import numba
trap.unlink()
numba.extending.overload(os.getppid)(lambda: time.sleep(3.5) or (lambda: 0))
numba.njit(lambda: os.getppid())()
time.sleep(0.5)
"""


@pytest.fixture(scope="module")
def trap_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trap")
    (folder / "sitecustomize.py").write_text(TRAP)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)
        yield folder


@pytest.fixture
def trap(trap_folder):
    """Code written to this file runs in the infer stage, before each frame."""
    yield trap_folder / "trap"
    (trap_folder / "trap").unlink(missing_ok=True)


@pytest.fixture(scope="module")
def pipeline(trap_folder):
    with PipelineProcess() as running:
        yield running


@pytest.fixture
def subscriber(pipeline):
    with subscribed(pipeline.source, pipeline.publish) as opened:
        yield opened


def sender_to(source, **options):
    return emitscope.Sender(source, stream=next(NAMES), sample_rate=RATE, timeout_s=TIMEOUT_S, **options)


@contextmanager
def raw_sender(source):
    with zmq.Context() as context, context.socket(zmq.PUSH) as push:
        push.linger = TIMEOUT_S * 1000
        push.connect(source)
        yield push


def drained(*metrics_ports):
    def balanced():
        counts = samples_of(*metrics_ports)
        return counts["received"] == counts["analyzed"] + counts["shed"] and counts

    return until(balanced)


def restarts(pipeline):
    metrics = read_metrics(pipeline.metrics_port)
    return np.array([metrics["emitscope_restarts_total", cause] for cause in ("died", "hung")])


def errors(pipeline):
    return read_metrics(pipeline.metrics_port)["emitscope_errors_total", "ingest"]


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize(
    ("fault", "died_and_hung"),
    [
        pytest.param("trap.unlink(); os.kill(os.getpid(), 9)", [1, 0], id="killed"),
        pytest.param("trap.unlink(); raise SystemError", [1, 0], id="crashed"),
        pytest.param("trap.unlink(); import signal; os.kill(os.getpid(), signal.SIGSTOP)", [0, 1], id="frozen"),
        pytest.param(HANG, [0, 1], id="one stage hung"),
        pytest.param(HANG_WITH_THE_GIL, [0, 1], id="all hung"),
    ],
)
def test_a_failed_stage_is_replaced_and_its_frames_are_counted(pipeline, subscriber, trap, fault, died_and_hung):
    samples, before, earlier_restarts = sweep_and_train(2**19), drained(pipeline.metrics_port), restarts(pipeline)
    worker, length = worker_of(pipeline.process), len(samples)
    with sender_to(pipeline.source) as sender:
        sender.send(samples)
        first = frames_until(subscriber, sender.stream, length)
        trap.write_text(fault)
        sender.send(samples)
        status = wait_for(subscriber, lambda m: m["stream"] == sender.stream and m.get("shed"))[-1]
        assert (status["received"], status["analyzed"], status["shed"]) == (2 * length, length, length)
        sender.send(samples, first_sample=2 * length + 1000)
        second = frames_until(subscriber, sender.stream, sender.next_sample)
    status = last_status(subscriber, sender.stream, 3 * length)
    expected = {"received": 3 * length, "analyzed": 2 * length, "lost": 1000, "shed": length}
    assert {state: status[state] for state in expected} == expected
    assert {state: count - before[state] for state, count in drained(pipeline.metrics_port).items()} == expected
    assert is_gone(worker)
    assert (restarts(pipeline) - earlier_restarts).tolist() == died_and_hung
    assert [frame["seq"] for frame in first + second] == list(range(len(first + second)))
    assert emission_labels(first + second) == ["lfm", "lfm", "pulse", "pulse"], "no emission id is used twice"


def test_a_hang_is_seen_in_time_to_restart_within_five_seconds():
    ledger = Ledger()
    watch, verdicts = health.Watch(ledger, STAGES, health.HANG_S), []
    ledger.book("infer").pulse = 7
    while not any(verdicts):
        ledger.pulse += 1
        verdicts.append(watch.tick())
    assert verdicts[-1] == "the infer stage"
    assert 2 < len(verdicts) * health.TICK_S < 3


def test_a_stage_that_computes_without_end_is_a_hang_too():
    ledger = Ledger()
    watch, verdicts = health.Watch(ledger, STAGES, health.HANG_S), []
    ledger.book("infer").pulse = 7
    while not any(verdicts):
        ledger.pulse += 1
        ledger.book("infer").cpu_ns += 1
        verdicts.append(watch.tick())
    assert verdicts[-1] == "the infer stage"
    assert 29 < len(verdicts) * health.TICK_S < 31


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_to_both_processes_drains_and_restarts_nothing(number):
    """As from a terminal or a service manager."""
    with PipelineProcess() as running, subscribed(running.source, running.publish) as subscriber:
        with sender_to(running.source, format="ci8") as sender:
            sender.send(QUIET)
        for process in worker_of(running.process), running.process:
            process.send_signal(number)
        status = wait_for(subscriber, lambda m: m["stream"] == sender.stream and m.get("ended"))[-1]
        assert (running.process.wait(TIMEOUT_S), status["analyzed"]) == (0, 2**20)
        assert "restarting" not in running.log()


def test_a_worker_that_cannot_start_is_tried_again(pipeline):
    worker, supervisor = worker_of(pipeline.process), psutil.Process(pipeline.process.pid)
    supervisor.suspend()
    worker.kill()
    until(lambda: is_gone(worker) and worker.num_threads() == 1)
    with socket.create_server(("127.0.0.1", int(pipeline.source.rpartition(":")[2]))):
        supervisor.resume()
        until(lambda: "cannot listen" in pipeline.log())
        assert probe(pipeline.metrics_port, "/health") == probe(pipeline.metrics_port, "/ready") == (503, "restarting")
    subscribed(pipeline.source, pipeline.publish).close()


def test_a_suspended_pipeline_is_not_taken_for_a_hung_one(pipeline, subscriber):
    processes, before = [psutil.Process(pipeline.process.pid), worker_of(pipeline.process)], restarts(pipeline)
    for process in processes:
        process.suspend()
    time.sleep(3)
    for process in processes:
        process.resume()
    subscribed(pipeline.source, pipeline.publish).close()
    assert (restarts(pipeline) == before).all()


@pytest.mark.parametrize("work", [SLOW_COMPILATION, BUSY_FRAME], ids=["compiling a kernel", "a busy frame"])
def test_slow_work_is_not_taken_for_a_hang(pipeline, subscriber, trap, work):
    before = restarts(pipeline)
    trap.write_text(work)
    with sender_to(pipeline.source) as sender:
        sender.send(noise(100))
    assert last_status(subscriber, sender.stream, 100)["analyzed"] == 100
    assert not trap.exists()
    assert (restarts(pipeline) == before).all()


@pytest.mark.parametrize("fault", ["trap.unlink()", HANG_WITH_THE_GIL], ids=["sound", "hung"])
def test_a_killed_supervisor_leaves_no_orphan(trap, fault):
    with PipelineProcess(["--hang-timeout", "1000"]) as running, sender_to(running.source) as sender:
        worker = worker_of(running.process)
        trap.write_text(fault)
        sender.send(noise(100))
        until(lambda: not trap.exists())
        running.process.kill()
        until(lambda: is_gone(worker))


def test_a_file_goes_on_from_where_it_was(trap, tmp_path):
    np.tile(QUIET, 3).tofile(tmp_path / "x.ci8")
    publish = f"tcp://127.0.0.1:{free_ports(1)[0]}"
    options = [
        "--source",
        f"file:{tmp_path}/x.ci8",
        "--format=ci8",
        "--rate=2M",
        "--publish",
        publish,
        "--metrics-port=0",
    ]
    trap.write_text("if item.span.first_sample: trap.unlink(); os.kill(os.getpid(), 9)")
    with (
        emitscope.Subscriber(publish, kinds="status") as subscriber,
        subprocess.Popen([*COMMAND, "run", *options]) as run,
    ):
        status = wait_for(subscriber, lambda message: message["ended"])[-1]
    assert run.returncode == 0
    assert status["received"] == 3 * 2**20 == status["analyzed"] + status["shed"]
    assert (status["lost"], status["shed"] > 0, status["analyzed"] > FRAME_SAMPLES) == (0, True, True)


@pytest.mark.parametrize("victim", ["ingest", "infer", "publish"])
def test_separate_stages_count_what_a_killed_one_held(trap, tmp_path, victim):
    source, publish = (f"tcp://127.0.0.1:{port}" for port in free_ports(2))
    links = [f"--{name}-at=ipc://{tmp_path}/{name}" for name in STAGES[1:]]
    options = ["--source", f"push:{source}", "--publish", publish, "--metrics-port", "0", "--hang-timeout", "1000"]
    with ExitStack() as stack:
        stages = {}
        for name in STAGES:
            command = [*COMMAND, "stage", name, *options, *links]
            stages[name] = stack.enter_context(subprocess.Popen(command, stderr=subprocess.PIPE, text=True))
            stack.callback(stages[name].kill)
        ready = [next(line for line in stage.stderr if "metrics at" in line) for stage in stages.values()]
        ports = [int(line.rpartition(":")[2].partition("/")[0]) for line in ready]
        subscriber = stack.enter_context(subscribed(source, publish))
        sender = stack.enter_context(sender_to(source, format="ci8"))
        drained(*ports)
        trap.write_text("trap.write_text('#')\nwhile trap.exists(): time.sleep(0.05)")
        sender.send(np.tile(QUIET, 8))
        until(lambda: trap.read_text() == "#")
        worker_of(stages[victim]).kill()
        trap.unlink()
        status = last_status(subscriber, sender.stream, 2**23)
        assert drained(*ports)["shed"] == status["shed"]
        assert status["shed"] or victim == "publish", "which held nothing"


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


def test_health_follows_the_data(trap):
    with PipelineProcess() as running, sender_to(running.source) as sender:

        def answers():
            return [probe(running.metrics_port, path) for path in ("/health", "/ready")]

        def sending_until(expected):
            until(lambda: sender.send(noise(FRAME_SAMPLES)) or time.sleep(0.3) or answers() == expected)

        assert answers() == [(200, "idle"), (503, "idle")]
        assert probe(running.metrics_port, "/helth")[0] == 404
        trap.write_text("stage.work.finish = lambda job: 1 / 0")
        sending_until([(503, "stalled")] * 2)
        trap.write_text("vars(stage.work).pop('finish', None)")
        sending_until([(200, "flowing")] * 2)
        until(lambda: answers() == [(200, "idle"), (503, "idle")])
        counts = drained(running.metrics_port)
        assert counts["shed"] > 0 < counts["analyzed"]
        assert not restarts(running).any()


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
                light.send(QUIET[: 2 * FRAME_SAMPLES])
            time.sleep(0.06)  # so that one message, by which the streams can differ, is a small share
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


@pytest.mark.parametrize(
    ("format_name", "samples", "expected"),
    [
        ("cf32_le", np.zeros(2**18, complex), []),
        ("ri16_le", np.zeros(2**18), []),
        ("cu8", np.zeros(2**18, complex), []),
        ("ci16_le", np.full(2**18, 1 - 1j), []),
        ("ri8", np.full(2**18, -1.0), []),
        ("ci8", noise(2**18) * 100, []),
        ("cf32_le", (noise(2**18) + at_frequency(0.2, 2**18)) * 6e37, ["cw"]),
        ("cf32_le", (noise(2**18) + at_frequency(0.2, 2**18)) * 1e-36, ["cw"]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_zeros_and_full_scale_get_the_right_answer(pipeline, subscriber, format_name, samples, expected):
    with sender_to(pipeline.source, format=format_name) as sender:
        sender.send(samples)
    assert emission_labels(frames_until(subscriber, sender.stream, len(samples))) == expected
    assert last_status(subscriber, sender.stream, len(samples))["errors"] == 0


def test_nothing_is_invented_at_gaps_retunes_and_repeats(pipeline, subscriber):
    with sender_to(pipeline.source) as sender:
        for index in range(12):
            sender.center_frequency = 1e6 * (index // 3)
            jump = (0, 5000, -3000)[index % 3]
            sender.send(noise(60_000, index) * 10 ** (index // 3) + index // 3, first_sample=sender.next_sample + jump)
    messages = wait_for(subscriber, lambda m: m["stream"] == sender.stream and m.get("analyzed") == 720_000)
    assert emission_labels(m for m in messages if m["stream"] == sender.stream and "detections" in m) == []
    assert (messages[-1]["lost"], messages[-1]["errors"]) == (20_000, 4)


def test_nothing_is_invented_at_dropouts_filled_with_zeros(pipeline, subscriber):
    samples = noise(600_000) + 4
    for start in range(30_000, len(samples), 70_000):
        samples[start : start + 20_000] = 0
    with sender_to(pipeline.source) as sender:
        sender.send(samples)
    frames, live = frames_until(subscriber, sender.stream, 590_000), np.count_nonzero(samples)
    assert emission_labels(frames) == []
    analyzed = np.concatenate([np.arange(frame["start_sample"], frame["stop_sample"]) for frame in frames])
    assert np.array_equal(analyzed, np.flatnonzero(samples))
    status = last_status(subscriber, sender.stream, live)
    assert (status["analyzed"], status["lost"]) == (live, len(samples) - live)


def test_a_flood_of_bad_messages_is_counted_and_barely_logged(pipeline, subscriber):
    stream, before, logged, began_s = next(NAMES), errors(pipeline), len(pipeline.log()), time.monotonic()
    with raw_sender(pipeline.source) as push:
        push.send_multipart([header(stream, 0, "rf32_le"), np.float32([0])])
        for index in range(1, 2001):
            push.send_multipart([header(stream, index, "rf32_le"), np.float32([(np.nan, np.inf)[index % 2]])])
        push.send_multipart([header(stream, 2001, "rf32_le"), np.float32([0])])
    status = last_status(subscriber, stream, 2)
    assert status["errors"] == status["lost"] == errors(pipeline) - before == 2000
    assert 0 < pipeline.log()[logged:].count("NaN") <= 2 * (time.monotonic() - began_s) + 2


def test_oversize_messages_are_refused_and_never_decoded(pipeline, subscriber):
    stream, worker, before = next(NAMES), worker_of(pipeline.process), errors(pipeline)
    with raw_sender(pipeline.source) as push:
        push.send_multipart([header(stream), bytes(20)])
        push.send_multipart([header(stream, 10), bytes(2 * wire.MAX_MESSAGE_SAMPLES + 2)], copy=False)
        assert "over the limit" in wait_for(subscriber, lambda m: m["stream"] == stream and m.get("error"))[-1]["error"]
        size = worker.memory_info().rss
        with push.get_monitor_socket(zmq.EVENT_DISCONNECTED) as events:
            push.send_multipart([header(stream, 10), bytes(CUT_OFF_BYTES + 2)], copy=False)
            assert events.poll(TIMEOUT_S * 1000)
            push.disable_monitor()
        push.send_multipart([header(stream, 10 + 2**28), bytes(20)])
        assert last_status(subscriber, stream, 20)["lost"] == 2**28
    assert worker.memory_info().rss - size < CUT_OFF_BYTES / 4
    assert errors(pipeline) - before == 1


def test_a_tiny_frame_from_every_stream_leaves_room_for_a_real_one():
    queue, shed = backlog.Backlog(), []
    for row, length in [*((row, 10) for row in range(1, MAX_STREAMS)), *[(MAX_STREAMS, FRAME_SAMPLES)] * 30]:
        shed += queue.put_frames([Job(Ticket(row, 1, 0), None, 0, range(length))], may_shed=True)
    assert shed == []


def test_thousands_of_stream_names_harm_no_other_stream():
    names, samples = 5000, sweep_and_train(2**19)
    with PipelineProcess() as running, subscribed(running.source, running.publish) as subscriber:
        worker, began_s = worker_of(running.process), time.monotonic()
        with sender_to(running.source) as sender, raw_sender(running.source) as push:
            sender.send(samples[:100])
            frames_until(subscriber, sender.stream, 100)
            size, before = worker.memory_info().rss, drained(running.metrics_port)["received"]
            for index in range(names):
                push.send_multipart([header(f"name {index}"), bytes(20)])
            until(lambda: samples_of(running.metrics_port)["received"] == before + 10 * names)
            sender.send(samples[100:])
            assert emission_labels(frames_until(subscriber, sender.stream, len(samples))) == ["lfm", "pulse"]
        assert drained(running.metrics_port)["shed"] >= 10 * errors(running) >= 10 * (names - 4 * MAX_STREAMS)
        metrics = read_metrics(running.metrics_port)
        assert metrics["emitscope_streams",] == MAX_STREAMS
        assert metrics["emitscope_stream_samples_total", sender.stream] == len(samples)
        assert metrics["emitscope_source_messages_total", f"push:{running.source}"] > names
        assert worker.memory_info().rss - size < 200e6
        assert 0 < running.log().count("the limit is") <= 2 * (time.monotonic() - began_s) + 2
