"""The steps that depend on one frame alone. Each runs once, in whichever thread first asks for it."""

from dataclasses import dataclass

import numpy as np

from emitscope.analysis.framing import Frame, Span, tile_count, tile_starts
from emitscope.analysis.networks import Networks
from emitscope.analysis.once import Steps, once
from emitscope.analysis.propose.cells import row_objectness
from emitscope.analysis.propose.detector import detected, fitted_view
from emitscope.analysis.records import Proposal, Tile, Transformed
from emitscope.analysis.resolve import resolve
from emitscope.analysis.survey import Survey
from emitscope.analysis.transform import tile_at
from emitscope.dsp.traces import Traces, traces
from emitscope.samples import as_floats


@dataclass(frozen=True)
class Resolved:
    """One frame's signals."""

    span: Span
    transformed: Transformed
    proposals: list[Proposal]
    overflow: int
    """Proposals that there was no room for."""


class FrameAnalysis(Steps):
    """On the host. ``tiles`` are the frame's, if another process has made them."""

    on_device = False

    def __init__(self, frame: Frame, networks: Networks | None, tiles: list[Tile] | None = None) -> None:
        super().__init__()
        self.span, self.raw, self._networks, self._tiles = frame.span, frame.samples, networks, tiles
        self.tile_count = tile_count(len(self.raw))
        self._unclaimed = iter(range(self.tile_count))

    @property
    def networks(self) -> Networks:
        assert self._networks, "a preprocess stage on its own only makes tiles"
        return self._networks

    def preprocess(self) -> float | None:
        """Waits for the cyclic means, IFFTs and CWD. Returns the seconds that they took, if a GPU timed them."""
        self.tiles()
        return None

    def samples(self) -> np.ndarray:
        """They are not kept, since floats take up to four times the room of the sender's integers."""
        return as_floats(self.raw)

    @once
    def tiles(self) -> list[Tile]:
        return self._tiles or [tile_at(self.raw, first) for first in tile_starts(len(self.raw))]

    def cells(self) -> list[np.ndarray]:
        """The detector's, for each tile. Threads that ask at the same time share the tiles out."""
        for index in self._unclaimed:
            self._tile_cells(index)
        return [self._tile_cells(index) for index in range(self.tile_count)]

    @once
    def _tile_cells(self, index: int) -> np.ndarray:
        return self.networks.detect(self.tiles()[index].image)

    @once
    def traces(self) -> Traces:
        return traces(self.samples(), row_objectness(self.cells()))

    def expect_analysis(self) -> None:
        """It will probably have no mask to pass, nor will its stream's next frames. A GPU surveys them together."""

    @once
    def survey(self) -> tuple[Survey, int]:
        """And this frame's place in it."""
        raw = self.raw  # the survey must not keep this frame alive
        return Survey([self.span], lambda: as_floats(raw)[None]), 0

    def transformed(self) -> Transformed:
        survey, place = self.survey()
        return survey.transformed()[place]

    def channels(self) -> list[Proposal]:
        survey, place = self.survey()
        return survey.channels(place)

    def boxes(self) -> list[Proposal]:
        return detected(self.transformed(), self.tiles(), self.cells(), self.channels(), self.networks)

    @once
    def resolved(self) -> Resolved:
        """The survey comes first, so that another thread can run the detector meanwhile."""
        (survey, place), frame, surveyed = self.survey(), self.transformed(), self.channels()
        brief, residual = survey.bursts()[place]
        found, sweeps = [surveyed, self.boxes(), brief], []
        if sweep := survey.fast_sweep(place):
            sweep.proposal.view = fitted_view(sweep.proposal, sweep.label, self.tiles(), self.networks.labels)
            found = [[each for each in proposals if not sweep.explains(each, frame)] for proposals in found]
            sweeps = [sweep.proposal]
        signals, overflow = resolve(frame, found[0], found[1], found[2], residual)
        return Resolved(self.span, frame, sweeps + signals, overflow)
