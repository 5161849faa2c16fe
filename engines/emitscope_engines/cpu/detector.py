"""The detector by Winograd's convolution, which ONNX Runtime lacks. networks/detector.py is its plain twin."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from emitscope_engines.cpu.attention import attend
from emitscope_engines.cpu.convolution import Convolution, Features
from emitscope_engines.cpu.kernels import gather_patches
from emitscope_engines.cpu.onnx_file import read_weights
from emitscope_engines.cpu.onnx_runtime import OnnxRuntimeEngine
from emitscope_engines.engine import DETECTOR_FIELDS, Card, Engine

WEIGHT_COUNT = 46
"""Of the tensors that `read_weights` finds in that network."""


def open_detector(path: Path) -> Engine:
    """A graph of any other form is left to ONNX Runtime."""
    weights, metadata = read_weights(path)
    if len(weights) != WEIGHT_COUNT:
        return OnnxRuntimeEngine(path)
    return WinogradDetector(weights, Card.from_metadata(metadata, path))


class AcrossBand:
    def __init__(self, weights: Iterator[np.ndarray]) -> None:
        projection, bias, preference = next(weights).copy(), next(weights).copy(), next(weights)
        self._heads, rows, _ = preference.shape
        self._width = len(bias) // 3 // self._heads
        for values in projection, bias:
            values[: len(values) // 3] *= self._width**-0.5
        self._project, self._combine = Convolution(projection, bias, relu=False), _convolution(weights)
        self._preference = preference.transpose(0, 2, 1).copy()
        self._offsets = (np.arange(rows)[:, None] - np.arange(rows)).astype(np.float32) * 4 / rows

    def __call__(self, features: Features) -> Features:
        _, rows, columns = features
        found = Features.blank(rows, columns, self._heads * (self._width + 2))
        attend(self._project(features).values, self._preference, self._offsets, found.values)
        combined = self._combine(found)
        combined.values[:] += features.values
        return combined


class WinogradDetector:
    def __init__(self, weights: list[np.ndarray], card: Card) -> None:
        self.card, each = card, iter(weights)
        self._patch_side = next(each).shape[-1]
        self._stem = _convolution(each)
        self._fine, self._middle = _stage(each, 1), _stage(each, 1)
        self._coarse = _stage(each, 2)
        self._row_bias, self._whole_band = next(each)[0].transpose(1, 2, 0).copy(), _convolution(each, relu=False)
        self._across_coarse, self._context = AcrossBand(each), [_convolution(each) for _ in range(3)]
        self._across_middle, self._merge_middle = AcrossBand(each), [_convolution(each) for _ in range(2)]
        self._merge_fine, self._head = [_convolution(each) for _ in range(2)], _convolution(each, relu=False)

    def run(self, inputs: Mapping[str, np.ndarray]) -> np.ndarray:
        (planes,) = inputs["planes"]
        count, rows, columns = planes.shape
        patches = Features.blank(rows // self._patch_side, columns // self._patch_side, count * self._patch_side**2)
        gather_patches(np.ascontiguousarray(planes), self._patch_side, patches.values)
        fine = _descend(self._fine, self._stem(patches))
        middle = _descend(self._middle, fine)
        coarse = _descend(self._coarse, middle)
        strongest = Features.blank(1, coarse.columns, coarse.values.shape[1])
        coarse.image.max(axis=0, keepdims=True, out=strongest.image)
        coarse.image[:] += self._row_bias + self._whole_band(strongest).image
        coarse = _merge(self._context, self._across_coarse(coarse))
        middle = _merge(self._merge_middle, self._across_middle(_with_enlarged(middle, coarse)))
        cells = self._head(_merge(self._merge_fine, _with_enlarged(fine, middle))).image
        fields = cells[..., : DETECTOR_FIELDS * len(self.card.labels)].transpose(2, 0, 1)
        return fields.reshape(1, DETECTOR_FIELDS, -1, *cells.shape[:2])


def _convolution(weights: Iterator[np.ndarray], *, stride: int = 1, relu: bool = True) -> Convolution:
    return Convolution(next(weights), next(weights), stride=stride, relu=relu)


def _stage(weights: Iterator[np.ndarray], residuals: int) -> list[Convolution]:
    return [_convolution(weights, stride=2), *(_convolution(weights) for _ in range(residuals))]


def _descend(layers: list[Convolution], features: Features) -> Features:
    return _residuals(layers[1:], layers[0](features))


def _merge(layers: list[Convolution], features: Features) -> Features:
    return layers[-1](_residuals(layers[:-1], features))


def _residuals(layers: list[Convolution], features: Features) -> Features:
    for layer in layers:
        features = layer(features, residual=True)
    return features


def _with_enlarged(features: Features, coarser: Features) -> Features:
    """Adds in place."""
    features.image.reshape(coarser.rows, 2, features.columns, -1)[:] += coarser.image.repeat(2, axis=1)[:, None]
    return features
