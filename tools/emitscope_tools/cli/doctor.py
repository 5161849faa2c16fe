import platform
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from importlib.metadata import version
from importlib.util import find_spec

import zmq

import emitscope
from emitscope.analysis.model import ModelChoice
from emitscope.protocol.sockets import close_socket, open_socket
from emitscope_engines.device import cuda_device
from emitscope_engines.engine import EngineError
from emitscope_tools.cli.options import add_model_option
from emitscope_tools.simulator import waveforms
from emitscope_tools.simulator.emitter import Emitter, burst
from emitscope_tools.simulator.scene import Scene

GPU_STEPS = """For a GPU, in a checkout:
  pip install '.[gpu]' tensorrt       # data-centre cards
  pip install '.[gpu]' tensorrt-rtx   # RTX cards
  pip install '.[pycuda]'             # Jetson, with JetPack's own TensorRT"""


def add_arguments(parser: ArgumentParser) -> None:
    add_model_option(parser)


def main(options: Namespace) -> int:
    """Only something broken fails: a GPU and training are optional."""
    libraries = ", ".join(f"{name} {version(name)}" for name in ("numpy", "scipy", "numba", "onnxruntime", "pyzmq"))
    print(f"emitscope {version('emitscope')} on Python {platform.python_version()}; {libraries}")
    healthy = _check("sockets", _loopback) & _check("cpu", lambda: _finds_a_sweep("cpu", options.model))
    training = "installed" if find_spec("torch") and find_spec("onnxscript") else "not installed (the `train` extra)"
    print(f"--    train: {training}")
    try:
        gpu = cuda_device().description
    except EngineError as error:
        print(f"--    cuda: not available: {error}\n{GPU_STEPS}")
    else:
        healthy &= _check("cuda", lambda: f"{_finds_a_sweep('cuda', options.model)} on {gpu}")
    return 0 if healthy else 1


def _check(name: str, probe: Callable[[], str]) -> bool:
    try:
        print(f"ok    {name}: {probe()}")
    except Exception as error:  # whatever is broken is the finding
        print(f"FAIL  {name}: {error}")
        return False
    return True


def _loopback() -> str:
    close_socket(open_socket(zmq.PULL, "tcp://127.0.0.1:*", {}, bind=True))
    return f"ZeroMQ {zmq.zmq_version()} can listen on loopback"


def _finds_a_sweep(device: str, model: ModelChoice) -> str:
    sweep = Emitter(waveforms.sweep("lfm", 0.1, 20_000), 0.2, -5, burst(0, 2**17))
    labels = [
        found.label for found in emitscope.analyze(Scene([sweep], 2**17, 0).render(), 1e6, device=device, model=model)
    ]
    if labels != ["lfm"]:
        raise EngineError(f"a planted sweep came out as {labels}, not ['lfm']")
    return "found and named a planted sweep"
