"""One signal's own samples: a band and a time cut from a recording, moved to 0 Hz and decimated.

It is an overlap-save filter, so memory is bounded however long the signal.
"""

import math
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import fft

from emitscope.export.outputs import holds, refusal, register, require_replaceable
from emitscope.records import Detection
from emitscope.samples import Chunk, InputError, Tuning, finite_count
from emitscope.sigmf.metadata import Fields, pair_paths
from emitscope.sigmf.writing import write_recording
from emitscope.sources.recording import Capture, Recording, require_file

PASS_WIDTHS, STOP_WIDTHS = 0.55, 0.75
"""The filter's edges, in widths of the band from its centre: an adjacent channel lies beyond the second."""
EXTRACT_OVERSAMPLING = 2
"""The least samples a second for each hertz of the band, as demodulators expect."""
GUARD_SAMPLES = 64
"""Of the output, on each side of a block. The filter's response has fallen by 80 dB there."""
FEWEST_EXTRACTED_SAMPLES = 16
"""A burst's band is widened until it has these, or its edges would be lost."""
MAX_DECIMATION = 2**13
BLOCK_SAMPLES, LEAST_BLOCK_OUTPUT = 2**18, 512
"""With `MAX_DECIMATION`, these bound an FFT to 2^22 points."""


class Extract(NamedTuple):
    samples: np.ndarray
    """complex64, at the recording's own level, with the middle of the detection's band at 0 Hz."""
    sample_rate: float


def extract(recording: Recording, detection: Detection) -> Extract:
    """A detection's own samples, filtered, centred and decimated to two or three times its width, and their rate."""
    band_hz = detection.freq_low_hz, detection.freq_high_hz
    chunks = list(extracted_chunks(recording, detection.start_sample, detection.stop_sample, band_hz))
    return Extract(np.concatenate([chunk.samples for chunk in chunks]), chunks[0].tuning.sample_rate)


def write_extract(
    recording: Recording,
    start_sample: int,
    stop_sample: int,
    band_hz: tuple[float, float],
    path: Path,
    notes: Iterable[Fields] = (),
    force: bool = False,
) -> Path:
    """As a SigMF pair, with each of ``notes`` as an annotation over all of it. Returns the metadata's path.

    Its source may be gone, so without ``force`` an earlier extract is replaced only by the same samples.
    """
    meta, data = pair_paths(path)
    extracted = partial(extracted_chunks, recording, start_sample, stop_sample, band_hz)
    require_replaceable(meta, force=force)
    if data.exists() and not (force or holds(data, (chunk.samples.tobytes() for chunk in extracted()))):
        raise refusal(data, "holds other samples")
    chunks = extracted()
    chunks = chain([next(chunks)], chunks)  # a selection with nothing in it makes no folder
    whole = {"core:sample_start": 0, "core:sample_count": 2**62}
    description = f"Samples {start_sample} to {stop_sample} of {recording.name}"
    write_recording(meta, chunks, [{**note, **whole} for note in notes], common={"core:description": description})
    register(meta)
    return meta


def extracted_chunks(
    recording: Recording, start_sample: int, stop_sample: int, band_hz: tuple[float, float]
) -> Iterator[Chunk]:
    """Between two of the file's indices. They count from 0, and keep the recording's gaps and times."""
    require_file(recording)
    rate, centre_hz = recording.sample_rate, sum(band_hz) / 2
    start, stop = max(start_sample - recording.offset, 0), stop_sample - recording.offset
    least_width = max(FEWEST_EXTRACTED_SAMPLES / max(stop - start, 1), 1 / MAX_DECIMATION) / EXTRACT_OVERSAMPLING
    width = max((band_hz[1] - band_hz[0]) / rate, least_width)
    decimation = _decimation(1 / (EXTRACT_OVERSAMPLING * width))
    tuning, origin, given = Tuning(rate / decimation, centre_hz), None, 0
    for capture in recording.captures_between(start, stop):
        lowest_hz, highest_hz = capture.tuning.band_hz(recording.format.real)
        if not lowest_hz <= centre_hz <= highest_hz:
            continue
        first, last = max(start, capture.position), min(stop, capture.position + capture.count)
        stream_sample = capture.first_sample + first - capture.position
        origin = stream_sample if origin is None else origin
        given = max(given, (stream_sample - origin) // decimation)
        centre = (centre_hz - capture.tuning.center_frequency) / rate
        for position, samples in _filtered(recording, capture, first, last, centre, width, decimation):
            yield Chunk("", samples, tuning, given, recording.time_ns(recording.offset + position))
            given += len(samples)
    if origin is None:
        raise InputError(f"{recording.name} has no samples at that time and frequency")


def _decimation(most: float) -> int:
    """A power of two, or three times one: an FFT of any multiple of those is fast."""
    power = 2 ** max(math.floor(math.log2(most)), 0)
    return power * 3 // 2 if 1.5 * power <= most else power


def _filtered(
    recording: Recording, capture: Capture, start: int, stop: int, centre: float, width: float, decimation: int
) -> Iterator[tuple[int, np.ndarray]]:
    """Each block with its first sample's position. ``centre`` and ``width`` are in cycles per sample."""
    count = math.ceil((stop - start) / decimation)
    size = fft.next_fast_len(min(count + 2 * GUARD_SAMPLES, max(BLOCK_SAMPLES // decimation, LEAST_BLOCK_OUTPUT)))
    length, step = size * decimation, size - 2 * GUARD_SAMPLES
    nearest = round(centre * length)
    bins = nearest + np.rint(fft.fftfreq(size) * size).astype(int)
    fall = (np.abs(bins / length - centre) / width - PASS_WIDTHS) / (STOP_WIDTHS - PASS_WIDTHS)
    response = np.cos(np.pi / 2 * np.clip(fall, 0, 1)) ** 2 / decimation
    if recording.format.real:  # half of a real tone's amplitude is at the negative frequency
        response *= 2 * ((bins > 0) & (bins < length / 2))
    kept = np.arange(GUARD_SAMPLES, GUARD_SAMPLES + step)
    residual = np.exp(-2j * np.pi * (centre - nearest / length) * decimation * kept)
    first = start - GUARD_SAMPLES * decimation
    blocks = _overlapping(recording, capture, first, length, step * decimation, math.ceil(count / step))
    for done, block in zip(range(0, count, step), blocks, strict=True):
        band = fft.ifft(fft.fft(block)[bins % length] * response)[kept]
        band *= residual * np.exp(-2j * np.pi * (centre * (done - GUARD_SAMPLES) * decimation % 1))
        yield start + done * decimation, band[: count - done].astype(np.complex64)


def _overlapping(
    recording: Recording, capture: Capture, first: int, length: int, step: int, count: int
) -> Iterator[np.ndarray]:
    """``count`` blocks from the position ``first``, in one pass over the file. Beyond the capture they are zeros."""
    stop = min(first + (count - 1) * step + length, capture.position + capture.count)
    chunks = recording.chunks(BLOCK_SAMPLES, 0, max(first, capture.position), stop)
    dtype = np.float32 if recording.format.real else np.complex64
    held: np.ndarray = np.zeros(max(capture.position - first, 0), dtype)
    for _ in range(count):
        pieces, missing = [held], length - len(held)
        while missing > 0:
            chunk = next(chunks, None)
            pieces.append(_finite(chunk.samples) if chunk else np.zeros(missing, dtype))
            missing -= len(pieces[-1])
        held = np.concatenate(pieces)
        yield held[:length]
        held = held[step:]


def _finite(samples: np.ndarray) -> np.ndarray:
    """One NaN would spread over a whole block."""
    return samples if finite_count(samples) == len(samples) else np.where(np.isfinite(samples), samples, 0)
