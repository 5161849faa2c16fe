"""`scan --scheduler` on a real Dask cluster of two worker processes, all on loopback."""

import hashlib
import json
import os
import signal
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import psutil
import pytest
from distributed import Client
from hypothesis import given, settings
from hypothesis import strategies as st

from emitscope.analysis.framing import OVERLAP_SAMPLES, TILE_SAMPLES, Span
from emitscope.analysis.model import Model
from emitscope.analysis.offline import Faults, frames
from emitscope.analysis.records import Finder, Proposal
from emitscope.samples import Tuning, sample_format
from emitscope.sources.recording import Recording, add_capture
from emitscope.sources.source import Overrides
from emitscope_engines.engine import EngineError
from emitscope_tools.cli import main
from emitscope_tools.scanning import stretches, worker
from emitscope_tools.scanning.results import SavedResults, pack_results, unpack_results
from emitscope_tools.scanning.sightings import Sighting, Sightings
from support.commands import TIMEOUT_S
from support.file_writers import opened, sigmf_text, tar, write_pair
from support.signals import at_frequency, fsk, noise, placed, pulse_train, sawtooth, sweep_and_train

STEP = TILE_SAMPLES - OVERLAP_SAMPLES
# A stretch of one frame puts a cut into every emission of a short file.
SCAN = [
    sys.executable,
    "-c",
    "import sys, emitscope_tools.scanning.stretches as s, emitscope_tools.cli as c; s.STRETCH_FRAMES = 1; "
    "sys.exit(c.main())",
    "scan",
    "--json",
]
NODE = """
import asyncio, sys, distributed
async def serve():
    loopback = dict(host="127.0.0.1", dashboard=False, dashboard_address="127.0.0.1:0")
    if sys.argv[1:]:
        node = distributed.Worker(sys.argv[1], nthreads=1, **loopback)
    else:
        node = distributed.Scheduler(port=0, **loopback)
    async with node:
        print(node.address, flush=True)
        await node.finished()
asyncio.run(serve())
"""


class Cluster:
    def __init__(self, folder):
        self._environment = os.environ | {"DASK_TEMPORARY_DIRECTORY": str(folder)}
        self.processes = {}
        self.url = self.start()
        self.client = Client(self.url, set_as_default=False, timeout=TIMEOUT_S)

    def start(self, *scheduler):
        process = subprocess.Popen(
            [sys.executable, "-c", NODE, *scheduler], stdout=subprocess.PIPE, env=self._environment
        )
        self.processes[address := process.stdout.readline().decode().strip()] = process
        return address

    def kill(self, address):
        with self.processes.pop(address) as process:
            process.kill()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("dask"))
    try:
        for _ in range(2):
            cluster.start(cluster.url)
        yield cluster
    finally:
        cluster.client.close()
        for address in reversed(list(cluster.processes)):
            cluster.kill(address)


@pytest.fixture(autouse=True)
def saved(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("EMITSCOPE_CACHE", str(tmp_path_factory.mktemp("cache")))
    monkeypatch.setattr(stretches, "STRETCH_FRAMES", 1)
    return SavedResults().folder


@pytest.fixture(scope="module")
def long_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("long") / "x_1000k.cs8"
    sample_format("ci8").encode(sweep_and_train(16 * STEP) / 8).tofile(path)
    alone = subprocess.check_output([*SCAN, path], text=True)
    assert max(line["stop_sample"] - line["start_sample"] for line in map(json.loads, alone.splitlines())) > 15 * STEP
    return path, alone


def wait_until(condition):
    deadline_s = time.monotonic() + TIMEOUT_S
    while not (result := condition()):
        assert time.monotonic() < deadline_s
        time.sleep(0.01)
    return result


def scan(capsys, *arguments, status=0):
    assert main(["scan", "--json", *map(str, arguments)]) == status
    return capsys.readouterr().out


@settings(max_examples=25)
@given(
    listed=st.lists(
        st.tuples(
            st.integers(0, 3), st.sampled_from([1, 999, OVERLAP_SAMPLES, OVERLAP_SAMPLES + 1]), st.integers(0, 2)
        ),
        min_size=1,
        max_size=4,
    ),
    frames_each=st.integers(1, 2),
)
def test_the_stretches_frames_are_those_of_the_whole(tmp_path_factory, listed, frames_each):
    captures, path = [], tmp_path_factory.getbasetemp()
    for steps, extra, change in listed:
        add_capture(captures, 5 * (change != 1), steps * STEP + extra, Tuning(1, change // 2 + (change == 1)))
    data = np.arange(sum(capture.count for capture in captures), dtype="<f4").tobytes()
    recording = Recording(path, path, sample_format("rf32_le"), captures, lambda first: iter([data[first:]]))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(stretches, "STRETCH_FRAMES", frames_each)
        cuts = list(stretches.stretches(recording))
    parts = [frame for cut in cuts for frame, own in stretches.stretch_frames(recording, 0, cut, Faults()) if own]
    for part, whole in zip(parts, frames(recording.chunks(TILE_SAMPLES), Faults()), strict=True):
        assert part.span == whole.span
        assert np.array_equal(part.samples, whole.samples)


def test_saved_results_keep_their_types_and_a_damaged_one_is_done_again(saved):
    proposal = Proposal(Finder.BURST, 0.0, 9.0, 0.1, 0.2, bursts=np.float32([[0.1, 9]]), tones=[(0.1, 0.2)])
    seen = Sighting(Span("", Tuning(1.0, 0.0), False, 1, 0, 0, 9, None), False, False, 0, [proposal], [], [[]])
    results, faults = Sightings(("cw",), (seen,)), Faults("x", 2, 3)
    store, packed = SavedResults(), pack_results(results, faults)
    store.put("key", packed)
    assert repr(unpack_results(store.get("key"))) == repr((results, faults))
    (saved / "key").write_bytes(packed[:-1])
    assert store.get("key") is None


def test_a_worker_refuses_other_weights_and_a_changed_file(tmp_path):
    recording = opened(tmp_path / "x_1k.cf32", noise(100).tobytes())
    file = worker.File(recording.path, Overrides(), "", (None, None), 0, worker.recording_digest(recording))
    task = worker.Task(
        worker.Engines("cpu", Model(), worker.engines_digest(Model())), file, 0, stretches.Stretch(0, 100, 0)
    )
    with pytest.raises(EngineError, match="another version"):
        worker.analyze_stretch(replace(task, engines=replace(task.engines, digest="other")))
    recording.path.write_bytes(bytes(1600))
    packed, complete = worker.analyze_stretch(task)
    assert not complete
    assert "it has changed" in unpack_results(packed)[1].unreadable


def test_a_folder_gives_exactly_what_one_process_gives(cluster, tmp_path, capsys, caplog, saved):
    samples = sweep_and_train(4 * STEP) + placed(fsk(9000, [-0.1, -0.16], 50, 10), TILE_SAMPLES - 4000, 4 * STEP)
    samples[[300_000, 600_000]] = np.nan
    listed = [{"core:sample_start": 0}, {"core:sample_start": 3 * STEP, "core:frequency": 1e9}]
    (folder := tmp_path / "in").mkdir()
    write_pair(folder, samples.tobytes(), {}, listed)
    write_pair(
        folder, np.stack([samples[: 2**16], samples[-(2**16) :]], 1).tobytes(), {"core:num_channels": 2}, name="two"
    )
    members = {"meta": sigmf_text().encode(), "data": samples[: 2**16].tobytes()}
    (folder / "c.sigmf.gz").write_bytes(
        tar({f"{n}.sigmf-{end}": members[end] for n in "ab" for end in members}, "w:gz")
    )
    (folder / "bad.cu8").write_bytes(bytes(100))
    outputs = []
    for name, extra in (("alone", []), ("shared", ["--scheduler", cluster.url])):
        caplog.clear()
        printed = scan(capsys, folder, "--sigmf", tmp_path / name, *extra, status=1)
        errors = [record.message for record in caplog.records if record.levelname == "ERROR"]
        outputs.append((printed, errors, {path.name: path.read_bytes() for path in (tmp_path / name).iterdir()}))
    assert outputs[0] == outputs[1]
    lines = [json.loads(line) for line in outputs[0][0].splitlines()]
    assert any(line["label"] == "fsk2" and line["start_sample"] < TILE_SAMPLES < line["stop_sample"] for line in lines)
    assert len(outputs[0][1]) == 2
    assert not list(saved.iterdir())

    def loads():
        from emitscope_tools.scanning.worker import _analyzer

        return _analyzer.cache_info().misses

    assert list(cluster.client.run(loads).values()) == [1, 1]
    sockets = [each for process in cluster.processes.values() for each in psutil.Process(process.pid).net_connections()]
    assert {each.laddr.ip for each in sockets} == {"127.0.0.1"}


def test_a_wrong_hash_is_reported_and_an_excerpt_is_the_same(cluster, tmp_path, capsys, caplog):
    data = sweep_and_train(STEP + 50_000).tobytes()
    for name, hashed in {"sound": data, "damaged": data[1:]}.items():
        write_pair(tmp_path, data, {"core:sha512": hashlib.sha512(hashed).hexdigest()}, name=name)
    scan(capsys, tmp_path, "--scheduler", cluster.url)
    assert [text.split("/")[-1][:7] for text in caplog.messages if "core:sha512" in text] == ["damaged"]
    part = tmp_path / "sound.sigmf-meta", "--start", "0.1", "--duration", "0.1", "--emitters"
    assert scan(capsys, *part, "--scheduler", cluster.url) == scan(capsys, *part) != ""


def test_slow_signals_a_long_dropout_and_a_long_rise_of_the_floor_cross_the_cuts(cluster, tmp_path, capsys):
    length = 9 * STEP
    slow = noise(length) + sawtooth(length, 0.1, 0.3, length, -5) + pulse_train(length, -0.2, 400_000, 3000, 5)
    dropped = noise(length, 1) + at_frequency(0.2, length)
    dropped[400_000:1_300_000] = 0
    risen = noise(length, 2) + placed(10 * noise(5 * STEP, 3), TILE_SAMPLES + STEP, length)
    fast = sweep_and_train(length)
    for name, samples in {"a_1000k": slow, "b_1000k": dropped, "c_1000k": risen, "d_20000k": fast}.items():
        samples.tofile(tmp_path / f"{name}.cf32")
    alone, shared = (
        [json.loads(line) for line in scan(capsys, tmp_path, *extra).splitlines()]
        for extra in ([], ["--scheduler", cluster.url])
    )
    exact = "file", "emission_id", "label", "start_sample", "stop_sample"
    assert [[line[key] for key in exact] for line in shared] == [[line[key] for key in exact] for line in alone]
    assert [line["snr_db"] for line in shared] == pytest.approx([line["snr_db"] for line in alone], abs=0.5)
    assert sum(line["stop_sample"] - line["start_sample"] > 4 * STEP for line in shared) == 6


def test_an_interrupted_scan_goes_on_where_it_was(cluster, long_file, saved, capsys, monkeypatch):
    path, alone = long_file
    with subprocess.Popen([*SCAN, path, "--scheduler", cluster.url], stdout=subprocess.DEVNULL) as first:
        wait_until(lambda: len(list(saved.glob("[!.]*"))) >= 3)
        first.send_signal(signal.SIGKILL)
    done, submitted, submit = {path.name for path in saved.glob("[!.]*")}, [], Client.submit
    monkeypatch.setattr(
        Client, "submit", lambda *given, **named: submitted.append(given[2].key) or submit(*given, **named)
    )
    assert scan(capsys, path, "--scheduler", cluster.url) == alone
    assert len(done) + len(submitted) == len(done | set(submitted)) == 16
    assert not list(saved.glob("[!.]*"))


def test_a_killed_worker_loses_nothing(cluster, long_file, saved):
    path, alone = long_file
    with subprocess.Popen([*SCAN, path, "--scheduler", cluster.url], stdout=subprocess.PIPE, text=True) as scanning:
        wait_until(lambda: list(saved.glob("[!.]*")))
        cluster.kill(wait_until(lambda: [name for name, tasks in cluster.client.processing().items() if tasks])[0])
        assert scanning.communicate(timeout=TIMEOUT_S)[0] == alone
    assert scanning.returncode == 0
    cluster.start(cluster.url)


def test_a_lost_scheduler_ends_the_scan_with_its_cause(tmp_path, long_file):
    empty = Cluster(tmp_path)
    empty.client.close()
    with subprocess.Popen(
        [*SCAN, long_file[0], "--scheduler", empty.url], stderr=subprocess.PIPE, text=True
    ) as scanning:
        try:
            assert any("no workers; waiting" in line for line in scanning.stderr)
        finally:
            empty.kill(empty.url)
        errors = scanning.communicate(timeout=TIMEOUT_S)[1]
    assert scanning.returncode == 1
    assert "error: the cluster failed" in errors
    assert "Traceback" not in errors, errors
