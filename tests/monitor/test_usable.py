"""What a step of a sweep leaves to the next."""

from dataclasses import replace

import numpy as np
import pytest

from emitscope.samples import Tuning
from support.signals import RATE
from support.watching import Watched, flat_spectrum, part


@pytest.mark.parametrize(("bins", "is_kept"), [(np.r_[:10, -10:0], False), (np.r_[:512], True)])
def test_a_band_from_edge_to_edge_is_kept_only_if_the_power_lies_between_them(bins, is_kept):
    spectrum = flat_spectrum(bins=512)
    mean = spectrum.floor.copy()
    mean[bins] += 1e-2 / len(bins)
    with Watched() as watched:
        watched.tuning = Tuning(RATE, 0, RATE / 3)
        signal = part("unknown", 0, 0.999 * RATE, 20, power_dbfs=-20.0)
        assert len(watched.frame(signal, spectrum=replace(spectrum, mean=mean))) == is_kept
        assert len(watched.frame(signal)) == is_kept
