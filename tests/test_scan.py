import os
import pty
import subprocess
import sys

import numpy as np
import pytest
import sigmf

import emitscope
from emitscope.samples import sample_format
from emitscope_tools.cli.options import hertz
from file_writers import write_pair
from support import COMMAND, RATE, TIMEOUT_S, cli, fsk, json_lines, noise, placed, sweep_and_train


def test_scan_equals_analyze_and_prints_only_json(tmp_path):
    samples = sweep_and_train()
    samples.tofile(tmp_path / "x.bin")
    lines = json_lines(
        cli("scan", tmp_path / "x.bin", "--rate", "1M", "--freq", "433.92M", "--format", "cf32_le", "--json")
    )
    assert sorted(line["label"] for line in lines) == ["lfm", "pulse"]
    assert sorted(map(emitscope.Detection.from_dict, lines), key=lambda found: found.label) == sorted(
        emitscope.analyze(samples, RATE, 433.92e6), key=lambda found: found.label
    )


def test_simulated_sigmf_is_valid_and_scan_finds_its_truth(tmp_path):
    cli("simulate", "fm_tri,fsk2", "--sigmf", tmp_path / "s", "--format", "ci16_le", "--freq", "1G", "--snr", "10")
    recording = sigmf.sigmffile.fromfile(tmp_path / "s.sigmf-meta")
    recording.validate()
    found = {line["label"]: line for line in json_lines(cli("scan", tmp_path / "s.sigmf-data", "--json"))}
    assert set(found) == {"fm_tri", "fsk2"}
    for truth in recording.get_annotations():
        assert (
            truth["core:freq_lower_edge"]
            < found[truth["core:label"]]["params"]["carrier_hz"]
            < truth["core:freq_upper_edge"]
        )


def test_a_bad_file_is_reported_and_the_rest_are_scanned(tmp_path):
    good = write_pair(tmp_path, sweep_and_train(2**17).tobytes())
    result = cli("scan", tmp_path / "missing.cu8", good, status=1)
    assert "missing.cu8: no such file" in result.stderr
    assert "running on" in result.stderr
    assert "lfm" in result.stdout
    assert "2 emissions" in result.stdout


def test_what_comes_before_a_bad_sample_is_still_reported(tmp_path):
    samples = noise(2**20) + placed(fsk(6000, [0.1, 0.16], 50, 10), 700_000, 2**20)
    samples[720_000] = np.nan
    result = cli("scan", write_pair(tmp_path, samples.tobytes()), "--json", status=1)
    assert "sample 720000 is NaN" in result.stderr
    assert [line["label"] for line in json_lines(result)] == ["fsk2"]


def test_a_terminal_gets_a_progress_bar_and_json_stays_clean(tmp_path):
    meta = write_pair(tmp_path, sweep_and_train().tobytes())
    screen, terminal = pty.openpty()
    result = subprocess.run(
        [*COMMAND, "scan", meta, "--json"],
        stdout=subprocess.PIPE,
        stderr=terminal,
        env=os.environ | {"TERM": "xterm"},
        timeout=TIMEOUT_S,
        check=True,
    )
    assert b"%" in os.read(screen, 2**16)
    assert len(json_lines(result)) == 2
    os.close(screen)
    os.close(terminal)


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
def test_memory_does_not_grow_with_the_file(tmp_path):
    block = sample_format("ci8").encode(sweep_and_train(2**22) / 8).tobytes()
    script = (
        "import sys; from emitscope_tools.cli import main; main(sys.argv[1:]); print(open('/proc/self/status').read())"
    )
    peaks_kb = []
    for repeats in (2, 16):
        (tmp_path / "x.cs8").write_bytes(block * repeats)
        output = subprocess.check_output(
            [sys.executable, "-c", script, "scan", tmp_path / "x.cs8", "--rate", "1M"], text=True
        )
        peaks_kb.append(int(output.partition("VmHWM:")[2].split()[0]))
    assert peaks_kb[1] < peaks_kb[0] + 40_000


@pytest.mark.parametrize("text", ["2400000", "2.4e6", "2.4M", "2.4 MHz", "2400k", "2.4MS/s", "2_400_000", "0.0024G"])
def test_frequencies_as_people_type_them(text):
    assert hertz(text) == 2.4e6
