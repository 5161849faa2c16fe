"""The files that the page asks for: an alert's capture to look at, and a selection to download."""

import asyncio
import shutil
import tarfile
import tempfile
from collections import deque
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

from emitscope.dashboard.feed import Feed
from emitscope.dashboard.pictures import Window
from emitscope.dashboard.recordings import RecordingView
from emitscope.dashboard.view import DashboardView
from emitscope.protocol.requests import AboutCapture
from emitscope.samples import InputError
from emitscope.sigmf.metadata import pair_paths
from emitscope.sources import opening
from emitscope.text import file_name

KEPT_CAPTURES, KEPT_SELECTIONS = 8, 2
LONGEST_READ, LONGEST_SAVED = 2**30, 2**27
"""Of a selection, in samples: about a minute's work, and a gigabyte."""


class Files:
    """They are kept in a temporary folder, until later ones take their place or it is closed."""

    def __init__(self, view: DashboardView) -> None:
        self._view, self._closing = view, ExitStack()
        self._captures: deque[tuple[str, str]] = deque()
        self._saved: deque[Path] = deque()

    def close(self) -> None:
        self._closing.close()

    def selection(self, name: str) -> Path | None:
        return next((path for path in reversed(self._saved) if path.name == name), None)

    @cached_property
    def _folder(self) -> Path:
        return Path(self._closing.enter_context(tempfile.TemporaryDirectory(prefix="emitscope-")))

    async def open_capture(self, feed: Feed, name: str) -> tuple[str, str]:
        """Copies it from its pipeline, which may be on another host. Returns its names in the view."""
        names = f"{feed.pipeline.name} captures", Path(name).stem
        if names not in self._view.recordings:
            meta = Path(tempfile.mkdtemp(dir=self._folder)) / name
            try:
                for samples, path in enumerate(pair_paths(meta)):
                    await _copy(feed, name, bool(samples), path)
                self._view.recordings[names] = RecordingView(opening.open(meta), analysed=False)
            except BaseException:
                shutil.rmtree(meta.parent)
                raise
            self._captures += [names] * (names not in self._captures)
            if len(self._captures) > KEPT_CAPTURES:
                shutil.rmtree(self._view.recordings.pop(self._captures.popleft()).recording.path.parent)
        return names

    async def save_selection(self, recording: RecordingView, window: Window) -> str:
        """As a SigMF archive, centred and decimated. Returns its name."""
        from emitscope.export.extraction import EXTRACT_OVERSAMPLING, write_extract  # slow to import

        rows = window.fixed_rows(recording.stop_s)
        band_hz, stored = window.band_hz or recording.bands_hz(rows)[0], recording.recording
        start, stop = (stored.file_sample(recording.stream_sample(time_s)) for time_s in (rows.start_s, rows.stop_s))
        saved = (stop - start) * min(EXTRACT_OVERSAMPLING * (band_hz[1] - band_hz[0]) / stored.sample_rate, 1)
        if stop - start > LONGEST_READ or saved > LONGEST_SAVED:
            raise InputError("it is too large; select a shorter time, or use emitscope scan --extract")
        name = f"{file_name(window.stream)}-{start}-{sum(band_hz) / 2:.0f}Hz"
        archive = Path(tempfile.mkdtemp(dir=self._folder)) / f"{name}.sigmf"
        self._saved.append(archive)
        if len(self._saved) > KEPT_SELECTIONS:
            shutil.rmtree(self._saved.popleft().parent)

        def write() -> None:
            meta = write_extract(stored, start, stop, band_hz, archive)
            with tarfile.open(archive, "w", format=tarfile.PAX_FORMAT) as tar:
                for path in pair_paths(meta):
                    tar.add(path, f"{name}/{path.name}")
                    path.unlink()

        await asyncio.to_thread(write)
        return archive.name


async def _copy(feed: Feed, name: str, samples: bool, path: Path) -> None:
    with path.open("wb") as file:
        more = True
        while more:
            answer = await feed.question(AboutCapture(name, samples, file.tell()))
            if "error" in answer:
                raise InputError(f"cannot open {name}: {answer['error']}")
            file.write(answer["piece"])
            more = answer["more"]
