"""Fits a steady carrier with a repeating envelope: a tone's AM, a pulse train, or a train of Barker-coded pulses.

Such a signal is a comb of lines. Folded at its period and carrier it adds up in phase, which gains as many decibels
as the fold has periods, and leaves out a neighbour on the very same frequency. Times are in samples.
"""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import scipy.fft

from emitscope.dsp.arrays import power, quantile, vertex
from emitscope.dsp.matched import BARKER
from emitscope.dsp.periodicity import phasors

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
_DUTIES = np.geomspace(0.1, 0.92, 72)
_CODES = ((1,), BARKER[7], BARKER[11], BARKER[13])
_HARMONICS = 24
_OFFSETS = np.arange(-12, 13)


@dataclass(frozen=True)
class Envelope:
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


def strongest_envelope(sequence: np.ndarray, shortest_period: float, least_line: float = 0.0) -> Envelope | None:
    """The emitter that the strongest line belongs to, if it is one of these all the way through."""
    count = len(sequence)
    size = scipy.fft.next_fast_len(LINE_PADDING * count)
    lines = power(scipy.fft.fft(sequence, size)) / count
    # All else in the band counts as noise.
    density = quantile(lines[::LINE_PADDING], 0.5) * 1.44
    noise = max(density, float(lines.max()) * 1e-3)
    peak = int(lines.argmax())
    if lines[peak] <= max(LEAST_ENERGY * noise, least_line):
        return None
    anchor = (vertex(lines, peak) / size + 0.5) % 1 - 0.5
    anchored = sequence * phasors(-anchor, count)
    unmodulated = count * abs(anchored.mean()) ** 2
    sidebands = power(scipy.fft.fft(anchored - anchored.mean(), size)) / count
    if not (periods := _periods(sidebands, count, shortest_period, noise)):
        return None
    envelope = _tone_am(anchored, periods[0])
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
    both = np.minimum(sidebands[: size // 2], np.roll(sidebands[::-1], 1)[: size // 2])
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
            and np.median(found) > BETWEEN_LINES_FRACTION * first[best] + BETWEEN_LINES_NOISE * noise
        ):
            coarse /= divisor
            break
    finer = coarse + np.linspace(-2, 2, 81)
    places = np.rint(np.outer(finer, np.arange(1, min(20, int((len(both) - 2) / finer[-1])) + 1))).astype(int)
    gathered = np.maximum(both[places] - noise, 0).sum(axis=1)
    spacing = finer[gathered >= BEST_FIT_FRACTION * gathered.max()].mean()
    return size / (nearest - 1 + vertex(pair, int(pair[1:-1].argmax()) + 1)), size / float(spacing)


def _tone_am(anchored: np.ndarray, period: float) -> Envelope:
    tone, line = phasors(1 / period, len(anchored)), anchored.mean()
    swing = 2 * np.vdot(tone, (anchored / line).real - 1) / len(tone)
    return Envelope("am", 0.0, period, line * (1 + (swing * tone).real), depth=float(abs(swing)))


def _coded_pulse(anchored: np.ndarray, period: float) -> Envelope:
    bins = (np.arange(len(anchored)) * (PHASE_BINS / period)).astype(int) % PHASE_BINS
    visits = np.bincount(bins, minlength=PHASE_BINS)
    # The last, partial period would weigh on one part of the fold.
    evenness = np.maximum(np.convolve(np.pad(visits, 4, "wrap"), np.full(9, 1 / 9), "valid"), 0.1)
    fold = _sums(bins, anchored, PHASE_BINS) / evenness
    harmonics = scipy.fft.fft(fold)
    harmonics[_HARMONICS : -_HARMONICS + 1] = 0
    # A code's strongest line need not be its carrier, but its square has only that.
    doubled = scipy.fft.fft(scipy.fft.ifft(harmonics) ** 2)[2 * _OFFSETS]
    offset, phase = int(_OFFSETS[abs(doubled).argmax()]), np.angle(doubled[abs(doubled).argmax()]) / 2
    turn = (phasors(offset / PHASE_BINS, PHASE_BINS) * np.exp(1j * phase)).astype(np.complex64)
    shapes, spectra = _pulse_shapes()
    matches = abs(scipy.fft.irfft(spectra * scipy.fft.rfft((fold * turn.conj()).real.astype(np.float32))))
    index, shift = divmod(int(matches.argmax()), PHASE_BINS)
    samples = (np.roll(shapes[index], shift) * turn)[bins]
    samples *= np.vdot(samples, anchored) / (np.vdot(samples, samples).real + 1e-30)
    code, duty = _CODES[index // len(_DUTIES)], float(_DUTIES[index % len(_DUTIES)])
    return Envelope("bpsk" if len(code) > 1 else "pulse", offset / period, period, samples, duty, len(code))


@cache
def _pulse_shapes() -> tuple[np.ndarray, np.ndarray]:
    """Each code at each duty, of unit energy; and their conjugate spectra."""
    reached = (np.arange(PHASE_BINS) + 0.5) / PHASE_BINS / _DUTIES[:, None]
    shapes = np.vstack([np.append(code, 0)[(np.minimum(reached, 1) * len(code)).astype(int)] for code in _CODES])
    shapes = (shapes / np.linalg.norm(shapes, axis=1, keepdims=True)).astype(np.float32)
    return shapes, scipy.fft.rfft(shapes).conj()


def _holds_throughout(anchored: np.ndarray, envelope: Envelope, noise: float) -> bool:
    """Whether each stretch of the time, and every other period, holds its due; and the fold little else."""
    cycles, matched = np.arange(len(anchored)) / envelope.period, (anchored * envelope.samples.conj()).real
    for groups in (cycles * (min(cycles[-1], 6) // 1 / cycles[-1]) * 0.9999).astype(int), cycles.astype(int) % 2:
        found, due = np.bincount(groups, matched), np.bincount(groups, power(envelope.samples))
        if np.any(np.abs(found - due) > STRETCH_TOLERANCE * due + 2 * np.sqrt(due * noise)):
            return False
    bins = (cycles * 32).astype(int) % 32
    left = np.sum(power(_sums(bins, anchored - envelope.samples, 32)) / np.maximum(np.bincount(bins, minlength=32), 1))
    return left - 45 * noise < (1 / ENVELOPE_FRACTION - 1) * envelope.energy


def _sums(groups: np.ndarray, samples: np.ndarray, count: int) -> np.ndarray:
    return np.bincount(groups, samples.real, count) + 1j * np.bincount(groups, samples.imag, count)
