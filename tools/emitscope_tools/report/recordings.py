"""Makes the history that a report of recordings is drawn from."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from emitscope.analysis.analyzer import Analyzer
from emitscope.analysis.framing import TILE_SAMPLES
from emitscope.analysis.offline import overflow_text
from emitscope.monitor.config import Config
from emitscope.monitor.replay import replay
from emitscope.samples import Chunk, InputError
from emitscope.sources.recording import ENDLESS, Recording
from emitscope.sources.retunes import Retunes
from emitscope_tools.scanning.targets import Target

TRACES = 600
"""Over all the recordings: two for each row of the waterfall."""
PIPE_INTEGRATION_S = 1.0
OVERLAP_S = 1.0
"""Many files state their start only to the second."""
SEVERAL = "recordings"
"""The stream that several recordings make."""


@dataclass(frozen=True)
class Placed:
    """One channel of a recording, in the report's time."""

    title: str
    recording: Recording
    channel: int
    stream: str
    start_s: float
    length_s: float
    is_dated: bool

    def chunks(self) -> Iterator[Chunk]:
        recording, retunes = self.recording, Retunes()
        for chunk in recording.chunks(TILE_SAMPLES, self.channel, timed=self.is_dated):
            counted_s = self.start_s + (chunk.first_sample - recording.offset) / recording.sample_rate
            time_ns = round(counted_s * 1e9) if chunk.time_ns is None else chunk.time_ns
            yield retunes.marked(replace(chunk, stream=self.stream, time_ns=time_ns))


def placed(targets: Sequence[Target]) -> list[Placed]:
    """At their own times if all state them, and otherwise end to end. Those made at once are separate streams."""
    is_dated = all(target.recording.start_time for target in targets)
    if is_dated:
        targets = sorted(targets, key=lambda target: _start_s(target.recording))
    found, stops_s, elapsed_s = [], dict[str, float](), 0.0
    for target in targets:
        recording = target.recording
        last = recording.captures[-1]
        length_s = (last.first_sample + last.count - recording.offset) / recording.sample_rate
        start_s, elapsed_s = _start_s(recording) if is_dated else elapsed_s, elapsed_s + length_s
        for channel in range(recording.channels):
            stream = SEVERAL + f", channel {channel}" * (recording.channels > 1)
            title = replace(target, path=Path(target.path.name)).title(
                channel
            )  # the folder is not the reader's concern
            if target.alone or start_s < stops_s.get(stream, 0) - OVERLAP_S:
                stream = title
            stops_s[stream] = start_s + length_s
            found.append(Placed(title, recording, channel, stream, start_s, length_s, is_dated))
    return found


def write_history(
    analyzer: Analyzer, recordings: Sequence[Placed], path: Path, config: Config, progress: Callable[[int], None]
) -> list[str]:
    """Returns what was wrong with the samples, for the report to say."""
    is_pipe = any(each.recording.sample_count == ENDLESS for each in recordings)
    integration_s = PIPE_INTEGRATION_S if is_pipe else sum(each.length_s for each in recordings) / TRACES
    faults = replay(analyzer, map(_naming_its_faults, recordings), path, config, max(integration_s, 1e-6), progress)
    if faults.unreadable:
        raise InputError(faults.unreadable)
    notes = [f"{faults.nans} samples were NaN or infinite, and count as lost"] if faults.nans else []
    return notes + ([overflow_text(faults.overflow)] if faults.overflow else [])


def _naming_its_faults(recording: Placed) -> Iterator[Chunk]:
    try:
        yield from recording.chunks()
    except (InputError, OSError) as error:
        raise InputError(f"{recording.title}: {getattr(error, 'strerror', None) or error}") from None


def _start_s(recording: Recording) -> float:
    return (recording.time_ns(recording.offset) or 0) / 1e9
