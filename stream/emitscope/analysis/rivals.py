"""Drops the named boxes that another, surer one explains, and those that nothing supports."""

from dataclasses import dataclass

from emitscope.analysis.cells import CELL
from emitscope.analysis.measure import kurtosis
from emitscope.analysis.review import Sighting
from emitscope.analysis.traits import prefix_lag
from emitscope.dsp.image import ROWS
from emitscope.dsp.zoom import Box

DOUBTFUL, SURE = 0.5, 0.88
PRODUCT_RATIO = 20.0
"""A box this much weaker than another, and on at just the same times, may be its harmonic, image or sidelobe."""
SAME_END_COLUMNS = 5
WIDE_ROWS = 24


@dataclass(frozen=True, eq=False)
class Named:
    sighting: Sighting
    shares: dict[str, float]
    label: str
    confidence: float

    def is_crossed(self, others: list["Named"]) -> bool:
        """Whether a much wider signal passes over it."""
        wider = (other.box for other in others if other.box.width > 3 * self.box.width)
        return any(box.shared_rows(self.box) > 0 and box.shared_time(self.box) > 0 for box in wider)

    @property
    def box(self) -> Box:
        return self.sighting.box


def survivors(named: list[Named], filled_columns: float) -> list[Named]:
    return [
        each
        for each in named
        if not _is_filtered_noise(each)
        and (
            each.confidence > SURE
            or not (_is_unsupported(each) or any(_explains(other, each, filled_columns) for other in named))
        )
    ]


def _is_unsupported(named: Named) -> bool:
    """Impulses and steps of gain draw wide, doubtful boxes that hold next to no power."""
    doubtful = named.confidence < DOUBTFUL and named.sighting.candidate.presence < SURE
    return doubtful and named.box.width > WIDE_ROWS and named.sighting.in_band_snr < 0.5 and not named.sighting.lifted


def _is_filtered_noise(named: Named) -> bool:
    """Noise through a receiver's sharp channel filter looks like steady OFDM, but has no cyclic prefix."""
    box, sighting = named.box, named.sighting
    centred = box.width > ROWS / 4 and abs(box.low + box.high - ROWS) < box.width / 10
    steady = sighting.lifted and sighting.in_band_snr < 0.2
    if not (named.label == "ofdm" and centred and steady):
        return False
    samples = sighting.zoomed.sequence[: 2**16]
    return kurtosis(samples, 0) > 1.8 and not prefix_lag(samples, 0.5)


def _explains(other: Named, named: Named, filled_columns: float) -> bool:
    box, doubtful = named.box, named.confidence < min(DOUBTFUL, other.confidence)
    # One of slow FSK's symbols or of a hopper's dwells, perhaps just past the end of its box.
    dwell = other.label == "hop" and other.box.shared_time(box) < 0.15
    symbol = named.label in ("cw", "pulse") and (dwell or other.label in ("fsk2", "fsk4"))
    stretched = other.box._replace(start=other.box.start - CELL, stop=other.box.stop + CELL)
    if symbol and named.confidence < other.confidence - 0.3 and box.is_inside(stretched):
        return True
    if other is named or (other.label == "cw" and named.label != "cw"):  # a spur explains no modulation
        return False
    outshone = other.sighting.excess > PRODUCT_RATIO * named.sighting.excess and other.confidence > DOUBTFUL
    if not box.is_inside(other.box):
        # A steady signal's sidelobes are part of the floor, and so hold nothing above it.
        doubtful = doubtful or (box.width > WIDE_ROWS and named.sighting.in_band_snr < 0.3)
        return outshone and (
            _in_step(box, other.box, filled_columns) or (doubtful and box.shared_time(other.box) > 0.9)
        )
    one_tone = (named.label, other.label) == ("pulse", "fsk2") and box.is_off_centre(other.box)
    return doubtful or outshone or (one_tone and other.box.shared_time(box) > 0.9 and other.confidence > DOUBTFUL)


def _in_step(box: Box, other: Box, filled_columns: float) -> bool:
    """Whether the two start and stop together, at times that are not just the frame's."""
    together = max(abs(box.start - other.start), abs(box.stop - other.stop)) < SAME_END_COLUMNS
    return together and other.start > 2 * CELL and other.stop < filled_columns - CELL
