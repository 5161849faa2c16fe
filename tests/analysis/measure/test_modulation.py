"""Each modulation's parameters, from its own samples."""

from collections import Counter
from functools import cache

import numpy as np
import pytest

from emitscope.analysis.measure.excerpts import Excerpt, joined
from emitscope.analysis.measure.modulation import _MEASUREMENTS, modulation_parameters
from emitscope.analysis.measure.timing import folded_timing
from emitscope.dsp.periodicity import turned
from support.modulations import (
    FAMILIES,
    barker_pulses,
    from_frequency,
    gmsk,
    held,
    hopper,
    ofdm_carrier,
    outcome,
    pager,
    received,
    shaped_fsk4,
    shaped_psk,
    slotted_psk,
    tone_am,
    white,
    wide_fsk_packets,
)

CLEAR_SNRS_DB = (12, 16, 25, 45) * 6


def measured(label, samples, fill, density):
    if label == "pulse":
        return folded_timing(samples, density, fill)
    return modulation_parameters(label, samples, fill, density)


def trial(family, seed, snr_db):
    rng = np.random.default_rng(seed)
    planted = family(rng)
    samples, fill, density, truth = received(rng, planted, snr_db)
    return measured(planted.label, samples, fill, density), truth


@cache
def outcomes(family, snrs_db):
    return Counter(outcome(*trial(family, seed, snr_db)) for seed, snr_db in enumerate(snrs_db))


@pytest.mark.parametrize("family", FAMILIES)
def test_parameters_are_measured_from_12_db(family):
    counts = outcomes(family, CLEAR_SNRS_DB)
    assert counts["right"] >= 20  # 95%, less the sampling error of 24 trials
    assert counts["wrong"] <= 2


def test_together_the_families_meet_the_targets():
    counts = sum((outcomes(family, CLEAR_SNRS_DB) for family in FAMILIES), Counter())
    assert counts["right"] >= 0.96 * counts.total()
    assert counts["wrong"] <= 0.015 * counts.total()


@pytest.mark.parametrize(
    "family", [shaped_psk, barker_pulses, gmsk, wide_fsk_packets, shaped_fsk4, hopper, ofdm_carrier]
)
def test_what_the_noise_hides_is_left_out(family):
    assert outcomes(family, (-10, -6, -3, 0) * 4)["wrong"] <= 1


@pytest.mark.parametrize("family", [wide_fsk_packets, pager, shaped_fsk4])
def test_tones_are_found(family):
    for seed in range(6):
        found, truth = trial(family, seed, 25)
        assert found["tones"] == pytest.approx(truth["tones"], abs=0.08 * np.ptp(truth["tones"]))


@pytest.mark.parametrize("duty", [1, 0.7, 0.3])
def test_a_hopper_gives_its_channels_and_no_rate_over_long_gaps(duty):
    rng, tones = np.random.default_rng(0), np.array([-0.15, -0.1, 0, 0.02, 0.09, 0.16])
    samples = from_frequency(held(rng.choice(tones, 80), 200)) * (np.arange(16_000) % 200 < duty * 200)
    found = modulation_parameters("hop", (samples + 0.1 * white(rng, 16_000)).astype(np.complex64), 1.0, 0.01)
    assert found["tones"] == pytest.approx(tones, abs=0.002)
    assert found.get("symbol_rate") == (pytest.approx(1 / 200, rel=0.01) if duty > 0.5 else None)


@pytest.mark.parametrize("family", [shaped_psk, slotted_psk, barker_pulses, tone_am])
def test_the_carrier_is_found(family):
    errors = [
        abs(found["carrier"] - truth["carrier"])
        for found, truth in (trial(family, seed, 25) for seed in range(12))
        if "carrier" in found
    ]
    assert len(errors) >= 9
    assert max(errors) < 0.002


@pytest.mark.parametrize("scale", [1e-15, 1, 1e18])
def test_the_scale_does_not_matter(scale):
    samples = from_frequency(np.full(500, 0.07)) + 0.3 * white(np.random.default_rng(0), 500)
    found = modulation_parameters("cw", (samples * scale).astype(np.complex64), 1.0, 0.09 * scale**2)
    assert found == {"carrier": pytest.approx(0.07, abs=2e-4)}


@pytest.mark.parametrize("label", ["ssb", "noise", "unknown", "a_taught_label"])
def test_other_labels_have_no_parameters(label):
    assert modulation_parameters(label, np.ones(100, np.complex64), 0.4, 0.01) == {}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("label", sorted(_MEASUREMENTS))
def test_a_wrong_label_or_odd_samples_do_no_harm(label):
    rng = np.random.default_rng(0)
    for count, fill in ((16, 0.25), (40, 1.0), (150, 0.5), (1000, 0.3)):
        time = np.arange(count)
        noise = white(rng, count)
        for samples in (
            0 * time,
            1 + 0 * time,
            time == 7,
            (-1.0) ** time,
            noise,
            noise * (time % 50 < 8),
            noise * np.nan,
        ):
            for density in (0, 1):
                found = measured(label, samples.astype(np.complex64), fill, density)
                assert all(np.isfinite(value).all() for value in found.values())


def test_time_slots_too_short_to_measure_alone_are_measured_together():
    right = Counter()
    for seed in range(12):
        rng = np.random.default_rng(seed)
        samples, fill, density, truth = received(rng, shaped_fsk4(rng), 20)
        length = round(100 / truth["symbol_rate"])
        slots = [
            Excerpt(
                turned(samples[first : first + length], -0.004 * slot) * 2**slot,
                1,
                0.004 * slot,
                fill,
                density * 4**slot,
            )
            for slot, first in enumerate(range(0, min(len(samples), 5 * length), length))
        ]
        for name, excerpt in ("alone", slots[0]), ("together", joined(slots)):
            right[name] += excerpt.measured("fsk4").get("symbol_rate") == pytest.approx(truth["symbol_rate"], rel=0.02)
    assert right["together"] >= max(11, right["alone"])
