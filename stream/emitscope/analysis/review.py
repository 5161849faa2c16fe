"""Checks the detector's boxes against the samples themselves.

The network is at its least sure about strong, distorted signals, which are the easiest to measure.
"""

from dataclasses import dataclass, replace

import numpy as np
import scipy.fft

from emitscope.analysis.boxes import Candidate
from emitscope.analysis.cells import CELL
from emitscope.analysis.measure import keying, with_measured_ends
from emitscope.dsp.arrays import power
from emitscope.dsp.image import ROWS, FrameMeans
from emitscope.dsp.zoom import Box, Zoom, zoom

SURE_PRESENCE = 0.52
NESTED_CONFIDENCE = 0.5
"""What a box needs where a surer one may already explain its power."""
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

    @property
    def box(self) -> Box:
        return self.zoomed.box


def sightings(
    candidates: list[Candidate], means: FrameMeans, floor: np.ndarray, labels: tuple[str, ...]
) -> list[Sighting]:
    """The candidates that hold up, zoomed."""
    seen = [_sighting(candidate, means, floor) for candidate in candidates]
    kept = [
        sighting for sighting in seen if sighting.candidate.sureness >= SURE_PRESENCE and not _is_empty(sighting, floor)
    ]

    def label(sighting: Sighting) -> str:
        return labels[sighting.candidate.shares.argmax()]

    for sighting in [each for each in kept if label(each) in MANY_TONES]:
        if not (tone := _only_tone(sighting, floor)):
            continue
        owners = [other for other in kept if _width(other.box) < _width(sighting.box) / 2 and _nested(tone, other.box)]
        # A tone with a box of its own is a second emitter that outshines this one, unless the two pass for FSK.
        paired = label(sighting) == "fsk2" and _off_centre(tone, sighting.box)
        if not owners or any(paired and label(own) == "pulse" and _shared_time(own.box, tone) > 0.8 for own in owners):
            kept.remove(sighting)
        if not owners:
            undecided = np.full(len(labels), 1 / len(labels))
            kept.append(_sighting(replace(sighting.candidate, box=tone, shares=undecided), means, floor))
    doubtful = [sighting for sighting in seen if sighting.candidate.sureness < SURE_PRESENCE]
    for sighting in sorted(doubtful, key=lambda sighting: -sighting.excess / _width(sighting.box) ** 0.5):
        if _is_plain(sighting, kept, floor):
            kept.append(sighting)
    return kept


def repeats_another(index: int, boxes: list[Box], labels: list[str], confidences: list[float]) -> bool:
    """Whether a box is only a second opinion on, or one tone of, a surer one."""
    box, label, confidence = boxes[index], labels[index], confidences[index]
    for other, other_label, other_confidence in zip(boxes, labels, confidences, strict=True):
        # One of slow FSK's symbols, perhaps just past the end of its box.
        symbol = label in ("cw", "pulse") and other_label in ("fsk2", "fsk4") and confidence < other_confidence - 0.3
        if symbol and _nested(box, other._replace(start=other.start - CELL, stop=other.stop + CELL)):
            return True
        if not _nested(box, other) or (other_label == "cw" and label != "cw"):  # a spur explains no modulation
            continue
        if confidence < min(NESTED_CONFIDENCE, other_confidence):
            return True
        one_tone = (
            (label, other_label) == ("pulse", "fsk2") and _off_centre(box, other) and _shared_time(other, box) > 0.9
        )
        if one_tone and other_confidence > NESTED_CONFIDENCE:
            return True
    return False


def _sighting(candidate: Candidate, means: FrameMeans, floor: np.ndarray) -> Sighting:
    noise = _floor_under(candidate.box, floor)
    zoomed = with_measured_ends(zoom(means, candidate.box), noise, means.grid.samples / means.grid.samples_per_column)
    return Sighting(candidate, zoomed, zoomed.mean_power - noise * zoomed.noise_rows)


def _is_plain(sighting: Sighting, kept: list[Sighting], floor: np.ndarray) -> bool:
    """Whether it is far above the noise, and no kept box's power or harmonic."""
    box, zoomed = sighting.box, sighting.zoomed
    for other in kept:
        in_zoom = other.box.low - zoomed.rows / 2 < zoomed.centre_row < other.box.high + zoomed.rows / 2
        explains = sighting.excess / PRODUCT_RATIO if in_zoom else sighting.excess * PRODUCT_RATIO
        if _shared_time(box, other.box) > 0.5 and other.excess > explains:
            return False
    return sighting.excess > PLAIN_SNR * _floor_under(box, floor) * max(_width(box), 4)


def _is_empty(sighting: Sighting, floor: np.ndarray) -> bool:
    """A narrow box in the gap of a train. A wide one may hold a real sweep that is too faint to measure."""
    zoomed = sighting.zoomed
    deviation = _floor_under(sighting.box, floor) * zoomed.rows / len(zoomed.sequence) ** 0.5
    return _width(sighting.box) < 8 and sighting.excess < 2 * deviation


def _only_tone(sighting: Sighting, floor: np.ndarray) -> Box | None:
    zoomed, box = sighting.zoomed, sighting.box
    if sighting.excess < _floor_under(box, floor) * zoomed.rows:
        return None
    size = scipy.fft.next_fast_len(len(zoomed.sequence))
    spectrum = np.fft.fftshift(power(scipy.fft.fft(zoomed.sequence, size, norm="forward")))
    spectrum -= _floor_under(box, floor) * zoomed.rows * len(zoomed.sequence) / size**2
    sums, span = np.cumsum(spectrum, dtype=float), max(int(_width(box) / 8 / zoomed.rows * size), 1)
    within = sums[span:] - sums[:-span]
    if not len(within) or within.max() < KEYED_TONE_SHARE * sums[-1]:
        return None
    gated = keying(zoomed, _floor_under(box, floor), sighting.excess)
    if within.max() < ONE_TONE_SHARE * sums[-1] and not (gated and gated.duty < 0.85):
        return None
    first = int(within.argmax()) + 1
    gathered = np.maximum.accumulate(sums[first : first + span]) - sums[first - 1]
    ends = first + np.searchsorted(gathered, within.max() * np.array([0.05, 0.95]))
    low, high = (zoomed.centre_row + (ends / size - 0.5) * zoomed.rows).tolist()
    if max(box.low - high, low - box.high) > _width(box) / 20 or high <= 0 or low >= ROWS - 1:  # a neighbour
        return None
    return box._replace(low=max(low - 0.5, 0), high=min(high + 0.5, ROWS))


def _floor_under(box: Box, floor: np.ndarray) -> float:
    return float(floor[int(box.low) : int(box.high) + 1].mean())


def _width(box: Box) -> float:
    return max(box.high - box.low, 1.0)


def _shared_time(box: Box, other: Box) -> float:
    """The share of ``box``'s."""
    return (min(box.stop, other.stop) - max(box.start, other.start)) / (box.stop - box.start)


def _nested(box: Box, other: Box) -> bool:
    shared_rows = min(box.high, other.high) - max(box.low, other.low) + 1 + _width(other) / 4
    return _shared_time(box, other) > 0.7 and shared_rows > 0.7 * min(_width(box), _width(other))


def _off_centre(box: Box, other: Box) -> bool:
    return abs(box.low + box.high - other.low - other.high) / 2 > _width(other) / 4
