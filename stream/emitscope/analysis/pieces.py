"""What one frame shows of one emission."""

import math
from dataclasses import dataclass, field

import numpy as np

from emitscope.analysis import measure
from emitscope.analysis.keying import Keying, read_keying, with_folded_timing
from emitscope.analysis.review import MANY_TONES, Sighting
from emitscope.analysis.traits import SWEEP_LABELS, Traits, measure_traits
from emitscope.dsp.image import ROWS, Grid
from emitscope.dsp.zoom import Zoom

LINE_LABELS = {"cw", "am", "pulse"}
"""These have a spectral line at their carrier."""
KEYED_LABELS = {"pulse", "lfm", "bpsk", "hop", "fsk2", "fsk4"}
"""These come in trains, and have no deep dips in their envelope other than the gaps."""
TRAIN_LABELS = {"pulse", "lfm", "bpsk"}
TIME_POWERS = {"period": 1, "pulse_width": 1, "sweep": -1, "symbol_rate": -1, "depth": 0}
"""Whether each trait is a time, a frequency or a ratio."""
CLEAR_GAPS_SNR = 10.0
DC_ROWS = 0.05


@dataclass(frozen=True)
class Piece:
    """Times are in samples from the frame's first; frequencies in cycles per sample; powers over the band's noise."""

    shares: dict[str, float]
    """The chance of each label."""
    presence: float
    start: int
    stop: int
    low: float
    high: float
    carrier: float
    power: float
    """While on."""
    longest_gap: float | None
    """None where the envelope could not be read."""
    traits: dict[str, float]
    """Of `TIME_POWERS`, those that were measured."""
    tones: list[float]
    sharp_start: bool
    sharp_stop: bool
    """Whether that end was measured, or is only the detector's guess."""

    @property
    def label(self) -> str:
        return max(self.shares, key=self.shares.__getitem__)

    @property
    def confidence(self) -> float:
        return self.presence * max(self.shares.values())


def measure_piece(
    shares: dict[str, float], sighting: Sighting, grid: Grid, noise: float, power: float, dc: float, crossed: bool
) -> Piece | None:
    """None for the receiver's own DC line. ``dc`` is the amplitude of the frame's mean.

    ``crossed`` says that a wider signal passes over it.
    """
    zoomed, fitted = sighting.zoomed, sighting.candidate.fitted
    reading = _Reading(shares, zoomed.box.low, zoomed.box.high, power)
    if fitted:
        reading.traits, reading.power = fitted.traits, fitted.power
        reading.longest_gap = fitted.traits["period"] * (1 - fitted.duty)
    else:
        _read_samples(reading, sighting, noise)
    carrier = reading.traits.get("carrier", 0.0)
    if not 0 <= carrier <= ROWS:  # complex samples' band is a circle
        reading.traits["carrier"] = abs(ROWS - abs(ROWS - carrier)) if grid.real else carrier % ROWS
        reading.set_band(reading.traits["carrier"], reading.high - reading.low)
    may_be_dc = not fitted and (reading.label == "cw" or (crossed and reading.label in LINE_LABELS))
    if may_be_dc and _is_dc(reading, zoomed, grid, noise, dc):
        return None
    scale = grid.samples_per_column

    def frequency(row: float) -> float:
        return grid.frequency(min(max(row, 0.0), ROWS))

    traits = dict(reading.traits)
    carrier, tones = traits.pop("carrier", (reading.low + reading.high) / 2), traits.pop("tones", [])
    start = min(round(zoomed.box.start * scale), grid.samples - 1)
    return Piece(
        reading.shares,
        sighting.candidate.presence,
        start,
        min(max(math.ceil(zoomed.box.stop * scale), start + 1), grid.samples),
        frequency(reading.low),
        frequency(reading.high),
        frequency(carrier),
        power=reading.power / (noise * ROWS),
        longest_gap=reading.longest_gap and reading.longest_gap * scale,
        traits={name: float(value * scale ** TIME_POWERS[name]) for name, value in traits.items()},
        tones=[frequency(tone) for tone in tones],
        sharp_start=zoomed.sharp_ends[0],
        sharp_stop=zoomed.sharp_ends[1],
    )


@dataclass
class _Reading:
    """A piece in the making, in rows and columns."""

    shares: dict[str, float]
    low: float
    high: float
    power: float
    traits: Traits = field(default_factory=dict)
    longest_gap: float | None = None
    line_amplitude: float = 0.0

    @property
    def label(self) -> str:
        return max(self.shares, key=self.shares.__getitem__)

    def relabel(self, label: str) -> None:
        if label != self.label:
            self.shares = self.shares | {self.label: 0.0, label: self.shares[self.label] + self.shares[label]}

    def set_band(self, centre: float, width: float) -> None:
        self.low, self.high = centre - width / 2, centre + width / 2


def _read_samples(reading: _Reading, sighting: Sighting, noise: float) -> None:
    zoomed, power = sighting.zoomed, reading.power
    keying = read_keying(zoomed, noise, power) if reading.label in KEYED_LABELS else Keying()
    if reading.label == "cw" and power > CLEAR_GAPS_SNR * noise * zoomed.rows:
        gated = read_keying(zoomed, noise, power, deepest_dip=0.03)
        if gated and gated.longest_gap:  # bursts too slow for the networks to see as a train
            reading.relabel("pulse")
            keying = gated
    if reading.label in TRAIN_LABELS and (keying is None or keying.longest_gap):
        keying = with_folded_timing(keying, zoomed, noise)
    if reading.label in LINE_LABELS:
        _read_line(reading, sighting, keying)
    if keying:
        reading.power, reading.longest_gap = reading.power / max(keying.duty, 1e-3), keying.longest_gap
        timing = {"period": keying.period, "pulse_width": keying.pulse_width}
        reading.traits |= {name: value for name, value in timing.items() if value}
    reading.traits |= measure_traits(
        reading.label, zoomed, noise, keying.one_pulse if keying and keying.duty < 0.85 else None
    )
    if reading.label in MANY_TONES and (count := len(reading.traits.get("tones", []))) not in (0, 3):
        reading.relabel(f"fsk{count}" if count < 5 else "hop")
    if not all(0 <= tone <= ROWS for tone in reading.traits.get("tones", [])):  # they lie astride the band's edge
        del reading.traits["tones"]
    if (band := _measured_band(reading)) and 0 < band[0] < ROWS and band[1] > 0.5 * (reading.high - reading.low):
        reading.set_band(*band)


def _measured_band(reading: _Reading) -> tuple[float, float] | None:
    """The centre and the width that the traits imply."""
    label, traits = reading.label, reading.traits
    repeat_rate = 0.0 if reading.longest_gap else 1 / traits.get("period", math.inf)
    if tones := traits.get("tones"):
        spread, rate = tones[-1] - tones[0], traits["symbol_rate"]
        return tones[0] + spread / 2, spread + min(max(spread, rate), 2 * rate)  # close tones share one lobe
    if "carrier" not in traits:
        return None
    if label in SWEEP_LABELS and "sweep" in traits:
        return traits["carrier"], max(traits["sweep"], 2 * repeat_rate)
    if label in ("bpsk", "qpsk") and (rate := traits.get("symbol_rate")):  # the symbols' shape sets it within these
        return traits["carrier"], min(max(reading.high - reading.low, 1.1 * rate), 2 * rate)
    return (traits["carrier"], 2 * repeat_rate) if label == "am" and repeat_rate else None


def _read_line(reading: _Reading, sighting: Sighting, keying: Keying | None) -> None:
    box, width = sighting.box, reading.high - reading.low
    carrier, reading.line_amplitude = measure.strongest_line(sighting.zoomed)
    reading.traits["carrier"], line_share = carrier, reading.line_amplitude**2 / reading.power
    if reading.label == "cw":  # a burst that passes over it may have been given all its power
        reading.power = max(reading.power, reading.line_amplitude**2)
    doubtful = sighting.candidate.presence * reading.shares[reading.label] < 0.7
    if reading.label == "am" and doubtful and line_share > 0.96:  # it has no sidebands
        reading.relabel("cw")
    shortest = box.stop - box.start if reading.label == "cw" else keying and keying.shortest_pulse
    # The keying gives the band more finely than the detector can, unless the carrier wanders.
    if shortest and (line_share > 0.6 * (keying.duty if keying else 1) or width < 2 + 4 / shortest):
        reading.set_band(carrier, 2 / shortest)
    elif width < 2:
        reading.set_band(carrier, width)


def _is_dc(reading: _Reading, zoomed: Zoom, grid: Grid, noise: float, dc: float) -> bool:
    carrier, duration = reading.traits["carrier"], zoomed.box.stop - zoomed.box.start
    at_dc = abs(carrier - grid.dc_row) < max(2 / duration, DC_ROWS) or (grid.real and carrier < 1)
    if at_dc and reading.label != "cw":
        # Bursts that pass over the line make it look keyed, though it never goes off, or modulated, though it rests.
        lowest, low, middle, high = np.quantile(measure.line_levels(zoomed, carrier), [0.12, 0.3, 0.5, 0.7])
        rests = high - low < 0.04 * middle + 1.2 * (noise * zoomed.noise_rows) ** 0.5 < 0.25 * middle
        at_dc = lowest > 0.5 * middle > 0 if reading.label == "pulse" else rests
    # A burst at DC is a signal: it adds only its share of the time to the frame's mean.
    frame_share = duration * grid.samples_per_column / grid.samples
    return at_dc and (frame_share > 0.9 or dc > reading.line_amplitude * (1 + frame_share) / 2)
