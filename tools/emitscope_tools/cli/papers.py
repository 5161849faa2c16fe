import json
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import emitscope
from emitscope.analysis.framing import TILE_SAMPLES
from emitscope.analysis.model import DEFAULT_CLASSIFIER, Model
from emitscope.samples import InputError
from emitscope_tools.cli.options import at_least, decibels
from emitscope_tools.cli.training import add_training_options, model_output, run_trainer, training_device
from emitscope_tools.evaluation.generators.scenes import TASK_RATE_HZ
from emitscope_tools.papers import images, resolution, scores
from emitscope_tools.papers.classifiers import REPEATS
from emitscope_tools.papers.front_ends import FRONT_END_HELP, FrontEnd
from emitscope_tools.papers.rows import Row

DEFAULT, SHIPPED_ACFICT = DEFAULT_CLASSIFIER, "shipped-acfict"
PAPER_NETWORKS = (DEFAULT, SHIPPED_ACFICT, *REPEATS)
FRONT_ENDS = (DEFAULT, "bands-32", "cwd", "spectrogram", "wigner-ville", "bands-128", "fold-4")
RESOLUTIONS = (256, 1024, 8192, 65536)


def add_arguments(parser: ArgumentParser) -> None:
    experiments = parser.add_subparsers(required=True, metavar="EXPERIMENT")

    def experiment(name: str, summary: str, count: int, snrs_db: tuple[float, ...] = ()) -> ArgumentParser:
        own = experiments.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        own.set_defaults(rows=_EXPERIMENTS[name])
        own.add_argument("--count", type=at_least(1), default=count, metavar="N", help="(default: %(default)s)")
        own.add_argument("--json", action="store_true", help="print one result a line, as JSON")
        if snrs_db:
            own.add_argument(
                "--snr", nargs="+", type=decibels, default=snrs_db, metavar="DB", help="(default: %(default)s)"
            )
        return own

    def training(own: ArgumentParser, steps: int) -> None:
        own.add_argument("--out", type=Path, metavar="FOLDER", help="resumes what it holds (default: runs/papers-SEED)")
        own.add_argument("--steps", type=at_least(1), default=steps, metavar="N", help="each (default: %(default)s)")
        add_training_options(own)

    experiment("images", "restoration and stability of the autocorrelation images and plain CWD", 600, (-9, -3, 3, 9))
    own = experiment("resolution", "the SNR that k cyclic frequencies gain, adjacent or evenly spread", 200)
    own.add_argument("--k", nargs="+", type=at_least(1), default=RESOLUTIONS, help="(default: %(default)s)")
    own = experiment("classifiers", "train and score the first paper's networks", 1200, (-12, -9, -6, 6))
    own.add_argument(
        "--network",
        nargs="+",
        choices=PAPER_NETWORKS,
        default=PAPER_NETWORKS,
        metavar="NAME",
        help="%(choices)s (default: all)",
    )
    training(own, 438)  # the paper's 21,000 pulses
    own = experiment("front-ends", "train and score a detector on each kind of image", 120, (-21, -18, -15, 0))
    own.add_argument("--front-end", nargs="+", default=FRONT_ENDS, metavar="NAME", help=f"{DEFAULT}, {FRONT_END_HELP}")
    training(own, 700)


def main(options: Namespace) -> None:
    for row in options.rows(options):
        print(json.dumps(row.to_dict()) if options.json else row.text(), flush=True)


def _images(options: Namespace) -> Iterator[Row]:
    for snr_db in options.snr:
        yield from images.rows(snr_db, options.count)


def _resolution(options: Namespace) -> Iterator[Row]:
    if max(options.k) > TILE_SAMPLES // 2:
        raise InputError(f"--k must be at most {TILE_SAMPLES // 2}, the cyclic frequencies of a real frame")
    return resolution.rows(list(dict.fromkeys(options.k)), options.count)


def _classifiers(options: Namespace) -> Iterator[Row]:
    for name in options.network:
        model, costs = Model(None, "acfict" if name == SHIPPED_ACFICT else DEFAULT), {}
        if name in REPEATS:
            device, workers = training_device(options)
            from emitscope_tools.papers.pulse_task import recipe
            from emitscope_tools.training.trainer import Trainer

            with model_output(_folder(options), [name], options.force):
                trainer = Trainer(name, _folder(options), device, options.seed, recipe=recipe(name))
                run_trainer(trainer, options.steps, workers)
                trainer.export()
            model, costs = Model.of(_folder(options), name), {"steps": trainer.done}
        for row in scores.classifier_rows(name, model, options.device, options.snr, options.count):
            yield replace(row, costs=costs | row.costs)


def _front_ends(options: Namespace) -> Iterator[Row]:
    front_ends = [FrontEnd(name) for name in options.front_end if name != DEFAULT]
    if DEFAULT in options.front_end:
        analyze = partial(emitscope.analyze, sample_rate=TASK_RATE_HZ, device=options.device)
        yield from scores.scene_rows(DEFAULT, analyze, options.snr, options.count)
    for front_end in front_ends:
        yield scores.likeness_row(front_end)
        (device, workers), folder = training_device(options), _folder(options) / front_end.name
        from emitscope_tools.papers.scene_task import recipe
        from emitscope_tools.training.trainer import Trainer

        # As many frames as steps, so that each is seen about four times whatever the budget.
        own = recipe(front_end.name, frames=options.steps, seed=options.seed)
        with model_output(folder, ["detector"], options.force):
            trainer = Trainer("detector", folder, device, options.seed, recipe=own)
            run_trainer(trainer, options.steps, workers)
            trainer.export()
        detector = scores.BareDetector(front_end, folder, options.device)
        for row in scores.scene_rows(front_end.name, detector, options.snr, options.count):
            yield replace(row, costs={"steps": trainer.done})


def _folder(options: Namespace) -> Path:
    return options.out or Path(f"runs/papers-{options.seed}")


_EXPERIMENTS = {"images": _images, "resolution": _resolution, "classifiers": _classifiers, "front-ends": _front_ends}
