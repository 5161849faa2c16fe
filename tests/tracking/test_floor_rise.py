"""A noise jammer that is wide enough to pass for the floor stays one emission for as long as it is on."""

import numpy as np
import pytest

import emitscope
from support.planted import band_of_noise
from support.signals import noise

LENGTH, START, STOP, RATE = 2**21, 550_000, 1_800_000, 10e6


@pytest.mark.parametrize(("centre", "width", "in_band_db"), [(0.014, 0.13, 10.3), (0, 0.3, 11), (0, 0.3, 13)])
def test_a_jammer_about_the_centre_is_one_emission_over_tiles_and_frames(centre, width, in_band_db):
    jammer = band_of_noise(centre, width, in_band_db, LENGTH)
    jammer[:START] = jammer[STOP:] = 0
    (found,) = emitscope.analyze(noise(LENGTH) + jammer, RATE)
    assert (found.start_sample, found.stop_sample) == pytest.approx((START, STOP), abs=2000)
    assert found.params["in_band_snr_db"] == pytest.approx(in_band_db, abs=1)


def test_a_step_in_gain_behind_a_narrow_filter_is_no_lasting_signal():
    passband = band_of_noise(0, 0.3, 0, LENGTH) * np.where(np.arange(LENGTH) < 983_040, 1, 10 ** (8 / 20))
    found = emitscope.analyze(passband + noise(LENGTH) / 100, RATE)
    assert [each for each in found if each.duration_s > 0.01] == []
