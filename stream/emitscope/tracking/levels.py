"""An emission's levels and occupied bandwidth, over all its frames. A power of 1 is that of a full-scale tone."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from emitscope.analysis.measure.bandwidth import Distribution
from emitscope.analysis.measure.envelope import Envelope
from emitscope.analysis.measure.envelope_laws import ROLL_OFF_FRACTION
from emitscope.analysis.measure.envelope_peak import is_shaped, peak_power
from emitscope.analysis.measure.meter import MeterReading
from emitscope.waveforms import FSK_LABELS

SPECTRUM_GROWTH, VOICE_GROWTH = 3.9, 1.9
"""Its spectrum is measured again each time that its time on has grown by this factor: sooner, if speech shapes it."""
MOST_SKIRT_GAIN = 1.15
"""Hard keying has a tenth of its power outside its main lobe. More than this is another signal's."""
MEAN_SIGMAS = 3.0
"""The highest of many parts' mean powers is about this many σ too high."""
UNFADED_CREST = 1.25
"""1 dB. Where the slow changes peak higher, they may be all that the envelope's variance shows."""


@dataclass(slots=True)
class LevelSums:
    """Of some stretch of an emission."""

    energy: float = 0.0
    on_time: float = 0.0
    snr_sum: float = 0.0
    slow_peak: float = 0.0
    envelope: Envelope | None = None
    read_power: float = 0.0
    unread_power: float = 0.0
    """The highest mean powers among the parts whose envelope was read, and among those that went unanalysed."""
    clipped: bool = False
    past_band_edge: bool = False
    overlapped: bool = False

    def add(self, reading: MeterReading, on_time: float, gain: float, repeated: bool = False) -> None:
        power, on_time = reading.power * gain, on_time * reading.duty
        self.snr_sum += power / reading.noise * on_time
        self.energy, self.on_time = self.energy + power * on_time, self.on_time + on_time
        steady = power * (1 - MEAN_SIGMAS * math.sqrt(2 * reading.noise / power / on_time))
        if repeated:  # the same maxima again would pass for the signal's own
            self.unread_power = max(self.unread_power, steady)
        elif reading.envelope:
            envelope, self.read_power = reading.envelope.scaled(power), max(self.read_power, power)
            self.envelope = self.envelope.joined(envelope) if self.envelope else envelope
        self.slow_peak = max(self.slow_peak, power * reading.slow_crest if reading.slow_crest > 1 else steady)
        self.clipped |= reading.clipped
        self.past_band_edge |= reading.past_band_edge
        self.overlapped |= reading.overlapped

    def params(
        self, crest: float | None, scale: float, label: str = "unknown", width_rates: float | None = None
    ) -> dict[str, Any]:
        """``crest`` is the modulation's, if that is known. ``scale`` takes the measured power to that while on.

        ``width_rates`` is the `Levels.roll_off_width` in symbol rates.
        """
        if not self.on_time:
            return {}
        power = scale * self.energy / self.on_time
        peak = (crest or 1.0) * max(self.slow_peak, power)
        # Shaped offset keying turns its phase as FSK does, and is often named so.
        doubted = label in FSK_LABELS and not self.overlapped and self.slow_peak < UNFADED_CREST * power
        if self.envelope and (not crest or (doubted and is_shaped(self.envelope))):
            rise = max(self.unread_power / self.read_power, 1.0)
            peak = max(peak, rise * peak_power(self.envelope, label, width_rates))
        params: dict[str, Any] = in_dbfs(power, peak)
        if self.clipped:
            params["clipped"] = True
        if self.past_band_edge:
            params["past_band_edge"] = True
        return params


class Levels:
    def __init__(self) -> None:
        self.whole, self.unreported = LevelSums(), LevelSums()
        self.distribution: Distribution | None = None
        self.occupied_width: float | None = None
        self.roll_off_width: float | None = None
        self._latest: MeterReading | None = None
        self.noise = 1.0
        """In the whole sampled band, in the latest frame."""
        self.fitted = False
        """Whether the latest part's power is that of single pulses."""
        self._skirt_gain = 1.0
        """From the power in its own band to all of it."""
        self._spectrum_energy = self._spectrum_time = 0.0

    def spectrum_is_due(self, on_time: float, voice: bool) -> bool:
        return self.whole.on_time + on_time > (VOICE_GROWTH if voice else SPECTRUM_GROWTH) * self._spectrum_time

    def add_spectrum(self, frequencies: np.ndarray | None, reading: MeterReading, on_time: float) -> None:
        """Of the part that is about to be added. It stands for all the parts since the last spectrum."""
        energy = self.whole.energy + reading.power * on_time
        weight, self._spectrum_energy = energy - self._spectrum_energy, energy
        self._spectrum_time = self.whole.on_time + on_time
        if frequencies is not None and weight > 0:
            new = Distribution(frequencies, weight)
            self.distribution = self.distribution.mixed(new) if self.distribution else new
            self.occupied_width = self.distribution.occupied_width
            self.roll_off_width = self.distribution.width(ROLL_OFF_FRACTION)
            gain = 1 / max(new.share_within(*reading.passband), 1 / MOST_SKIRT_GAIN)
            self._skirt_gain += (gain - self._skirt_gain) * weight / self.distribution.weight

    def add(self, reading: MeterReading, on_time: float) -> None:
        self._latest, self.noise, self.fitted = reading, reading.noise, reading.fitted
        for level in self.whole, self.unreported:
            level.add(reading, on_time, 1.0 if reading.fitted else self._skirt_gain)

    def repeat(self, gain: float, on_time: float) -> None:
        """The latest reading, at that multiple of its power, for time that has been reported."""
        if self._latest:
            self.whole.add(self._latest, on_time, gain * self._skirt_gain, repeated=True)


def in_dbfs(power: float, peak: float) -> dict[str, float]:
    return {"power_dbfs": 10 * math.log10(power), "peak_dbfs": 10 * math.log10(max(peak, power))}
