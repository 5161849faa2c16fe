"""The GPU's buffers and stream, from CuPy or from PyCUDA."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from typing import Any, Protocol

import numpy as np


class Memory(Protocol):
    """One engine's buffers. All are float32, and stay valid until the next call with the same name."""

    gpu: str
    stream_handle: int

    @staticmethod
    def synchronize() -> None:
        """Waits for the whole GPU."""

    def current(self) -> AbstractContextManager[Any]:
        """Makes the CUDA context current in this thread."""

    def upload(self, name: str, array: Any) -> int:
        """The device address at which the stream will find ``array``."""

    def reserve(self, name: str, size: int) -> int:
        """The device address of room for ``size`` values."""

    def download(self, name: str, size: int) -> np.ndarray:
        """Waits for the stream, and returns a host copy of what it wrote there."""


class CupyMemory:
    """Arrays that are already on the GPU are used where they lie."""

    def __init__(self) -> None:
        import cupy

        self._cupy = cupy
        self._device = cupy.cuda.Device()
        properties = cupy.cuda.runtime.getDeviceProperties(self._device.id)
        self.gpu = f"{properties['name'].decode()} (compute {properties['major']}.{properties['minor']})"
        self._stream = cupy.cuda.Stream(non_blocking=True)
        self.stream_handle = self._stream.ptr
        self._arrays: dict[str, Any] = {}
        # cuFFT, cuBLAS and the kernel compiler load on first use: a missing one should fail here, not on a frame.
        square = cupy.ones((2, 2), np.float32)
        cupy.fft.fft(square @ square + 1).get()

    @staticmethod
    def synchronize() -> None:
        import cupy

        cupy.cuda.Device().synchronize()

    def current(self) -> AbstractContextManager[Any]:
        return self._device

    def upload(self, name: str, array: Any) -> int:
        self._arrays[name] = self._cupy.ascontiguousarray(self._cupy.asarray(array, np.float32))
        return self._when_ready(name)

    def reserve(self, name: str, size: int) -> int:
        self._arrays[name] = self._cupy.empty(size, np.float32)
        return self._when_ready(name)

    def download(self, name: str, size: int) -> np.ndarray:
        self._stream.synchronize()
        return self._arrays[name].get()

    def _when_ready(self, name: str) -> int:
        """Earlier work on CuPy's stream may still be writing that memory."""
        self._stream.wait_event(self._cupy.cuda.get_current_stream().record())
        return self._arrays[name].data.ptr


@cache
def _primary_context() -> tuple[Any, Any]:
    """The device, and the context that TensorRT uses. PyCUDA detaches a context when a handle to it is dropped."""
    from pycuda import driver

    driver.init()
    device = driver.Device(0)
    return device, device.retain_primary_context()


@contextmanager
def _current(context: Any) -> Iterator[None]:
    context.push()
    try:
        yield
    finally:
        context.pop()


class PycudaMemory:
    """Host arrays go through page-locked buffers, as on a Jetson without CuPy."""

    def __init__(self) -> None:
        from pycuda import driver

        self._driver = driver
        device, self._context = _primary_context()
        self.gpu = "{} (compute {}.{})".format(device.name(), *device.compute_capability())
        with self.current():
            self._stream = driver.Stream()
        self.stream_handle = self._stream.handle
        self._buffers: dict[str, tuple[np.ndarray, Any]] = {}

    @staticmethod
    def synchronize() -> None:
        with _current(context := _primary_context()[1]):
            context.synchronize()

    def current(self) -> AbstractContextManager[Any]:
        return _current(self._context)

    def upload(self, name: str, array: Any) -> int:
        address = self.reserve(name, array.size)
        host, device = self._buffers[name]
        host[: array.size] = array.ravel()
        self._driver.memcpy_htod_async(device, host[: array.size], self._stream)
        return address

    def reserve(self, name: str, size: int) -> int:
        if name not in self._buffers or self._buffers[name][0].size < size:
            host = self._driver.pagelocked_empty(size, np.float32)
            self._buffers[name] = host, self._driver.mem_alloc(host.nbytes)
        return int(self._buffers[name][1])

    def download(self, name: str, size: int) -> np.ndarray:
        host, device = self._buffers[name]
        self._driver.memcpy_dtoh_async(host[:size], device, self._stream)
        self._stream.synchronize()
        return host[:size].copy()
