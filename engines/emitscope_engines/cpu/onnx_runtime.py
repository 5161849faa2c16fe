"""Runs any network, with ONNX Runtime."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import onnxruntime

from emitscope_engines.cores import usable_cores
from emitscope_engines.engine import Card, EngineError


class OnnxRuntimeEngine:
    def __init__(self, path: Path) -> None:
        options = onnxruntime.SessionOptions()
        # Other frames, or other stages, keep the rest of the cores busy, with less overhead.
        options.intra_op_num_threads = max(usable_cores() // 2, 1)
        # Spinning threads would take the cores that preprocessing needs.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        try:
            self._session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            raise EngineError(f"{path} is not a usable ONNX network: {error}") from error
        self.card = Card.from_metadata(self._session.get_modelmeta().custom_metadata_map, path)

    def run(self, inputs: Mapping[str, np.ndarray]) -> np.ndarray:
        return self._session.run(None, inputs)[0]
