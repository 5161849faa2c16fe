"""The `unknown` task: families never trained on, beside those that were."""

import math
from collections import Counter
from dataclasses import replace

from emitscope.analysis.framing import TILE_SAMPLES
from emitscope_tools.evaluation import EVALUATION_STREAM
from emitscope_tools.evaluation.figures import NOTHING, Result, measured, proportion
from emitscope_tools.evaluation.generators.scenes import TASK_RATE_HZ
from emitscope_tools.evaluation.generators.unseen import UNSEEN
from emitscope_tools.evaluation.matching import NARROWEST_BAND, Target, covers
from emitscope_tools.evaluation.scenes import Analyze
from emitscope_tools.simulator.draws import Draw
from emitscope_tools.simulator.families import FAMILIES, Family
from emitscope_tools.simulator.scene import Scene

KNOWN = {label: family for label, family in FAMILIES.items() if label != "unknown"}
SHORTEST_UNSEEN_BURST = 4000
REAL_PROBABILITY = 0.25
CLEAR_OF_DC = 0.002
"""A steady line nearer than this is taken for the receiver's own."""


def score(analyze: Analyze, snr_db: float, count: int, seed: int = 0) -> Result:
    """``count`` frames of unseen families and as many of known ones, each with one emitter at that SNR in its band."""
    unseen, known = (_answers(analyze, families, snr_db, count, seed) for families in (UNSEEN, KNOWN))
    figures = measured(
        unseen_called_unknown=proportion([answer == "unknown" for _, answer in unseen]),
        known_called_unknown=proportion([answer == "unknown" for _, answer in known]),
        known_named_right=proportion([answer == name for name, answer in known]),
        unseen_detected=proportion([answer != NOTHING for _, answer in unseen]),
    )
    by_family = {
        wanted: proportion([answer == "unknown" for name, answer in unseen if name == wanted]) for wanted in UNSEEN
    }
    return Result("unknown", snr_db, count, figures, Counter(unseen + known), measured(**by_family))


def lone_scene(draw: Draw, family: Family, in_band_snr_db: float, length: int = TILE_SAMPLES) -> Scene:
    """One member of the family, on throughout or in a burst, on ``length`` real or complex samples."""
    real = draw.chance(REAL_PROBABILITY)
    span = length // 2 if real else length
    duration = span if draw.chance(0.5) else draw.log_uniform(SHORTEST_UNSEEN_BURST, 0.9 * span)
    start = draw.uniform(0, span - duration)
    emitter = family(draw, start, start + duration)
    low, high = emitter.band()
    carrier = draw.uniform(-0.48 - low, 0.48 - high)
    emitter = replace(
        emitter,
        carrier=math.copysign(max(abs(carrier), CLEAR_OF_DC), carrier),
        snr_db=in_band_snr_db + 10 * math.log10(max(high - low, NARROWEST_BAND)),
        phase=draw.uniform(),
    )
    return Scene([emitter.as_real_if() if real else emitter], length, draw.seed(), real)


def _answers(
    analyze: Analyze, families: dict[str, Family], snr_db: float, count: int, seed: int
) -> list[tuple[str, str]]:
    """Each frame's family, and the label that covers the most of its emitter."""
    answers = []
    for index in range(count):
        name = list(families)[index % len(families)]
        scene = lone_scene(Draw(EVALUATION_STREAM, seed, index), families[name], snr_db)
        (truth,) = scene.truths()
        band_hz = truth.low * TASK_RATE_HZ, truth.high * TASK_RATE_HZ
        target = Target(name, int(truth.start), math.ceil(truth.stop), band_hz)
        answers.append((name, covers([target], analyze(scene.render()), TASK_RATE_HZ)[0].label or NOTHING))
    return answers
