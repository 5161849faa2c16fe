"""Names one window of samples: a detection's zoom, or a cut-out pulse."""

import torch
from torch import nn

from emitscope_engines.networks.layers import Residual, conv, mean_and_max

MATCHES = 34
"""Matched filters' scores for each window."""


def _along_series(*layers: tuple[int, int, int]) -> nn.Sequential:
    return nn.Sequential(*(conv(inputs, outputs, (1, 5), (1, stride)) for inputs, outputs, stride in layers))


class Classifier(nn.Module):
    """Time-frequency planes carry weak signals; traces and spectra tell strong, fast keyings apart."""

    def __init__(self, label_count: int) -> None:
        super().__init__()
        self.planes = nn.Sequential(
            conv(8, 32, stride=(2, 1)), conv(32, 48, stride=(1, 2)), conv(48, 64, stride=2), Residual(64)
        )
        self.shapes = nn.Sequential(conv(64, 96, stride=2), Residual(96))
        self.tones = nn.Sequential(conv(128, 96, (5, 1)), Residual(96, (7, 1)))
        self.traces = _along_series((8, 32, 2), (32, 48, 2), (48, 64, 2), (64, 64, 2))
        self.spectra = _along_series((4, 16, 2), (16, 32, 2), (32, 48, 4), (48, 48, 2))
        self.context = nn.Sequential(nn.Linear(4, 32), nn.ReLU())
        self.hidden = nn.Sequential(conv(2 * (96 + 96 + 64 + 48) + 32, 192, 1), Residual(192, 1))
        self.matches = nn.Sequential(conv(MATCHES, 96, 1), Residual(96, 1), conv(96, 192, 1))
        self.head = nn.Linear(192, label_count)

    def forward(
        self,
        planes: torch.Tensor,
        traces: torch.Tensor,
        spectra: torch.Tensor,
        context: torch.Tensor,
        matches: torch.Tensor,
    ) -> torch.Tensor:
        plane_features = self.planes(planes)
        branches = (
            self.shapes(plane_features),
            self.tones(mean_and_max(plane_features, (3,))),
            self.traces(traces[:, :, None]),
            self.spectra(spectra[:, :, None]),
        )
        pooled = [mean_and_max(branch, (2, 3)) for branch in branches]
        joined = self.hidden[0](torch.cat([*pooled, self.context(context)[..., None, None]], dim=1))
        return self.head(self.hidden[1](joined + self.matches(matches[..., None, None])).flatten(1))
