"""A frame's preprocessing: cyclic means, the fine spectrum, the noise floor, and the detector's CWD images."""

from functools import partial
from types import ModuleType

import numpy as np

from emitscope.analysis.framing import TILE_SAMPLES
from emitscope.analysis.records import Tile, Transformed
from emitscope.dsp.arrays import Array, array_module, cached_constant, runs
from emitscope.dsp.baseband import Baseband, analytic_baseband, hann, spectrogram
from emitscope.dsp.image import frame_image, peak_component
from emitscope.dsp.noise_floor import frame_floor
from emitscope.dsp.order_statistics import median
from emitscope.dsp.resident import device_of, download, twin_of
from emitscope.samples import as_floats
from emitscope_engines.compiled import compiled

MOST_FINE_BINS = 2**15
"""Of the fine spectrum: a channel of 1/10,000 of the rate takes three."""
SEGMENTS = 8
"""A shorter frame is cut into at least this many, which overlap by half."""
WIDE_BURST_CELLS = 32
"""A rise across a whole one of this many parts of the band is a wide burst."""
DC_BLOCKS = 16
DC_STEADINESS = 4.0
"""An offset's power over its typical deviation's. A carrier that turns by a radian within the frame has less."""
RAIL_BLOCK, RAIL_TESTS = 32, 8
"""Clipping is looked for in this many samples of each block."""
CLIPPED_FRAME_FRACTION, OVERLOAD_FRACTION = 4e-3, 0.45
"""Of the samples at the converter's rails: in a frame that counts as clipped, and in a block that is overloaded."""
ALWAYS_FRACTION = 0.9
"""Of the blocks. A converter that is at its rails for more has only a bit or two."""


def transform(samples: Array) -> Transformed:
    """Of finite float32 or complex64 samples, on the host or on a GPU."""
    with device_of(samples):
        real, parts = samples.dtype.kind != "c", array_module(samples).ascontiguousarray(samples).view(np.float32)
        highest, lowest = np.float32(parts.max().item()), np.float32(parts.min().item())
        peak = max(highest, -lowest, np.finfo(np.float32).tiny)
        parts = parts / peak
        rails = clipped_fractions(parts.reshape(len(samples), -1), highest / peak, lowest / peak)
        scaled = parts.view(samples.dtype)
        if offset := _dc_offset(scaled):
            scaled -= offset
        baseband = Baseband(analytic_baseband(scaled) if real else scaled, wraps=not real)
        bins = min(max(2 ** (len(baseband.resident) // SEGMENTS).bit_length() // 2, 16), MOST_FINE_BINS)
        fine = spectrogram(baseband.resident, bins)
        segments = download(fine)
        spectrum, averages = _between_wide_bursts(fine, segments)
        floor = frame_floor(baseband.resident, fine, segments, real, rails)
    return Transformed(
        baseband,
        spectrum,
        averages,
        segments,
        floor,
        float(peak) ** 2,
        abs(offset) ** 2,
        bool(rails.mean() > CLIPPED_FRAME_FRACTION + 8 / len(samples)),
        _overloads(rails, len(baseband.samples)),
    )


def tile_at(samples: np.ndarray, first: int) -> Tile:
    part = as_floats(samples[first : first + TILE_SAMPLES])
    return Tile(first / (1 if part.dtype.kind == "c" else 2), frame_image(part), float(peak_component(part)) ** 2)


@compiled
def _fractions_at(components: np.ndarray, highest: np.float32, lowest: np.float32) -> np.ndarray:
    block = min(RAIL_BLOCK, len(components))
    fractions, tested = np.empty(len(components) // block), min(RAIL_TESTS, block)
    for index in range(len(fractions)):
        count = 0
        for at in range(index * block, index * block + tested):
            first, last = components[at, 0], components[at, -1]
            count += (first == highest) | (first == lowest) | (last == highest) | (last == lowest)
        fractions[index] = count / tested
    return fractions


@twin_of(_fractions_at)
def clipped_fractions(components: Array, highest: np.float32, lowest: np.float32) -> np.ndarray:
    """In each block, the fraction of the samples with a component at its very highest or lowest."""
    block = min(RAIL_BLOCK, len(components))
    tested = components[: len(components) // block * block].reshape(-1, block, components.shape[1])[:, :RAIL_TESTS]
    railed = (tested == highest) | (tested == lowest)
    return download((railed[..., 0] | railed[..., -1]).sum(axis=1, dtype=np.int8)) / tested.shape[1]


def _overloads(rails: np.ndarray, length: int) -> np.ndarray:
    """None if that is nearly all the time, as with a converter of one or two bits."""
    flags = rails > OVERLOAD_FRACTION
    flags[1:-1] &= flags[:-2] | flags[2:]
    return runs(flags & (flags.mean() < ALWAYS_FRACTION)) * (length / len(rails))


def _dc_offset(samples: Array) -> complex:
    """The level at which the samples' short-time mean rests, if it does. Bursts at DC do not move it."""
    blocks = min(DC_BLOCKS, max(len(samples) // 256, 1))
    length = len(samples) // blocks
    # Under a window, or a strong signal's leakage would make the offset seem to wander.
    weights = _unit_window(array_module(samples), length, samples.itemsize // 4)
    means = weighted_means(samples.view(np.float32)[: blocks * len(weights)].reshape(blocks, -1), weights)
    means = means.view(np.complex128)[:, 0] if samples.dtype.kind == "c" else means.sum(axis=1)
    offset = median(means.real) + 1j * median(means.imag) if samples.dtype.kind == "c" else median(means)
    return offset if abs(offset) ** 2 > DC_STEADINESS * median(np.abs(means - offset) ** 2) else 0.0


@cached_constant
def _unit_window(xp: ModuleType, length: int, components: int) -> Array:
    window = hann(length).astype(float)
    return xp.asarray(np.repeat(window / window.sum(), components))


@compiled
def _weighted_means(blocks: np.ndarray, weights: np.ndarray) -> np.ndarray:
    means = np.zeros((len(blocks), 2))
    for index in range(len(blocks)):
        even = odd = 0.0
        for at in range(len(weights) // 2):
            even += blocks[index, 2 * at] * weights[2 * at]
            odd += blocks[index, 2 * at + 1] * weights[2 * at + 1]
        means[index, 0], means[index, 1] = even + len(weights) % 2 * blocks[index, -1] * weights[-1], odd
    return means


@twin_of(_weighted_means)
def weighted_means(blocks: Array, weights: Array) -> np.ndarray:
    """Of each block's even values, and of its odd ones. In single precision a bare offset would leave a residue."""
    products = blocks * weights
    return download(array_module(blocks).stack([products[:, first::2].sum(axis=1) for first in (0, 1)], axis=1))


def _between_wide_bursts(fine: Array, fine_on_host: np.ndarray) -> tuple[np.ndarray, float]:
    """The mean spectrum, with each segment weighted down where a wide burst would hide the channels under it."""
    segments, bins = fine.shape
    if bins < 64 * WIDE_BURST_CELLS:
        return fine_on_host.mean(axis=0), float(segments)
    cells = fine_on_host.reshape(segments, WIDE_BURST_CELLS, -1)
    sample = cells[..., :: cells.shape[-1] // 64]
    levels = np.partition(sample, 32, axis=-1)[..., 32] + np.float32(1e-30)
    usual = np.partition(levels, segments // 3, axis=0)[segments // 3]
    weights = np.minimum(2.5 * usual / levels, 1) ** 3
    weights /= weights.sum(axis=0)
    return weighted_sums(fine.reshape(cells.shape), weights).ravel(), float(1 / (weights**2).sum(axis=0).max())


@twin_of(partial(np.einsum, "scb,sc->cb"))
def weighted_sums(cells: Array, weights: np.ndarray) -> np.ndarray:
    """Over the segments. CuPy's `einsum` would make a cuBLAS handle in each thread."""
    return download((cells * array_module(cells).asarray(weights)[..., None]).sum(axis=0))
