"""How a detector is trained on one front end: on the `scenes` task alone, with the same frames for every front end."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from emitscope.analysis.networks import DETECTOR_SHAPES
from emitscope.analysis.propose.cells import CELL
from emitscope.dsp.image import ROWS, tile_image
from emitscope_engines.engine import Card
from emitscope_engines.networks.detector import Detector
from emitscope_tools.evaluation.generators.scenes import task_scene
from emitscope_tools.papers.front_ends import FrontEnd
from emitscope_tools.simulator.draws import Draw
from emitscope_tools.simulator.families import DETECTOR_LABELS
from emitscope_tools.simulator.scene import Scene
from emitscope_tools.training import detector_task
from emitscope_tools.training.trainer import TRAINING_STREAM, Batch, Recipe

CROPS, CROP_COLUMNS = 8, 128
SHIFT_CELLS = 6
"""The furthest that a crop moves in frequency, so that a frame seen again is not quite the same."""
SCENE_SNR_RANGES_DB = {(-25.0, -12.0): 0.75, (-12.0, 20.0): 0.25}
"""Each range's fraction of the frames."""
CACHED_FRAMES = 1024


def recipe(front_end: str, frames: int, seed: int) -> Recipe:
    card = Card(list(DETECTOR_LABELS), FrontEnd(front_end).settings, DETECTOR_SHAPES)
    return Recipe(Detector, _Crops(front_end, frames, seed), detector_task.loss, card)


@dataclass(frozen=True)
class _Crops:
    """Of a fixed set of frames, which take longer to simulate than to learn from."""

    front_end: str
    frames: int
    seed: int

    def __call__(self, draw: Draw) -> Batch:
        planes, targets = np.zeros((CROPS, 2, ROWS, CROP_COLUMNS), np.float32), []
        for crop in planes:
            scene, plane = _frame(self.front_end, self.seed, draw.integer(0, self.frames - 1))
            columns = plane.shape[-1]
            first, shift = draw.integer(0, (columns - CROP_COLUMNS) // CELL), draw.integer(-SHIFT_CELLS, SHIFT_CELLS)
            crop[0] = np.roll(plane[:, first * CELL :][:, :CROP_COLUMNS], shift * CELL, axis=0)
            cells = detector_task.cell_targets(scene, columns)[..., first : first + CROP_COLUMNS // CELL]
            targets.append(np.roll(cells, shift, axis=-2))
        return {"planes": planes}, np.stack(targets)


@lru_cache(maxsize=CACHED_FRAMES)
def _frame(front_end: str, seed: int, index: int) -> tuple[Scene, np.ndarray]:
    draw = Draw(TRAINING_STREAM, seed, index, 1)
    scene = task_scene(draw, draw.uniform(*draw.weighted(SCENE_SNR_RANGES_DB)))
    return scene, FrontEnd(front_end).planes(tile_image(scene.render()))[0].astype(np.float16)
