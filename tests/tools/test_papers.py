import json
import pickle
import shutil
from argparse import ArgumentParser
from importlib.util import find_spec

import numpy as np
import pytest
import torch

import emitscope
from emitscope.analysis.identify import paper_classifier
from emitscope.analysis.model import Model
from emitscope.analysis.networks import Networks
from emitscope.dsp.image import ROWS, tile_image
from emitscope_engines.cpu.onnx_runtime import OnnxRuntimeEngine
from emitscope_engines.device import CPU
from emitscope_engines.engine import EngineError, network_path
from emitscope_engines.export import restore
from emitscope_engines.networks.acfict import BiLstm
from emitscope_engines.tensorrt.build import build_plan, half_precision, read_network
from emitscope_tools.cli import main
from emitscope_tools.cli.options import add_engine_options, model_arguments
from emitscope_tools.evaluation.generators.pulses import PULSE_LABELS, task_pulse
from emitscope_tools.evaluation.tasks import Evaluation
from emitscope_tools.papers import pulse_task, scene_task
from emitscope_tools.papers.classifiers import REPEATS
from emitscope_tools.papers.front_ends import FrontEnd
from emitscope_tools.papers.images import psnr_db
from emitscope_tools.papers.resolution import gains_db
from emitscope_tools.simulator.draws import Draw
from support.commands import printed
from support.floors import floor
from support.signals import RATE, noise, sweep_and_train

SHIPPED = network_path(None, "acfict")
FRONT_ENDS = ["cwd", "wigner-ville", "spectrogram", "bands-2", "bands-32", "bands-256", "fold-4"]


def papers(capsys, *arguments):
    return list(map(json.loads, printed(capsys, "papers", *arguments, "--json")))


def chirp(length, sweep=0.08):
    n = np.arange(length)
    return np.exp(2j * np.pi * (0.2 * n + sweep / 2 * n**2 / length))


@pytest.mark.parametrize(
    ("name", "kernels", "features"),
    [
        ("cnn1", [(6, 1, 5, 5), (16, 6, 2, 2)], 16 * 16 * 16),
        ("cnn2", [(30, 1, 7, 7), (60, 30, 3, 3)], 60 * 16 * 16),
        ("cnn3", [(32, 1, 3, 3), (64, 32, 3, 3), (64, 64, 3, 3), (64, 64, 3, 3)], 64 * 4 * 4),
        ("acfict", [(32, 1, 3, 3), (64, 32, 3, 3), (64, 64, 3, 3), (64, 64, 3, 3)] * 2, 2 * 64 * 4 * 4 + 128),
    ],
)
def test_the_networks_have_the_papers_layers(name, kernels, features):
    network = pulse_task.recipe(name).network(6)
    assert [layer.weight.shape for layer in network.modules() if isinstance(layer, torch.nn.Conv2d)] == kernels
    assert network.head.in_features == features


@pytest.mark.parametrize("name", REPEATS)
def test_every_network_reads_every_image_it_is_given(name):
    recipe = pulse_task.recipe(name)
    images = torch.from_numpy(recipe.batch(Draw(0))[0]["images"][:2]).requires_grad_()
    assert list(images.shape[1:]) == recipe.card.shapes["images"][0][1:]
    recipe.network(6)(images)[0, 0].backward()
    assert images.grad[0].abs().sum(dim=(1, 2)).min() > 0


def test_the_forget_gates_start_with_a_bias_of_one():
    lstm = BiLstm().lstm
    for biases in (lstm.bias_ih_l0 + lstm.bias_hh_l0, lstm.bias_ih_l0_reverse + lstm.bias_hh_l0_reverse):
        assert [bool((gate == 1).all()) for gate in biases.chunk(4)] == [False, True, False, False]


def test_the_runtimes_and_half_precision_agree_on_the_shipped_hybrid(tmp_path):
    recipe, engine = pulse_task.recipe("acfict"), CPU.open("acfict")
    inputs, network = recipe.batch(Draw(0))[0], recipe.network(6).eval()
    restore(network, SHIPPED)
    (tmp_path / "half.onnx").write_bytes(half_precision(read_network(SHIPPED)[0]))
    logits = engine.run(inputs)
    np.testing.assert_allclose(logits, network(torch.from_numpy(inputs["images"])).detach(), atol=0.03)
    np.testing.assert_allclose(OnnxRuntimeEngine(tmp_path / "half.onnx").run(inputs), logits, atol=0.05)
    assert engine.card == recipe.card
    assert sum(path.stat().st_size for path in SHIPPED.parent.glob("acfict.*")) <= 3e6


@pytest.mark.skipif(not find_spec("tensorrt_rtx") or bool(find_spec("tensorrt")), reason="needs TensorRT-RTX alone")
def test_tensorrt_builds_the_shipped_hybrid():
    assert len(build_plan(SHIPPED, for_this_gpu=False)) > 0.4 * SHIPPED.stat().st_size


@pytest.mark.parametrize(("snr_db", "published"), [(-9, 0.70), (-6, 0.88)])
def test_the_shipped_hybrid_reaches_the_papers_accuracy(snr_db, published):
    result = Evaluation("cpu", Model(classifier="acfict")).run("pulses", 300, snr_db)
    assert result.figures["accuracy"].value >= published


def test_the_hybrid_takes_pulses_of_any_length_scale_and_kind():
    pulses = [chirp(400), 1e-30 * chirp(400), 1e30 * chirp(300), chirp(400).real, chirp(20_000, 0.002), chirp(9000, 0)]
    pulses += [chirp(60, 0), chirp(100, 0.3)]
    answers = emitscope.classify(pulses, RATE, classifier="acfict")
    assert [answer.label for answer in answers] == ["lfm"] * 5 + ["cw", "cw", "lfm"]
    for answer in emitscope.classify([np.zeros(300), np.ones(1), noise(5000)], RATE, classifier="acfict"):
        assert answer.label in PULSE_LABELS
        assert 1 / 6 <= answer.confidence <= 1


def test_the_hybrid_knows_only_the_papers_labels():
    pulse = task_pulse(Draw(0), "fsk4", 10)
    assert emitscope.classify([pulse], RATE, ["cw", "fsk2"], classifier="acfict")[0].label in ("cw", "fsk2")
    with pytest.raises(ValueError, match="cw, lfm, fm_sin, bpsk, fsk2, fsk4; got"):
        emitscope.classify([pulse], RATE, ["ofdm"], classifier="acfict")


def test_the_hybrid_rules_no_label_out_and_votes_only_on_whole_emissions():
    named = np.log([[0.99, 0.01]] * 2)
    whole, sliver = np.exp(paper_classifier.votes(named, ["b", "c"], ["a", "b", "c", "d"], [[0], [0, 1]]))
    assert whole[1] > whole[2] > whole[0] == whole[3] > 0.1
    assert sliver == pytest.approx([0.25] * 4)


def test_the_hybrid_names_short_pulses_that_analyze_finds():
    draw, named = Draw(0), []
    for seed, label in enumerate(PULSE_LABELS * 4):
        samples, pulse = noise(2**14, seed), task_pulse(draw, label, 10)
        samples[8000 : 8000 + len(pulse)] = pulse
        named.append(label in [found.label for found in emitscope.analyze(samples, RATE, classifier="acfict")])
    assert np.mean(named) >= 0.6


def test_scan_with_the_hybrid_keeps_the_detectors_other_labels(tmp_path, capsys):
    sweep_and_train(2**18).astype(np.complex64).tofile(tmp_path / "two.cf32")
    assert main(["scan", str(tmp_path / "two.cf32"), "--rate", "1M", "--json", "--classifier", "acfict"]) == 0
    assert sorted(json.loads(line)["label"] for line in capsys.readouterr().out.splitlines()) == ["lfm", "pulse"]


def test_the_options_give_one_model_in_either_order(tmp_path):
    add_engine_options(parser := ArgumentParser())
    folder, classifier, wanted = ["--model", str(tmp_path)], ["--classifier", "cnn1"], Model.of(tmp_path, "cnn1")
    for arguments in (folder + classifier, classifier + folder):
        options = parser.parse_args(arguments)
        assert pickle.loads(pickle.dumps(options.model)) == wanted
        assert parser.parse_args(model_arguments(options)).model == wanted
    assert Model.of(parser.parse_args(model_arguments(parser.parse_args([]))).model) == Model()


def test_a_wrong_classifier_is_refused_with_the_cause(tmp_path):
    with pytest.raises(ValueError, match="default, acfict"):
        emitscope.analyze(noise(100), RATE, classifier="acfit")
    with pytest.raises(ValueError, match="emitscope papers classifiers"):
        emitscope.analyze(noise(100), RATE, classifier="cnn2")
    with pytest.raises(EngineError, match="does not exist"):
        emitscope.analyze(noise(100), RATE, model=tmp_path / "mistyped", classifier="acfict")
    shutil.copy(network_path(None, "classifier"), tmp_path / "cnn3.onnx")
    with pytest.raises(EngineError, match="preprocessing"):
        emitscope.analyze(noise(100), RATE, model=tmp_path, classifier="cnn3")


@pytest.mark.parametrize("resolution", [1, 7, 25, 100, 130])
def test_cyclic_means_at_any_resolution_match_the_defining_sum(resolution):
    samples = noise(200).reshape(2, 100)
    turns = np.exp(-2j * np.pi * np.outer(np.arange(100), np.arange(resolution)) / resolution) / 100
    np.testing.assert_allclose(emitscope.cyclic_mean(samples, resolution=resolution), samples @ turns, atol=1e-6)
    one_sided = emitscope.cyclic_mean(samples.real, one_sided=True, resolution=resolution)
    np.testing.assert_allclose(one_sided, (samples.real @ turns)[:, : resolution // 2 + 1], atol=1e-6)


def test_spread_frequencies_gain_only_where_the_period_divides_their_number():
    locked, *others = (gains_db(np.resize(chirp(period).real, 2**16), 1024) for period in range(1024, 1100, 5))
    assert locked["spread"] == pytest.approx(10 * np.log10(64), abs=0.1)
    assert np.median([gains["spread"] for gains in others]) < 1  # any one may have a line there by chance
    assert min(gains["adjacent"] for gains in others) > 6


def test_psnr_is_the_papers_for_pixels_from_0_to_255():
    images = np.random.default_rng(0).random((2, 64, 64))
    squared_error = np.mean((255 * images[0] - 255 * images[1]) ** 2)
    assert psnr_db(*images) == pytest.approx(10 * np.log10(255**2 / squared_error))


@pytest.mark.parametrize("name", FRONT_ENDS)
@pytest.mark.parametrize("real", [False, True])
def test_every_front_end_shares_the_default_grid_and_floor(name, real):
    samples = noise(2**16) + 0.2 * np.exp(2j * np.pi * 0.125 * np.arange(2**16))
    image = tile_image(samples.real.astype(np.float32) if real else samples.astype(np.complex64))
    planes = FrontEnd(name).planes(image)
    over_floor = np.sinh(2 * planes[0]) + 1
    assert (planes.shape, planes.dtype, planes[1].any()) == (image.planes.shape, np.float32, False)
    assert over_floor.mean(axis=1).argmax() == image.means.grid.row(0.125)
    assert over_floor[ROWS * 3 // 4 :].mean() == pytest.approx(1, abs=0.1)


def test_a_training_crops_targets_lie_on_its_emitters():
    inputs, targets = scene_task.recipe("spectrogram", 8, 0).batch(Draw(0))
    levels = np.sinh(2 * inputs["planes"][:, 0]).reshape(len(targets), 64, -1).mean(axis=2)
    marked = targets[:, 0].any(axis=(1, 3))
    assert (marked.argmax(axis=1) > 0).all()
    assert all(own[rows].max() > np.quantile(own, 0.8) for own, rows in zip(levels, marked, strict=True))


def test_autocorrelation_images_are_steadier_than_plain_cwd(capsys):
    plain, *repeated = papers(capsys, "images", "--count", 12, "--snr", -3)
    assert [row["method"] for row in repeated] == ["acfict-1", "acfict-2", "acfict-3"]
    assert all(row[name] > plain[name] + 3 for row in repeated for name in ("restoration_db", "stability_db"))


def test_the_resolution_is_adjustable(capsys):
    gains = {row["method"]: row["gain_db"] for row in papers(capsys, "resolution", "--count", 3, "--k", 500, 65536)}
    assert gains["adjacent-500"] > gains["adjacent-65536"] > 2.5
    assert gains.keys() >= {"spread-500", "spread-65536"}


@pytest.mark.parametrize("arguments", [["resolution", "--k", "999999"], ["front-ends", "--front-end", "bands-3"]])
def test_a_setting_out_of_range_is_refused(arguments, caplog):
    assert main(["papers", *arguments]) == 1
    assert arguments[1][2:].replace("-", " ") in caplog.text


def test_a_trained_classifier_is_scored_beside_the_default_and_can_be_selected(tmp_path, capsys):
    options = "--steps", 40, "--count", 60, "--snr", 9, "--out", tmp_path, "--workers", 0, "--device", "cpu"
    default, trained = papers(capsys, "classifiers", "--network", "default", "cnn1", *options)
    assert (default["method"], trained["method"], trained["steps"]) == ("default", "cnn1", 40)
    assert default["accuracy"] >= floor(0.99, 60)
    assert trained["accuracy"] > 0.4
    found = emitscope.analyze(sweep_and_train(2**18), RATE, model=tmp_path, classifier="cnn1")
    assert "lfm" in [detection.label for detection in found]


def test_a_detector_trained_on_a_front_end_is_scored_and_never_served(tmp_path, capsys):
    options = "--steps", 2, "--count", 2, "--snr", -9, "--out", tmp_path, "--workers", 0, "--device", "cpu"
    default, likeness, trained = papers(capsys, "front-ends", "--front-end", "default", "cwd", *options)
    assert default["f1"] > trained["f1"]
    assert 0.98 < likeness["likeness"] < 1
    shutil.copy(network_path(None, "classifier"), tmp_path / "cwd")
    with pytest.raises(EngineError, match="preprocessing"):
        Networks(CPU, tmp_path / "cwd")
