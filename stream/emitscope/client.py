"""For front-ends that feed a pipeline, and programs that read its results."""

import time
from collections.abc import Iterable, Iterator
from typing import Any, Self

import msgpack
import numpy as np
import zmq

from emitscope import wire
from emitscope.records import Detection
from emitscope.samples import InputError, SampleFormat, Tuning, sample_format
from emitscope.sockets import close_socket, milliseconds, open_socket

SAMPLES_PER_MESSAGE = 2**25
"""A longer array is sent in parts."""
QUEUED_MESSAGES = 16


class _Client:
    _socket: zmq.Socket

    def close(self) -> None:
        close_socket(self._socket)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class Sender(_Client):
    """Pushes one stream's samples to a pipeline. Use it in a ``with`` block, whose end waits for them to leave.

    Args:
        endpoint: The pipeline's ``push:`` source.
        stream: The name under which its results are published.
        sample_rate: In hertz. This and ``center_frequency`` are attributes that may be set between sends.
        center_frequency: In hertz.
        format: The SigMF datatype on the wire. By default ``cf32_le`` or ``rf32_le``, as the samples are.
        timeout_s: How long `send` and `close` wait for a pipeline that takes nothing; None waits for ever.
    """

    def __init__(
        self,
        endpoint: str = wire.INPUT_ENDPOINT,
        *,
        stream: str = "default",
        sample_rate: float,
        center_frequency: float = 0.0,
        format: str | None = None,
        timeout_s: float | None = 30.0,
    ) -> None:
        Tuning.checked(sample_rate, center_frequency)
        self.stream, self.sample_rate, self.center_frequency = wire.stream_name(stream), sample_rate, center_frequency
        self.next_sample = 0
        self._endpoint, self._format = endpoint, sample_format(format) if format else None
        self._timeout_s, wait_ms = timeout_s, milliseconds(timeout_s)
        # Queueing only to a connected pipeline makes a missing one an error, not a silent loss.
        options = {zmq.IMMEDIATE: 1, zmq.SNDHWM: QUEUED_MESSAGES, zmq.SNDTIMEO: wait_ms, zmq.LINGER: wait_ms}
        self._socket = open_socket(zmq.PUSH, endpoint, options, bind=False)

    def send(self, samples: np.ndarray | bytes, *, first_sample: int | None = None, time_ns: int | None = None) -> None:
        """Send any number of samples, which are copied.

        Args:
            samples: Floats, for which ±1 is an integer format's full scale; or bytes or integers already in ``format``,
                I before Q.
            first_sample: Give it to skip ahead, after the receiver has lost samples.
            time_ns: When the first sample was taken, in nanoseconds since 1970 UTC.

        Raises:
            TimeoutError: No pipeline took them in time.
        """
        tuning = Tuning.checked(self.sample_rate, self.center_frequency)
        payload, kind = self._encode(samples)
        kind.require_whole_samples(len(payload))
        size = kind.sample_bytes
        if first_sample is not None:
            self.next_sample = wire.whole_number("first_sample", first_sample)
        time_ns = None if time_ns is None else wire.whole_number("time_ns", time_ns)
        for first in range(0, len(payload), SAMPLES_PER_MESSAGE * size):
            part = payload[first : first + SAMPLES_PER_MESSAGE * size]
            header = wire.pack_header(self.stream, kind.name, tuning, self.next_sample, None if first else time_ns)
            try:
                self._socket.send_multipart([header, part.data])
            except zmq.Again:
                raise TimeoutError(
                    f"no pipeline is taking samples at {self._endpoint}; is `emitscope run` running, and keeping up?"
                ) from None
            self.next_sample += len(part) // size

    def close(self) -> None:
        """Raises `TimeoutError` if samples had still not left when ``timeout_s`` ran out."""
        started_s = time.monotonic()
        super().close()
        if self._timeout_s and time.monotonic() - started_s >= 0.99 * self._timeout_s:
            raise TimeoutError(f"the pipeline at {self._endpoint} did not take the last samples, and they are lost")

    def _encode(self, samples: np.ndarray | bytes) -> tuple[np.ndarray, SampleFormat]:
        if isinstance(samples, bytes | bytearray | memoryview):
            if not self._format:
                raise InputError("to send bytes, give the Sender their format")
            return np.frombuffer(samples, np.uint8), self._format
        array = np.asarray(samples)
        if self._format and array.dtype.kind in "iu":
            if array.dtype.newbyteorder("=") != self._format.component.newbyteorder("="):
                raise InputError(
                    f"{array.dtype} integers are not {self._format.name}; send floats, or change the format"
                )
            return np.ascontiguousarray(array, self._format.component).ravel().view(np.uint8), self._format
        if array.ndim != 1 or array.dtype.kind not in "fc":
            raise InputError(
                f"samples must be a one-dimensional array of floats, not {array.dtype} of shape {array.shape}; "
                "for integers, give the Sender their format"
            )
        chosen = self._format or sample_format("cf32_le" if array.dtype.kind == "c" else "rf32_le")
        return chosen.encode(array).view(np.uint8), chosen


class Subscriber(_Client):
    """Receives what a pipeline publishes. Iterating gives each message, for ever.

    A message is the published map plus its ``kind``, with `Detection` objects under ``detections``.

    Args:
        endpoint: The pipeline's ``--publish`` endpoint.
        stream: Only this stream's messages; by default all streams'.
        kinds: Of ``detections`` and ``status``.
    """

    def __init__(
        self, endpoint: str = wire.OUTPUT_ENDPOINT, *, stream: str | None = None, kinds: Iterable[str] = ("detections",)
    ) -> None:
        self._stream = stream
        self._socket = open_socket(zmq.SUB, endpoint, {}, bind=False)
        for kind in [kinds] if isinstance(kinds, str) else kinds:
            self._socket.subscribe(f"{kind}.{stream or ''}")

    def receive(self, timeout_s: float | None = None) -> dict[str, Any] | None:
        """The next message, or None if there is none in time."""
        deadline = None if timeout_s is None else time.monotonic() + timeout_s
        while self._socket.poll(milliseconds(None if deadline is None else deadline - time.monotonic())):
            topic, body = self._socket.recv_multipart()
            message = {"kind": topic.partition(b".")[0].decode()} | msgpack.unpackb(body)
            if self._stream in (None, message["stream"]):  # a subscription also matches longer names
                if "detections" in message:
                    message["detections"] = [Detection.from_dict(values) for values in message["detections"]]
                return message
        return None

    def __iter__(self) -> Iterator[dict[str, Any]]:
        while message := self.receive():
            yield message
