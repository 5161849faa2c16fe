"""The survey of a batch of frames. Whatever runs on every sample takes the whole batch at once."""

from collections.abc import Callable

from emitscope.analysis.framing import Span
from emitscope.analysis.once import Steps, once
from emitscope.analysis.propose.bursts import batch_bursts
from emitscope.analysis.propose.channels import channels
from emitscope.analysis.propose.fast_sweeps import FastSweep, fast_sweep
from emitscope.analysis.records import Proposal, Transformed
from emitscope.analysis.transform import transform_batch
from emitscope.dsp.arrays import Array
from emitscope.dsp.baseband import Baseband


class Survey(Steps):
    """``samples`` gives a row of floats for each span. A CPU's batch is one frame, since more would leave its cache."""

    def __init__(self, spans: list[Span], samples: Callable[[], Array]) -> None:
        super().__init__()
        self._spans, self._samples = spans, samples

    @once
    def transformed(self) -> list[Transformed]:
        return transform_batch(self._samples())

    @once
    def fast_sweep(self, place: int) -> FastSweep | None:
        return fast_sweep(self.transformed()[place])

    @once
    def channels(self, place: int) -> list[Proposal]:
        span, comb = self._spans[place], sweep.lines if (sweep := self.fast_sweep(place)) else None
        return channels(self.transformed()[place], span.tuning.sample_rate / span.stride, comb)

    @once
    def bursts(self) -> list[tuple[list[Proposal], Baseband]]:
        return batch_bursts(self.transformed(), [self.channels(place) for place in range(len(self._spans))])
