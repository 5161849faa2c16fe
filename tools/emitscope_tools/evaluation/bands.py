"""The `bands` task: busy bands, in which every signal should be reported once, named and measured."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from emitscope.records import Detection
from emitscope_tools.evaluation import EVALUATION_STREAM
from emitscope_tools.evaluation.figures import (
    NOTHING,
    Figure,
    Result,
    bootstrapped,
    calibration_error,
    measured,
    proportion,
)
from emitscope_tools.evaluation.generators.bands.catalogue import BUSY_BANDS, band_scene
from emitscope_tools.evaluation.matching import Target, covered_samples, shared_samples
from emitscope_tools.simulator.backdrop import Transmission
from emitscope_tools.simulator.draws import Draw

AnalyzeAt = Callable[[np.ndarray, float], list[Detection]]
"""From samples and their rate."""
WIDTH_RATIOS = (0.2, 2.0)
"""A detection's width over its signal's. Narrower is a fragment, and wider takes in the neighbours."""
ANY_WIDTH_LABELS = ("cw", "pulse", "am")
"""Most of their power is in one line, so that no width is too narrow."""
BAND_TOLERANCES = {"period_s": 0.02, "symbol_rate_hz": 0.02, "pulse_width_s": 0.15}
SNR_TOLERANCE_DB = 2.0


class Outcome(NamedTuple):
    """What became of one signal."""

    label: str
    answer: str
    """The label that covers it longest, or `NOTHING` unless half its time on the air is covered."""
    checks: dict[str, bool]
    """Whether the longest detection gives each true parameter."""
    pieces: list[int]
    """Its detections, by index."""
    transmissions: int
    """Those that a detection touches. One detection may span several, as of packets, and then counts for them all."""


def outcomes(signals: Sequence[Transmission], detections: Sequence[Detection], sample_rate: float) -> list[Outcome]:
    """A detection that would fit several signals goes to the one whose band is nearest its own."""
    targets = [
        [
            Target(signal.label, start, stop, signal.band_hz)
            for start, stop in np.rint(signal.spans_s * sample_rate).astype(int).tolist()
        ]
        for signal in signals
    ]
    pieces: list[list[int]] = [[] for _ in signals]
    for index, detection in enumerate(detections):
        band_hz = detection.freq_low_hz, detection.freq_high_hz
        fitting = [
            (float(np.abs(np.subtract(signal.band_hz, band_hz)).sum()), owner)
            for owner, signal in enumerate(signals)
            if _fits(signal, *band_hz) and any(shared_samples(target, detection) > 0 for target in targets[owner])
        ]
        if fitting:
            pieces[min(fitting)[1]].append(index)
    return [_outcome(*each, detections) for each in zip(signals, targets, pieces, strict=True)]


def score(analyze: AnalyzeAt, count: int, seed: int = 0, names: Iterable[str] = BUSY_BANDS) -> Result:
    """``count`` scenes, of each of those bands in turn. ``by_label`` holds each band's `found`."""
    names = list(names)
    scenes: list[tuple[str, list[Outcome], list[Detection]]] = []
    for index in range(count):
        name = names[index % len(names)]
        scene = band_scene(name, Draw(EVALUATION_STREAM, seed, index))
        assert scene.backdrop is not None
        detections = analyze(scene.render(), scene.backdrop.rate_hz)
        scenes.append((name, outcomes(scene.backdrop.signals, detections, scene.backdrop.rate_hz), detections))

    every = [outcome for _, own, _ in scenes for outcome in own]
    confusion = Counter((outcome.label, outcome.answer) for outcome in every)
    answers, extras = [], []
    for example, (_, own, detections) in enumerate(scenes):
        truths = {piece: outcome.label for outcome in own for piece in outcome.pieces}
        confusion.update((NOTHING, each.label) for index, each in enumerate(detections) if index not in truths)
        answers += [
            (each.confidence, truths.get(index) == each.label, example) for index, each in enumerate(detections)
        ]
        extras.append((len(detections) - len(truths), len(own)))
    figures = measured(
        found=proportion([outcome.answer != NOTHING for outcome in every]),
        named=proportion([outcome.answer == outcome.label for outcome in every]),
        measured=proportion([sum(each.checks.values()) for each in every], [len(each.checks) for each in every]),
        extra=_ratio(extras),
        pieces=_ratio(
            [(max(len(each.pieces), each.transmissions), each.transmissions) for each in every if each.pieces]
        ),
        calibration_error=calibration_error(*np.reshape(answers, (-1, 3)).T),
    )
    by_band = {
        wanted: proportion([each.answer != NOTHING for name, own, _ in scenes if name == wanted for each in own])
        for wanted in names
    }
    return Result("bands", None, count, figures, confusion, measured(**by_band))


def _fits(signal: Transmission, low_hz: float, high_hz: float) -> bool:
    ratio = (high_hz - low_hz) / (signal.band_hz[1] - signal.band_hz[0])
    wide_enough = ratio >= WIDTH_RATIOS[0] or signal.label in ANY_WIDTH_LABELS
    return signal.band_hz[0] <= (low_hz + high_hz) / 2 <= signal.band_hz[1] and wide_enough and ratio <= WIDTH_RATIOS[1]


def _outcome(
    signal: Transmission, targets: list[Target], pieces: list[int], detections: Sequence[Detection]
) -> Outcome:
    def covered(some: list[Detection]) -> int:
        return sum(covered_samples(target, some) for target in targets)

    own = [detections[index] for index in pieces]
    found = 2 * covered(own) >= sum(target.stop_sample - target.start_sample for target in targets)
    by_label = {each.label: covered([other for other in own if other.label == each.label]) for each in own}
    longest = max(own, key=lambda each: covered([each]), default=None)
    given = longest.params if longest else {}
    checks = {
        name: abs(given.get(name, np.inf) / value - 1) <= BAND_TOLERANCES[name] for name, value in signal.params.items()
    }
    checks["snr_db"] = longest is not None and abs(longest.snr_db - signal.snr_db) <= SNR_TOLERANCE_DB
    answer = max(by_label, key=by_label.__getitem__) if found else NOTHING
    return Outcome(signal.label, answer, checks, pieces, sum(covered_samples(target, own) > 0 for target in targets))


def _ratio(counts: list[tuple[int, int]]) -> Figure | None:
    """Of the sums of each example's two counts."""
    above, below = np.reshape(counts, (-1, 2)).T
    return bootstrapped(lambda weights: float(weights @ above / (weights @ below)), len(counts)) if counts else None
