"""Fits the identifier's embedding, in which one transmitter's emissions lie together and others' apart."""

import numpy as np
import scipy.linalg
import torch

from emitscope.dsp.signature import SHAPES, signature
from emitscope_engines.engine import EMBEDDING_SIZE
from emitscope_engines.networks.identifier import REFERENCES, Identifier
from emitscope_tools.simulator.draws import Draw, Redraw
from emitscope_tools.simulator.single_signals.cut_out import cut_out
from emitscope_tools.simulator.single_signals.kinds import KINDS
from emitscope_tools.training.identifier_task import IDENTIFIER_PRIORS

TRANSMITTERS_PER_STEP, FEWEST_TRANSMITTERS, MOST_TRANSMITTERS = 2, 32, 6400
"""Of training, so that a brief trial is not followed by a long fit."""
EMISSIONS = 4
"""Of each transmitter."""
REDRAW_JITTERS = (0.0, 0.05, 0.15)
"""Of each setting's range. One device repeats its settings exactly; devices of one kind differ a little."""
LEAST_DEVIATION, SHRINKAGE = 0.05, 0.1
"""Added to each feature's standard deviation, and to its standardised variance, so that none is trusted too far."""


def fit_embedding(network: Identifier, draw: Draw, steps: int) -> None:
    count = min(max(TRANSMITTERS_PER_STEP * steps, FEWEST_TRANSMITTERS), MOST_TRANSMITTERS)
    features: list[torch.Tensor] = []
    with torch.no_grad(), network.embedding.register_forward_pre_hook(lambda _, inputs: features.append(inputs[0])):
        for _ in range(count):
            network(**transmitter(draw))
    fit_discriminants(network, torch.stack(features).numpy())


def fit_discriminants(network: Identifier, features: np.ndarray) -> None:
    """Fisher's linear discriminants of ``(transmitters, EMISSIONS, features)``."""
    centre, deviation = features.mean(axis=(0, 1)), features.std(axis=(0, 1)) + LEAST_DEVIATION
    standard = (features - centre) / deviation
    means = standard.mean(axis=1)
    residuals = (standard - means[:, None]).reshape(-1, len(centre))
    within = residuals.T @ residuals / (len(residuals) - len(means)) + SHRINKAGE * np.eye(len(centre))
    best = [len(centre) - EMBEDDING_SIZE, len(centre) - 1]
    ratios, axes = scipy.linalg.eigh(means.T @ means / len(means), within, subset_by_index=best)
    embedding = network.embedding
    embedding.centre.copy_(torch.from_numpy(centre))
    # Scaled so that a projection is about 1 long, which half precision can square.
    embedding.projection.copy_(torch.from_numpy(axes / deviation[:, None] / np.sqrt(ratios.sum())))
    references = np.resize(features[:, 0], (REFERENCES, len(centre)))
    embedding.references.copy_(embedding.direction(torch.from_numpy(references)).T)


def transmitter(draw: Draw) -> dict[str, torch.Tensor]:
    """The signatures of its emissions, which differ in data, length, noise and reception."""
    kind, settings, jitter = KINDS[draw.weighted(IDENTIFIER_PRIORS)], draw.seed(), draw.pick(REDRAW_JITTERS)
    time_bandwidth, signatures = draw.log_uniform(80, 4000), []
    for _ in range(EMISSIONS):
        clean = kind(Redraw(settings, draw.seed(), jitter), time_bandwidth * draw.log_uniform(0.5, 2))
        signatures.append(signature(*cut_out(draw, clean, draw.uniform(5, 30))[:2]))
    return {name: torch.from_numpy(np.stack([views[name] for views in signatures])) for name in SHAPES}
