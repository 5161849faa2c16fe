"""A one-pass, YOLO-style detector, convolutional in time."""

import torch
from torch import nn
from torch.nn import functional

from emitscope_engines.networks.layers import Residual, conv

FIELDS = 5
"""For each cell and label: logit, band centre, log band width, start, stop."""


class Detector(nn.Module):
    """Planes ``(batch, 2, 512, columns)`` to cells ``(batch, FIELDS, labels, 64, columns / 8)``.

    Every label has its own box in every cell, so that emitters of different kinds can lie on top of each other.
    """

    def __init__(self, label_count: int) -> None:
        super().__init__()
        self.label_count = label_count
        self.fine = nn.Sequential(nn.PixelUnshuffle(4), conv(32, 32), conv(32, 48, stride=2), Residual(48))
        self.middle = nn.Sequential(conv(48, 80, stride=2), Residual(80))
        self.coarse = nn.Sequential(conv(80, 112, stride=2), Residual(112, (1, 5)), Residual(112, (7, 1)))
        # A receiver's DC spike and filter edges lie at fixed rows.
        self.row_bias = nn.Parameter(torch.zeros(1, 112, 16, 1))
        # Harmonics and images can lie anywhere in the band: only the strongest signal at that time explains them.
        self.whole_band = nn.Conv2d(112, 112, 1)
        self.context = nn.Sequential(Residual(112, (7, 1)), Residual(112, (1, 3)), conv(112, 80, 1))
        self.merge_middle = nn.Sequential(Residual(80), conv(80, 48, 1))
        self.merge_fine = nn.Sequential(Residual(48), conv(48, 96, 1))
        self.head = nn.Conv2d(96, FIELDS * label_count, 1)
        with torch.no_grad():
            self.head.weight *= 0.1
            assert self.head.bias is not None
            self.head.bias[:label_count] = -6.0  # nearly every cell is empty

    def forward(self, planes: torch.Tensor) -> torch.Tensor:
        fine = self.fine(planes)
        middle = self.middle(fine)
        coarse = self.coarse(middle)
        coarse = self.context(coarse + self.row_bias.to(coarse.dtype) + self.whole_band(coarse.amax(2, keepdim=True)))
        middle = self.merge_middle(middle + _enlarge(coarse))
        cells = self.head(self.merge_fine(fine + _enlarge(middle)))
        return cells.unflatten(1, (FIELDS, self.label_count))


def _enlarge(features: torch.Tensor) -> torch.Tensor:
    return functional.interpolate(features, scale_factor=2.0)
