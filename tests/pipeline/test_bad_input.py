"""Extreme samples, gaps and bad messages, through real sockets."""

import time

import numpy as np
import pytest
import zmq

from emitscope.protocol import wire
from emitscope.sources.push import CUT_OFF_BYTES
from support.commands import TIMEOUT_S
from support.live import (
    NAMES,
    emission_labels,
    errors,
    frames_until,
    header,
    last_status,
    raw_sender,
    sender_to,
    wait_for,
    worker_of,
)
from support.signals import at_frequency, noise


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
