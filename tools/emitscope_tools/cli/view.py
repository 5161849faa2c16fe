import logging
import sys
import tempfile
import threading
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from emitscope.dashboard.recordings import RecordingView
from emitscope.monitor.calibration import Calibration
from emitscope.pipeline.ledger import MAX_STREAMS
from emitscope.pipeline.supervisor import Supervisor
from emitscope.protocol.access import Access
from emitscope.protocol.client import Sender
from emitscope.samples import InputError
from emitscope.sources.recording import ENDLESS, Recording, read_extents
from emitscope.text import printable
from emitscope_tools.cli import dashboard
from emitscope_tools.cli.options import (
    add_engine_options,
    add_sample_options,
    add_site_options,
    model_arguments,
    overrides,
)
from emitscope_tools.scanning.site import read_site
from emitscope_tools.scanning.targets import find_targets, unused

LOCAL_PIPELINE = "local"
CHUNK_SAMPLES = 2**18
LONGEST_NAME = 100

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE", help="recordings, or folders of them")
    add_sample_options(parser)
    add_site_options(parser)
    parser.add_argument(
        "--analysis",
        action=BooleanOptionalAction,
        default=True,
        help="find the emitters meanwhile, as is the default; without it, the boxes are the file's annotations",
    )
    dashboard.add_listening_options(parser)
    dashboard.open_on_a_desktop(parser)
    add_engine_options(parser)


def main(options: Namespace) -> int:
    site = read_site(options.config, options.stream, options.services, options.band_plan)
    with tempfile.TemporaryDirectory(prefix="emitscope-") as temporary:
        folder = Path(temporary)
        recordings = _opened(options, folder, site.calibration)
        named = {(LOCAL_PIPELINE, name): recording for name, recording in recordings.items()}
        if not options.analysis:
            stop = dashboard.stop_event()
            with dashboard.serving(options, [], recordings=named):
                dashboard.wait_for(stop)
            return 0
        # The recordings go through an ordinary pipeline, as fast as it takes them.
        source, publish, history = f"ipc://{folder}/samples", f"ipc://{folder}/results", folder / "history.sqlite"
        command = [sys.executable, "-P", "-m", "emitscope_tools", "run", "--lossless", f"--source=push:{source}"]
        (config := folder / "site.toml").write_text(site.toml(), "utf-8")
        command += [f"--publish={publish}", f"--history={history}", f"--config={config}", f"--device={options.device}"]
        with (
            Supervisor([*command, *model_arguments(options)]) as supervisor,
            dashboard.serving(options, [(LOCAL_PIPELINE, publish, Access(), history, True)], recordings=named),
        ):
            if (status := supervisor.start()) is not None:
                return status
            threading.Thread(target=_send, args=[source, recordings], name="recordings", daemon=True).start()
            return supervisor.watch()


def _opened(options: Namespace, folder: Path, calibration: Calibration | None) -> dict[str, RecordingView]:
    """Each channel, by a name of its own. A file that cannot be read is reported, and the rest are shown."""
    recordings: dict[str, RecordingView] = {}
    taken: Counter[str] = Counter()
    for target in find_targets(options.files, overrides(options), _report):
        if target.recording.sample_count == ENDLESS:
            raise InputError(f"{target.path} is a pipe, in which there is no going back; save it to a file first")
        if len(recordings) + (channels := target.recording.channels) > MAX_STREAMS:
            raise InputError(f"the limit is {MAX_STREAMS} recordings and channels at once")
        recording = _seekable(target.recording, folder / f"{len(recordings)}.samples")
        for channel in range(channels):
            name = "".join(filter(str.isprintable, str(target.output_name))) + f" channel {channel}" * (channels > 1)
            view = RecordingView(recording.only_channel(channel), options.analysis, calibration)
            recordings[str(unused(Path(name[-LONGEST_NAME:] or "file"), taken))] = view
    if not recordings:
        raise InputError("there is nothing to show")
    return recordings


def _report(path: object, error: Exception) -> None:
    log.error("error: %s: %s", printable(str(path)), getattr(error, "strerror", None) or error)


def _seekable(recording: Recording, copy: Path) -> Recording:
    if recording.seekable:
        return recording
    log.info("unpacking %s into %s", recording.name, copy.parent)
    with copy.open("wb") as file:
        file.writelines(recording.blocks(0))
    extents = [(0, copy.stat().st_size)]
    return replace(recording, blocks=partial(read_extents, lambda: copy.open("rb"), extents), seekable=True)


def _send(endpoint: str, recordings: Mapping[str, RecordingView]) -> None:
    for name, view in recordings.items():
        recording = view.recording
        stored = recording.format.name if recording.format.in_sigmf else None
        rate = recording.sample_rate
        try:
            with Sender(endpoint, stream=name, sample_rate=rate, format=stored, timeout_s=None) as sender:
                for capture, position, payload in recording.rows(CHUNK_SAMPLES):
                    first, sender.center_frequency = (
                        capture.first_sample + position - capture.position,
                        capture.tuning.center_frequency,
                    )
                    samples = bytes(payload) if stored else recording.format.decode(payload)
                    sender.send(samples, first_sample=first, time_ns=round(view.time_s(first) * 1e9))
        except (InputError, OSError) as error:
            _report(recording.name, error)
