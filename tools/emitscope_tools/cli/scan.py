import logging
import signal
import sys
from argparse import Action, ArgumentError, ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from types import FrameType
from typing import Any

from emitscope.analysis.analyzer import Analyzer
from emitscope.samples import InputError
from emitscope.units import band_hertz, range_edges, seconds
from emitscope_engines.device import choose_device
from emitscope_engines.replacing import WriteError
from emitscope_tools.cli.options import (
    add_engine_options,
    add_force_option,
    add_sample_options,
    add_site_options,
    overrides,
    quantity,
)
from emitscope_tools.scanning import local
from emitscope_tools.scanning.describing import Describer
from emitscope_tools.scanning.printing import Csv, JsonLines, Printers, TablePrinter, csv_file
from emitscope_tools.scanning.pulses import PulseList
from emitscope_tools.scanning.scanner import Scanner, Selection
from emitscope_tools.scanning.site import read_site
from emitscope_tools.scanning.targets import find_targets

STANDARD_OUTPUT = Path("-")

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    files = parser.add_argument(
        "files",
        nargs="+",
        action="extend",
        type=Path,
        metavar="FILE",
        help="recordings, folders of them, or - for standard input",
    )
    add_sample_options(parser)
    parser.add_argument("--start", type=quantity(seconds), metavar="TIME", help="from this far in, such as 1.5 or 2min")
    parser.add_argument("--duration", type=quantity(seconds), metavar="TIME", help="for this long, such as 250ms")
    parser.add_argument(
        "--band",
        action=_Band,
        const=files,
        nargs="+",
        default=Selection.band_hz,
        metavar=("LOW", "HIGH"),
        help="only what overlaps this band, such as 433M 435M",
    )
    parser.add_argument(
        "--min-confidence",
        type=_probability,
        default=0.0,
        metavar="P",
        help="only what has this confidence, from 0 to 1",
    )
    parser.add_argument("--emitters", action="store_true", help="list emitters, grouped as `run` groups them")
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
        "--pulses",
        type=lambda text: _ending_in(text, ".csv", ".txt"),
        metavar="OUT.csv",
        help="list each pulse's time, width, level and frequency",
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
    parser.add_argument("--extract", type=Path, metavar="FOLDER", help="save each emission's own samples as SigMF")
    add_site_options(parser)
    parser.add_argument(
        "--corrections", metavar="HISTORY", help="use the labels that were corrected in this history, or in `default`"
    )
    add_force_option(parser)
    parser.add_argument("--scheduler", metavar="URL", help="share the work over this Dask cluster")
    add_engine_options(parser)


class _Band(Action):
    """Two edges, or one range such as 433-435M. What follows is for the positional argument in ``const``."""

    def __call__(self, parser: ArgumentParser, options: Namespace, words: Any, option: str | None = None) -> None:
        count = 3 - len(range_edges(words[0]))
        try:
            options.band = band_hertz(*words[:count])
        except InputError as error:
            raise ArgumentError(self, str(error)) from None
        if words[count:]:
            self.const.required = False
            self.const(parser, options, list(map(Path, words[count:])))


def _probability(text: str) -> float:
    with suppress(ValueError):
        if 0 <= (value := float(text)) <= 1:
            return value
    raise ArgumentTypeError(f"must be from 0 to 1, such as 0.8, not {text}")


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

    site = read_site(options.config, options.stream, options.services, options.band_plan)
    describer = Describer(site, options.corrections)
    outputs = options.emitters, options.sigmf, options.plot, options.extract, options.force
    scanner = Scanner(printers, describer, Selection(options.band, options.min_confidence), *outputs)
    given = overrides(options)
    targets = find_targets(options.files, given, report, (options.start, options.duration))
    with ExitStack() as stack:
        if options.scheduler:
            from emitscope_tools.scanning.cluster import Cluster

            cluster = stack.enter_context(Cluster(options.scheduler, options.device, options.model, given))
            analyses = cluster.analyses(targets)
        else:
            analyses = local.analyses(Analyzer(choose_device(options.device), options.model), targets)
        for target, analysis in analyses:
            try:
                scanner.scan(target, analysis)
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
    if options.csv == STANDARD_OUTPUT and options.json:
        raise InputError("--json and --csv cannot share standard output; give --csv a file")
    if options.pulses and options.csv and options.pulses.resolve() == options.csv.resolve():
        raise InputError("--csv and --pulses need a file each")
    if options.csv == STANDARD_OUTPUT:
        printers = Printers([Csv(sys.stdout, options.emitters)])
    else:
        printers = Printers([JsonLines() if options.json else TablePrinter(options.emitters)])
    for path, printer in (options.csv, partial(Csv, emitters=options.emitters)), (options.pulses, PulseList):
        if path and path != STANDARD_OUTPUT:
            printers.append(stack.enter_context(csv_file(path, partial(printer, output=path), options.force)))
    return printers
