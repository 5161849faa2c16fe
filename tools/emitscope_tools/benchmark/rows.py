"""One measured figure, beside its baseline from the same run."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from emitscope.analysis.model import ModelChoice
from emitscope_engines.device import CPU, Device


@dataclass(frozen=True)
class Row:
    name: str
    value: float
    unit: str
    baseline: str | None = None
    baseline_value: float | None = None

    @property
    def ratio(self) -> float | None:
        return self.value / self.baseline_value if self.baseline_value else None


@dataclass(frozen=True)
class Bench:
    """What every part of the benchmark is given."""

    device: Device
    model: ModelChoice
    seconds: float
    """Of a live trial. Other inputs and repeats are scaled to it."""
    engine_arguments: list[str]
    """The same device and model, for a command."""

    @property
    def device_name(self) -> str:
        return "cpu" if self.device is CPU else "cuda"

    def best_s(self, work: Callable[[], object], fraction: float = 0.05) -> float:
        """The shortest of at least two runs, repeated for that fraction of `seconds`."""
        times: list[float] = []
        while len(times) < 2 or sum(times) < fraction * self.seconds:
            started_s = time.perf_counter()
            work()
            self.device.synchronize()
            times.append(time.perf_counter() - started_s)
        return min(times)
