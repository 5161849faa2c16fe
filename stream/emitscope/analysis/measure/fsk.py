"""The symbol rate and tones of FSK, and a hopper's hop rate and channels."""

import numpy as np
import scipy.fft

from emitscope.analysis.measure.baseband import Parameters, Signal, frequency_of, noise_bandwidth
from emitscope.analysis.measure.fsk_lines import rate_of_line, rate_of_msk
from emitscope.analysis.measure.symbol_clock import clock_of_intervals, transition_times
from emitscope.analysis.measure.timing import train_timing
from emitscope.analysis.measure.tones import dwell_tones, symbol_tones
from emitscope.dsp.arrays import power, quantile, runs
from emitscope.dsp.periodicity import block_means, moving_mean

MOST_BITS, MOST_CLOCK_SYMBOLS = 500, 900
"""Two tones give a stronger line than several, so fewer symbols do."""
WIDEST_FILL = 0.55
"""In a wider band a change of frequency may pass half a cycle per sample, and lose its sign."""
NARROW_SHIFT = 1.9
"""The frequency's correlation time times the bandwidth. Below it the keying, not the shift, sets the bandwidth."""
SHAPED = 1.5
"""The same product once the noise is filtered off, below which the transitions are blurred."""
SHARP_FIT, FAIR_FIT, FAINT_FIT = 0.68, 0.42, 0.2
"""A clock's fit: enough alone; enough if no line says otherwise; enough with a line that agrees."""
SHARP_MSK_LINE, BROAD_MSK_LINE = 0.08, 0.035
"""Fractions of the power. An index that is not quite 0.5 broadens the lines, which are then a last resort."""
TRANSITION_FRACTION = 0.4
"""Of the largest changes of frequency. Missing a smaller one only makes an interval longer."""
NARROW_SHIFT_SNR = 2.8
"""Power over noise. Below it, narrow-shift keying cannot be told from the filtered noise's own wandering."""
SHORTEST_DWELL_DUTY = 0.55
"""Gaps as long as the bursts may have been shortened, and then say nothing of the hop rate."""
CORRELATION_LAGS, CORRELATED_STEPS = 48, 2000
FEWEST_DWELL_BURSTS, GAPLESS_DUTY = 5, 0.93
"""A hopper is read burst by burst only if it has that many, and is on for less of the time than this."""
CARRIER_CORRELATION = 0.94
"""Over half a symbol. Any keying decorrelates the samples by more."""
RANDOM_DATA_MEMORY = (0.35, 0.75)
"""In symbols: the correlation time of random data's frequency, which is about half of one."""
CLOCK_AGREEMENT = 0.05
"""A line bears out a clock whose rate is within this fraction of its own."""
SLOW_FALL = (0.4, 1.3)
"""Of the correlation over the next octave of lags, to that at its start. The noise's own falls faster."""
ALIASING_MEMORY = 2.2
"""In samples. With a shorter correlation time, the symbol rate's line could alias."""
SHORTEST_DWELL_FRACTION = 0.3
"""Of the longer bursts' length. A shorter one is a fragment."""
ONE_TONE_COHERENCE = 0.95
"""Of the phase steps within each burst. With less, each burst holds many hops."""
SLOW_CORRELATION, LASTING_CORRELATION = 0.6, 0.3
"""Of the frequency's, at lag 0: what is left after four blocks of slow keying, and past the noise's own lags."""
VALID_NOISE_RATIO, VALID_SIGNAL_FRACTION, FADE_FRACTION = 2.5, 0.3, 0.01
"""A frequency is read where the power is 4 dB over the noise or 5 dB under the signal, and in no fade of 20 dB."""
FEWEST_SHARP_INTERVALS = 10
"""With this many, a sharp clock is believed without a spectral line."""
CHANCE_SIGMAS = 3
"""A clock's fit, or a correlation, must be this many σ beyond chance."""
BARE_CARRIER_SNR, CLEAN_KEYING_SNR = 4, 7
"""In band, with the noise counted in the signal. Under the first, a carrier's correlation tells nothing; under the
second, the frequency needs more smoothing."""
SLOW_SEARCH_STRIDE, SLOW_SEARCH_LAG = 3, 4
"""Slow keying is sought if the whole length needs a longer stride, and is found if still correlated at that lag."""


def fsk_parameters(signal: Signal, tone_count: int | None) -> Parameters:
    """``tone_count`` is what the label says. Tones that lie well apart are counted instead."""
    upsampling = 2 if signal.fill > WIDEST_FILL else 1
    signal = signal.upsampled() if upsampling > 1 else signal
    memory = _correlation_time(signal)
    if memory is None:
        return {}
    signal = signal.shortened(int(2 * max(memory, 1.2) * (MOST_BITS if tone_count == 2 else MOST_CLOCK_SYMBOLS)))
    if narrow_shift := memory * signal.fill < NARROW_SHIFT:
        factor = 2 if memory < ALIASING_MEMORY else 1  # else the symbol rate's line could alias
        signal, upsampling = signal.denoised(factor), upsampling * factor
        if signal.on_power < NARROW_SHIFT_SNR * signal.noise_power:
            return {}
        memory = _correlation_time(signal) or memory * factor
    times, intervals = _transitions(signal, memory)
    maybe_msk = tone_count == 2 and narrow_shift
    rate = rate_of_msk(signal, SHARP_MSK_LINE) if maybe_msk else None
    rate = rate or _keying_rate(signal, intervals, memory, tone_count == 2)
    if rate is None and maybe_msk:
        rate = rate_of_msk(signal, BROAD_MSK_LINE)
    if rate is None or _is_steady(signal, round(2 / rate)):
        return {}
    tones = symbol_tones(signal, times, 1 / rate, tone_count)
    return {"symbol_rate": rate * upsampling, "tones": tones and [tone * upsampling for tone in tones]}


def hop_parameters(signal: Signal) -> Parameters:
    """A hopper that is silent between its dwells is read burst by burst, and any other like FSK."""
    starts, stops = runs(signal.on).T
    long_enough = stops - starts > SHORTEST_DWELL_FRACTION * quantile(stops - starts, 0.8)
    starts, stops = starts[long_enough], stops[long_enough]
    duty = float(signal.on.mean())
    if (
        len(starts) < FEWEST_DWELL_BURSTS
        or duty > GAPLESS_DUTY
        or "pulse_width" not in (timing := train_timing(starts, stops))
    ):
        return fsk_parameters(signal, None)
    in_dwells = np.abs(np.add.reduceat(signal.phase_steps * signal.on, starts)).sum()
    if (
        in_dwells < ONE_TONE_COHERENCE * (power(signal.samples) - signal.noise_power)[signal.on].sum()
    ):  # each burst holds many hops
        return fsk_parameters(signal, None)
    period = timing.get("period") if duty > SHORTEST_DWELL_DUTY else None
    return {
        "symbol_rate": period and 1 / period,
        "tones": dwell_tones(signal, (starts + stops) / 2, timing["pulse_width"]),
    }


def _keying_rate(signal: Signal, intervals: np.ndarray, memory: float, binary: bool) -> float | None:
    """Shaped keying blurs its transitions but gives a line. Sharp keying gives lines at multiples of its rate too."""
    clock = clock_of_intervals(intervals, half_symbols=binary)
    if clock and clock.fit > SHARP_FIT and clock.intervals >= FEWEST_SHARP_INTERVALS:
        return 1 / clock.length
    line = rate_of_line(signal, memory, binary)
    if line and clock and clock.fit > FAINT_FIT and abs(line * clock.length - 1) < CLOCK_AGREEMENT:
        return line
    fair = clock and clock.fit > max(FAIR_FIT, CHANCE_SIGMAS / clock.intervals**0.5)
    # Two sharp tones may have a preamble or stop bits, whose lines lie elsewhere. Other data is taken to be random.
    plausible = line and (
        memory * signal.fill < SHAPED or (not binary and RANDOM_DATA_MEMORY[0] < line * memory < RANDOM_DATA_MEMORY[1])
    )
    if plausible and not (clock and fair and clock.half_symbols):
        return line
    return 1 / clock.length if clock and fair else None


def _is_steady(signal: Signal, lag: int) -> bool:
    """The noise on a bare carrier has transitions of its own."""
    samples = signal.samples[: 200 * lag]
    energy = np.vdot(samples[lag:], samples[lag:]).real * (1 - signal.noise_power / signal.on_power)
    return bool(
        signal.noise_power < signal.on_power / BARE_CARRIER_SNR
        and abs(np.vdot(samples[:-lag], samples[lag:])) > CARRIER_CORRELATION * energy
    )


def _correlation_time(signal: Signal) -> float | None:
    """The lag at which the frequency is half correlated with itself: about half a symbol, for random data."""
    # The first steps may all lie in one long symbol, so slow keying is sought over the whole length.
    stride = len(signal.samples) // CORRELATED_STEPS
    if stride > SLOW_SEARCH_STRIDE:
        correlation, _ = _frequency_correlation(signal, stride)
        if correlation[SLOW_SEARCH_LAG] > SLOW_CORRELATION * correlation[0] and (lag := _half_lag(correlation, 1)):
            return lag * stride
    for stride in (1, 8, 64, 512):
        if len(signal.samples) < CORRELATION_LAGS * stride:
            break
        correlation, count = _frequency_correlation(signal, stride)
        if lag := _half_lag(correlation, 1 if stride > 1 else _first_clean_lag(correlation, count, signal.fill)):
            return lag * stride
    return None


def _frequency_correlation(signal: Signal, stride: int) -> tuple[np.ndarray, int]:
    """The autocorrelation of the frequency in blocks of ``stride`` samples, and how many blocks it took."""
    blocks = block_means(signal.phase_steps[: CORRELATED_STEPS * stride], stride)
    swing = (blocks * complex(blocks.mean()).conjugate()).imag  # weighted by power, which keeps out clicks and gaps
    size = scipy.fft.next_fast_len(len(swing) + CORRELATION_LAGS, real=True)
    return scipy.fft.irfft(power(scipy.fft.rfft(swing, size)), size)[:CORRELATION_LAGS], len(swing)


def _half_lag(correlation: np.ndarray, first: int) -> float | None:
    """Where a straight fall from lag 0 would be halfway down, judged from lag ``first`` on."""
    below = np.flatnonzero(correlation[first:] < correlation[first] / 2)
    if correlation[first] <= 0 or not len(below):
        return None
    at = first + int(below[0])
    return at - float((correlation[first] / 2 - correlation[at]) / (correlation[at - 1] - correlation[at])) - first / 2


def _first_clean_lag(correlation: np.ndarray, count: int, fill: float) -> int:
    """The first lag past the noise's own correlation, if the keying's lasts longer. Otherwise 0."""
    lag = min(round(2 / noise_bandwidth(fill)), CORRELATION_LAGS // 3)
    later = float(correlation[lag : 2 * lag].mean())
    significant = later > CHANCE_SIGMAS * (lag / 2 / count) ** 0.5 * correlation[0]
    falls_slowly = correlation[lag] > 0 and SLOW_FALL[0] < later / (abs(correlation[lag]) + 1e-30) < SLOW_FALL[1]
    if significant and falls_slowly:
        return lag
    return lag // 2 if correlation[lag] > LASTING_CORRELATION * correlation[0] else 0


def _transitions(signal: Signal, memory: float) -> tuple[np.ndarray, np.ndarray]:
    """When the frequency changes, and the intervals between changes that no gap or fade interrupts."""
    stride = max(int(memory / 4), 1)
    lag = max(round(memory / stride * (1.4 if signal.on_power < CLEAN_KEYING_SNR * signal.noise_power else 1)), 2)
    smooth = moving_mean(block_means(signal.phase_steps, stride), lag)
    if len(smooth) < lag + 8:
        return np.zeros(0), np.zeros(0)
    powers = abs(smooth)
    valid = powers > max(
        min(VALID_NOISE_RATIO * signal.noise_power, VALID_SIGNAL_FRACTION * (signal.on_power - signal.noise_power)),
        FADE_FRACTION * signal.on_power,
    )
    change = frequency_of(smooth[lag:] * smooth[:-lag].conj()) * (valid[lag:] & valid[:-lag])
    threshold = TRANSITION_FRACTION * quantile(abs(change), 0.93)
    times = np.sort(np.concatenate([transition_times(change, threshold), transition_times(-change, threshold)]))
    times += (lag + 1) // 2 - 0.5
    unbroken = np.diff(np.cumsum(~valid)[times.astype(int)]) == 0
    return (times + 0.5) * stride - 1, np.diff(times)[unbroken] * stride
