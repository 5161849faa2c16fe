"""A turning antenna's scan period, from the times at which its beam passes. Times count samples."""

import numpy as np

from emitscope.analysis.measure.pulses import POWER, START
from emitscope.dsp.arrays import quantile

MOST_POINTS, KEPT_PASSES = 2048, 8
"""When more levels than this are kept, the weak ones and all but so many turns are dropped. Then neighbours
are averaged."""
BEAM_RATIO = 4.0
"""A pass is what lies within 6 dB of the strongest pulse, which no sidelobe does."""
FEWEST_PASS_PULSES = 3
"""In a pass."""
APART_LENGTHS = 2.0
"""Passes are further apart than this many of their lengths. A beam is a small part of a turn."""
PAIR_RATIO, PAIR_LENGTHS = 1.4, 5.0
"""Two passes alone must be this alike in length and power, and this far apart. Fading also peaks now and then."""
TAPER_RATIO = 1.5
"""A pass's ends are this much weaker than its peak, where a transmitter that is switched on and off has no taper."""
PERIOD_TOLERANCE = 0.05
LONGEST_GAP_RATIO, USUAL_GAP_RATIO = 4, 4
"""A gap parts two passes if it is within the first ratio of the longest, and the second over the usual one."""
FEWEST_FLAT_PASSES = 3
"""Two flat passes may be any two bursts. Three show a period."""


class BeamPattern:
    """A train's power over time, in bounded memory."""

    def __init__(self) -> None:
        self._points = np.empty((0, 2))

    def add(self, pulses: np.ndarray) -> None:
        self._points = np.concatenate([self._points, pulses[:, [START, POWER]]])
        if len(self._points) > MOST_POINTS:
            times = self._points[:, 0]
            if period := self.period():
                self._points = self._points[times > times[-1] - KEPT_PASSES * period]
            self._points = self._points[self.powers > self.powers.max() / BEAM_RATIO**2]
            if len(self._points) > MOST_POINTS // 2:
                self._points = _thinned(self._points)

    @property
    def powers(self) -> np.ndarray:
        return self._points[:, 1]

    def period(self) -> float | None:
        """From two tapered passes, or from three flat ones."""
        times, powers = self._points.T
        strong = np.flatnonzero(powers > powers.max(initial=0) / BEAM_RATIO)
        if len(strong) < 2 * FEWEST_PASS_PULSES:
            return None
        gaps = np.diff(times[strong])
        breaks = np.flatnonzero(gaps > max(gaps.max() / LONGEST_GAP_RATIO, USUAL_GAP_RATIO * quantile(gaps, 0.5))) + 1
        passes = [each for each in np.split(strong, breaks) if len(each) >= FEWEST_PASS_PULSES]
        tapered = [TAPER_RATIO * max(powers[each[0]], powers[each[-1]]) < powers[each].max() for each in passes]
        if sum(tapered) >= 2:  # any other was cut short, or is an echo
            passes = [each for each, whole in zip(passes, tapered, strict=True) if whole]
        elif len(passes) < FEWEST_FLAT_PASSES:
            return None
        elif len(passes) > FEWEST_FLAT_PASSES:
            passes = passes[1:-1] if len(passes) > 4 else passes[1:]
        weights = [powers[each] - (powers.max() / BEAM_RATIO if any(tapered) else 0) for each in passes]
        turns = np.diff([times[each] @ weight / weight.sum() for each, weight in zip(passes, weights, strict=True)])
        counts = np.rint(turns / turns.min())
        period = float(turns.sum() / counts.sum())
        lengths, peaks = np.array([(times[each[-1]] - times[each[0]], powers[each].max()) for each in passes]).T
        alike = lengths.max() < PAIR_RATIO * lengths.min() and peaks.max() < PAIR_RATIO * peaks.min()
        if len(passes) == 2 and not (alike and period > PAIR_LENGTHS * lengths.max()):
            return None
        steady = np.abs(turns - counts * period).max() < PERIOD_TOLERANCE * period and np.mean(counts == 1) >= 0.5
        return period if steady and period > APART_LENGTHS * lengths.max() else None


def _thinned(points: np.ndarray) -> np.ndarray:
    """Half as many at most, by the means in equal cells of time."""
    times = points[:, 0]
    busy = np.minimum(np.diff(times, prepend=times[0]), np.ptp(times) / (MOST_POINTS / 4)).sum()
    cells = (times - times[0]) // (busy / (MOST_POINTS / 4))
    firsts = np.flatnonzero(np.diff(cells, prepend=-1))
    return (np.add.reduceat(points, firsts) / np.diff(firsts, append=len(points))[:, None])[-MOST_POINTS // 2 :]
