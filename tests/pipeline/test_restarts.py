"""Kills, hangs and signals, on real processes and sockets."""

import signal
import socket
import subprocess
import time
from contextlib import ExitStack

import numpy as np
import psutil
import pytest

import emitscope
from emitscope.analysis.framing import TILE_SAMPLES
from emitscope.pipeline import health
from emitscope.pipeline.ledger import STAGES, Ledger
from emitscope_tools.benchmark.target import PipelineProcess, free_ports
from support.commands import COMMAND, TIMEOUT_S
from support.live import (
    QUIET,
    drained,
    emission_labels,
    frames_until,
    last_status,
    probe,
    restarts,
    sender_to,
    subscribed,
    until,
    wait_for,
    worker_of,
)
from support.signals import noise, sweep_and_train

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
    watch, verdicts = health.Watchdog(ledger, STAGES, health.HANG_S), []
    ledger.stage("infer").heartbeat = 7
    while not any(verdicts):
        ledger.heartbeat += 1
        verdicts.append(watch.tick())
    assert verdicts[-1] == "the infer stage"
    assert 2 < len(verdicts) * health.HEALTH_TICK_S < 3


def test_a_stage_that_computes_without_end_is_a_hang_too():
    ledger = Ledger()
    watch, verdicts = health.Watchdog(ledger, STAGES, health.HANG_S), []
    ledger.stage("infer").heartbeat = 7
    while not any(verdicts):
        ledger.heartbeat += 1
        ledger.stage("infer").cpu_ns += 1
        verdicts.append(watch.tick())
    assert verdicts[-1] == "the infer stage"
    assert 29 < len(verdicts) * health.HEALTH_TICK_S < 31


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
    assert (status["lost"], status["shed"] > 0, status["analyzed"] > TILE_SAMPLES) == (0, True, True)


def test_separate_stages_count_what_a_killed_one_held(trap, tmp_path):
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
        for victim in "ingest", "infer", "publish":
            with subscribed(source, publish) as subscriber, sender_to(source, format="ci8") as sender:
                before = drained(*ports)["shed"]
                trap.write_text("trap.write_text('#')\nwhile trap.exists(): time.sleep(0.05)")
                sender.send(np.tile(QUIET, 8))
                until(lambda: trap.read_text() == "#")
                worker_of(stages[victim]).kill()
                trap.unlink()
                status = last_status(subscriber, sender.stream, 2**23)
                assert drained(*ports)["shed"] - before == status["shed"], victim
                assert status["shed"] or victim == "publish", "which held nothing"


def test_health_follows_the_data(trap):
    with PipelineProcess() as running, sender_to(running.source) as sender:

        def answers():
            return [probe(running.metrics_port, path) for path in ("/health", "/ready")]

        def sending_until(expected):
            until(lambda: sender.send(noise(TILE_SAMPLES)) or time.sleep(0.3) or answers() == expected)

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
