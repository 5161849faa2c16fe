"""Leaves out a pulse train's own spectral lines, which are too narrow to show its pulses and so seem steady.

The test is to blank the pulses. A signal of its own is still there between them.
"""

import math

import numpy as np

from emitscope.analysis.properties import is_strong
from emitscope.analysis.records import Proposal, Transformed
from emitscope.dsp.arrays import array_module
from emitscope.dsp.baseband import Baseband, squared
from emitscope.dsp.keying import mean_while_on, total_time
from emitscope.dsp.resident import device_of

FEWEST_BLANKED_PULSES, MOST_BLANKED_TRAINS = 3, 4
"""Only that many of a frame's strongest trains are blanked, since each costs an FFT."""
MOST_BLANKED_FRACTION = 0.6
"""Of the frame. Too little of another signal would be left to be seen."""
SIDELOBE_ALLOWANCE = 4.0
"""Over the envelope of a bare pulse's sidelobes, which aliasing raises."""
LEFT_SIGMAS, LEFT_NOISE_FRACTION = 3.0, 0.3
"""What blanking leaves is no signal unless it is this many σ over the noise, and this fraction of it."""
UNBLANKED_FRACTION = 1 / 300
"""Of a line's power: what the odd missed pulse leaves."""
VANISHED_RATIO = 4
"""What is left must also be 6 dB under what a carrier would leave."""


def without_sidelobes(signals: list[Proposal], frame: Transformed) -> list[Proposal]:
    trains = [each for each in signals if len(each.on_times) >= FEWEST_BLANKED_PULSES and is_strong(each)]
    length, sidelobes = frame.baseband.length, set[Proposal]()
    for train in sorted(trains, key=lambda each: -each.energy)[:MOST_BLANKED_TRAINS]:
        gates = train.on_times + np.array([-1, 1]) / train.width
        if total_time(gates) < MOST_BLANKED_FRACTION * length:
            suspects = [each for each in signals if _may_be_sidelobe(each, train)]
            sidelobes.update(_vanishing(suspects, gates, frame.baseband) if suspects else ())
    return [each for each in signals if each not in sidelobes]


def _may_be_sidelobe(signal: Proposal, train: Proposal) -> bool:
    """Whether it is on between the pulses, has measurable power, and has no more than they could put in its band."""
    if signal.on_time < 2 * train.on_time or signal.in_band_snr < 1 or not signal.subband:
        return False
    rate, pulse_width = len(train.on_times) / train.duration, train.on_time / len(train.on_times)
    apart = abs((signal.centre - train.centre + 0.5) % 1 - 0.5) - (signal.width + train.width) / 2
    amplitude = pulse_width / max(math.pi * apart * pulse_width, 1)
    return signal.power < SIDELOBE_ALLOWANCE * train.power * amplitude**2 * rate * max(signal.width, rate)


def _vanishing(suspects: list[Proposal], gates: np.ndarray, baseband: Baseband) -> list[Proposal]:
    """Those that were there, and are gone once those times are blanked."""
    kept = np.ones(baseband.length, bool)
    for start, stop in gates.clip(0).astype(int).tolist():
        kept[start:stop] = False
    bands = [each.band for each in suspects], [each.limits for each in suspects], [() for _ in suspects]
    with device_of(samples := baseband.resident):
        blanked = Baseband(samples * array_module(samples).asarray(kept), baseband.wraps).subbands(*bands)
    gone, kept_fraction = [], np.count_nonzero(kept) / len(kept)
    for suspect, subband in zip(suspects, blanked, strict=True):
        noise = suspect.noise * subband.noise_width * kept_fraction
        left = mean_while_on(squared(subband.samples), suspect.on_times.clip(0) / subband.step)[0] - noise
        error = LEFT_SIGMAS / math.sqrt(suspect.on_time * subband.noise_width) + LEFT_NOISE_FRACTION
        # A carrier loses the blanked fraction of its amplitude.
        expected = suspect.power * kept_fraction**2
        if left < min(error * noise + UNBLANKED_FRACTION * suspect.power, expected / VANISHED_RATIO):
            gone.append(suspect)
    return gone
