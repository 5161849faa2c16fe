"""Checks the detector's boxes against the samples themselves.

The network is at its least sure about strong, distorted signals, which are the easiest to measure.
"""

from dataclasses import dataclass, replace

import numpy as np
import scipy.fft

from emitscope.analysis.boxes import Candidate
from emitscope.analysis.keying import read_keying
from emitscope.analysis.measure import noise_density, with_measured_ends
from emitscope.dsp.arrays import power
from emitscope.dsp.image import ROWS, FrameMeans
from emitscope.dsp.zoom import Box, Zoom, zoom

SURE_PRESENCE = 0.52
PLAIN_SNR = 10.0
"""In its own band, as a ratio: a signal this strong is there, whatever the detector thinks."""
PRODUCT_RATIO = 4.0
"""A doubtful box this much weaker than another at the same time may be its harmonic."""
MANY_TONES = ("fsk2", "fsk4", "hop")
ONE_TONE_SHARE, KEYED_TONE_SHARE = 0.88, 0.72
"""Of a many-toned box's power. If an eighth of its band holds this much, the other tones are only harmonics.

Hard clipping leaves less than that in the carrier, but then gaps in the envelope show that it is no FSK.
"""


@dataclass(frozen=True, eq=False)
class Sighting:
    candidate: Candidate
    zoomed: Zoom
    excess: float
    """Mean power in the zoom, less the floor's."""
    noise: float
    """The floor, for one row."""
    lifted: bool
    """That floor lies well above the floor to its sides, as under a steady signal or within a filter."""

    @property
    def in_band_snr(self) -> float:
        return self.excess / (self.noise * max(self.box.width, 4))

    @property
    def box(self) -> Box:
        return self.zoomed.box


def sightings(
    candidates: list[Candidate], means: FrameMeans, floor: np.ndarray, labels: tuple[str, ...]
) -> list[Sighting]:
    """The candidates that hold up, zoomed."""
    seen = [_sighting(candidate, means, floor) for candidate in candidates]
    kept = [
        sighting
        for sighting in seen
        if sighting.candidate.fitted or (sighting.candidate.sureness >= SURE_PRESENCE and not _is_empty(sighting))
    ]

    def label(sighting: Sighting) -> str:
        return labels[sighting.candidate.shares.argmax()]

    for sighting in [each for each in kept if label(each) in MANY_TONES and not each.candidate.fitted]:
        if not (tone := _only_tone(sighting)):
            continue
        owners = [other for other in kept if other.box.width < sighting.box.width / 2 and tone.is_inside(other.box)]
        # A tone with a box of its own is a second emitter that outshines this one, unless the two pass for FSK.
        paired = label(sighting) == "fsk2" and tone.is_off_centre(sighting.box)
        if not owners or any(paired and label(own) == "pulse" and own.box.shared_time(tone) > 0.8 for own in owners):
            kept.remove(sighting)
        if not owners:
            undecided = np.full(len(labels), 1 / len(labels))
            kept.append(_sighting(replace(sighting.candidate, box=tone, shares=undecided), means, floor))
    doubtful = [sighting for sighting in seen if sighting.candidate.sureness < SURE_PRESENCE and sighting not in kept]
    for sighting in sorted(doubtful, key=lambda sighting: -sighting.excess / sighting.box.width**0.5):
        if _is_plain(sighting, kept):
            kept.append(sighting)
    return kept


def _sighting(candidate: Candidate, means: FrameMeans, floor: np.ndarray) -> Sighting:
    noise = float(floor[int(candidate.box.low) : int(candidate.box.high) + 1].mean())
    zoomed = with_measured_ends(zoom(means, candidate.box), noise, means.grid.samples / means.grid.samples_per_column)
    lifted = noise > 4 * noise_density(floor, candidate.box)
    return Sighting(candidate, zoomed, zoomed.mean_power - noise * zoomed.noise_rows, noise, lifted)


def _is_plain(sighting: Sighting, kept: list[Sighting]) -> bool:
    """Whether it is far above the noise, and no kept box's power or harmonic."""
    box, zoomed = sighting.box, sighting.zoomed
    for other in kept:
        in_zoom = other.box.low - zoomed.rows / 2 < zoomed.centre_row < other.box.high + zoomed.rows / 2
        explains = sighting.excess / PRODUCT_RATIO if in_zoom else sighting.excess * PRODUCT_RATIO
        if box.shared_time(other.box) > 0.5 and other.excess > explains:
            return False
    return sighting.in_band_snr > PLAIN_SNR


def _is_empty(sighting: Sighting) -> bool:
    """A narrow box in the gap of a train. A wide one may hold a real sweep that is too faint to measure."""
    zoomed = sighting.zoomed
    deviation = sighting.noise * zoomed.rows / len(zoomed.sequence) ** 0.5
    return sighting.box.width < 8 and sighting.excess < 2 * deviation


def _only_tone(sighting: Sighting) -> Box | None:
    zoomed, box = sighting.zoomed, sighting.box
    if sighting.excess < sighting.noise * zoomed.rows:
        return None
    size = scipy.fft.next_fast_len(len(zoomed.sequence))
    spectrum = np.fft.fftshift(power(scipy.fft.fft(zoomed.sequence, size, norm="forward")))
    spectrum -= sighting.noise * zoomed.rows * len(zoomed.sequence) / size**2
    sums, span = np.cumsum(spectrum, dtype=float), max(int(box.width / 8 / zoomed.rows * size), 1)
    within = sums[span:] - sums[:-span]
    if not len(within) or within.max() < KEYED_TONE_SHARE * sums[-1]:
        return None
    gated = read_keying(zoomed, sighting.noise, sighting.excess)
    if within.max() < ONE_TONE_SHARE * sums[-1] and not (gated and gated.duty < 0.85):
        return None
    first = int(within.argmax()) + 1
    gathered = np.maximum.accumulate(sums[first : first + span]) - sums[first - 1]
    ends = first + np.searchsorted(gathered, within.max() * np.array([0.05, 0.95]))
    low, high = (zoomed.centre_row + (ends / size - 0.5) * zoomed.rows).tolist()
    if max(box.low - high, low - box.high) > box.width / 20 or high <= 0 or low >= ROWS - 1:  # a neighbour
        return None
    return box._replace(low=max(low - 0.5, 0), high=min(high + 0.5, ROWS))
