"""Which proposals the kept signals account for."""

import pytest

from emitscope.analysis.propose.channels import channels
from emitscope.analysis.reading import read_box
from emitscope.analysis.records import Finder, Proposal
from emitscope.analysis.resolve.explaining import SLICE_WIDTH_RATIO, is_explained
from emitscope.analysis.resolve.table import Table
from support.planted import LENGTH, RATE, band_of_noise, frame_of
from support.signals import fsk, placed


@pytest.mark.parametrize("slices", [0.99, 1.01])
@pytest.mark.parametrize("has_a_signal", [False, True])
def test_a_box_across_a_noise_like_signals_edge_needs_power_of_its_own(slices, has_a_signal):
    """On either side of the width at which it counts as a slice, which the detector's rounding may cross."""
    wide = band_of_noise(0.2, 0.2, 10)
    (kept,) = channels(frame_of(wide), RATE)
    frame = frame_of(wide, has_a_signal * placed(fsk(30_000, [0.08, 0.084], 300, 5), 50_000, LENGTH))
    reach = slices * kept.width / SLICE_WIDTH_RATIO / 2
    box = Proposal(Finder.DETECTOR, 50_000, 80_000, kept.low - reach, kept.low + reach, 0, kept.noise, kept.noise)
    read_box(box, frame.baseband)
    assert is_explained(box, Table.of([kept]), frame) != has_a_signal
