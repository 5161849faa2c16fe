"""Finds the installed TensorRT."""

import logging
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any

from emitscope_engines.engine import EngineError

LIBRARIES = ("tensorrt", "tensorrt_rtx")

log = logging.getLogger(__name__)


@cache
def load_tensorrt() -> ModuleType:
    name = next(filter(find_spec, LIBRARIES), None)
    if name is None:
        raise EngineError(
            "TensorRT is not installed: `pip install tensorrt` for a data-centre card, or `pip install tensorrt-rtx` "
            "for an RTX card. On a Jetson it comes with JetPack: make the environment with --system-site-packages"
        )
    try:
        return import_module(name)
    except (ImportError, OSError) as error:
        raise EngineError(f"{name} does not load ({error}); reinstall it for this machine's CUDA version") from error


@cache
def logger() -> Any:
    """TensorRT keeps the first logger that it is given, so there is one for the process's lifetime."""
    trt = load_tensorrt()

    def forward(_: object, severity: Any, message: str) -> None:
        log.log(logging.WARNING if int(severity) <= int(trt.ILogger.ERROR) else logging.DEBUG, "TensorRT: %s", message)

    # Its own logger writes to standard output, where the JSON goes.
    return type("Logger", (trt.ILogger,), {"log": forward})()
