import logging
import tempfile
import time
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from contextlib import ExitStack
from pathlib import Path

from emitscope.export.outputs import output
from emitscope.monitor.history import store
from emitscope.monitor.history.reading import open_history, other_histories
from emitscope.samples import InputError
from emitscope_tools.cli.options import add_engine_options, add_force_option, add_sample_options, overrides
from emitscope_tools.cli.periods import add_selection_options, selection, when
from emitscope_tools.cli.progress import progress_bar
from emitscope_tools.report.changes import Period
from emitscope_tools.report.occupancy import Raster
from emitscope_tools.report.page import Input, page
from emitscope_tools.report.survey import silent_streams, surveys

SQLITE_MAGIC = b"SQLite format 3\0"

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "sources",
        nargs="*",
        type=Path,
        metavar="SOURCE",
        help=f"a history, or recordings and folders of them (default: {store.default_path()})".replace("%", "%%"),
    )
    parser.add_argument("--out", required=True, type=_page_path, metavar="FILE.html", help="the page to write")
    parser.add_argument("--title", default="Spectrum monitoring report", metavar="TEXT", help="(default: %(default)s)")
    add_selection_options(parser)
    parser.add_argument(
        "--against",
        nargs=2,
        type=when,
        metavar=("SINCE", "UNTIL"),
        help="the earlier period, for what is new or gone (default: as long, and just before)",
    )
    add_force_option(parser)
    parser.add_argument("--config", type=Path, metavar="FILE.toml", help="for recordings: calibration and services")
    add_sample_options(parser)
    add_engine_options(parser)


def main(options: Namespace) -> None:
    sources, wanted = options.sources or [store.default_path()], selection(options)
    raster = options.spacing and Raster(options.spacing, options.channel or 0.0)
    if wanted.since_s == wanted.until_s:
        raise InputError("--since and --until are the same time")
    if options.against and options.against[0] >= options.against[1]:
        raise InputError("--against takes the earlier time first, as in --against 2d 1d")
    if not (options.sources or sources[0].is_file()):
        raise InputError(f"there is no history at {sources[0]}; `emitscope run` writes one, or name recordings")
    with ExitStack() as stack:
        draft = stack.enter_context(output(options.out, options.force))
        if from_history := any(map(_is_history, sources)):
            path, inputs, notes = _only_history(sources, options), [Input(sources[0].name)], list[str]()
        else:
            path = Path(stack.enter_context(tempfile.TemporaryDirectory()), "history.sqlite")
            inputs, notes = _replay(sources, path, options)
        with open_history(path) as history:
            earlier, now_s = options.against and Period(*options.against), time.time() if from_history else None
            found = list(surveys(history, wanted, earlier, raster, now_s))
            if not found:
                streams = ", ".join(each.stream for each in history.coverage()) or "none"
                raise InputError(f"nothing was observed in that period, band and stream; the streams are: {streams}")
            notes += silent_streams(history, wanted, found)
        draft.write_text(page(options.title, inputs, notes, found), "utf-8")
    log.info("wrote %s", options.out)


def _page_path(text: str) -> Path:
    """A slip on the command line must not overwrite a recording."""
    if Path(text).suffix.lower() not in (".html", ".htm"):
        raise ArgumentTypeError(f"{text!r} must end in .html; a browser prints it as PDF")
    return Path(text)


def _is_history(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(SQLITE_MAGIC)) == SQLITE_MAGIC


def _only_history(sources: list[Path], options: Namespace) -> Path:
    if len(sources) > 1:
        raise InputError("give one history, or only recordings")
    if unused := [name for name in ("config", "rate", "freq", "format") if getattr(options, name) is not None]:
        raise InputError(f"--{unused[0]} is for recordings; a history is reported as it was measured")
    for other in other_histories(sources[0]):
        log.info("another pipeline has written %s; name that file to report it", other)
    return sources[0]


def _replay(sources: list[Path], path: Path, options: Namespace) -> tuple[list[Input], list[str]]:
    # Imported here, so that a history's report loads no compiler or runtime.
    from emitscope.analysis.analyzer import Analyzer
    from emitscope.monitor.config import Config, read_config
    from emitscope.sources.recording import ENDLESS
    from emitscope_engines.device import choose_device
    from emitscope_tools.report.recordings import placed, write_history
    from emitscope_tools.scanning.targets import find_targets

    def refuse(name: object, error: Exception) -> None:
        raise InputError(f"{name}: {getattr(error, 'strerror', None) or error}")

    recordings = placed(list(find_targets(sources, overrides(options), refuse)))
    analyzer = Analyzer(choose_device(options.device), options.model)
    config = read_config(options.config) if options.config else Config(alert=())
    total = sum(each.recording.sample_count for each in recordings)
    with progress_bar("analysing", total if total < ENDLESS else None) as advance:
        notes = write_history(analyzer, recordings, path, config, advance)
    for note in notes:
        log.warning("%s", note)
    return [Input(each.title, each.start_s, each.length_s) for each in recordings], notes
