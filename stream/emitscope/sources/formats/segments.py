"""Files that describe their samples a segment at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby

from emitscope.samples import InputError, SampleFormat, Tuning
from emitscope.sources.recording import Capture, Dataset, Recording, add_capture, is_utc, read_extents


@dataclass(frozen=True)
class Segment:
    offset: int
    """Of its first byte in the dataset."""
    count: int
    tuning: Tuning
    lost: int
    """Samples missing before it. The first segment's is its index."""
    time_ns: int | None = None
    """Of its first sample, if the file states it."""


def runs_of_one_rate(segments: Sequence[Segment]) -> list[range]:
    """Of segments' numbers. Every run holds samples, and an empty segment stays with those before it."""
    held = (number for number, segment in enumerate(segments) if segment.count)
    starts = [next(run) for _, run in groupby(held, lambda number: segments[number].tuning.sample_rate)]
    if not starts:
        raise InputError("holds no samples")
    return list(map(range, [0, *starts[1:]], [*starts[1:], len(segments)]))


def recordings_by_rate(
    dataset: Dataset, kind: SampleFormat, channels: int, segments: Sequence[Segment]
) -> Iterator[Recording]:
    """One for each of `runs_of_one_rate`. Each after the first counts its samples from 0."""
    runs = runs_of_one_rate(segments)
    for number, run in enumerate(runs, 1):
        captures: list[Capture] = []
        timestamps: list[tuple[int, int]] = []
        extents, lost = [], -segments[run.start].lost * (number > 1)
        for segment in segments[run.start : run.stop]:
            lost += segment.lost
            if segment.count:
                add_capture(captures, lost, segment.count, segment.tuning)
                extents.append((dataset.offset + segment.offset, segment.count * kind.sample_bytes * channels))
                lost, time_ns = 0, segment.time_ns or 0
                # Some writers repeat the recording's start in every segment.
                if is_utc(time_ns) and not (timestamps and timestamps[-1][1] == time_ns):
                    timestamps.append((captures[-1].position + captures[-1].count - segment.count, time_ns))
        blocks, part = partial(read_extents, dataset.open, extents), f"part{number}" * (len(runs) > 1)
        yield Recording(
            dataset.path, dataset.path, kind, captures, blocks, channels, part, dataset.plain, timestamps=timestamps
        )
