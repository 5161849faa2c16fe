import json
import os
import pty
import subprocess
import sys

import numpy as np
import pytest
import sigmf

import emitscope
from emitscope.samples import InputError, sample_format
from emitscope.sources.files import open_recording
from emitscope.sources.source import Overrides
from emitscope_tools.cli.options import hertz
from support import COMMAND, RATE, TIMEOUT_S, cli, fsk, json_lines, noise, placed, sweep_and_train

GLOBAL = {"core:datatype": "cf32_le", "core:sample_rate": RATE, "core:version": "1.2.0"}


def write_pair(folder, data, common=(), captures=({"core:sample_start": 0},), encoding="utf-8"):
    (folder / "r.sigmf-data").write_bytes(data)
    meta = folder / "r.sigmf-meta"
    meta.write_text(json.dumps({"global": GLOBAL | dict(common), "captures": captures}), encoding=encoding)
    return meta


def read_all(path, channel=0, **overrides):
    return list(open_recording(path, Overrides(**overrides)).chunks(1000, channel))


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


def test_captures_headers_offset_and_channels(tmp_path):
    rows = np.arange(20, dtype="<f4").reshape(10, 2)
    data = b"abc" + rows[:4].tobytes() + b"defgh" + rows[4:].tobytes() + b"ij"
    common = {"core:datatype": "rf32_le", "core:num_channels": 2, "core:offset": 100, "core:trailing_bytes": 2}
    captures = [
        {"core:sample_start": 100, "core:header_bytes": 3, "core:frequency": 1e9},
        {"core:sample_start": 104, "core:header_bytes": 5, "core:frequency": 2e9},
    ]
    chunks = read_all(write_pair(tmp_path, data, common, captures), channel=1)
    assert [(c.first_sample, c.tuning.center_frequency, c.samples.tolist()) for c in chunks] == [
        (100, 1e9, [1, 3, 5, 7]),
        (104, 2e9, [9, 11, 13, 15, 17, 19]),
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("name", ["r", "r.sigmf-meta", "r.sigmf-data"])
def test_a_pair_opens_by_any_name_however_it_was_saved(tmp_path, name, encoding):
    write_pair(tmp_path, noise(10).tobytes(), encoding=encoding)
    np.testing.assert_array_equal(read_all(tmp_path / name)[0].samples, noise(10))


def test_flags_override_metadata_and_a_cut_off_sample_is_dropped(tmp_path, caplog):
    (chunk,) = read_all(write_pair(tmp_path, bytes(21)), sample_rate=5.0, center_frequency=7.0, format="cu8")
    assert (len(chunk.samples), chunk.tuning.sample_rate, chunk.tuning.center_frequency) == (10, 5, 7)
    assert "dropped the last 1 bytes" in caplog.text


@pytest.mark.parametrize(
    ("common", "captures", "cause"),
    [
        ({"core:sample_rate": None}, [], "--rate"),
        ({"core:datatype": None}, [], "--format"),
        ({"core:datatype": "cf16"}, [], "cf16"),
        ({"core:num_channels": 0}, [], "num_channels"),
        ({"core:dataset": "../other"}, [], "other, are not beside it"),
        ({}, [{"core:sample_start": 5}, {"core:sample_start": 1}], "order"),
        ({}, [{"core:sample_start": 0}, {"core:sample_start": 99}], "holds only 10"),
        ({}, [{"core:frequency": "high"}], "frequency"),
        ({}, "x", "list of objects"),
    ],
)
def test_bad_metadata_names_its_cause(tmp_path, common, captures, cause):
    with pytest.raises(InputError, match=cause):
        read_all(write_pair(tmp_path, bytes(80), common, captures))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("x.bin", b"1234", "--format.*and --rate"),
        ("x.CU8", b"1234", "give --rate"),
        ("x.sigmf-meta", b"{", "not JSON"),
        ("x.sigmf-data", b"1234", "x.sigmf-meta is not beside it"),
        ("x.wav", b"RIFF1234", "WAV"),
    ],
)
def test_nothing_is_guessed_about_a_file(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_all(tmp_path / name)


@pytest.mark.parametrize("text", ["2400000", "2.4e6", "2.4M", "2.4 MHz", "2400k", "2.4MS/s", "2_400_000", "0.0024G"])
def test_frequencies_as_people_type_them(text):
    assert hertz(text) == 2.4e6
