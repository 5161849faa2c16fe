"""What a file's name says. It gives a centre only where it can mean nothing else."""

import logging
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from emitscope.samples import InputError, Tuning
from emitscope.sources.formats.names import named_format, tuning_of
from emitscope.sources.source import Overrides
from support.file_writers import (
    opened,
)


@pytest.mark.parametrize(
    ("name", "centre"),
    [
        ("capture_2.44G_500k.cs16", 2440e6),
        ("beacon_10G.cs16", 10e9),
        ("wifi_2.4G_2437M_20M.cs16", 2437e6),
        ("cap_433_92M_500k.cs16", 433.92e6),
        ("g001_868_3M.cu8", 868.3e6),
        ("20260101_120000_433_920MHz.cu8", 433.92e6),
        ("ft8_14_074MHz.wav", 14.074e6),
        ("fm_88_5M.cu8", 88.5e6),
        ("video_5_8GHz.cs8", 5.8e9),
        ("cap_433p92M.cu8", 433.92e6),
        ("cap_433_920_000Hz.cu8", 433.92e6),
        ("cap_4.3392e+08Hz.cu8", 433.92e6),
        ("take_1_433M.cu8", 433e6),
        ("take_007_145M.cu8", 145e6),
        ("take_3_2437M.cu8", 2437e6),
        ("2026-01-01_12-30-45_145M.cu8", 145e6),
        ("g001_40M_250k.cu8", 40e6),
        ("door_433m.cu8", 433e6),
        ("40m_net_7150kHz.wav", 7150e3),
        ("baseband_145800000Hz_12-00-00_01-01-2026.wav", 145.8e6),
    ],
)
def test_a_centre(caplog, name, centre):
    assert tuning_of(Path(name), Overrides(1e6)).center_frequency == centre
    assert "WARNING" not in caplog.text


@pytest.mark.parametrize(
    "name",
    [
        *["40m_net.wav", "80M_NET.WAV", "dipole_2m.wav", "49m_48k.wav", "day_3_20m.wav", "drone_at_100m.cs8"],
        *["5G_cell.cs16", "tone_1kHz.wav", "net_14_230MHz.wav", "band_430-440MHz.cu8", "take_1_27M.cu8"],
    ],
)
def test_a_figure_that_may_be_something_else(caplog, name):
    assert tuning_of(Path(name), Overrides(1e6)).center_frequency == 0
    assert "may not be the centre" in caplog.text


def test_rates_with_an_underscore_for_a_point():
    assert tuning_of(Path("x_2_048Msps.cu8"), Overrides()).sample_rate == 2.048e6
    with pytest.raises(InputError, match="--rate"):
        tuning_of(Path("x_2_4Msps.cu8"), Overrides())


def test_osmocom_ffts_names():
    name = "name-f2.412000e+09-s2.000000e+07-t20260101120000.cfile"
    assert tuning_of(Path(name), Overrides()) == Tuning(20e6, 2412e6)


def test_a_header_that_contradicts_the_name_is_said(caplog):
    assert tuning_of(Path("x_10489MHz.wav"), Overrides(), 1e6, 739e6).center_frequency == 739e6
    assert "not its name's" in caplog.text


@pytest.mark.parametrize(
    ("names", "kind"),
    [
        ("x.c8 x.sc8 x.CS8.GZ x_1_9Hz_5sps.s8", "ci8"),
        ("x.uc8", "cu8"),
        ("X.C16 x.sc16 gamutrf_recording1_9Hz_5sps.s16.zst x_ci16.s16", "ci16_le"),
        ("x.c32 x.sc32", "ci32_le"),
        ("x.fc32 gamutrf_recording1_9Hz_5sps.raw.zst", "cf32_le"),
        ("x_ci16_be.bin x.ci16_be", "ci16_be"),
        ("x.f32 x.rf32", "rf32_le"),
        ("x.f64", "rf64_le"),
        ("x.s16", "ri16_le"),
        ("x.s8", "ri8"),
        ("x.u8", "ru8"),
    ],
)
def test_endings(names, kind):
    assert {named_format(Path(name)).name for name in names.split()} == {kind}


@pytest.mark.parametrize("case", [str, str.upper, str.lower])
@pytest.mark.parametrize(
    ("name", "kind", "rate", "centre"),
    [
        ("g001_433.92M_250k.cu8", "cu8", 250e3, 433.92e6),
        ("g002_868.3MHz_1.024Msps.cs16", "ci16_le", 1.024e6, 868.3e6),
        ("door 2.4GHz 20Msps.cs8", "ci8", 20e6, 2.4e9),
        ("g_1M_1000k.data", "cu8", 1e6, 1e6),
        ("gqrx_20200101_120000_145800000_1800000_fc.raw", "cf32_le", 1.8e6, 145.8e6),
        ("HackRF-20200101_120000-433_920MHz-2MSps-1_75MHz.complex16s", "ci8", 2e6, 433.92e6),
        ("RTL-SDR-868,3MHz-250KSps.complex32s", "ci16_le", 250e3, 868.3e6),
        ("SDRSharp_20130919_004154Z_14053000Hz_IQ.wav", None, None, 14053e3),
        ("SDRuno_20200101_120000Z_7100kHz.wav", None, None, 7100e3),
        ("20171127T104156Z_77500_HB9RYZ_iq.wav", None, None, 77500),
        ("rtlsdr_868.950M_1M6_samples2.cu8", "cu8", None, 868.95e6),
        ("gps_10ms_4MHz_cf32.iq", "cf32_le", None, 0),
        ("tv_10MHz_5925Hz_500ksamples_cf32.data", "cf32_le", None, 0),
        ("from_cu8.cfile", "cf32_le", None, 0),
        ("cu8_to_cs16.bin", None, None, 0),
    ],
)
def test_what_names_say(case, name, kind, rate, centre):
    path = Path(case(name))
    assert getattr(named_format(path), "name", None) == kind
    assert tuning_of(path, Overrides(None if rate else 4e6)) == Tuning(rate or 4e6, centre)
    assert tuning_of(path, Overrides(5.0, 0.0)) == Tuning(5, 0)


@given(rate_k=st.integers(1, 10**5), centre_hz=st.integers(1, 10**10), joiner=st.sampled_from("_- "))
def test_any_rtl_433_name(rate_k, centre_hz, joiner):
    name = joiner.join(["g017", f"{centre_hz / 1e6:.6f}M", f"{rate_k}k.cu8"])
    assert tuning_of(Path(name), Overrides()) == Tuning(rate_k * 1000, centre_hz)


def test_what_is_taken_from_a_name_is_said(tmp_path, caplog):
    caplog.set_level(logging.INFO)
    opened(tmp_path / "g_433.92M_250k.data", bytes(8))
    assert all(fact in caplog.text for fact in ("250000 S/s", "433920000 Hz", "format is cu8"))
