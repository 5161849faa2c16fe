"""Rohde & Schwarz's iq-tar: samples, and the XML file that describes them."""

import logging
import reprlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from xml.etree import ElementTree

import numpy as np

from emitscope.protocol.wire import whole_number
from emitscope.samples import InputError, SampleFormat
from emitscope.sources.formats.compressed import dataset_of
from emitscope.sources.formats.names import paired_format, tuning_of
from emitscope.sources.recording import Dataset, Recording, dataset_recording
from emitscope.sources.source import Overrides

ROOT = b"<RS_IQ_TAR_FileFormat"
MAX_XML_BYTES = 2**23
_TYPES = {"int8": "i1", "int16": "<i2", "int32": "<i4", "float32": "<f4", "float64": "<f8"}

log = logging.getLogger(__name__)


class Polar(SampleFormat):
    """A magnitude, and then a phase in radians."""

    def decode(self, payload: bytes | memoryview) -> np.ndarray:
        pairs = super().decode(payload)
        with np.errstate(invalid="ignore"):
            return pairs.real * np.exp(1j * pairs.imag)


def open_unpacked(path: Path, overrides: Overrides) -> Iterator[Recording]:
    """Given the XML file, with the samples beside it."""

    def sibling(name: str) -> Dataset | None:
        return dataset_of(data) if name and (data := path.parent / name).is_file() else None

    with path.open("rb") as file:
        yield recording_of(path, file.read(MAX_XML_BYTES + 1), sibling, overrides)


def recording_of(path: Path, xml: bytes, find: Callable[[str], Dataset | None], overrides: Overrides) -> Recording:
    if len(xml) > MAX_XML_BYTES:
        raise InputError(f"its XML is larger than the limit of {MAX_XML_BYTES >> 20} MiB")
    try:
        root = ElementTree.fromstring(xml)
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise InputError(f"its XML cannot be read: {error}") from None
    name = PureWindowsPath(_text(root, "DataFilename")).name
    if not (dataset := find(name)):
        raise InputError(f"its samples, {reprlib.repr(name)}, are missing")
    stated, channels = _format(root), whole_number("NumberOfChannels", _number(root, "NumberOfChannels") or 1)
    stated_bytes = whole_number("Samples", _number(root, "Samples") or 0) * stated.sample_bytes * channels
    if dataset.size < stated_bytes:
        log.warning("%s: it is shorter than its header says; reading what is there", path)
    kind, channels = paired_format(path, overrides, stated, channels)
    tuning = tuning_of(path, overrides, _number(root, "Clock") or None, _number(root, ".//CenterFrequency") or None)
    dataset = replace(dataset, size=min(dataset.size, stated_bytes or dataset.size))
    return replace(dataset_recording(dataset, kind, tuning, channels), path=path)


def _format(root: ElementTree.Element) -> SampleFormat:
    layout, type_name = _text(root, "Format").lower(), _text(root, "DataType").lower()
    if type_name in _TYPES and layout in ("complex", "real"):
        return SampleFormat.of(np.dtype(_TYPES[type_name])).as_real(layout == "real")
    if type_name in ("float32", "float64") and layout == "polar":
        return Polar(f"polar {type_name}", np.dtype(_TYPES[type_name]), real=False)
    raise InputError(f"iq-tar has no samples of Format {reprlib.repr(layout)} and DataType {reprlib.repr(type_name)}")


def _text(root: ElementTree.Element, place: str) -> str:
    return root.findtext(place, "").strip()


def _number(root: ElementTree.Element, place: str) -> float | None:
    try:
        return float(text) if (text := _text(root, place)) else None
    except ValueError:
        raise InputError(f"its {place.lstrip('./')} must be a number, not {reprlib.repr(text)}") from None
