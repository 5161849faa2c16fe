"""The tasks that docs/model.md defines."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import emitscope
from emitscope.analysis.framing import FRAME_SAMPLES
from emitscope_tools.simulator.draws import Draw
from emitscope_tools.simulator.emitter import Truth
from emitscope_tools.simulator.pulses import PULSE_LABELS, task_pulse
from emitscope_tools.simulator.radar import TASK_RATE_HZ, TASK_SAMPLES, task_scene
from emitscope_tools.simulator.receiver import Filter, Receiver
from emitscope_tools.simulator.scene import Scene

EVALUATION_STREAM = 2
NARROWEST_BAND = 1 / 128
PULSE_SNRS_DB = (-12, -9, -6, -3, 0, 6, 9)
SCENE_SNRS_DB = (-27, -24, -21, -18, -15, -12, 0, 20)


@dataclass(frozen=True)
class Evaluation:
    device: str = "auto"
    model: Path | None = None
    seed: int = 0

    def pulses_accuracy(self, snr_db: float, count: int) -> float:
        draw = Draw(EVALUATION_STREAM, self.seed)
        labels = [PULSE_LABELS[index % len(PULSE_LABELS)] for index in range(count)]
        pulses = [task_pulse(draw, label, snr_db) for label in labels]
        answers = emitscope.classify(pulses, 1.0, PULSE_LABELS, device=self.device, model=self.model)
        return sum(answer.label == label for answer, label in zip(answers, labels, strict=True)) / count

    def scenes_f1(self, snr_db: float, count: int) -> float:
        matched = reported = planted = 0
        for index in range(count):
            scene = task_scene(Draw(EVALUATION_STREAM, self.seed, index), snr_db)
            detections, truths = self._analyze(scene), scene.truths()
            matched += sum(_is_found(truth, detections) for truth in truths)
            reported, planted = reported + len(detections), planted + len(truths)
        return 2 * matched / (reported + planted)

    def noise_detections(self, count: int) -> int:
        """In that many frames: real and complex, flat and with a roll-off and a DC spike."""
        total = 0
        for index in range(count):
            draw, real = Draw(EVALUATION_STREAM, self.seed, index), index % 2 == 1
            edge = draw.uniform(0.3, 0.45)
            shaped = Receiver(filter=Filter(-edge, edge, 0.5 - edge, draw.uniform(1, 20)), dc=draw.amplitude(-28, 25))
            total += len(
                self._analyze(Scene([], FRAME_SAMPLES, draw.seed(), real, shaped if index % 4 > 1 else Receiver()))
            )
        return total

    def _analyze(self, scene: Scene) -> list[emitscope.Detection]:
        return emitscope.analyze(scene.render(), TASK_RATE_HZ, device=self.device, model=self.model)


def _is_found(truth: Truth, detections: Sequence[emitscope.Detection]) -> bool:
    """A scene's labels all differ, so no detection can match two emitters."""
    low, high = _widened(truth.low, truth.high)
    for detection in detections:
        found_low, found_high = _widened(detection.freq_low_hz / TASK_RATE_HZ, detection.freq_high_hz / TASK_RATE_HZ)
        overlap = (min(high, found_high) - max(low, found_low)) / (max(high, found_high) - min(low, found_low))
        long_enough = detection.stop_sample - detection.start_sample >= TASK_SAMPLES / 2
        if detection.label == truth.label and long_enough and overlap >= 0.5:
            return True
    return False


def _widened(low: float, high: float) -> tuple[float, float]:
    extra = max(NARROWEST_BAND - (high - low), 0) / 2
    return low - extra, high + extra
