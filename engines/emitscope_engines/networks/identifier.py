"""Names a whole emission from its signature: spectra, rhythms, histograms, traces and two spectrograms."""

import math

import torch
from torch import nn

from emitscope_engines.engine import EMBEDDING_CONCENTRATION, EMBEDDING_SIZE
from emitscope_engines.networks.layers import Residual, conv, mean_and_max

HIDDEN_SIZE = 224
REFERENCES = 2048


def _along(*layers: tuple[int, int, int]) -> nn.Sequential:
    """Each layer's inputs, outputs and stride along the last axis."""
    return nn.Sequential(*(conv(inputs, outputs, (1, 5), (1, stride)) for inputs, outputs, stride in layers))


class Embedding(nn.Module):
    """A unit vector, then the log of how densely ordinary waveforms lie about it. It is fitted after training."""

    def __init__(self, features: int) -> None:
        super().__init__()
        self.centre: torch.Tensor
        self.projection: torch.Tensor
        self.references: torch.Tensor
        self.register_buffer("centre", torch.zeros(features))
        self.register_buffer("projection", torch.eye(features, EMBEDDING_SIZE))
        self.register_buffer("references", torch.zeros(EMBEDDING_SIZE, REFERENCES))

    def direction(self, features: torch.Tensor) -> torch.Tensor:
        projected = (features - self.centre) @ self.projection
        return projected / ((projected * projected).sum(1, keepdim=True) + 1e-4).sqrt()

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        direction = self.direction(features)
        kernels = EMBEDDING_CONCENTRATION * (direction @ self.references - 1)
        nearest = kernels.amax(1, keepdim=True)  # taken out, or the rest would underflow in half precision
        density = nearest + (kernels - nearest).exp().sum(1, keepdim=True).log() - math.log(REFERENCES)
        return torch.cat([direction, density], dim=1)


class Identifier(nn.Module):
    """Where a thing lies matters in rhythms and histograms, which are flattened; the other views are pooled."""

    def __init__(self, label_count: int) -> None:
        super().__init__()
        self.spectra = _along((8, 24, 2), (24, 32, 2), (32, 48, 4))
        self.rhythms = _along((11, 32, 2), (32, 32, 2), (32, 48, 4))
        self.histograms = _along((14, 48, 2), (48, 64, 4))
        self.traces = _along((3, 16, 2), (16, 32, 2), (32, 32, 2))
        self.spectrograms = nn.Sequential(
            nn.Conv2d(1, 16, 4, 2, 1), nn.ReLU(), conv(16, 24, stride=2), conv(24, 32, stride=2)
        )
        self.figures = conv(26, 64, 1)
        joined = 2 * 48 + 48 * 8 + 64 * 4 + 2 * 32 * 5 + 2 * 32 * 2 + 64
        self.hidden = nn.Sequential(conv(joined, HIDDEN_SIZE, 1), Residual(HIDDEN_SIZE, 1), Residual(HIDDEN_SIZE, 1))
        self.head = nn.Linear(HIDDEN_SIZE, label_count)
        self.embedding = Embedding(joined + HIDDEN_SIZE)

    def forward(
        self,
        spectra: torch.Tensor,
        rhythms: torch.Tensor,
        histograms: torch.Tensor,
        traces: torch.Tensor,
        spectrograms: torch.Tensor,
        figures: torch.Tensor,
    ) -> torch.Tensor:
        """Each label's logit, then the `Embedding`."""
        branches = (
            mean_and_max(self.spectra(spectra[:, :, None]), (3,)),
            self.rhythms(rhythms[:, :, None]),
            self.histograms(histograms[:, :, None]),
            mean_and_max(self.traces(traces), (3,)),
            *(mean_and_max(half, (2, 3)) for half in self.spectrograms(spectrograms).split(4, dim=3)),
            self.figures(figures[..., None, None]),
        )
        joined = torch.cat([branch.flatten(1) for branch in branches], dim=1)
        hidden = self.hidden(joined[..., None, None]).flatten(1)
        return torch.cat([self.head(hidden), self.embedding(torch.cat([joined, hidden], dim=1).detach())], dim=1)
