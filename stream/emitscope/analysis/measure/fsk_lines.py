"""The spectral lines that give the symbol rate of shaped, narrow-shift FSK."""

import numpy as np
import scipy.fft

from emitscope.analysis.measure.baseband import Signal, Stack, frequency_of, stack
from emitscope.analysis.measure.symbol_clock import cyclic_heights
from emitscope.dsp.arrays import power, vertex
from emitscope.dsp.periodicity import background, block_means, moving_mean, padded_size, significance

MOST_LINE_SAMPLES = 4096
MSK_LINE, MSK_PAIR = 6.0, 20.0
"""The significance of the weaker line, and of both together."""
CLEAR_FSK_LINE = 12.0
"""The significance of a line among the few hundred rates that are tried."""
CYCLIC_GAIN = 1.25
"""The cyclic heights' significance is understated by about this much, since the line inflates its own background."""
CLICK_FREE_SNR = 6.0
"""Below this ratio a discriminator's clicks make false lines, and twice the significance is asked."""
LINE_OFFSET_TOLERANCE = 0.35
"""Of the stronger line's offset: how far the weaker one's may differ, as the centre is known only roughly."""
REVERSED_FRACTION = 0.2
"""Of the energy: how much may come back reversed in phase after two symbols. MSK's does not come back."""
SHORTEST_SPAN_MEMORIES = 8
"""In correlation times. A shorter burst holds only a few symbols, which give no line."""


def rate_of_msk(signal: Signal, line_fraction: float) -> float | None:
    """Squaring MSK, however it is filtered, gives two lines one symbol rate apart.

    Each must hold that fraction of the power, noise aside. Plain MSK has 0.25, and GSM about 0.1.
    """
    rows, used, averaged = stack(signal.samples, signal.bursts, MOST_LINE_SAMPLES)
    size = padded_size(2 * rows.shape[1])
    padding = size * averaged / used
    spectrum = power(scipy.fft.fft(rows * rows / (abs(rows) + 1e-9), size)).sum(axis=0) + 1e-30
    centre = round(2 * float(frequency_of(signal.phase_steps.sum())) * size)
    offsets = np.arange(int(0.15 * signal.fill * size) + 1, min(int(signal.fill * size) + 3, size // 2))
    sides = centre + np.stack([-offsets, offsets])
    strongest = offsets[int(spectrum[sides % size].argmax()) % len(offsets)]
    sides = sides[:, abs(offsets - strongest) <= LINE_OFFSET_TOLERANCE * strongest]
    near = spectrum[sides % size]
    heights = near.max(axis=1)
    levels = np.maximum((near.sum(axis=1) - heights * padding) / near.shape[1], heights / 1000)
    scores = [significance(height, averaged) for height in (heights / levels).tolist()]
    least_fraction = line_fraction * max(1 - signal.noise_power / signal.on_power, 0.3) ** 2
    if heights.min() * padding < least_fraction * spectrum.sum():
        return None
    if min(scores) < MSK_LINE * _caution(signal) or sum(scores) < MSK_PAIR * _caution(signal):
        return None
    peaks = sides[[0, 1], near.argmax(axis=1)].tolist()
    low, high = ((peak - peak % size + vertex(spectrum, peak % size)) / size for peak in peaks)
    # Two tones far apart give such lines too, but their phase is reversed at the lag where that of MSK is forgotten.
    lag = round(2 / (high - low))
    likeness = np.vdot(signal.samples[:-lag], signal.samples[lag:]) * np.exp(-0.5j * np.pi * (low + high) * lag)
    signal_energy = np.vdot(signal.samples, signal.samples).real * (1 - signal.noise_power / signal.on_power)
    return high - low if likeness.real > -REVERSED_FRACTION * signal_energy else None


def rate_of_line(signal: Signal, memory: float, binary: bool) -> float | None:
    """``memory`` is the frequency's correlation time, of which a symbol lasts 1 to 6."""
    stride = max(int(memory / 3), 1)
    memory /= stride
    steps = block_means(signal.phase_steps, stride)
    edge = round(2 * memory)  # where the filter rings
    spans = np.minimum(signal.bursts // stride, len(steps)) + np.array([edge, -edge])
    spans = spans[spans[:, 1] - spans[:, 0] >= SHORTEST_SPAN_MEMORIES * memory]
    if not len(spans):
        return None
    total = complex(steps.sum())
    steps = steps * (total.conjugate() / (abs(total) + 1e-30))
    frequency = frequency_of(steps)
    trust = np.minimum(abs(steps) / (0.5 * signal.on_power), 1)
    bursts = stack(frequency * trust, spans, MOST_LINE_SAMPLES, taper=2 * edge)
    size = padded_size(3 * bursts.rows.shape[1] // 2)
    first, last = max(int(size / memory / 6), 8), min(int(size / memory), size // 2 - 2)
    if first >= last:
        return None
    cyclic = _pulse_heights(bursts, size, memory, signal.noise_density / signal.on_power / stride**3)
    feature = _settled_phase(frequency, memory) if binary else _changes(steps, memory)
    spectrum = power(
        scipy.fft.fft(stack(feature - feature.mean(), spans, MOST_LINE_SAMPLES, taper=2 * edge).rows, size)
    ).sum(axis=0)
    heights = (spectrum / background(spectrum, bursts.averaged))[: len(cyclic)]
    best, rate = CLEAR_FSK_LINE * _caution(signal), None
    for each, count, gain in ((cyclic, 1, CYCLIC_GAIN), (heights, 1, 1), ((cyclic + heights) / 2, 2, 1)):
        peak = first + int(each[first:last].argmax())
        if (score := gain * significance(float(each[peak]), count * bursts.averaged)) > best:
            best, rate = score, vertex(each, peak) / size / stride
    return rate


def _caution(signal: Signal) -> float:
    return 1.0 if signal.on_power > CLICK_FREE_SNR * signal.noise_power else 2.0


def _pulse_heights(frequency: Stack, size: int, memory: float, noise_to_carrier: float) -> np.ndarray:
    """The frequency is itself a train of shaped pulses, and has their cyclic line."""
    reach = min(int(0.45 / memory * size), size // 2 - 1)
    half = scipy.fft.rfft(frequency.rows, size)[:, : reach + 1]
    smooth = moving_mean(power(half).sum(axis=0) / frequency.used, int(size / memory / 24) | 1)
    smooth += 0.02 * smooth.max() + 1e-30
    noise = (np.arange(reach + 1, dtype=np.float32) / size) ** 2 * (noise_to_carrier / 2)
    half *= np.sqrt(np.maximum(smooth - 0.7 * noise, 0.05 * smooth)) / smooth
    # A real series' spectrum is its own mirror image, which halves the independent bins.
    band = np.concatenate([half[:, :0:-1].conj(), half], axis=1)
    heights = np.zeros(size // 2 + 1, np.float32)
    found = cyclic_heights(band, 2 * size * frequency.averaged / frequency.used)[: len(heights)]
    heights[: len(found)] = found
    return heights


def _settled_phase(frequency: np.ndarray, memory: float) -> np.ndarray:
    """Over one whole bit the phase turns by a fixed angle either way, and by less across two."""
    turn = moving_mean(frequency, max(round(1.5 * memory), 2))
    return np.cos(turn * (2.3 / (float(turn @ turn / len(turn)) ** 0.5 + 1e-30)))


def _changes(steps: np.ndarray, memory: float) -> np.ndarray:
    lag = max(round(memory), 1)
    smooth = moving_mean(steps, lag)
    changes = np.zeros(len(smooth), np.float32)
    changes[lag:] = abs(smooth[lag:] - smooth[:-lag])
    return changes
