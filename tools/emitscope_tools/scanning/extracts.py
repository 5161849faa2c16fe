"""``scan --extract``: a SigMF pair for each emission of one channel."""

from collections import Counter
from contextlib import ExitStack, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile

from emitscope.export.extraction import write_extract
from emitscope.records import Detection
from emitscope.sigmf.annotations import annotation
from emitscope.sigmf.metadata import META
from emitscope.sources.recording import BLOCK_BYTES, Recording, read_extents, require_file
from emitscope.text import file_name
from emitscope_engines.replacing import blamed_on
from emitscope_tools.scanning.targets import Target, unused


class Extracts(ExitStack):
    """A name gives the first sample and the frequency, so scanning again with other flags repeats the same names."""

    def __init__(self, folder: Path, target: Target, channel: int, force: bool) -> None:
        super().__init__()
        require_file(target.recording)
        self._recording, self._force, self._taken = target.recording.only_channel(channel), force, Counter[str]()
        self._stem = folder / f"{target.output_name}{f'-channel{channel}' * (target.recording.channels > 1)}"

    def add(self, detection: Detection) -> None:
        if not self._recording.seekable:
            self._recording = self._unpacked()
        band_hz = detection.freq_low_hz, detection.freq_high_hz
        name = f"{self._stem}-{detection.start_sample}-{sum(band_hz) / 2:.0f}Hz-{file_name(detection.label)}"
        path, samples = (
            Path(f"{unused(Path(name), self._taken)}{META}"),
            (detection.start_sample, detection.stop_sample),
        )
        write_extract(self._recording, *samples, band_hz, path, [annotation(detection)], self._force)

    def _unpacked(self) -> Recording:
        """Into a file with no name, or each emission would unpack all that comes before it."""
        with blamed_on(self._stem.parent):
            self._stem.parent.mkdir(parents=True, exist_ok=True)
            file = self.enter_context(TemporaryFile(dir=self._stem.parent))  # noqa: SIM115
        for _, _, payload in self._recording.rows(BLOCK_BYTES):
            with blamed_on(self._stem.parent):
                file.write(payload)
        blocks = partial(read_extents, lambda: nullcontext(file), [(0, file.tell())])
        return replace(self._recording, blocks=blocks, seekable=True)
