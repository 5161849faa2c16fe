"""The GPU's results against the CPU's, and its faults: `pytest -m gpu`."""

import json
import os

import numpy as np
import pytest

import emitscope
from emitscope.analysis.analyzer import Analyzer, Preprocessor
from emitscope.analysis.framing import Frame, Span, frame_samples
from emitscope.analysis.offline import emissions
from emitscope.dsp import signature
from emitscope.dsp.features import CUT_OUT_CONTEXT, window_features
from emitscope.dsp.image import tile_image
from emitscope.pipeline import codec
from emitscope.pipeline.infer import Inference
from emitscope.pipeline.items import AccountKey, Job
from emitscope.pipeline.preprocess import Preprocessing
from emitscope.samples import Chunk, Tuning, sample_format
from emitscope_engines.device import CPU, Device, choose_device
from emitscope_engines.tensorrt import runner
from emitscope_engines.tensorrt.library import load_tensorrt
from emitscope_engines.tensorrt.memory import CupyMemory, PycudaMemory
from emitscope_tools.evaluation.tasks import Evaluation
from support.commands import cli
from support.signals import RATE, fsk, labels, noise, placed, sweep_and_train

pytestmark = pytest.mark.gpu
real_gpu_only = pytest.mark.skipif("GPU_EMULATOR" in os.environ, reason="an emulator says nothing of this")


@pytest.fixture(params=[("cupy", CupyMemory), ("pycuda", PycudaMemory)], ids=lambda pair: pair[0])
def gpu(request):
    pytest.importorskip(request.param[0])
    return Device(*request.param)


def window_inputs(count, place=np.asarray):
    return window_features(
        place(sweep_and_train(count * 512).reshape(count, 512)), np.tile(CUT_OUT_CONTEXT, (count, 1))
    )


def signature_inputs(count):
    views = [signature.signature(row, 0.5) for row in sweep_and_train(count * 2000).reshape(count, -1)]
    return {name: np.stack([view[name] for view in views]) for name in signature.SHAPES}


def whole_frame(name, rate):
    """Raw, with steady signals, a train, and a burst for the traces to hold."""
    kind, length = sample_format(name), frame_samples(rate)
    samples = sweep_and_train(length) + fsk(length, [0.24, 0.26], 100, 5, seed=1)
    samples = (samples + placed(fsk(300, [0.4, 0.42], 30, 10), 70_000, length)) / 16
    raw = kind.view(kind.encode(samples.real if kind.real else samples).tobytes())
    return Frame(Span("s", Tuning(rate, 0), kind.real, 1, 0, 0, length, None), raw)


@pytest.mark.parametrize("real", [False, True])
@pytest.mark.parametrize("transform", [emitscope.cyclic_mean, emitscope.cwd, emitscope.acfict])
def test_transforms_on_cupy(transform, real):
    cupy = pytest.importorskip("cupy")
    batch = sweep_and_train(6 * 500, real).reshape(2, 3, 500)
    expected = transform(batch)
    np.testing.assert_allclose(transform(cupy.asarray(batch)).get(), expected, atol=1e-3 * np.abs(expected).max())


@pytest.mark.parametrize(("name", "rate"), [("cf32", 1e6), ("cu8", 1e6), ("ci16", 5e6), ("ri8", 5e6)])
def test_the_graph_gives_the_cpus_tiles_cells_and_traces(gpu_analyzer, name, rate):
    found, expected = (analyzer.begin(whole_frame(name, rate)) for analyzer in (gpu_analyzer, Analyzer(CPU)))
    assert found.on_device and found.preprocess() > 0
    for tile, twin in zip(found.tiles(), expected.tiles(), strict=True):
        assert (tile.start, tile.power_scale) == (twin.start, pytest.approx(twin.power_scale))
        np.testing.assert_allclose(tile.image.means.values.get(), twin.image.means.values, atol=1e-6)
        np.testing.assert_allclose(tile.image.floor, twin.image.floor, rtol=1e-3)
        np.testing.assert_allclose(tile.image.planes.get(), twin.image.planes, atol=5e-3)
    np.testing.assert_allclose(found.cells(), expected.cells(), atol=0.15, rtol=0.03)
    assert expected.traces().maxima.max() > 2
    for field, tolerance in ("power_scale", 0), ("averages", 0), ("maxima", 0.01), ("objectness", 0.03):
        np.testing.assert_allclose(*(getattr(each.traces(), field) for each in (found, expected)), 2e-3, tolerance)


def test_classifier_features_on_cupy():
    cupy = pytest.importorskip("cupy")
    for name, features in window_inputs(7, cupy.asarray).items():
        np.testing.assert_allclose(features.get(), window_inputs(7)[name], atol=5e-3)


def test_tensorrt_engines_as_their_inputs_change_size(gpu):
    for network, batches in {
        "detector": [{"planes": tile_image(sweep_and_train(length)).planes[None]} for length in (5000, 2**18, 70_000)],
        "classifier": [window_inputs(count) for count in (1, 64, 5)],
        "identifier": [signature_inputs(count) for count in (1, 64, 5)],
    }.items():
        engine, reference = gpu.open(network), CPU.open(network)
        for inputs in batches:
            np.testing.assert_allclose(engine.run(inputs), reference.run(inputs), atol=0.15, rtol=0.03)


def test_a_whole_frame_and_a_short_one(gpu):
    chunks = [Chunk("", sweep_and_train(2**18 + 50_000), Tuning(RATE, 0), 0)]
    found, expected = (sorted(emissions(Analyzer(on), chunks), key=lambda each: each.label) for on in (gpu, CPU))
    assert labels(found) == labels(expected) == ["lfm", "pulse"]
    assert [each.snr_db for each in found] == pytest.approx([each.snr_db for each in expected], abs=0.2)


def test_a_preprocess_stage_on_its_own_gives_its_tiles_to_another_process(gpu_analyzer):
    frame, preprocess = whole_frame("ci16", 5e6), Preprocessing(Preprocessor(gpu_analyzer.device))
    job = preprocess.finish(preprocess.start(Job(AccountKey(1, 1, 0), frame.span, 0, frame.samples)))
    infer, passed = Inference(gpu_analyzer), codec.decode([bytes(memoryview(part)) for part in codec.encode(job)])
    assert len(passed.tiles) == 2 and passed.preprocess_s > 0
    assert {"fsk2", "lfm", "pulse"} <= set(labels(infer.finish(infer.start(passed)).detections))


def test_auto_loads_each_network_once(monkeypatch):
    loaded, engine = [], runner.TensorRtEngine.__init__
    monkeypatch.setattr(
        runner.TensorRtEngine, "__init__", lambda *given: loaded.append(given[1].stem) or engine(*given)
    )
    Analyzer(choose_device("auto"))
    assert sorted(loaded) == ["classifier", "detector", "identifier"]


def test_a_damaged_plan_is_rebuilt(gpu):
    plan = gpu.open("classifier").plan
    plan.write_bytes(plan.read_bytes()[:1000])
    assert np.isfinite(Device("again", gpu.memory).open("classifier").run(window_inputs(2))).all()
    assert plan.stat().st_size > 1000


def test_tensorrt_rtx_keeps_its_kernels(gpu):
    if load_tensorrt().__name__ != "tensorrt_rtx":
        pytest.skip("only TensorRT-RTX compiles as it runs")
    (engine := gpu.open("classifier")).run(window_inputs(2))
    assert engine.plan.with_suffix(".kernels").exists()
    assert np.isfinite(Device("again", gpu.memory).open("classifier").run(window_inputs(2))).all()


@real_gpu_only
def test_accuracy_holds_in_half_precision():
    for task, examples, snr_db, figure, tolerance in (
        ("pulses", 600, -6, "accuracy", 0.01),
        ("scenes", 50, -15, "f1", 0.02),
    ):
        on_gpu, on_cpu = (Evaluation(device).run(task, examples, snr_db).figures[figure] for device in ("cuda", "cpu"))
        assert on_gpu.value == pytest.approx(on_cpu.value, abs=tolerance)
    assert emitscope.analyze(noise(2**19), RATE, device="cuda") == []


@real_gpu_only
def test_the_commands():
    assert "ready" in cli("build-engines").stdout
    assert "ok    cuda" in cli("doctor").stdout


@real_gpu_only
def test_bench():
    assert "tensorrt" in json.loads(cli("bench", "--device", "cuda", "--seconds", "1", "--json").stdout)["device"]
