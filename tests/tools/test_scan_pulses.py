"""``scan --pulses``."""

import csv

import numpy as np
import pytest

from emitscope_tools.cli import main
from support.radars import Radar, received, starts

RATE_HZ, DURATION_S = 2e6, 0.15
RADARS = Radar(starts([2e-3, 3e-3], DURATION_S), 2e-5, 10, 3e5), Radar(starts([7e-3], DURATION_S, 8e-4), 1e-4, 3, -5e5)


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    path = tmp_path_factory.mktemp("pulses") / "radars_1000M_2000k.cf32"
    (received(RADARS, DURATION_S, RATE_HZ) / 100).tofile(path)
    return path


def listed(recording, out, *options):
    assert not main(["scan", str(recording), "--pulses", str(out), *options])
    with out.open() as file:
        rows = list(csv.DictReader(file))
    return {name: np.array([float(row[name] or "nan") for row in rows]) for name in rows[0] if name != "file"}


def test_every_pulse_is_listed_once(recording, tmp_path):
    pulses = listed(recording, tmp_path / "pulses.csv")
    assert (np.diff(pulses["start_s"]) >= 0).all() and len(set(pulses["emission_id"])) == 2
    for radar in RADARS:
        own = abs(pulses["frequency_hz"] - 1e9 - radar.carrier_hz) < 0.1 / radar.width_s
        assert pulses["start_s"][own] == pytest.approx(radar.starts_s, abs=1.5 / RATE_HZ)
        assert pulses["width_s"][own] == pytest.approx(radar.width_s, rel=0.05)
        assert pulses["power_dbfs"][own] == pytest.approx(20 * np.log10(radar.amplitude / 100), abs=0.5)


def test_a_stretch_and_a_band_select_pulses_and_a_calibration_gives_dbm(recording, tmp_path):
    (config := tmp_path / "site.toml").write_text("[[calibration]]\noffset_db = -30\n")
    options = "--start", "50ms", "--band", "1000.1M", "1000.9M", "--config", str(config)
    pulses = listed(recording, tmp_path / "pulses.csv", *options)
    assert pulses["start_s"] == pytest.approx(RADARS[0].starts_s[RADARS[0].starts_s > 0.05], abs=1 / RATE_HZ)
    assert pulses["power_dbm"] == pytest.approx(-50, abs=0.5)


def test_another_file_is_not_replaced(recording, tmp_path):
    (notes := tmp_path / "notes.csv").write_text("mine")
    assert main(["scan", str(recording), "--pulses", str(notes)]) and notes.read_text() == "mine"
    assert main(["scan", str(recording), "--pulses", str(tmp_path / "a.csv"), "--csv", str(tmp_path / "a.csv")])
