"""The `scenes`, `irregular` and `parameters` tasks: one to three periodic emitters in a real frame."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from emitscope.records import Detection
from emitscope_tools.evaluation import EVALUATION_STREAM
from emitscope_tools.evaluation.figures import Result, measured, proportion
from emitscope_tools.evaluation.generators.scenes import TASK_RATE_HZ, task_scene
from emitscope_tools.evaluation.matching import Target
from emitscope_tools.evaluation.tally import Tally
from emitscope_tools.simulator.draws import Draw
from emitscope_tools.simulator.emitter import Emitter

Analyze = Callable[[np.ndarray], list[Detection]]
"""From samples at `TASK_RATE_HZ`."""
TOLERANCES = {"period": 0.01, "sweep": 0.05, "pulse_width": 0.05}
SNR_TOLERANCE_DB = 2.0
HOPS_A_PERIOD = 5


def score(analyze: Analyze, snr_db: float, count: int, seed: int = 0) -> Result:
    tally = tallied(analyze, [snr_db] * count, seed)[0]
    return Result("scenes", snr_db, count, tally.figures(), tally.confusion, tally.f1_by_label())


def score_irregular(analyze: Analyze, snr_db: float, count: int, seed: int = 0) -> Result:
    """What is left of `score` where nothing repeats exactly."""
    tally = tallied(analyze, [snr_db] * count, seed, irregular=True)[0]
    return Result("irregular", snr_db, count, tally.figures(), tally.confusion, tally.f1_by_label())


def score_parameters(analyze: Analyze, snr_db: float, count: int, seed: int = 0) -> Result:
    """Proportions of all the planted emitters: one that is missed or misnamed has every parameter wrong."""
    checks = [
        (emitter.truths(0, np.inf)[0].label, _checks(emitter, detection))
        for emitter, detection in tallied(analyze, [snr_db] * count, seed)[1]
    ]
    each = {name: proportion([own[name] for _, own in checks if name in own]) for name in (*TOLERANCES, "snr")}
    by_label = {
        wanted: proportion([all(own.values()) for label, own in checks if label == wanted])
        for wanted in sorted({label for label, _ in checks})
    }
    figures = measured(all=proportion([all(own.values()) for _, own in checks]), **each)
    return Result("parameters", snr_db, count, figures, by_label=measured(**by_label))


def tallied(
    analyze: Analyze, snrs_db: Sequence[float], seed: int, irregular: bool = False
) -> tuple[Tally, list[tuple[Emitter, Detection | None]]]:
    """For one frame at each of those SNRs: the tally, and every emitter with the detection that got it right."""
    tally, outcomes = Tally(), []
    for index, snr_db in enumerate(snrs_db):
        scene = task_scene(Draw(EVALUATION_STREAM, seed, index), snr_db, irregular)
        targets = [
            Target(truth.label, 0, scene.length, (truth.low * TASK_RATE_HZ, truth.high * TASK_RATE_HZ))
            for truth in scene.truths()
        ]
        detections = analyze(scene.render())
        found = tally.add(targets, detections, TASK_RATE_HZ)
        outcomes += [
            (emitter, detections[found[at]] if at in found else None) for at, emitter in enumerate(scene.emitters)
        ]
    return tally, outcomes


def _checks(emitter: Emitter, detection: Detection | None) -> dict[str, bool]:
    """Whether each parameter that applies is given, and within its tolerance."""
    given = detection.params if detection else {}
    checks = {
        name: bool(abs(given.get(key, np.inf) / value - 1) <= TOLERANCES[name]) for name, key, value in _truth(emitter)
    }
    return checks | {"snr": detection is not None and abs(detection.snr_db - emitter.snr_db) <= SNR_TOLERANCE_DB}


def _truth(emitter: Emitter) -> Iterator[tuple[str, str, float]]:
    params, bursts_s = emitter.waveform.params, emitter.bursts / TASK_RATE_HZ
    if len(bursts_s) > 1:
        yield "period", "period_s", bursts_s[1, 0] - bursts_s[0, 0]
        yield "pulse_width", "pulse_width_s", bursts_s[0, 1] - bursts_s[0, 0]
    else:
        period = HOPS_A_PERIOD / params["symbol_rate"] if emitter.waveform.label == "hop" else params["period"]
        yield "period", "period_s", period / TASK_RATE_HZ
    if "sweep" in params:
        yield "sweep", "sweep_hz", params["sweep"] * TASK_RATE_HZ
