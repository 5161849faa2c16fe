"""A passive, real-time radio monitor: samples in, named emitters out."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from emitscope.records import Classification, Detection
from emitscope_engines.cache import place_kernel_cache

if TYPE_CHECKING:
    from emitscope.api import analyze, classify
    from emitscope.dsp.acfict import acfict
    from emitscope.dsp.cwd import cwd
    from emitscope.dsp.cyclic import cyclic_ifft, cyclic_mean
    from emitscope.protocol.client import Sender, Subscriber

__all__ = [
    "Classification",
    "Detection",
    "Sender",
    "Subscriber",
    "acfict",
    "analyze",
    "classify",
    "cwd",
    "cyclic_ifft",
    "cyclic_mean",
]

place_kernel_cache(Path(__file__).parent)

# Loaded on first use: a front-end that only sends should not wait for a compiler and a runtime to load.
_HOMES = {
    "Sender": "protocol.client",
    "Subscriber": "protocol.client",
    "acfict": "dsp.acfict",
    "analyze": "api",
    "classify": "api",
    "cwd": "dsp.cwd",
    "cyclic_ifft": "dsp.cyclic",
    "cyclic_mean": "dsp.cyclic",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'emitscope' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"emitscope.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
