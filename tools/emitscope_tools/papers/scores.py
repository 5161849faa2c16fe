"""Scores a classifier on the `pulses` task, and a detector's front end on `scenes`."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

import emitscope
from emitscope.analysis.model import Model
from emitscope.analysis.propose.boxes import Candidate, decode
from emitscope.analysis.propose.cells import CELL
from emitscope.analysis.resolve.duplicates import LEAST_OBJECTNESS
from emitscope.dsp.image import tile_image
from emitscope_engines.device import choose_device
from emitscope_tools.evaluation import EVALUATION_STREAM, pulses, scenes
from emitscope_tools.evaluation.figures import mean, measured
from emitscope_tools.evaluation.generators.scenes import TASK_RATE_HZ, task_scene
from emitscope_tools.papers.front_ends import FrontEnd
from emitscope_tools.papers.rows import Row, Timed
from emitscope_tools.simulator.draws import Draw

LIKENESS_FRAMES, LIKENESS_SNR_DB = 12, -15.0


def classifier_rows(method: str, model: Model, device: str, snrs_db: Sequence[float], count: int) -> Iterator[Row]:
    def classify(given: list[np.ndarray], labels: Sequence[str]) -> list[emitscope.Classification]:
        return emitscope.classify(given, 1.0, labels, device=device, model=model)

    pulses.answers(classify, [0.0], 0)  # loads the networks, which is not to be timed
    for snr_db in snrs_db:
        timed = Timed(classify)
        accuracy = pulses.score(timed, snr_db, count).figures["accuracy"]
        yield Row(method, snr_db, count, {"accuracy": accuracy}, {"cpu_ms": timed.cpu_ms / count})


def scene_rows(method: str, analyze: scenes.Analyze, snrs_db: Sequence[float], count: int) -> Iterator[Row]:
    for snr_db in snrs_db:
        figures = scenes.score(analyze, snr_db, count).figures
        yield Row(method, snr_db, count, measured(f1=figures.get("f1"), map=figures.get("map")))


def likeness_row(front_end: FrontEnd) -> Row:
    """The correlation of a front end's pixels with the default chain's, and its time after the cyclic means."""
    draws = (Draw(EVALUATION_STREAM, 0, index) for index in range(LIKENESS_FRAMES))
    images = [tile_image(task_scene(draw, LIKENESS_SNR_DB).render()) for draw in draws]
    front_end.planes(images[0])  # fills its caches
    timed = Timed(front_end.planes)
    likeness = mean([np.corrcoef(timed(image)[0].ravel(), image.planes[0].ravel())[0, 1] for image in images])
    costs = {"cpu_ms": timed.cpu_ms / len(images)}
    return Row(front_end.name, LIKENESS_SNR_DB, len(images), measured(likeness=likeness), costs)


class BareDetector:
    """A detector's confident boxes, without the classifier and checks that would make up for a poor front end."""

    def __init__(self, front_end: FrontEnd, model: Path, device: str) -> None:
        self._front_end, self._device = front_end, choose_device(device)
        self._detector = self._device.open("detector", model)

    def __call__(self, samples: np.ndarray) -> list[emitscope.Detection]:
        image = tile_image(samples)
        grid, cells = image.means.grid, self._detector.run({"planes": self._front_end.planes(image)[None]})
        return [
            emitscope.Detection(
                label=self._detector.card.labels[found.probabilities.argmax()],
                confidence=found.confidence,
                start_sample=round(found.box.start * grid.samples_per_column),
                stop_sample=round(found.box.stop * grid.samples_per_column),
                freq_low_hz=grid.frequency(found.box.low) * TASK_RATE_HZ,
                freq_high_hz=grid.frequency(found.box.high) * TASK_RATE_HZ,
                snr_db=np.nan,
            )
            for found in decode(cells[0], grid.filled_columns)
            if _is_confident(found)
        ]


def _is_confident(found: Candidate) -> bool:
    """Noise offers far more short boxes than long ones, so a short one needs a higher objectness."""
    columns = max(found.box.stop - found.box.start, CELL)
    return found.objectness * columns / (columns + CELL / 4) >= LEAST_OBJECTNESS
