"""Packet captures. Each DIFI stream is a recording, and becomes another where its rate changes."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from emitscope.samples import sample_format
from emitscope.sources.radios.difi_capture import capture_chunks
from emitscope.sources.recording import Capture, Recording, add_capture, stamped
from emitscope.sources.source import Overrides

DECODED = sample_format("cf32_le")


def open_packets(path: Path, overrides: Overrides) -> Iterator[Recording]:
    streams: dict[str, list[list[Capture]]] = {}
    expected: dict[str, int] = {}
    starts_ns: dict[tuple[str, int], int | None] = {}
    for chunk in capture_chunks(path, overrides):
        runs = streams.setdefault(chunk.stream, [])
        if not runs or runs[-1][0].tuning.sample_rate != chunk.tuning.sample_rate:
            runs.append([])
            starts_ns[chunk.stream, len(runs)] = chunk.time_ns
        lost = chunk.first_sample - expected[chunk.stream] if runs[-1] else 0
        add_capture(runs[-1], lost, len(chunk.samples), chunk.tuning)
        expected[chunk.stream] = chunk.first_sample + len(chunk.samples)
    for stream, runs in streams.items():
        skipped_bytes = 0
        for number, captures in enumerate(runs, 1):
            part = "-".join([f"stream{stream}"] * (len(streams) > 1) + [f"part{number}"] * (len(runs) > 1))
            blocks = partial(_decoded, path, overrides, stream, skipped_bytes)
            recording = Recording(path, path, DECODED, captures, blocks, part=part, seekable=False)
            yield stamped(recording, starts_ns[stream, number])
            skipped_bytes += recording.sample_count * DECODED.sample_bytes


def _decoded(path: Path, overrides: Overrides, stream: str, skipped_bytes: int, first_byte: int) -> Iterator[bytes]:
    skipped_bytes += first_byte
    for chunk in capture_chunks(path, overrides):
        if chunk.stream == stream:
            if skipped_bytes < chunk.samples.nbytes:
                yield chunk.samples.tobytes()[skipped_bytes:]
            skipped_bytes = max(skipped_bytes - chunk.samples.nbytes, 0)
