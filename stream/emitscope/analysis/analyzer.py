"""The analysis: transform, propose and resolve each frame alone; then follow, name and measure in order."""

from dataclasses import dataclass

import numpy as np

from emitscope.analysis.framing import Span
from emitscope.analysis.identify.naming import Namer
from emitscope.analysis.measure.meter import Meter
from emitscope.analysis.model import ModelChoice
from emitscope.analysis.networks import Networks
from emitscope.analysis.propose.bursts import bursts
from emitscope.analysis.propose.channels import channels
from emitscope.analysis.propose.detector import detected
from emitscope.analysis.records import Proposal, Transformed
from emitscope.analysis.resolve import resolve
from emitscope.analysis.transform import transform
from emitscope.records import Detection
from emitscope.samples import Tuning
from emitscope.tracking.floor_rise import FloorMemory
from emitscope.tracking.follower import Follower
from emitscope_engines.device import Device

KEPT_BYTES = 2**25 - 2**13
UNSTATED_RATE_HZ = 1e6


@dataclass(frozen=True)
class Resolved:
    """One frame's signals."""

    span: Span
    frame: Transformed
    proposals: list[Proposal]
    overflow: int
    """Proposals that there was no room for."""


class Analyzer:
    """Holds the networks. It keeps nothing between frames, and threads may share it."""

    def __init__(self, device: Device, model: ModelChoice = None) -> None:
        # Once a block this large has been freed, glibc keeps freed arrays, where it would fault them in every frame.
        np.empty(KEPT_BYTES, np.uint8)
        self.device = device
        self.networks = Networks(device, model)
        self.namer = Namer(self.networks)

    def analyze(self, span: Span, samples: np.ndarray) -> Resolved:
        return self.infer(span, transform(samples, self.device.place))

    def signals(self, samples: np.ndarray) -> list[Proposal]:
        """Of one frame that belongs to no stream."""
        span = Span("", Tuning(UNSTATED_RATE_HZ, 0), samples.dtype.kind != "c", 0, 0, 0, len(samples), None)
        return self.analyze(span, samples).proposals

    def infer(self, span: Span, frame: Transformed) -> Resolved:
        band_hz = span.tuning.sample_rate / (2 if span.real else 1)
        surveyed = channels(frame, band_hz)
        return Resolved(
            span, frame, *resolve(frame, surveyed, detected(frame, self.networks), *bursts(frame, surveyed))
        )


class StreamAnalysis:
    """What one stream's analysis remembers from frame to frame."""

    def __init__(self, analyzer: Analyzer) -> None:
        self._floor, self._follower = FloorMemory(), Follower(analyzer.namer)

    def add(self, resolved: Resolved) -> tuple[list[Detection], list[Detection]]:
        """This frame's part of each emission, and the whole emissions that are now known to be over."""
        proposals = self._floor.with_rises(resolved.span, resolved.frame, resolved.proposals)
        return self._follower.add(resolved.span, proposals, Meter(resolved.span, resolved.frame, proposals))

    def finish(self) -> list[Detection]:
        return self._follower.finish()

    def take_pulses(self) -> np.ndarray:
        """Those that the last `add` or `finish` reported."""
        return self._follower.take_pulses()
