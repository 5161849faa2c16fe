"""One recording's scan: from the analysis's results to every output that was asked for."""

import logging
import math
import os
import signal
from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass, field
from operator import methodcaller
from pathlib import Path
from typing import TYPE_CHECKING

from emitscope.analysis.framing import TILE_SAMPLES
from emitscope.analysis.offline import Faults, frames, overflow_text
from emitscope.export.outputs import output, require_replaceable
from emitscope.records import Detection
from emitscope.samples import Chunk
from emitscope.sigmf.annotating import Found, annotating
from emitscope.sources.recording import ENDLESS, Recording
from emitscope_tools.cli.progress import progress_bar
from emitscope_tools.scanning.describing import Describer
from emitscope_tools.scanning.extracts import Extracts
from emitscope_tools.scanning.local import Analysis, Results
from emitscope_tools.scanning.printing import Printers
from emitscope_tools.scanning.targets import Target, unused

if TYPE_CHECKING:
    from emitscope_tools.scanning.emitters import Grouping

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Selection:
    band_hz: tuple[float, float] = (-math.inf, math.inf)
    min_confidence: float = 0.0

    def keeps(self, detection: Detection) -> bool:
        in_band = detection.freq_high_hz >= self.band_hz[0] and detection.freq_low_hz <= self.band_hz[1]
        return in_band and detection.confidence >= self.min_confidence


@dataclass
class Scanner:
    printers: Printers
    describer: Describer
    selection: Selection
    emitters: bool
    """Whether the printers get emitters in place of emissions."""
    sigmf: str | None
    plot: Path | None
    extract: Path | None
    force: bool
    _plot_names: Counter[str] = field(default_factory=Counter)

    def scan(self, target: Target, analysis: Analysis) -> None:
        found: Found = []
        faults, recording, plots = Faults(), target.recording, self._plot_paths(target)
        require_replaceable(*plots, force=self.force)
        self._check_band(target)
        with ExitStack() as drafts:
            if self.sigmf and recording.sample_count == ENDLESS:
                recording = drafts.enter_context(annotating(recording, self._sigmf_path(target), found, self.force))
            elif self.sigmf:
                drafts.enter_context(annotating(target.whole, self._sigmf_path(target), found, self.force))
            for channel in range(recording.channels):
                chunks, spectrogram = _chunks(recording, channel), None
                if plots:
                    from emitscope.export.spectrogram import Spectrogram

                    spectrogram = Spectrogram(recording)
                    chunks = spectrogram.watching(chunks)
                own_faults, earlier = Faults(), len(found)
                with self._extracts(target, channel) as extracts:
                    for detection in self._printed(target, channel, analysis(channel, chunks, own_faults)):
                        if extracts:
                            extracts.add(detection)
                        if self.sigmf or spectrogram:
                            found.append((channel, detection))
                if spectrogram:
                    for _ in frames(chunks, own_faults):  # a cluster has left them unread
                        pass
                    figure = spectrogram.figure(target.title(channel), [each for _, each in found[earlier:]])
                    draft = drafts.enter_context(output(plots[channel], self.force))
                    figure.savefig(draft, format=draft.suffix[1:].lower())
                if own_faults.overflow:
                    log.warning("%s: %s", target.title(channel), overflow_text(own_faults.overflow))
                faults.add(own_faults)
            if faults.unreadable:  # half a scan must not replace a whole one's outputs
                faults.check(recording.file_sample)
        faults.check(recording.file_sample)

    def _printed(self, target: Target, channel: int, results: Results) -> Iterator[Detection]:
        """The selected emissions, with the file's own sample indices."""
        recording, grouping = target.recording, self._grouping(target)
        self.printers.tell(methodcaller("begin", target, channel))
        total = None if recording.sample_count == ENDLESS else recording.sample_count
        with progress_bar(target.path.name, total) as advance:
            for result, spectrum in results:
                if grouping and result.span:
                    grouping.add_frame(result.span, self.describer.calibrated(result.detections), spectrum)
                if len(result.pulses):
                    trains = self.describer.calibrated(result.detections + result.ended)
                    self.printers.tell(methodcaller("add_pulses", result.pulses, trains, self.selection.keeps))
                for whole in result.ended:
                    detection = self.describer.described(whole, recording)
                    if grouping:
                        grouping.add_ended(whole, detection, self.selection.keeps(detection))
                    if self.selection.keeps(detection):
                        if not grouping:
                            self.printers.tell(methodcaller("add", detection))
                        yield detection
                advance(result.span.fresh_count if result.span else 0)
        if grouping:
            self._print_emitters(target.title(channel), grouping)
        self.printers.tell(methodcaller("end"))

    def _print_emitters(self, title: str, grouping: "Grouping") -> None:
        for emitter, emissions in grouping.emitters():
            if self.selection.keeps(emitter):
                self.printers.tell(methodcaller("add", emitter, emissions))
        if count := grouping.ungrouped:
            log.info("%s: emissions too doubtful to make an emitter: %d; see them without --emitters", title, count)

    def _grouping(self, target: Target) -> "Grouping | None":
        if not self.emitters:
            return None
        from emitscope_tools.scanning.emitters import Grouping

        return Grouping(target.recording.sample_rate)

    def _extracts(self, target: Target, channel: int) -> AbstractContextManager[Extracts | None]:
        return Extracts(self.extract, target, channel, self.force) if self.extract else nullcontext()

    def _check_band(self, target: Target) -> None:
        recording, (low_hz, high_hz) = target.recording, self.selection.band_hz
        lows, highs = zip(*(each.tuning.band_hz(recording.format.real) for each in recording.captures), strict=True)
        if low_hz > max(highs) or high_hz < min(lows):
            log.warning("%s: --band is outside its %.10g to %.10g Hz", target.title(), min(lows), max(highs))

    def _sigmf_path(self, target: Target) -> Path:
        out = self.sigmf or ""
        if target.alone and not out.endswith(("/", os.sep)) and not Path(out).is_dir():
            return Path(out)
        return Path(out, f"{target.output_name}.sigmf-meta")

    def _plot_paths(self, target: Target) -> list[Path]:
        """One for each channel."""
        if not (out := self.plot):
            return []
        stem = "-".join([out.stem, *(() if target.alone else target.output_name.parts)])
        channels = target.recording.channels
        stems = [f"{stem}-channel{channel}" for channel in range(channels)] if channels > 1 else [stem]
        return [out.with_name(f"{unused(Path(each), self._plot_names)}{out.suffix}") for each in stems]


def _chunks(recording: Recording, channel: int) -> Iterator[Chunk]:
    """A pipe may never end, so the first Ctrl-C ends it, and the results so far are still given."""
    if recording.sample_count != ENDLESS:
        yield from recording.chunks(TILE_SAMPLES, channel)
        return
    usual = signal.getsignal(signal.SIGINT)
    signal.signal(signal.SIGINT, lambda *_: signal.signal(signal.SIGINT, usual))
    try:
        for chunk in recording.chunks(TILE_SAMPLES):
            yield chunk
            if signal.getsignal(signal.SIGINT) is usual:
                return
    finally:
        signal.signal(signal.SIGINT, usual)
