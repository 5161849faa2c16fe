import json
import logging
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from pathlib import Path

from emitscope.analysis.analyzer import Analyzer
from emitscope.analysis.framing import FRAME_SAMPLES
from emitscope.analysis.offline import emissions
from emitscope.samples import Chunk, InputError
from emitscope.sources.files import open_recording
from emitscope.sources.recording import Recording
from emitscope_engines.device import choose_device
from emitscope_tools.cli import table
from emitscope_tools.cli.options import add_engine_options, add_sample_options, overrides
from emitscope_tools.cli.progress import progress_bar

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE", help="SigMF recordings, or raw samples")
    add_sample_options(parser)
    parser.add_argument("--json", action="store_true", help="print one detection a line, as JSON")
    add_engine_options(parser)


def main(options: Namespace) -> int:
    """One bad file is reported, the rest are scanned, and the exit status is 1."""
    analyzer = Analyzer(choose_device(options.device), options.model)
    status = 0
    for path in options.files:
        try:
            recording = open_recording(path, overrides(options))
            if not recording.sample_count:
                raise InputError("holds no samples")
            for channel in range(recording.channels):
                _scan(analyzer, path, recording, channel, options.json)
        except BrokenPipeError:
            raise
        except (InputError, OSError) as error:
            log.error("error: %s: %s", path, getattr(error, "strerror", None) or error)
            status = 1
    return status


def _scan(analyzer: Analyzer, path: Path, recording: Recording, channel: int, as_json: bool) -> None:
    rate = recording.captures[0].tuning.sample_rate
    origin = {"file": str(path)} | ({"channel": channel} if recording.channels > 1 else {})
    if not as_json:
        name = repr(str(path))[1:-1] + (f", channel {channel}" if recording.channels > 1 else "")
        duration = table.with_prefix(recording.sample_count / rate, "s")
        print(f"{name}: {duration} of {recording.format.name} at {table.with_prefix(rate, 'S/s', 7)}")
    found = 0
    with progress_bar(path.name, recording.sample_count) as advance:
        for found, detection in enumerate(emissions(analyzer, _counted(recording, channel, advance)), 1):
            if found == 1 and not as_json:
                print(table.HEADER)
            print(json.dumps(detection.to_dict() | origin) if as_json else table.row(detection, rate), flush=True)
    if not as_json:
        print(f"{found} emission{'' if found == 1 else 's'}")


def _counted(recording: Recording, channel: int, advance: Callable[[int], None]) -> Iterator[Chunk]:
    for chunk in recording.chunks(FRAME_SAMPLES, channel):
        yield chunk
        advance(len(chunk.samples))
