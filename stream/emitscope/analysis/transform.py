"""A frame's preprocessing: cyclic means, the fine spectrum, the noise floor, and the detector's CWD images."""

from functools import lru_cache

import numpy as np

from emitscope.analysis.framing import TILE_SAMPLES
from emitscope.analysis.records import Tile, Transformed
from emitscope.dsp.arrays import runs
from emitscope.dsp.baseband import Baseband, analytic_baseband, hann, spectrogram
from emitscope.dsp.image import frame_image, peak_component
from emitscope.dsp.noise_floor import frame_floor
from emitscope.dsp.order_statistics import median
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


def transform(samples: np.ndarray) -> Transformed:
    """Of finite float32 or complex64 samples."""
    real, peak = samples.dtype.kind != "c", float(peak_component(samples))
    scaled = (np.ascontiguousarray(samples).view(np.float32) / np.float32(peak)).view(samples.dtype)
    rails = _clipped_fractions(scaled)
    scaled -= (offset := _dc_offset(scaled))
    baseband = Baseband(analytic_baseband(scaled) if real else scaled, wraps=not real)
    bins = min(max(2 ** (len(baseband.samples) // SEGMENTS).bit_length() // 2, 16), MOST_FINE_BINS)
    fine = spectrogram(baseband.samples, bins)
    spectrum, averages = _between_wide_bursts(fine)
    floor = frame_floor(baseband.samples, fine, real, rails)
    return Transformed(
        baseband,
        spectrum,
        averages,
        fine,
        floor,
        peak**2,
        abs(offset) ** 2,
        bool(rails.mean() > CLIPPED_FRAME_FRACTION + 8 / len(samples)),
        _overloads(rails, len(baseband.samples)),
    )


def tile_at(samples: np.ndarray, first: int) -> Tile:
    part = as_floats(samples[first : first + TILE_SAMPLES])
    return Tile(first / (1 if part.dtype.kind == "c" else 2), frame_image(part), float(peak_component(part)) ** 2)


def _clipped_fractions(scaled: np.ndarray) -> np.ndarray:
    """In each block, the fraction of the samples with a component at its very highest or lowest."""
    parts = scaled.view(np.float32)
    return _fractions_at(parts.reshape(len(scaled), -1), parts.max(), parts.min())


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


def _overloads(rails: np.ndarray, length: int) -> np.ndarray:
    """None if that is nearly all the time, as with a converter of one or two bits."""
    flags = rails > OVERLOAD_FRACTION
    flags[1:-1] &= flags[:-2] | flags[2:]
    return runs(flags & (flags.mean() < ALWAYS_FRACTION)) * (length / len(rails))


def _dc_offset(samples: np.ndarray) -> complex:
    """The level at which the samples' short-time mean rests, if it does. Bursts at DC do not move it."""
    blocks = min(DC_BLOCKS, max(len(samples) // 256, 1))
    length = len(samples) // blocks
    # Under a window, or a strong signal's leakage would make the offset seem to wander.
    weights = _unit_window(length, samples.itemsize // 4)
    means = _weighted_means(samples.view(np.float32)[: blocks * len(weights)].reshape(blocks, -1), weights)
    means = means.view(np.complex128)[:, 0] if samples.dtype.kind == "c" else means.sum(axis=1)
    offset = median(means.real) + 1j * median(means.imag) if samples.dtype.kind == "c" else median(means)
    return offset if abs(offset) ** 2 > DC_STEADINESS * median(np.abs(means - offset) ** 2) else 0.0


@lru_cache(maxsize=32)
def _unit_window(length: int, components: int) -> np.ndarray:
    window = hann(length).astype(float)
    return np.repeat(window / window.sum(), components)


@compiled
def _weighted_means(blocks: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Of each block's even values, and of its odd ones. In single precision a bare offset would leave a residue."""
    means = np.zeros((len(blocks), 2))
    for index in range(len(blocks)):
        even = odd = 0.0
        for at in range(len(weights) // 2):
            even += blocks[index, 2 * at] * weights[2 * at]
            odd += blocks[index, 2 * at + 1] * weights[2 * at + 1]
        means[index, 0], means[index, 1] = even + len(weights) % 2 * blocks[index, -1] * weights[-1], odd
    return means


def _between_wide_bursts(fine: np.ndarray) -> tuple[np.ndarray, float]:
    """The mean spectrum, with each segment weighted down where a wide burst would hide the channels under it."""
    segments, bins = fine.shape
    if bins < 64 * WIDE_BURST_CELLS:
        return fine.mean(axis=0), float(segments)
    cells = fine.reshape(segments, WIDE_BURST_CELLS, -1)
    sample = cells[..., :: cells.shape[-1] // 64]
    levels = np.partition(sample, 32, axis=-1)[..., 32] + np.float32(1e-30)
    usual = np.partition(levels, segments // 3, axis=0)[segments // 3]
    weights = np.minimum(2.5 * usual / levels, 1) ** 3
    weights /= weights.sum(axis=0)
    spectrum = np.einsum("sc,scb->cb", weights, cells).ravel()
    return spectrum, float(1 / (weights**2).sum(axis=0).max())
