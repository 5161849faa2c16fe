"""Opens a SigMF recording: where its samples are, with their tunings, gaps and times."""

import hashlib
import logging
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from operator import itemgetter
from pathlib import Path
from typing import Any

from emitscope.samples import InputError, Tuning, sample_format
from emitscope.sigmf.metadata import (
    DATA,
    META,
    Fields,
    count_of,
    dataset_name,
    positions,
    read_metadata,
    segments,
    time_ns_of,
)
from emitscope.sources.formats import compressed
from emitscope.sources.formats.names import overridden
from emitscope.sources.formats.segments import Segment, recordings_by_rate, runs_of_one_rate
from emitscope.sources.recording import Blocks, Dataset, Recording, checked_channels, read_span, whole_samples
from emitscope.sources.source import Overrides

MISMATCH = "%s: the samples do not match its core:sha512, so they are damaged or are others"
DATETIME_ERROR_S = 0.01
"""Captures whose times disagree with their samples by more than this have a gap between them."""
CAPTURE_RATES = "sdrangel:sample_rate", "core:sample_rate"
"""SigMF has one rate, but SDRangel and early writers give each capture its own."""
KNOWN_EXTENSIONS = {
    "adsb",
    "antenna",
    "capture_details",
    "emitscope",
    "sdrangel",
    "signal",
    "spatial",
    "traceability",
    "wifi",
}
"""Those that are read, or that leave the samples' meaning alone."""

Placed = Sequence[tuple[int, Fields]]
"""Captures or annotations, each with its position in the dataset."""

log = logging.getLogger(__name__)


def open_pair(meta: Path, overrides: Overrides) -> Iterator[Recording]:
    document = read_metadata(meta)
    named = dataset_name(meta.name, document)
    if not (data := next((path for path in dataset_paths(meta, named) if path.is_file()), None)):
        if document["global"].get("core:metadata_only"):
            raise InputError("the recording is marked core:metadata_only, so it has no samples")
        raise InputError(f"its samples, {named}, are not beside it")
    dataset = compressed.dataset_of(data)
    for recording in recordings_of(meta, document, dataset, overrides):
        yield replace(recording, bare=dataset.plain and dataset.size == recording.sample_count * recording.row_bytes)


def dataset_paths(meta: Path, name: str) -> list[Path]:
    """Where its samples may be: the file may have been compressed since."""
    return [meta.with_name(name + ending) for ending in ("", *compressed.COMPRESSED_ENDINGS)]


def find_metadata(path: Path) -> Path | None:
    """Given either file of a pair, their common stem, or a foreign file that the metadata names as its dataset."""
    ending = path.suffix.lower()
    if ending == META:
        return path
    for meta_ending in (META, META.upper()):
        if (meta := Path(f"{path}{meta_ending}")).is_file() and not path.exists():
            return meta
        for candidate in (meta, path.with_name(path.stem + meta_ending)):
            if candidate.is_file() and (ending == DATA or _describes(candidate, path)):
                return candidate
    return None


def recordings_of(path: Path, document: Fields, dataset: Dataset, overrides: Overrides) -> Iterator[Recording]:
    """One, unless the captures' rates differ."""
    common, listed = document["global"], segments(document, "captures") or [{}]
    format_name = overridden(path, "--format", overrides.format, common.get("core:datatype"))
    if format_name is None:
        raise InputError("the metadata has no core:datatype; give --format")
    _check_extensions(path, common)
    tunings = _tunings(path, common, listed, overrides)
    kind, channels = sample_format(format_name), checked_channels(count_of(common, "core:num_channels", 1))
    headers, row_bytes = [count_of(capture, "core:header_bytes") for capture in listed], kind.sample_bytes * channels
    sample_bytes = max(dataset.size - sum(headers) - count_of(common, "core:trailing_bytes"), 0)
    total, offset = whole_samples(dataset.path, sample_bytes, row_bytes), count_of(common, "core:offset")
    if (starts := positions(listed, offset)) != sorted(starts):
        raise InputError("the captures are not in order of core:sample_start")
    starts[0] = 0  # whatever comes before the first capture is read as part of it
    if starts[-1] > total:
        raise InputError(f"a capture starts at sample {starts[-1]}, but the dataset holds only {total}")
    stored: list[Segment] = []
    at, starts = 0, [*starts, total]
    for number, tuning in enumerate(tunings):
        lost = _lost_between(listed[number - 1], listed[number], stored[-1]) if stored else offset
        count = starts[number + 1] - starts[number]
        stored.append(Segment(at + headers[number], count, tuning, lost, time_ns_of(listed[number])))
        at = stored[-1].offset + stored[-1].count * row_bytes
    runs = runs_of_one_rate(stored)
    notes = segments(document, "annotations") if len(runs) > 1 else []
    placed_notes = sorted(zip(positions(notes, offset), notes, strict=True), key=itemgetter(0))
    for run, recording in zip(runs, recordings_by_rate(dataset, kind, channels, stored), strict=True):
        own = document
        if len(runs) > 1:
            start, stop = starts[run.start], starts[run.stop]
            first, last = (bisect_left(placed_notes, edge, key=itemgetter(0)) for edge in (start, stop))
            own = _part(document, recording, start, [(starts[n], listed[n]) for n in run], placed_notes[first:last])
        if overrides.sample_rate is not None and any(key in each for each in listed for key in CAPTURE_RATES):
            own = {**own, "captures": [_without(each, *CAPTURE_RATES) for each in own["captures"]]}
        if run is runs[-1] and isinstance(sha512 := common.get("core:sha512"), str) and sha512.strip():
            extents = [(each.offset, each.count * row_bytes) for each in stored[run.start :]]
            recording = replace(recording, blocks=Verified(path, dataset, extents, sha512, recording.blocks))
        yield replace(recording, path=path, metadata=own)


def _check_extensions(path: Path, common: Fields) -> None:
    listed = common.get("core:extensions")
    for extension in listed if isinstance(listed, list) else []:
        match extension:
            case {"name": str(name), "optional": False} if name not in KNOWN_EXTENSIONS:
                log.warning("%s: it requires the unknown extension %.60r, so it may be misread", path, name)


def _tunings(path: Path, common: Fields, listed: Sequence[Fields], overrides: Overrides) -> list[Tuning]:
    """A capture's fields are its alone: one without a frequency does not have the last one's."""
    rates = [_first(*map(each.get, CAPTURE_RATES), common.get("core:sample_rate")) for each in listed]
    centres = [_first(each.get("core:frequency"), common.get("core:frequency")) for each in listed]
    rate, centre = overrides.sample_rate, overrides.center_frequency
    if rate is None and None in rates:
        raise InputError("the metadata has no core:sample_rate; give --rate")
    for flag, given, values in ("--rate", rate, rates), ("--freq", centre, centres):
        overridden(path, flag, given, _first(*(value for value in values if value != given)))
    if centre is None and None in centres and any(centres):
        log.warning("%s: capture %d has no core:frequency, so its frequencies are offsets", path, centres.index(None))
    return [
        Tuning.checked(_first(rate, own_rate), _first(centre, own_centre, 0.0))
        for own_rate, own_centre in zip(rates, centres, strict=True)
    ]


def _part(document: Fields, recording: Recording, start: int, captures: Placed, notes: Placed) -> Fields:
    """The metadata of a run of captures from ``start``, as if it were a file of its own."""

    def moved(placed: Placed) -> list[dict[str, Any]]:
        return [{**fields, "core:sample_start": recording.offset + at - start} for at, fields in placed]

    common = _without(document["global"], "core:sha512", "core:offset") | {"core:sample_rate": recording.sample_rate}
    common |= {"core:offset": recording.offset} if recording.offset else {}
    return {**document, "global": common, "captures": moved(captures), "annotations": moved(notes)}


def _first(*values: Any) -> Any:
    return next((value for value in values if value is not None), None)


def _without(fields: Fields, *names: str) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if name not in names}


@dataclass
class Verified:
    """`Blocks` that check the dataset's hash on the way, the first time that it is read from end to end."""

    path: Path
    dataset: Dataset
    extents: Sequence[tuple[int, int]]
    sha512: str
    unverified: Blocks
    matches: bool | None = None
    """Once it has been read."""

    def __call__(self, first_byte: int) -> Iterator[bytes]:
        if first_byte or self.matches is not None:
            yield from self.unverified(first_byte)
            return
        digest, at, base = hashlib.sha512(), 0, self.dataset.offset
        with self.dataset.open() as file:
            for offset, length in [*self.extents, (self.dataset.size, 0)]:
                for block in read_span(file, base + at, max(offset - at, 0)):
                    digest.update(block)
                for block in read_span(file, base + offset, length):
                    digest.update(block)
                    yield block
                at = offset + length
        self.matches = digest.hexdigest() == self.sha512.strip().lower()
        if not self.matches:
            log.warning(MISMATCH, self.path)


def _describes(meta: Path, path: Path) -> bool:
    with suppress(InputError):
        return dataset_name(meta.name, read_metadata(meta)) == path.name
    return False


def _lost_between(before: Fields, after: Fields, earlier: Segment) -> int:
    """Negative where the stream went backward."""
    stored, rate = earlier.count, earlier.tuning.sample_rate
    if after.get("core:global_index") is not None:
        first = count_of(before, "core:global_index", count_of(before, "core:sample_start"))
        return count_of(after, "core:global_index") - first - stored
    first_ns, second_ns = earlier.time_ns, time_ns_of(after)
    if first_ns is None or second_ns is None or first_ns == second_ns:
        return 0
    missing_s = (second_ns - first_ns) / 1e9 - stored / rate
    error_s = DATETIME_ERROR_S if first_ns % 10**9 or second_ns % 10**9 else 1
    return min(round(missing_s * rate), 2**48) if abs(missing_s) > error_s else 0
