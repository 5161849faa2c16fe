"""What the subcommands that train a network share."""

import logging
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING

from emitscope.export.outputs import register, require_replaceable
from emitscope.samples import InputError
from emitscope_engines.cores import usable_cores
from emitscope_engines.engine import DEVICES, EngineError
from emitscope_tools.cli.options import add_force_option, at_least
from emitscope_tools.cli.progress import progress_bar

if TYPE_CHECKING:
    from emitscope_tools.training.trainer import Trainer

REPORT_STEPS = 250

log = logging.getLogger(__name__)


def add_training_options(parser: ArgumentParser) -> None:
    parser.add_argument("--device", choices=DEVICES, default="auto")
    parser.add_argument(
        "--workers", type=at_least(0), metavar="N", help="processes that simulate (default: by the cores)"
    )
    parser.add_argument("--seed", type=at_least(0), default=0)
    add_force_option(parser)


def training_device(options: Namespace) -> tuple[str, int]:
    """PyTorch's device, and how many workers feed it. Call it before importing anything that needs PyTorch."""
    if not all(map(find_spec, ("torch", "onnx", "onnxscript"))):
        raise InputError("training needs the `train` extra: pip install '.[train]' in a checkout")
    import torch

    if options.device == "cuda" and not torch.cuda.is_available():
        raise EngineError(f"PyTorch {torch.__version__} finds no GPU; install a CUDA build of it, or use --device cpu")
    device = "cuda" if options.device != "cpu" and torch.cuda.is_available() else "cpu"
    cores = usable_cores()
    workers = (cores - 1 if device == "cuda" else cores // 2) if options.workers is None else options.workers
    torch.set_num_threads(max(cores - workers, 1))
    return device, workers


@contextmanager
def model_output(folder: Path, names: Iterable[str], force: bool) -> Iterator[None]:
    """Holds the networks that the block writes into ``folder`` to the rule for outputs."""
    paths = [folder / f"{name}{ending}" for name in names for ending in (".onnx", ".npz")]
    require_replaceable(*paths, force=force)
    yield
    register(*paths)


def run_trainer(trainer: "Trainer", steps: int, workers: int) -> None:
    """Train until ``steps`` are done in all, showing progress."""
    log.info("training the %s on %s, from step %d to %d", trainer.name, trainer.device, trainer.done, steps)
    losses = []
    with progress_bar(trainer.name, steps) as advance:
        advance(trainer.done)
        for loss in trainer.run(steps, workers):
            advance(1)
            losses.append(loss)
            if trainer.done % REPORT_STEPS == 0 or trainer.done == steps:
                log.info("%s step %d/%d: loss %.4f", trainer.name, trainer.done, steps, fmean(losses))
                losses.clear()
