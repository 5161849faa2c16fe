"""The messages that enter and leave a pipeline. docs/wire-format.md describes them."""

import reprlib
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import msgspec

from emitscope.samples import Chunk, InputError, SampleFormat, Tuning, require_finite, sample_format

INPUT_ENDPOINT = "tcp://127.0.0.1:5555"
OUTPUT_ENDPOINT = "tcp://127.0.0.1:5556"
VERSION = 1
KINDS = ("detections", "status", "pulses")
REQUIRED_FIELDS = ("stream", "format", "sample_rate", "center_frequency", "first_sample")
MAX_HEADER_BYTES = 2**16
MAX_MESSAGE_BYTES = 2**27
MAX_MESSAGE_SAMPLES = 2**25
MAX_STREAM_NAME = 128
MAX_SAMPLE_INDEX = 2**62

Buffer = bytes | memoryview
_encode = msgspec.msgpack.Encoder(enc_hook=lambda numpy_value: numpy_value.item()).encode


class MessageError(InputError):
    """``stream`` is empty where the message does not even say whose it is."""

    def __init__(self, text: str, stream: str = "") -> None:
        super().__init__(text)
        self.stream = stream


def stream_name(name: object) -> str:
    if not (isinstance(name, str) and 0 < len(name) <= MAX_STREAM_NAME and name.isprintable()):
        raise MessageError(
            f"stream must be text of 1 to {MAX_STREAM_NAME} printable characters, not {reprlib.repr(name)}"
        )
    return name


def pack_header(stream: str, format_name: str, tuning: Tuning, first_sample: int, time_ns: int | None) -> bytes:
    values = stream, format_name, tuning.sample_rate, tuning.center_frequency, first_sample
    header = dict(zip(REQUIRED_FIELDS, values, strict=True))
    return _encode(header if time_ns is None else header | {"time_ns": time_ns})


def unpack_input(parts: Sequence[Buffer], inspect: Callable[[str, SampleFormat, Buffer], None] | None = None) -> Chunk:
    """``inspect`` is shown the stream's name, the format and the bytes, before they are decoded."""
    started_s = time.perf_counter()
    if len(parts) != 2:
        raise MessageError(f"a message needs 2 parts, a msgpack header and the samples; this one has {len(parts)}")
    header = _unpack_header(parts[0])
    stream = stream_name(header["stream"]) if "stream" in header else ""
    try:
        if missing := [name for name in REQUIRED_FIELDS if name not in header]:
            raise InputError(f"the header lacks {', '.join(missing)}")
        tuning = Tuning.checked(header["sample_rate"], header["center_frequency"])
        first_sample = whole_number("first_sample", header["first_sample"])
        time_ns = None if header.get("time_ns") is None else whole_number("time_ns", header["time_ns"])
        kind = sample_format(header["format"])
        if len(parts[1]) > (limit := most_samples(kind)) * kind.sample_bytes:
            raise InputError(f"a message of {len(parts[1])} bytes is over the limit of {limit} {kind.name} samples")
        kind.require_whole_samples(len(parts[1]))
        if inspect:
            inspect(stream, kind, parts[1])
        samples = kind.view(parts[1])
        if kind.component.kind == "f":
            require_finite(samples, first_sample)
    except InputError as error:
        raise MessageError(str(error), stream) from None
    return Chunk(stream, samples, tuning, first_sample, time_ns, time.perf_counter() - started_s)


def most_samples(kind: SampleFormat) -> int:
    """In one message."""
    return min(MAX_MESSAGE_SAMPLES, MAX_MESSAGE_BYTES // kind.sample_bytes)


def whole_number(name: str, value: Any) -> int:
    if isinstance(value, float) and value.is_integer():  # some languages' msgpack has no other number
        value = int(value)
    if isinstance(value, bool) or not hasattr(value, "__index__") or not 0 <= value <= MAX_SAMPLE_INDEX:
        raise InputError(f"{name} must be a whole number from 0 to 2^62, not {reprlib.repr(value)}")
    return int(value)


def pack_output(kind: str, stream: str, seq: int, body: dict[str, Any]) -> list[bytes]:
    return [f"{kind}.{stream}".encode(), _encode({"version": VERSION, "stream": stream, "seq": seq} | body)]


def _unpack_header(part: Buffer) -> dict[str, Any]:
    if len(part) > MAX_HEADER_BYTES:
        raise MessageError(f"the header has {len(part)} bytes, over the limit of {MAX_HEADER_BYTES}; it comes first")
    try:
        return msgspec.msgpack.decode(part, type=dict)
    except (ValueError, TypeError, OverflowError, RecursionError) as error:
        raise MessageError(f"the header is not a msgpack map ({str(error)[:80]})") from None


def troubles(status: Mapping[str, Any], previous: Mapping[str, Any]) -> list[str]:
    """What has gone wrong between two of a stream's status messages, for a person to read."""
    lost, shed, errors = (status[count] - previous.get(count, 0) for count in ("lost", "shed", "errors"))
    found = [
        errors != 0 and status["error"],
        lost > 0 and f"{lost} samples never arrived, or were a dropout's fill",
        shed > 0 and f"{shed} samples were shed unanalysed; if overloaded, lower the rate or give --lossless",
    ]
    return [f"stream {status['stream']}: {text}" if status["stream"] else text for text in found if text]
