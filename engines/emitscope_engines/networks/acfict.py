"""The first paper's networks, for 64 × 64 images of a pulse: CNN1, CNN2, CNN3, and two of one with a BiLSTM."""

import torch
from torch import nn

Layers = tuple[tuple[int, int], ...]
CNN1: Layers = ((6, 5), (16, 2))
"""Each convolution's channels and kernel size."""
CNN2: Layers = ((30, 7), (60, 3))
CNN3: Layers = ((32, 3), (64, 3), (64, 3), (64, 3))
IMAGE_SIZE = 64
LSTM_UNITS = 64
HEAD_WIDTH = 256
"""A branch's features are scaled to weigh as much as this many, so that one learning rate suits all the networks."""


class Convolutions(nn.Module):
    """Convolution and 2 × 2 max pooling in turn. The paper names no normalisation; it shortens training."""

    def __init__(self, layers: Layers) -> None:
        super().__init__()
        self.layers, inputs = nn.Sequential(), 1
        for outputs, kernel in layers:
            # An even kernel makes one row and column too many, which the pooling drops.
            convolution = nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, bias=False)
            self.layers.extend([convolution, nn.MaxPool2d(2), nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)])
            inputs = outputs
        self.width = inputs * (IMAGE_SIZE >> len(layers)) ** 2

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        return self.layers(image[:, None]).flatten(1) * (HEAD_WIDTH / self.width)


class BiLstm(nn.Module):
    """Reads an image column by column, both ways. Its forget gates start with a bias of 1."""

    width = 2 * LSTM_UNITS

    def __init__(self) -> None:
        super().__init__()
        self.lstm = nn.LSTM(IMAGE_SIZE, LSTM_UNITS, bidirectional=True)
        for name, bias in self.lstm.named_parameters():
            if name.startswith("bias"):  # PyTorch adds two biases; the gates are input, forget, cell, output
                nn.init.constant_(bias[LSTM_UNITS : 2 * LSTM_UNITS], 1.0 if name.startswith("bias_ih") else 0.0)

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        # An autocorrelation's image is brightest in the middle, far from either end's last state.
        return self.lstm(image.permute(2, 0, 1))[0].mean(0)


class PulseNetwork(nn.Module):
    """Each image has a branch of its own, and they meet only in the one fully connected layer."""

    def __init__(self, label_count: int, layers: Layers, hybrid: bool) -> None:
        super().__init__()
        branches: list[Convolutions | BiLstm] = [Convolutions(layers)]
        if hybrid:
            branches += [Convolutions(layers), BiLstm()]
        self.branches = nn.ModuleList(branches)
        self.head = nn.Linear(sum(branch.width for branch in branches), label_count)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return self.head(torch.cat([branch(images[:, index]) for index, branch in enumerate(self.branches)], dim=1))
