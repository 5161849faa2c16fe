"""Runs a pipeline for a long time among faults, then checks its counts and its memory.

PYTHONPATH=tests python -m scripts.soak

Bad input, overload and a stalled subscriber go on throughout. The stages are killed or frozen only in the first
quarter and at the very end, so that one process lives long enough to show a leak.
"""

import argparse
import json
import signal
import threading
import time
from collections import Counter, defaultdict
from functools import partial
from itertools import count, cycle

import numpy as np
import psutil
import zmq

import emitscope
from emitscope.protocol import wire
from emitscope.samples import sample_format
from emitscope_tools.benchmark.target import PipelineProcess, read_metrics
from support.live import header, probe, samples_of, subscribed, until, worker_of
from support.signals import RATE, noise, sweep_and_train

MESSAGE_SAMPLES = 2**16
FAULT_INTERVAL_S = 5.0
KILLING_FRACTION = 0.25
GREATEST_GROWTH = 0.05
"""Of the median memory, from the first third of the long-lived process's time to its last."""


class Listener(threading.Thread):
    """Keeps its own books from what is published."""

    def __init__(self, subscriber):
        super().__init__(daemon=True)
        self.subscriber, self.done = subscriber, threading.Event()
        self.statuses, self.analyzed, self.missed, self.next_seq = {}, Counter(), Counter(), Counter()
        self.labels = defaultdict(Counter)

    def run(self):
        while not self.done.is_set():
            if not (message := self.subscriber.receive(0.1)):
                continue
            stream = message["stream"]
            if message["kind"] == "status":
                self.statuses[stream] = message
                continue
            self.missed[stream] += message["seq"] - self.next_seq[stream]
            self.next_seq[stream] = message["seq"] + 1
            self.analyzed[stream] += message["stop_sample"] - message["start_sample"]
            self.labels[stream].update(found.label for found in message["detections"])


class Faults:
    def __init__(self, pipeline, steady, quiet, push, stalled):
        self.pipeline, self.steady, self.quiet, self.push = pipeline, steady, quiet, push
        self.stalled = stalled
        self.names, self.burst_sample = count(), 0
        self.recoveries_s = defaultdict(list)
        self.block = sample_format("ci8").encode(noise(2**20) / 8)

    def gap(self):
        self.steady.next_sample += 12_345
        self.quiet.next_sample += 777

    def retune(self):
        self.steady.center_frequency += 1e6
        self.quiet.center_frequency += 1e6

    def junk(self):
        for _ in range(100):
            self.push.send(b"junk")
            self.push.send_multipart([header("bad", 0, "rf32_le"), np.float32([np.nan, np.inf])])

    def repeats(self):
        for _ in range(20):
            self.push.send_multipart([header("stuck"), bytes(2000)])

    def oversize(self):
        self.push.send_multipart([header("bad"), bytes(2 * wire.MAX_MESSAGE_SAMPLES + 2)], copy=False)

    def overload(self):
        for _ in range(32):
            self.push.send_multipart([header("burst", self.burst_sample), self.block])
            self.burst_sample += 2**20

    def new_names(self):
        for _ in range(1000):
            self.push.send_multipart([header(f"name {next(self.names)}"), bytes(20)])

    def kill(self):
        self._signal(signal.SIGKILL)

    def freeze(self):
        self._signal(signal.SIGSTOP)

    def _signal(self, number):
        def replaced():
            children = psutil.Process(self.pipeline.process.pid).children()
            return (
                children and worker not in children and probe(self.pipeline.metrics_port, "/health")[1] != "restarting"
            )

        worker, began_s = worker_of(self.pipeline.process), time.monotonic()
        worker.send_signal(number)
        until(replaced)
        self.recoveries_s[number.name].append(round(time.monotonic() - began_s, 2))


def feed(pipeline, faults, seconds):
    """Returns the faults injected, and the memory of both processes while the worker was left alive."""
    data_faults = cycle(["gap", "junk", "overload", "retune", "repeats", "oversize", "gap", "new_names", "junk", "gap"])
    process_faults = cycle(["kill", "freeze", "kill"])
    busy, empty = (sweep_and_train(2**22) / 8).reshape(-1, MESSAGE_SAMPLES), noise(2**22, 1).reshape(-1, 2**12)
    injected, memory, began_s = Counter(), [], time.monotonic()
    for index in count():
        time.sleep(max(began_s + index * MESSAGE_SAMPLES / RATE - time.monotonic(), 0))
        if (elapsed_s := time.monotonic() - began_s) > seconds:
            break
        faults.stalled.poll(0)  # it never reads, but must subscribe again after a restart
        faults.steady.send(busy[index % len(busy)])
        faults.quiet.send(empty[index % len(empty)])
        turn, step = divmod(index, round(FAULT_INTERVAL_S * RATE / MESSAGE_SAMPLES))
        if step == 1:
            killing = elapsed_s < KILLING_FRACTION * seconds
            if not killing:
                processes = psutil.Process(pipeline.process.pid), worker_of(pipeline.process)
                memory.append([process.memory_info().rss / 1e6 for process in processes])
            for name in [next(data_faults), *([next(process_faults)] if killing and turn % 3 == 2 else [])]:
                getattr(faults, name)()
                injected[name] += 1
    return injected, np.array(memory)


def soak(seconds):
    """The report, whose ``checks`` must all be true."""
    with (
        PipelineProcess() as pipeline,
        subscribed(pipeline.source, pipeline.publish) as subscriber,
        emitscope.Sender(pipeline.source, stream="steady", sample_rate=RATE, format="ci16_le") as steady,
        emitscope.Sender(pipeline.source, stream="quiet", sample_rate=RATE / 16) as quiet,
        zmq.Context() as context,
        context.socket(zmq.PUSH) as push,
        context.socket(zmq.SUB) as stalled,
    ):
        push.linger, stalled.linger, stalled.rcvhwm = 0, 0, 1
        push.connect(pipeline.source)
        stalled.connect(pipeline.publish)
        stalled.subscribe("")
        listener, faults = Listener(subscriber), Faults(pipeline, steady, quiet, push, stalled)
        listener.start()
        injected, memory = feed(pipeline, faults, seconds)
        faults.kill()

        def drained():
            totals = samples_of(pipeline.metrics_port)
            return totals["received"] == totals["analyzed"] + totals["shed"] and totals

        def published(sender):
            status = listener.statuses[sender.stream]
            return status["analyzed"] + status["shed"] + status["lost"] == sender.next_sample and status

        for sender in steady, quiet:  # which shows what the last kill took from the sockets
            sender.send(noise(100) / 8)
        statuses = {sender.stream: until(partial(published, sender)) for sender in (steady, quiet)}
        totals, metrics = until(drained), read_metrics(pipeline.metrics_port)
        listener.done.set()
        listener.join()
        log_lines = pipeline.log().count("\n")
    thirds = np.array([np.median(third, axis=0) for third in np.array_split(memory, 3)])
    restarts = [metrics["emitscope_restarts_total", cause] for cause in ("died", "hung")]
    checks = {
        "statuses balance": all(s["received"] == s["analyzed"] + s["shed"] for s in statuses.values()),
        "metrics agree with statuses": all(
            metrics["emitscope_stream_samples_total", name] == s["received"] for name, s in statuses.items()
        ),
        "analysed frames were published, or seq shows them missing": all(
            (
                listener.analyzed[name] < s["analyzed"]
                if listener.missed[name]
                else listener.analyzed[name] == s["analyzed"]
            )
            for name, s in statuses.items()
        ),
        "only injected faults caused restarts": restarts
        == [len(faults.recoveries_s[n]) for n in ("SIGKILL", "SIGSTOP")],
        "the emitters were found": {"lfm", "pulse"} <= listener.labels["steady"].keys(),
        "memory is flat": bool((thirds[-1] <= thirds[0] * (1 + GREATEST_GROWTH)).all()),
    }
    return {
        "injected": injected,
        "totals": totals,
        "statuses": statuses,
        "missed_messages": {name: listener.missed[name] for name in statuses},
        "labels": {name: listener.labels[name] for name in statuses},
        "seconds_until_replaced": faults.recoveries_s,
        "median_mb_of_supervisor_and_worker_by_thirds": thirds.round(1).tolist(),
        "most_mb": memory.max(axis=0).round(1).tolist(),
        "log_lines": log_lines,
        "checks": checks,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=20.0)
    report = soak(60 * parser.parse_args().minutes)
    print(json.dumps(report, indent=1))
    raise SystemExit(not all(report["checks"].values()))
