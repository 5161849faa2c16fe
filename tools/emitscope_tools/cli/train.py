import logging
from argparse import ArgumentParser, Namespace
from pathlib import Path

from emitscope_engines.engine import NETWORKS, SHIPPED_MODEL
from emitscope_tools.cli.options import at_least
from emitscope_tools.cli.training import add_training_options, run_trainer, training_device

SHIPPED_STEPS = {"detector": 41_000, "classifier": 16_000}

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, default=Path("runs/model"), metavar="FOLDER", help="(default: %(default)s)")
    parser.add_argument("--network", action="append", choices=NETWORKS, help="may be repeated (default: both)")
    parser.add_argument(
        "--steps", type=at_least(1), metavar="N", help=f"in all, resumed ones too (default: {SHIPPED_STEPS})"
    )
    parser.add_argument("--start", metavar="FOLDER", help="begin from this model's weights, or from `shipped`")
    add_training_options(parser)


def main(options: Namespace) -> None:
    device, workers = training_device(options)
    from emitscope_tools.training.trainer import Trainer

    start = SHIPPED_MODEL if options.start == "shipped" else options.start and Path(options.start)
    for name in options.network or NETWORKS:
        trainer = Trainer(name, options.out, device, options.seed, start)
        run_trainer(trainer, options.steps or SHIPPED_STEPS[name], workers)
        log.info("wrote %s", trainer.export())
