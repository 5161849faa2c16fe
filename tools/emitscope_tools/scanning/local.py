"""Analysis in this process."""

from collections.abc import Callable, Iterable, Iterator

from emitscope.analysis.analyzer import Analyzer
from emitscope.analysis.offline import Faults, analyzed, frames
from emitscope.analysis.stream_analysis import Findings
from emitscope.samples import Chunk
from emitscope_tools.scanning.targets import Target

Analysis = Callable[[int, Iterable[Chunk], Faults], Iterator[Findings]]
"""One recording's results, given a channel and its chunks. A cluster reads the samples itself."""


def analyses(analyzer: Analyzer, targets: Iterable[Target]) -> Iterator[tuple[Target, Analysis]]:
    empty = analyzer.device.empty
    for target in targets:
        yield target, lambda _, chunks, faults: analyzed(analyzer, frames(chunks, faults, empty), faults)
