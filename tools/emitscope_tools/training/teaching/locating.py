"""Finds the signal that an annotation names but does not box, among what the starting model detects."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse.csgraph import connected_components

from emitscope.analysis.analyzer import Analyzer
from emitscope.dsp.image import Grid
from emitscope.records import Detection
from emitscope.sigmf.annotations import Annotation
from emitscope_tools.annotated import Annotated

SPUR_DB = 6.0
"""A steady line this much weaker than the strongest signal is no part of it."""
ALIKE_LEVEL_DB = 4.0
TOUCHING_COLUMNS = 8
IN_STEP_COLUMNS = 2
"""Detections that come on this close together are one transmitter's, as the tones of a comb are."""
SAME_WIDTH = 1.5
MOST_DETECTIONS = 256
"""For one annotation: the strongest."""


@dataclass(frozen=True)
class _Signal:
    """Detections that touch, since a model may see a new waveform in parts."""

    boxed: Annotation
    called: str
    energy: float


def located(folder: Sequence[Annotated], analyzer: Analyzer) -> list[list[Annotation]]:
    """Each recording's labelled annotations, with a band wherever one can be found. One may become several."""
    results = [[note for note in each.annotations if note.label and note.band_hz] for each in folder]
    doubtful: dict[str | None, list[tuple[int, Annotation, list[_Signal]]]] = {}
    for number, annotated in enumerate(folder):
        for note, signals in _candidates(annotated, analyzer):
            doubtful.setdefault(note.label, []).append((number, note, signals))
    for cases in doubtful.values():
        for (number, note, _), boxes in zip(cases, _recurring([signals for *_, signals in cases]), strict=True):
            if not folder[number].is_whole(note):  # the user's own times are better
                boxes = [replace(note, band_hz=boxed.band_hz) for boxed in boxes[:1]]
            results[number] += boxes or [note]
    return results


def _candidates(annotated: Annotated, analyzer: Analyzer) -> Iterator[tuple[Annotation, list[_Signal]]]:
    """A label takes the detections that bear it. Failing that it takes those that no other annotation explains."""
    notes = [note for note in annotated.annotations if note.label and not note.band_hz]
    detections = annotated.detections(analyzer) if notes else []
    boxed = [note for note in annotated.annotations if note.band_hz]
    detections = [detection for detection in detections if not any(_holds(note, detection) for note in boxed)]
    column = Grid(annotated.recording.format.real, 0).samples_per_column
    for note in notes:
        during = [detection for detection in detections if _shared_samples(note, detection) > 0]
        called = {detection.label for detection in during}
        others = {other.label for other in notes if _shared_samples(note, other) > _length(note) / 2} - {note.label}
        if note.label in called:
            own = [detection for detection in during if detection.label == note.label]
        else:  # two labels that the model does not give cannot be told apart
            own = [detection for detection in during if detection.label not in others and others <= called]
        yield note, _signals(note, own, column, annotated.recording.sample_rate)


def _signals(note: Annotation, detections: list[Detection], column: int, rate: float) -> list[_Signal]:
    def energy(detection: Detection) -> float:
        return 10 ** (detection.snr_db / 10) * _shared_samples(note, detection)

    def is_spur(detection: Detection) -> bool:
        return detection.label == "cw" and detection.start_sample < step and detection.snr_db <= loudest_db - SPUR_DB

    loudest_db, step = max((detection.snr_db for detection in detections), default=0), IN_STEP_COLUMNS * column
    parts = [each for each in sorted(detections, key=energy, reverse=True)[:MOST_DETECTIONS] if not is_spur(each)]
    if not parts:
        return []
    start, stop, low, high, level = np.array(
        [(part.start_sample, part.stop_sample, part.freq_low_hz, part.freq_high_hz, part.snr_db) for part in parts]
    ).T
    labels = np.array([part.label for part in parts])
    touching = start[:, None] < stop + TOUCHING_COLUMNS * column
    in_band = low[:, None] < high + rate / column
    alike = (labels[:, None] == labels) & (abs(level[:, None] - level) < ALIKE_LEVEL_DB)
    in_step = (abs(start[:, None] - start) < step) & (start >= step)
    count, groups = connected_components(touching & touching.T & (in_band & in_band.T | alike | in_step))
    signals = []
    for members in (groups == group for group in range(count)):
        boxed = replace(
            note,
            start_sample=max(int(start[members].min()), note.start_sample),
            stop_sample=min(int(stop[members].max()), note.stop_sample),
            band_hz=(float(low[members].min()), float(high[members].max())),
        )
        signals.append(_Signal(boxed, labels[members][0], sum(energy(parts[at]) for at in np.flatnonzero(members))))
    return signals


def _recurring(cases: list[list[_Signal]]) -> Iterator[list[Annotation]]:
    """In each case of one label, the signals of the kind that most other cases hold too; strength decides a tie."""
    sample = cases[:: -(-len(cases) // MOST_DETECTIONS)]

    def support(signal: _Signal) -> tuple[int, float]:
        return sum(any(_alike(signal, other) for other in case) for case in sample), signal.energy

    for signals in cases:
        ranked = sorted(signals, key=support, reverse=True) if len(signals) > 1 else signals
        yield [signal.boxed for signal in ranked if _alike(signal, ranked[0])]


def _alike(one: _Signal, other: _Signal) -> bool:
    narrower, wider = sorted(np.ptp(signal.boxed.band_hz or 0) for signal in (one, other))
    return one.called == other.called and wider <= SAME_WIDTH * narrower


def _holds(note: Annotation, detection: Detection) -> bool:
    low, high = note.band_hz or (0, 0)
    centre = (detection.freq_low_hz + detection.freq_high_hz) / 2
    return low <= centre <= high and _shared_samples(note, detection) > _length(detection) / 2


def _shared_samples(one: Annotation, other: Annotation | Detection) -> int:
    return min(one.stop_sample, other.stop_sample) - max(one.start_sample, other.start_sample)


def _length(box: Annotation | Detection) -> int:
    return box.stop_sample - box.start_sample
