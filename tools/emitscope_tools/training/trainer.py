"""The training loop, with checkpoints that it resumes from."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch import nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn
from torch.utils.data import DataLoader, Dataset

from emitscope.analysis.identify.identifier import IDENTIFIER_SHAPES
from emitscope.analysis.networks import CLASSIFIER_SHAPES, DETECTOR_SHAPES
from emitscope.dsp import features, image, signature
from emitscope_engines.engine import IDENTIFIER, Card, network_path
from emitscope_engines.export import export, restore
from emitscope_engines.networks.classifier import Classifier
from emitscope_engines.networks.detector import Detector
from emitscope_engines.networks.identifier import Identifier
from emitscope_engines.replacing import replacing
from emitscope_tools.simulator.draws import Draw
from emitscope_tools.simulator.families import DETECTOR_LABELS
from emitscope_tools.training import classifier_task, detector_task, identifier_task
from emitscope_tools.training.embedding import fit_embedding
from emitscope_tools.training.optimiser import Optimiser, has_bfloat16

TRAINING_STREAM = 1
"""The first word of every training seed, which evaluation never uses."""
CHECKPOINT_STEPS = 250
AVERAGE_DECAY = 0.995

Batch = tuple[dict[str, np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Recipe:
    network: Callable[[int], nn.Module]
    """From the number of labels. Its last layer is called ``head``."""
    batch: Callable[[Draw], Batch]
    loss: Callable[[torch.Tensor, torch.Tensor], torch.Tensor]
    card: Card
    hidden_rate_fraction: float = 1.0
    """Of the usual learning rate, for the hidden convolutions."""
    finish: Callable[[Any, Draw, int], None] | None = None
    """Fits what is not learnt by gradients. It is given the trained network, and how many steps that took."""


RECIPES = {
    "detector": Recipe(
        Detector, detector_task.batch, detector_task.loss, Card(list(DETECTOR_LABELS), image.SETTINGS, DETECTOR_SHAPES)
    ),
    "classifier": Recipe(
        Classifier,
        classifier_task.batch,
        classifier_task.loss,
        Card(list(DETECTOR_LABELS), features.SETTINGS, CLASSIFIER_SHAPES),
    ),
    IDENTIFIER: Recipe(
        Identifier,
        identifier_task.Pool(),
        identifier_task.loss,
        Card(list(identifier_task.IDENTIFIER_LABELS), signature.SETTINGS, IDENTIFIER_SHAPES),
        finish=fit_embedding,
    ),
}


@dataclass(frozen=True)
class _Batches(Dataset[Batch]):
    """Step ``n`` always gets the same draws, whichever worker makes it and wherever a run resumes."""

    make: Callable[[Draw], Batch]
    seed: int

    def __getitem__(self, step: int) -> Batch:
        return self.make(Draw(TRAINING_STREAM, self.seed, step))


def _single_threaded(worker: int) -> None:
    """The workers already fill the cores."""
    threadpool_limits(1)


def _average_in(averages: Any, weights: Any, updates: torch.Tensor | int) -> None:
    """The memory starts short, or a brief run would keep much of its random start."""
    get_ema_multi_avg_fn(min(AVERAGE_DECAY, (1 + int(updates)) / (10 + int(updates))))(averages, weights, updates)


class Trainer:
    """Trains one network, going on from ``folder``'s checkpoint, or else from the model in ``start``.

    ``name`` names its files and, unless a ``recipe`` is given, one of `RECIPES`.
    """

    def __init__(
        self,
        name: str,
        folder: Path,
        device: str,
        seed: int = 0,
        start: Path | None = None,
        recipe: Recipe | None = None,
    ) -> None:
        self.name, self.recipe, self.done = name, recipe or RECIPES[name], 0
        self.device, self._seed, self._checkpoint = device, seed, folder / f"{name}.checkpoint"
        torch.manual_seed(seed)
        self._network = self.recipe.network(len(self.recipe.card.labels)).to(device)
        if start:
            restore(self._network, network_path(start, name))
        self._network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._average = AveragedModel(self._network, multi_avg_fn=_average_in, use_buffers=True)
        self._optimiser = Optimiser(self._network, self.recipe.hidden_rate_fraction)
        self._parts: list[Any] = [self._network, self._average, *self._optimiser.parts]
        folder.mkdir(parents=True, exist_ok=True)
        if self._checkpoint.exists():
            saved = torch.load(self._checkpoint, map_location="cpu", weights_only=True)
            self.done = saved["done"]
            for part, state in zip(self._parts, saved["parts"], strict=True):
                part.load_state_dict(state)

    @property
    def network(self) -> nn.Module:
        """With the running average of the weights."""
        return self._average.module

    def export(self) -> Path:
        """Write `network` into the folder, as a model."""
        path, network = self._checkpoint.with_suffix(".onnx"), copy.deepcopy(self.network).cpu().eval()
        if self.recipe.finish:
            self.recipe.finish(network, Draw(TRAINING_STREAM, self._seed, self.done), self.done)
        export(network, self.recipe.card, path)
        return path

    def run(self, steps: int, workers: int = 0) -> Iterator[float]:
        """Train until ``steps`` are done in all, yielding each step's loss."""
        loader = DataLoader(
            _Batches(self.recipe.batch, self._seed),
            None,
            sampler=range(self.done, steps),
            num_workers=workers,
            worker_init_fn=_single_threaded,
        )
        halved = has_bfloat16(self.device)
        for inputs, targets in loader:
            with torch.autocast(self.device, torch.bfloat16, enabled=halved):
                outputs = self._network(**{name: value.to(self.device) for name, value in inputs.items()})
            loss = self.recipe.loss(outputs.float(), targets.to(self.device))
            if not loss.isfinite():
                raise FloatingPointError(f"the {self.name}'s loss is not finite at step {self.done}")
            loss.backward()
            self._optimiser.step(self.done, steps)
            self._average.update_parameters(self._network)
            self.done += 1
            if self.done % CHECKPOINT_STEPS == 0 or self.done == steps:
                self._save()
            yield loss.item()

    def _save(self) -> None:
        with replacing(self._checkpoint) as draft, draft.open("wb") as file:
            torch.save({"done": self.done, "parts": [part.state_dict() for part in self._parts]}, file)
