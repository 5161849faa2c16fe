"""Gathers whole frames, of any streams, into batches for a GPU.

Uploads, work and downloads have a CUDA stream each, so they overlap. A batch goes as soon as it is full or any of its
results is wanted, so no frame ever waits for another.
"""

import threading
from functools import lru_cache, partial

import cupy
import numpy as np
from cupy.cuda import Event, Stream, runtime

from emitscope.analysis.frame_analysis import FrameAnalysis
from emitscope.analysis.framing import Frame, Span, tile_count
from emitscope.analysis.gpu.chain import TRACE_VALUES, GpuChain, Layout, decode, unpacked_traces
from emitscope.analysis.networks import Networks
from emitscope.analysis.once import once
from emitscope.analysis.records import Tile
from emitscope.analysis.survey import Survey
from emitscope.dsp.arrays import Array
from emitscope.dsp.resident import device_of
from emitscope.dsp.traces import Traces
from emitscope.samples import component_of
from emitscope_engines.engine import MOST_TILES
from emitscope_engines.tensorrt.runner import TensorRtEngine

KEPT_GRAPHS = 6
"""One for a full batch and one for a lone frame, of three kinds of frame. The first takes about 500 MB."""
MOST_SURVEYED_TILES = 16
"""In one survey, which takes about 25 MB for each while it runs."""


class Batcher:
    """Threads may share it. With no ``networks`` it makes only the tiles."""

    def __init__(self, networks: Networks | None) -> None:
        detector = networks.detector if networks else None
        assert detector is None or isinstance(detector, TensorRtEngine)
        self.gpu, self.lock, self._networks = cupy.cuda.Device(), threading.RLock(), networks
        self.uploads, self.work, self.downloads = (Stream(non_blocking=True) for _ in range(3))
        self.chain = lru_cache(KEPT_GRAPHS)(partial(GpuChain, detector=detector, stream=self.work))
        self._filling: dict[tuple[np.dtype, int], _Batch] = {}

    def add(self, frame: Frame) -> FrameAnalysis:
        key = frame.samples.dtype, len(frame.samples)
        with self.lock, self.gpu:
            if not (batch := self._filling.get(key)):
                batch = self._filling[key] = _Batch(self, frame)
            return _DeviceFrame(frame, self._networks, batch, batch.add(frame))

    def close(self, batch: "_Batch") -> None:
        """To further frames."""
        self._filling = {key: each for key, each in self._filling.items() if each is not batch}


class _Batch:
    def __init__(self, batcher: Batcher, first: Frame) -> None:
        length = len(first.samples)
        self._batcher, self._full = batcher, Layout(first.span.real, length, MOST_TILES // tile_count(length))
        with batcher.uploads:
            self._raw = cupy.empty((self._full.frames, first.samples.nbytes), np.uint8)
        self._uploading: list[np.ndarray] = []
        self._component = component_of(first.samples)
        self._unsurveyed: dict[int, Span] = {}
        self._surveys: dict[int, tuple[Survey, int]] = {}
        """Of the frames that have yet to take theirs."""
        self._runs: list[tuple[GpuChain, Array, int]] = []
        """For each frame, once the batch has gone: its graph, that run's results, and its place in them."""
        self._frame_s: float | None = None

    def add(self, frame: Frame) -> int:
        index, samples = len(self._uploading), frame.samples
        target, stream = self._raw.data.ptr + index * samples.nbytes, self._batcher.uploads.ptr
        runtime.memcpyAsync(target, samples.ctypes.data, samples.nbytes, runtime.memcpyHostToDevice, stream)
        self._uploading.append(samples)
        self._unsurveyed[index] = frame.span
        if index + 1 == self._full.frames:
            self._launch()
        return index

    def wait(self) -> float:
        """Returns the GPU's time for each frame, in seconds."""
        if self._frame_s is None:
            with self._batcher.lock, self._batcher.gpu:
                if not self._runs:
                    self._launch()
            self._downloaded.synchronize()
            self._frame_s = cupy.cuda.get_elapsed_time(self._began, self._worked) / 1e3 / len(self._runs)
            self._uploading = []
        return self._frame_s

    def traces(self, index: int) -> Traces:
        self.wait()
        return unpacked_traces(self._traces[index])

    def run_of(self, index: int) -> tuple[GpuChain, Array, int]:
        self.wait()
        return self._runs[index]

    def plan_survey(self, index: int, most_frames: int) -> None:
        """Of that frame and its stream's next ones. Their number is a power of two, so that few FFT plans are made."""
        with self._batcher.lock:
            if first := self._unsurveyed.get(index):
                waiting = [at for at, span in self._unsurveyed.items() if at >= index and span.stream == first.stream]
                indices = waiting[: 2 ** (min(len(waiting), most_frames).bit_length() - 1)]
                samples = partial(_decoded, self._raw, indices, self._component, self._full)
                survey = Survey([self._unsurveyed.pop(at) for at in indices], samples)
                self._surveys |= {at: (survey, place) for place, at in enumerate(indices)}

    def take_survey(self, index: int) -> tuple[Survey, int]:
        self.plan_survey(index, 1)
        self.wait()
        return self._surveys.pop(index)

    def __del__(self) -> None:
        """The pools would give its arrays to other work, while this is still queued."""
        if self._runs and self._frame_s is None:
            self._downloaded.synchronize()

    def _launch(self) -> None:
        batcher, full, count = self._batcher, self._full, len(self._uploading)
        batcher.close(self)
        step = count if count == full.frames else 1
        chain = batcher.chain(Layout(full.real, full.length, step))
        memory = cupy.cuda.alloc_pinned_memory(4 * full.frames * TRACE_VALUES)
        self._traces = np.frombuffer(memory, np.float32, count * TRACE_VALUES).reshape(count, -1)
        with batcher.work as work:
            work.wait_event(batcher.uploads.record(Event(disable_timing=True)))
            self._began = work.record()
            runs = [chain.queue(self._raw[first:], self._component) for first in range(0, count, step)]
            self._worked = work.record()
        batcher.downloads.wait_event(self._worked)
        for results, target in zip(runs, self._traces.reshape(len(runs), -1), strict=True):  # the traces come first
            kind, stream = runtime.memcpyDeviceToHost, batcher.downloads.ptr
            runtime.memcpyAsync(target.ctypes.data, results.data.ptr, target.nbytes, kind, stream)
        self._downloaded = batcher.downloads.record(Event(block=True, disable_timing=True))
        self._runs = [(chain, results, frame) for results in runs for frame in range(step)]


def _decoded(raw: Array, indices: list[int], component: np.dtype, layout: Layout) -> Array:
    """Those frames of a batch, as floats on the device."""
    with device_of(raw):
        values = cupy.empty((len(indices), layout.length * layout.components), np.float32)
        for row, index in enumerate(indices):
            decode(raw[index], component, values[row])
    return values if layout.real else values.view(np.complex64)


class _DeviceFrame(FrameAnalysis):
    """Only its traces come back, unless it fails the mask. Its survey then starts from the batch's upload."""

    on_device = True

    def __init__(self, frame: Frame, networks: Networks | None, batch: _Batch, index: int) -> None:
        super().__init__(frame, networks)
        self._batch, self._index = batch, index

    def preprocess(self) -> float:
        return self._batch.wait()

    @once
    def tiles(self) -> list[Tile]:
        chain, results, frame = self._batch.run_of(self._index)
        return chain.tiles(results, frame)

    @once
    def cells(self) -> list[np.ndarray]:
        chain, results, frame = self._batch.run_of(self._index)
        return chain.cells(results, frame)

    def traces(self) -> Traces:
        return self._batch.traces(self._index)

    def expect_analysis(self) -> None:
        self._batch.plan_survey(self._index, MOST_SURVEYED_TILES // self.tile_count)

    @once
    def survey(self) -> tuple[Survey, int]:
        return self._batch.take_survey(self._index)
