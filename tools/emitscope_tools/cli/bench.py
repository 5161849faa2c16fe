import json
import logging
import os
import platform
from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from emitscope.analysis.framing import FRAME_SAMPLES
from emitscope.stages.metrics import STAGES
from emitscope_engines.device import CPU, choose_device
from emitscope_tools.benchmark.target import PipelineProcess
from emitscope_tools.benchmark.trials import FORMAT, Trial, search
from emitscope_tools.cli.options import add_engine_options, at_least, model_arguments

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--seconds", type=at_least(0.1), default=5.0, metavar="S", help="of each trial (default: 5)")
    parser.add_argument("--json", action="store_true", help="print the results as one JSON object")
    add_engine_options(parser)


def main(options: Namespace) -> int:
    device = choose_device(options.device)
    run_options = [
        "--device",
        "cpu" if device is CPU else "cuda",
        *model_arguments(options),
    ]
    trials = []
    with PipelineProcess(run_options) as pipeline:
        for trial in search(pipeline, options.seconds):
            log.info("%.1f MS/s: %s", trial.rate_samples_per_s / 1e6, "sustained" if trial.sustained else "too fast")
            trials.append(trial)
    trials.sort(key=lambda trial: trial.rate_samples_per_s)
    best = next((trial for trial in reversed(trials) if trial.sustained), None)
    host = f"{os.cpu_count()} cores, {platform.machine()}"
    if options.json:
        setting = {"device": device.description, "host": host, "format": FORMAT, "frame_samples": FRAME_SAMPLES}
        summary = {
            "highest_rate_samples_per_s": best and best.rate_samples_per_s,
            "latency_s": best and best.latency_s,
            "stage_share": best and best.stage_share,
        }
        print(
            json.dumps(
                setting | {"seconds": options.seconds} | summary | {"trials": [asdict(trial) for trial in trials]}
            )
        )
    else:
        print(f"{FORMAT} over loopback TCP, frames of {FRAME_SAMPLES} samples; {device.description}; {host}")
        _print_table(trials, best)
    return 0 if best else 1


def _print_table(trials: list[Trial], best: Trial | None) -> None:
    print(
        f"{'MS/s':>8} {'sustained':>9} {'shed':>9} {'p50 ms':>8} {'p99 ms':>8} {'max ms':>8}",
        *(f"{name:>10}" for name in STAGES),
    )
    for trial in trials:
        print(
            f"{trial.rate_samples_per_s / 1e6:8.1f} {'yes' if trial.sustained else 'no':>9} {trial.shed_samples:9}",
            *(f"{latency * 1e3:8.2f}" for latency in trial.latency_s.values()),
            *(f"{share:10.0%}" for share in trial.stage_share.values()),
        )
    rate = f"{best.rate_samples_per_s / 1e6:.1f} MS/s" if best else "none of those tried"
    print(f"Highest rate with nothing lost or shed: {rate}")
