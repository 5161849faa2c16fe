"""The identifier's training examples and loss."""

import numpy as np
import torch
from torch.nn import functional

from emitscope.dsp.signature import SHAPES, signature
from emitscope_tools.simulator.draws import Draw
from emitscope_tools.simulator.single_signals.clean import MAX_TIME_BANDWIDTH
from emitscope_tools.simulator.single_signals.cut_out import CutOut, cut_out
from emitscope_tools.simulator.single_signals.kinds import KINDS

IDENTIFIER_LABELS = tuple(KINDS)
IDENTIFIER_PRIORS = dict.fromkeys(IDENTIFIER_LABELS, 1.0) | {
    "cw": 1.3, "pulse": 1.6, "lfm": 1.7, "fm_tri": 0.6, "fm_sin": 0.7, "bpsk": 1.2, "fsk2": 1.7, "fsk4": 1.3,
    "ofdm": 1.7, "fm": 2.2, "ssb": 0.7, "psk8": 0.8, "qam": 0.9, "mfsk": 0.8, "unknown": 1.7,
}  # fmt: skip
"""Broad families get more examples, and those that are common on the air win a doubtful case."""
LONG_PROBABILITY = dict.fromkeys(IDENTIFIER_LABELS, 0.16) | {"noise": 0.45, "ofdm": 0.4, "fm": 0.25, "ssb": 0.35}
"""Long sequences cost the most, but only they show a cellular prefix, or speech with its pauses."""
USUAL_TIME_BANDWIDTH = 3000
BATCH, FRESH = 256, 72
"""An example costs several times more to make than to learn from, so each is used three or four times."""
POOL = 40_000


def example(draw: Draw, label: str) -> CutOut:
    if draw.chance(LONG_PROBABILITY[label]):
        time_bandwidth = draw.log_uniform(USUAL_TIME_BANDWIDTH, 1.2 * MAX_TIME_BANDWIDTH)
    else:
        time_bandwidth = draw.log_uniform(8 if draw.chance(0.2) else 100, USUAL_TIME_BANDWIDTH)
    return cut_out(draw, KINDS[label](draw, time_bandwidth))


class Pool:
    """Makes batches from a few new examples and many recent ones. A resumed run starts with an empty pool."""

    def __init__(self) -> None:
        self._views: dict[str, np.ndarray] = {}
        self._labels, self._made = np.zeros(POOL, np.int64), 0

    def __call__(self, draw: Draw) -> tuple[dict[str, np.ndarray], np.ndarray]:
        self._views = self._views or {name: np.zeros((POOL, *shape), np.float16) for name, shape in SHAPES.items()}
        # While the pool is small, its examples would be used far more often than the later ones.
        for _ in range(BATCH if self._made < POOL // 16 else FRESH):
            label, place = draw.weighted(IDENTIFIER_PRIORS), self._made % POOL
            sequence, fill, _ = example(draw, label)
            for name, view in signature(sequence, fill).items():
                self._views[name][place] = view
            self._labels[place], self._made = IDENTIFIER_LABELS.index(label), self._made + 1
        chosen = draw.rng.choice(min(self._made, POOL), BATCH, replace=False)
        inputs = {name: torch.from_numpy(views[chosen]).float().numpy() for name, views in self._views.items()}
        return inputs, self._labels[chosen]


def loss(outputs: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    return functional.cross_entropy(outputs[:, : len(IDENTIFIER_LABELS)], targets, label_smoothing=0.005)
