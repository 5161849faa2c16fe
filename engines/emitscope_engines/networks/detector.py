"""A one-pass, YOLO-style detector, convolutional in time."""

import torch
from torch import nn
from torch.nn import functional

from emitscope_engines.engine import DETECTOR_FIELDS
from emitscope_engines.networks.layers import Patches, Residual, conv


class AcrossBand(nn.Module):
    """Attention along frequency, which pairs an FSK signal's distant tones, and a harmonic with its cause."""

    def __init__(self, channels: int, rows: int, heads: int = 4, width: int = 16) -> None:
        super().__init__()
        self.heads, self.width = heads, width
        self.project = nn.Sequential(
            nn.Conv2d(channels, 3 * heads * width, 1, bias=False), nn.BatchNorm2d(3 * heads * width)
        )
        self.preference = nn.Parameter(torch.zeros(heads, rows, rows))
        self.combine = conv(heads * (width + 2), channels, 1)
        nn.init.constant_(self.combine.get_parameter("1.weight"), 0.1)
        offsets = (torch.arange(rows)[None] - torch.arange(rows)[:, None]) * 4 / rows
        self.offsets: torch.Tensor
        self.register_buffer("offsets", offsets, persistent=False)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        projected = self.project(features).unflatten(1, (3, self.heads, self.width))
        queries, keys, values = projected.permute(1, 0, 5, 2, 4, 3).unbind()  # batch, column, head, row, width
        weights = (queries @ keys.transpose(-1, -2) * self.width**-0.5 + self.preference.to(keys.dtype)).softmax(-1)
        # Each row also learns how far off, and how widely spread, the rows that it attends to are.
        moved = weights * self.offsets.to(weights.dtype)
        found = torch.cat([weights @ values, moved.sum(-1, keepdim=True), moved.abs().sum(-1, keepdim=True)], dim=-1)
        return features + self.combine(found.permute(0, 3, 1, 2, 4).flatten(3).permute(0, 3, 1, 2))


class Detector(nn.Module):
    """Planes ``(batch, 2, 512, columns)`` to cells ``(batch, fields, labels, 64, columns / 8)``.

    Every label has its own box in every cell, so that emitters of different kinds can lie on top of each other.
    """

    def __init__(self, label_count: int) -> None:
        super().__init__()
        self.label_count = label_count
        self.fine = nn.Sequential(Patches(2, 4), conv(32, 32), conv(32, 48, stride=2), Residual(48))
        self.middle = nn.Sequential(conv(48, 80, stride=2), Residual(80))
        self.coarse = nn.Sequential(conv(80, 112, stride=2), Residual(112, (1, 5)), Residual(112, (7, 1)))
        # A receiver's DC spike and filter edges lie at fixed rows.
        self.row_bias = nn.Parameter(torch.zeros(1, 112, 16, 1))
        # Harmonics and images can lie anywhere in the band: only the strongest signal at that time explains them.
        self.whole_band = nn.Conv2d(112, 112, 1)
        self.across_coarse = AcrossBand(112, 16)
        self.context = nn.Sequential(Residual(112, (7, 1)), Residual(112, (1, 3)), conv(112, 80, 1))
        self.across_middle = AcrossBand(80, 32)
        self.merge_middle = nn.Sequential(Residual(80), conv(80, 48, 1))
        self.merge_fine = nn.Sequential(Residual(48), conv(48, 96, 1))
        self.head = nn.Conv2d(96, DETECTOR_FIELDS * label_count, 1)
        with torch.no_grad():
            self.head.weight *= 0.1
            assert self.head.bias is not None
            self.head.bias[:label_count] = -6.0  # nearly every cell is empty

    def forward(self, planes: torch.Tensor) -> torch.Tensor:
        fine = self.fine(planes)
        middle = self.middle(fine)
        coarse = self.coarse(middle)
        coarse = coarse + self.row_bias.to(coarse.dtype) + self.whole_band(coarse.amax(2, keepdim=True))
        coarse = self.context(self.across_coarse(coarse))
        middle = self.merge_middle(self.across_middle(middle + _enlarge(coarse)))
        cells = self.head(self.merge_fine(fine + _enlarge(middle)))
        return cells.unflatten(1, (DETECTOR_FIELDS, self.label_count))


def _enlarge(features: torch.Tensor) -> torch.Tensor:
    return functional.interpolate(features, scale_factor=2.0)
