"""For front-ends that feed a pipeline, and programs that read its results."""

import logging
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any, Self

import msgspec
import numpy as np
import zmq
from zmq.utils.monitor import recv_monitor_message

from emitscope.protocol import wire
from emitscope.protocol.access import Access, KeyFile
from emitscope.protocol.sockets import attach, close_socket, milliseconds, new_socket
from emitscope.records import Detection
from emitscope.samples import InputError, SampleFormat, Tuning, sample_format

SEND_QUEUE = 16
_REFUSED = zmq.EVENT_HANDSHAKE_FAILED_AUTH | zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL
"""ZeroMQ does not try again after these."""
_KEYS_HINT = "either both ends have keys or neither has, the server key is the pipeline's, and its --allow lists ours"

log = logging.getLogger(__name__)


class _Client:
    def __init__(self, kind: int, endpoint: str, options: Mapping[zmq.SocketOption, int], access: Access) -> None:
        self._endpoint, self._socket = endpoint, new_socket(kind, endpoint, options)
        self._refused = self._warned = False
        # Watched from before it connects, and with no bound, since a full queue of events would stop the socket.
        self._socket.monitor(f"inproc://handshakes-{id(self)}", _REFUSED | zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL)
        self._handshakes = self._socket.context.socket(zmq.PAIR)
        self._handshakes.rcvhwm = 0
        self._handshakes.connect(f"inproc://handshakes-{id(self)}")
        try:
            attach(self._socket, endpoint, bind=False, access=access)
        except InputError:
            _Client.close(self)
            raise

    def close(self) -> None:
        if not self._socket.closed:
            self._socket.disable_monitor()
            self._handshakes.close(0)
            close_socket(self._socket)

    def _wait(self, event: int, deadline: float | None) -> bool:
        """Until the socket can send or receive; False if not in time."""
        while not self._refused:
            left_ms = milliseconds(None if deadline is None else deadline - time.monotonic())
            ready = dict(zmq.zmq_poll([(self._socket, event), (self._handshakes, zmq.POLLIN)], left_ms))
            if self._handshakes not in ready or self._socket in ready:
                return bool(ready)
            self._refused = bool(recv_monitor_message(self._handshakes)["event"] & _REFUSED)
            if not (self._refused or self._warned):  # a pipeline that is restarting can look the same
                log.warning("%s hung up on us; trying again. Check that %s", self._endpoint, _KEYS_HINT)
                self._warned = True
        raise PermissionError(f"{self._endpoint} refused us; check that {_KEYS_HINT}")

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
        key: This end's ``.key_secret`` file from ``emitscope keygen``, for a pipeline that has keys.
        server_key: That pipeline's ``.key`` file.
        insecure: Connect to another host without keys, and without a warning.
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
        key: KeyFile | None = None,
        server_key: KeyFile | None = None,
        insecure: bool = False,
    ) -> None:
        Tuning.checked(sample_rate, center_frequency)
        self.stream, self.sample_rate, self.center_frequency = wire.stream_name(stream), sample_rate, center_frequency
        self.next_sample = 0
        self._format, self._timeout_s = sample_format(format) if format else None, timeout_s
        # Queueing only to a connected pipeline makes a missing one an error, not a silent loss.
        options = {zmq.IMMEDIATE: 1, zmq.SNDHWM: SEND_QUEUE, zmq.LINGER: milliseconds(timeout_s)}
        super().__init__(zmq.PUSH, endpoint, options, Access.load(key, server_key, insecure=insecure))

    def send(self, samples: np.ndarray | bytes, *, first_sample: int | None = None, time_ns: int | None = None) -> None:
        """Send any number of samples, which are copied.

        Args:
            samples: Floats, for which ±1 is an integer format's full scale; or bytes or integers already in ``format``,
                I before Q.
            first_sample: Give it to skip ahead, after the receiver has lost samples.
            time_ns: When the first sample was taken, in nanoseconds since 1970 UTC.

        Raises:
            TimeoutError: No pipeline took them in time.
            PermissionError: The pipeline does not accept this end's key.
        """
        tuning = Tuning.checked(self.sample_rate, self.center_frequency)
        payload, kind = self._encode(samples)
        kind.require_whole_samples(len(payload))
        size, most = kind.sample_bytes, wire.most_samples(kind)
        if first_sample is not None:
            self.next_sample = wire.whole_number("first_sample", first_sample)
        time_ns = None if time_ns is None else wire.whole_number("time_ns", time_ns)
        for first in range(0, len(payload), most * size):
            part = payload[first : first + most * size]
            header = wire.pack_header(self.stream, kind.name, tuning, self.next_sample, None if first else time_ns)
            self._push([header, part.data])
            self.next_sample += len(part) // size

    def close(self) -> None:
        """Raises `TimeoutError` if samples had still not left when ``timeout_s`` ran out."""
        started_s = time.monotonic()
        super().close()
        if self._timeout_s and time.monotonic() - started_s >= 0.99 * self._timeout_s:
            raise TimeoutError(f"the pipeline at {self._endpoint} did not take the last samples, and they are lost")

    def _push(self, parts: list[wire.Buffer]) -> None:
        deadline = _deadline(self._timeout_s)
        while True:
            with suppress(zmq.Again):
                self._socket.send_multipart(parts, zmq.DONTWAIT)
                return
            if not self._wait(zmq.POLLOUT, deadline):
                raise TimeoutError(
                    f"no pipeline is taking samples at {self._endpoint}; is `emitscope run` running, and keeping up?"
                )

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
        kinds: Of ``detections``, ``emitters``, ``pulses``, ``status`` and ``waterfall``.
        key, server_key, insecure: As for `Sender`.
    """

    def __init__(
        self,
        endpoint: str = wire.OUTPUT_ENDPOINT,
        *,
        stream: str | None = None,
        kinds: Iterable[str] = ("detections",),
        key: KeyFile | None = None,
        server_key: KeyFile | None = None,
        insecure: bool = False,
    ) -> None:
        self._stream = stream
        super().__init__(zmq.SUB, endpoint, {}, Access.load(key, server_key, insecure=insecure))
        for kind in [kinds] if isinstance(kinds, str) else kinds:
            self._socket.subscribe(f"{kind}.{stream or ''}")

    def receive(self, timeout_s: float | None = None) -> dict[str, Any] | None:
        """The next message, or None if there is none in time. Raises `PermissionError` if the key is refused."""
        deadline = _deadline(timeout_s)
        while self._wait(zmq.POLLIN, deadline):
            topic, body = self._socket.recv_multipart()
            message = {"kind": topic.partition(b".")[0].decode()} | msgspec.msgpack.decode(body)
            if self._stream in (None, message["stream"]):  # a subscription also matches longer names
                if "detections" in message:
                    message["detections"] = [Detection.from_dict(values) for values in message["detections"]]
                return message
        return None

    def __iter__(self) -> Iterator[dict[str, Any]]:
        while message := self.receive():
            yield message


def _deadline(timeout_s: float | None) -> float | None:
    return None if timeout_s is None else time.monotonic() + timeout_s
