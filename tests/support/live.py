"""Ways to drive and to question a running pipeline."""

import http.client
import json
import time
from contextlib import closing, contextmanager
from itertools import count

import msgpack
import numpy as np
import psutil
import zmq

import emitscope
from emitscope.samples import sample_format
from emitscope_tools.benchmark.target import read_metrics
from support.commands import TIMEOUT_S
from support.signals import RATE, noise

NAMES = (f"stream-{number}" for number in count())
QUIET = sample_format("ci8").encode(noise(2**20) / 8)


def subscribed(source, publish, kinds=("detections", "status"), **keys):
    """A subscriber that has been seen to receive."""
    subscriber = emitscope.Subscriber(publish, kinds=kinds, **keys)
    with emitscope.Sender(source, stream=next(NAMES), sample_rate=RATE, timeout_s=TIMEOUT_S, **keys) as sender:
        for _ in range(TIMEOUT_S):
            sender.send(noise(100))
            if subscriber.receive(1.0):
                return subscriber
    raise TimeoutError


def wait_for(subscriber, wanted):
    """Every message up to the first that is wanted."""
    messages = []
    while not messages or not wanted(messages[-1]):
        messages.append(subscriber.receive(TIMEOUT_S))
        assert messages[-1], "the pipeline fell silent"
    return messages


def frames_until(subscriber, stream, stop_sample):
    messages = wait_for(subscriber, lambda m: m["stream"] == stream and m.get("stop_sample") == stop_sample)
    return [message for message in messages if message["stream"] == stream and message["kind"] == "detections"]


def emission_labels(frames):
    return sorted({found.emission_id: found.label for frame in frames for found in frame["detections"]}.values())


def last_status(subscriber, stream, received):
    """The one in which all that was received has been analysed or shed."""
    return wait_for(
        subscriber, lambda m: m["stream"] == stream and m.get("received") == received == m["analyzed"] + m["shed"]
    )[-1]


def until(condition):
    deadline = time.monotonic() + TIMEOUT_S
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return result


def worker_of(process):
    (worker,) = psutil.Process(process.pid).children()
    return worker


def samples_of(*metrics_ports):
    readings = [read_metrics(port) for port in metrics_ports]
    states = "received", "analyzed", "lost", "shed"
    return {state: sum(metrics["emitscope_samples_total", state] for metrics in readings) for state in states}


def probe(metrics_port, path):
    with closing(http.client.HTTPConnection("127.0.0.1", metrics_port, timeout=TIMEOUT_S)) as connection:
        connection.request("GET", path)
        response = connection.getresponse()
        return response.status, None if response.status == 404 else json.load(response)["state"]


def header(stream, first_sample=0, format="ci8"):
    values = {"format": format, "sample_rate": RATE, "center_frequency": 0, "first_sample": first_sample}
    return msgpack.packb({"stream": stream} | values)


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
