"""Sorts steady lines into emissions: separate carriers, a tone's AM, or a multitone, which has no label."""

from dataclasses import replace

import numpy as np

from emitscope.analysis.boxes import SAME_BAND, Candidate, band_overlap
from emitscope.analysis.measure import kurtosis, noise_density
from emitscope.dsp.arrays import power, quantile, runs, to_host
from emitscope.dsp.image import ROWS, FrameMeans
from emitscope.dsp.periodicity import smoothed
from emitscope.dsp.zoom import Box, zoom

LOOKALIKES = {"pulse", "fm_sin", "fm_tri", "fm", "fsk2", "fsk4", "hop", "ofdm", "unknown"}
"""What the detector may take a few carriers for."""
LINE_ROWS = 12
FARTHEST_SIDEBAND_ROWS = 80
FEWEST_CYCLES = 12
"""Of the tone, in a burst. Nearer the carrier lie the burst's own sidelobes."""
LEAST_DEPTH = 0.12
MOST_CARRIERS = 4
FEWEST_TONES, MOST_TONES = 4, 16
MOST_LINES = 128
TONE_RATIO = 3.0
"""Between a multitone's weakest and strongest powers. A receiver's spurs differ far more."""


def with_grouped_lines(
    candidates: list[Candidate], means: FrameMeans, floor: np.ndarray, labels: tuple[str, ...]
) -> list[Candidate]:
    for whole in list(candidates):
        if whole in candidates and (parts := _parted(whole, means, floor, labels)):
            if len(parts) > MOST_TONES // 2:  # in such a crowd the detector's box may well stop short
                parts = _parted(replace(whole, box=whole.box._replace(low=0, high=ROWS)), means, floor, labels) or parts
            rest = [each for each in candidates if each.settled or not _is_explained(each, whole.box)]
            rest = [each for each in rest if not any(_repeats(each, part) for part in parts)]
            candidates = rest + [
                part for part in parts if not any(each.settled and _repeats(part, each) for each in rest)
            ]
    am, cw = labels.index("am"), labels.index("cw")
    lines = [
        _Line(each, means)
        for each in candidates
        if (each.box.width < LINE_ROWS or each.shares[am] > 0.5) and each.box.stop - each.box.start > 8
    ]
    lines.sort(
        key=lambda line: -line.power * line.candidate.presence * (line.candidate.box.stop - line.candidate.box.start)
    )
    kept = list(candidates)
    for index, line in enumerate(lines[:MOST_CARRIERS]):
        if line.candidate not in kept or line.candidate.fitted:
            continue
        if index == 0 and line.candidate.shares[[am, cw]].sum() > 0.5 and (rows := _multitone_rows(line, means)):
            label = "unknown"
        elif offset := _sideband_rows(line, means):
            label, rows = "am", [line.row - offset, line.row, line.row + offset]
            span = line.candidate.box._replace(low=rows[0], high=rows[-1])
            wide = (each for each in kept if each.box.width > LINE_ROWS and each.shares[am] < 0.5)
            if any(each.confidence > 0.7 and span.is_inside(each.box) for each in wide):  # a hopper's tones, perhaps
                continue
        else:
            continue
        box = line.candidate.box._replace(low=max(rows[0], 0), high=min(rows[-1], ROWS))
        parts = [each.candidate for each in lines if min(abs(each.row - row) for row in rows) < 1]
        parts += [each for each in kept if each.presence < 0.8 and each.box.is_inside(box) and not each.settled]
        kept = [each for each in kept if each not in parts or each.box.shared_time(box) < 0.7]
        kept.append(Candidate(box, line.candidate.presence, np.eye(len(labels))[labels.index(label)], settled=True))
    return kept


def _parted(candidate: Candidate, means: FrameMeans, floor: np.ndarray, labels: tuple[str, ...]) -> list[Candidate]:
    """A box on a few steady carriers becomes one box each; any other, nothing."""
    box, columns, label = candidate.box, means.grid.columns, labels[candidate.shares.argmax()]
    if candidate.settled or label not in LOOKALIKES or box.width < 2 or box.stop - box.start < 8:
        return []
    first, noise = max(int((box.low - 1 - box.width / 4) * columns), 0), noise_density(floor, box)
    spread = _line_bins(box, columns)
    excess = power(to_host(means.values[first : int((box.high + 1 + box.width / 4) * columns)])) - noise / columns
    sums, stretches = _line_runs(excess, spread)
    if not 2 <= len(stretches) <= MOST_LINES or sums.max() < 20 * noise / columns * spread:
        return []
    peaks = np.array([start + sums[start:stop].argmax() for start, stop in stretches])
    rows = (first + stretches.mean(axis=1) + spread / 2) / columns
    # A modulation's lines are evenly spaced, but not equal.
    equal = len(peaks) >= FEWEST_TONES and sums[peaks].min() * TONE_RATIO > sums.max()
    steps = np.diff(rows) / np.diff(rows).min()
    unrelated = label != "pulse" and (len(peaks) == 2 or np.abs(steps - np.rint(steps)).max() > 0.1)
    if label == "unknown" and len(peaks) <= MOST_TONES // 2:
        return []
    if not (equal or unrelated) or sums[peaks].sum() < (0.96 if label == "pulse" else 0.85) * excess.sum():
        return []
    zoomed = zoom(means, box)
    if kurtosis(zoomed.sequence, noise * zoomed.noise_rows) < 1.15:  # a sweep or FSK: one frequency at a time
        return []
    cw = np.eye(len(labels))[labels.index("cw")]
    return [
        Candidate(box._replace(low=row - 0.5, high=row + 0.5), max(candidate.presence, 0.9), cw, True) for row in rows
    ]


def _is_explained(candidate: Candidate, parted: Box) -> bool:
    """A second box on the same lines, or a doubtful one among them."""
    box = candidate.box
    return box.is_inside(parted) and (candidate.presence < 0.8 or band_overlap(*box[2:], *parted[2:]) > SAME_BAND)


def _repeats(candidate: Candidate, line: Candidate) -> bool:
    box = candidate.box
    return (
        box.width < 4
        and box.shared_rows(line.box) > (0 if candidate.settled else -3)
        and box.shared_time(line.box) > 0.7
    )


class _Line:
    def __init__(self, candidate: Candidate, means: FrameMeans) -> None:
        self.candidate, columns = candidate, means.grid.columns
        margin = 0 if candidate.settled else 1.5  # the detector can be this far out
        first = max(int((candidate.box.low - margin) * columns), 0)
        powers = power(to_host(means.values[first : int((candidate.box.high + margin) * columns) + 1]))
        peak = int(powers.argmax())
        self.bin, self.row = first + peak, (first + peak) / columns
        self.spread = _line_bins(candidate.box, columns)
        self.power = float(powers[max(peak - self.spread // 2, 0) : peak + self.spread // 2 + 1].sum())


def _multitone_rows(line: _Line, means: FrameMeans) -> list[float]:
    """The run of evenly spaced lines, as strong as this one, that it belongs to."""
    sums, stretches = _line_runs(power(to_host(means.values)), line.spread, line.power / TONE_RATIO)
    rows = [
        (start + stop + line.spread) / 2 / means.grid.columns
        for start, stop in stretches[: 4 * MOST_TONES].tolist()
        if sums[start:stop].max() < TONE_RATIO * line.power and stop - start < 3 * line.spread
    ]
    if len(rows) < FEWEST_TONES or len(stretches) > 4 * MOST_TONES:
        return []
    steps, first = np.diff(rows), int(np.abs(np.array(rows) - line.row).argmin())
    step, last = steps[max(first - 1, 0) : first + 1].min(), first
    even = np.abs(steps - step) < 0.02 * step + line.spread / 2 / means.grid.columns
    if line.candidate.settled and len(rows) <= MOST_TONES // 2:  # the detector took them for one emission too
        return rows if len(rows) == len(stretches) and steps.max() < 4 * steps.min() else []
    while first > 0 and even[first - 1]:
        first -= 1
    while last < len(even) and even[last]:
        last += 1
    # A pulse train's lines go on past its main lobe.
    beyond = np.concatenate([rows[first] - step * np.arange(1, 4), rows[last] + step * np.arange(1, 4)])
    further = sums[np.clip((beyond * means.grid.columns - line.spread / 2).astype(int), 0, len(sums) - 1)]
    alone = np.sort(further)[-2] < line.power / 40 + 3 * quantile(sums[::64], 0.5)
    return rows[first : last + 1] if alone and FEWEST_TONES <= last + 1 - first <= MOST_TONES else []


def _line_runs(powers: np.ndarray, spread: int, least: float | None = None) -> tuple[np.ndarray, np.ndarray]:
    """The power in each ``spread`` bins, and the (start, stop) of each stretch in which that is high."""
    sums = smoothed(powers, spread) * spread
    high = sums > (least or sums.max() / 8)
    return sums, runs(high)


def _line_bins(box: Box, columns: int) -> int:
    """That a line of the box's duration fills."""
    return int(4 * columns / (box.stop - box.start)) | 1


def _sideband_rows(line: _Line, means: FrameMeans) -> float | None:
    """A tone's two sidebands are as strong as each other, and their phases lie evenly about the carrier's."""
    box, columns = line.candidate.box, means.grid.columns
    nearest = int(FEWEST_CYCLES / (box.stop - box.start) * columns)
    farthest = min(FARTHEST_SIDEBAND_ROWS * columns, line.bin, len(means.values) - 1 - line.bin)
    if farthest <= nearest:
        return None
    band = to_host(means.values[line.bin - farthest : line.bin + farthest + 1])
    band = np.convolve(band, [-0.5, 1, -0.5], "same")  # a Hann window, so that a line between two bins fills both
    if not band[farthest]:
        return None
    upper, lower = (side[nearest:] / band[farthest] for side in (band[farthest:], band[farthest::-1]))
    products = (upper * lower).real
    peak = int(products.argmax())
    sizes = abs(upper[peak]), abs(lower[peak])
    noise = float(np.median(np.abs(products[max(peak - 2 * nearest, 0) : peak + 2 * nearest])))
    # Keying has further sidebands.
    harmonics = [(nearest + peak) * order - nearest + near for order in (2, 3) for near in (-1, 0, 1)]
    if any(at < len(products) and products[at] > products[peak] / 25 for at in harmonics):
        return None
    coherent = products[peak] > max(0.85 * sizes[0] * sizes[1], (LEAST_DEPTH / 2) ** 2, 50 * noise)
    return (nearest + peak) / means.grid.columns if coherent and max(sizes) < min(1.5 * min(sizes), 0.6) else None
