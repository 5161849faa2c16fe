"""Replaces the detector's boxes on slow, coherent trains and AM with fitted ones, which may share a frequency."""

import numpy as np
import scipy.fft

from emitscope.analysis.propose.boxes import Candidate, Fitted
from emitscope.analysis.propose.envelopes import EnvelopeFit, strongest_envelope
from emitscope.analysis.records import CONFIDENT, LIKELY
from emitscope.dsp.arrays import quantile
from emitscope.dsp.baseband import squared
from emitscope.dsp.fft import fft
from emitscope.dsp.image import ROWS, TileMeans
from emitscope.dsp.zoom import SAME_TIME, Box, Zoom, zoom

ENVELOPE_LABELS = ("am", "pulse", "bpsk")
LEAST_BOX_COLUMNS = 40
LEAST_FITTED_COLUMNS = 128
"""A shorter stretch of data, or of a sweep's turning points, can repeat by chance."""
WIDEST_ROWS = 12
NEIGHBOUR_ROWS = 6
"""The detector confuses emitters that are this close, so they are fitted together."""
SHORTEST_TRAIN_COLUMNS = 4
COMB_RESIDUE = 1 / 6
"""Of a comb's energy: what a slight misfit may leave behind."""
OBJECTNESS_BY_EVIDENCE = ((13, 60), (0.95, 0.97))
"""At each of these `Envelope.evidence`: the fraction of fits that were right, on simulated scenes."""
LEAST_AM_PROBABILITY = 0.1
MOST_TRAIN_SEARCHES, MOST_ENVELOPES = 8, 3
MOST_RESIDUAL, MOST_CONFIDENT_RESIDUAL = 0.3, 0.1
"""Of a fit's power, left in a box that it replaces; and in one that confidently has another label."""
CARRIER_PROBABILITY = 0.4
"""Of the labels that have a steady carrier, together. A box with less is not one that a fit may replace."""
WHOLE_FRAME_FRACTION = 0.9
"""A shorter frame's train is fitted if it fills this much of it."""
WIDEST_LOBE = 0.35
"""In cycles per sample. A wider main lobe reaches past the zoom's flat band."""
BOX_MARGIN_ROWS = 0.7
"""How far the detector's edges may be out."""
NEAR_FIT_ROWS = 3
"""A narrow box this near a fit may be its sidelobe."""


def with_fitted_trains(candidates: list[Candidate], means: TileMeans, labels: tuple[str, ...]) -> list[Candidate]:
    kinds = [labels.index(label) for label in ENVELOPE_LABELS]
    carriers = [*kinds, labels.index("cw")]
    narrow = [
        each
        for each in candidates
        if each.box.width < WIDEST_ROWS and each.probabilities[carriers].sum() > CARRIER_PROBABILITY
    ]
    waiting = [each for each in narrow if each.box.stop - each.box.start >= LEAST_BOX_COLUMNS]
    waiting = sorted((each for each in waiting if each.probabilities[kinds].sum() > LIKELY), key=_weight, reverse=True)
    kept = list(candidates)
    for _ in range(MOST_TRAIN_SEARCHES):
        if not waiting:
            break
        group = [each for each in waiting if _gap_rows(each.box, waiting[0].box) < NEIGHBOUR_ROWS]
        waiting = [each for each in waiting if each not in group]
        start, stop, low, high = np.array([each.box for each in group]).T
        if stop.max() - start.min() < min(LEAST_FITTED_COLUMNS, WHOLE_FRAME_FRACTION * means.grid.filled_columns):
            continue
        zoomed = zoom(means, Box(start.min(), stop.max(), low.min() - 1.5, high.max() + 1.5))
        envelopes, residual = _cancel_successively(zoomed)
        fitted = [_candidate(envelope, zoomed, labels) for envelope in envelopes]
        # A train whose period jitters has lost its harmonics, and passes for deep AM. The detector sees its edges.
        doubted = max(each.probabilities[labels.index("am")] for each in group) < LEAST_AM_PROBABILITY
        if doubted and any(each.label == "am" for each in envelopes) and len(envelopes) == 1:
            continue
        # Data, or a fading signal, leaves much that does not repeat.
        if any(
            _residual_power(fit.box, zoomed, residual)
            > MOST_RESIDUAL * sum(envelope.energy for envelope in envelopes) / len(residual)
            for fit in fitted
        ):
            continue
        near = [
            each
            for each in narrow
            if each in kept and any(_gap_rows(each.box, fit.box) < NEAR_FIT_ROWS for fit in fitted)
        ]
        explained = [each for each in near if _is_explained(each, fitted, zoomed, residual)]
        kept = [each for each in kept if each not in explained] + fitted
        waiting = [each for each in waiting if each not in explained]
    return kept


def _cancel_successively(zoomed: Zoom) -> tuple[list[EnvelopeFit], np.ndarray]:
    """The envelopes in a zoom, strongest first, and the residual that they leave."""
    residual, envelopes = zoomed.sequence, list[EnvelopeFit]()
    while len(envelopes) < MOST_ENVELOPES:
        # Even a Barker train has a fourteenth of its energy in one line.
        least_line = COMB_RESIDUE * envelopes[0].energy / 14 if envelopes else 0
        if not (envelope := strongest_envelope(residual, SHORTEST_TRAIN_COLUMNS * zoomed.rows, least_line)):
            break
        row = zoomed.centre_row + envelope.carrier * zoomed.rows
        at_edge = not max(zoomed.box.low - 1, 0) < row < min(zoomed.box.high + 1, ROWS)
        if envelopes and envelope.energy < COMB_RESIDUE * envelopes[0].energy:
            break
        if envelope.chips / (envelope.duty * envelope.period) > WIDEST_LOBE:  # its band reaches past the zoom's
            break
        residual = residual - envelope.samples
        if at_edge:  # a neighbour, which has a search of its own
            return envelopes, residual
        envelopes.append(envelope)
    return envelopes, residual


def _candidate(envelope: EnvelopeFit, zoomed: Zoom, labels: tuple[str, ...]) -> Candidate:
    carrier, period = zoomed.centre_row + envelope.carrier * zoomed.rows, envelope.period / zoomed.rows
    lobe = envelope.chips / (envelope.duty * period)
    parameters = {"carrier": carrier, "period": period}
    parameters |= (
        {"depth": min(envelope.depth, 1.0)} if envelope.label == "am" else {"pulse_width": envelope.duty * period}
    )
    if envelope.label == "bpsk":
        parameters["symbol_rate"] = lobe
    box = zoomed.box._replace(low=max(carrier - lobe, 0), high=min(carrier + lobe, ROWS))
    return Candidate(
        box,
        float(np.interp(envelope.evidence, *OBJECTNESS_BY_EVIDENCE)),
        np.eye(len(labels))[labels.index(envelope.label)],
        Fitted(parameters, envelope.power),
    )


def _is_explained(candidate: Candidate, fitted: list[Candidate], zoomed: Zoom, residual: np.ndarray) -> bool:
    if candidate.box.shared_time(zoomed.box) < SAME_TIME:
        return False
    weakest = min(fit.fitted.power for fit in fitted if fit.fitted)
    doubtful = candidate.confidence < CONFIDENT or any(
        fit.probabilities @ candidate.probabilities > LIKELY for fit in fitted
    )
    return (
        _residual_power(candidate.box, zoomed, residual)
        < (MOST_RESIDUAL if doubtful else MOST_CONFIDENT_RESIDUAL) * weakest
    )


def _residual_power(box: Box, zoomed: Zoom, residual: np.ndarray) -> float:
    """In and about the box, beyond what noise could account for."""
    first, stop = (max(int((time - zoomed.box.start) * zoomed.rows), 0) for time in (box.start, box.stop + 1))
    spectrum = squared(fft(residual[first:stop]))
    rows = zoomed.centre_row + scipy.fft.fftfreq(len(spectrum)) * zoomed.rows
    inside = spectrum[(box.low - BOX_MARGIN_ROWS < rows) & (rows < box.high + BOX_MARGIN_ROWS)]
    noise = 1.44 * quantile(spectrum, 0.5)
    return float(inside.sum()) - noise * (len(inside) + 3 * len(inside) ** 0.5)


def _weight(candidate: Candidate) -> float:
    return candidate.objectness * (candidate.box.stop - candidate.box.start)


def _gap_rows(box: Box, other: Box) -> float:
    """Infinite for boxes far apart in time."""
    apart = max(box.start - other.stop, other.start - box.stop) > LEAST_BOX_COLUMNS
    return np.inf if apart else -box.shared_rows(other)
