"""What analogue transmitters carry: speech, music and signalling tones."""

import numpy as np
import scipy.fft

from emitscope_tools.simulator.channel import gaussian, wander
from emitscope_tools.simulator.draws import Draw
from emitscope_tools.simulator.waveforms import phasor

FRAME = 256
"""Samples over which the vocal tract keeps its shape."""
FORMANTS_HZ, FORMANT_SWINGS, FORMANT_WIDTHS_HZ = np.array([[520, 1450, 2600], [0.3, 0.25, 0.1], [70, 110, 170]])
HOARSE_PROBABILITY = 0.2
"""Of voices, which show no pitch: whispered, vocoded or in a noisy cab."""
DCS_RATE_HZ, DCS_BITS = 134.4, 23


def speech(
    draw: Draw, count: int, rate_hz: float, band_hz: tuple[float, float] = (300, 3000), emphasis: float = 0.0
) -> np.ndarray:
    """The analytic signal of syllables and pauses, of power about 1 while it sounds. One syllable is always in view.

    ``emphasis`` is the power of frequency that tilts its amplitude: 1 is FM's pre-emphasis.
    """
    voice_rate_hz = max(8000.0, 2.2 * band_hz[1])
    needed = max(round(count * voice_rate_hz / rate_hz), 4)
    frames = needed // FRAME + 2
    time_s = np.arange((frames + 1) * FRAME) / voice_rate_hz
    pitch_hz = draw.log_uniform(85, 250) * np.exp(draw.uniform(0.04, 0.18) * wander(draw, len(time_s), 3 * time_s[-1]))
    # The second difference of a parabola in each period: glottal pulses, with little aliasing.
    pulses = np.diff((np.cumsum(pitch_hz / voice_rate_hz) % 1 - 0.5) ** 2, 2, prepend=0.25, append=0.25)
    source = np.lib.stride_tricks.sliding_window_view(pulses / pulses[2:-2].std(), 2 * FRAME)[::FRAME].astype("f4")
    breath = np.where(wander(draw, frames, 5 * time_s[-1]) > 1.2, 1, draw.uniform(0.03, 0.3)).astype("f4")[:, None]
    if draw.chance(HOARSE_PROBABILITY):
        breath[:] = draw.uniform(0.7, 1)
    source = (1 - breath) * source + 0.6 * breath * draw.rng.standard_normal(source.shape, np.float32)
    frequency_hz = scipy.fft.rfftfreq(2 * FRAME, 1 / voice_rate_hz).astype("f4")
    tract = np.full((frames, FRAME + 1), 0.02 if draw.chance(0.7) else draw.log_uniform(0.05, 3), np.float32)
    for index, (middle_hz, swing, width_hz) in enumerate(
        zip(FORMANTS_HZ, FORMANT_SWINGS, FORMANT_WIDTHS_HZ, strict=True)
    ):
        centre_hz = (middle_hz * np.exp(swing * wander(draw, frames, 5 * time_s[-1]))).astype("f4")[:, None]
        tract += draw.uniform(0.25, 0.8) ** index / np.sqrt(1 + ((frequency_hz - centre_hz) / float(width_hz)) ** 2)
    taper = np.hanning(2 * FRAME).astype("f4")
    halves = scipy.fft.irfft(scipy.fft.rfft(source * taper) * tract).reshape(frames, 2, FRAME)
    voice = (halves[1:, 0] + halves[:-1, 1]).ravel()[:needed]
    loudness = _syllables(draw, time_s[:needed] * draw.log_uniform(0.6, 1.6))
    sound = _analytic(voice * loudness, count, rate_hz, band_hz, emphasis)
    return sound * np.float32(np.sqrt(np.mean(loudness**2) / np.mean(loudness[loudness > 0.3 * loudness.max()] ** 2)))


def _syllables(draw: Draw, time_s: np.ndarray) -> np.ndarray:
    count = int(time_s[-1] / 0.1) + 3
    pauses = draw.rng.random(count) < draw.pick([0.0, 0.1, 0.2, 0.35])
    lengths_s = draw.rng.uniform([0.015, 0.04, 0.03, 0.005], [0.05, 0.2, 0.09, 0.08], (count, 4))
    lengths_s[:, 3] += pauses * draw.rng.uniform(0.15, 1.2, count)
    knots_s = np.cumsum(lengths_s)
    levels = draw.rng.uniform(0.35, 1, (count, 1)) * [1, draw.uniform(0.6, 1), 0, 0] + draw.log_uniform(0.002, 0.2)
    heard_s = knots_s[4 * (count // 2)] + 0.02
    return np.interp(time_s + heard_s - draw.uniform(0.1, 0.9) * time_s[-1], knots_s, levels.ravel()).astype("f4")


def music(draw: Draw, count: int, rate_hz: float, high_hz: float, emphasis: float = 0.0) -> np.ndarray:
    """The analytic signal, of power 1, of notes with overtones over a beating hiss."""
    needed = max(round(count * 2.2 * high_hz / rate_hz), 4)
    time_s = np.arange(needed) / (2.2 * high_hz)
    note = (time_s / draw.uniform(0.1, 0.6) + draw.uniform()).astype(int)
    roots_hz = 110 * 2 ** (draw.rng.integers(-10, 34, (draw.integer(1, 4), note[-1] + 1)) / 12)
    turns = phasor(roots_hz[:, note] * time_s + draw.rng.random((len(roots_hz), 1)))
    notes = (turns / (1 - np.float32(draw.uniform(0.1, 0.7)) * turns)).real.sum(axis=0)
    frequency_hz = np.arange(needed // 2 + 1, dtype="f4") * np.float32(2.2 * high_hz / needed)
    hiss = scipy.fft.irfft(gaussian(draw, len(frequency_hz)) * (100 + frequency_hz) ** -draw.uniform(0, 1.2), needed)
    beat = np.exp(draw.uniform(0, 0.7) * wander(draw, needed, 8 * time_s[-1]))
    sound = notes / (notes.std() + 1e-9) + draw.log_uniform(0.05, 10) * beat * hiss / hiss.std()
    return _analytic(sound.astype("f4"), count, rate_hz, (30, high_hz), emphasis)


def _analytic(
    sound: np.ndarray, count: int, rate_hz: float, band_hz: tuple[float, float], emphasis: float
) -> np.ndarray:
    """The same stretch of time in ``count`` samples, filtered, at power 1."""
    spectrum = scipy.fft.rfft(sound)[: count // 2]
    frequency_hz = np.maximum(np.arange(len(spectrum), dtype="f4"), 1e-3) * np.float32(rate_hz / count)
    edges = (1 + np.minimum(band_hz[0] / frequency_hz, 100) ** 4) * (1 + np.minimum(frequency_hz / band_hz[1], 9) ** 20)
    spectrum *= (1 + frequency_hz / (band_hz[1] / 7)) ** emphasis / edges
    return scipy.fft.ifft(spectrum * (count / (float(np.linalg.norm(spectrum)) + 1e-20)), count)


def squelch_tone(draw: Draw, count: int, rate_hz: float, coded: bool = False) -> np.ndarray:
    """A sub-audible tone (CTCSS) or, if ``coded``, a repeating word (DCS), within ±1."""
    time_s = np.arange(count) / rate_hz + draw.uniform()
    if not coded:
        return phasor(draw.uniform(67, 254) * time_s).real
    word = np.repeat(draw.rng.permutation(DCS_BITS) % 2 * 2.0 - 1, 8)
    rounded = scipy.fft.irfft(scipy.fft.rfft(word) * np.exp(-((np.arange(4 * DCS_BITS + 1) / DCS_BITS / 1.2) ** 2)))
    return np.interp(time_s * DCS_RATE_HZ * 8, np.arange(len(rounded)), rounded, period=len(rounded)).astype("f4")


def audio_fsk(draw: Draw, count: int, rate_hz: float) -> np.ndarray:
    """Data as two audio tones, as packet radio and signalling send it, within ±1."""
    baud, *tones_hz = draw.pick([(1200, 1200, 2200), (1200, 1200, 1800), (520.8, 1562, 2083), (300, 1070, 1270)])
    symbol = (np.arange(count) * (baud / rate_hz)).astype(int)
    return phasor(np.cumsum(draw.rng.choice(tones_hz, symbol[-1] + 1)[symbol] / rate_hz)).real
