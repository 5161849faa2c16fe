import json
import logging
import platform
from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from emitscope.analysis.framing import TILE_SAMPLES
from emitscope.pipeline.ledger import STAGES
from emitscope_engines.cores import usable_cores
from emitscope_engines.device import CPU, choose_device
from emitscope_tools.benchmark import ceiling, commands, crowds, in_process, live
from emitscope_tools.benchmark.rows import Bench
from emitscope_tools.benchmark.target import PipelineProcess
from emitscope_tools.benchmark.trials import FORMAT, PacedTrials, Trial, search
from emitscope_tools.cli.options import add_engine_options, at_least, model_arguments

PIPELINE = "pipeline"
PARTS = {
    "streams": live.streams,
    "ceiling": ceiling.ceiling,
    "scan": commands.scans,
    "interface": in_process.interface,
    "crowds": crowds.crowds,
    "transforms": in_process.transforms,
}

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--seconds", type=at_least(0.1), default=5.0, metavar="S", help="of each trial (default: 5)")
    parser.add_argument("--only", nargs="+", choices=[PIPELINE, *PARTS], help="these parts (default: all)")
    parser.add_argument("--json", action="store_true", help="print the results as one JSON object")
    add_engine_options(parser)


def main(options: Namespace) -> int:
    device, parts = choose_device(options.device), options.only or [PIPELINE, *PARTS]
    arguments = ["--device", "cpu" if device is CPU else "cuda", *model_arguments(options)]
    bench = Bench(device, options.model, options.seconds, arguments)
    host = f"{usable_cores()} cores, {platform.machine()}"
    trials = _trials(bench) if PIPELINE in parts else []
    best = next((trial for trial in reversed(trials) if trial.sustained), None)
    if not options.json:
        print(f"{device.description}; {host}")
        if trials:
            _print_table(trials, best)
    rows = []
    for row in (row for name, part in PARTS.items() if name in parts for row in part(bench)):
        rows.append(asdict(row) | {"ratio": row.ratio})
        if not options.json:
            beside = f"{row.ratio:.2f} × {row.baseline} ({row.baseline_value:.3g})" if row.ratio else ""
            print(f"{row.name:56} {row.value:8.3g} {row.unit:10} {beside}".rstrip(), flush=True)
    if options.json:
        results = {
            "device": device.description,
            "host": host,
            "format": FORMAT,
            "frame_samples": TILE_SAMPLES,
            "seconds": options.seconds,
            "highest_rate_samples_per_s": best and best.rate_samples_per_s,
            "latency_s": best and best.latency_s,
            "stage_share": best and best.stage_share,
            "trials": [asdict(trial) for trial in trials],
            "rows": rows,
        }
        print(json.dumps(results))
    return 0 if best or not trials else 1


def _trials(bench: Bench) -> list[Trial]:
    """A GPU's are of lasting emitters: any other band runs at the host's speed, which `streams` measures."""
    trials = []
    with (
        PipelineProcess(bench.engine_arguments) as pipeline,
        PacedTrials(pipeline, lasting=bench.device is not CPU) as feed,
    ):
        for trial in search(feed, bench.seconds):
            log.info("%.1f MS/s: %s", trial.rate_samples_per_s / 1e6, "sustained" if trial.sustained else "too fast")
            trials.append(trial)
    return sorted(trials, key=lambda trial: trial.rate_samples_per_s)


def _print_table(trials: list[Trial], best: Trial | None) -> None:
    print(f"{FORMAT} over loopback TCP, in frames of {TILE_SAMPLES} samples")
    print(
        f"{'MS/s':>8} {'sustained':>9} {'shed':>9} {'p50 ms':>8} {'p99 ms':>8} {'max ms':>8}",
        *(f"{name:>10}" for name in STAGES),
    )
    for trial in trials:
        print(
            f"{trial.rate_samples_per_s / 1e6:8.1f} {'yes' if trial.sustained else 'no':>9} {trial.shed_samples:9}",
            *(f"{latency * 1e3:8.2f}" for latency in trial.latency_s.values()),
            *(f"{fraction:10.0%}" for fraction in trial.stage_share.values()),
        )
    rate = f"{best.rate_samples_per_s / 1e6:.1f} MS/s" if best else "none of those tried"
    print(f"Highest rate with nothing lost or shed: {rate}")
