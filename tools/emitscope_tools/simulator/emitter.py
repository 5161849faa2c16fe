"""A waveform on a carrier, keyed on and off, and the truth about it."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from emitscope_tools.simulator.waveforms import OfTime, Waveform, phasor


class Truth(NamedTuple):
    label: str
    start: float
    stop: float
    low: float
    high: float
    snr_db: float


@dataclass(frozen=True)
class Emitter:
    waveform: Waveform
    carrier: float
    snr_db: float
    """Its power while on, over the noise power in the whole sampled band."""
    bursts: np.ndarray
    """(count, 2): when it is on, in order."""
    phase: float = 0.0
    """In cycles."""
    lead: float | None = 0.0
    """How far the waveform has run at time 0; None restarts it with each burst."""
    ramp: float = 0.0
    """Samples that it takes to turn on and off."""
    off_level: float = 0.0
    """Amplitude that leaks through between bursts."""
    pull: tuple[float, float] = (0.0, 1.0)
    """A frequency offset at the start of each burst, and its decay time: a cheap oscillator settling."""
    wander: tuple[OfTime, float, float] | None = None
    """An unsteady carrier's extra cycles, and the lowest and highest frequency that they add."""
    fading: OfTime | None = None
    stretch: float = 1.0
    """Slows everything but `carrier` and `bursts`."""

    def render(self, first: int, count: int) -> tuple[slice, np.ndarray]:
        """The part of ``count`` samples from ``first`` in which it is active, and its complex samples there."""
        begin = int(np.clip(np.ceil(self.bursts[0, 0]), first, first + count))
        end = int(np.clip(np.ceil(self.bursts[-1, 1]), begin, first + count))
        time = np.arange(begin, end, dtype=float)
        starts, stops = self._bursts_within(begin, end, with_previous=True).T
        owned = np.diff(np.clip(np.ceil(starts), begin, end), append=end).astype(np.intp)
        since, until = time - np.repeat(starts, owned), np.repeat(stops, owned) - time
        own_time = since / self.stretch if self.lead is None else time / self.stretch + self.lead
        cycles = self.carrier * time + self.phase
        if self.waveform.cycles:
            cycles += self.waveform.cycles(own_time)
        if self.wander:
            cycles += self.wander[0](time / self.stretch)
        if self.pull[0]:
            cycles -= self.pull[0] * self.pull[1] * np.exp(since / (-self.pull[1] * self.stretch))
        gate = np.clip(np.minimum(since + 1e-3, until).astype(np.float32) / (self.ramp * self.stretch + 1e-3), 0, 1)
        amplitude = (self.off_level + (1 - self.off_level) * gate**2 * (3 - 2 * gate)) * 10 ** (self.snr_db / 20)
        if self.fading:
            amplitude *= self.fading(time / self.stretch)
        samples = phasor(cycles)
        samples *= amplitude
        if self.waveform.envelope:
            samples *= self.waveform.envelope(own_time)
        return slice(begin - first, end - first), samples

    def truths(self, first: float, stop: float, longest_gap: float = np.inf) -> list[Truth]:
        """What lies between two times: one emission, or several where it is silent for over ``longest_gap``."""
        bursts = np.clip(self._bursts_within(first, stop), first, stop)
        runs = np.split(bursts, np.flatnonzero(bursts[1:, 0] - bursts[:-1, 1] > longest_gap) + 1)
        return [
            Truth(
                "pulse" if self.waveform.label == "cw" and len(run) > 1 else self.waveform.label,
                float(run[0, 0]),
                float(run[-1, 1]),
                *self.band(run[0, 0], run[-1, 1]),
                self.snr_db,
            )
            for run in runs
            if len(run)
        ]

    def band(self, start: float = -np.inf, stop: float = np.inf) -> tuple[float, float]:
        """The extremes of its frequency between two times, widened to the keying's main lobe."""
        low, high = self.waveform.low, self.waveform.high
        start, stop = max(start, self.bursts[0, 0]), min(stop, self.bursts[-1, 1])
        if self.waveform.frequency and self.lead is not None:
            steps = np.linspace(start, stop, 251, endpoint=False) / self.stretch + self.lead
            reached = self.waveform.frequency(steps)
            if np.ptp(reached) < 0.9 * (high - low) - 2 * self.waveform.line_width:
                low, high = reached.min(), reached.max()
        low, high = low + min(self.pull[0], 0), high + max(self.pull[0], 0)
        if self.wander:
            low, high = low + self.wander[1], high + self.wander[2]
        lobe = self.stretch / np.diff(self.bursts).min()
        widening = lobe if self.waveform.label == "cw" else max(lobe - (high - low) / 2, 0)
        return float(self.carrier + (low - widening) / self.stretch), float(
            self.carrier + (high + widening) / self.stretch
        )

    def as_real_if(self) -> "Emitter":
        """The same signal sampled twice as fast, its band of -1/2 to 1/2 moved to 0 to 1/2."""
        return replace(self, carrier=self.carrier / 2 + 0.25, bursts=self.bursts * 2, stretch=self.stretch * 2)

    def _bursts_within(self, first: float, stop: float, with_previous: bool = False) -> np.ndarray:
        begin = np.searchsorted(self.bursts[:, 0 if with_previous else 1], first, side="right") - with_previous
        return self.bursts[max(begin, 0) : np.searchsorted(self.bursts[:, 0], stop)]


def burst(start: float, stop: float) -> np.ndarray:
    return np.array([[start, stop]], float)


def train(start: float, stop: float, period: float, width: float) -> np.ndarray:
    """Every pulse that starts from ``start`` up to ``stop``."""
    starts = np.arange(start, stop, period, dtype=float)
    return np.column_stack([starts, starts + width])


def keyed(levels: np.ndarray, start: float, unit: float) -> np.ndarray:
    """Bursts where ``levels``, each lasting ``unit`` samples, are true."""
    edges = np.flatnonzero(np.diff(levels.astype(np.int8), prepend=0, append=0))
    return start + unit * edges.reshape(-1, 2)
