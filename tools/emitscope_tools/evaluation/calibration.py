"""The `calibration` task: whether a confidence is the probability of being right."""

import numpy as np

from emitscope_tools.evaluation import EVALUATION_STREAM, pulses, scenes
from emitscope_tools.evaluation.figures import Result, calibration_error, measured, reliability
from emitscope_tools.simulator.draws import Draw

PULSE_RANGE_DB, SCENE_RANGE_DB = (-12, 9), (-27, 0)
PULSES_A_FRAME = 6


def score(classify: pulses.Classify, analyze: scenes.Analyze, count: int, seed: int = 0) -> Result:
    """On `pulses` and on ``count`` frames of `scenes`, each example at an SNR of its own within its task's range."""
    generator = Draw(EVALUATION_STREAM, seed, 0, 1).rng
    named = pulses.answers(classify, generator.uniform(*PULSE_RANGE_DB, PULSES_A_FRAME * count).tolist(), seed)
    found = scenes.tallied(analyze, generator.uniform(*SCENE_RANGE_DB, count).tolist(), seed)[0].reported
    figures = measured(
        pulses_error=calibration_error(named.confidences, named.right, np.arange(len(named.right))),
        scenes_error=calibration_error(found["confidence"], found["right"], found["example"]),
    )
    bins = {
        "pulses": reliability(named.confidences, named.right),
        "scenes": reliability(found["confidence"], found["right"]),
    }
    return Result("calibration", None, count, figures, reliability=bins)
