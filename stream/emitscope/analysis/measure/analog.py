"""A carrier's frequency, the depth of AM and the deviation of FM."""

import numpy as np
import scipy.fft

from emitscope.analysis.measure.baseband import Parameters, Signal, frequency_of, noise_bandwidth
from emitscope.dsp.arrays import power, quantile
from emitscope.dsp.periodicity import moving_mean, phasor, phasors, strongest_line, turned

PEAK_FRACTION = 0.005
"""A message's peaks are the levels that it passes for this fraction of the time."""
TONE_FRACTION = 0.6
"""Of the message's power, for it to count as one tone."""
ENVELOPE_SNR = 100.0
"""Noise lifts a message's peaks by a few percent at this ratio."""
LEAST_SWING_SIGMAS = 15.0
"""The deviation, peak to peak, in σ of the noise that is left on the message."""
FM_TIME_BANDWIDTH = 3000
"""Independent samples, from which a deviation is measured: a syllable or two of a voice channel."""
FM_THRESHOLD = 4.0
"""The carrier-to-noise ratio under which clicks swamp a discriminator."""
STEADY_LINE_FRACTION = 0.4
"""Of the signal's power. AM's carrier has at least 2/3, unless it drifts out of its line."""
LEAST_SIDEBAND_GAIN = 0.1
"""Of the channel filter, in amplitude. Sidebands that it cuts by more give no depth."""
SETTLED_FRACTION = 0.99
"""Of the samples about one: all but rounding must be on, or the filter still rings there."""
FEWEST_FM_SAMPLES, FEWEST_SETTLED_SAMPLES = 64, 32
"""In all, and once the filter's ringing is left out. Fewer show no message's spectrum."""


def carrier_parameters(signal: Signal) -> Parameters:
    return {"carrier": _carrier(signal)}


def _carrier(signal: Signal) -> float | None:
    return strongest_line(signal.samples, floor=signal.noise_density)


def am_parameters(signal: Signal) -> Parameters:
    carrier = _carrier(signal)
    if carrier is None:
        return {}
    centred = turned(signal.samples, -carrier)
    line = complex(centred.mean())
    steady = abs(line) ** 2 > STEADY_LINE_FRACTION * (
        1 - signal.noise_power
    )  # else the carrier drifts, and only the envelope is read
    amplitude = abs(line) if steady else float(abs(centred).mean())
    message = ((centred * (amplitude / line)).real if steady else abs(centred)) / amplitude - 1
    if tone := strongest_line(message, 1.5 / len(message), 0.45, signal.noise_density / 2 / amplitude**2):
        turn = phasors(tone, len(message))
        swing = 2 * abs(complex(message @ turn)) / len(message)
        if swing**2 / 2 > TONE_FRACTION * (message.var() - signal.noise_power / 2 / amplitude**2):
            passed = float(signal.mask(np.array([carrier - tone, carrier + tone])).mean())
            return {
                "carrier": carrier,
                "period": 1 / tone,
                "depth": min(swing / passed, 1) if passed > LEAST_SIDEBAND_GAIN else None,
            }
    if signal.on_power < ENVELOPE_SNR * signal.noise_power:
        return {"carrier": carrier}
    start, stop = signal.bursts[0, 0], signal.bursts[-1, 1]
    envelope = abs(centred[start:stop])
    lowest, highest = quantile(envelope, PEAK_FRACTION), quantile(envelope, 1 - PEAK_FRACTION)
    return {"carrier": carrier, "depth": (highest - lowest) / (highest + lowest + 1e-30)}


def fm_parameters(signal: Signal) -> Parameters:
    """The discriminator's output is cut off where the message sinks under the noise, which rises with frequency."""
    signal = signal.shortened(round(FM_TIME_BANDWIDTH / signal.fill))
    carrier_power = signal.on_power - signal.noise_power
    if carrier_power < FM_THRESHOLD * signal.noise_power or len(signal.samples) < FEWEST_FM_SAMPLES:
        return {}
    signal = signal.with_flat_passband()
    settled = moving_mean(signal.on.astype(np.float32), round(8 / signal.fill) | 1) > SETTLED_FRACTION
    # Frequency feedback: with a rough track taken out, a narrower filter fits, and most clicks go.
    taps = round(0.5 / signal.fill) | 1
    frequency = frequency_of(moving_mean(signal.phase_steps, 2 * taps + 1))
    residual = moving_mean(signal.samples * phasor(-np.cumsum(frequency, dtype=float)), taps)
    frequency[1:] += frequency_of(residual[1:] * residual[:-1].conj())
    frequency = frequency[settled]
    if len(frequency) < FEWEST_SETTLED_SAMPLES:
        return {}
    size = scipy.fft.next_fast_len(len(frequency), real=True)
    spectrum = scipy.fft.rfft(frequency - frequency.mean(), size)
    tones = scipy.fft.rfftfreq(size)
    noise = (np.sin(np.pi * tones) / np.pi) ** 2 * (signal.noise_density / 2 / carrier_power)
    noise *= tones < noise_bandwidth(signal.fill) / 2
    gain = np.cumsum((power(spectrum) / len(frequency) - 3 * noise)[: int(size * signal.fill / 2) + 1])
    cutoff = int(gain.argmax()) + 1
    spectrum *= np.minimum(np.maximum(3 - 2 * np.arange(len(spectrum), dtype=np.float32) / cutoff, 0), 1)
    message = scipy.fft.irfft(spectrum, size)[: len(frequency)]
    residue = (2 * float(noise[: int(1.2 * cutoff)].sum()) / size) ** 0.5
    # Noise widens the peaks. As much again shows by how much, which depends on how sharply the message is limited.
    span = _peak_to_peak(message)
    widened = _peak_to_peak(message + residue * np.random.default_rng(0).standard_normal(len(message), np.float32))
    return {"sweep": span - 1.9 * (widened - span) if span > LEAST_SWING_SIGMAS * residue else None}


def _peak_to_peak(message: np.ndarray) -> float:
    return quantile(message, 1 - PEAK_FRACTION) - quantile(message, PEAK_FRACTION)
