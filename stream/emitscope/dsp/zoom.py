"""Cuts one detection out of its frame's cyclic means, centred and decimated."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from emitscope.dsp.arrays import Array, array_module, pad_time, power, sliding_windows
from emitscope.dsp.baseband import FEWEST_GPU_VALUES
from emitscope.dsp.cyclic import cyclic_mean, take_band, taper
from emitscope.dsp.image import ROWS, TileMeans
from emitscope.dsp.resident import device_of, download
from emitscope.dsp.resident_fft import ifft

WINDOW = 512
"""Samples that the classifier sees at a time."""
ZOOM_OVERSAMPLING = 2
MAX_OVERSAMPLING = 8
"""A short burst is given more band, to fill a window, but not its neighbours' too."""
CUT_OUT_OVERSAMPLING = 6
"""Cut-out pulses are trained on as they come, mostly far narrower than their sampled band."""
FLAT_FRACTION = 0.75
_WINDOW_STEP = WINDOW // 4
SAME_TIME = SAME_ROWS = 0.7
"""Of a box's time, and of its band: with this much in another box, it is taken to lie there."""
OCCUPIED_SIGMAS, OCCUPIED_RATIO = 6, 1000
"""A pulse's band is what stands that many σ over the noise, and within 30 dB of its peak."""


class Box(NamedTuple):
    """A region of an image: fractional columns and rows."""

    start: float
    stop: float
    low: float
    high: float

    @property
    def width(self) -> float:
        """In rows, and at least one."""
        return max(self.high - self.low, 1.0)

    def shared_time(self, other: "Box") -> float:
        """The fraction of this box's; negative where there is a gap between the two."""
        return (min(self.stop, other.stop) - max(self.start, other.start)) / (self.stop - self.start)

    def shared_rows(self, other: "Box") -> float:
        return min(self.high, other.high) - max(self.low, other.low)

    def is_inside(self, other: "Box") -> bool:
        """Loosely: within its time, and the narrower band within the wider."""
        rows = self.shared_rows(other) + 1 + other.width / 4
        return self.shared_time(other) > SAME_TIME and rows > SAME_ROWS * min(self.width, other.width)


@dataclass(frozen=True)
class Zoom:
    whole: np.ndarray
    """The frame's whole time span, with `centre_row` moved to frequency 0."""
    centre_row: float
    rows: float
    """The band that the sequence spans, which is also its samples per column."""
    box: Box
    sharp_ends: tuple[bool, bool] = (False, False)
    """Whether the box's start, and its stop, were measured from a step in the power."""

    @property
    def sequence(self) -> np.ndarray:
        """The box's time span."""
        first = min(int(self.box.start * self.rows), len(self.whole) - 1)
        return self.whole[first : max(math.ceil(self.box.stop * self.rows), first + 1)]

    @property
    def mean_power(self) -> float:
        return float(np.vdot(self.sequence, self.sequence).real) / len(self.sequence)


def zoom(means: TileMeans, box: Box) -> Zoom:
    columns = means.grid.columns
    wanted = min(
        max(ZOOM_OVERSAMPLING * box.width, WINDOW / max(box.stop - box.start, 0.25)), MAX_OVERSAMPLING * box.width, ROWS
    )
    count = min(_fast_length(wanted * columns), ROWS * columns)
    centre = round((box.low + box.high) / 2 * columns)
    sequence = _centred(means.values, centre, count, wrap=not means.grid.real)
    return Zoom(sequence, centre / columns, count / columns, box)


def narrowed(pulse: np.ndarray) -> np.ndarray:
    """A long pulse decimated toward one window, as far as the band in which it stands above the noise allows."""
    if len(pulse) <= WINDOW:
        return pulse
    real = pulse.dtype.kind != "c"
    means = cyclic_mean(pulse / max(np.abs(pulse).max(), np.finfo(np.float32).tiny), one_sided=real)
    group = max(len(means) // 1024, 8)
    levels = np.add.reduceat(power(means), np.arange(0, len(means), group))
    occupied = np.flatnonzero(
        levels > max(np.median(levels) * (1 + OCCUPIED_SIGMAS / group**0.5), levels.max() / OCCUPIED_RATIO)
    )
    if not len(occupied):
        return pulse
    # The band is what the widest empty stretch leaves, going round the circle of complex frequencies.
    empty = np.diff(occupied, prepend=occupied[-1] - len(levels))
    widest = 0 if real else int(empty.argmax())
    width = int(len(levels) - empty[widest] + 1) * group
    count = max(WINDOW, min(CUT_OUT_OVERSAMPLING * width, 2 * WINDOW), ZOOM_OVERSAMPLING * width)
    if count >= len(pulse):
        return pulse
    return _centred(means, int(occupied[widest]) * group + width // 2, count, wrap=not real)


def strongest_windows(sequence: np.ndarray, most: int) -> np.ndarray:
    """``(count, WINDOW)``: the strongest window in each of up to ``most`` stretches. A short sequence is centred."""
    spare = WINDOW - len(sequence)
    if spare >= 0:
        return pad_time(sequence, spare // 2, spare - spare // 2)[None]
    steps = len(sequence) // _WINDOW_STEP
    step_energies = power(sequence[: steps * _WINDOW_STEP]).reshape(steps, -1).sum(axis=1)
    energies = np.convolve(step_energies, np.ones(WINDOW // _WINDOW_STEP), "valid")
    count = min(most, round(len(sequence) / WINDOW))
    chosen = [stretch[energies[stretch].argmax()] for stretch in np.array_split(np.arange(len(energies)), count)]
    return sliding_windows(sequence, WINDOW, _WINDOW_STEP)[chosen]


def _centred(means: Array, centre: int, count: int, *, wrap: bool) -> np.ndarray:
    """The sequence in an even ``count`` of means about ``centre``."""
    with device_of(means):
        band = take_band(means, centre - count // 2, count, wrap=wrap)
        band = download(band) if count < FEWEST_GPU_VALUES else band
        return download(ifft(band * taper(array_module(band), count, FLAT_FRACTION), centred=True))


def _fast_length(least: float) -> int:
    """An even length from a sparse series, so that few FFT plans are ever made."""
    unit = 2 ** max(math.floor(math.log2(least)) - 2, 1)
    return math.ceil(least / unit) * unit
