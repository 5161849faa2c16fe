"""Analogue transmitters at baseband: ``count`` complex64 samples at ``rate_hz``, of power about 1."""

import numpy as np

from emitscope_tools.simulator import audio
from emitscope_tools.simulator.channel import wander
from emitscope_tools.simulator.draws import Draw
from emitscope_tools.simulator.waveforms import phasor

PILOT_HZ, RDS_RATE_HZ, BROADCAST_DEVIATION_HZ = 19e3, 1187.5, 75e3
SQUELCH_LEVEL = 0.15
"""Of the deviation, for a sub-audible tone."""


def frequency_modulated(frequency_hz: np.ndarray, rate_hz: float) -> np.ndarray:
    return phasor(np.cumsum(frequency_hz, dtype=float) / rate_hz)


def narrow_fm(draw: Draw, count: int, rate_hz: float, deviation_hz: float, content: str = "speech") -> np.ndarray:
    """``content`` is ``speech``, ``data`` (audio FSK), or ``silence``, in which only a squelch tone is sent."""
    message = np.zeros(count, np.float32)
    if content == "speech":
        voice = audio.speech(draw, count, rate_hz, emphasis=draw.uniform(0, 1.2)).real
        message = np.tanh(draw.log_uniform(0.25, 2) * voice)
    elif content == "data":
        message = draw.uniform(0.5, 1) * audio.audio_fsk(draw, count, rate_hz)
    if content == "silence" or draw.chance(0.5):
        tone = audio.squelch_tone(draw, count, rate_hz, coded=draw.chance(0.3))
        message = (1 - SQUELCH_LEVEL) * message + SQUELCH_LEVEL * draw.uniform(0.6, 1.4) * tone
    return frequency_modulated(deviation_hz * message, rate_hz)


def broadcast_fm(draw: Draw, count: int, rate_hz: float, loudness: float, stereo: bool = True) -> np.ndarray:
    """Music or speech, whose root-mean-square deviation is about ``loudness`` of the most allowed."""
    emphasis = draw.uniform(0, 0.8)
    if draw.chance(0.3):
        sound = audio.speech(draw, count, rate_hz, (80, draw.uniform(4e3, 12e3)), emphasis).real
    else:
        sound = audio.music(draw, count, rate_hz, 15e3, emphasis).real
    if not stereo:
        return frequency_modulated(BROADCAST_DEVIATION_HZ * np.tanh(2**0.5 * loudness * sound), rate_hz)
    time_s = np.arange(count) / rate_hz + draw.uniform()
    pilot = phasor(PILOT_HZ * time_s)
    if draw.chance(0.75):
        sound = (
            sound + draw.log_uniform(0.1, 1) * audio.music(draw, count, rate_hz, 15e3, emphasis).real * (pilot**2).imag
        )
    multiplex = 0.87 * np.tanh(2**0.5 * loudness * sound) + 0.09 * pilot.imag
    if draw.chance(0.8):
        bit = (time_s * RDS_RATE_HZ).astype(int)
        data = draw.rng.choice(np.array([-1, 1], "f4"), bit[-1] + 1)[bit] * phasor(time_s * RDS_RATE_HZ).imag
        multiplex += draw.uniform(0.03, 0.06) * data * (pilot * pilot * pilot).real
    return frequency_modulated(BROADCAST_DEVIATION_HZ * multiplex, rate_hz)


def video_fm(draw: Draw, count: int, rate_hz: float, deviation_hz: float, line_s: float = 64e-6) -> np.ndarray:
    """Lines that resemble each other, each after a sync tip, some with a colour subcarrier."""
    lines = np.arange(count) / (rate_hz * line_s) + draw.uniform()
    along = lines % 1
    picture = wander(draw, 1024, draw.log_uniform(1, 40))[(along * 1024).astype(int)]
    picture = picture + draw.uniform(0.05, 0.8) * wander(
        draw, count, min(draw.log_uniform(1, 60) * lines[-1], count / 8)
    )
    colour = draw.pick([0, 0.1, 0.2]) * phasor(lines * min(283.75, 0.12 * rate_hz * line_s)).real
    level = np.where(
        along < 0.073, -1, np.where((along < 0.165) | (along > 0.975), -0.4, 0.3 + 0.6 * np.tanh(picture) + colour)
    )
    return frequency_modulated(deviation_hz * level, rate_hz)


def am(draw: Draw, count: int, rate_hz: float, audio_hz: float, depth: float) -> np.ndarray:
    """Speech or music up to ``audio_hz``, whose peaks reach ``depth``."""
    if draw.chance(0.6):
        sound = audio.speech(draw, count, rate_hz, (draw.pick([100, 300]), audio_hz), draw.uniform(0, 0.8)).real
    else:
        sound = audio.music(draw, count, rate_hz, audio_hz, draw.uniform(0, 0.6)).real
    return (1 + depth * np.tanh(draw.uniform(0.5, 1.3) * sound)).astype(np.complex64)


def ssb(draw: Draw, count: int, rate_hz: float, audio_hz: float = 2700, upper: bool = True) -> np.ndarray:
    """Speech on one side of a suppressed carrier at 0, often compressed."""
    voice = audio.speech(draw, count, rate_hz, (draw.uniform(150, 400), audio_hz), draw.uniform(0, 1.2))
    if draw.chance(0.4):
        voice = 1.4 * voice / np.sqrt(1 + draw.uniform(0.1, 1) * np.abs(voice) ** 2)
    return voice if upper else voice.conj()
