"""The one interface to a trained network, whichever runtime runs it."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np

SHIPPED_MODEL = Path(__file__).parent / "weights"
DEVICES = ("auto", "cpu", "cuda")
NETWORKS = ("detector", "classifier")
"""Those that every model folder holds. They share their labels, and are taught together."""
DETECTOR_FIELDS = 5
"""For each cell and label: logit, band centre, log band width, start, stop."""
IDENTIFIER = "identifier"
EMBEDDING_SIZE, EMBEDDING_CONCENTRATION = 64, 16.0
"""The identifier embeds each waveform as a unit vector. Those of one transmitter scatter about as a von Mises-Fisher
distribution of this concentration does."""
MOST_TILES = 32
"""In one run of the detector on a GPU."""
CARD_KEY = "emitscope"
CARD_VERSION = 1


class EngineError(RuntimeError):
    """A model or a device cannot be used. The message says why, and what to do."""


class DeviceLostError(EngineError):
    """Its CUDA context has a sticky error."""


@dataclass(frozen=True)
class Card:
    """What a network's ONNX file says about itself."""

    labels: list[str]
    settings: dict[str, Any]
    """The preprocessing that it was trained with."""
    shapes: dict[str, list[list[int]]]
    """Each input's smallest, usual and largest shape."""
    version: int = CARD_VERSION

    def to_metadata(self) -> dict[str, str]:
        return {CARD_KEY: json.dumps(asdict(self))}

    @classmethod
    def from_metadata(cls, metadata: Mapping[str, str], path: Path) -> "Card":
        try:
            fields = json.loads(metadata[CARD_KEY])
            if fields["version"] != CARD_VERSION:
                raise EngineError(f"{path} has model format {fields['version']}; upgrade Emitscope to use it")
            return cls(**fields)
        except (KeyError, TypeError, ValueError) as error:
            raise EngineError(
                f"{path} does not carry its labels and settings; `emitscope train` writes them"
            ) from error


class Engine(Protocol):
    card: Card

    def run(self, inputs: Mapping[str, Any]) -> np.ndarray:
        """The network's one output, on the host, for float32 inputs by name. Threads may share an engine."""


def network_path(model: Path | None, network: str) -> Path:
    path = (model or SHIPPED_MODEL) / f"{network}.onnx"
    if not path.is_file():
        raise EngineError(f"{path} does not exist; a model is a folder that `emitscope train` wrote")
    return path
