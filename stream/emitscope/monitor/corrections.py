"""An operator's corrections of labels: each sticks to its emitter, and five examples name others like them.

They are kept with the emitters, in the last stage. The analysis only passes on embeddings, so it needs no way back.
"""

import time
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from emitscope.analysis.identify.examples import example_of
from emitscope.analysis.identify.learned import FEWEST_EXAMPLES, LearnedLabels
from emitscope.records import Detection
from emitscope.text import plain_name
from emitscope.tracking.emitters.bands import BandIndex
from emitscope.tracking.emitters.emitter import Emitter
from emitscope.tracking.emitters.live_emission import LiveEmission
from emitscope.tracking.emitters.profile import same_waveform
from emitscope.tracking.emitters.tracker import YOUNG_PARTS
from emitscope.waveforms import LABELS

KEPT_EXAMPLES = FEWEST_EXAMPLES
"""For each emitter: enough to teach a label from it alone."""
RELABELLING_S = 0.01
"""At a time, so that frames are not held up while thousands of emitters are named anew."""


class Corrections:
    def __init__(self, emitters: Mapping[int | None, Emitter]) -> None:
        """``emitters`` is the monitor's own table, by id."""
        self._emitters = emitters
        self._to_review: deque[int | None] = deque()
        self._learn()

    def correct(self, emitter: Emitter, label: str) -> None:
        """An empty label undoes it. One that differs from a known label only in letter case is that label."""
        others = (other for other in self._emitters.values() if other is not emitter)
        known = {*LABELS, *(label for other in others for label in (other.corrected_label, other.profile.label))}
        label = plain_name(label)
        emitter.corrected_label = {each.casefold(): each for each in sorted(known)}.get(label.casefold(), label)
        self._learn()
        self._rename(emitter)

    def hear(self, emissions: Iterable[LiveEmission]) -> Iterator[Emitter]:
        """One frame's. Yields the known emitters whose label this changes."""
        for emission in emissions:
            if emission.emitter and not emission.is_fragment:
                emitter, part = emission.emitter.itself, emission.last
                # An example is made anew only when the emission has been looked at again, or shows something new.
                basis = part.embedding, emitter, part.label, "period_s" in part.params, emission.goes_on
                if basis != emission.example_basis:
                    if emission.has_resumed and basis[:1] != emission.example_basis[:1]:
                        emission.example, emission.has_resumed = None, False  # another burst, so one more example
                    emission.example_basis = basis
                    self._keep_example(emitter, emission)
                    if self._rename(emitter) and emitter.id in self._emitters:
                        yield emitter

    def expected(self, part: Detection, known: BandIndex) -> Detection:
        """With the label that it will probably bear once it has an emitter among the ``known``."""
        if not self._any_corrected:
            return part
        for emitter in known.within(part.freq_low_hz, part.freq_high_hz):
            if emitter.taught_label and same_waveform(emitter.profile.label, part.label):
                return part.changed(label=emitter.taught_label)
        return self._learned.renamed(part)

    def review(self) -> Iterator[tuple[int, Emitter]]:
        """Goes on naming the emitters by the latest corrections. Yields those whose label changes, with their ids."""
        until_s = time.monotonic() + RELABELLING_S
        while self._to_review and time.monotonic() < until_s:
            if (key := self._to_review.pop()) and (emitter := self._emitters.get(key)) and self._rename(emitter):
                yield key, emitter

    def _keep_example(self, emitter: Emitter, emission: LiveEmission) -> None:
        """The latest few. Once corrected it keeps those that it has, so that what was taught cannot drift."""
        others = [example for example in emitter.examples if example != emission.example]
        settled = len(others) < len(emitter.examples) and emission.parts > YOUNG_PARTS
        if emitter.corrected_label and (settled or len(others) == KEPT_EXAMPLES):
            return
        part = emission.last
        if example := example_of(replace(emission.detection(), label=part.label, embedding=part.embedding)):
            emission.example, emitter.examples = example, [*others, example][-KEPT_EXAMPLES:]
            if emitter.corrected_label:
                self._learn()

    def _learn(self) -> None:
        corrected = [(each.corrected_label, each.examples) for each in self._emitters.values() if each.corrected_label]
        self._learned, self._any_corrected = LearnedLabels(corrected), bool(corrected)
        if self._learned or any(emitter.learned_label for emitter in self._emitters.values()):
            self._to_review = deque(self._emitters)

    def _rename(self, emitter: Emitter) -> bool:
        """By at least half of its examples. Returns whether its learned label has changed."""
        before, emitter.learned_label = emitter.learned_label, ""
        if self._learned and not emitter.corrected_label:
            for label, votes in Counter(filter(None, self._learned.names(emitter.examples))).most_common(1):
                emitter.learned_label = label if 2 * votes >= len(emitter.examples) else ""
        return emitter.learned_label != before
