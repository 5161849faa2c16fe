"""MATLAB files, among them the recordings of Keysight's and Tektronix's analysers."""

import logging
import re
import reprlib
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from emitscope import units
from emitscope.samples import InputError, SampleFormat, Tuning
from emitscope.sources.formats.matlab_variables import Variable, read_variables
from emitscope.sources.formats.names import paired_format, rate_of_step, tuning_of
from emitscope.sources.recording import BLOCK_BYTES, Capture, Recording, checked_channels, open_parts
from emitscope.sources.source import Overrides

RATE_NAMES = ("fs", "samplerate", "samprate", "samplingrate", "samplingfrequency", "samplefrequency")
CENTRE_NAMES = ("inputcenter", "fc", "centerfrequency", "centrefrequency", "centerfreq", "centrefreq")
FEWEST_VARIABLE_SAMPLES = 16
"""A shorter array is a setting."""
FREQUENCY_DOMAIN = 1

log = logging.getLogger(__name__)


def open_matlab(path: Path, overrides: Overrides) -> Iterator[Recording]:
    variables = read_variables(path)
    settings = {_plain(each.name): each for each in variables if each.size == 1}
    arrays = [each for each in variables if each.length >= FEWEST_VARIABLE_SAMPLES and each.size]
    traces = {each.name: [each] for each in arrays if "xdelta" in settings and re.fullmatch(r"Y\d*", each.name)}
    series, tuning = traces or _series(arrays), _tuning(path, settings, overrides)
    yield from open_parts({name: partial(_open_series, path, own, tuning, overrides) for name, own in series.items()})


def _plain(name: str) -> str:
    return name.lower().replace("_", "").removesuffix("hz")


def _tuning(path: Path, settings: dict[str, Variable], overrides: Overrides) -> Tuning:
    def setting(names: Sequence[str], highest_mhz: float = 0) -> float | None:
        if not (found := next((settings[name] for name in names if name in settings), None)):
            return None
        return units.stated_hertz(f"{path}: {found.name}", float(found.rows(0, 1)[0, 0]), highest_mhz)

    if setting(["xdomain"]) == FREQUENCY_DOMAIN:
        raise InputError("it holds a spectrum, not samples; save a recording or a time trace")
    rate = rate_of_step(setting(["xdelta"]) or 0) or setting(RATE_NAMES, units.HIGHEST_LIKELY_MSPS)
    baseband = setting(["inputzoom"]) == 0  # such real samples begin at 0 Hz, wherever the display is centred
    return tuning_of(
        path, overrides, rate or None, 0.0 if baseband else setting(CENTRE_NAMES, units.HIGHEST_LIKELY_MHZ)
    )


def _series(arrays: list[Variable]) -> dict[str, list[Variable]]:
    """Each is one array, or I and Q. Beside complex samples, a real array is an axis or a result."""
    named = {each.name.lower(): each for each in arrays}
    chosen = [each for each in arrays if each.is_complex]
    if not chosen and {"i", "q"} <= named.keys() and named["i"].size == named["i"].length == named["q"].size:
        return {"IQ": [named["i"], named["q"]]}
    if not (chosen := chosen or [each for name, each in named.items() if name not in ("t", "time")]):
        raise InputError("it holds no array of samples; one inside a struct or a cell must be saved by itself")
    return {each.name: [each] for each in chosen}


def _open_series(path: Path, arrays: list[Variable], tuning: Tuning, overrides: Overrides) -> Iterator[Recording]:
    first = arrays[0]
    across = checked_channels(min(first.shape) * len(arrays))
    paired = not first.is_complex and across == 2
    stated = SampleFormat.of(first.component).as_real(not (paired or first.is_complex))
    kind, channels = paired_format(path, overrides, stated, 1 if paired else across)
    log.info("%s: %s is taken as %d channel(s) of %s", path, reprlib.repr(first.name), channels, kind.name)
    blocks = partial(_blocks, arrays, kind.sample_bytes * channels)
    yield Recording(path, path, kind, [Capture(0, 0, first.length, tuning)], blocks, channels)


def _blocks(arrays: list[Variable], row_bytes: int, first_byte: int) -> Iterator[bytes]:
    step = BLOCK_BYTES // row_bytes
    for start in range(first_byte // row_bytes, arrays[0].length, step):
        columns = [each.rows(start, start + step) for each in arrays]
        yield np.hstack(columns, dtype=arrays[0].component, casting="unsafe").tobytes()
