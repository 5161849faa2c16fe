"""The GPU's results against the CPU's: `pytest -m gpu`."""

import json

import numpy as np
import pytest

import emitscope
from emitscope.analysis.analyzer import Analyzer
from emitscope.analysis.framing import Span, frame_samples
from emitscope.analysis.offline import emissions
from emitscope.dsp import signature
from emitscope.dsp.features import CUT_OUT_CONTEXT, window_features
from emitscope.dsp.image import frame_image
from emitscope.pipeline import codec
from emitscope.pipeline.infer import Inference
from emitscope.pipeline.items import Job, Ticket
from emitscope.pipeline.preprocess import Preprocessing
from emitscope.samples import Chunk, Tuning
from emitscope_engines.device import CPU, Device
from emitscope_engines.tensorrt.memory import CupyMemory, PycudaMemory
from emitscope_tools.evaluation.tasks import Evaluation
from support.commands import cli
from support.signals import RATE, fsk, labels, noise, sweep_and_train

pytestmark = pytest.mark.gpu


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


@pytest.mark.parametrize("real", [False, True])
@pytest.mark.parametrize("transform", [emitscope.cyclic_mean, emitscope.cwd, emitscope.acfict])
def test_transforms_on_cupy(transform, real):
    cupy = pytest.importorskip("cupy")
    batch = sweep_and_train(6 * 500, real).reshape(2, 3, 500)
    expected = transform(batch)
    np.testing.assert_allclose(transform(cupy.asarray(batch)).get(), expected, atol=1e-3 * np.abs(expected).max())


@pytest.mark.parametrize("real", [False, True])
@pytest.mark.parametrize("length", [5000, 2**18])
def test_the_chain_on_cupy(real, length):
    cupy = pytest.importorskip("cupy")
    samples = sweep_and_train(length, real)
    np.testing.assert_allclose(frame_image(cupy.asarray(samples)).planes.get(), frame_image(samples).planes, atol=5e-3)


def test_classifier_features_on_cupy():
    cupy = pytest.importorskip("cupy")
    for name, features in window_inputs(7, cupy.asarray).items():
        np.testing.assert_allclose(features.get(), window_inputs(7)[name], atol=5e-3)


def test_tensorrt_engines_as_their_inputs_change_size(gpu):
    for network, batches in {
        "detector": [{"planes": frame_image(sweep_and_train(length)).planes[None]} for length in (5000, 2**18, 70_000)],
        "classifier": [window_inputs(count) for count in (1, 64, 5)],
        "identifier": [signature_inputs(count) for count in (1, 64, 5)],
    }.items():
        engine, reference = gpu.open(network), CPU.open(network)
        for inputs in batches:
            np.testing.assert_allclose(engine.run(inputs), reference.run(inputs), atol=0.15, rtol=0.03)


def test_a_whole_frame(gpu):
    samples = sweep_and_train(2**18)
    found, expected = (
        sorted(emissions(Analyzer(device), [Chunk("", samples, Tuning(RATE, 0), 0)]), key=lambda each: each.label)
        for device in (gpu, CPU)
    )
    assert labels(found) == labels(expected) == ["lfm", "pulse"]
    assert [each.snr_db for each in found] == pytest.approx([each.snr_db for each in expected], abs=0.2)


@pytest.mark.parametrize("real", [False, True])
def test_a_fast_streams_frame_and_its_pictures_from_another_process(real):
    pytest.importorskip("cupy")
    length = frame_samples(5e6)
    samples = sweep_and_train(length) + fsk(length, [0.24, 0.26], 100, 5, seed=1)
    span = Span("s", Tuning(5e6, 0), real, 1, 0, 0, length, None)
    jobs = []
    for device in Device("cupy", CupyMemory), CPU:
        job = Preprocessing(device, False)(Job(Ticket(1, 1, 0), span, 0, samples.real.copy() if real else samples))
        jobs.append(Inference(Analyzer(device))(codec.decode([bytes(memoryview(part)) for part in codec.encode(job)])))
    assert labels(jobs[0].content) == labels(jobs[1].content) == ["fsk2", "lfm", "pulse"]
    np.testing.assert_allclose(
        *(np.frombuffer(job.pictures.strip["levels"], np.uint8).astype(int) for job in jobs), atol=1
    )


def test_a_damaged_plan_is_rebuilt(gpu):
    plan = gpu.open("classifier").plan
    plan.write_bytes(plan.read_bytes()[:1000])
    assert np.isfinite(gpu.open("classifier").run(window_inputs(2))).all()
    assert plan.stat().st_size > 1000


def test_accuracy_holds_in_half_precision():
    for task, examples, snr_db, figure, tolerance in (
        ("pulses", 600, -6, "accuracy", 0.01),
        ("scenes", 50, -15, "f1", 0.02),
    ):
        on_gpu, on_cpu = (Evaluation(device).run(task, examples, snr_db).figures[figure] for device in ("cuda", "cpu"))
        assert on_gpu.value == pytest.approx(on_cpu.value, abs=tolerance)
    assert emitscope.analyze(noise(2**19), RATE, device="cuda") == []


def test_the_commands():
    assert "ready" in cli("build-engines").stdout
    assert "ok    cuda" in cli("doctor").stdout


def test_bench():
    assert "tensorrt" in json.loads(cli("bench", "--device", "cuda", "--seconds", "1", "--json").stdout)["device"]
