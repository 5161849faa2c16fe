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
    from emitscope.export.dataframe import to_dataframe
    from emitscope.export.extraction import extract
    from emitscope.export.spectrogram import plot
    from emitscope.protocol.client import Sender, Subscriber
    from emitscope.sources.opening import open as open
    from emitscope.sources.opening import open_all
    from emitscope.sources.recording import Recording

__all__ = [
    "Classification",
    "Detection",
    "Recording",
    "Sender",
    "Subscriber",
    "acfict",
    "analyze",
    "classify",
    "cwd",
    "cyclic_ifft",
    "cyclic_mean",
    "extract",
    "open_all",
    "plot",
    "to_dataframe",
]
"""Without `open`, which a star import would put in the built-in's place."""

place_kernel_cache(Path(__file__).parent)

# Loaded on first use: a front-end that only sends should not wait for a compiler and a runtime to load.
_HOMES = {
    "Recording": "sources.recording",
    "Sender": "protocol.client",
    "Subscriber": "protocol.client",
    "acfict": "dsp.acfict",
    "analyze": "api",
    "classify": "api",
    "cwd": "dsp.cwd",
    "cyclic_ifft": "dsp.cyclic",
    "cyclic_mean": "dsp.cyclic",
    "extract": "export.extraction",
    "open": "sources.opening",
    "open_all": "sources.opening",
    "plot": "export.spectrogram",
    "to_dataframe": "export.dataframe",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'emitscope' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"emitscope.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "open"]
