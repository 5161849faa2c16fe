"""What `scan` selects, groups, extracts and adds to its detections."""

import csv
import gzip
import json
import os
import threading
from pathlib import Path

import numpy as np
import pytest
import sigmf

import emitscope
from emitscope_tools.cli import main
from support.file_writers import write_pair
from support.signals import RATE, at_frequency, fsk, noise, placed

LENGTH = 2**18
BURST_START = 120_000
CAPTURES = [{"core:sample_start": 0, "core:frequency": 433.9e6, "core:datetime": "2027-01-02T03:04:05Z"}]


@pytest.fixture(scope="module")
def band(tmp_path_factory):
    """A carrier at −20 dBFS, 200 kHz below the centre, and a burst 130 kHz above it."""
    burst = placed(fsk(6000, [0.1, 0.16], 50, 14), BURST_START, LENGTH)
    samples = (noise(LENGTH) + at_frequency(-0.2, LENGTH, 20) + burst) / 100
    return write_pair(tmp_path_factory.mktemp("band"), samples.astype("c8").tobytes(), {}, CAPTURES)


@pytest.fixture
def scan(capsys):
    def lines(*arguments, status=0):
        assert main(["scan", *map(str, arguments)]) == status
        found = capsys.readouterr().out.splitlines()
        return list(map(json.loads, found)) if "--json" in arguments else found

    return lines


def test_a_band_and_a_confidence_select_and_change_nothing(band, scan, caplog):
    carrier, burst = scan(band, "--json")
    assert scan("--band", "434-434.1M", band, "--json") == [burst]
    assert scan("--json", "--band", "433.6M", "433.8M", band) == [carrier]
    surer = max(carrier, burst, key=lambda line: line["confidence"])
    assert scan(band, "--json", "--min-confidence", surer["confidence"]) == [surer]
    assert scan(band, "--json", "--duration", "1ms", "--band", "-200k", "200k") == []
    assert "--band is outside its 433400000 to 434400000 Hz" in caplog.text


@pytest.mark.parametrize("mistake", ["--band 433 434", "--band 433M", "--min-confidence 80", "--start 1m"])
def test_a_doubtful_selection_is_refused(band, capsys, mistake):
    with pytest.raises(SystemExit):
        main(["scan", str(band), *mistake.split()])
    assert f"argument {mistake.split()[0]}" in capsys.readouterr().err


def test_a_part_of_a_file_or_a_pipe_keeps_its_times(band, scan, tmp_path, caplog):
    window = "--json", "--start", "100ms", "--duration", "0.05"
    carrier, burst = scan(band, *window, "--sigmf", tmp_path / "file", "--plot", tmp_path / "p.png")
    assert (carrier["start_s"], carrier["duration_s"], burst["start_s"]) == pytest.approx((0.1, 0.05, 0.12), abs=5e-4)
    assert carrier["start_utc"].startswith("2027-01-02T03:04:05.100")
    os.mkfifo(pipe := tmp_path / "pipe_433.9M_1000k.cf32")
    data = band.with_suffix(".sigmf-data").read_bytes()[: 8 * 150_000]
    threading.Thread(target=pipe.write_bytes, args=[data]).start()
    assert [line["params"] for line in scan(pipe, *window, "--sigmf", tmp_path / "pipe")][1] == burst["params"]
    saved = [
        emitscope.open(tmp_path / name).read(burst["start_sample"], burst["stop_sample"]) for name in ("file", "pipe")
    ]
    np.testing.assert_array_equal(*saved)
    scan(band, "--start", "1", status=1)
    assert "it runs from 0 to 0.262144 s" in caplog.text


def test_levels_times_and_services_reach_every_output(band, scan, tmp_path, caplog):
    (tmp_path / "plan.csv").write_text("name,start,end\nLPD433,433.05M,434.79M\n")
    (config := tmp_path / "site.toml").write_text(
        '[[calibration]]\nstream = "roof"\noffset_db = -30\n[services]\nband_plans = ["plan.csv"]\n'
    )
    outputs = "--csv", tmp_path / "out.csv", "--sigmf", tmp_path / "out"
    _, heading, carrier, burst, _ = scan(band, "--config", config, "--stream", "roof", *outputs)
    assert "level in-band SNR  service" in heading
    assert "-50.0 dBm" in carrier
    assert burst.endswith("short-range device [LPD433]")
    row, _ = csv.DictReader((tmp_path / "out.csv").read_text().splitlines())
    assert (row["start_utc"][:22], row["allocation"]) == ("2027-01-02T03:04:05.00", "LPD433")
    assert (float(row["power_dbfs"]), float(row["power_dbm"])) == pytest.approx((-20, -50), abs=0.1)
    note = json.loads((tmp_path / "out.sigmf-meta").read_text())["annotations"][1]
    assert (note["emitscope:service"], "power_dbm" in note["emitscope:params"]) == ("short-range device", True)
    assert "-20.0 dBFS" in scan(band, "--config", config, "--duration", "20ms")[2]
    assert "say with --stream" in caplog.text
    scan(band, "--config", config, "--stream", "gate", status=1)


def test_extracts_are_valid_and_the_same_from_a_compressed_file(band, scan, tmp_path):
    packed = tmp_path / "r_433.9M_1000k.cf32.gz"
    packed.write_bytes(gzip.compress(band.with_suffix(".sigmf-data").read_bytes(), 1))
    lines = scan(band, packed, "--json", "--extract", tmp_path / "out")
    for line in lines[:2]:
        samples, rate = emitscope.extract(emitscope.open(band), emitscope.Detection.from_dict(line))
        paths = list(Path(tmp_path, "out").glob(f"*-{line['label']}.sigmf-meta"))
        assert len(paths) == 2
        for saved in map(sigmf.fromfile, paths):
            saved.validate()
            np.testing.assert_allclose(saved.read_samples(), samples, atol=1e-6)
            assert (saved.sample_rate, saved.get_annotations()[0]["core:label"]) == (rate, line["label"])
    assert rate < RATE / 2
    assert len(list(Path(tmp_path, "out").iterdir())) == 8


def test_emitters_group_the_bursts_on_each_channel(scan, tmp_path):
    starts = {0.1: range(20_000, 900_000, 200_000), -0.3: (150_000, 700_000)}
    samples = noise(2**20)
    for tone, own in starts.items():
        for start in own:
            samples += placed(fsk(6000 + start // 100, [tone, tone + 0.04], 50, 10, seed=start), start, 2**20)
    meta = write_pair(tmp_path, samples.tobytes(), {}, CAPTURES)
    lower, upper = scan(meta, "--emitters", "--json", "--csv", tmp_path / "out.csv")
    assert [(line["label"], line["emissions"]) for line in (lower, upper)] == [("fsk2", 2), ("fsk2", 5)]
    assert (upper["start_s"], upper["duration_s"], upper["params"]["duty"]) == pytest.approx(
        (0.02, 0.814, 0.06), abs=0.01
    )
    assert [row["emissions"] for row in csv.DictReader((tmp_path / "out.csv").read_text().splitlines())] == ["2", "5"]


def test_in_a_sweep_a_signal_that_aliases_across_a_steps_edges_is_one_emitter(scan, tmp_path):
    centres_hz, signal_hz = [430e6 + number * 0.35e6 for number in range(4)], 430.55e6
    captures = [{"core:sample_start": n * LENGTH, "core:frequency": hz} for n, hz in enumerate(centres_hz)]
    steps = []
    for seed, centre_hz in enumerate(centres_hz):
        offset = (signal_hz - centre_hz) / RATE
        swinging = at_frequency(offset + 0.03 * np.sin(np.arange(LENGTH) * 2 * np.pi / 1000), LENGTH, 15)
        steps.append(noise(LENGTH, seed) + (abs(offset) < 0.51) * swinging)
    meta = write_pair(tmp_path, np.concatenate(steps).astype("c8").tobytes(), {}, captures)
    (found,) = scan(meta, "--emitters", "--json")
    assert (found["freq_low_hz"] + found["freq_high_hz"]) / 2 == pytest.approx(signal_hz, abs=5e3)


def test_analyze_gives_dbm_as_a_scan_does(band, scan, tmp_path):
    (tmp_path / "c.toml").write_text('[[calibration]]\noffset_db = [["433.7M", -10], ["434.1M", -14]]')
    found = emitscope.analyze(emitscope.open(band), calibration_db=[(433.7e6, -10), (434.1e6, -14)])
    scanned = scan(band, "--json", "--config", tmp_path / "c.toml")
    assert [each.params["power_dbm"] for each in found] == [line["params"]["power_dbm"] for line in scanned]
    assert found[0].params["power_dbm"] == pytest.approx(-30, abs=0.1)
