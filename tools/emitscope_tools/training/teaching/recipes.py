"""Fine-tuning: the user's annotations are the truth where they lie, and the starting model's answers everywhere else.

Matching its answers on simulated scenes keeps the old labels, and their calibration, better than training on them anew.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

import numpy as np
import torch
from scipy.special import softmax
from torch import nn
from torch.nn import functional

from emitscope.analysis.propose.cells import CELL, LOGIT
from emitscope.dsp.arrays import pad_time
from emitscope.dsp.features import CUT_OUT_CONTEXT, cut_out_windows, window_features
from emitscope.dsp.image import ROWS, tile_image, tile_means
from emitscope.dsp.zoom import Box, narrowed
from emitscope_engines.device import CPU
from emitscope_engines.engine import EngineError, network_path
from emitscope_engines.export import restore
from emitscope_tools.simulator.draws import Draw
from emitscope_tools.training import classifier_task, detector_task
from emitscope_tools.training.teaching.examples import GRID, with_neighbours
from emitscope_tools.training.teaching.training_set import TrainingSet
from emitscope_tools.training.trainer import RECIPES, Batch, Recipe

HIDDEN_RATE_FRACTION = 0.15
TEACHING_COLUMNS = 1024
SIMULATED_PROBABILITY, CONFUSER_PROBABILITY, PACKED_PROBABILITY = 0.45, 0.4, 0.7
EXAMPLE_WINDOWS, CONFUSER_WINDOWS, SIMULATED_WINDOWS = 28, 28, 64
CUT_OUT_PROBABILITY = 0.3
NEIGHBOUR_PROBABILITY = 0.35
NEW_LABEL_LOGIT = -2.0
"""Where a new label starts, relative to the old one that it is copied from."""
ABSENT_LOGIT = -20.0

Window = tuple[np.ndarray, Sequence[float]]
"""Samples for the classifier, and their context."""
_engine = cache(CPU.open)
"""Each worker opens its own."""


def recipe(name: str, training_set: TrainingSet, start: Path) -> Recipe:
    card = replace(CPU.open(name, start).card, labels=training_set.labels)
    if card.settings != RECIPES[name].card.settings:
        raise EngineError(f"the {name} in {start} is not of the default kind, which alone can be fine-tuned")
    network, batches = partial(_widened, name, training_set, start), _Batches(training_set, start)
    if name == "detector":
        return Recipe(network, batches.frames, _detector_loss, card, HIDDEN_RATE_FRACTION)
    return Recipe(network, batches.windows, functional.cross_entropy, card, HIDDEN_RATE_FRACTION)


def _widened(name: str, training_set: TrainingSet, start: Path, label_count: int) -> nn.Module:
    """The starting network, in whose head each new label begins as a doubtful copy of the nearest old one."""
    known = training_set.known_labels
    old, new = RECIPES[name].network(len(known)), RECIPES[name].network(label_count)
    restore(old, network_path(start, name))
    copied = [*range(len(known)), *(known.index(taught.nearest_label) for taught in training_set.new_classes)]
    state = old.state_dict()
    for key in ("head.weight", "head.bias"):
        state[key] = state[key].unflatten(0, (-1, len(known)))[:, copied].flatten(0, 1)
    state["head.bias"][len(known) : label_count] += NEW_LABEL_LOGIT
    new.load_state_dict(state)
    for layer in new.modules():
        if isinstance(layer, nn.BatchNorm2d):  # these batches are too unlike the whole to move it
            layer.requires_grad_(False)
    return new.eval()


@dataclass(frozen=True)
class _Batches:
    training_set: TrainingSet
    start: Path

    def frames(self, draw: Draw) -> Batch:
        columns = draw.weighted(detector_task.FRAME_COLUMNS)
        planes, targets = [], []
        for _ in range(TEACHING_COLUMNS // columns):
            samples, boxes = self._frame(draw, columns)
            image = tile_image(samples).planes
            planes.append(pad_time(image, 0, columns - image.shape[-1]))
            targets.append(self._cell_targets(planes[-1], boxes))
        return {"planes": np.stack(planes)}, np.stack(targets)

    def windows(self, draw: Draw) -> Batch:
        own: list[Window] = []
        confusers: list[Window] = []
        labels: list[int] = []
        while len(own) < EXAMPLE_WINDOWS:
            taught = draw.pick(self.training_set.classes)
            cut_out = not taught.boxed or draw.chance(CUT_OUT_PROBABILITY)
            examples = taught.boxed + taught.cut_outs if cut_out else taught.boxed
            frame = taught.frame(draw, min(taught.columns, draw.weighted({32: 4, 64: 3, 128: 1.5, 256: 0.5})), examples)
            own += _windows(draw, frame.samples, frame.boxes[0][1], cut_out)
            labels += [self.training_set.labels.index(taught.label)] * (len(own) - len(labels))
            if len(confusers) < CONFUSER_WINDOWS:
                scene = taught.confuser_scene(draw, frame)
                for _, box, _ in detector_task.labelled_boxes(scene)[:1]:
                    confusers += _windows(draw, scene.render(), box, cut_out)
        windows, contexts = map(np.array, zip(*own, *confusers, strict=True))
        simulated = classifier_task.batch(draw, SIMULATED_WINDOWS // 2, SIMULATED_WINDOWS // 2)[0]
        features = {
            name: np.concatenate([part, simulated[name]]) for name, part in window_features(windows, contexts).items()
        }
        logits = _engine("classifier", self.start).run({name: part[len(own) :] for name, part in features.items()})
        probabilities = np.pad(softmax(logits, axis=1), ((len(own), 0), (0, len(self.training_set.new_classes))))
        probabilities[np.arange(len(own)), labels] = 1
        return features, probabilities

    def _frame(self, draw: Draw, columns: int) -> tuple[np.ndarray, list[tuple[str, Box]]]:
        classes = [taught for taught in self.training_set.classes if taught.boxed]
        if draw.chance(SIMULATED_PROBABILITY) or not classes:
            return detector_task.draw_scene(draw, columns).render(), []
        taught = draw.pick(classes)
        # A short example would count for little alone in a frame, so several follow one another.
        part_columns = min(taught.columns, columns) if draw.chance(PACKED_PROBABILITY) else columns
        parts, boxes, first = [], [], 0.0
        for _ in range(columns // part_columns):
            frame = taught.frame(draw, part_columns)
            if draw.chance(CONFUSER_PROBABILITY):
                parts.append(taught.confuser_scene(draw, frame).render())
            else:
                parts.append((with_neighbours(draw, frame) if draw.chance(NEIGHBOUR_PROBABILITY) else frame).samples)
                boxes += [
                    (label, box._replace(start=box.start + first, stop=box.stop + first)) for label, box in frame.boxes
                ]
            first += len(frame.samples) / ROWS
        return np.concatenate(parts), boxes

    def _cell_targets(self, planes: np.ndarray, boxes: list[tuple[str, Box]]) -> np.ndarray:
        """(2, fields, labels, rows, columns): the starting model's cells, with NaN logits where annotated; marks."""
        cells = _engine("detector", self.start).run({"planes": planes[None]})[0]
        kept, marks = targets = np.zeros((2, len(cells), len(self.training_set.labels), *cells.shape[2:]), np.float32)
        kept[LOGIT], kept[:, : cells.shape[1]] = ABSENT_LOGIT, cells
        for label, box in boxes:
            detector_task.mark(marks[:, self.training_set.labels.index(label)], box, None, GRID)
            rows, columns = (
                slice(max(int(first / CELL) - 1, 0), int(last / CELL) + 2) for first, last in (box[2:], box[:2])
            )
            kept[LOGIT, :, rows, columns] = np.nan
        return targets


def _windows(draw: Draw, samples: np.ndarray, box: Box, cut_out: bool) -> Sequence[Window]:
    """One box's, as `classify` or else as `analyze` would cut them."""
    if cut_out:
        first = int(box.start * ROWS)
        pulse = narrowed(samples[first : max(int(box.stop * ROWS), first + 1)])
        return [(window, CUT_OUT_CONTEXT) for window in draw.rng.permutation(cut_out_windows(pulse, 4))[:2]]
    return classifier_task.box_windows(draw, tile_means(samples), box)


def _detector_loss(cells: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    kept, marks = targets.unbind(1)
    annotated = kept[:, LOGIT].isnan()
    probabilities = kept[:, LOGIT].nan_to_num(ABSENT_LOGIT).sigmoid()
    distillation = functional.binary_cross_entropy_with_logits(cells[:, LOGIT], probabilities, reduction="none")
    distillation = distillation - functional.binary_cross_entropy(probabilities, probabilities, reduction="none")
    errors = functional.smooth_l1_loss(cells[:, LOGIT + 1 :], kept[:, LOGIT + 1 :], reduction="none", beta=0.1)
    distillation = (distillation + probabilities * errors.sum(1))[~annotated].sum() / (
        4 * cells.shape[0] * cells.shape[-1]
    )
    return distillation + detector_task.loss(cells.where(annotated[:, None], ABSENT_LOGIT), marks)
