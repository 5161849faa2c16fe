"""A name gives a centre only where it can mean nothing else."""

from pathlib import Path

import pytest

from emitscope.samples import InputError, Tuning
from emitscope.sources.formats.names import named_format, tuning_of
from emitscope.sources.source import Overrides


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
