import json
import logging
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path

from emitscope.analysis.analyzer import Analyzer
from emitscope.export.outputs import output, require_replaceable
from emitscope.samples import InputError
from emitscope.text import printable
from emitscope_engines.device import choose_device
from emitscope_tools.annotated import Annotated, is_prediction, read_folder
from emitscope_tools.cli.options import (
    add_engine_options,
    add_force_option,
    add_sample_options,
    at_least,
    decibels,
    overrides,
)
from emitscope_tools.cli.progress import progress_bar
from emitscope_tools.evaluation import recordings, report
from emitscope_tools.evaluation.figures import Result
from emitscope_tools.evaluation.tasks import TASKS, Evaluation

PICTURES = (".png", ".svg", ".pdf")

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    counts = ", ".join(f"{task} {defaults.examples}" for task, defaults in TASKS.items())
    parser.add_argument("--task", action="extend", nargs="+", choices=TASKS, help="(default: all)")
    parser.add_argument(
        "--data",
        type=Path,
        metavar="FOLDER",
        help="score on these annotated SigMF recordings; tasks then run only if named",
    )
    parser.add_argument("--snr", action="extend", nargs="+", type=decibels, metavar="DB", help="(default: a sweep)")
    parser.add_argument("--count", type=at_least(1), metavar="N", help=f"examples at each SNR (default: {counts})")
    parser.add_argument("--seed", type=at_least(0), default=0)
    parser.add_argument("--json", action="store_true", help="print one result a line, as JSON, with every detail")
    parser.add_argument("--confusion", action="store_true", help="also print confusion matrices and each label's score")
    parser.add_argument("--plot", type=Path, metavar="OUT.png", help="draw the curves and the confusion matrices")
    add_force_option(parser)
    add_sample_options(parser)
    add_engine_options(parser)


def main(options: Namespace) -> None:
    if options.plot and options.plot.suffix.lower() not in PICTURES:
        raise InputError(f"--plot must end in one of {', '.join(PICTURES)}")
    if options.plot:
        require_replaceable(options.plot, force=options.force)
    results = []
    for result in _results(options):
        text = json.dumps(result.to_dict()) if options.json else report.text(result, options.confusion)
        print(*map(printable, text.split("\n")), sep="\n", flush=True)  # labels come from the user's files
        results.append(result)
    if options.plot:
        from emitscope_tools.evaluation.plots import plot

        with output(options.plot, options.force) as draft:
            plot(results, draft)


def _results(options: Namespace) -> Iterator[Result]:
    if options.data:
        analyzer = Analyzer(choose_device(options.device), options.model)
        folder = read_folder(options.data, overrides(options), analyzer.namer.labels)
        if own := sum(is_prediction(note, analyzer.namer.labels) for each in folder for note in each.annotations):
            log.warning("%d annotations are Emitscope's own and unedited, so agreeing with them proves little", own)
        yield recordings.score(analyzer, _counted(folder))
    evaluation = Evaluation(options.device, options.model, options.seed)
    for task in dict.fromkeys(options.task or ([] if options.data else TASKS)):
        defaults = TASKS[task]
        for snr_db in (options.snr or defaults.snrs_db) if defaults.snrs_db else [None]:
            yield evaluation.run(task, options.count or defaults.examples, snr_db)


def _counted(folder: list[Annotated]) -> Iterator[Annotated]:
    with progress_bar("recordings", sum(each.recording.sample_count for each in folder)) as advance:
        for annotated in folder:
            yield annotated
            advance(annotated.recording.sample_count)
