"""What is to be learnt: the examples of each label, and what the starting model mistakes them for."""

import logging
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from emitscope.analysis.analyzer import Analyzer
from emitscope.analysis.frame_analysis import FrameAnalysis
from emitscope.analysis.framing import Frame
from emitscope.dsp.image import ROWS
from emitscope.samples import InputError
from emitscope_tools.annotated import Annotated
from emitscope_tools.simulator.draws import Draw
from emitscope_tools.simulator.families import FAMILIES
from emitscope_tools.simulator.scene import Scene
from emitscope_tools.training.teaching.examples import AnnotatedRecording, Example, TrainingFrame, varied
from emitscope_tools.training.teaching.locating import located

MOST_LABELS = 128
LONGEST_CUT_OUT_COLUMNS = 8
"""A recording this short in which nothing is detected is taken for a cut-out pulse."""
LEAST_SPREAD, MOST_SPREAD = 0.03, 0.3
FEWEST_COLUMNS = 16
PROBES = 24
CONFUSER_DRAWS = 4
SHORTEST_CONFUSER = 600

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class LabelExamples:
    """One of the user's labels."""

    label: str
    boxed: list[Example]
    cut_outs: list[Example]
    """Short pulses whose band is not known. They teach `classify` alone."""
    confusers: dict[str, float]
    """The starting model's other labels for it, by weight."""

    def frame(self, draw: Draw, columns: int, examples: Sequence[Example] = ()) -> TrainingFrame:
        return varied(draw, draw.pick(examples or self.boxed), columns, self.spread)

    @property
    def nearest_label(self) -> str:
        return max(self.confusers, key=self.confusers.__getitem__, default="unknown")

    @cached_property
    def columns(self) -> int:
        """A power of two that leaves a little room about its longest example."""
        longest = max(example.box.stop - example.box.start for example in self.boxed + self.cut_outs)
        return 2 ** math.ceil(math.log2(max(1.5 * longest, FEWEST_COLUMNS)))

    @cached_property
    def spread(self) -> float:
        """Examples of one size may be told by it, so speeds vary only about as much as the examples do."""
        widths = [example.width for example in self.boxed] or [1.0]
        return min(LEAST_SPREAD + float(np.log(widths).std()) / 2, MOST_SPREAD)

    def confuser_scene(self, draw: Draw, frame: TrainingFrame) -> Scene:
        """A simulated look-alike with that frame's size and level, so that neither is enough to earn the new label."""
        box = frame.boxes[0][1]
        confusers = {
            label: weight for label, weight in self.confusers.items() if label in FAMILIES and label != "unknown"
        }
        family = FAMILIES[draw.weighted(confusers) if confusers and draw.chance(0.8) else draw.pick(list(FAMILIES))]
        start = box.start * ROWS
        emitter = min(
            (family(draw, start, max(box.stop * ROWS, start + SHORTEST_CONFUSER)) for _ in range(CONFUSER_DRAWS)),
            key=lambda emitter: abs(math.log(np.ptp(emitter.band()) * ROWS / max(box.high - box.low, 1))),
        )
        low, high = emitter.band()
        carrier = draw.uniform(-0.49 - low, 0.49 - high)
        return Scene([replace(emitter, carrier=carrier, snr_db=frame.snr_db)], len(frame.samples), draw.seed())


@dataclass(frozen=True)
class TrainingSet:
    known_labels: tuple[str, ...]
    classes: list[LabelExamples]

    @property
    def new_classes(self) -> list[LabelExamples]:
        return [taught for taught in self.classes if taught.label not in self.known_labels]

    @property
    def labels(self) -> list[str]:
        return [*self.known_labels, *(taught.label for taught in self.new_classes)]


def prepare(folder: Sequence[Annotated], analyzer: Analyzer) -> TrainingSet:
    known = analyzer.networks.labels
    labels = sorted({note.label for each in folder for note in each.annotations if note.label})
    if (total := len({*labels, *known})) > MOST_LABELS:
        raise InputError(f"the model would have {total} labels, more than the limit of {MOST_LABELS}")
    if packed := next((each.recording for each in folder if not each.recording.seekable), None):
        raise InputError(f"{packed.path}: training reads each example many times; unpack this archive first")
    if unlabelled := sum(not note.label for each in folder for note in each.annotations):
        log.warning("annotations without a core:label teach nothing; there are %d", unlabelled)
    classes = {label: LabelExamples(label, [], [], {}) for label in labels}
    for annotated, notes in zip(folder, located(folder, analyzer), strict=True):
        source = AnnotatedRecording.of(annotated, notes)
        for index, note in enumerate(notes):
            example, taught = Example(source, index), classes[source.labels[index]]
            if note.band_hz:
                taught.boxed.append(example)
            elif example.box.stop - example.box.start <= LONGEST_CUT_OUT_COLUMNS and _alone(source, index):
                taught.cut_outs.append(example)
            else:
                log.warning(
                    "%s: skipped %r at sample %d: no signal could be singled out for it; give it frequency edges",
                    *(annotated.recording.path, note.label, note.start_sample),
                )
    if empty := [label for label, taught in classes.items() if not taught.boxed and not taught.cut_outs]:
        raise InputError(f"no usable example is left of {', '.join(map(repr, empty))}")
    return TrainingSet(known, [replace(taught, confusers=_confusers(taught, analyzer)) for taught in classes.values()])


def _alone(source: AnnotatedRecording, index: int) -> bool:
    start, stop = source.boxes[:, :2].T
    return int(((start < stop[index]) & (stop > start[index])).sum()) == 1


def _confusers(taught: LabelExamples, analyzer: Analyzer) -> dict[str, float]:
    """Of the detector and the classifier, which alone are taught. A box on a small part of an example counts little."""
    weights: Counter[str] = Counter()
    networks = analyzer.networks
    for probe in range(PROBES):
        frame = taught.frame(Draw(probe), 128, taught.boxed or taught.cut_outs)
        box = frame.boxes[0][1]
        for found in FrameAnalysis(Frame.alone(frame.samples), networks).boxes():
            assert found.view
            seen = found.view.box
            during = (min(seen.stop, box.stop) - max(seen.start, box.start)) / (box.stop - box.start)
            within = (min(seen.high, box.high + 1) - max(seen.low, box.low - 1)) / (box.high - box.low + 2)
            if during > 0 and within > 0:
                probabilities = np.exp(networks.view_opinion([found.view])[0]) * found.objectness * during * within
                weights.update(dict(zip(networks.labels, probabilities.tolist(), strict=True)))
    return {label: weight for label, weight in weights.most_common() if label != taught.label and weight > 0}
