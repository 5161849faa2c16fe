"""Blocks that both networks are built from."""

import torch
from torch import nn

Pair = int | tuple[int, int]


def conv(inputs: int, outputs: int, kernel: Pair = 3, stride: Pair = 1, dilation: Pair = 1) -> nn.Sequential:
    """Convolution, normalisation and ReLU; odd kernels keep the size, divided by the stride."""
    kernels, dilations = (size if isinstance(size, tuple) else (size, size) for size in (kernel, dilation))
    padding = (kernels[0] // 2 * dilations[0], kernels[1] // 2 * dilations[1])
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, padding, dilation, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


class Residual(nn.Module):
    def __init__(self, channels: int, kernel: Pair = 3, dilation: Pair = 1) -> None:
        super().__init__()
        self.branch = conv(channels, channels, kernel, dilation=dilation)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return features + self.branch(features)


class Patches(nn.Module):
    """``nn.PixelUnshuffle`` as a fixed convolution, which runtimes do far faster than the transposition."""

    def __init__(self, channels: int, size: int) -> None:
        super().__init__()
        self.picks: torch.Tensor
        self.register_buffer("picks", torch.eye(channels * size**2).view(-1, channels, size, size), persistent=False)

    def forward(self, planes: torch.Tensor) -> torch.Tensor:
        return nn.functional.conv2d(planes, self.picks, stride=self.picks.shape[-1])


def mean_and_max(features: torch.Tensor, dims: tuple[int, ...]) -> torch.Tensor:
    """The mean gathers faint, spread evidence; the maximum keeps a single clear event."""
    return torch.cat([features.mean(dims, keepdim=True), features.amax(dims, keepdim=True)], dim=1)
