"""A folder of the user's annotated SigMF recordings, to evaluate on or to learn from."""

import logging
import reprlib
import unicodedata
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from emitscope.analysis.analyzer import Analyzer
from emitscope.analysis.framing import TILE_SAMPLES
from emitscope.analysis.offline import emissions
from emitscope.protocol.wire import whole_number
from emitscope.records import Detection
from emitscope.samples import InputError
from emitscope.sigmf.annotations import Annotation, annotations, is_generated, is_unedited
from emitscope.sigmf.metadata import ARCHIVES, CHANNEL, CHECKSUM, META
from emitscope.sources.formats import open_recordings
from emitscope.sources.recording import Recording
from emitscope.sources.source import Overrides
from emitscope.waveforms import MAX_LABEL_CHARACTERS

SIGMF_ENDINGS = (META, *ARCHIVES)
WHOLE_LABEL_KEYS = ("emitscope:label", "core:label")
"""In the metadata's global object."""
WHOLE_FRACTION = 0.98
"""An annotation that takes this much of the time, or of the band, says nothing about it."""

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Annotated:
    recording: Recording
    channel: int
    annotations: list[Annotation]
    """Each lies within the recording. Labels are spelt one way, and a band that rules nothing out is None."""

    def is_whole(self, annotation: Annotation) -> bool:
        """Whether it names the recording, or one capture, without saying when or where the signal is."""
        capture = self.recording.capture_at(annotation.start_sample - self.recording.offset)
        return (
            not annotation.band_hz
            and annotation.stop_sample - annotation.start_sample >= WHOLE_FRACTION * capture.count
        )

    def detections(self, analyzer: Analyzer) -> list[Detection]:
        """Counting samples as the annotations do."""
        at, rate = self.recording.file_sample, self.recording.sample_rate
        with naming(self.recording.path):
            found = list(emissions(analyzer, self.recording.chunks(TILE_SAMPLES, self.channel)))
        return [each.placed(at(each.start_sample), at(each.stop_sample), rate) for each in found]


def read_folder(folder: Path, overrides: Overrides, known_labels: Iterable[str]) -> list[Annotated]:
    """Everything in and below it. Labels that differ only in letter case or spacing are one, spelt as first met."""
    if not folder.is_dir():
        raise InputError(f"{folder}: {'is not a folder' if folder.exists() else 'no such folder'}")
    spellings = {label.casefold(): label for label in known_labels}
    found = []
    for path in sorted(folder.rglob("*")):
        hidden = any(part.startswith(".") for part in path.relative_to(folder).parts)
        if path.name.lower().endswith(SIGMF_ENDINGS) and not hidden and not path.is_dir():
            with naming(path):
                for recording in open_recordings(path, overrides):
                    found += _by_channel(recording, list(_usable(recording, spellings)))
    if not any(annotation.label for each in found for annotation in each.annotations):
        lacking = "annotation with a core:label" if found else "SigMF recording"
        raise InputError(f"{folder} holds no {lacking}")
    return found


def is_prediction(annotation: Annotation, known_labels: Collection[str]) -> bool:
    """Whether Emitscope wrote it, and nothing shows that a person has since corrected or confirmed it.

    The first release's captures and history exports have no checksum, so there only a new label shows an edit.
    """
    fields = annotation.fields
    if not is_generated(fields):
        return False
    return is_unedited(fields) if CHECKSUM in fields else fields.get("core:label") in known_labels


def without_predictions(folder: list[Annotated], known_labels: Collection[str]) -> list[Annotated]:
    """Learning from the model's own answers would only entrench its mistakes."""
    kept = [
        replace(each, annotations=[note for note in each.annotations if not is_prediction(note, known_labels)])
        for each in folder
    ]
    advice = "correct their labels, or confirm each by deleting its core:generator"
    if not any(note.label for each in kept for note in each.annotations):
        raise InputError(f"every labelled annotation is Emitscope's own and unedited; {advice}")
    if skipped := sum(len(each.annotations) for each in folder) - sum(len(each.annotations) for each in kept):
        log.warning("skipped %d annotations that are Emitscope's own and unedited; %s", skipped, advice)
    return kept


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Says which of the folder's files an error is about."""
    try:
        yield
    except (InputError, OSError) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from None


def _by_channel(recording: Recording, annotations: list[Annotation]) -> list[Annotated]:
    """An annotation is of the first channel, unless `scan --sigmf` said otherwise."""
    channels: dict[int, list[Annotation]] = {}
    for annotation in annotations:
        channel = whole_number(CHANNEL, annotation.fields.get(CHANNEL, 0))
        if channel >= recording.channels:
            raise InputError(f"an annotation is of channel {channel}, but there are only {recording.channels}")
        channels.setdefault(channel, []).append(annotation)
    return [Annotated(recording, channel, own) for channel, own in (channels or {0: []}).items()]


def _whole_labels(recording: Recording) -> Iterator[Annotation]:
    common = recording.metadata.get("global", {})
    given: object = next((common[key] for key in WHOLE_LABEL_KEYS if common.get(key) is not None), [])
    for label in given if isinstance(given, list) else [given]:
        yield Annotation(recording.offset, recording.offset + recording.sample_count, str(label), None, {})


def _usable(recording: Recording, spellings: dict[str, str]) -> Iterator[Annotation]:
    end = recording.offset + recording.sample_count
    for annotation in [*annotations(recording), *_whole_labels(recording)]:
        start = annotation.start_sample
        if start >= end:
            raise InputError(f"an annotation starts at sample {start}, but the recording ends at {end}")
        if annotation.stop_sample == start:
            log.warning("%s: skipped the annotation at sample %d, which has no length", recording.path, start)
            continue
        label = " ".join(unicodedata.normalize("NFC", annotation.label or "").split())
        if len(label) > MAX_LABEL_CHARACTERS or not label.isprintable():
            raise InputError(
                f"a label must be at most {MAX_LABEL_CHARACTERS} printable characters, not {reprlib.repr(label)}"
            )
        yield replace(
            annotation,
            stop_sample=min(annotation.stop_sample, end),
            label=spellings.setdefault(label.casefold(), label) or None,
            band_hz=_band_within(recording, annotation),
        )


def _band_within(recording: Recording, annotation: Annotation) -> tuple[float, float] | None:
    if not annotation.band_hz:
        return None
    tuning = recording.capture_at(annotation.start_sample - recording.offset).tuning
    lowest, highest = tuning.band_hz(recording.format.real)
    for origin in (0, tuning.center_frequency):  # edges should be absolute, but some tools write them from the centre
        low, high = max(annotation.band_hz[0] + origin, lowest), min(annotation.band_hz[1] + origin, highest)
        if low <= high:
            return (low, high) if high - low < WHOLE_FRACTION * (highest - lowest) else None
    raise InputError(
        f"the annotation at sample {annotation.start_sample} spans {annotation.band_hz[0]:.10g} to "
        f"{annotation.band_hz[1]:.10g} Hz, outside the recording's {lowest:.10g} to {highest:.10g} Hz"
    )
