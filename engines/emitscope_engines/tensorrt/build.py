"""ONNX to a TensorRT plan."""

from dataclasses import replace
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError
from onnxruntime.transformers.float16 import convert_float_to_float16

from emitscope_engines.engine import MOST_TILES, Card, EngineError
from emitscope_engines.tensorrt.library import load_tensorrt, logger


def read_network(path: Path) -> tuple[onnx.ModelProto, Card]:
    try:
        model = onnx.load(path, load_external_data=False)
    except DecodeError as error:
        raise EngineError(f"{path} is not a usable ONNX network: {error}") from error
    return model, Card.from_metadata({entry.key: entry.value for entry in model.metadata_props}, path)


def with_batches(model: onnx.ModelProto, card: Card) -> Card:
    """Lets a network that was exported for one input, as detectors are, take up to `MOST_TILES`. Changes ``model``."""
    if any(largest[0] > 1 for _, _, largest in card.shapes.values()):
        return card
    graph = model.graph
    constants = {constant.name: constant for constant in graph.initializer}
    for node in graph.node:
        if node.op_type == "Reshape":  # a 0 keeps the input's own size
            shape = [0, *onnx.numpy_helper.to_array(constants[node.input[1]]).tolist()[1:]]
            node.input[1] = f"{node.output[0]}_batched_shape"
            graph.initializer.append(
                onnx.helper.make_tensor(node.input[1], onnx.TensorProto.INT64, [len(shape)], shape)
            )
            node.ClearField("attribute")
    used = {name for node in graph.node for name in node.input}
    for name in constants.keys() - used:
        graph.initializer.remove(constants[name])
    for tensor in *graph.input, *graph.output:
        tensor.type.tensor_type.shape.dim[0].dim_param = "batch"
    graph.ClearField("value_info")
    shapes = {
        name: [smallest, [MOST_TILES, *usual[1:]], [MOST_TILES, *largest[1:]]]
        for name, (smallest, usual, largest) in card.shapes.items()
    }
    return replace(card, shapes=shapes)


def half_precision(model: onnx.ModelProto) -> bytes:
    """A strongly typed network takes its precision from the graph. Inputs and outputs stay float32."""
    return convert_float_to_float16(model, keep_io_types=True, op_block_list=[]).SerializeToString()


def build_plan(path: Path, *, for_this_gpu: bool = True) -> bytes:
    """Build a plan for the current GPU or, with TensorRT-RTX, one for any RTX card, which needs no GPU to build."""
    trt = load_tensorrt()
    model, card = read_network(path)
    card = with_batches(model, card)
    builder = trt.Builder(logger())
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, logger())
    if not parser.parse(half_precision(model)):
        errors = "; ".join(str(parser.get_error(index)) for index in range(parser.num_errors))
        raise EngineError(f"{trt.__name__} cannot parse {path}: {errors}")
    profile = builder.create_optimization_profile()
    for name, shapes in card.shapes.items():
        profile.set_shape(name, *shapes)
    config = builder.create_builder_config()
    config.add_optimization_profile(profile)
    if for_this_gpu and trt.__name__ == "tensorrt_rtx":
        config.num_compute_capabilities = 1
        config.set_compute_capability(trt.ComputeCapability.CURRENT, 0)
    plan = builder.build_serialized_network(network, config)
    if plan is None:
        raise EngineError(f"{trt.__name__} {trt.__version__} could not build {path}; check that it supports this GPU")
    return bytes(plan)
