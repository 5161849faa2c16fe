import json
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

from emitscope_tools.cli.options import add_engine_options, at_least
from emitscope_tools.evaluation.tasks import PULSE_SNRS_DB, SCENE_SNRS_DB, Evaluation

COUNTS = {"pulses": 6000, "scenes": 500, "noise": 2000}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--task", action="append", choices=COUNTS, help="may be repeated (default: all)")
    parser.add_argument("--snr", action="append", type=float, metavar="DB", help="may be repeated (default: a sweep)")
    parser.add_argument("--count", type=at_least(1), metavar="N", help=f"examples at each SNR (default: {COUNTS})")
    parser.add_argument("--seed", type=at_least(0), default=0)
    parser.add_argument("--json", action="store_true", help="print one result a line, as JSON")
    add_engine_options(parser)


def main(options: Namespace) -> None:
    for task in options.task or COUNTS:
        count = options.count or COUNTS[task]
        for snr_db, measure, value in _results(options, task, count):
            if options.json:
                print(json.dumps({"task": task, "snr_db": snr_db, "count": count, measure: value}), flush=True)
            else:
                print(
                    f"{task:7} {'' if snr_db is None else f'{snr_db:+g} dB':>8}  {measure} {value:.3f}  (of {count})",
                    flush=True,
                )


def _results(options: Namespace, task: str, count: int) -> Iterator[tuple[float | None, str, float]]:
    evaluation = Evaluation(options.device, options.model, options.seed)
    if task == "pulses":
        yield from ((snr, "accuracy", evaluation.pulses_accuracy(snr, count)) for snr in options.snr or PULSE_SNRS_DB)
    elif task == "scenes":
        yield from ((snr, "f1", evaluation.scenes_f1(snr, count)) for snr in options.snr or SCENE_SNRS_DB)
    else:
        yield None, "detections_per_1000_frames", 1000 * evaluation.noise_detections(count) / count
