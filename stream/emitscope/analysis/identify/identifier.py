"""Names emissions from their own decimated samples."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy.special import log_softmax

from emitscope.dsp import signature
from emitscope_engines.device import Device
from emitscope_engines.engine import EMBEDDING_SIZE, IDENTIFIER, EngineError

MAX_SEQUENCES = 64
"""In one run of the network."""
IDENTIFIER_SHAPES = {
    name: [[count, *shape] for count in (1, 8, MAX_SEQUENCES)] for name, shape in signature.SHAPES.items()
}


class Identifier:
    def __init__(self, device: Device, folder: Path | None = None) -> None:
        """A model folder that has no identifier of its own, as a taught one, uses the shipped one."""
        own = folder is not None and (folder / f"{IDENTIFIER}.onnx").is_file()
        self._device, self._engine = device, device.open(IDENTIFIER, folder if own else None)
        card = self._engine.card
        if card.settings != signature.SETTINGS:
            raise EngineError(
                f"the identifier was trained with the preprocessing {card.settings}, "
                f"but this version makes {signature.SETTINGS}; train it again"
            )
        self.labels = tuple(card.labels)

    def log_probabilities(self, sequences: Sequence[np.ndarray], fills: Sequence[float]) -> np.ndarray:
        return self.identify(sequences, fills)[0]

    def identify(self, sequences: Sequence[np.ndarray], fills: Sequence[float]) -> tuple[np.ndarray, np.ndarray]:
        """Log-probabilities and embeddings, a row for each complex host array.

        Their bands lie about 0, and take those fractions of the rate.
        """
        signatures = [signature.signature(*each) for each in zip(sequences, fills, strict=True)]
        outputs = [np.empty((0, len(self.labels) + EMBEDDING_SIZE + 1), np.float32)]
        for first in range(0, len(signatures), MAX_SEQUENCES):
            batch = signatures[first : first + MAX_SEQUENCES]
            inputs = {name: np.stack([views[name] for views in batch]) for name in signature.SHAPES}
            outputs.append(self._engine.run(inputs))
        logits, embeddings = np.split(np.concatenate(outputs), [len(self.labels)], axis=1)
        return log_softmax(logits, axis=1), embeddings
