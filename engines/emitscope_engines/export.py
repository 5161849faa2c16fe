"""PyTorch to a model folder, and back."""

import logging
import warnings
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import nn

from emitscope_engines.engine import Card, EngineError
from emitscope_engines.replacing import replacing

OPSET = 18


def export(network: nn.Module, card: Card, path: Path) -> None:
    """Write the ONNX file and, beside it, the unfused parameters that further training starts from."""
    network = network.cpu().eval()
    examples = {name: torch.zeros(usual) for name, (_, usual, _) in card.shapes.items()}
    dynamic = {
        name: {axis: torch.export.Dim.DYNAMIC for axis, size in enumerate(smallest) if size != largest[axis]}
        for name, (smallest, _, largest) in card.shapes.items()
    }
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            network, kwargs=examples, dynamic_shapes=dynamic, opset_version=OPSET, dynamo=True, verbose=False
        )
    assert program is not None
    model = program.model_proto
    graph = model.graph
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer):
        part.ClearField("metadata_props")  # stack traces, with the trainer's own paths
    onnx.helper.set_model_props(model, card.to_metadata())
    parameters = {name: value.numpy() for name, value in network.state_dict().items()}
    halved = {name: value.astype(np.float16) if value.ndim > 1 else value for name, value in parameters.items()}
    with replacing(path) as graph_draft, replacing(path.with_suffix(".npz")) as parameters_draft:
        onnx.save(model, graph_draft)
        np.savez(parameters_draft, allow_pickle=False, **halved)


def restore(network: nn.Module, path: Path) -> None:
    """Load the parameters that `export` wrote beside ``path``."""
    with np.load(path.with_suffix(".npz"), allow_pickle=False) as parameters:
        try:
            network.load_state_dict({name: torch.from_numpy(value) for name, value in parameters.items()})
        except RuntimeError as error:
            raise EngineError(f"{path.with_suffix('.npz')} belongs to a different network: {error}") from error
