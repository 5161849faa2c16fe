"""What passes between the steps of one frame's analysis.

Times count complex samples from the frame's first, and frequencies run from 0 to 1 across the sampled band.
"""

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

import numpy as np

from emitscope.analysis.framing import TILE_SAMPLES
from emitscope.dsp.arrays import Array
from emitscope.dsp.baseband import WHOLE_BAND, Band, Baseband, Subband
from emitscope.dsp.image import TileImage, TileMeans
from emitscope.dsp.keying import time_on_within, total_time
from emitscope.dsp.noise_floor import Floor
from emitscope.dsp.zoom import Box
from emitscope.waveforms import AGILE_LABELS

LIKELY, CONFIDENT, VERY_CONFIDENT = 0.5, 0.8, 0.9
"""Grades of the detector's confidence or objectness. The more that a box would override, the higher it must be."""


@dataclass(frozen=True)
class Tile:
    """As much of a frame as the detector sees at once."""

    start: float
    image: TileImage
    power_scale: float
    """From its powers to the input's."""


@dataclass(frozen=True)
class Transformed:
    """A frame's samples, with its spectrum and its noise floor."""

    baseband: Baseband
    """Scaled to a peak of 1, and without the receiver's DC offset."""
    spectrum: np.ndarray
    """The fine power spectrum, averaged over the times at which no wide burst covers it."""
    averages: float
    """Independent periodograms in that."""
    segments: Array
    """The periodograms that it is the mean of. They lie where the samples do."""
    floor: Floor
    power_scale: float
    """From its powers to the input's."""
    dc_power: float
    """Of the offset that was removed."""
    clipped: bool
    overloads: np.ndarray
    """``(count, 2)``: when the converter was at its rails, which blocks weaker signals and makes false ones."""

    @property
    def has_several_tiles(self) -> bool:
        return self.baseband.length * (1 if self.baseband.wraps else 2) > TILE_SAMPLES


class Finder(Enum):
    """What made a proposal. The first two are the survey."""

    CHANNEL = auto()
    BURST = auto()
    DETECTOR = auto()
    FIT = auto()


@dataclass(frozen=True)
class DetectorView:
    """How the detector saw a signal."""

    means: TileMeans
    box: Box
    probabilities: np.ndarray
    """Of the detector's labels."""
    label: str


class Extent:
    """Where a signal lies in time and frequency."""

    start: float
    stop: float
    low: float
    high: float
    bursts: np.ndarray | None

    @property
    def width(self) -> float:
        return self.high - self.low

    @property
    def centre(self) -> float:
        return (self.low + self.high) / 2

    @property
    def duration(self) -> float:
        return self.stop - self.start

    @property
    def on_times(self) -> np.ndarray:
        return np.array([[self.start, self.stop]]) if self.bursts is None else self.bursts

    @property
    def on_time(self) -> float:
        return self.duration if self.bursts is None else total_time(self.bursts)


@dataclass(eq=False)
class Proposal(Extent):
    """One frame's view of one signal: a row of the table that the finders fill."""

    finder: Finder
    start: float
    stop: float
    low: float
    high: float
    power: float = 0.0
    """While on."""
    noise: float = 1.0
    """The noise's density in its band."""
    background: float = 1.0
    """The density of the noise and of any wider signal that it stands on."""
    objectness: float = 1.0
    """The probability that anything is there."""
    bursts: np.ndarray | None = None
    """``(count, 2)``: when it is on. None where it is too faint to tell."""
    limits: Band = WHOLE_BAND
    """The frequencies at which its neighbours begin."""
    notches: list[Band] = field(default_factory=list)
    """Where other, narrow signals lie within its band."""
    steep_skirted: bool = False
    """Of a channel: the mean spectrum falls steeply on both its sides, as no stronger signal's skirt does."""
    subband: Subband | None = None
    undisturbed: tuple[float, float] | None = None
    """Of a steady signal that stronger bursts pass over or block: the longest time between them."""
    cut_out: np.ndarray | None = None
    """Of a short pulse that has the band to itself: the frame's samples while it is on."""
    view: DetectorView | None = None
    tones: list[Band] = field(default_factory=list)
    """The bands that it alternates between."""
    line_spacing: float = 0.0
    """Of a sweep's spectrum, where that has been seen as lines."""
    best_part_snr: float = 0.0
    """The highest in-band SNR among the narrower proposals that it replaces."""
    parameters: dict[str, Any] = field(default_factory=dict)
    """A fit's."""
    embedded: bool = False
    """The emission that it continues already has an embedding."""

    @property
    def own(self) -> Subband:
        """Its samples, once it has been read."""
        assert self.subband
        return self.subband

    @property
    def band(self) -> Band:
        return self.low, self.high

    def on_time_within(self, times: np.ndarray) -> np.ndarray:
        """For each of ``(count, 2)`` starts and stops."""
        return time_on_within(self.on_times, times)

    @property
    def energy(self) -> float:
        return self.power * self.on_time

    @property
    def in_band_snr(self) -> float:
        return self.power / (self.background * self.width)

    @property
    def time_bandwidth(self) -> float:
        """Its time-bandwidth product, which counts its independent samples."""
        return self.width * self.duration

    @property
    def burst_time_bandwidth(self) -> float:
        """The time-bandwidth product of its mean burst: near 1 for a line or a click, and more with modulation."""
        return self.width * self.on_time / max(len(self.on_times), 1)

    @property
    def detector_label(self) -> str | None:
        return self.view.label if self.view else None

    @property
    def is_agile(self) -> bool:
        """Whether the detector takes it for a sweep or a hopper."""
        return self.detector_label in AGILE_LABELS

    @property
    def confidence(self) -> float:
        """The detector's own."""
        return self.objectness * float(self.view.probabilities.max()) if self.view else 0.0
