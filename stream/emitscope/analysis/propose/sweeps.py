"""Replaces the detector's boxes on repeating sweeps and hoppers with fitted ones.

The detector sees a period or two at a time. A fit uses the whole frame, so it names fainter emitters, separates those
that share a band, and measures them. `ridge_search` finds the ridges; this chooses where to search, and which to keep.
Where nothing fits, the detector's box stands.
"""

import numpy as np

from emitscope.analysis.propose import ridges
from emitscope.analysis.propose.boxes import Candidate, band_overlap
from emitscope.analysis.propose.cells import CELL, LOGIT
from emitscope.analysis.propose.ridge_search import (
    CARRIER_ROWS,
    LEAST_SWEEP_COLUMNS,
    SEARCH_ROWS,
    ResidualSpectrogram,
    SweepFit,
)
from emitscope.analysis.records import CONFIDENT, LIKELY, VERY_CONFIDENT
from emitscope.dsp.image import ROWS, TileImage
from emitscope.dsp.zoom import SAME_TIME, Box

OBJECTNESS_BY_SIGMAS = ((8, 9, 11, 13, 17), (0.7, 0.77, 0.93, 0.97, 0.995))
"""At each of these σ: the fraction of fits that were right, on simulated scenes."""
HINT_SCORE = 0.003
"""A mean score at which the detector draws no box, but a search is worth its time."""
BUSY_SNR, BUSY_HINT_SCORE = 0.05, 0.05
"""An emitter this strong scatters low scores about itself, so beside it a hint must be higher."""
HINT_ROWS = 48
"""On each side of a hint, which are searched."""
FAINT_RIDGE_SIGMAS = 25.0
"""The detector gives at least `CREDIBLE_SCORE` to anything stronger."""
CREDIBLE_SCORE = 0.08
POLYPHASE_PROBABILITY, POLYPHASE_ROWS = 0.1, 12
"""A box this likely to be "unknown", and this narrow, may be a polyphase code."""
SKIRT_ROWS = 2
"""The spectrogram spreads a strong channel this far past its band."""
SAME_BOX_OVERLAP = 0.3
"""Of `_overlap`: a fit and a box that are of one emitter."""
UNFITTED_FRACTION = 0.4
"""Of a box's power: what cancelling its own fit leaves, at most."""
SLICE_WIDTH = 0.65
"""Of a confident box's width. The detector is seldom out by so much."""
HARMONIC_PERIOD_ERROR, HARMONIC_POWER_RATIO = 0.015, 5
"""A ridge with another's period, to within that fraction, and 7 dB under it, is its harmonic."""
BRIEF_DUTY = 0.42
"""A fitted train that is on for less may be one tone of a hopper."""
MOST_SWEEP_SEARCHES = 6
EXTENDING_CONFIDENCE = 0.6
"""A box this confident of a fit's label lends it its start and stop."""
CONTESTED_TIME = 0.3
"""Of a fit's time. If a wide box of another kind shares more, the path may be that signal's."""
SAME_PERIOD_FRACTION = 0.03
"""A train this close to a sweep's period comes round with it."""
CONFIDENT_RESIDUE = 0.03
"""Of its power: the most that may be left in a box that confidently has another label."""
UNFITTED_SIGMAS = 3
"""What the fits leave must exceed its limit by this many σ."""
LINE_TIME_FRACTION = 1 / 4
"""A narrow box is masked as a line if it lasts more than this fraction of the tile."""


def with_fitted_sweeps(
    candidates: list[Candidate],
    cells: np.ndarray,
    image: TileImage,
    labels: tuple[str, ...],
    crowded: bool,
    busy: list[Box],
) -> list[Candidate]:
    """In a ``crowded`` band the detector sees hints of sweeps everywhere, so only its confident boxes are searched.

    ``busy`` are then the steady channels, which the search passes over unless they are a sweep's own.
    """
    grid, shapes = image.means.grid, [labels.index(label) for label in ridges.FITTED_LABELS]
    filled = grid.samples // grid.samples_per_column
    agility = {each: each.probabilities[shapes].sum() for each in candidates}
    agile = [each for each in candidates if agility[each] > LIKELY]
    ranked = sorted(agile, key=lambda each: each.objectness * (each.box.start - each.box.stop))
    confident = [each for each in ranked if not crowded or each.objectness * agility[each] > CONFIDENT]
    searches = [each.box for each in confident if each.box.stop - each.box.start >= LEAST_SWEEP_COLUMNS]
    scores = np.zeros(1) if crowded else _mean_scores(cells[LOGIT, shapes, :, : max(filled // CELL, 1)])
    if filled < LEAST_SWEEP_COLUMNS or not (searches or scores.max() > HINT_SCORE):
        return candidates
    others = [each for each in candidates if agility[each] <= LIKELY]
    lines = [each.box for each in others if each.confidence > CONFIDENT and not _is_brief(each)]
    lines = [box for box in lines if box.width < CARRIER_ROWS and box.stop - box.start > filled * LINE_TIME_FRACTION]
    for channel in busy:
        if channel.width < CARRIER_ROWS or all(channel.shared_rows(box) <= 0 for box in searches):
            lines.append(channel._replace(low=channel.low - SKIRT_ROWS, high=channel.high + SKIRT_ROWS))
    residual = ResidualSpectrogram(image, filled, lines)
    fits: list[SweepFit] = []
    searched: list[Box] = []

    def search(box: Box) -> None:
        if len(searched) < MOST_SWEEP_SEARCHES and not any(_within(box, region, 0.9) for region in searched):
            searched.append(_region(box, [each.box for each in agile], filled))
            fits.extend(residual.take_ridges(searched[-1]))

    for box in searches:
        search(box)
    strongest = max([0.0, *(fit.fitted.power for fit in fits), *(each.fitted.power for each in others if each.fitted)])
    least_score = BUSY_HINT_SCORE if strongest > BUSY_SNR * residual.noise else HINT_SCORE
    for cell in np.argsort(-scores)[: np.count_nonzero(scores > least_score)].tolist():
        row = (cell + 0.5) * CELL
        if not any(fit.box.low - CELL < row < fit.box.high + CELL for fit in fits):
            search(Box(0, filled, max(row - HINT_ROWS, 0), min(row + HINT_ROWS, ROWS)))
    fits = [fit for fit in fits if _is_credible(fit, cells[LOGIT, shapes], agile, others, residual)]
    # A polyphase code follows a narrow sweep too, so there the networks' doubt is left to them.
    out_of_set = [
        each.box for each in candidates if each.probabilities[labels.index("unknown")] > POLYPHASE_PROBABILITY
    ]
    fits = [
        fit
        for fit in fits
        if fit.box.width > POLYPHASE_ROWS or not any(_overlap(fit.box, box) > SAME_BOX_OVERLAP for box in out_of_set)
    ]
    fits = [fit for fit in fits if not any(_is_harmonic(fit, other) for other in fits)]
    fits = [fit for fit in fits if not any(_is_slice(fit, each, labels) for each in agile)]
    fits = [fit for fit in fits if not any(_lives_off(fit, each, fits, residual) for each in agile)]
    kept, fitted = list(candidates), []
    for fit in fits:
        probabilities = np.eye(len(labels))[labels.index(fit.label)]
        duplicates = [each for each in kept if each in agile and _overlap(fit.box, each.box) > SAME_BOX_OVERLAP]
        duplicates = [each for each in duplicates if not _is_another(each, fit, labels, residual)]
        box = fit.box
        if duplicate := max(
            duplicates, key=lambda each: _overlap(fit.box, each.box) + each.probabilities @ probabilities, default=None
        ):
            kept.remove(duplicate)
            # The sweep may go on past a jump in its phase.
            if duplicate.objectness * duplicate.probabilities @ probabilities > EXTENDING_CONFIDENCE:
                start = duplicate.box.start if duplicate.box.start < box.start - CELL else box.start
                box = box._replace(
                    start=start, stop=duplicate.box.stop if duplicate.box.stop > box.stop + CELL else box.stop
                )
        objectness = float(np.interp(fit.sigmas, *OBJECTNESS_BY_SIGMAS))
        fitted.append(Candidate(box, objectness, probabilities, fit.fitted))
    return fitted + [
        each for each in kept if not _is_explained(each, labels[each.probabilities.argmax()], fits, residual)
    ]


def _is_credible(
    fit: SweepFit, logits: np.ndarray, agile: list[Candidate], others: list[Candidate], residual: ResidualSpectrogram
) -> bool:
    """Keying, or a label of the user's own, may well follow such a path for a while."""
    box = fit.box
    for other in others:
        wide = other.box.high - other.box.low > CARRIER_ROWS and other.objectness > LIKELY
        if wide and other.box.shared_rows(box) > 0 and box.shared_time(other.box) > CONTESTED_TIME:
            return False
    if any(
        each.objectness > CONFIDENT
        and _overlap(box, each.box) > 2 * SAME_BOX_OVERLAP
        and each.box.shared_time(box) < SAME_TIME
        for each in agile
    ):
        return False  # only a part of it, such as a preamble, repeats
    if fit.sigmas < FAINT_RIDGE_SIGMAS and residual.is_quiet:
        return True
    kinds = slice(3, 4) if fit.label == "hop" else slice(3)
    rows, columns = (slice(int(low // CELL), int(high // CELL) + 1) for low, high in (box[2:], box[:2]))
    return _mean_scores(logits[kinds, rows, columns]).max() > CREDIBLE_SCORE


def _lives_off(fit: SweepFit, candidate: Candidate, fits: list[SweepFit], residual: ResidualSpectrogram) -> bool:
    """A sweep whose period jitters is not cancelled, and a path may gather a little power from crossing it."""
    box = candidate.box
    if candidate.confidence < VERY_CONFIDENT or box.shared_rows(fit.box) <= 0 or fit.box.shared_time(box) < SAME_TIME:
        return False
    before, _, sigma = residual.excess(box)
    unfitted = (before - 3 * sigma) * residual.beside(box) / (box.stop - box.start)
    unfitted -= sum(each.fitted.power for each in fits if box.shared_rows(each.box) > 0)
    return fit.fitted.power < UNFITTED_FRACTION * unfitted


def _is_slice(fit: SweepFit, candidate: Candidate, labels: tuple[str, ...]) -> bool:
    """A sweep whose period jitters may repeat over a part of its band. The detector sees all of it."""
    same = candidate.objectness * candidate.probabilities[labels.index(fit.label)] > VERY_CONFIDENT
    return bool(same and _within(fit.box, candidate.box) and fit.box.width < SLICE_WIDTH * candidate.box.width)


def _is_another(candidate: Candidate, fit: SweepFit, labels: tuple[str, ...], residual: ResidualSpectrogram) -> bool:
    """Whether the detector is sure of another kind of signal there, and the fits have left much of its power."""
    if candidate.confidence < VERY_CONFIDENT or labels[candidate.probabilities.argmax()] == fit.label:
        return False
    before, left, sigma = residual.excess(candidate.box)
    return left > UNFITTED_FRACTION * before + UNFITTED_SIGMAS * sigma


def _is_harmonic(fit: SweepFit, other: SweepFit) -> bool:
    in_step = abs(fit.fitted.parameters["period"] / other.fitted.parameters["period"] - 1) < HARMONIC_PERIOD_ERROR
    return (
        in_step
        and fit.box.shared_time(other.box) > SAME_TIME
        and other.fitted.power > HARMONIC_POWER_RATIO * fit.fitted.power
    )


def _mean_scores(logits: np.ndarray) -> np.ndarray:
    """Over time, for each row of cells, of all these labels together."""
    return np.exp(np.minimum(logits, 0)).sum(axis=0).mean(axis=1)


def _is_explained(candidate: Candidate, label: str, fits: list[SweepFit], residual: ResidualSpectrogram) -> bool:
    """Whether the box holds little but the fitted ridges."""
    box = candidate.box
    near = [fit for fit in fits if _within(box, fit.box, 0.3)]
    if candidate.fitted:  # a hopper's one tone, or a sine's turning point, comes round like a pulse
        periods = np.array([fit.fitted.parameters["period"] for fit in near]) / candidate.fitted.parameters["period"]
        return _is_brief(candidate) and bool(np.any(np.abs(periods - 1) < SAME_PERIOD_FRACTION))
    if not near:
        return False
    before, left, sigma = residual.excess(box)
    confident = candidate.confidence > CONFIDENT and all(fit.label != label for fit in near)
    return left < (CONFIDENT_RESIDUE * before if confident else UNFITTED_FRACTION * before + 2 * sigma)


def _is_brief(candidate: Candidate) -> bool:
    return candidate.fitted is not None and candidate.fitted.duty < BRIEF_DUTY


def _region(box: Box, agile: list[Box], filled: int) -> Box:
    """Wide enough for the whole of each sweep that crosses the box."""
    crossing = [other for other in agile if other.shared_rows(box) > 0 and other.shared_time(box) > 0]
    low, high = min(each.low for each in [box, *crossing]), max(each.high for each in [box, *crossing])
    margin = max(8 + (high - low) / 5, SEARCH_ROWS - (high - low) / 2)
    return Box(int(box.start), min(int(box.stop), filled), int(max(low - margin, 0)), int(min(high + margin, ROWS)))


def _within(box: Box, other: Box, fraction: float = 0.75) -> bool:
    rows = min(box.high, other.high + 2) - max(box.low, other.low - 2)
    return box.shared_time(other) > fraction and rows > fraction * (box.high - box.low)


def _overlap(box: Box, other: Box) -> float:
    return band_overlap(*box[2:], *other[2:]) * max(box.shared_time(other), 0)
