import os
import shutil
import subprocess
import sys
from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import onnx
import pytest
import torch

import emitscope
from emitscope.dsp.features import CUT_OUT_CONTEXT, window_features
from emitscope.dsp.image import tile_image
from emitscope_engines.cpu.detector import WinogradDetector
from emitscope_engines.cpu.onnx_runtime import OnnxRuntimeEngine
from emitscope_engines.device import CPU
from emitscope_engines.engine import NETWORKS, SHIPPED_MODEL, Card, EngineError, network_path
from emitscope_engines.export import export, restore
from emitscope_engines.replacing import WriteError
from emitscope_engines.tensorrt.build import build_plan, half_precision, read_network, with_batches
from emitscope_engines.tensorrt.plans import cached_plan, plan_path
from emitscope_tools.training.trainer import RECIPES, Trainer
from support.commands import cli
from support.signals import RATE, noise, sweep_and_train

without_gpu = pytest.mark.skipif(bool(find_spec("cupy") or find_spec("pycuda")), reason="a GPU library is installed")


def example_inputs(network):
    samples = sweep_and_train(2**16) + 100 * sweep_and_train(2**16)[::-1] * (np.arange(2**16) < 9000)
    if network == "detector":
        return {"planes": tile_image(samples.astype(np.complex64)).planes[None]}
    return window_features(samples[: 5 * 512].reshape(5, 512).astype(np.complex64), np.tile(CUT_OUT_CONTEXT, (5, 1)))


@pytest.mark.parametrize("network", NETWORKS)
def test_the_cpu_agrees_with_pytorch(network):
    engine, inputs = CPU.open(network), example_inputs(network)
    module = RECIPES[network].network(len(engine.card.labels)).eval()
    restore(module, network_path(None, network))
    expected = module(**{name: torch.from_numpy(value) for name, value in inputs.items()}).detach().numpy()
    np.testing.assert_allclose(engine.run(inputs), expected, atol=0.03, rtol=0.01)
    assert engine.card == RECIPES[network].card


@pytest.mark.parametrize("columns", [32, 96, 512])
def test_winograds_convolution_agrees_with_onnx_runtime(columns):
    samples = sweep_and_train(512 * columns)
    inputs = {"planes": tile_image(samples + 300 * samples[::-1] * (np.arange(len(samples)) < 9000)).planes[None]}
    engine = CPU.open("detector")
    assert isinstance(engine, WinogradDetector)
    expected = OnnxRuntimeEngine(network_path(None, "detector")).run(inputs)
    np.testing.assert_allclose(engine.run(inputs), expected, atol=2e-3)


def test_a_detector_of_another_form_is_left_to_onnx_runtime(tmp_path):
    model, inputs = onnx.load(network_path(None, "detector")), example_inputs("detector")
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.float32([2]), "more"))
    model.graph.node.append(onnx.helper.make_node("Add", [model.graph.output[0].name, "more"], ["raised"]))
    model.graph.output[0].name = "raised"
    onnx.save(model, tmp_path / "detector.onnx")
    np.testing.assert_allclose(
        CPU.open("detector", tmp_path).run(inputs), CPU.open("detector").run(inputs) + 2, atol=2e-3
    )


@pytest.mark.parametrize("kept", [0, 1, 1000, 1_000_000])
def test_a_detector_that_is_cut_short_is_refused(kept, tmp_path):
    (tmp_path / "detector.onnx").write_bytes(network_path(None, "detector").read_bytes()[:kept])
    with pytest.raises(EngineError, match="is not a usable ONNX network"):
        CPU.open("detector", tmp_path)


@pytest.mark.parametrize("network", NETWORKS)
def test_the_half_precision_graph_agrees(network, tmp_path):
    (tmp_path / "half.onnx").write_bytes(half_precision(read_network(network_path(None, network))[0]))
    assert onnx.TensorProto.FLOAT16 in {
        weight.data_type for weight in onnx.load(tmp_path / "half.onnx").graph.initializer
    }
    inputs = example_inputs(network)
    np.testing.assert_allclose(
        OnnxRuntimeEngine(tmp_path / "half.onnx").run(inputs), CPU.open(network).run(inputs), atol=0.05, rtol=0.02
    )


def test_the_detector_gives_a_batch_what_it_gives_each_tile(tmp_path):
    model, card = read_network(network_path(None, "detector"))
    assert with_batches(model, card).shapes["planes"][-1][0] > 1
    onnx.save(model, tmp_path / "batched.onnx")
    tiles = np.stack([tile_image(part).planes for part in sweep_and_train(3 * 2**15).reshape(3, -1)])
    expected = np.concatenate([CPU.open("detector").run({"planes": tile[None]}) for tile in tiles])
    np.testing.assert_allclose(OnnxRuntimeEngine(tmp_path / "batched.onnx").run({"planes": tiles}), expected, atol=1e-3)


@pytest.mark.skipif(not find_spec("tensorrt_rtx") or bool(find_spec("tensorrt")), reason="needs TensorRT-RTX alone")
@pytest.mark.parametrize("network", NETWORKS)
def test_tensorrt_builds_the_shipped_network(network, capfd):
    path = network_path(None, network)
    assert len(build_plan(path, for_this_gpu=False)) > 0.4 * path.stat().st_size
    assert capfd.readouterr().out == ""


def test_a_failed_export_leaves_the_earlier_pair(tmp_path, monkeypatch):
    def disk_full(path, **arrays):
        raise OSError(28, "No space left on device")

    earlier = {tmp_path / name: b"earlier" for name in ("tiny.onnx", "tiny.npz")}
    for path, content in earlier.items():
        path.write_bytes(content)
    monkeypatch.setattr(np, "savez", disk_full)
    with pytest.raises(WriteError, match="No space"):
        export(torch.nn.Linear(2, 2), Card([], {}, {"input": [[1, 2], [2, 2], [4, 2]]}), tmp_path / "tiny.onnx")
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == earlier


def test_plans_are_kept_apart_by_weights_gpu_and_library():
    detector, classifier = (network_path(None, network) for network in NETWORKS)
    keys = [(detector, "A", "1"), (classifier, "A", "1"), (detector, "B", "1"), (detector, "A", "2")]
    assert len({plan_path(*key).name.partition("-")[2] for key in keys}) == 4


def test_a_plan_is_built_once_and_again_if_damaged_or_refused(tmp_path):
    path, plans = tmp_path / "plans" / "x.plan", iter([b"first", b"second", b"third", b"fourth"])

    def load(refused=None):
        return cached_plan(path, lambda: next(plans), lambda plan: None if plan == refused else plan)

    assert load() == load() == b"first"
    path.write_bytes(path.read_bytes()[:-1] + b"!")
    assert load() == load() == b"second"
    assert load(refused=b"second") == load() == b"third"
    path.write_bytes(b"")
    assert load() == b"fourth"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"settings": {"lags": 8}}, "preprocessing"),
        ({"labels": ["a"]}, "different labels"),
        ({"version": 99}, "upgrade"),
    ],
)
def test_a_mismatched_model_is_refused(tmp_path, change, cause):
    shutil.copytree(SHIPPED_MODEL, tmp_path, dirs_exist_ok=True)
    model, card = read_network(tmp_path / "detector.onnx")
    onnx.helper.set_model_props(model, replace(card, **change).to_metadata())
    onnx.save(model, tmp_path / "detector.onnx")
    with pytest.raises(EngineError, match=cause):
        emitscope.analyze(noise(100), RATE, model=tmp_path)


def test_a_missing_or_damaged_model_is_named(tmp_path):
    with pytest.raises(EngineError, match="does not exist"):
        CPU.open("detector", tmp_path)
    (tmp_path / "detector.onnx").write_bytes(b"junk")
    with pytest.raises(EngineError, match="not a usable ONNX"):
        CPU.open("detector", tmp_path)


@without_gpu
@pytest.mark.parametrize("command", [["scan", "x", "--device", "cuda"], ["run", "--device", "cuda"], ["build-engines"]])
def test_cuda_fails_with_a_remedy(command):
    assert "pip install" in cli(*command, status=1).stderr


def test_doctor_passes():
    assert "ok    cpu" in cli("doctor").stdout


def test_a_resumed_run_equals_an_unbroken_one(tmp_path):
    whole = list(Trainer("classifier", tmp_path / "whole", "cpu").run(4))
    first = list(Trainer("classifier", tmp_path / "parts", "cpu").run(2))
    assert first + list(Trainer("classifier", tmp_path / "parts", "cpu").run(4)) == pytest.approx(whole, rel=1e-4)


def test_train_writes_a_model_that_analyze_can_use(tmp_path):
    result = cli("train", "--out", tmp_path, "--steps", "2", "--start", "shipped", "--device", "cpu")
    assert "detector step 2/2" in result.stderr
    assert "lfm" in [found.label for found in emitscope.analyze(sweep_and_train(2**18), RATE, model=tmp_path)]


def test_onnx_runtime_is_told_not_to_report_home():
    script = "import os, emitscope_engines.cpu.onnx_runtime; print(os.environ['ORT_DISABLE_TELEMETRY'])"
    clean = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    assert subprocess.check_output([sys.executable, "-c", script], env=clean, text=True) == "1\n"
