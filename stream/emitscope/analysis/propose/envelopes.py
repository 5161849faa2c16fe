"""Fits a steady carrier with a repeating envelope: a tone's AM, a pulse train, or a train of Barker-coded pulses.

Such a signal is a comb of lines. Folded at its period and carrier it adds up in phase, which gains as many decibels
as the fold has periods, and leaves out a neighbour on the very same frequency. Times are in samples.
"""

import cmath
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import scipy.fft

from emitscope.dsp.arrays import power, quantile, vertex
from emitscope.dsp.fft import fft, ifft
from emitscope.dsp.matched import BARKER
from emitscope.dsp.order_statistics import median
from emitscope.dsp.periodicity import padded_powers, phasors, rolled
from emitscope_engines.compiled import compiled_brief

PHASE_BINS = 256
LINE_PADDING = 4
FEWEST_FOLDED_PERIODS = 3.6
LEAST_ENERGY = 13.0
"""Over the noise density: of the strongest line, and of the modulation."""
ENVELOPE_FRACTION = 0.8
"""Of the energy that repeats at its period, a fit must account for this much."""
BEST_FIT_FRACTION = 0.97
"""A fit that has this much of the energy, or of the best one's, cannot be told from it."""
DEEPEST_AM = 1.05
"""Full depth, with its measuring error."""
BETWEEN_LINES_FRACTION, BETWEEN_LINES_NOISE = 0.12, 0.7
"""Lines lie between the strongest if there is that much of its power there, over this much of the noise."""
STRETCH_TOLERANCE = 0.4
"""Of a stretch's due, beside 2σ: what fading may take or add."""
FOLD_NOISE_LIMIT = 45
"""In the noise's power. Noise alone leaves 32 in the fold's 32 bins, and this is 2.3σ more."""
_DUTIES = np.geomspace(0.1, 0.92, 72)
_CODES = ((1,), BARKER[7], BARKER[11], BARKER[13])
_HARMONICS = 24
_OFFSETS = np.arange(-12, 13)
_FINER_BINS = np.linspace(-2, 2, 81)


@dataclass(frozen=True)
class EnvelopeFit:
    label: str
    carrier: float
    """In cycles per sample."""
    period: float
    samples: np.ndarray
    duty: float = 1.0
    chips: int = 1
    depth: float = 0.0
    evidence: float = 0.0
    """The energy of its modulation, over the noise density."""

    @property
    def energy(self) -> float:
        return float(np.vdot(self.samples, self.samples).real)

    @property
    def power(self) -> float:
        """While on."""
        return self.energy / np.count_nonzero(self.samples)


def strongest_envelope(sequence: np.ndarray, shortest_period: float, least_line: float = 0.0) -> EnvelopeFit | None:
    """The emitter that the strongest line belongs to, if it is one of these all the way through."""
    count = len(sequence)
    size = scipy.fft.next_fast_len(LINE_PADDING * count)
    lines = padded_powers(sequence, size) * (size**2 / count)
    # All else in the band counts as noise.
    density = quantile(lines[::LINE_PADDING], 0.5) * 1.44
    peak = int(lines.argmax())
    noise = max(density, float(lines[peak]) * 1e-3)
    if lines[peak] <= max(LEAST_ENERGY * noise, least_line):
        return None
    anchor = (vertex(lines, peak) / size + 0.5) % 1 - 0.5
    anchored = sequence * phasors(-anchor, count)
    line = complex(anchored.sum()) / count
    unmodulated = count * abs(line) ** 2
    sidebands = padded_powers(anchored - line, size) * (size**2 / count)
    if not (periods := _periods(sidebands, count, shortest_period, noise)):
        return None
    envelope = _tone_am(anchored, line, periods[0])
    if envelope.energy < BEST_FIT_FRACTION * (np.vdot(sequence, sequence).real - count * density):
        envelope = max(envelope, _coded_pulse(anchored, periods[1]), key=lambda envelope: envelope.energy)
    if envelope.energy - unmodulated < LEAST_ENERGY * noise or not 0 <= envelope.depth < DEEPEST_AM:
        return None
    if not _holds_throughout(anchored, envelope, noise):
        return None
    samples, evidence = envelope.samples * phasors(anchor, count), (envelope.energy - unmodulated) / noise
    return replace(envelope, carrier=anchor + envelope.carrier, samples=samples, evidence=evidence)


def _periods(sidebands: np.ndarray, count: int, shortest: float, noise: float) -> tuple[float, float] | None:
    """From the nearest pair of sidebands alone, and more finely from all. A neighbour's lines come on one side only."""
    size = len(sidebands)
    both = np.minimum(sidebands[: size // 2], np.append(sidebands[0], sidebands[: -(size // 2) : -1]))
    spacings = np.arange(FEWEST_FOLDED_PERIODS * size / count, min(size / shortest, len(both) / 3 - 1), 0.5)
    if not len(spacings):
        return None
    first, second, third = (both[np.rint(spacings * harmonic).astype(int)] for harmonic in (1, 2, 3))
    best = int((first + np.minimum(second, first) + np.minimum(third, first)).argmax())
    if first[best] < 2 * noise:
        return None
    nearest = round(spacings[best]) - 2
    pair = sidebands[nearest - 1 : nearest + 6] + sidebands[-nearest - 5 : -nearest + 2][::-1]
    coarse = spacings[best]
    for divisor in (3, 2):  # a code's second or third line can exceed its first
        between = np.array([step for step in range(1, 2 * divisor + 2) if step % divisor]) / divisor
        found = both[np.minimum(np.rint(between * coarse).astype(int), len(both) - 1)]
        if (
            coarse / divisor >= spacings[0]
            and median(found) > BETWEEN_LINES_FRACTION * first[best] + BETWEEN_LINES_NOISE * noise
        ):
            coarse /= divisor
            break
    finer = coarse + _FINER_BINS
    places = np.rint(np.outer(finer, np.arange(1, min(20, int((len(both) - 2) / finer[-1])) + 1))).astype(int)
    gathered = np.maximum(both[places] - noise, 0).sum(axis=1)
    spacing = finer[gathered >= BEST_FIT_FRACTION * gathered.max()].mean()
    return size / (nearest - 1 + vertex(pair, int(pair[1:-1].argmax()) + 1)), size / float(spacing)


def _tone_am(anchored: np.ndarray, line: complex, period: float) -> EnvelopeFit:
    tone = phasors(1 / period, len(anchored))
    swing = 2 * np.vdot(tone, (anchored * (1 / line)).real - 1) / len(tone)
    return EnvelopeFit("am", 0.0, period, line * (1 + (swing * tone).real), depth=float(abs(swing)))


def _coded_pulse(anchored: np.ndarray, period: float) -> EnvelopeFit:
    bins = _phase_bins(len(anchored), float(period), PHASE_BINS)
    sums, visits = _folded(bins, anchored, PHASE_BINS)
    # The last, partial period would weigh on one part of the fold.
    evenness = np.convolve(np.concatenate([visits[-4:], visits, visits[:4]]), np.full(9, 1 / 9), "valid")
    fold = sums / np.maximum(evenness, 0.1)
    harmonics = fft(fold.astype(np.complex64))
    harmonics[_HARMONICS : -_HARMONICS + 1] = 0
    # A code's strongest line need not be its carrier, but its square has only that.
    doubled = fft(ifft(harmonics) ** 2)[2 * _OFFSETS]
    carrier = abs(doubled).argmax()
    offset = int(_OFFSETS[carrier])
    turn = phasors(offset / PHASE_BINS, PHASE_BINS) * cmath.rect(1, cmath.phase(doubled[carrier]) / 2)
    shapes, edges, drops = _pulse_shapes()
    index, shift = divmod(int(_matches((fold * turn.conj()).real.copy(), edges, drops).argmax()), PHASE_BINS)
    samples = (rolled(shapes[index], shift) * turn).take(bins)
    samples *= np.vdot(samples, anchored) / (np.vdot(samples, samples).real + 1e-30)
    code, duty = _CODES[index // len(_DUTIES)], float(_DUTIES[index % len(_DUTIES)])
    return EnvelopeFit("bpsk" if len(code) > 1 else "pulse", offset / period, period, samples, duty, len(code))


@cache
def _pulse_shapes() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each code at each duty, of unit energy; the bins before which each steps; and by how much it drops there."""
    reached = (np.arange(PHASE_BINS) + 0.5) / PHASE_BINS / _DUTIES[:, None]
    shapes = np.vstack([np.append(code, 0)[(np.minimum(reached, 1) * len(code)).astype(int)] for code in _CODES])
    shapes = (shapes / np.linalg.norm(shapes, axis=1, keepdims=True)).astype(np.float32)
    drops = -np.diff(np.pad(shapes, ((0, 0), (1, 1))))
    edges = np.argsort(drops == 0, kind="stable")[:, : np.count_nonzero(drops, axis=1).max()].copy()
    return shapes, edges, np.take_along_axis(drops, edges, axis=1)


@compiled_brief
def _matches(fold: np.ndarray, edges: np.ndarray, drops: np.ndarray) -> np.ndarray:
    """The size of each shape's correlation with the fold, at each shift. A running sum gives it in a term an edge."""
    reached, total = np.zeros(2 * PHASE_BINS + 1, np.float32), 0.0
    for at in range(2 * PHASE_BINS):
        reached[at + 1] = total = total + fold[at % PHASE_BINS]
    matches = np.zeros((len(edges), PHASE_BINS), np.float32)
    for shape in range(len(edges)):
        for index in range(edges.shape[1]):
            edge, drop = np.uint64(edges[shape, index]), drops[shape, index]
            for shift in range(np.uint64(PHASE_BINS if drop else 0)):
                matches[shape, shift] += drop * reached[edge + shift]
        for shift in range(PHASE_BINS):
            matches[shape, shift] = abs(matches[shape, shift])
    return matches


def _holds_throughout(anchored: np.ndarray, envelope: EnvelopeFit, noise: float) -> bool:
    """Whether each stretch of the time, and every other period, holds its due; and the fold little else."""
    count, period = len(anchored), float(envelope.period)
    matched, powers = anchored * envelope.samples.conj(), envelope.samples * envelope.samples.conj()
    stretches = int(min((count - 1) / period, 6))
    for cycle, size in ((count - 1) / 0.9999, stretches), (2 * period, 2):
        bins = _phase_bins(count, cycle, size)
        found, due = (_folded(bins, each, size)[0].real for each in (matched, powers))
        if np.any(np.abs(found - due) > STRETCH_TOLERANCE * due + 2 * np.sqrt(due * noise)):
            return False
    sums, visits = _folded(_phase_bins(count, period, 32), anchored - envelope.samples, 32)
    return (
        np.sum(power(sums) / np.maximum(visits, 1)) - FOLD_NOISE_LIMIT * noise
        < (1 / ENVELOPE_FRACTION - 1) * envelope.energy
    )


@compiled_brief
def _phase_bins(count: int, period: float, bins: int) -> np.ndarray:
    """Which of that many parts of the period each sample is in."""
    found = np.empty(count, np.uint32)
    for at in range(count):
        reached = np.floor(at * (bins / period))
        found[at] = np.int32(reached - bins * np.floor((reached + 0.5) / bins))
    return found


@compiled_brief
def _folded(bins: np.ndarray, samples: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The sum of the samples in each bin, and their number."""
    sums, visits = np.zeros(count, np.complex128), np.zeros(count)
    for at in range(len(samples)):
        sums[bins[at]] += samples[at]
        visits[bins[at]] += 1
    return sums, visits
