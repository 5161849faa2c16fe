"""The first step of the method: a frame's tiles for the detector, and its fine spectrum and noise floor."""

import math
from functools import partial
from types import ModuleType

import numpy as np

from emitscope.analysis.framing import TILE_SAMPLES
from emitscope.analysis.records import Tile, Transformed
from emitscope.dsp.arrays import Array, array_module, cached_constant, runs
from emitscope.dsp.baseband import Baseband, analytic_baseband, hann, spectrogram
from emitscope.dsp.image import peak_component, tile_image
from emitscope.dsp.noise_floor import frame_floors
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
CHANCE_RAILED_SAMPLES = 8
"""In a short frame, this many share the extreme value with no clipping."""


def transform(samples: Array) -> Transformed:
    """Of one frame."""
    return transform_batch(samples[None])[0]


def transform_batch(samples: Array) -> list[Transformed]:
    """Of ``(frames, length)`` finite float32 or complex64 samples, on the host or on a GPU."""
    with device_of(samples):
        xp, real = array_module(samples), samples.dtype.kind != "c"
        parts = xp.ascontiguousarray(samples).view(np.float32)
        ends = extremes(parts)
        peaks = np.maximum(np.abs(ends).max(axis=1, keepdims=True), np.finfo(np.float32).tiny)
        parts = parts / xp.asarray(peaks)
        rails = clipped_fractions(parts.reshape(*samples.shape, -1), ends / peaks)
        scaled = parts.view(samples.dtype)
        if any(offsets := _dc_offsets(scaled)):
            scaled -= xp.asarray(np.array(offsets, samples.dtype)[:, None])
        analytic = analytic_baseband(scaled) if real else scaled
        length = analytic.shape[1]
        fine = spectrogram(analytic, min(max(2 ** (length // SEGMENTS).bit_length() // 2, 16), MOST_FINE_BINS))
        (spectra, averages), floors = _between_wide_bursts(fine), frame_floors(analytic, fine, real, rails)
    return [
        Transformed(
            Baseband(analytic[index], wraps=not real),
            spectra[index],
            averages.item(index),
            fine[index],
            floors[index],
            peaks.item(index) ** 2,
            abs(offsets[index]) ** 2,
            bool(rails[index].mean() > CLIPPED_FRAME_FRACTION + CHANCE_RAILED_SAMPLES / samples.shape[1]),
            _overloads(rails[index], length),
        )
        for index in range(len(samples))
    ]


def tile_at(samples: np.ndarray, first: int) -> Tile:
    part = as_floats(samples[first : first + TILE_SAMPLES])
    return Tile(first / (1 if part.dtype.kind == "c" else 2), tile_image(part), float(peak_component(part)) ** 2)


@twin_of(lambda parts: np.column_stack([parts.max(axis=1), parts.min(axis=1)]))
def extremes(parts: Array) -> np.ndarray:
    """Each row's highest and lowest. In two steps, since a GPU gives one row to only one of its processors."""
    blocks = parts.reshape(len(parts), -1, math.gcd(parts.shape[1], 4096))
    return download(array_module(parts).stack([blocks.max(axis=2).max(axis=1), blocks.min(axis=2).min(axis=1)], axis=1))


@compiled
def _fractions_at(components: np.ndarray, ends: np.ndarray) -> np.ndarray:
    block = min(RAIL_BLOCK, components.shape[1])
    fractions, tested = np.empty((len(ends), components.shape[1] // block)), min(RAIL_TESTS, block)
    for frame in range(len(ends)):
        own, highest, lowest = components[frame], ends[frame, 0], ends[frame, 1]
        for index in range(fractions.shape[1]):
            count = 0
            for at in range(index * block, index * block + tested):
                first, last = own[at, 0], own[at, -1]
                count += (first == highest) | (first == lowest) | (last == highest) | (last == lowest)
            fractions[frame, index] = count / tested
    return fractions


@twin_of(_fractions_at)
def clipped_fractions(components: Array, ends: np.ndarray) -> np.ndarray:
    """In each block of each frame, the fraction of the samples with a component at one of that frame's `extremes`."""
    frames, length, parts = components.shape
    block, rails = min(RAIL_BLOCK, length), array_module(components).asarray(ends)[..., None, None, None]
    tested = components[:, : length // block * block].reshape(frames, -1, block, parts)[:, :, :RAIL_TESTS]
    railed = (tested == rails[:, 0]) | (tested == rails[:, 1])
    return download((railed[..., 0] | railed[..., -1]).sum(axis=2, dtype=np.int8)) / tested.shape[2]


def _overloads(rails: np.ndarray, length: int) -> np.ndarray:
    """None if that is nearly all the time, as with a converter of one or two bits."""
    flags = rails > OVERLOAD_FRACTION
    flags[1:-1] &= flags[:-2] | flags[2:]
    return runs(flags & (flags.mean() < ALWAYS_FRACTION)) * (length / len(rails))


def _dc_offsets(samples: Array) -> list[complex]:
    blocks = min(DC_BLOCKS, max(samples.shape[1] // 256, 1))
    # Under a window, or a strong signal's leakage would make the offset seem to wander.
    weights = _unit_window(array_module(samples), samples.shape[1] // blocks, samples.itemsize // 4)
    means = weighted_means(samples.view(np.float32)[:, : blocks * len(weights)].reshape(-1, len(weights)), weights)
    means = means.view(np.complex128) if samples.dtype.kind == "c" else means.sum(axis=1)
    return [_resting_level(own) for own in means.reshape(-1, blocks)]


def _resting_level(means: np.ndarray) -> complex:
    """Of a frame's short-time means, or 0 if they do not rest. Bursts at DC do not move it."""
    level = median(means.real) + 1j * median(means.imag) if means.dtype.kind == "c" else median(means)
    return level if abs(level) ** 2 > DC_STEADINESS * median(np.abs(means - level) ** 2) else 0.0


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


def _between_wide_bursts(fine: Array) -> tuple[np.ndarray, np.ndarray]:
    """Each frame's mean spectrum, and the periodograms that it is worth.

    A segment is weighted down where a wide burst would hide the channels under it.
    """
    frames, segments, bins = fine.shape
    if bins < 64 * WIDE_BURST_CELLS:
        return download(fine.mean(axis=1)), np.full(frames, float(segments))
    cells = fine.reshape(frames, segments, WIDE_BURST_CELLS, -1)
    levels = download(array_module(fine).sort(cells[..., :: cells.shape[-1] // 64])[..., 32]) + np.float32(1e-30)
    usual = np.sort(levels, axis=1)[:, segments // 3, None]
    weights = np.minimum(2.5 * usual / levels, 1) ** 3
    weights /= weights.sum(axis=1, keepdims=True)
    return weighted_sums(cells, weights).reshape(frames, bins), 1 / (weights**2).sum(axis=1).max(axis=1)


@twin_of(partial(np.einsum, "fscb,fsc->fcb"))
def weighted_sums(cells: Array, weights: np.ndarray) -> np.ndarray:
    """Over each frame's segments. CuPy's `einsum` would make a cuBLAS handle in each thread."""
    return download((cells * array_module(cells).asarray(weights)[..., None]).sum(axis=1))
