import csv
import json
import os
import pty
import re
import shlex
import signal
import struct
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import sigmf

import emitscope
from emitscope.analysis.dropouts import usable_frames
from emitscope.analysis.offline import Faults, frames
from emitscope.protocol.wire import MessageError
from emitscope.samples import Chunk, Tuning, sample_format
from emitscope.sigmf.writing import EXTENSION
from emitscope.sources.files import replay_file
from emitscope.sources.source import Overrides
from emitscope_tools.benchmark.target import free_ports
from emitscope_tools.cli import main
from support import CHECKOUT
from support.commands import COMMAND, TIMEOUT_S, cli, json_lines
from support.file_writers import blue, npy, opened, rf64, riff_chunk, sigmf_text, tar, three_bytes, wav, write_pair
from support.live import last_status
from support.radios import capture_file, difi_context, difi_data, ip_packets
from support.signals import RATE, at_frequency, fsk, noise, placed, pulse_train, sweep_and_train


@pytest.fixture
def scan(capsys):
    """In this process, which saves loading the networks' libraries each time."""

    def json_scan(*arguments, status=0):
        assert main(["scan", "--json", *map(str, arguments)]) == status
        return [json.loads(line) for line in capsys.readouterr().out.splitlines()]

    return json_scan


def burst_at(start, length):
    return noise(length) + placed(fsk(6000, [0.1, 0.16], 50, 10), start, length)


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


def test_the_same_signal_gives_the_same_detections_in_every_form(tmp_path, scan):
    whole = np.rint((16 * sweep_and_train(2**16)).view(np.float32)).astype(int)
    i16, floats, tuned = (whole * 256).astype("<i2").tobytes(), (whole / 128).astype("<f4"), "433.92M_1000k"
    meta = sigmf_text({"core:datatype": "ci16_le"}, [{"core:sample_start": 0, "core:frequency": 433.92e6}]).encode()
    kiwi = [
        riff_chunk(b"kiwi", bytes(10)) + riff_chunk(b"data", i16[at : at + 2048]) for at in range(0, len(i16), 2048)
    ]
    packets = [difi_context(8, RATE, 433.92e6), *difi_data(whole, 8, RATE, 512)]
    forms = {
        f"g_{tuned}.CS8": whole.astype("i1").tobytes(),
        "gqrx_20260101_000000_433920000_1000000_fc.raw": floats.tobytes(),
        "HackRF-20260101_000000-433_920MHz-1MSps.complex32s": i16,
        "SDRSharp_20260101_000000Z_433920000Hz_IQ.wav": wav(riff_chunk(b"data", three_bytes(whole * 2**16)), bits=24),
        "HDSDR_20260101_000000Z_433920kHz_RF.wav": rf64(i16),
        "20260101T000000Z_433920000_kiwi_iq.wav": wav(*kiwi),
        "unfinished.wav": wav(riff_chunk(b"auxi", struct.pack("<32xI", 433_920_000)), riff_chunk(b"data", i16, 0)),
        f"planar_{tuned}.npy": npy(floats.reshape(-1, 2).T.copy()),
        "midas.tmp": blue(floats.astype(">f8").tobytes(), b"CD", ">", centre=433.92e6),
        "packed.sigmf": tar({"a/a.sigmf-meta": meta, "a/a.sigmf-data": i16}),
        "difi.pcap": capture_file([part for packet in packets for part in ip_packets(packet)]),
        "pair.sigmf-meta": meta,
    }
    for name, content in (forms | {"pair.sigmf-data": i16}).items():
        (tmp_path / name).write_bytes(content)
    expected = [detection.to_dict() for detection in emitscope.analyze(floats.view("c8"), RATE, 433.92e6)]
    assert len(expected) >= 2
    found = {name: [] for name in forms}
    for line in sorted(scan(tmp_path), key=lambda line: (line["start_sample"], line["freq_low_hz"])):
        line.pop("start_utc", None)
        found[Path(line.pop("file")).name].append(line)
    assert found == dict.fromkeys(forms, expected)


def test_each_channel_is_scanned(tmp_path, scan):
    rows = np.stack([noise(2**16, seed=1), burst_at(20_000, 2**16)], axis=1)
    lines = scan(write_pair(tmp_path, rows.tobytes(), {"core:num_channels": 2}), "--plot", tmp_path / "p.png")
    assert [(line["channel"], line["label"]) for line in lines] == [(1, "fsk2")]
    assert sorted(path.name for path in tmp_path.glob("*.png")) == ["p-channel0.png", "p-channel1.png"]


def test_nans_are_counted_and_what_lies_around_them_is_still_found(tmp_path, scan, caplog):
    samples = np.concatenate([burst_at(100_000, 2**18), burst_at(100_000, 2**18)]) + 2
    samples[120_000], samples[250_000:300_000], samples[400_000:402_000:100] = np.nan, np.inf, np.nan
    lines = scan(write_pair(tmp_path, samples.tobytes()), status=1)
    assert "sample 120000 is NaN or infinite, and so are 50020 more" in caplog.text
    assert [(line["label"], round(line["start_sample"], -3)) for line in lines] == [
        ("fsk2", 100_000),
        ("fsk2", 362_000),
    ]


@pytest.mark.parametrize("dropout", [slice(None), slice(200_000), slice(20_000, 250_000), slice(100_000, 101_000)])
def test_zeros_invent_nothing(dropout):
    samples = noise(2**18) + 3
    samples[dropout] = 0
    assert emitscope.analyze(samples, RATE) == []


def test_silence_between_noiseless_pulses_and_a_clipped_burst_are_not_dropouts():
    clipped, quiet = noise(2**16), np.rint(noise(2**16) / 6)
    clipped[20_000:30_000] = 9 + 9j
    for samples in (pulse_train(2**16, 0.2, 12_000, 4000), clipped, quiet):
        (frame,) = frames([Chunk("", samples, Tuning(RATE, 0), 0)], Faults())
        assert [part.span for part in usable_frames(frame)] == [frame.span]


def test_gaps_and_retunes_invent_nothing_and_indices_stay_the_files(tmp_path, scan):
    length, carrier = 2**16, at_frequency(0.2, 2**16, 20)
    parts = [carrier + noise(length), -carrier + noise(length, 1), 10 * noise(length, 2) + 30, burst_at(9000, length)]
    listed = [
        {"core:sample_start": number * length, "core:global_index": number * length + lost, "core:frequency": centre}
        for number, (lost, centre) in enumerate([(0, 1e8), (10**9, 1e8), (10**9, 2e8), (10**10, 2e8)])
    ]
    steady, burst = scan(
        write_pair(tmp_path, np.concatenate(parts).tobytes(), {}, listed), "--plot", tmp_path / "p.png"
    )
    assert (steady["label"], burst["label"]) == ("cw", "fsk2")
    assert (steady["start_sample"], steady["stop_sample"]) == pytest.approx((0, 2 * length), abs=1000)
    assert burst["start_sample"] == pytest.approx(3 * length + 9000, abs=500)
    assert (steady["freq_low_hz"], burst["freq_low_hz"]) == pytest.approx((1e8 + 2e5, 2e8 + 1e5), abs=5e4)


def test_a_pipe_ends_at_ctrl_c_with_its_results_and_its_samples_saved(tmp_path):
    data = sample_format("cu8").encode(burst_at(20_000, 2**18) / 16).tobytes()
    arguments = "scan", "-", "--rate", "1M", "--format", "cu8", "--json", "--sigmf", tmp_path / "out"
    with subprocess.Popen([*COMMAND, *arguments], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        for at in range(0, len(data), 9999):  # these return only once most has been read
            process.stdin.write(data[at : at + 9999])
            process.stdin.flush()
        process.send_signal(signal.SIGINT)
        with suppress(BrokenPipeError):
            os.write(process.stdin.fileno(), b"\x80" * 3)
        assert process.wait(TIMEOUT_S) == 0
        assert [json.loads(line)["label"] for line in process.stdout] == ["fsk2"]
    saved = sigmf.fromfile(tmp_path / "out.sigmf-meta")
    assert [box["core:label"] for box in saved.get_annotations()] == ["fsk2"]
    assert (tmp_path / "out.sigmf-data").read_bytes()[:400_000] == data[:400_000]


def test_a_pipe_gives_what_the_file_gives_and_refuses_a_header(tmp_path, scan, caplog):
    data = burst_at(20_000, 2**16).tobytes() + b"odd"
    (tmp_path / "x_1000k.cf32").write_bytes(data)
    os.mkfifo(pipe := tmp_path / "pipe_1000k.cf32")
    threading.Thread(target=pipe.write_bytes, args=[data]).start()
    piped, stored = scan(pipe, tmp_path / "x_1000k.cf32")
    assert piped | {"file": ""} == stored | {"file": ""}
    assert caplog.text.count("dropped the last 3 bytes") == 2
    threading.Thread(target=pipe.write_bytes, args=[wav()]).start()
    assert scan(pipe, status=1) == []
    assert "begins with a header (WAV)" in caplog.text


@pytest.mark.parametrize("piped", [False, True])
def test_the_file_source_goes_on_after_a_nan(tmp_path, piped):
    samples, path = noise(150_000), tmp_path / "x_1000k.cf32"
    samples[60_000] = np.nan
    if piped:
        os.mkfifo(path)
    (writing := threading.Thread(target=path.write_bytes, args=[samples.tobytes()])).start()
    writing.join(0 if piped else TIMEOUT_S)
    source, stop, errors = replay_file(str(path), Overrides()), 0, []
    with suppress(EOFError):
        while True:
            try:
                if chunk := source.receive(0.1):
                    stop = chunk.first_sample + len(chunk.samples)
                    np.testing.assert_array_equal(chunk.samples, samples[chunk.first_sample : stop])
            except MessageError as error:
                errors.append((error.stream, str(error)))
    assert (stop, errors) == (150_000, [("x_1000k", "sample 60000 is NaN or infinite")])


def test_a_file_resumed_after_a_nan_repeats_no_samples(tmp_path):
    samples, path = noise(200_000), tmp_path / "x_1000k.cf32"
    samples[60_000] = np.nan
    path.write_bytes(samples.tobytes())
    source = replay_file(str(path), Overrides())
    chunks = list(emitscope.open(path).chunks(50_000))
    good = [chunk.first_sample for chunk in chunks if np.isfinite(chunk.samples).all()]
    for _ in good[:-1]:  # those that were counted before a restart
        source.skip()
    assert len(good) < len(chunks)
    assert source.receive(TIMEOUT_S).first_sample == good[-1]


def test_a_run_counts_a_files_gap_as_lost_and_reads_standard_input(tmp_path):
    listed = [{"core:sample_start": 0}, {"core:sample_start": 60_000, "core:global_index": 67_000}]
    meta, publish = write_pair(tmp_path, noise(100_000).tobytes(), {}, listed), f"tcp://127.0.0.1:{free_ports(1)[0]}"
    sources = "--source", f"file:{meta}", "--source", "file:-", "--rate=1M", "--format=cf32_le"
    with emitscope.Subscriber(publish, kinds="status") as subscriber:
        command = [*COMMAND, "run", *sources, "--publish", publish, "--metrics-port=0"]
        with subprocess.Popen(command, stdin=subprocess.PIPE) as run:
            assert last_status(subscriber, "r", 100_000)["lost"] == 7000
            run.stdin.write(noise(50_000).tobytes())
            run.stdin.close()
            assert last_status(subscriber, "stdin", 50_000)["analyzed"] == 50_000
    assert run.returncode == 0


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(("value", "length"), [(0, 5000), (np.nan, 5000), (1, 3), (3e38, 5000)])
def test_a_file_with_nothing_in_it_still_gets_its_outputs(tmp_path, scan, value, length):
    meta = write_pair(tmp_path, np.full(length, value, np.complex64).tobytes())
    assert scan(meta, "--plot", tmp_path / "p.png", "--sigmf", tmp_path / "out", status=int(np.isnan(value))) == []
    assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")
    assert json.loads((tmp_path / "out.sigmf-meta").read_bytes())["annotations"] == []


@pytest.mark.filterwarnings("error::DeprecationWarning")
def test_annotating_in_place_keeps_all_that_the_user_wrote(tmp_path, scan):
    common = {"core:author": "Zoë", "lab:gain": [1, {"a": None}], "core:extensions": [EXTENSION | {"name": "lab"}]}
    theirs = [{"core:sample_start": start, "core:label": "mine", "lab:note": "x"} for start in (5, 60_000)]
    meta = write_pair(tmp_path, burst_at(20_000, 2**16).tobytes(), common, [{"core:sample_start": 0}], theirs)
    meta.chmod(0o600)
    before = json.loads(meta.read_text())
    assert scan(meta, "--sigmf", meta, "--freq", "1G", status=1) == []
    for _ in range(2):
        (line,) = scan(meta, "--sigmf", meta, "--freq", "0")
    sigmf.fromfile(meta).validate()
    after = json.loads(meta.read_bytes())
    ours = after["annotations"][1]
    assert (ours["core:label"], ours["emitscope:confidence"]) == ("fsk2", line["confidence"])
    assert ours["core:sample_start"] + ours["core:sample_count"] == line["stop_sample"]
    before["global"]["core:extensions"].append(EXTENSION)
    assert after == before | {"annotations": [theirs[0], ours, theirs[1]]}
    assert meta.stat().st_mode & 0o777 == 0o600
    ours["core:label"] = "doorbell"
    meta.write_text(json.dumps(after))
    scan(meta, "--sigmf", meta)
    labels = [box["core:label"] for box in json.loads(meta.read_bytes())["annotations"]]
    assert labels == ["mine", "doorbell", "fsk2", "mine"]


@pytest.mark.parametrize("taken", ["other.sigmf-meta", "other.sigmf-data"])
def test_another_recording_is_never_overwritten(tmp_path, scan, caplog, taken):
    (tmp_path / taken).write_text(sigmf_text())
    scan(write_pair(tmp_path, noise(1000).tobytes()), "--sigmf", tmp_path / "other", status=1)
    assert "left as it is" in caplog.text
    assert [(path.name, path.read_text()) for path in tmp_path.glob("other*")] == [(taken, sigmf_text())]


@pytest.mark.filterwarnings("error::DeprecationWarning")
def test_a_batch_gets_a_valid_pair_a_picture_and_csv_rows_for_each_recording(tmp_path, scan, monkeypatch):
    monkeypatch.chdir(tmp_path)
    samples, folder = np.rint(burst_at(20_000, 2**16) * 8) / 128, Path("=in")
    (folder / "deep").mkdir(parents=True)
    (folder / "$a$_1000k.cf32").write_bytes(samples.tobytes())
    (folder / "deep/b.wav").write_bytes(wav(riff_chunk(b"data", three_bytes(samples.view("f4") * 2**23)), bits=24))
    write_pair(
        folder, b"abc" + samples.tobytes(), {"core:author": "me"}, [{"core:sample_start": 0, "core:header_bytes": 3}]
    )
    members = {"meta": sigmf_text().encode(), "data": samples.tobytes()}
    (folder / "c.sigmf").write_bytes(
        tar({f"{n}.sigmf-{end}": members[end] for n in ("../x", "__/x") for end in members})
    )
    inputs = {path: path.read_bytes() for path in folder.rglob("*.*")}
    scan(folder, "--sigmf", "out", "--plot", "out/p.png", "--freq", "1G")
    lines = scan(folder, "--sigmf", "out", "--csv", "out/all.csv", "--freq", "2G")
    assert {path: path.read_bytes() for path in folder.rglob("*.*")} == inputs
    metas = list(Path("out").rglob("*-meta"))
    assert len(lines) == len(list(Path("out").glob("*.png"))) == len(metas) == 5
    for meta in metas:
        (saved := sigmf.fromfile(meta)).validate()
        np.testing.assert_array_equal(saved.read_samples(), samples)
        assert [box["core:freq_lower_edge"] for box in saved.get_annotations()] == [lines[0]["freq_low_hz"]]
        assert saved.get_captures()[0]["core:frequency"] == 2e9
    assert sigmf.fromfile("out/r.sigmf-meta").get_global_field("core:author") == "me"
    rows = list(csv.DictReader(Path("out/all.csv").read_text().splitlines()))
    assert [(row["file"], row["label"], float(row["carrier_hz"])) for row in rows] == [
        (f"'{line['file']}", "fsk2", round(line["params"]["carrier_hz"], 1)) for line in lines
    ]


def test_csv_goes_to_standard_output_and_never_over_a_recording(tmp_path, capsys):
    meta = write_pair(tmp_path, burst_at(20_000, 2**16).tobytes())
    assert main(["scan", str(meta), "--csv"]) == 0
    assert [row["label"] for row in csv.DictReader(capsys.readouterr().out.splitlines())] == ["fsk2"]
    with pytest.raises(SystemExit):
        main(["scan", "--csv", str(meta), str(meta)])
    assert "must end in .csv" in capsys.readouterr().err


def test_the_picture_shows_a_signal_inside_its_labelled_box(tmp_path):
    samples = noise(2**20) + placed(at_frequency(-0.3, 200_000, 10), 600_000, 2**20)
    recording = opened(tmp_path / "x_100M_1000k.cf32", samples.tobytes())
    axes = emitscope.plot(recording, [emitscope.Detection("cw", 0.9, 600_000, 800_000, 99.699e6, 99.701e6, 10)]).axes[0]
    (image,), (box,) = axes.images, axes.collections[0].get_paths()
    left, right, bottom, top = image.get_extent()
    levels = image.get_array()
    rows, columns = np.nonzero(levels > levels.max() - 3)
    places = [
        left + (columns + 0.5) / levels.shape[1] * (right - left),
        bottom + (rows + 0.5) / len(levels) * (top - bottom),
    ]
    assert box.contains_points(np.transpose(places)).all()
    assert np.ptp(places[0]) == pytest.approx(0.2, abs=0.005)
    assert (axes.get_xlabel(), axes.get_ylabel(), axes.texts[0].get_text()) == (
        "Time (s)",
        "Frequency (MHz)",
        "cw 0.90",
    )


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
    for repeats in (6, 22):  # a shorter file may end before the threads have all been busy at once
        (tmp_path / "x.cs8").write_bytes(block * repeats)
        output = subprocess.check_output(
            [sys.executable, "-c", script, "scan", tmp_path / "x.cs8", "--rate", "1M"], text=True
        )
        peaks_kb.append(int(output.partition("VmHWM:")[2].split()[0]))
    assert peaks_kb[1] < peaks_kb[0] + 40_000


def test_the_manuals_examples(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    block = re.search(r"```sh\n(.*?)```", (CHECKOUT / "docs/scan.md").read_text(), re.S)[1]
    for line in block.splitlines():
        assert main(shlex.split(line, comments=True)[1:]) == 0
    assert "fsk2" in capsys.readouterr().out
    assert {path.name for path in tmp_path.glob("found*")} == {
        "found.csv",
        "found.png",
        "found.sigmf-data",
        "found.sigmf-meta",
    }
