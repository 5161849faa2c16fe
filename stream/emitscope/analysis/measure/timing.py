"""A pulse train's period and pulse width, in samples."""

import numpy as np
import scipy.fft

from emitscope.analysis.measure.baseband import Signal, noise_bandwidth, normalised
from emitscope.dsp.arrays import power, quantile, sliding_windows, vertex
from emitscope.dsp.periodicity import background, folded, moving_mean, padded_size, significance

LIKE_WIDTHS, EDGE_ERROR_SAMPLES = 0.25, 1.0
"""Pulses are alike within this fraction of their width, plus this many samples."""
NEARLY_ALL = 0.8
MOST_JITTER = 0.2
"""The intervals' median error over their mean. Arrivals at random have 0.5."""
LONGEST_STAGGER = 16
"""Pulses in one cycle of intervals."""
DATA_DUTY = 0.2
"""On-off keying is on for more of the time than this; a radar or a beacon, for less."""

HARMONIC_COUNTS = (1, 2, 4, 8, 16)
CLEAR_COMB = 19.0
"""The significance of the envelope's harmonics, among the tens of thousands of rates that are tried."""
FOLD_CELLS = 256
FEWEST_PERIODS, SHORTEST_PERIOD = 3, 4
AGREEING_FRACTION, JITTER_AN_INTERVAL = 0.7, 0.015
"""Of the intervals, that many must be whole periods; and each interval seen allows this much more jitter."""
CLEAR_JITTER = 0.05
"""Of a period. With more, a long interval's count of periods is in doubt."""
LEAST_SINGLES, KEYED_SINGLES, JITTERED_SINGLES = 0.25, 0.7, 0.75
"""Of the intervals, that many must be one period long: in any train, one that could be data, and a jittered one."""
CLEAR_HARMONIC = 12
"""The significance of one harmonic of a rate that is already known."""
GAP_LEVEL, TOP_RIPPLE, NOISE_ERROR = 0.08, 0.2, 0.25
"""Of a folded pulse's height: the most that its gap holds, and its top varies by. The noise may be 1 dB out."""
REGULAR_TOLERANCE, CLOCK_TOLERANCE = 0.02, 0.01
"""Of an interval, beside the edges' error: how closely packets keep their time, and how closely a radar does."""
STAGGERED_FRACTION = 0.4
"""Of the cycles, beyond chance, which must repeat. Each missing pulse spoils several."""
SINGLE_INTERVAL_RATIO, LARGEST_TIMING_ERROR = 1.6, 0.42
"""An interval under that many of the shorter ones is one period. An error near half a period would fit anything."""
NOISE_VARIANCE_MARGIN = 1.5
"""Over what noise adds to the pulses' variance, since the noise is known only to within 1 dB."""
USEFUL_HARMONIC, FUNDAMENTAL_HARMONICS, FUNDAMENTAL_LINE = 0.1, 0.4, 0.15
"""Of the strongest line: a harmonic that refines it; and a lower rate's first harmonics, on average and its own."""
FEWEST_DATA_INTERVALS, FEWEST_DATA_PULSES = 8, 8
"""Fewer cannot show that a train carries data, in its timing or in its levels."""
FEWEST_PACKET_INTERVALS = 4
"""Fewer unlike packets can start regularly by chance."""
CYCLE_STEADINESS, REPEAT_STEADINESS = 8, 4
"""A stagger's cycle, and each interval from cycle to cycle, vary this many times less than neighbours do."""
AGREEING_JITTERS = 4
"""An interval within this many of the typical error of a multiple of the period is that multiple."""
LONGEST_COUNTED_MULTIPLE = 4
"""The period is refined from intervals of up to this many periods, whose counts are not in doubt."""
FEWEST_FOLDED_SAMPLES = 64
"""Fewer show no comb in the envelope's spectrum."""
CERTAIN_COMB = 10 * CLEAR_COMB
"""With this score, no more harmonics need be added."""
TRUE_RATE_HEIGHT, TRUE_RATE_RATIO = CLEAR_COMB + 5, 8
"""A multiple of the comb's rate is the true one if it is that high over the noise, and that far over the first."""
HARMONIC_HEIGHT, HARMONICS_MARGIN = 5, 4
"""Over the noise: what a fundamental's new harmonics must each add, and what their sum must have besides."""
SHORTEST_GAP_RATIO = 25
"""A gap this many times shorter than the period is a dip, not a silence."""


def train_timing(starts: np.ndarray, stops: np.ndarray) -> dict[str, float]:
    """``pulse_width`` if nearly all bursts are alike, and ``period`` if they come regularly. Keyed data has neither.

    Pulses may be missing or foreign, and the first and last cut. A staggered or jittered train gives its mean interval.
    """
    starts, stops = np.asarray(starts, float), np.asarray(stops, float)
    widths = stops - starts
    if len(widths) < 2:
        return {}
    middle = quantile(widths[1:-1], 0.5) if len(widths) > 2 else float(widths.max())
    alike = abs(widths - middle) <= LIKE_WIDTHS * middle + EDGE_ERROR_SAMPLES
    cut = np.zeros(len(widths), bool)
    cut[[0, -1]] = ~alike[[0, -1]] & (widths[[0, -1]] < middle)
    if alike.sum() < NEARLY_ALL * (~cut).sum():
        return _unlike_bursts(starts[1:], widths[1:])
    width = float(widths[alike].mean())
    centres = (starts + stops) / 2
    centres[0], centres[-1] = stops[0] - width / 2, starts[-1] + width / 2
    intervals = np.diff(centres[alike | cut])
    if len(intervals) < 2 or intervals.min() <= 0:
        return {"pulse_width": width}
    period = _staggered_interval(intervals) or _common_interval(intervals, width)
    if period:
        return {"pulse_width": width, "period": period}
    # As by the pulses' positions.
    keyed = len(intervals) >= FEWEST_DATA_INTERVALS and width > DATA_DUTY / 2 * quantile(intervals, 0.5)
    return {} if keyed else {"pulse_width": width}


def _unlike_bursts(starts: np.ndarray, widths: np.ndarray) -> dict[str, float]:
    """Packets of any length may still start regularly. So do the bits of pulse-width keying, at a higher duty."""
    intervals = np.diff(starts)
    if len(intervals) < FEWEST_PACKET_INTERVALS:
        return {}
    middle = quantile(intervals, 0.5)
    regular = abs(intervals - middle) < REGULAR_TOLERANCE * middle + EDGE_ERROR_SAMPLES
    sparse = widths.mean() < DATA_DUTY * middle
    return {"period": float(intervals[regular].mean())} if sparse and regular.mean() >= NEARLY_ALL else {}


def _staggered_interval(intervals: np.ndarray) -> float | None:
    """The mean of a cycle of unlike intervals, whose sum is steady."""
    times = np.concatenate([[0], np.cumsum(intervals[:512])])
    middle = quantile(intervals, 0.5)
    spread = quantile(abs(np.diff(intervals)), 0.3)
    if spread <= 2 * EDGE_ERROR_SAMPLES:
        return None
    for count in range(2, min(LONGEST_STAGGER, len(intervals) // 3) + 1):
        sums = times[count:] - times[:-count]
        cycle = quantile(sums, 0.3)  # missing pulses only lengthen a sum
        steady = abs(sums - cycle) < min(spread / CYCLE_STEADINESS, CLOCK_TOLERANCE * middle + 2 * EDGE_ERROR_SAMPLES)
        repeats = abs(intervals[count:] - intervals[:-count]) < spread / REPEAT_STEADINESS
        if min(steady.mean(), repeats.mean()) > STAGGERED_FRACTION + 1 / len(sums) ** 0.5:
            return float(sums[steady].mean()) / count
    return None


def _common_interval(intervals: np.ndarray, width: float) -> float | None:
    """The interval of which nearly all are multiples."""
    lower = quantile(intervals, 0.3)
    period = quantile(intervals[intervals < SINGLE_INTERVAL_RATIO * lower], 0.5)
    for _ in range(2):
        counts = np.maximum(np.rint(intervals / period), 1)
        errors = abs(intervals / period - counts)
        jitter = quantile(errors[counts <= 2], 0.6)
        agree = (
            errors
            <= min(AGREEING_JITTERS * jitter + CLOCK_TOLERANCE + EDGE_ERROR_SAMPLES / period, LARGEST_TIMING_ERROR)
            * counts**0.5
        )
        short = agree & (counts <= (1 if jitter > CLEAR_JITTER else LONGEST_COUNTED_MULTIPLE))
        if not short.any():
            return None
        period = float(intervals[short].sum() / counts[short].sum())
    # A few intervals agree roughly by chance.
    allowed = min(MOST_JITTER, JITTER_AN_INTERVAL * len(intervals)) + EDGE_ERROR_SAMPLES / period / 2
    if agree.mean() < AGREEING_FRACTION or jitter > allowed:
        return None
    singles = np.mean(agree & (counts == 1))
    if jitter > CLEAR_JITTER and singles < JITTERED_SINGLES:
        return None
    if width > DATA_DUTY * period and singles < KEYED_SINGLES:
        return None
    return period if singles > LEAST_SINGLES else None


def folded_timing(samples: np.ndarray, noise_density: float, fill: float) -> dict[str, float]:
    """``period`` and ``pulse_width`` of a regular train too faint or too fast for single bursts to be seen."""
    signal = normalised(samples, fill, noise_density)
    if signal is None or len(samples) < FEWEST_FOLDED_SAMPLES:
        return {}
    powers = power(signal.samples)
    period = _envelope_period(powers)
    if period is None:
        return {}
    cells = int(min(FOLD_CELLS, 2 * period if abs(period - round(period)) * len(powers) > period**2 else period))
    fold = folded(powers, period, cells)
    pulse = _pulse_cells(fold, signal.noise_power, (len(powers) * fill / cells) ** -0.5, cells / period / fill)
    if pulse is None:
        return {}
    start, width = (each * period / cells for each in pulse)
    if width > DATA_DUTY * period and _is_keyed(
        signal, np.arange(start + width / 2, len(powers) - width, period), width
    ):
        return {}
    # The filter halves the amplitude at a pulse's edge, so the power is halved a little inside it.
    return {"period": period, "pulse_width": width + 0.42 / noise_bandwidth(fill)}


def _is_keyed(signal: Signal, middles: np.ndarray, width: float) -> bool:
    """Data leaves out pulses at random, whereas fading changes them slowly."""
    levels = moving_mean(power(signal.samples), int(width))[middles.astype(int)]
    if len(levels) < FEWEST_DATA_PULSES:
        return False
    noise, mean = signal.noise_power, float(levels.mean()) - signal.noise_power
    from_noise = noise * (noise + 2 * mean) / max(width * signal.fill, 1)
    return float(np.mean(np.diff(levels) ** 2)) / 2 > 0.5 * mean**2 + NOISE_VARIANCE_MARGIN * from_noise


def _envelope_period(powers: np.ndarray) -> float | None:
    """Short pulses spread their power over many harmonics, which are added up."""
    size = padded_size(len(powers))
    spectrum = power(scipy.fft.rfft(powers - powers.mean(), 2 * size))[:size]
    heights = spectrum / background(spectrum)
    first, last = int(FEWEST_PERIODS * 2 * size / len(powers)), 2 * size // SHORTEST_PERIOD
    best, found = CLEAR_COMB, 0.0
    sums = np.zeros(size, np.float32)
    for count in HARMONIC_COUNTS:
        # Indexed by the highest harmonic's bin; each doubling adds the odd multiples of the new fundamental.
        bins = np.arange(size, dtype=np.float32)
        for harmonic in range(1, count + 1, 2):
            sums += heights[(bins * (harmonic / count) + 0.5).astype(np.intp)]
        allowed = sums[first * count : last * count]
        if len(allowed):
            peak = first * count + int(allowed.argmax())
            if (score := significance(float(sums[peak]) / count, count)) > best:
                best, found = score, vertex(sums, peak) / count
        if best > CERTAIN_COMB:
            break
    if not found:
        return None
    # The sum is as high for a fraction of the true rate, every other harmonic of which is a line.
    multiples = np.rint(found * np.arange(1, min(9, (size - 1) / found))).astype(int)
    strongest = int(spectrum[multiples].argmax())
    if (
        heights[multiples[strongest]] > TRUE_RATE_HEIGHT
        and spectrum[multiples[strongest]] > TRUE_RATE_RATIO * spectrum[multiples[0]]
    ):
        found *= strongest + 1
    found = _fundamental(spectrum, heights, found, first)
    magnitudes = np.sqrt(spectrum)
    for harmonic in (1, 2, 3, 5, 8, 13, 21):  # each gives it more finely
        at = round(found * harmonic)
        if at + 2 < size:
            peak = at - 1 + int(spectrum[at - 1 : at + 2].argmax())
            if heights[peak] > CLEAR_HARMONIC and spectrum[peak] > USEFUL_HARMONIC * spectrum[round(found)]:
                found = vertex(magnitudes, peak) / harmonic
    return 2 * size / found


def _fundamental(spectrum: np.ndarray, heights: np.ndarray, line: float, lowest: int) -> float:
    """The lowest fraction of a line whose first harmonics are about as strong as the line itself."""
    divisors = np.arange(2, min(int(line / lowest), 64) + 1)
    bins = np.rint(line / divisors[:, None] * np.arange(1, 5)).astype(int) % len(spectrum)
    new = np.arange(1, 5) < divisors[:, None]
    counts = new.sum(axis=1)
    strong = (spectrum[bins] * new).sum(axis=1) > FUNDAMENTAL_HARMONICS * counts * spectrum[round(line)]
    strong &= spectrum[bins[:, 0]] > FUNDAMENTAL_LINE * spectrum[round(line)]
    clear = (np.minimum(heights[bins], CLEAR_HARMONIC) * new).sum(axis=1) > HARMONIC_HEIGHT * counts + HARMONICS_MARGIN
    return line / int(divisors[strong & clear].max(initial=1))


def _pulse_cells(fold: np.ndarray, noise: float, scatter: float, edge: float) -> tuple[int, int] | None:
    """The start and width in cells of the best-fitting rectangle, if the pulse is full and the rest is empty.

    ``scatter`` is a cell's relative standard deviation, and ``edge`` the cells that the filter blurs.
    """
    cells = len(fold)
    sums = np.concatenate([[0], np.cumsum(np.tile(fold - fold.mean(), 2))]).astype(np.float32)
    widths = np.arange(1, cells, dtype=np.float32)
    areas = sliding_windows(sums, cells, 1)[1:cells] - sums[:cells]
    width = 1 + int((areas.max(axis=1) / np.sqrt(widths * (cells - widths))).argmax())
    start = int(areas[width - 1].argmax())
    aligned = np.roll(fold, -start) - noise
    pulse, gap = aligned[:width], aligned[width:]
    top, floor = float(pulse.mean()), quantile(gap, 0.5)
    # Data or jitter leaves a gap that is not empty, or a pulse that is not full.
    if top <= 0 or len(gap) < cells / SHORTEST_GAP_RATIO or floor > GAP_LEVEL * top + NOISE_ERROR * noise:
        return None
    inside = pulse[int(edge) : width - int(edge)]
    if len(inside) > 2 and inside.std() > TOP_RIPPLE * top + 2 * scatter * (noise * (noise + 2 * top)) ** 0.5:
        return None
    return start, width
