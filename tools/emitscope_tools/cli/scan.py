import logging
import os
import signal
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from operator import methodcaller
from pathlib import Path
from types import FrameType

from emitscope.analysis.analyzer import Analyzer
from emitscope.analysis.framing import FRAME_SAMPLES
from emitscope.analysis.offline import Analyzed, Faults, frames, overflow_text
from emitscope.export.outputs import output, require_replaceable
from emitscope.monitor.history.corrected import learned_labels
from emitscope.records import Detection
from emitscope.samples import Chunk, InputError
from emitscope.sigmf.annotating import Found, annotating
from emitscope.sources.recording import ENDLESS, Recording
from emitscope_engines.device import choose_device
from emitscope_engines.replacing import WriteError
from emitscope_tools.cli.options import add_engine_options, add_force_option, add_sample_options, overrides
from emitscope_tools.cli.progress import progress_bar
from emitscope_tools.scanning import local
from emitscope_tools.scanning.printing import Csv, JsonLines, Printers, Table, csv_file
from emitscope_tools.scanning.targets import Target, find_targets, unused

STANDARD_OUTPUT = Path("-")

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "files", nargs="+", type=Path, metavar="FILE", help="recordings, folders of them, or - for standard input"
    )
    add_sample_options(parser)
    parser.add_argument("--json", action="store_true", help="print one detection a line, as JSON")
    parser.add_argument(
        "--csv",
        nargs="?",
        const=STANDARD_OUTPUT,
        type=lambda text: STANDARD_OUTPUT if text == "-" else _ending_in(text, ".csv", ".txt"),
        metavar="OUT.csv",
        help="write the detections as CSV (default: to standard output)",
    )
    parser.add_argument(
        "--sigmf", metavar="OUT", help="write them as SigMF annotations; for several recordings, a folder"
    )
    parser.add_argument(
        "--plot",
        type=lambda text: _ending_in(text, ".png", ".jpg", ".jpeg", ".svg", ".pdf"),
        metavar="OUT.png",
        help="draw a labelled time-frequency picture of each recording",
    )
    parser.add_argument(
        "--corrections", metavar="HISTORY", help="use the labels that were corrected in this history, or in `default`"
    )
    add_force_option(parser)
    parser.add_argument("--scheduler", metavar="URL", help="share the work over this Dask cluster")
    add_engine_options(parser)


class _Incomplete(Exception):
    """Its causes have been reported."""


def main(options: Namespace) -> int:
    """One bad file is reported, the rest are scanned, and the exit status is 1."""
    with _interrupted_by_sigterm(), suppress(_Incomplete), ExitStack() as stack:
        if not _scan_all(options, _printers(options, stack)):
            raise _Incomplete  # so that an earlier table stays
        return 0
    return 1


def _scan_all(options: Namespace, printers: Printers) -> bool:
    """Whether all went well."""
    sound = True

    def report(name: object, error: Exception) -> None:
        nonlocal sound
        sound, culprit = False, getattr(error, "filename", None)
        cause = getattr(error, "strerror", None) or error
        log.error("error: %s: %s", name, f"{culprit}: {cause}" if culprit and str(culprit) != str(name) else cause)

    given, plot_names = overrides(options), Counter[str]()
    learned = learned_labels(options.corrections)
    targets = find_targets(options.files, given, report)
    with ExitStack() as stack:
        if options.scheduler:
            from emitscope_tools.scanning.cluster import Cluster

            cluster = stack.enter_context(Cluster(options.scheduler, options.device, options.model, given))
            analyses = cluster.analyses(targets)
        else:
            analyses = local.analyses(Analyzer(choose_device(options.device), options.model), targets)
        for target, analysis in analyses:
            try:
                plots = _plot_paths(options.plot, target, plot_names)
                _scan(target, local.renaming(analysis, learned), printers, plots, options)
            except BrokenPipeError:
                raise
            except (InputError, OSError) as error:
                report(target.title(), error)
            except WriteError as error:
                if any(error.output == printer.output for printer in printers):  # every later file needs it too
                    raise
                sound = False
                log.error("error: %s", error)
    return sound


@contextmanager
def _interrupted_by_sigterm() -> Iterator[None]:
    """As `timeout` and service managers stop it. Dying at once would leave the outputs as hidden drafts."""

    def interrupt(number: int, frame: FrameType | None) -> None:
        handler = signal.getsignal(signal.SIGINT)  # a background job ignores it
        (handler if callable(handler) else signal.default_int_handler)(number, frame)

    usual = signal.signal(signal.SIGTERM, interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, usual)


def _ending_in(text: str, *endings: str) -> Path:
    """A slip on the command line must not overwrite a recording."""
    if Path(text).suffix.lower() not in endings:
        raise ArgumentTypeError(f"{text!r} must end in {' or '.join(endings)}")
    return Path(text)


def _printers(options: Namespace, stack: ExitStack) -> Printers:
    if options.csv == STANDARD_OUTPUT:
        if options.json:
            raise InputError("--json and --csv cannot share standard output; give --csv a file")
        return Printers([Csv(sys.stdout)])
    printers = Printers([JsonLines() if options.json else Table()])
    if options.csv:
        printers.append(stack.enter_context(csv_file(options.csv, options.force)))
    return printers


def _scan(target: Target, analysis: local.Analysis, printers: Printers, plots: list[Path], options: Namespace) -> None:
    found: Found = []
    faults, recording = Faults(), target.recording
    out = options.sigmf and _sigmf_path(options.sigmf, target)
    require_replaceable(*plots, force=options.force)
    with ExitStack() as drafts:
        if out:
            recording = drafts.enter_context(annotating(recording, out, found, options.force))
        for channel in range(recording.channels):
            chunks, picture = _chunks(recording, channel), None
            if plots:
                from emitscope.export.spectrogram import Spectrogram

                picture = Spectrogram(recording)
                chunks = picture.watching(chunks)
            own_faults, earlier = Faults(), len(found)
            for detection in _printed(target, channel, analysis(channel, chunks, own_faults), printers):
                if out or picture:
                    found.append((channel, detection))
            if picture:
                for _ in frames(chunks, own_faults):  # a cluster has left them unread
                    pass
                shown = [detection for _, detection in found[earlier:]]
                draft = drafts.enter_context(output(plots[channel], options.force))
                picture.figure(target.title(channel), shown).savefig(draft, format=draft.suffix[1:].lower())
            if own_faults.overflow:
                log.warning("%s: %s", target.title(channel), overflow_text(own_faults.overflow))
            faults.add(own_faults)
        if faults.unreadable:  # half a scan must not replace a whole one's outputs
            faults.check(recording.file_sample)
    faults.check(recording.file_sample)


def _chunks(recording: Recording, channel: int) -> Iterator[Chunk]:
    """A pipe may never end, so the first Ctrl-C ends it, and the results so far are still given."""
    if recording.sample_count != ENDLESS:
        yield from recording.chunks(FRAME_SAMPLES, channel)
        return
    usual = signal.getsignal(signal.SIGINT)
    signal.signal(signal.SIGINT, lambda *_: signal.signal(signal.SIGINT, usual))
    try:
        for chunk in recording.chunks(FRAME_SAMPLES):
            yield chunk
            if signal.getsignal(signal.SIGINT) is usual:
                return
    finally:
        signal.signal(signal.SIGINT, usual)


def _printed(target: Target, channel: int, results: Iterable[Analyzed], printers: Printers) -> Iterator[Detection]:
    """With the file's own sample indices."""
    recording = target.recording
    printers.tell(methodcaller("begin", target, channel))
    with progress_bar(
        target.path.name, None if recording.sample_count == ENDLESS else recording.sample_count
    ) as advance:
        for whole in _counted(results, advance):
            detection = recording.in_file(whole)
            printers.tell(methodcaller("add", detection))
            yield detection
    printers.tell(methodcaller("end"))


def _counted(results: Iterable[Analyzed], advance: Callable[[int], None]) -> Iterator[Detection]:
    for count, ended in results:
        yield from ended
        advance(count)


def _sigmf_path(out: str, target: Target) -> Path:
    if target.alone and not out.endswith(("/", os.sep)) and not Path(out).is_dir():
        return Path(out)
    return Path(out, f"{target.output_name}.sigmf-meta")


def _plot_paths(out: Path | None, target: Target, taken: Counter[str]) -> list[Path]:
    """One for each channel."""
    if not out:
        return []
    stem = "-".join([out.stem, *(() if target.alone else target.output_name.parts)])
    channels = target.recording.channels
    stems = [f"{stem}-channel{channel}" for channel in range(channels)] if channels > 1 else [stem]
    return [out.with_name(f"{unused(Path(each), taken)}{out.suffix}") for each in stems]
