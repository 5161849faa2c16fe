import logging
from argparse import ArgumentParser, Namespace
from pathlib import Path
from tempfile import TemporaryDirectory

from emitscope.analysis.analyzer import Analyzer
from emitscope.samples import InputError
from emitscope_engines.device import CPU
from emitscope_engines.engine import IDENTIFIER, NETWORKS, SHIPPED_MODEL
from emitscope_tools.annotated import Annotated, read_folder, without_predictions
from emitscope_tools.cli.options import add_sample_options, at_least, overrides
from emitscope_tools.cli.training import add_training_options, model_output, run_trainer, training_device
from emitscope_tools.evaluation import recordings

SHIPPED_STEPS = {"detector": 84_000, "classifier": 23_500, IDENTIFIER: 4500}
TEACHING_STEPS = {"detector": 600, "classifier": 350}
LEARNT_FRACTION = 0.8
"""Of its own examples. A run that has worked names nearly all."""

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--data", type=Path, metavar="FOLDER", help="fine-tune on annotated SigMF, new labels included")
    parser.add_argument("--out", type=Path, default=Path("runs/model"), metavar="FOLDER", help="(default: %(default)s)")
    parser.add_argument("--network", action="append", choices=SHIPPED_STEPS, help="may be repeated (default: all)")
    parser.add_argument(
        "--steps",
        type=at_least(1),
        metavar="N",
        help=f"in all, resumed ones too (default: {_listed(SHIPPED_STEPS)}; with --data, {_listed(TEACHING_STEPS)})",
    )
    parser.add_argument(
        "--start", metavar="FOLDER", help="begin from this model's weights, or from `shipped` (the default with --data)"
    )
    add_sample_options(parser)
    add_training_options(parser)


def _listed(steps: dict[str, int]) -> str:
    return ", ".join(f"{count:,} for the {name}" for name, count in steps.items())


def main(options: Namespace) -> None:
    device, workers = training_device(options)
    from emitscope_tools.training.trainer import Trainer

    start = SHIPPED_MODEL if options.start == "shipped" else options.start and Path(options.start)
    if options.data:
        with model_output(options.out, NETWORKS, options.force):
            _teach(options, start or SHIPPED_MODEL, device, workers)
        return
    for name in options.network or SHIPPED_STEPS:
        # A model that has no identifier of its own runs with the shipped one, so that is where it starts from.
        lacking = name == IDENTIFIER and start and not (start / f"{name}.onnx").is_file()
        with model_output(options.out, [name], options.force):
            trainer = Trainer(name, options.out, device, options.seed, SHIPPED_MODEL if lacking else start)
            run_trainer(trainer, options.steps or SHIPPED_STEPS[name], workers)
            log.info("wrote %s", trainer.export())


def _teach(options: Namespace, start: Path, device: str, workers: int) -> None:
    from emitscope_tools.training.teaching.recipes import recipe
    from emitscope_tools.training.teaching.training_set import prepare
    from emitscope_tools.training.trainer import Trainer

    if options.network:
        raise InputError("--data trains the detector and the classifier, which share their labels; leave out --network")
    analyzer = Analyzer(CPU, start)
    labels = analyzer.namer.labels
    folder = without_predictions(read_folder(options.data, overrides(options), labels), labels)
    training_set = prepare(folder, analyzer)
    for taught in training_set.classes:
        news = "" if taught.label in training_set.known_labels else f"; new, and until now {taught.nearest_label}"
        log.info("%s: %d examples%s", taught.label, len(taught.boxed) + len(taught.cut_outs), news)
    options.out.mkdir(parents=True, exist_ok=True)
    # The data may have changed, so nothing is resumed; and a run that fails leaves the old model whole.
    with TemporaryDirectory(dir=options.out, prefix=".unfinished-") as scratch:
        for name in NETWORKS:
            trainer = Trainer(name, Path(scratch), device, options.seed, recipe=recipe(name, training_set, start))
            run_trainer(trainer, options.steps or TEACHING_STEPS[name], workers)
            trainer.export()
        for path in Path(scratch).iterdir():
            if path.suffix != ".checkpoint":
                path.replace(options.out / path.name)
    log.info("wrote the model; use it with --model %s", options.out)
    if any(taught.boxed for taught in training_set.classes):
        _report_learnt(Analyzer(CPU, options.out), folder)


def _report_learnt(analyzer: Analyzer, folder: list[Annotated]) -> None:
    named = recordings.score(analyzer, folder).figures["named"].value
    log.info("it names %.0f%% of its own examples; `evaluate --data` on other recordings is the real test", 100 * named)
    if named < LEARNT_FRACTION:
        log.warning("that is too few: check the annotations' boxes and labels, or give more --steps")
