"""The detector's training examples and loss."""

from itertools import pairwise

import numpy as np
import torch
from torch.nn import functional

from emitscope.analysis.propose.cells import CELL, CENTRE, LOG_WIDTH, LOGIT, NARROWEST_ROWS, START, STOP
from emitscope.dsp.arrays import pad_time
from emitscope.dsp.image import ROWS, Grid, tile_image
from emitscope.dsp.zoom import Box
from emitscope_tools.simulator.air import random_scene
from emitscope_tools.simulator.draws import Draw
from emitscope_tools.simulator.emitter import Emitter
from emitscope_tools.simulator.families import DETECTOR_LABELS
from emitscope_tools.simulator.scene import Scene

BATCH_COLUMNS = 2048
FRAME_COLUMNS = {64: 1.4, 128: 5.6, 256: 3.0}
"""How often each image width is drawn. PyTorch's bfloat16 convolution has given NaN gradients on narrower ones."""
VIEW_COLUMNS = 64
"""How far along time a cell is expected to see: longer silences split a box, and a slow sweep's band is local."""
DC_VISIBLE = 0.05
"""The amplitude at which a receiver's DC offset shows as a line. It is taught as `cw`; the analysis drops it."""


def draw_scene(draw: Draw, columns: int) -> Scene:
    """A scene whose image has at most that many columns."""
    real = draw.chance(0.14)
    filled = columns - draw.uniform(0, 30) * draw.chance(0.3)
    if columns <= 64 and draw.chance(0.4):
        filled = draw.log_uniform(2, 32)
    return random_scene(draw, int(filled * Grid(real, 0).samples_per_column), real)


def labelled_boxes(scene: Scene) -> list[tuple[str, Box, Emitter]]:
    grid = Grid(scene.real, scene.length)
    scale = grid.samples_per_column
    return [
        (truth.label, Box(truth.start / scale, truth.stop / scale, grid.row(truth.low), grid.row(truth.high)), emitter)
        for emitter in scene.emitters
        for truth in emitter.truths(0, scene.length, VIEW_COLUMNS * scale)
    ]


def batch(draw: Draw) -> tuple[dict[str, np.ndarray], np.ndarray]:
    columns = draw.weighted(FRAME_COLUMNS)
    scenes = [draw_scene(draw, columns) for _ in range(BATCH_COLUMNS // columns)]
    images = [tile_image(scene.render()).planes for scene in scenes]
    planes = np.stack([pad_time(image, 0, columns - image.shape[-1]) for image in images])
    return {"planes": planes}, np.stack([cell_targets(scene, columns) for scene in scenes])


def loss(cells: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    """In ``targets`` the logit's field holds a weight that is 0 for an empty cell."""
    weights = targets[:, LOGIT]
    filled = weights > 0
    # Cross-entropy, unlike a focal loss, keeps scores calibrated: the decoder adds them up to count emitters.
    total = functional.binary_cross_entropy_with_logits(cells[:, LOGIT], filled.float(), reduction="sum")
    predicted, wanted = (tensor.movedim(1, -1)[filled] for tensor in (cells, targets))
    errors = functional.smooth_l1_loss(predicted, wanted, reduction="none", beta=0.03)
    width = wanted[:, LOG_WIDTH].exp().clamp(min=1)
    boxes = 2 * errors[:, CENTRE] / width + errors[:, LOG_WIDTH] + errors[:, START] + errors[:, STOP]
    return (total + 2 * (weights[filled] * boxes).sum()) / (4 * cells.shape[0] * cells.shape[-1])


def cell_targets(scene: Scene, columns: int) -> np.ndarray:
    grid = Grid(scene.real, scene.length)
    targets = np.zeros((5, len(DETECTOR_LABELS), ROWS // CELL, columns // CELL), np.float32)
    if abs(scene.receiver.dc) > DC_VISIBLE:
        whole = Box(0, scene.length / grid.samples_per_column, grid.dc_row, grid.dc_row)
        mark(targets[:, DETECTOR_LABELS.index("cw")], whole, None, grid)
    for label, box, emitter in labelled_boxes(scene):
        for part in _ramps(box, emitter, grid) if label == "lfm" else [box]:
            mark(targets[:, DETECTOR_LABELS.index(label)], part, emitter if label in ("lfm", "hop") else None, grid)
    return targets


def _ramps(box: Box, emitter: Emitter, grid: Grid) -> list[Box]:
    """A sawtooth too slow to repeat within a cell's view is taught one ramp at a time."""
    scale = emitter.stretch / grid.samples_per_column
    period = emitter.waveform.params["period"] * scale
    if period < 1.5 * VIEW_COLUMNS or emitter.lead is None or not emitter.waveform.frequency:
        return [box]
    first = box.start + 0.1 + (-emitter.lead * scale - box.start - 0.1) % period
    edges = [box.start, *np.arange(first, box.stop - 0.1, period).tolist(), box.stop]
    return [
        box._replace(start=start + 1e-3, stop=stop - 1e-3) for start, stop in pairwise(edges) if stop - start > 0.01
    ]


def mark(fields: np.ndarray, box: Box, moving: Emitter | None, grid: Grid) -> None:
    """Fill one label's ``(fields, rows, columns)`` along the middle of a box."""
    column = np.arange(int(box.start // CELL), int(np.ceil(box.stop / CELL)))
    start, stop = np.maximum(box.start / CELL - column, 0), np.minimum(box.stop / CELL - column - 1, 0)
    covered = 1 + stop - start
    wanted = covered >= min(0.1, covered.max())  # a fragment of a longer box is not worth a cell
    column, start, stop = column[wanted], start[wanted], stop[wanted]
    low, high = np.full(len(column), box.low), np.full(len(column), box.high)
    if moving:
        views = np.clip((column[::2, None] + 1) * CELL + np.array([-VIEW_COLUMNS, VIEW_COLUMNS]), box.start, box.stop)
        bands = grid.row(np.array([moving.band(*view * grid.samples_per_column) for view in views]))
        low, high = np.repeat(bands, 2, axis=0)[: len(column)].T
    width = np.maximum(high - low, NARROWEST_ROWS) / CELL
    offset = (low + high) / 2 / CELL - (np.arange(fields.shape[1])[:, None] + 0.5)
    reach = np.clip(0.2 * width, 0.8, 5)
    taken = fields[LOGIT][:, column] > 0
    row, index = np.nonzero(
        (np.abs(offset) <= reach) & (~taken | (np.abs(offset) <= np.abs(fields[CENTRE][:, column])))
    )
    at = row, column[index]
    shared = taken[row, index]
    fields[LOGIT][at] = np.sqrt(0.8 / reach[index] * max(8 / len(column), 1))  # or short bursts would hardly count
    fields[CENTRE][at], fields[LOG_WIDTH][at] = offset[row, index], np.log(width[index])
    fields[START][at] = np.where(shared, np.minimum(fields[START][at], start[index]), start[index])
    fields[STOP][at] = np.where(shared, np.maximum(fields[STOP][at], stop[index]), stop[index])
