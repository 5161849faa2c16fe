"""Analysis in this process."""

from collections.abc import Callable, Iterable, Iterator

from emitscope.analysis.analyzer import Analyzer
from emitscope.analysis.offline import Faults, findings, frames
from emitscope.analysis.stream_analysis import Findings, StreamAnalysis
from emitscope.monitor.spectrum.frame import FrameSpectrum, frame_spectrum
from emitscope.monitor.usable import may_wrap_around
from emitscope.samples import Chunk
from emitscope_tools.scanning.targets import Target

Results = Iterator[tuple[Findings, FrameSpectrum | None]]
"""Each frame's, with its spectrum if a signal in it `may_wrap_around`."""
Analysis = Callable[[int, Iterable[Chunk], Faults], Results]
"""One recording's results, given a channel and its chunks. A cluster reads the samples itself."""


def analyses(analyzer: Analyzer, targets: Iterable[Target]) -> Iterator[tuple[Target, Analysis]]:
    for target in targets:
        yield target, lambda _, chunks, faults: _results(analyzer, chunks, faults)


def _results(analyzer: Analyzer, chunks: Iterable[Chunk], faults: Faults) -> Results:
    stream = StreamAnalysis(analyzer.namer)
    for frame, found in findings(analyzer, stream, frames(chunks, faults, analyzer.device.empty), faults):
        wide = any(may_wrap_around(frame.span, part) for part in found.detections)
        yield found, frame_spectrum(frame.span, frame.transformed()) if wide else None
    yield stream.finish(), None
