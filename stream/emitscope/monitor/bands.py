"""Which of a stream's tunings are shown as one band."""

from collections.abc import Sequence

Band = tuple[float, float]


def joined_bands(tunings: Sequence[Band]) -> list[Band]:
    """Tunings no further apart than they are wide make one band. That of the first comes first."""
    bands: list[Band] = []
    for low_hz, high_hz in sorted(tunings):
        if bands and low_hz - bands[-1][1] <= high_hz - low_hz:
            bands[-1] = bands[-1][0], max(bands[-1][1], high_hz)
        else:
            bands.append((low_hz, high_hz))
    return sorted(bands, key=lambda band: not band[0] <= tunings[0][0] <= band[1])
