"""No command replaces what the user made or recorded, and one that fails leaves the earlier output."""

import csv
import errno
import json
import os
import resource
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import zmq

from emitscope.protocol.sockets import open_socket
from emitscope.samples import Chunk, InputError, Tuning
from emitscope.sigmf.writing import write_recording
from emitscope_tools.cli import main
from emitscope_tools.cli.training import model_output
from emitscope_tools.scanning.printing import Csv, csv_file
from support.commands import COMMAND, TIMEOUT_S
from support.file_writers import riff_chunk, sigmf_text, wav
from support.signals import RATE, at_frequency, noise, placed
from support.watching import Watched, part

RAW = "x_1000k.cf32"


def burst(seed=0):
    return (noise(2**16, seed) + placed(at_frequency(0.2, 20_000, 10), 9000, 2**16)) / 16


def record(name=RAW, seed=0):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    whole = (burst(seed).view("f4") * 2**15).astype("<i2")
    Path(name).write_bytes(wav(riff_chunk(b"data", whole.tobytes())) if name.endswith("wav") else burst(seed).tobytes())


def run(line):
    return main(line.split())


def files():
    return {path: (path.is_symlink(), path.read_bytes()) for path in Path().rglob("*") if path.is_file()}


def edit(meta, change):
    change(document := json.loads(Path(meta).read_bytes()))
    Path(meta).write_text(json.dumps(document))


def relabel(document):
    document["annotations"][0]["core:label"] = "doorbell"


@contextmanager
def room_for(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    record()
    with Watched(history=tmp_path / "h") as watched:
        watched.frame(part("lfm", 1e5))


@pytest.mark.parametrize(
    ("line", "name"),
    [
        (f"scan {RAW} --csv out.txt", "out.txt"),
        (f"scan {RAW} --plot out.svg", "out.svg"),
        ("history h --csv out.csv", "out.csv"),
        ("history h --sigmf out", "out.sigmf-meta"),
        ("simulate noise --samples 999 --sigmf out", "out.sigmf-meta"),
        ("simulate noise --samples 999 --sigmf out", "out.sigmf-data"),
        ("evaluate --task noise --count 1 --plot out.png", "out.png"),
    ],
)
def test_only_an_own_unedited_output_is_replaced_without_force(line, name, caplog):
    Path(name).write_text("field notes")
    before = files()
    assert (run(line), files()) == (1, before)
    assert name in caplog.text and "--force" in caplog.text
    assert (run(f"{line} --force"), run(line)) == (0, 0)
    Path(name).write_bytes(Path(name).read_bytes()[:-1] + b"!")
    before = files()
    assert (run(line), files()) == (1, before)


def test_an_output_is_known_without_the_cache_unless_it_was_moved(monkeypatch, tmp_path):
    try:
        os.setxattr(RAW, "user.test", b"")
    except (OSError, AttributeError):
        pytest.skip("this file system has no extended attributes")
    assert run("history h --csv out.csv") == 0
    monkeypatch.setenv("EMITSCOPE_CACHE", str(tmp_path / "fresh"))
    assert run("history h --csv out.csv") == 0
    Path("kept").mkdir()
    for name in ("kept/out.csv", "other.csv"):
        shutil.copy2("out.csv", name)
        assert run(f"history h --csv {name}") == 1


def test_a_model_is_held_to_the_same_rule():
    for _ in range(2):
        with model_output(Path(), ["detector"], force=False):
            Path("detector.onnx").write_text("weights")
    Path("detector.onnx").write_text("quantised weights")
    with pytest.raises(InputError, match="--force"), model_output(Path(), ["detector"], force=False):
        pass


def test_a_history_export_spares_metadata_whose_samples_have_another_name():
    Path("field.sigmf-meta").write_text(sigmf_text({"core:dataset": RAW}))
    before = files()
    assert (run("history h --sigmf field"), files()) == (1, before)


def test_a_failed_scan_leaves_the_earlier_table_and_keeps_its_own_rows_beside_it():
    assert (run("scan typo.cu8 --csv out.csv"), Path("out.csv").exists()) == (1, False)
    assert run(f"scan {RAW} typo.cu8 --csv out.csv") == 1
    before = files()
    assert (run("scan typo.cu8 --csv out.csv --force"), files()) == (1, before)
    assert run(f"scan {RAW} {RAW} typo.cu8 --csv out.csv") == 1
    rows = [len(Path(name).read_text().splitlines()) - 1 for name in ("out.csv", "out-incomplete.csv")]
    assert rows[1] == 2 * rows[0] > 0


def test_a_scan_that_is_interrupted_before_its_first_row_can_be_run_again():
    def interrupted():
        with csv_file(Path("out.csv"), lambda file: Csv(file, emitters=False), force=False) as printer:
            printer.begun = True
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert Path("out.csv").read_text().count("\n") == 1
    assert run(f"scan {RAW} --csv out.csv") == 0


@pytest.mark.parametrize("option", ["--csv out.csv", "--plot out.png", "--sigmf out"])
def test_a_full_disk_is_blamed_on_the_output_which_stays_as_it_was(option, caplog, capsys):
    record("x.wav")
    assert run(f"scan x.wav {option}") == 0
    before = files()
    with room_for(100):
        assert run(f"scan x.wav {option}") == 1
    assert caplog.messages[-1].startswith("error: cannot write out.")
    assert files() == before


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_standard_output_is_not_blamed_on_the_input():
    with Path("/dev/full").open("w") as full:
        result = subprocess.run([*COMMAND, "scan", RAW], stdout=full, stderr=subprocess.PIPE, text=True, check=False)
    assert "error: cannot write standard output: No space left" in result.stderr


def test_a_pipe_that_is_terminated_still_gets_its_table():
    command = [*COMMAND, "scan", "-", "--rate", "1M", "--format", "cf32", "--csv", "out.csv"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
        process.stdin.write(np.tile(burst(), 8).tobytes())  # which returns only once most has been read
        process.terminate()
        process.stdin.close()
        assert process.wait(TIMEOUT_S) == 0
    assert list(csv.DictReader(Path("out.csv").read_text().splitlines()))


def test_recordings_whose_names_run_together_get_a_plot_each():
    for name in ("in/a/b-c.wav", "in/a-b/c.wav", "in/A-b-c.wav"):
        record(name)
    assert run("scan in --plot plots/p.svg") == 0
    assert len({path.name.lower() for path in Path("plots").iterdir()}) == 3


def refuse_links(*_):
    raise OSError(errno.EPERM, os.strerror(errno.EPERM))


@pytest.mark.parametrize("copied", ["from a WAV", "by the user", "for want of links"])
def test_a_copy_stays_a_copy_and_outlasts_a_new_recording_of_its_source(copied, monkeypatch):
    source, data = "x.wav" if copied == "from a WAV" else RAW, Path("out.sigmf-data")
    record(source)
    with monkeypatch.context() as patch:
        if copied == "for want of links":
            patch.setattr(Path, "symlink_to", refuse_links)
        assert run(line := f"scan {source} --sigmf out") == 0
    if copied == "by the user":
        data.unlink()
        shutil.copy(source, data)
    kept = data.read_bytes()
    assert (run(line), data.is_symlink(), data.read_bytes()) == (0, False, kept)
    record(source, seed=1)
    before = files()
    assert (run(line), files()) == (1, before)
    assert run(f"{line} --force") == 0
    assert data.read_bytes() != kept


def test_edits_outlast_scans_and_are_never_put_on_other_samples():
    assert run(line := f"scan {RAW} --sigmf out") == 0
    record(seed=1)
    assert run(line) == 0
    edit("out.sigmf-meta", relabel)
    assert (run(line), run(line)) == (0, 0)
    assert "doorbell" in Path("out.sigmf-meta").read_text()
    record(seed=2)
    before = files()
    assert (run(line), files()) == (1, before)


def test_a_corrected_centre_is_not_put_back():
    assert run(line := f"scan {RAW} --sigmf out") == 0
    edit("out.sigmf-meta", lambda document: document["captures"][0].update({"core:frequency": 868e6}))
    before = files()
    assert (run(line), files()) == (1, before)
    assert run(f"{line} --freq 868M") == 0


def test_force_never_writes_through_a_link_to_a_recording():
    assert run(f"scan {RAW} --sigmf out") == 0
    assert run("simulate noise --samples 999 --sigmf out") == 1
    assert run("simulate noise --samples 999 --sigmf out --force") == 0
    assert Path(RAW).read_bytes() == burst().tobytes()


def test_a_capture_is_copied_since_its_quota_would_break_a_link():
    write_recording(Path("alert"), [Chunk("s", burst(), Tuning(RATE, 0), 0)], sealed=True)
    assert run("scan alert.sigmf-meta --sigmf out") == 0
    assert files()[Path("out.sigmf-data")] == (False, burst().tobytes())


def test_a_socket_does_not_take_a_files_place():
    with pytest.raises(InputError, match="would delete"):
        open_socket(zmq.PULL, f"ipc://{RAW}", {}, bind=True)
    assert Path(RAW).is_file()


def test_a_files_name_cannot_drive_the_terminal():
    name = "in/a\x1b]0;x\x07\x9b\r\nb"
    record(f"{name}_1000k.cf32")
    for ending in (".wav", ".notes"):
        Path(name + ending).write_text("junk")
    for arguments in (["in", "--csv"], ["in"], ["in", f"--{name}"]):
        result = subprocess.run([*COMMAND, "scan", *arguments], capture_output=True, check=False)
        shown = (result.stdout + result.stderr).decode()
        assert r"a\x1b]0;x\x07\x9b\r\nb" in shown
        assert shown.replace("\n", "").isprintable()
