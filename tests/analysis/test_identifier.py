from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from emitscope.analysis.identify.identifier import MAX_SEQUENCES, Identifier
from emitscope.dsp import signature as signature_module
from emitscope.dsp.signature import MOST_SAMPLES, SHAPES, signature
from emitscope_engines.cpu.onnx_runtime import OnnxRuntimeEngine
from emitscope_engines.device import CPU
from emitscope_engines.engine import IDENTIFIER, EngineError, network_path
from emitscope_engines.export import restore
from emitscope_engines.tensorrt.build import half_precision, read_network
from emitscope_tools.evaluation import EVALUATION_STREAM
from emitscope_tools.evaluation.generators.unseen import UNSEEN
from emitscope_tools.simulator import digital
from emitscope_tools.simulator.channel import gaussian
from emitscope_tools.simulator.draws import Draw
from emitscope_tools.simulator.single_signals.clean import CleanSignal
from emitscope_tools.simulator.single_signals.cut_out import cut_out
from emitscope_tools.training import embedding, optimiser
from emitscope_tools.training.identifier_task import IDENTIFIER_LABELS, example
from emitscope_tools.training.trainer import RECIPES


@pytest.fixture(scope="module")
def identifier():
    return Identifier(CPU, None)


def named(identifier, cut_outs):
    found = identifier.log_probabilities([each.sequence for each in cut_outs], [each.fill for each in cut_outs])
    return np.array(identifier.labels)[found.argmax(axis=1)], np.exp(found.max(axis=1))


def test_held_out_examples_are_named_with_honest_confidence(identifier):
    truths = np.repeat(IDENTIFIER_LABELS, 30)
    examples = [example(Draw(EVALUATION_STREAM, index), label) for index, label in enumerate(truths)]
    answers, confidences = named(identifier, examples)
    assert (answers == truths).mean() > 0.9
    assert min((answers[truths == label] == label).mean() for label in IDENTIFIER_LABELS) > 0.7
    assert confidences.mean() == pytest.approx((answers == truths).mean(), abs=0.03)


@pytest.mark.parametrize("family", UNSEEN)
def test_codes_never_trained_on_are_unknown(identifier, family):
    cut_outs = []
    for seed in range(40):
        draw = Draw(EVALUATION_STREAM, seed)
        emitter = UNSEEN[family](draw, 0, 30_000)
        stretch = min(np.ptp(emitter.band()) / 0.3, 1)
        samples = replace(emitter, bursts=emitter.bursts * stretch, stretch=stretch).render(0, 30_000)[1]
        cut_outs.append(cut_out(draw, CleanSignal(samples, whole=True), 10))
    assert (named(identifier, cut_outs)[0] == "unknown").mean() >= 0.85


def test_a_cyclic_prefix_tells_ofdm_from_noise(identifier):
    draw = Draw(0)
    cell = digital.ofdm(30_000, 2048, 1, digital.full_grid(draw, 16, 900), 0.07) + 0.1 * gaussian(draw, 30_000)
    same_shape = np.sqrt(np.convolve(np.abs(np.fft.fft(cell)) ** 2, np.ones(101), "same"))
    sequences = [cell, np.fft.ifft(same_shape * gaussian(draw, 30_000))]
    found = identifier.log_probabilities(sequences, [0.44, 0.44])
    assert [identifier.labels[best] for best in found.argmax(axis=1)] == ["ofdm", "noise"]


def test_neither_scale_nor_company_changes_an_answer(identifier):
    sequence, fill, _ = example(Draw(3), "qpsk")
    alone = np.exp(identifier.log_probabilities([sequence], [fill]))
    scaled = [sequence * np.float32(scale) for scale in np.geomspace(1e-20, 1e20, MAX_SEQUENCES + 3)]
    together = np.exp(identifier.log_probabilities(scaled, [fill] * len(scaled)))
    np.testing.assert_allclose(together, np.tile(alone, (len(scaled), 1)), atol=1e-3)
    assert identifier.log_probabilities([], []).shape == (0, len(IDENTIFIER_LABELS))


@given(
    st.one_of(st.integers(0, 300), st.integers(300, MOST_SAMPLES + 100)),
    st.floats(0, 1.2),
    st.sampled_from(["noise", "zeros", "constant", "impulse", "damaged"]),
)
def test_any_sequence_has_a_bounded_signature(length, fill, kind):
    sequence = gaussian(Draw(length), length)
    if kind == "damaged":
        sequence[::5], sequence[1::7] = np.nan, np.inf
    elif kind != "noise":
        sequence[kind == "impulse" :] = kind == "constant"
    views = signature(sequence, fill)
    assert {name: view.shape for name, view in views.items()} == SHAPES
    assert all(view.dtype == np.float32 and np.abs(view).max() < 1000 for view in views.values())


def test_a_model_without_an_identifier_uses_the_shipped_one(tmp_path):
    assert Identifier(CPU, tmp_path).labels == IDENTIFIER_LABELS
    (tmp_path / "identifier.onnx").write_bytes(b"damaged")
    with pytest.raises(EngineError, match="not a usable"):
        Identifier(CPU, tmp_path)


def test_weights_for_other_views_are_refused(monkeypatch):
    monkeypatch.setattr(signature_module, "SETTINGS", {"signature": 0})
    with pytest.raises(EngineError, match="train it again"):
        Identifier(CPU, None)


def test_the_shipped_network_is_the_recipes_in_either_precision(tmp_path):
    recipe, path = RECIPES[IDENTIFIER], network_path(None, IDENTIFIER)
    signatures = [signature(*example(Draw(5), label)[:2]) for label in IDENTIFIER_LABELS]
    inputs = {name: np.stack([views[name] for views in signatures]) for name in SHAPES}
    network = recipe.network(len(IDENTIFIER_LABELS)).eval()
    restore(network, path)
    expected = network(**{name: torch.from_numpy(value) for name, value in inputs.items()}).detach().numpy()
    (tmp_path / "half.onnx").write_bytes(half_precision(read_network(path)[0]))
    assert CPU.open(IDENTIFIER).card == recipe.card
    for engine in (CPU.open(IDENTIFIER), OnnxRuntimeEngine(tmp_path / "half.onnx")):
        np.testing.assert_allclose(engine.run(inputs), expected, atol=0.06, rtol=0.02)


def test_a_fitted_embedding_puts_one_transmitters_emissions_together():
    network = RECIPES[IDENTIFIER].network(len(IDENTIFIER_LABELS)).eval()
    restore(network, network_path(None, IDENTIFIER))
    shipped = network.embedding.projection.clone()
    embedding.fit_embedding(network, Draw(0), steps=1)
    assert not torch.allclose(network.embedding.projection, shipped)
    outputs = torch.stack([network(**embedding.transmitter(Draw(1, seed))).detach() for seed in range(8)])
    directions = outputs[..., len(IDENTIFIER_LABELS) : -1]
    assert ((directions[:, 0] @ directions[:, 1:].mean(1).T).argmax(1) == torch.arange(8)).sum() >= 6


def test_muon_steps_alike_in_single_and_half_precision(monkeypatch):
    steps = []
    for halved in (False, True):
        monkeypatch.setattr(optimiser, "has_bfloat16", lambda device, halved=halved: halved)
        torch.manual_seed(0)
        network = torch.nn.Sequential(torch.nn.Conv2d(8, 24, 1))
        network.head = torch.nn.Conv2d(24, 24, 1)
        before, stepper = network[0].weight.detach().clone(), optimiser.Optimiser(network)
        for step in range(3):
            network(torch.randn(64, 8, 1, 1)).square().mean().backward()
            stepper.step(200 + step, 1000)
        steps.append(network[0].weight.detach() - before)
    assert (steps[0] - steps[1]).norm() < 0.05 * steps[1].norm()
