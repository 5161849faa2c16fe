"""What runs on a cluster's workers: the analysis of one stretch, read from shared storage."""

import hashlib
import threading
from collections import deque
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import emitscope
from emitscope.analysis.analyzer import Analyzer
from emitscope.analysis.model import Model
from emitscope.analysis.offline import Faults
from emitscope.samples import InputError
from emitscope.sources.formats import open_recordings
from emitscope.sources.formats.sigmf import Verified
from emitscope.sources.recording import Recording
from emitscope.sources.source import Overrides
from emitscope_engines.device import choose_device
from emitscope_engines.engine import SHIPPED_MODEL, EngineError
from emitscope_tools.scanning.results import pack_results
from emitscope_tools.scanning.sightings import Sightings, UsualFloor, sight
from emitscope_tools.scanning.stretches import Stretch, stretch_frames
from emitscope_tools.scanning.targets import Window

_loading = threading.Lock()


@dataclass(frozen=True)
class Engines:
    device: str
    model: Model
    digest: str
    """`engines_digest` on the client."""


@dataclass(frozen=True)
class File:
    path: Path
    overrides: Overrides
    part: str
    window: Window
    modified_ns: int
    digest: str
    """`recording_digest` on the client."""


@dataclass(frozen=True)
class Task:
    engines: Engines
    file: File
    channel: int
    stretch: Stretch | None
    """None to check the recording's hash, which takes all of it in order."""
    usual_floor: UsualFloor | None = None

    @property
    def key(self) -> str:
        """It changes with anything that could change the results."""
        return hashlib.sha256(repr(self).encode()).hexdigest()[:32]


def analyze_stretch(task: Task) -> tuple[bytes, bool]:
    """The packed results, and whether all of the stretch could be read."""
    with _loading:
        analyzer = _analyzer(task.engines)
    faults, results = Faults(), Sightings()
    try:
        recording = _recording(task.file)
        if task.stretch:
            frames = stretch_frames(recording, task.channel, task.stretch, faults)
            results = sight(analyzer, frames, task.usual_floor, faults)
        elif isinstance(recording.blocks, Verified):
            blocks = replace(recording.blocks, matches=None)
            deque(blocks(0), maxlen=0)
            results = Sightings(damaged=not blocks.matches)
    except (InputError, OSError) as error:
        faults.unreadable = f"a worker cannot use {task.file.path} ({error}); every host must have it at that path"
    return pack_results(results, faults), not faults.unreadable


def engines_digest(model: Model) -> str:
    """Of the weights and the code."""
    code = sorted(Path(emitscope.__file__).parent.rglob("*.py"))
    weights = [path for folder in (SHIPPED_MODEL, model.folder) if folder for path in sorted(folder.glob("*.onnx"))]
    digest = hashlib.sha256()
    for path in (*code, *weights):
        digest.update(path.read_bytes())
    return digest.hexdigest()


def recording_digest(recording: Recording) -> str:
    """Annotations are left out, so that writing them does not undo a scan's progress."""
    layout = recording.format, recording.channels, recording.captures, recording.metadata.get("captures")
    return hashlib.sha256(repr((recording.data.stat().st_size, layout)).encode()).hexdigest()


@lru_cache(maxsize=2)
def _analyzer(engines: Engines) -> Analyzer:
    analyzer = Analyzer(choose_device(engines.device), engines.model)
    if engines_digest(engines.model) != engines.digest:
        raise EngineError("a worker has another version of Emitscope or of the model; install the same on every host")
    return analyzer


@lru_cache(maxsize=16)
def _recording(file: File) -> Recording:
    recordings = _recordings(file.path, file.overrides, file.modified_ns, file.path.stat().st_mtime_ns)
    if file.part not in recordings or recording_digest(recordings[file.part]) != file.digest:
        raise InputError("there it differs, or it has changed since the scan began")
    return recordings[file.part].excerpt(*file.window)


@lru_cache(maxsize=4)
def _recordings(path: Path, overrides: Overrides, *versions: int) -> dict[str, Recording]:
    """An archive is listed once for all of its recordings. The client reports those that are bad."""
    found = {}
    try:
        for recording in open_recordings(path, overrides):
            found[recording.part] = recording
    except InputError:
        if not found:
            raise
    return found
