"""What one frame shows of one emission."""

import math
from dataclasses import dataclass

from emitscope.analysis import measure
from emitscope.dsp.image import ROWS, Grid
from emitscope.dsp.zoom import Zoom

LINE_LABELS = {"cw", "am", "pulse"}
"""These have a spectral line at their carrier."""
KEYED_LABELS = {"pulse", "lfm", "bpsk", "hop", "fsk2", "fsk4"}
"""These come in trains, and have no deep dips in their envelope other than the gaps."""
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
    pulse_width: float | None
    period: float | None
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
    shares: dict[str, float], presence: float, zoomed: Zoom, grid: Grid, noise: float, power: float, dc: float
) -> Piece | None:
    """None for the receiver's own DC line. ``dc`` is the amplitude of the frame's mean."""
    label, box = max(shares, key=shares.__getitem__), zoomed.box
    duration, low, high = box.stop - box.start, box.low, box.high
    carrier = (low + high) / 2
    keying = measure.keying(zoomed, noise, power) if label in KEYED_LABELS else measure.Keying()
    if label == "cw" and power > CLEAR_GAPS_SNR * noise * zoomed.rows:
        gated = measure.keying(zoomed, noise, power, deepest_dip=0.03)
        if gated and gated.longest_gap:  # bursts too slow for the networks to see as a train
            label, keying, shares = "pulse", gated, _moved(shares, "cw", "pulse")
    if label in LINE_LABELS:
        carrier, amplitude = measure.strongest_line(zoomed)
        carrier = min(max(carrier, 0.0), ROWS)
        if label == "am" and presence * shares["am"] < 0.7 and amplitude**2 > 0.96 * power:  # it has no sidebands
            label, shares = "cw", _moved(shares, "am", "cw")
        frame_share = duration * grid.samples_per_column / grid.samples
        at_dc = abs(carrier - grid.dc_row) < max(2 / duration, DC_ROWS) or (grid.real and carrier < 1)
        # A burst at DC is a signal: it adds only its share of the time to the frame's mean.
        if label == "cw" and at_dc and (frame_share > 0.9 or dc > amplitude * (1 + frame_share) / 2):
            return None
        shortest = duration if label == "cw" else keying and keying.shortest_pulse
        # The keying gives the band more finely than the detector can, unless the carrier wanders.
        coherent = amplitude**2 > 0.6 * power * (keying.duty if keying else 1)
        if shortest and (coherent or high - low < 2 + 4 / shortest):
            low, high = carrier - 1 / shortest, carrier + 1 / shortest
        elif high - low < 2:
            low, high = carrier - (high - low) / 2, carrier + (high - low) / 2
    low, high, carrier = (grid.frequency(min(max(row, 0.0), ROWS)) for row in (low, high, carrier))
    scale = grid.samples_per_column
    start = min(round(box.start * scale), grid.samples - 1)
    return Piece(
        shares,
        presence,
        start,
        min(max(math.ceil(box.stop * scale), start + 1), grid.samples),
        low,
        high,
        carrier,
        power=power / (max(keying.duty, 1e-3) if keying else 1) / (noise * ROWS),
        longest_gap=keying.longest_gap * scale if keying else None,
        pulse_width=keying.pulse_width * scale if keying and keying.pulse_width else None,
        period=keying.period * scale if keying and keying.period else None,
        sharp_start=zoomed.sharp_ends[0],
        sharp_stop=zoomed.sharp_ends[1],
    )


def _moved(shares: dict[str, float], source: str, target: str) -> dict[str, float]:
    return shares | {source: 0.0, target: shares[source] + shares[target]}
