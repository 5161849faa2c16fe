"""One method's figures at one SNR, as the experiments give them."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Generic, ParamSpec, TypeVar

from emitscope_tools.evaluation.figures import Figure

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")


@dataclass(frozen=True)
class Row:
    method: str
    snr_db: float | None
    count: int
    figures: dict[str, Figure]
    costs: dict[str, float] = field(default_factory=dict)
    """Training steps, and CPU time for an example."""

    def to_dict(self) -> dict[str, Any]:
        return (
            {"method": self.method, "snr_db": self.snr_db, "count": self.count}
            | {name: figure.value for name, figure in self.figures.items()}
            | self.costs
            | {"intervals": {name: [figure.low, figure.high] for name, figure in self.figures.items()}}
        )

    def text(self) -> str:
        at = "" if self.snr_db is None else f"{self.snr_db:+g} dB"
        figures = (f"{name} {figure.text()}" for name, figure in self.figures.items())
        costs = (f"{name} {round(cost, 2):g}" for name, cost in self.costs.items())
        return "  ".join([f"  {self.method:15} {at:>6}", f"of {self.count}", *figures, *costs])


class Timed(Generic[Arguments, Returned]):
    """Adds up the CPU time that a function takes."""

    def __init__(self, function: Callable[Arguments, Returned]) -> None:
        self._function, self.cpu_ms = function, 0.0

    def __call__(self, *arguments: Arguments.args, **keywords: Arguments.kwargs) -> Returned:
        start_s = time.process_time()
        returned = self._function(*arguments, **keywords)
        self.cpu_ms += 1000 * (time.process_time() - start_s)
        return returned
