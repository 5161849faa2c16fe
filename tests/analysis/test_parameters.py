"""Each label's parameters, and the fits that part overlapping emitters, on signals made here."""

import numpy as np
import pytest

import emitscope
from support.signals import at_frequency, fsk, labels, noise, placed, pulse_train, sawtooth

LENGTH = 2**18
RATE = 2e6
CENTRE = 100e6
CARRIER = 0.21
TIME = np.arange(LENGTH)
BARKER = np.array([1, 1, 1, 1, 1, -1, -1, 1, 1, -1, 1, -1, 1, 0])


def swept(label, span, period):
    turn = TIME / period % 1
    shape = {"lfm": turn - 0.5, "fm_tri": 0.5 - 2 * abs(turn - 0.5), "fm_sin": np.sin(2 * np.pi * turn) / 2}[label]
    return at_frequency(span * shape, LENGTH)


def barker_train(period, width):
    return BARKER[np.minimum(TIME % period / width * 13, 13).astype(int)]


def tone_am(depth, period):
    return (1 + depth * np.cos(2 * np.pi * TIME / period)) / (1 + depth**2 / 2) ** 0.5


def keyed(values, length):
    return np.random.default_rng(1).choice(values, LENGTH)[(TIME / length).astype(int)]


def ofdm(size, used, prefix):
    spectrum = np.zeros((LENGTH // size, size), complex)
    spectrum[:, np.arange(used) - used // 2] = 1j ** np.random.default_rng(1).integers(0, 4, (len(spectrum), used))
    bodies = np.fft.ifft(spectrum) * size / used**0.5
    return np.hstack([bodies[:, -prefix:], bodies]).ravel()[:LENGTH]


def found_in(*signals, seed=0):
    return emitscope.analyze(noise(LENGTH, seed) + sum(signals), RATE, CENTRE)


HOPS = np.array([-0.05, -0.02, 0.0, 0.03, 0.04, 0.06])
CASES = [
    ("pulse", lambda: TIME % 900 < 250, 10, {"period": 900, "pulse_width": 250}),
    ("pulse", lambda: TIME % 21_000 < 9000, -18, {"period": 21_000, "pulse_width": 9000}),
    ("am", lambda: tone_am(0.6, 90), 10, {"period": 90, "depth": 0.6}),
    ("am", lambda: tone_am(0.4, 17_000), -12, {"period": 17_000, "depth": 0.4}),
    ("lfm", lambda: swept("lfm", 0.1, 1500), 10, {"period": 1500, "sweep": 0.1}),
    ("lfm", lambda: swept("lfm", 0.1, LENGTH), 0, {"sweep": 0.1}),
    ("lfm", lambda: swept("lfm", 0.2, 9000) * (TIME % 9000 < 3000), 10, {"pulse_width": 3000, "sweep": 0.2 / 3}),
    ("fm_tri", lambda: swept("fm_tri", 0.12, 25_000), -20, {"period": 25_000, "sweep": 0.12}),
    ("fm_sin", lambda: swept("fm_sin", 0.05, 2000), 5, {"period": 2000, "sweep": 0.05}),
    ("bpsk", lambda: keyed([1, -1], 37.3), 5, {"symbol_rate": 1 / 37.3}),
    ("bpsk", lambda: barker_train(20_000, 9100), -15, {"period": 20_000, "pulse_width": 9100, "symbol_rate": 1 / 700}),
    ("qpsk", lambda: keyed([1, 1j, -1, -1j], 52.6), 5, {"symbol_rate": 1 / 52.6}),
    (
        "fsk2",
        lambda: at_frequency(keyed([-0.02, 0.02], 80.5), LENGTH),
        8,
        {"symbol_rate": 1 / 80.5, "tones": [-0.02, 0.02]},
    ),
    ("fsk4", lambda: at_frequency(keyed(HOPS[:4], 150), LENGTH), 8, {"symbol_rate": 1 / 150, "tones": HOPS[:4]}),
    ("hop", lambda: at_frequency(keyed(HOPS, 1100), LENGTH), 8, {"symbol_rate": 1 / 1100, "tones": HOPS}),
    ("ofdm", lambda: ofdm(256, 48, 32), 5, {"symbol_rate": 1 / 288}),
]


@pytest.mark.parametrize(("label", "make", "snr_db", "wanted"), CASES, ids=[f"{case[0]}{case[2]:+}" for case in CASES])
def test_parameters_are_measured(label, make, snr_db, wanted):
    (found,) = found_in(make() * at_frequency(CARRIER, LENGTH, snr_db))
    assert found.label == label
    assert found.snr_db == pytest.approx(snr_db, abs=2)
    for name, value in wanted.items():
        if name == "tones":
            assert found.params["tones_hz"] == pytest.approx(
                CENTRE + (CARRIER + np.array(value)) * RATE, abs=RATE / 1000
            )
        elif name in ("period", "pulse_width"):
            assert found.params[f"{name}_s"] * RATE == pytest.approx(value, rel=0.01 if name == "period" else 0.05)
        elif name == "depth":
            assert found.params["depth"] == pytest.approx(value, rel=0.1)
        else:
            assert found.params[f"{name}_hz"] / RATE == pytest.approx(value, rel=0.05)


def test_what_cannot_be_measured_is_left_out():
    (carrier,) = found_in(at_frequency(CARRIER, LENGTH, 0))
    (data,) = found_in(keyed([0, 1], 400) * at_frequency(CARRIER, LENGTH, 10))
    assert (carrier.label, data.label) == ("cw", "pulse")
    always = {"carrier_hz", "in_band_snr_db", "power_dbfs", "peak_dbfs", "occupied_bandwidth_hz"}
    assert set(carrier.params) == set(data.params) - {"pulse_count", "duty"} == always
    assert carrier.params["carrier_hz"] == pytest.approx(CENTRE + CARRIER * RATE, abs=RATE / LENGTH)


@pytest.mark.parametrize("snr_db", [-18, 20])
def test_sweeps_over_the_same_band_are_told_apart(snr_db):
    periods = {"lfm": 19_000, "fm_tri": 21_500, "fm_sin": 23_000}
    found = found_in(
        *(swept(label, 0.1, period) * at_frequency(CARRIER, LENGTH, snr_db) for label, period in periods.items())
    )
    assert {each.label: each.params["period_s"] * RATE for each in found} == pytest.approx(periods, rel=0.01)
    assert len(found) == 3


def test_a_sweep_that_restarts_is_still_one_emission():
    signal = np.tile(sawtooth(200_000, 0.1, 0.18, 30_000), 5)
    (found,) = emitscope.analyze(noise(len(signal)) + signal, RATE)
    assert found.stop_sample - found.start_sample > 0.99 * len(signal)


def test_trains_on_nearly_the_same_carrier_are_told_apart():
    found = found_in(
        tone_am(0.5, 19_000) * at_frequency(CARRIER, LENGTH, -10),
        barker_train(22_000, 11_000) * at_frequency(CARRIER + 0.0004, LENGTH, -10),
    )
    assert labels(found) == ["am", "bpsk"]


@pytest.mark.parametrize("carriers", [(0.1, 0.14, 0.18, 0.22, 0.26), (0.1, 0.13, 0.19, 0.23, 0.3)])
def test_carriers_are_carriers_however_they_are_spaced(carriers):
    found = found_in(
        *(at_frequency(carrier, LENGTH, 0) * 1j ** (index**2 / 3) for index, carrier in enumerate(carriers))
    )
    assert labels(found) == ["cw"] * 5


def test_fifty_carriers_are_fifty_detections():
    carriers = np.linspace(-0.44, 0.45, 50)
    found = found_in(
        *(at_frequency(carrier, LENGTH, -5) * 1j ** (index**2 / 7) for index, carrier in enumerate(carriers))
    )
    assert labels(found) == ["cw"] * 50
    assert sorted(each.params["carrier_hz"] for each in found) == pytest.approx(CENTRE + carriers * RATE, abs=20)


@pytest.mark.parametrize("weak", ["cw", "fsk2", "lfm"])
def test_an_emitter_30_db_below_its_neighbour_is_found(weak):
    length = 120_000
    signals = {
        "cw": at_frequency(0.16, length, -5),
        "fsk2": fsk(length, [0.15, 0.17], 200, -5),
        "lfm": sawtooth(length, 0.15, 0.2, 15_000, -5),
    }
    strong = pulse_train(length, 0.1, 2000, 900, 25)
    found = found_in(placed(strong, 40_000, LENGTH), placed(signals[weak], 70_000, LENGTH))
    assert labels(found) == sorted(["pulse", weak])


def test_a_dc_line_under_bursts_is_no_train():
    bursts = sum(placed(fsk(25_000, [-0.03, 0.02], 100, 30), start, LENGTH) for start in (30_000, 140_000))
    assert labels(found_in(bursts, 3.0)) == ["fsk2", "fsk2"]


def test_a_signal_that_fills_the_band_is_found_and_filtered_noise_is_not():
    passband = np.abs(np.fft.fftfreq(LENGTH)) < 0.4
    symbols = np.fft.fft(keyed([1, 1j, -1, -1j], 1)[: LENGTH * 3 // 4])[np.r_[: LENGTH // 2, -LENGTH // 2 : 0]]
    rolled_off = np.sin(np.pi / 2 * np.clip((0.45 - np.abs(np.fft.fftfreq(LENGTH))) / 0.15, 0, 1))
    (found,) = found_in(20 * np.fft.ifft(symbols * rolled_off))
    assert found.freq_high_hz - found.freq_low_hz == pytest.approx(0.8 * RATE, rel=0.1)
    assert not found_in(20 * np.fft.ifft(np.fft.fft(noise(LENGTH, 5)) * passband))


def test_keying_on_a_dc_offset_is_found():
    bursts = placed(keyed([0, 1], 150)[:30_000] * 8, 100_000, LENGTH)
    assert labels(found_in(bursts, 4.0)) == ["pulse"]


def test_a_spur_under_a_strong_burst_keeps_its_level():
    burst = placed(fsk(25_000, [0.08, 0.12], 100, 30), 200_000, LENGTH)
    spurs = [each for each in found_in(burst, at_frequency(0.095, LENGTH, -12)) if each.label == "cw"]
    assert spurs
    assert all(spur.snr_db == pytest.approx(-12, abs=4) for spur in spurs)
