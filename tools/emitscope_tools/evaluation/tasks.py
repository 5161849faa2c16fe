"""The benchmark tasks that docs/model.md defines, run on one model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

import emitscope
from emitscope.analysis.model import ModelChoice
from emitscope_tools.evaluation import bands, calibration, noise, pulses, scenes, unknown
from emitscope_tools.evaluation.figures import Result
from emitscope_tools.evaluation.generators.bands.catalogue import BUSY_BANDS
from emitscope_tools.evaluation.generators.scenes import TASK_RATE_HZ


class Defaults(NamedTuple):
    examples: int
    """At each SNR."""
    snrs_db: tuple[float, ...] = ()
    """Empty for a task that has no SNR to choose."""


TASKS = {
    "pulses": Defaults(6000, (-12, -9, -6, -3, 0, 3, 6, 9)),
    "scenes": Defaults(500, (-27, -24, -21, -18, -15, -12, 0, 20)),
    "irregular": Defaults(500, (-21, -15, 0)),
    "parameters": Defaults(500, (-12,)),
    "noise": Defaults(2000),
    "unknown": Defaults(600, (10,)),
    "bands": Defaults(3 * len(BUSY_BANDS)),
    "calibration": Defaults(1000),
}


@dataclass(frozen=True)
class Evaluation:
    device: str = "auto"
    model: ModelChoice = None
    seed: int = 0

    def run(self, task: str, count: int, snr_db: float | None = None) -> Result:
        if task == "noise":
            return noise.score(self._analyze, count, self.seed)
        if task == "bands":
            return bands.score(self._analyze, count, self.seed)
        if task == "calibration":
            return calibration.score(self._classify, self._analyze, count, self.seed)
        assert snr_db is not None
        if task == "pulses":
            return pulses.score(self._classify, snr_db, count, self.seed)
        score = {
            "scenes": scenes.score,
            "irregular": scenes.score_irregular,
            "parameters": scenes.score_parameters,
            "unknown": unknown.score,
        }[task]
        return score(self._analyze, snr_db, count, self.seed)

    def _classify(self, cut_outs: list[np.ndarray], labels: Sequence[str]) -> list[emitscope.Classification]:
        return emitscope.classify(cut_outs, TASK_RATE_HZ, labels, device=self.device, model=self.model)

    def _analyze(self, samples: np.ndarray, rate_hz: float = TASK_RATE_HZ) -> list[emitscope.Detection]:
        return emitscope.analyze(samples, rate_hz, device=self.device, model=self.model)
