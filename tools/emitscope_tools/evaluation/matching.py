"""Which detections answer which emitters."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from emitscope.records import Detection

NARROWEST_BAND = 1 / 128
"""Of the sample rate. Bands are widened to this before they are compared."""
LEAST_IOU = 0.5
BAND_MARGIN = 0.02
"""Of the sample rate: how far outside a loosely drawn band a detection's centre may lie."""


@dataclass(frozen=True)
class Target:
    """What ought to be found."""

    label: str
    start_sample: int
    stop_sample: int
    band_hz: tuple[float, float] | None
    """None where any band will do."""
    anywhere: bool = False
    """It is known only to be somewhere in that time."""


class Cover(NamedTuple):
    """A lenient view of one target, for boxes that are loosely drawn or found in parts."""

    label: str | None
    """What covers the most of it; None unless half its time is covered."""
    pieces: list[int]
    """The detections in its time and band."""


def matches(targets: Sequence[Target], detections: Sequence[Detection], sample_rate: float) -> dict[int, int]:
    """Each found target's detection, by index: one to one, right labels first, then by confidence and closeness."""
    pairs = []
    for index, other in simultaneous(targets, detections):
        target, detection = targets[index], detections[other]
        ious = _time_iou(target, detection), _band_iou(target, detection, sample_rate)
        if min(ious) >= LEAST_IOU:
            pairs.append((target.label != detection.label, -detection.confidence, -ious[0] * ious[1], index, other))
    found: dict[int, int] = {}
    taken: set[int] = set()
    for *_, index, other in sorted(pairs):
        if index not in found and other not in taken:
            found[index] = other
            taken.add(other)
    return found


def covers(targets: Sequence[Target], detections: Sequence[Detection], sample_rate: float) -> list[Cover]:
    pieces: list[list[int]] = [[] for _ in targets]
    for index, other in simultaneous(targets, detections):
        if centred_in(targets[index], detections[other], sample_rate):
            pieces[index].append(other)
    return [
        Cover(_covering_label(target, [detections[other] for other in own], sample_rate), own)
        for target, own in zip(targets, pieces, strict=True)
    ]


def simultaneous(targets: Sequence[Target], detections: Sequence[Detection]) -> Iterator[tuple[int, int]]:
    """The indices of every pair that shares some time, in one sweep."""
    sides: list[Sequence[Target | Detection]] = [targets, detections]
    starts = sorted((box.start_sample, side, index) for side in (0, 1) for index, box in enumerate(sides[side]))
    open_boxes: list[list[int]] = [[], []]
    for start, side, index in starts:
        open_boxes[1 - side] = [other for other in open_boxes[1 - side] if sides[1 - side][other].stop_sample > start]
        yield from ((other, index) if side else (index, other) for other in open_boxes[1 - side])
        open_boxes[side].append(index)


def centred_in(target: Target, detection: Detection, sample_rate: float) -> bool:
    if not target.band_hz:
        return True
    margin, centre = BAND_MARGIN * sample_rate, (detection.freq_low_hz + detection.freq_high_hz) / 2
    return target.band_hz[0] - margin <= centre <= target.band_hz[1] + margin


def shared_samples(target: Target, detection: Detection) -> int:
    return min(target.stop_sample, detection.stop_sample) - max(target.start_sample, detection.start_sample)


def _covering_label(target: Target, pieces: list[Detection], sample_rate: float) -> str | None:
    if not pieces or (not target.anywhere and 2 * covered_samples(target, pieces) < _length(target)):
        return None
    if target.anywhere and any(piece.label == target.label for piece in pieces):
        return target.label
    areas: Counter[str] = Counter()
    for piece in pieces:
        low, high = target.band_hz or (piece.freq_low_hz, piece.freq_high_hz)
        shared_hz = min(high, piece.freq_high_hz) - max(low, piece.freq_low_hz)
        areas[piece.label] += round(shared_samples(target, piece) * max(shared_hz / sample_rate * 1e4, 1))
    return areas.most_common(1)[0][0]


def covered_samples(target: Target, pieces: Iterable[Detection]) -> int:
    covered, reached = 0, target.start_sample
    for piece in sorted(pieces, key=lambda piece: piece.start_sample):
        stop = max(min(piece.stop_sample, target.stop_sample), reached)
        covered, reached = covered + max(stop - max(piece.start_sample, reached), 0), stop
    return covered


def _length(box: Target | Detection) -> int:
    return box.stop_sample - box.start_sample


def _time_iou(target: Target, detection: Detection) -> float:
    shared = shared_samples(target, detection)
    return 1.0 if target.anywhere else shared / (_length(target) + _length(detection) - shared)


def _band_iou(target: Target, detection: Detection, sample_rate: float) -> float:
    if not target.band_hz:
        return 1.0
    (low, high), (found_low, found_high) = (
        _widened(*band, NARROWEST_BAND * sample_rate)
        for band in (target.band_hz, (detection.freq_low_hz, detection.freq_high_hz))
    )
    return (min(high, found_high) - max(low, found_low)) / (max(high, found_high) - min(low, found_low))


def _widened(low: float, high: float, least: float) -> tuple[float, float]:
    extra = max(least - (high - low), 0) / 2
    return low - extra, high + extra
