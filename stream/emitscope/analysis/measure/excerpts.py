"""A signal's own samples, and its modulation's parameters from one or several frames' worth of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from emitscope.analysis.measure.modulation import modulation_parameters
from emitscope.analysis.records import Proposal
from emitscope.dsp.baseband import squared
from emitscope.dsp.periodicity import turned

LONGEST_EXCERPT = 2**15
SHORTEST_GAP, FEWEST_EXCERPT_SAMPLES = 8, 16
"""In samples of an excerpt."""
JOINING_GAP = 24
"""Independent samples of silence between two frames' excerpts, since no symbol clock carries over."""
_STEP_POWERS = {"period": 1, "pulse_width": 1, "sweep": -1, "symbol_rate": -1, "depth": 0}


@dataclass(frozen=True)
class Excerpt:
    samples: np.ndarray
    step: int
    centre: float
    fill: float
    """All three are its `Subband`'s."""
    noise_density: float
    """In power for each cycle per sample."""

    @classmethod
    def of(cls, proposal: Proposal, samples: np.ndarray) -> "Excerpt":
        own = proposal.own
        return cls(samples, own.step, own.centre, own.fill, proposal.background / own.step)

    def measured(self, label: str) -> dict[str, Any]:
        return self.placed(modulation_parameters(label, self.samples, self.fill, self.noise_density))

    def placed(self, found: dict[str, Any]) -> dict[str, Any]:
        """From its own units to a `Proposal`'s."""
        return {
            name: value * float(self.step) ** _STEP_POWERS[name]
            if name in _STEP_POWERS
            else (self.centre + np.array(value) / self.step).tolist()
            for name, value in found.items()
        }


def joined(excerpts: Sequence[Excerpt]) -> Excerpt:
    """Those at the longest one's rate, moved to its centre and to its noise."""
    longest = max(excerpts, key=lambda each: len(each.samples) * each.fill)
    alike = [each for each in excerpts if each.step == longest.step]
    if len(alike) == 1:
        return longest
    gap, pieces = np.zeros(round(JOINING_GAP / longest.fill), np.complex64), []
    for each in alike:
        moved = turned(each.samples, (each.centre - longest.centre) * each.step)
        pieces += [moved * np.float32((longest.noise_density / each.noise_density) ** 0.5), gap]
    return Excerpt(np.concatenate(pieces[:-1]), longest.step, longest.centre, longest.fill, longest.noise_density)


def without_long_gaps(proposal: Proposal) -> np.ndarray:
    subband, bursts = proposal.own, np.array([proposal.undisturbed]) if proposal.undisturbed else proposal.on_times
    edges, count = (bursts - subband.start) / subband.step, len(subband.samples)
    if len(edges) == 1:
        start, stop = edges[0].tolist()
        first = min(max(round(start - 1), 0), count - 1)
        samples = subband.samples[first : max(round(stop + 2), first + 1)]
    else:
        lengths, middles = edges[:, 1] - edges[:, 0], (edges[1:, 0] + edges[:-1, 1]) / 2
        margin = np.maximum(np.minimum(lengths, np.median(lengths)), SHORTEST_GAP) / 2
        firsts = np.maximum(edges[:, 0] - margin, np.append(edges[0, 0] - 1, middles))
        stops = np.minimum(edges[:, 1] + margin, np.append(middles, edges[-1, 1] + 2))
        firsts, stops = np.clip(np.rint([firsts, stops]).astype(int), 0, count)
        counts = np.maximum(stops - firsts, 0)
        samples = subband.samples[np.repeat(firsts - np.cumsum(counts) + counts, counts) + np.arange(counts.sum())]
    return np.pad(samples, FEWEST_EXCERPT_SAMPLES // 2) if len(samples) < FEWEST_EXCERPT_SAMPLES else samples


def strongest_part(samples: np.ndarray, length: int = LONGEST_EXCERPT) -> np.ndarray:
    if len(samples) <= length:
        return samples
    energies = np.cumsum(squared(samples[::64]), dtype=float)
    first = 64 * int((energies[length // 64 :] - energies[: -length // 64]).argmax())
    return samples[first : first + length]
