"""All that runs on every sample, as one CUDA graph: cyclic means, IFFTs, CWD, the detector, and the mask's traces."""

import math
from dataclasses import dataclass
from typing import Any

import cupy
import numpy as np
from cupy.cuda import cufft
from cupyx.scipy.fft import get_fft_plan

from emitscope.analysis.framing import TILE_SAMPLES, tile_count, tile_starts
from emitscope.analysis.propose.cells import CELL
from emitscope.analysis.records import Tile
from emitscope.dsp import image, image_floor, traces
from emitscope.dsp.arrays import Array
from emitscope.dsp.baseband import hann
from emitscope.dsp.cuda import cuda_kernel
from emitscope.dsp.cwd import smoothing_weights
from emitscope.dsp.cyclic import BANK_FLAT_FRACTION, taper
from emitscope.dsp.image import BAND_HOP, BANDS, LAGS, ROWS, Grid, TileImage, TileMeans
from emitscope.dsp.noise_floor import DYNAMIC_RANGE
from emitscope.dsp.resident import download
from emitscope.dsp.traces import BURST_FFT_SIZES, SLICES, TRACE_BINS, Traces
from emitscope.samples import RAW_COMPONENTS
from emitscope_engines.engine import DETECTOR_FIELDS
from emitscope_engines.tensorrt.runner import TensorRtEngine

BLOCK_THREADS = 256
_ALIGNMENT = 64
"""In floats, as TensorRT needs its arrays."""
_FLOORS, _CELL_ROWS, _DRAWN_COLUMNS, _PEAK_BLOCKS = ROWS // image_floor.PATCH_ROWS, ROWS // CELL, 26, 16
_AVERAGES = 1
_MAXIMA = _AVERAGES + SLICES * TRACE_BINS
_OBJECTNESS = _MAXIMA + sum(BURST_FFT_SIZES)
TRACE_VALUES = _OBJECTNESS + 2 * _CELL_ROWS
"""Of one frame: its peak, and then each of `Traces`."""


def unpacked_traces(values: np.ndarray) -> Traces:
    averages, objectness = values[_AVERAGES:_MAXIMA].reshape(SLICES, TRACE_BINS), values[_OBJECTNESS:].reshape(2, -1)
    return Traces(values.item(0) ** 2, averages, values[_MAXIMA:_OBJECTNESS], objectness)


def decode(raw: Array, component: np.dtype, values: Array) -> None:
    """Fills ``values`` with floats, from the sender's bytes."""
    arguments = raw, values, np.int32(RAW_COMPONENTS.index(component)), np.int32(values.size)
    cuda_kernel("image.cu", "decode")((-(-values.size // BLOCK_THREADS),), (BLOCK_THREADS,), arguments)


@dataclass(frozen=True)
class Layout:
    """Frames that one graph takes at once."""

    real: bool
    length: int
    frames: int

    @property
    def components(self) -> int:
        return 1 if self.real else 2

    @property
    def tiles(self) -> int:
        """Of one frame."""
        return tile_count(self.length)


class GpuChain:
    """Its arrays are its own, so each `queue` copies the results out. All its work goes to one stream."""

    def __init__(self, layout: Layout, detector: TensorRtEngine | None, stream: cupy.cuda.Stream) -> None:
        self._layout, self._grid, self._stream = layout, Grid(layout.real, TILE_SAMPLES), stream
        self._tiles, columns = layout.frames * layout.tiles, self._grid.columns
        self._labels = len(detector.card.labels) if detector else 0
        self._shapes = {
            "traces": (layout.frames, TRACE_VALUES),
            "peaks": (self._tiles,),
            "loudest": (self._tiles,),
            "floors": (self._tiles, _FLOORS + 1),
            "means": (self._tiles, 2 * (ROWS * columns + layout.real)),
            "planes": (self._tiles, 2, ROWS, columns),
            "cells": (self._tiles, DETECTOR_FIELDS, self._labels, _CELL_ROWS, columns // CELL),
        }
        sizes = [-(-math.prod(shape) // _ALIGNMENT) * _ALIGNMENT for shape in self._shapes.values()]
        self._offsets = dict(zip(self._shapes, np.cumsum([0, *sizes]).tolist(), strict=False))
        self._steps: list[Any] = []
        with stream:
            self._values = cupy.empty(layout.frames * layout.length * layout.components, np.float32)
            self._results = cupy.zeros(sum(sizes), np.float32)
            # Each has room for twice the samples, which is what overlapping bands, or segments, come to.
            self._scratch = [
                cupy.empty(2 * self._tiles * (ROWS * columns + TRACE_BINS), np.complex64) for _ in range(2)
            ]
            self._plan_images()
            if detector:
                planes, cells = self._own("planes"), self._own("cells")
                self._steps.append(detector.bound(planes.shape, planes.data.ptr, cells.data.ptr, stream.ptr))
                self._plan_traces()
            stream.begin_capture()
            self._results[: self._offsets["floors"]].data.memset_async(0, 4 * self._offsets["floors"], stream)
            for step in self._steps:
                step()
            self._graph = stream.end_capture()

    def queue(self, raw: Array, component: np.dtype) -> Array:
        """From the frames' bytes to their results, both on the device. Its stream must be the current one."""
        decode(raw, component, self._values)
        self._graph.launch(self._stream)
        return self._results.copy()

    def tiles(self, results: Array, frame: int) -> list[Tile]:
        """One frame's. Their means and planes stay on the device."""
        peaks, floors = (download(self._of_frame(results, name, frame)) for name in ("peaks", "floors"))
        means, planes = (self._of_frame(results, name, frame) for name in ("means", "planes"))
        means, floors = (
            means.view(np.complex64)[:, : ROWS * self._grid.columns],
            np.repeat(floors[:, :-1], image_floor.PATCH_ROWS, 1),
        )
        return [
            Tile(
                first * self._layout.components / 2,
                TileImage(TileMeans(self._grid, means[tile]), planes[tile], floors[tile] / BAND_HOP),
                peaks.item(tile) ** 2,
            )
            for tile, first in enumerate(tile_starts(self._layout.length))
        ]

    def cells(self, results: Array, frame: int) -> list[np.ndarray]:
        return list(download(self._of_frame(results, "cells", frame)))

    def _of_frame(self, results: Array, name: str, frame: int) -> Array:
        return self._part(results, name)[frame * self._layout.tiles : (frame + 1) * self._layout.tiles]

    def _part(self, results: Array, name: str) -> Array:
        offset, shape = self._offsets[name], self._shapes[name]
        return results[offset : offset + math.prod(shape)].reshape(shape)

    def _own(self, name: str) -> Array:
        return self._part(self._results, name)

    def _plan_images(self) -> None:
        layout, tiles, columns, bands = self._layout, self._tiles, self._grid.columns, self._scratch[0]
        peaks, loudest, floors, means, planes = map(self._own, ("peaks", "loudest", "floors", "means", "planes"))
        cut, quiet = (layout.tiles, layout.components), cupy.empty((tiles, _FLOORS), np.float32)
        filled, length = bands.view(np.float32), BAND_HOP * columns

        def launch(name: str, grid: tuple[int, ...], block: tuple[int, ...], *arguments: Any) -> None:
            self._launch("image.cu", name, (grid[0], tiles, *grid[1:]), block, arguments)

        launch("find_peaks", (_PEAK_BLOCKS,), (BLOCK_THREADS,), self._values, peaks, *cut)
        blocks, ramp = TILE_SAMPLES * layout.components // BLOCK_THREADS, image.edge_ramp(image.EDGE_RAMP)
        launch("fill_tiles", (blocks,), (BLOCK_THREADS,), self._values, peaks, ramp, filled, *cut)
        self._transform(filled, means, TILE_SAMPLES, tiles, real=layout.real)
        fade, stride = taper(np, length, BANK_FLAT_FRACTION), means.shape[1] // 2
        launch(
            "taper_bands",
            (BANDS * length // BLOCK_THREADS,),
            (BLOCK_THREADS,),
            means,
            fade,
            bands,
            stride,
            layout.components,
        )
        self._transform(bands, bands, length, tiles * BANDS, inverse=True)
        constants = (
            smoothing_weights(np, LAGS, BAND_HOP, image.SIGMA, columns),
            image.band_lags_to_rows(),
            image.spectrogram_window(),
            np.exp(-2j * np.pi * np.arange(BAND_HOP) / BAND_HOP).astype(np.complex64),
        )
        launch("draw_bands", (-(-columns // _DRAWN_COLUMNS), BANDS), (32, LAGS), bands, *constants, planes, columns)
        groups = columns // image_floor.PATCH_COLUMNS
        expected = image_floor.expected_quartile(groups, image_floor.PATCH_COLUMNS)
        launch("find_quiet_levels", (_FLOORS,), (groups,), planes, quiet, loudest, expected, columns)
        launch("smooth_floors", (1,), (_FLOORS,), quiet, loudest, floors, DYNAMIC_RANGE)
        launch("compress_planes", (ROWS * columns // BLOCK_THREADS,), (BLOCK_THREADS,), planes, floors, columns)

    def _plan_traces(self) -> None:
        layout, rows, (one, other) = self._layout, self._own("traces").ravel(), self._scratch
        length, size, pitch = layout.length * layout.components, 2 * TRACE_BINS, TRACE_BINS + layout.real
        count = (length - size) // TRACE_BINS + 1
        averages, maxima = (
            rows[_AVERAGES:],
            dict(zip(BURST_FFT_SIZES, _MAXIMA + np.cumsum([0, *BURST_FFT_SIZES]), strict=False)),
        )

        def launch(name: str, threads: int, *arguments: Any) -> None:
            self._launch("traces.cu", name, (-(-threads // BLOCK_THREADS), layout.frames), (BLOCK_THREADS,), arguments)

        window, cut = traces.segment_window(layout.real), (layout.tiles, length, size)
        launch("window_segments", count * size, self._values, self._own("peaks"), window, one, rows, TRACE_VALUES, *cut)
        self._transform(one, other, size if layout.real else TRACE_BINS, layout.frames * count, real=layout.real)
        launch("average_slices", SLICES * TRACE_BINS, other, averages, TRACE_VALUES, count, pitch)
        launch("whiten", count * TRACE_BINS, other, averages, one, TRACE_VALUES, count, pitch)
        launch(
            "hold_maxima",
            count * TRACE_BINS,
            one,
            rows[maxima[TRACE_BINS] :],
            TRACE_VALUES,
            count * TRACE_BINS,
            TRACE_BINS,
        )
        self._transform(one, one, TRACE_BINS, layout.frames * count, inverse=True)
        for shape in BURST_FFT_SIZES[:-1]:
            total = (count - 1) * TRACE_BINS - shape
            launch(
                "window_overlapped",
                total,
                one,
                hann(shape) * np.float32(traces.OVERLAP_GAIN),
                other,
                count,
                total,
                shape,
            )
            self._transform(other, other, shape, layout.frames * total // shape)
            launch("hold_maxima", total, other, rows[maxima[shape] :], TRACE_VALUES, total, shape)
        cells = self._own("cells")
        sizes = TRACE_VALUES, layout.tiles, self._labels, cells[0].size, cells.shape[-1]
        pairs = layout.tiles * cells.shape[-1] // 2
        self._launch(
            "traces.cu", "hold_objectness", (_CELL_ROWS, layout.frames), (pairs,), (cells, rows[_OBJECTNESS:], *sizes)
        )

    def _launch(self, file: str, name: str, grid: tuple[int, ...], block: tuple[int, ...], given: tuple) -> None:
        kernel, kinds = cuda_kernel(file, name), {int: np.int32, float: np.float32}
        arguments = tuple(kinds.get(type(each), cupy.asarray)(each) for each in given)
        self._steps.append(lambda: kernel(grid, block, arguments))

    def _transform(
        self, source: Array, target: Array, size: int, count: int, *, real: bool = False, inverse: bool = False
    ) -> None:
        """Unscaled. The plan is its own, not one from CuPy's cache, which each thread has apart."""
        rows = source.view(np.float32 if real else np.complex64).ravel()[: count * size].reshape(count, size)
        plan = get_fft_plan(rows, axes=-1, value_type="R2C" if real else "C2C")
        direction = cufft.CUFFT_INVERSE if inverse else cufft.CUFFT_FORWARD
        self._steps.append(lambda: plan.fft(source, target, direction))
