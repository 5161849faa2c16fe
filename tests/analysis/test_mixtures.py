"""No strong transmission is lost to a stronger neighbour. Each seed's mixture has one way of losing it."""

import pytest

import emitscope
from emitscope_tools.playback.catalogue import named_scene
from support import radar_groups
from support.mixtures import score
from support.radars import Radar, received, starts

HAZARDS = {
    1043: "packets beyond a valley from a hopper",
    1189: "a radar beyond a valley from a far stronger sweep",
    1193: "packets close beside far stronger QPSK",
    1175: "a block of noise where phase noise could be",
    1093: "packets among a radar's clicks",
    1108: "two periodic signals that seem to take turns",
    1125: "a faded cell on the centre",
    2035: "FSK on the centre, among others",
    2091: "QPSK on the centre, among far stronger signals",
    2045: "short pulses that could be impulses of noise",
    2199: "packets within a hard-keyed radar's sidelobes",
    2275: "packets of which the detector boxes only some",
}
RADAR_GROUPS = {
    4: "two whose pulses meet once, and so join",
    10: "two with nearly one PRI, boxed as a sine's ends",
    6: "two boxed as FSK's tones",
    13: "three boxed as a hopper",
    49: "a staggered one beside a steady one",
    128: "a triangle fitted through one's pulses",
}
FRAGMENTED = {
    1160: "short packets that a long FFT cuts up",
    2003: "a slow sawtooth",
    2015: "a slow sine sweep, which lingers at its ends",
}


@pytest.mark.parametrize("seed", HAZARDS, ids=HAZARDS.get)
def test_every_transmission_is_found(seed):
    assert not score(seed).missed


@pytest.mark.parametrize("seed", FRAGMENTED, ids=FRAGMENTED.get)
def test_no_fragments_are_left(seed):
    assert score(seed)[2:] == ([], 0)


@pytest.mark.parametrize("seed", RADAR_GROUPS, ids=RADAR_GROUPS.get)
def test_radars_on_their_own_frequencies_are_each_reported_alone(seed):
    radars, reported, extra = radar_groups.score(seed)
    assert (reported, extra) == (radars, 0)


def test_a_block_of_noise_at_10_db_is_not_cut_up_by_its_tiles_boxes():
    """One tile's box was drawn wrongly, and the others had replaced the channel that held the whole of it."""
    samples = named_scene("jammers", 2_000_000, 0, False, None).render()
    wide = [each for each in emitscope.analyze(samples, 10e6) if each.freq_high_hz - each.freq_low_hz > 1e6]
    assert [(each.start_s, each.duration_s) for each in wide if each.label == "noise"] == [
        pytest.approx((0.055, 0.1246), abs=1e-3)
    ]


@pytest.mark.parametrize("seed", range(3))
def test_long_chirps_beside_another_radar_are_one_train(seed):
    """The slower one's pulses were boxed singly, and came out as several trains and slices."""
    radars = [
        Radar(starts([4.2912e-3], 0.2, 3e-4 + seed * 1e-4), 149.1e-6, 3.1, 3e6, 0.6e6),
        Radar(starts([0.8123e-3], 0.2), 34.6e-6, 2.9, -2.5e6, 0.8e6),
    ]
    found = emitscope.analyze(received(radars, 0.2, 10e6, seed), 10e6)
    for radar in radars:
        own = [each for each in found if each.freq_low_hz < radar.carrier_hz < each.freq_high_hz]
        assert [(each.label, each.params["pulse_count"]) for each in own] == [("lfm", len(radar.starts_s))]
    assert len(found) == 2
