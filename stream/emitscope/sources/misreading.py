"""Notices samples that are read in the wrong byte order or as the wrong type of number.

Misread bytes look like white noise at full scale. So each reading is priced in the bits that it would take to code a
byte, and one that is much cheaper than the stated reading is the true one.
"""

import numpy as np

from emitscope.samples import SampleFormat, sample_format
from emitscope.throttle import throttled_logger

PROBE_BYTES, LEAST_PROBE_BYTES = 2**11, 2**8
"""Priced apart, since a level lasts only so long."""
LEAST_BLOCKS, MOST_BLOCKS = 8, 32
MARGIN_BITS = 0.5
SPECTRUM_BINS = 32
LARGEST_SAMPLE, SMALLEST_SAMPLE, ABSURD_FRACTION = 1e15, 1e-30, 0.1
"""No receiver's floats lie outside those two. Misread bytes do, more often than this."""
RAIL, NEAR_RAIL = 0.99, 0.96
"""Of full scale. Clipping piles more values on the rail than lie just under it."""
SATURATED_FRACTION, CLIPPED_FRACTION = 0.9, 0.05
"""Of a block's values, on the rails: where that is all that shows, and the least that is clipping."""
_GAUSSIAN_BITS = 2.05
"""The entropy of a normal distribution of unit variance."""
_COMPONENTS = ("i8", "u8", "i16_le", "i16_be", "u16_le", "i32_le", "i32_be", "f32_le", "f32_be", "f64_le", "f64_be")
_WINDOW = np.hanning(SPECTRUM_BINS + 2)[1:-1]

log = throttled_logger(__name__)


class FormatCheck:
    """Warns at most once about one stream or recording, from its first samples that are not silent."""

    def __init__(self, name: str) -> None:
        self._name, self._rest, self._blocks, self._done = name, b"", list[np.ndarray](), False

    def add(self, kind: SampleFormat, payload: bytes | memoryview) -> None:
        if self._done or not kind.in_sigmf:
            return
        data = self._rest + payload if self._rest else payload
        whole = len(data) // PROBE_BYTES * PROBE_BYTES
        self._rest = bytes(data[whole:])
        self._blocks += list(_varying_blocks(data[:whole], PROBE_BYTES))
        if len(self._blocks) < LEAST_BLOCKS:
            return
        blocks, self._blocks, self._rest, self._done = np.array(self._blocks), [], b"", True
        others = [sample_format(kind.name[0] + component) for component in _COMPONENTS]
        if likelier := _likelier(blocks, kind, others):
            log.warning("%s: the samples are read as %s, but look like %s", self._name, kind.name, likelier.name)


def evident_format(payload: bytes, one: SampleFormat, other: SampleFormat) -> SampleFormat | None:
    """Which of two the bytes are, or None if they do not show it."""
    block_bytes = min(len(payload) // LEAST_PROBE_BYTES * LEAST_PROBE_BYTES, PROBE_BYTES)
    if not block_bytes or not len(blocks := _varying_blocks(payload, block_bytes)):
        return None
    return _likelier(blocks, one, [other]) or _likelier(blocks, other, [one])


def _varying_blocks(data: bytes | memoryview, block_bytes: int) -> np.ndarray:
    """Rows of bytes, from all over ``data``."""
    words = np.frombuffer(data, np.uint64, len(data) // block_bytes * block_bytes // 8).reshape(-1, block_bytes // 8)
    spread = words[:: max(len(words) // MOST_BLOCKS, 1)]
    return spread[(spread[:, 2:] != spread[:, :-2]).mean(axis=1) > 0.5][:MOST_BLOCKS].view(np.uint8)


def _likelier(blocks: np.ndarray, stated: SampleFormat, others: list[SampleFormat]) -> SampleFormat | None:
    if stated.component.kind != "f":
        blocks = blocks[~_clipped(_integers(blocks, stated))]  # in other readings, the rails would pass for zero
    if not len(blocks):
        return None
    stated_bits = _bits_a_byte(blocks, stated, _step(blocks.view(stated.component)))
    if stated.component.kind == "f" and stated_bits < np.inf:  # only doubles that are pairs of floats pass for sound
        others = [other for other in others if other.name[1:4] == "f32"]
    bits, best = min((_bits_a_byte(blocks, other), number) for number, other in enumerate(others))
    return others[best] if bits < min(stated_bits - MARGIN_BITS, 8) else None


def _bits_a_byte(blocks: np.ndarray, kind: SampleFormat, step: float = 1) -> float:
    if kind.component.kind == "f":
        return _float_bits(blocks.view(kind.component)) / kind.component.itemsize
    steps = _integers(blocks, kind) * (2.0 ** (8 * kind.component.itemsize - 1) / step)
    return _integer_bits(steps) / kind.component.itemsize


def _float_bits(values: np.ndarray) -> float:
    with np.errstate(invalid="ignore"):
        sizes = np.abs(values)
        if ((sizes > LARGEST_SAMPLE) | ((sizes > 0) & (sizes < SMALLEST_SAMPLE))).mean() > ABSURD_FRACTION:
            return np.inf
    limits, words = np.finfo(values.dtype), values.view(values.dtype.str.replace("f", "u"))
    mantissa_bits = int(np.bitwise_or.reduce(words, axis=None) & (2**limits.nmant - 1)).bit_count()
    exponents = words >> limits.nmant & (2**limits.nexp - 1)
    return 1 + mantissa_bits + float(np.log2(exponents.std(axis=1) + 0.25).mean()) + _GAUSSIAN_BITS


def _integer_bits(values: np.ndarray) -> float:
    """The entropy rate of a Gaussian process with their spectrum."""
    segments = values.reshape(len(values), -1, SPECTRUM_BINS)
    power = (np.abs(np.fft.rfft(segments * _WINDOW)) ** 2).mean(axis=1) / (_WINDOW**2).sum()
    return float(np.log2(power + 1 / 12).mean() / 2) + _GAUSSIAN_BITS


def _integers(blocks: np.ndarray, kind: SampleFormat) -> np.ndarray:
    """Scaled to ±1."""
    return kind.as_real(True).decode(blocks.tobytes()).reshape(len(blocks), -1)


def _step(values: np.ndarray) -> float:
    """A narrow converter's numbers are often scaled up to fill a wider type."""
    if values.dtype.kind == "f":
        return 1
    gaps = np.diff(np.unique(values).astype(np.int64))
    return max(float(np.gcd.reduce(gaps)), float(gaps.min(initial=257)) if values.itemsize == 2 else 1)


def _clipped(values: np.ndarray) -> np.ndarray:
    """For each block. A wider type's bytes reach the rails too, but only in some places of each four."""
    sizes = np.abs(values)
    on_rails = (sizes > RAIL).reshape(len(sizes), -1, 4).mean(axis=1).min(axis=1)
    near_rails = ((sizes > NEAR_RAIL) & (sizes <= RAIL)).mean(axis=1)
    return (on_rails > SATURATED_FRACTION) | (
        (on_rails > np.maximum(near_rails, CLIPPED_FRACTION)) & (sizes.min(axis=1) < 0.5)
    )
