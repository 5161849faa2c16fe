"""The compiled loops behind `emitscope.dsp.signature`. Samples are complex64; frequencies are in cycles a sample."""

import math

import numpy as np

from emitscope_engines.compiled import compiler

kernel = compiler(error_model="numpy", fastmath={"reassoc", "contract", "arcp", "nsz"})
"""As `compiled_brief`, but for the part of ``fastmath`` under which `normalise` could not see a NaN."""

TINY = 1e-12
MATCHED_SPAN, MATCHED_STEPS = 3, 64
"""Symbols either side that the matched filter covers, and its table's entries a symbol."""
MATCHED_ROLL_OFF = 0.35
"""The commonest, and close enough to the others."""
HISTOGRAM_VALUES = 3000
"""Of more than this, evenly spread ones are taken."""
LINE_NEIGHBOURS = 24
"""A line is judged against at least this many bins either side."""


def _root_raised_cosine() -> np.ndarray:
    frequency = (np.arange(256) + 0.5) / 256
    response = np.sin(np.pi / 2 * np.clip(((1 + MATCHED_ROLL_OFF) / 2 - frequency) / MATCHED_ROLL_OFF, 0, 1))
    time = np.arange(MATCHED_SPAN * MATCHED_STEPS + 2) / MATCHED_STEPS
    return (np.cos(2 * np.pi * np.outer(time, frequency)) * response).mean(axis=1).astype(np.float32)


_MATCHED = _root_raised_cosine()


@kernel
def _cycles(real: float, imag: float) -> float:
    """The angle in cycles, within 3e-5, by a polynomial that vectorises."""
    across, up = abs(real), abs(imag)
    ratio = min(across, up) / (max(across, up) + TINY)
    square = ratio * ratio
    angle = ratio * (0.9992150 + square * (-0.3211819 + square * (0.1462766 - 0.0389929 * square))) / (2 * math.pi)
    angle = 0.25 - angle if up > across else angle
    angle = 0.5 - angle if real < 0 else angle
    return -angle if imag < 0 else angle


@kernel
def normalise(samples: np.ndarray) -> None:
    """To a mean power of 1, in place. What is not finite becomes 0."""
    total = 0.0
    for n in range(len(samples)):
        power = np.float64(samples[n].real) ** 2 + np.float64(samples[n].imag) ** 2
        if power < np.inf:
            total += power
        else:
            samples[n] = 0
    scale = math.sqrt(len(samples) / total) if total > 0 else 0.0
    for n in range(len(samples)):
        samples[n] = complex(samples[n].real * scale, samples[n].imag * scale)


@kernel
def on_power(samples: np.ndarray) -> float:
    """The power-weighted power of normalised samples, which silences do not lower."""
    total = 0.0
    for n in range(len(samples)):
        power = samples[n].real * samples[n].real + samples[n].imag * samples[n].imag
        total += power * power
    return max(total / len(samples), 1.0)


@kernel
def squared(spectra: np.ndarray) -> np.ndarray:
    power = np.empty(spectra.shape, np.float32)
    for row in range(spectra.shape[0]):
        for n in range(spectra.shape[1]):
            value = spectra[row, n]
            power[row, n] = value.real * value.real + value.imag * value.imag
    return power


@kernel
def running_sums(samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of the power, and of each sample times its predecessor's conjugate. Both start at 0."""
    energy, turning = np.zeros(len(samples) + 1), np.zeros(len(samples), np.complex128)
    for n in range(len(samples)):
        energy[n + 1] = energy[n] + (samples[n].real * samples[n].real + samples[n].imag * samples[n].imag)
        if n:
            turning[n] = turning[n - 1] + samples[n] * samples[n - 1].conjugate()
    return energy, turning


@kernel
def raised(samples: np.ndarray, size: int) -> np.ndarray:
    """Rows with twice, four and eight times the phase, each weighted by the power, padded to ``size``."""
    rows = np.zeros((3, size), np.complex64)
    for n in range(len(samples)):
        value = samples[n]
        inverse = np.float32(1) / (value.real * value.real + value.imag * value.imag + np.float32(TINY))
        for row in range(3):
            value = value * value
            if row:
                value = np.complex64(complex(value.real * inverse, value.imag * inverse))
            rows[row, n] = value
    return rows


@kernel
def frequency(turning: np.ndarray, span: int, centre: float, fill: float) -> tuple[np.ndarray, np.ndarray]:
    """Averaged over ``span`` samples, from ``centre`` in units of the band; and the weight that each value bears."""
    count = len(turning) - span
    values, weights = np.empty(count, np.float32), np.empty(count, np.float32)
    back = complex(math.cos(2 * math.pi * centre), -math.sin(2 * math.pi * centre))
    later = turning[span:]
    for n in range(count):
        turn = (later[n] - turning[n]) * back
        values[n] = min(max(_cycles(turn.real, turn.imag) / fill, -0.9), 0.9)
        weights[n] = math.sqrt(turn.real * turn.real + turn.imag * turn.imag) / span
    return values, weights


@kernel
def modulation_series(
    samples: np.ndarray, fast: np.ndarray, fast_weight: np.ndarray, slow: np.ndarray, slow_weight: np.ndarray, size: int
) -> np.ndarray:
    """Power, frequency, its square and the size of its changes, each less its mean. Silences count for nothing."""
    series = np.zeros((4, size), np.float32)
    for n in range(len(samples)):
        series[0, n] = samples[n].real * samples[n].real + samples[n].imag * samples[n].imag - np.float32(1)
    square_sum = trust_sum = TINY
    for n in range(len(fast)):
        trust = min(2 * fast_weight[n], 1.0)
        series[1, n] = 4 * trust * fast[n]
        square_sum += trust * min(fast[n] * fast[n], 0.3)
        trust_sum += trust
    for n in range(len(fast)):
        series[2, n] = 10 * min(2 * fast_weight[n], 1.0) * (min(fast[n] * fast[n], 0.3) - square_sum / trust_sum)
    change_sum, count = 0.0, len(slow) - 4
    for n in range(count):
        series[3, n] = 6 * min(2 * min(slow_weight[n], slow_weight[n + 4]), 1.0) * abs(slow[n + 4] - slow[n])
        change_sum += series[3, n]
    for n in range(count):
        series[3, n] -= change_sum / count
    return series


@kernel
def pool(power: np.ndarray, edges: np.ndarray, circular: bool) -> tuple[np.ndarray, np.ndarray]:
    """In each row: each cell's mean, and how far its peak stands over what chance would give among its neighbours."""
    cells, (rows, size) = len(edges) - 1, power.shape
    means, peaks = np.zeros((rows, cells), np.float32), np.zeros((rows, cells))
    excess, counts = np.zeros((rows, cells), np.float32), np.zeros(cells)
    for cell in range(cells):
        first = math.floor(edges[cell] + 0.5)
        stop = max(math.floor(edges[cell + 1] + 0.5), first + 1)
        if not circular:
            if first < 1 or first >= size:
                continue
            stop = min(stop, size)
        counts[cell] = stop - first
        for row in range(rows):
            total = peak = np.float32(0)
            for n in range(first, stop):
                total += power[row, n]
                peak = max(peak, power[row, n])
            means[row, cell], peaks[row, cell] = total / (stop - first), peak
    for cell in range(cells):
        if not counts[cell]:
            continue
        reach, by_chance = 1 if counts[cell] > 16 else 4, math.log(counts[cell])
        for row in range(rows):
            around = weight = 0.0
            for other in range(max(cell - reach, 0), min(cell + reach + 1, cells)):
                if other != cell and counts[other]:
                    around += means[row, other]
                    weight += 1
            height = peaks[row, cell] * weight / around - by_chance if around > 0 else 0.0
            if height > 0:
                excess[row, cell] = 0.6 * math.log(1 + min(height, 1e5) / 2)
    return means, excess


@kernel
def histogram(values: np.ndarray, weights: np.ndarray, low: float, high: float, bins: int) -> np.ndarray:
    """The square root of the density, 1 where it is even. A value is shared between its two nearest bins."""
    counts, total, scale = np.zeros(bins + 1, np.float32), TINY, (bins - 1) / (high - low)
    for n in range(0, len(values), 1 + len(values) // HISTOGRAM_VALUES):
        place = min(max((values[n] - low) * scale, 0.0), bins - 1.0)
        index = int(place)
        counts[index] += weights[n] * (1 - (place - index))
        counts[index + 1] += weights[n] * (place - index)
        total += weights[n]
    for index in range(bins):
        counts[index] = math.sqrt(counts[index] * bins / total)
    return counts[:bins]


@kernel
def moments(values: np.ndarray, weights: np.ndarray) -> tuple[float, float, float]:
    """The weighted mean and deviation, and the mean weight."""
    total, first, second = TINY, 0.0, 0.0
    for n in range(len(values)):
        total += weights[n]
        first += weights[n] * values[n]
        second += weights[n] * values[n] * values[n]
    return first / total, math.sqrt(max(second / total - (first / total) ** 2, 1e-8)), total / len(values)


@kernel
def slopes(values: np.ndarray, weights: np.ndarray, lag: int) -> tuple[np.ndarray, np.ndarray]:
    """Changes over ``lag`` samples, and their weights. Long lags are sampled sparsely, as neighbours are alike."""
    step = max(lag // 4, 1 + len(values) // HISTOGRAM_VALUES)
    count = (len(values) - lag - 1) // step + 1
    changes, shared = np.empty(count, np.float32), np.empty(count, np.float32)
    for n in range(count):
        changes[n] = values[n * step + lag] - values[n * step]
        shared[n] = min(weights[n * step + lag], weights[n * step])
    return changes, shared


@kernel
def clearest_line(power: np.ndarray, first: int, stop: int, size: int) -> tuple[int, float]:
    """The bin of a real series' spectrum that stands highest over its neighbours. Past half the rate, bins alias."""
    reach = max(LINE_NEIGHBOURS, (stop - first) // 24)
    low, high = max(first - reach, 1), min(stop + reach + 1, size)
    sums = np.zeros(high - low + 1)
    for n in range(low, high):
        sums[n - low + 1] = sums[n - low] + power[min(n, size - n)]
    best, best_height = first, 0.0
    for n in range(first, stop):
        before, after = max(n - reach, low), min(n + reach + 1, high)
        own = power[min(n, size - n)]
        height = own * (after - before) / (sums[after - low] - sums[before - low] - 0.9 * own + TINY)
        # Only a band this full can hold a rate whose alias lies in the range too, and then the higher one is meant.
        if 2 * n > size and 4 * stop > 3.2 * size:
            height *= 1.5
        if height > best_height:
            best, best_height = n, height
    return best, best_height


@kernel
def refine_line(lines: np.ndarray, peak: int, size: int) -> tuple[float, float]:
    """A line's frequency and its phase in cycles at sample 0. The series fills about four fifths of ``size``."""
    best, best_value, best_power = 0.0, 0j, -1.0
    for step in range(-12, 13):
        offset, value = step / 20, 0j
        for near in range(max(peak - 3, 1), min(peak + 4, size)):
            line = lines[near] if 2 * near <= size else lines[size - near].conjugate()
            angle = 0.8 * math.pi * (peak + offset - near) + 1e-9
            value += line * complex(math.cos(angle), -math.sin(angle)) * (math.sin(angle) / angle)
        power = value.real * value.real + value.imag * value.imag
        if power > best_power:
            best, best_value, best_power = offset, value, power
    return (peak + best) / size, _cycles(best_value.real, best_value.imag)


@kernel
def matched_symbols(samples: np.ndarray, first: float, length: float, centre: float, most: int) -> np.ndarray:
    """At least two outputs of a root-raised-cosine filter about ``centre``, ``length`` samples apart."""
    count = min(max(int((len(samples) - first) / length), 2), most)
    reach = MATCHED_SPAN * length
    used = min(int(first + count * length + reach) + 1, len(samples))
    centred = np.empty(used, np.complex64)
    turn, back = 1 + 0j, complex(math.cos(2 * math.pi * centre), -math.sin(2 * math.pi * centre))
    for n in range(used):
        centred[n] = samples[n] * turn
        turn *= back
    symbols = np.zeros(count, np.complex64)
    for symbol in range(count):
        instant, real, imag = first + symbol * length, 0.0, 0.0
        for n in range(max(math.ceil(instant - reach), 0), min(int(instant + reach) + 1, used)):
            tap = _MATCHED[int(abs(n - instant) * (MATCHED_STEPS / length) + 0.5)]
            real += tap * centred[n].real
            imag += tap * centred[n].imag
        symbols[symbol] = complex(real, imag)
    return symbols


@kernel
def _between(sums: np.ndarray, place: float) -> complex:
    place = min(max(place, 0.0), len(sums) - 1.001)
    index = int(place)
    return sums[index] + (sums[index + 1] - sums[index]) * (place - index)


@kernel
def symbol_tones(
    turning: np.ndarray, first: float, length: float, centre: float, most: int
) -> tuple[np.ndarray, np.ndarray]:
    """The frequency over the middle of each symbol, in symbol rates, and its weight."""
    count = min(max(int((len(turning) - first) / length), 2), most)
    tones, weights = np.empty(count, np.float32), np.empty(count, np.float32)
    back = complex(math.cos(2 * math.pi * centre), -math.sin(2 * math.pi * centre))
    for symbol in range(count):
        middle = first + symbol * length + 0.5
        turn = (_between(turning, middle + 0.3 * length) - _between(turning, middle - 0.3 * length)) * back
        tones[symbol], weights[symbol] = _cycles(turn.real, turn.imag) * length, abs(turn) / length
    return tones, weights


@kernel
def strongest_stretch(energy: np.ndarray, length: int) -> int:
    """Where it starts."""
    best, most = 0, -1.0
    for first in range(0, len(energy) - length, max(length // 4, 1)):
        if energy[first + length] - energy[first] > most:
            best, most = first, energy[first + length] - energy[first]
    return best


@kernel
def trace(
    energy: np.ndarray, turning: np.ndarray, first: int, step: float, points: int, centre: float, fill: float
) -> np.ndarray:
    """Amplitude, frequency and its steadiness, a point every ``step`` samples; zeros past the end."""
    rows, strongest = np.zeros((3, points), np.float32), TINY
    back = complex(math.cos(2 * math.pi * centre), -math.sin(2 * math.pi * centre))
    for point in range(points):
        start = first + int(point * step)
        stop = min(max(first + int((point + 1) * step), start + 1), len(turning) - 1)
        if stop <= start:
            break
        turn = (turning[stop] - turning[start]) * back
        held = (energy[stop] - energy[start] + energy[stop + 1] - energy[start + 1]) / 2 + TINY
        rows[0, point] = math.sqrt(held / (stop - start))
        rows[1, point] = min(max(_cycles(turn.real, turn.imag) / fill, -0.9), 0.9)
        rows[2, point] = -0.25 * math.log(max(1 - abs(turn) / held, 0.0) / fill**2 + 2e-3)
        strongest = max(strongest, rows[0, point])
    for point in range(points):
        fraction = rows[0, point] / strongest
        rows[0, point] = 2 * fraction
        rows[1, point] *= 4 * min(3 * fraction, 1.0)
    return rows


@kernel
def frames(samples: np.ndarray, first: int, span: int, length: int, count: int, size: int) -> np.ndarray:
    """``count`` tapered frames of ``length``, spread over ``span`` samples from ``first`` and padded to ``size``."""
    rows, taper = np.zeros((count, size), np.complex64), np.empty(length, np.float32)
    for n in range(length):
        taper[n] = math.sin(math.pi * (n + 0.5) / length) ** 2
    for row in range(count):
        start = first + int((row + 0.5) * span / count) - length // 2
        for n in range(max(-start, 0), min(length, len(samples) - start)):
            rows[row, n] = complex(samples[start + n].real * taper[n], samples[start + n].imag * taper[n])
    return rows


@kernel
def spectrogram(power: np.ndarray, edges: np.ndarray, columns: int) -> np.ndarray:
    """(rows, columns) of mean power from (frames, bins). ``edges`` are the rows', in signed bins."""
    cells = np.zeros((len(edges) - 1, columns), np.float32)
    for row in range(len(edges) - 1):
        for n in range(math.floor(edges[row] + 0.5), math.floor(edges[row + 1] + 0.5) + 1):
            fraction = (min(n + 0.5, edges[row + 1]) - max(n - 0.5, edges[row])) / (edges[row + 1] - edges[row])
            for frame in range(len(power)):
                cells[row, frame // (len(power) // columns)] += fraction * power[frame, n]
    return cells
