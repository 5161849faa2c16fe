import logging
import os
from argparse import ArgumentParser, Namespace
from importlib.util import find_spec
from pathlib import Path
from statistics import fmean

from emitscope.samples import InputError
from emitscope_engines.engine import DEVICES, NETWORKS, SHIPPED_MODEL, EngineError
from emitscope_tools.cli.options import at_least
from emitscope_tools.cli.progress import progress_bar

SHIPPED_STEPS = {"detector": 41_000, "classifier": 16_000}
REPORT_STEPS = 250

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, default=Path("runs/model"), metavar="FOLDER", help="(default: %(default)s)")
    parser.add_argument("--network", action="append", choices=NETWORKS, help="may be repeated (default: both)")
    parser.add_argument(
        "--steps", type=at_least(1), metavar="N", help=f"in all, resumed ones too (default: {SHIPPED_STEPS})"
    )
    parser.add_argument("--start", metavar="FOLDER", help="begin from this model's weights, or from `shipped`")
    parser.add_argument("--device", choices=DEVICES, default="auto")
    parser.add_argument(
        "--workers", type=at_least(0), metavar="N", help="processes that simulate (default: by the cores)"
    )
    parser.add_argument("--seed", type=at_least(0), default=0)


def main(options: Namespace) -> None:
    if not all(map(find_spec, ("torch", "onnx", "onnxscript"))):
        raise InputError("training needs the `train` extra: pip install '.[train]' in a checkout")
    import torch

    from emitscope_tools.training.trainer import Trainer

    if options.device == "cuda" and not torch.cuda.is_available():
        raise EngineError(f"PyTorch {torch.__version__} finds no GPU; install a CUDA build of it, or use --device cpu")
    device = "cuda" if options.device != "cpu" and torch.cuda.is_available() else "cpu"
    cores = os.cpu_count() or 1
    workers = (cores - 1 if device == "cuda" else cores // 2) if options.workers is None else options.workers
    torch.set_num_threads(max(cores - workers, 1))
    start = SHIPPED_MODEL if options.start == "shipped" else options.start and Path(options.start)
    for name in options.network or NETWORKS:
        trainer, steps = Trainer(name, options.out, device, options.seed, start), options.steps or SHIPPED_STEPS[name]
        log.info("training the %s on %s, from step %d to %d", name, device, trainer.done, steps)
        losses = []
        with progress_bar(name, steps) as advance:
            advance(trainer.done)
            for loss in trainer.run(steps, workers):
                advance(1)
                losses.append(loss)
                if trainer.done % REPORT_STEPS == 0 or trainer.done == steps:
                    print(f"{name} step {trainer.done}/{steps}: loss {fmean(losses):.4f}", flush=True)
                    losses.clear()
        log.info("wrote %s", trainer.export())
