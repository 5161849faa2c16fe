"""The numeric arrays in each version of MATLAB file."""

import math
import struct
import warnings
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from emitscope.samples import InputError
from emitscope.sources.formats.compressed import check_expansion

MAX_VARIABLES = 10_000
_HEADER_BYTES, _DESCRIPTION_BYTES = 128, 2**12
_MATRIX, _COMPRESSED, _LOGICAL, _COMPLEX = 14, 15, 0x200, 0x800
_STORED_TYPES = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 9: "f8", 12: "i8", 13: "u8"}
_CLASS_NAMES = ("double", "single", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64")
_CLASSES = dict(enumerate(_CLASS_NAMES, 6))

Where = tuple[slice, slice]


@dataclass(frozen=True)
class Variable:
    name: str
    shape: tuple[int, ...]
    component: np.dtype
    is_complex: bool
    read: Callable[[Where], list[np.ndarray]]
    """The real part, and then any imaginary one."""

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def length(self) -> int:
        """Time runs along the longer axis."""
        return max(self.shape)

    def rows(self, start: int, stop: int) -> np.ndarray:
        """A row for each sample, with complex numbers as two columns."""
        down, wanted = self.shape[0] >= self.shape[1], slice(start, stop)
        with _damage_reported():
            parts = self.read((wanted, slice(None)) if down else (slice(None), wanted))
            values = np.stack([part if down else part.T for part in parts], axis=-1)
            return values.reshape(len(values), -1).astype(self.component)


def read_variables(path: Path) -> list[Variable]:
    """Those of two dimensions. Their values are read when they are asked for."""
    with path.open("rb") as file:
        header = file.read(_HEADER_BYTES)
    reader = _hdf5 if header.startswith(b"MATLAB 7.3") else _level4 if 0 in header[:4] else _level5
    with _damage_reported():
        variables = [each for each in reader(path) if len(each.shape) == 2]
    check_expansion(path.stat().st_size, sum(each.size * each.component.itemsize for each in variables))
    return variables


@contextmanager
def _damage_reported() -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except InputError:
        raise
    except (OSError, ValueError, TypeError, LookupError, RuntimeError, MemoryError, struct.error, zlib.error) as error:
        raise InputError(f"it is damaged, or not a MATLAB file ({error!s:.100})") from None


def _level4(path: Path) -> Iterator[Variable]:
    from scipy.io import loadmat
    from scipy.io.matlab import MatReadError

    def read(array: np.ndarray, where: Where) -> list[np.ndarray]:
        return [array.real[where], array.imag[where]] if np.iscomplexobj(array) else [array[where]]

    try:
        arrays = loadmat(str(path), appendmat=False)
    except MatReadError as error:
        raise ValueError(error) from None
    for name, array in arrays.items():
        if isinstance(array, np.ndarray) and array.dtype.kind in "iufc":
            yield Variable(name, array.shape, array.real.dtype, np.iscomplexobj(array), partial(read, array))


def _hdf5(path: Path) -> Iterator[Variable]:
    import h5py

    def read(array: Any, where: Where) -> list[np.ndarray]:
        values = array[where]
        return [values["real"], values["imag"]] if values.dtype.names else [values]

    file = h5py.File(path, "r")  # closed when nothing refers to its arrays
    for name in file:
        if isinstance(file.get(name, getlink=True), h5py.HardLink) and isinstance(array := file[name], h5py.Dataset):
            kind = np.asarray(array.attrs.get("MATLAB_class", ""), "S").item().decode()
            if kind in _CLASS_NAMES and not (array.external or array.is_virtual):
                yield Variable(
                    name, array.shape, np.dtype(kind), array.dtype.names == ("real", "imag"), partial(read, array)
                )


def _level5(path: Path) -> Iterator[Variable]:
    """SciPy's reader of this version crashes the interpreter on a damaged tag, and loads even a plain array whole."""
    content = np.memmap(path, np.uint8, "r").data
    order = {b"IM": "<", b"MI": ">"}[bytes(content[_HEADER_BYTES - 2 : _HEADER_BYTES])]
    elements = list(islice(_elements(content[_HEADER_BYTES:], order), MAX_VARIABLES + 1))
    if len(elements) > MAX_VARIABLES:
        raise InputError(f"it has more than the limit of {MAX_VARIABLES} variables")

    def fields(number: int, most_bytes: int) -> Iterator[tuple[int, memoryview]]:
        kind, body = elements[number]
        if kind == _COMPRESSED:
            body = memoryview(zlib.decompressobj().decompress(body[: 2 * most_bytes], most_bytes))[8:]
        return _elements(body, order)

    @lru_cache(2)  # I and Q
    def parts(number: int, shape: tuple[int, ...], count: int) -> list[np.ndarray]:
        stored = list(islice(fields(number, 8 * count * math.prod(shape) + _DESCRIPTION_BYTES), 3, 3 + count))
        if len(stored) < count:
            raise ValueError("an array is cut short")
        return [np.frombuffer(data, order + _STORED_TYPES[kind]).reshape(shape, order="F") for kind, data in stored]

    def read(number: int, shape: tuple[int, ...], count: int, where: Where) -> list[np.ndarray]:
        return [part[where] for part in parts(number, shape, count)]

    for number in (number for number, (kind, body) in enumerate(elements) if kind in (_MATRIX, _COMPRESSED) and body):
        (_, flag_bytes), (_, lengths), (_, name) = islice(fields(number, _DESCRIPTION_BYTES), 3)
        (flags,) = struct.unpack_from(f"{order}I", flag_bytes)
        if flags & 0xFF in _CLASSES and not flags & _LOGICAL:
            shape, is_complex = tuple(np.frombuffer(lengths, f"{order}u4").tolist()), bool(flags & _COMPLEX)
            reader = partial(read, number, shape, 1 + is_complex)
            yield Variable(str(name, "ascii"), shape, np.dtype(_CLASSES[flags & 0xFF]), is_complex, reader)


def _elements(data: memoryview, order: str) -> Iterator[tuple[int, memoryview]]:
    """Each one's type and bytes. Up to four bytes share a word with their tag."""
    at = 0
    while at < len(data):
        kind, size = struct.unpack_from(f"{order}II", data, at)
        if kind >> 16:
            yield kind & 0xFFFF, data[at + 4 : at + 4 + (kind >> 16)]
            at += 8
        else:
            yield kind, data[at + 8 : at + 8 + size]
            at += 8 + size + (-size % 8) * (kind != _COMPRESSED)
