"""The analysis: transform, propose and resolve each frame alone; then follow, name and measure in order."""

from typing import TYPE_CHECKING

import numpy as np
from numba.core import event

from emitscope.analysis.compile_notice import CompileNotice
from emitscope.analysis.frame_analysis import FrameAnalysis
from emitscope.analysis.framing import Frame
from emitscope.analysis.identify.naming import Namer
from emitscope.analysis.model import ModelChoice
from emitscope.analysis.networks import Networks
from emitscope.analysis.records import Proposal
from emitscope_engines.device import Device
from emitscope_engines.engine import MOST_TILES

if TYPE_CHECKING:
    from emitscope.analysis.gpu.batches import Batcher

KEPT_BYTES = 2**25 - 2**13

event.register("numba:compile", CompileNotice())


class Preprocessor:
    """Begins each frame's analysis. On a GPU, whole frames of any streams share batches."""

    GPU_LEAD_TILES = 2 * MOST_TILES

    def __init__(self, device: Device, networks: Networks | None = None) -> None:
        self.device, self._networks = device, networks
        self._batcher: Batcher | None = None
        self.lead_tiles = self.GPU_LEAD_TILES if device.has_arrays else 0
        """How far ahead of the results frames should be begun."""
        if device.has_arrays:
            from emitscope.analysis.gpu import batches

            self._batcher = batches.Batcher(networks)

    def begin(self, frame: Frame) -> FrameAnalysis:
        if self._batcher and frame.span.is_whole:
            return self._batcher.add(frame)
        return FrameAnalysis(frame, self._networks)


class Analyzer:
    """Holds the networks. It keeps nothing between frames, and threads may share it."""

    def __init__(self, device: Device, model: ModelChoice = None) -> None:
        # Once a block this large has been freed, glibc keeps freed arrays, where it would fault them in every frame.
        np.empty(KEPT_BYTES, np.uint8)
        self.device = device
        self.networks = Networks(device, model)
        self.namer = Namer(self.networks)
        self.preprocessor = Preprocessor(device, self.networks)

    def begin(self, frame: Frame) -> FrameAnalysis:
        return self.preprocessor.begin(frame)

    def signals(self, samples: np.ndarray) -> list[Proposal]:
        """Of one frame that belongs to no stream."""
        return self.begin(Frame.alone(samples)).resolved().proposals
