"""The `recordings` task: the user's own annotated files."""

from collections.abc import Iterable, Sequence
from statistics import fmean

from emitscope.analysis.analyzer import Analyzer
from emitscope.records import Detection
from emitscope_tools.annotated import Annotated
from emitscope_tools.evaluation.figures import Result, mean, measured, proportion
from emitscope_tools.evaluation.matching import Target, centred_in, covers, shared_samples, simultaneous
from emitscope_tools.evaluation.tally import Tally

ANNOTATED_FRACTION = 0.75
"""A `cw` detection with less of its time inside an annotation is taken for a receiver's spur."""


def score(analyzer: Analyzer, folder: Iterable[Annotated]) -> Result:
    """`found`, `named`, `clutter` and `pieces` are means over recordings, so that no busy one outweighs the rest."""
    tally = Tally()
    each: dict[str, list[float]] = {"found": [], "named": [], "clutter": [], "pieces": []}
    for annotated in folder:
        targets = [
            Target(note.label or "", note.start_sample, note.stop_sample, note.band_hz, annotated.is_whole(note))
            for note in annotated.annotations
        ]
        rate = annotated.recording.sample_rate
        for name, values in _add(tally, targets, annotated.detections(analyzer), rate).items():
            each[name] += [fmean(values)] if values else []
    lenient = measured(
        found=proportion(each["found"]),
        named=proportion(each["named"]),
        clutter=mean(each["clutter"]),
        pieces=mean(each["pieces"]),
    )
    return Result("recordings", None, tally.examples, tally.figures() | lenient, tally.confusion, tally.f1_by_label())


def _add(tally: Tally, targets: list[Target], detections: list[Detection], rate: float) -> dict[str, list[float]]:
    """Tally one recording, and give the values that its lenient figures are means of."""
    detections = _without_spurs(targets, detections, rate)
    outcomes = list(zip(targets, covers(targets, detections, rate), strict=True))
    excused: set[int] = set()
    for target, cover in outcomes:
        if not target.label:  # no answer is right or wrong
            excused.update(cover.pieces)
        elif target.anywhere:  # it may be there any number of times
            alike = [other for other in cover.pieces if detections[other].label == target.label]
            excused.update(sorted(alike, key=lambda other: detections[other].confidence)[:-1])
    judged = [detection for other, detection in enumerate(detections) if other not in excused]
    tally.add([target for target in targets if target.label], judged, rate)
    used = {other for _, cover in outcomes for other in cover.pieces}
    return {
        "found": [cover.label is not None for _, cover in outcomes],
        "named": [cover.label == target.label for target, cover in outcomes if target.label],
        "clutter": [] if any(target.anywhere for target in targets) else [len(detections) - len(used)],
        "pieces": [len(cover.pieces) for target, cover in outcomes if cover.pieces and not target.anywhere],
    }


def _without_spurs(targets: Sequence[Target], detections: Sequence[Detection], rate: float) -> list[Detection]:
    meant = set()
    for index, other in simultaneous(targets, detections):
        target, detection = targets[index], detections[other]
        within = shared_samples(target, detection) >= ANNOTATED_FRACTION * (
            detection.stop_sample - detection.start_sample
        )
        if centred_in(target, detection, rate) and (target.label == "cw" or (within and not target.anywhere)):
            meant.add(other)
    return [detection for other, detection in enumerate(detections) if detection.label != "cw" or other in meant]
