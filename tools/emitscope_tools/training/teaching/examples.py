"""The user's examples, each shown again and again at other times, frequencies, speeds and levels."""

import math
from dataclasses import dataclass, replace

import numpy as np
import scipy.fft

from emitscope.dsp.arrays import power
from emitscope.dsp.image import ROWS, Grid
from emitscope.dsp.zoom import Box
from emitscope.samples import require_finite
from emitscope.sigmf.annotations import Annotation
from emitscope.sources.recording import Recording
from emitscope_tools.annotated import Annotated, naming
from emitscope_tools.simulator.air import random_scene
from emitscope_tools.simulator.draws import Draw
from emitscope_tools.simulator.receiver import Receiver
from emitscope_tools.simulator.scene import Scene

LEVEL_BANDS = 64
HIGHEST_SNR_DB = 45.0
GRID = Grid(real=False, samples=0)
"""Of every varied frame. A real recording becomes a complex one at half the rate, which has the same image."""


@dataclass(frozen=True)
class AnnotatedRecording:
    """One recording's annotations."""

    recording: Recording
    channel: int
    labels: list[str]
    boxes: np.ndarray
    """(count, 4), as `Box` has them, with columns from the file's first sample. An unknown band is the whole one."""

    @classmethod
    def of(cls, annotated: Annotated, annotations: list[Annotation]) -> "AnnotatedRecording":
        recording = annotated.recording
        grid, boxes = Grid(recording.format.real, 0), []
        for note in annotations:
            capture = recording.capture_at(note.start_sample - recording.offset)
            times = np.minimum(
                np.array([note.start_sample, note.stop_sample]) - recording.offset, capture.position + capture.count
            )
            tuning = capture.tuning
            band = note.band_hz and grid.row((np.array(note.band_hz) - tuning.center_frequency) / tuning.sample_rate)
            boxes.append([*times / grid.samples_per_column, *((0, ROWS) if band is None else band)])
        return cls(recording, annotated.channel, [str(note.label) for note in annotations], np.array(boxes))


@dataclass(frozen=True)
class Example:
    source: AnnotatedRecording
    index: int

    @property
    def box(self) -> Box:
        return Box(*self.source.boxes[self.index].tolist())

    @property
    def width(self) -> float:
        return max(self.box.high - self.box.low, 1.0)


@dataclass(frozen=True)
class TrainingFrame:
    samples: np.ndarray
    """Complex, with a noise power of about 1."""
    boxes: list[tuple[str, Box]]
    """The example's own comes first."""
    snr_db: float
    """The example's, over the whole band."""


def varied(draw: Draw, example: Example, columns: int, spread: float) -> TrainingFrame:
    """At most that many columns about the example, its speed changed by about ``spread``, with more noise."""
    box, count = example.box, columns * ROWS
    stretch = np.clip(math.exp(draw.rng.normal(0, spread)), example.width / ROWS, 2 - example.width / ROWS)
    source_count = 2 * scipy.fft.next_fast_len(round(count / max(stretch, 0.5) / 2))
    stretch = count / source_count
    spectrum, first, (begin, end), as_recorded = _excerpt(draw, example, source_count)

    centre = (box.low + box.high) / 2
    half = min(example.width / stretch, ROWS) / 2
    placed = centre if draw.chance(0.15) and half <= centre <= ROWS - half else draw.uniform(half, ROWS - half)
    around = round(centre / ROWS * source_count) + np.arange(-count // 2, count // 2)
    spectrum = np.roll(spectrum.take(around, mode="wrap"), round(placed * columns) - count)
    samples = scipy.fft.ifft(spectrum, norm="ortho")
    filled = slice(round(begin * count), max(round(end * count), round(begin * count) + 1))
    length = filled.stop if as_recorded else count

    moved = _moved_boxes(example, first, stretch, centre, placed, length / ROWS)
    own = moved[0][1]
    in_band = np.fft.fftshift(spectrum)[int(own.low * columns) : math.ceil(own.high * columns) + 1]
    excess = max(float(power(in_band).mean()) - (end - begin), 1e-3) * columns / (own.stop - own.start)
    in_band_db = 10 * math.log10(excess)
    loss_db = in_band_db - _chosen_snr_db(draw, in_band_db, (own.stop - own.start) * 2 * half)
    noise = Scene([], length, draw.seed()).render()
    noise[filled] *= np.float32(math.sqrt(1 - 10 ** (-loss_db / 10)))
    samples = samples[:length] * np.float32(10 ** (-loss_db / 20)) + noise
    return TrainingFrame(samples, moved, in_band_db - loss_db + 10 * math.log10(2 * half / ROWS))


def with_neighbours(draw: Draw, frame: TrainingFrame) -> TrainingFrame:
    """Simulated emitters beside the annotated ones, so that being alone is no part of what is learnt."""

    def is_clear(low: float, high: float) -> bool:
        return all(GRID.row(high) < box.low - 8 or GRID.row(low) > box.high + 8 for _, box in frame.boxes)

    length = len(frame.samples)
    emitters = [
        replace(emitter, snr_db=min(emitter.snr_db, frame.snr_db + 10))
        for emitter in random_scene(draw, max(length, 4 * ROWS)).emitters
        if is_clear(*emitter.band())
    ]
    return replace(frame, samples=frame.samples + Scene(emitters, length, 0, receiver=Receiver(noise_level=0)).render())


def _excerpt(draw: Draw, example: Example, count: int) -> tuple[np.ndarray, float, tuple[float, float], bool]:
    """The spectrum of ``count`` complex samples' worth of time, from the lowest frequency up, its noise scaled to 1.

    Also its first column; the fractions of it at which the recording begins and ends, beyond which it is silent; and
    whether it is to end with the recording, as a short file's only frame does.
    """
    recording, box, span = example.source.recording, example.box, count / ROWS
    scale = Grid(recording.format.real, 0).samples_per_column
    capture = recording.capture_at(round(box.start * scale))
    as_recorded = capture.count < span * scale and draw.chance(0.4)
    duration = box.stop - box.start
    cut = 0.4 * min(duration, span) * draw.chance(0.25 if duration < span else 0.6)
    earliest, latest = sorted((box.start, box.stop - span))
    first = capture.position if as_recorded else round(draw.uniform(earliest - cut, latest + cut) * scale)
    first = min(first, capture.position + capture.count - 1)
    padded = np.zeros(count * scale // ROWS, np.float32 if recording.format.real else np.complex64)
    begin, end = max(first, capture.position), min(first + len(padded), capture.position + capture.count)
    with naming(recording.path):
        samples = recording.read(recording.offset + begin, recording.offset + end, example.source.channel)
        require_finite(samples, recording.offset + begin)
    samples = samples / max(np.abs(samples).max(), np.finfo(np.float32).tiny)
    if abs(samples.mean()) ** 2 < power(samples).mean() / 2 and draw.chance(0.5):  # the receiver's DC offset
        samples -= samples.mean()
    padded[begin - first : end - first] = samples
    spectrum = scipy.fft.rfft(padded)[:-1] if recording.format.real else np.fft.fftshift(scipy.fft.fft(padded))
    noise = _noise_level(power(spectrum), box) * len(padded) / len(samples)
    fractions = (begin - first) / len(padded), (end - first) / len(padded)
    return spectrum / np.float32(noise**0.5), first / scale, fractions, as_recorded


def _noise_level(powers: np.ndarray, box: Box) -> float:
    levels = powers[: len(powers) // LEVEL_BANDS * LEVEL_BANDS].reshape(LEVEL_BANDS, -1).mean(axis=1)
    rows = (np.arange(LEVEL_BANDS) + 0.5) * ROWS / LEVEL_BANDS
    outside = levels[(rows < box.low) | (rows > box.high)]
    level = np.quantile(outside if len(outside) > LEVEL_BANDS // 16 else levels, 0.3)
    return max(float(level), float(levels.mean()) * 1e-7, 1e-20)


def _moved_boxes(
    example: Example, first: float, stretch: float, centre: float, placed: float, columns: float
) -> list[tuple[str, Box]]:
    """The annotations that are in the frame, once the row ``centre`` is moved to ``placed``."""
    source = example.source
    start, stop = np.clip((source.boxes[:, :2] - first) * stretch, 0, columns).T
    offset = ((source.boxes[:, 2:].mean(axis=1) - centre + ROWS / 2) % ROWS - ROWS / 2) / stretch
    middle, half = (placed + offset) % ROWS, np.ptp(source.boxes[:, 2:], axis=1) / stretch / 2
    boxes = np.column_stack([start, stop, np.maximum(middle - half, 0), np.minimum(middle + half, ROWS)])
    seen = (stop > start) & (abs(offset) < ROWS / 2) & (np.ptp(source.boxes[:, 2:], axis=1) < ROWS)
    indices = [example.index, *(index for index in np.flatnonzero(seen).tolist() if index != example.index)]
    return [(source.labels[index], Box(*boxes[index].tolist())) for index in indices]


def _chosen_snr_db(draw: Draw, in_band_db: float, pixels: float) -> float:
    """Its own, or a lower one at which a signal of that size still shows its kind."""
    if in_band_db < HIGHEST_SNR_DB and draw.chance(0.35):
        return in_band_db
    lowest = min(15 - 4 * math.log10(max(pixels, 1)), in_band_db - 3)
    return lowest + (min(in_band_db, HIGHEST_SNR_DB) - lowest) * draw.uniform() ** 1.5
