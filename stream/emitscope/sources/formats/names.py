"""What a file's name says of its samples, and whose word counts: a flag's, then the header's, then the name's."""

import logging
import math
import re
from pathlib import Path
from typing import TypeVar

from emitscope.samples import InputError, SampleFormat, Tuning, sample_format
from emitscope.sources.source import Overrides
from emitscope.units import hertz

_SPELLINGS = {
    "cs8": "ci8",
    "sc8": "ci8",
    "cs16": "ci16",
    "sc16": "ci16",
    "cs32": "ci32",
    "fc32": "cf32",
    "fc64": "cf64",
}
FORMAT_WORDS = {*_SPELLINGS, *_SPELLINGS.values(), "cu8", "cu16"}
"""These count anywhere in a name."""
FORMAT_ENDINGS = {
    ".data": "cu8",
    ".complex16u": "cu8",
    ".complex16s": "ci8",
    ".complex32u": "cu16",
    ".complex32s": "ci16",
    ".complex": "cf32",
    ".cfile": "cf32",
}
_GQRX = re.compile(r"gqrx_\d{8}_\d{6}_(\d+)_(\d+)_fc(?![a-z0-9])")
_KIWI = re.compile(r"\d{8}t\d{6}z_(\d+)_(?:.*_)?iq\.wav$")
_URH = re.compile(r"(?:^|-)(\d+(?:[_.,]\d+)?)([kmg]?)hz-(\d+(?:[_.,]\d+)?)([kmg]?)sps")
"""URH writes a decimal point as an underscore, and may add the bandwidth after the rate."""
_QUANTITY = re.compile(r"(?<![a-z0-9])(?<!\d[.,])(\d+(?:[.,]\d+)?) ?([kmg]?)(hz|sps|)(?![a-z0-9])")

log = logging.getLogger(__name__)
Value = TypeVar("Value")


def typed_format(name: object) -> SampleFormat:
    """A SigMF datatype, or another program's word for one. Without a byte order it is little-endian."""
    if isinstance(name, str):
        word = _SPELLINGS.get(name.strip().lower(), name.strip().lower())
        name = f"{word}_le" if re.fullmatch(r"[cr](f32|f64|[iu]16|[iu]32)", word) else word
    return sample_format(name)


def named_format(path: Path) -> SampleFormat | None:
    name, ending = path.name.lower(), path.suffix.lower()
    if _GQRX.search(name):
        return typed_format("cf32")
    words = {typed_format(word) for word in re.split(r"[^a-z0-9]", name) if word in FORMAT_WORDS}
    if ending[1:] in FORMAT_WORDS:
        return typed_format(ending[1:])
    if ending in FORMAT_ENDINGS and not (ending == ".data" and words):  # not only rtl_433 calls its files .data
        return typed_format(FORMAT_ENDINGS[ending])
    return words.pop() if len(words) == 1 else None


def named_tunings(path: Path) -> tuple[set[float], set[float]]:
    """The sample rates and the frequencies in a name. As for rtl_433, a bare k is a rate and a bare M a frequency."""
    name = path.name.lower()
    if match := _GQRX.search(name):
        return {float(match[2])}, {float(match[1])}
    if match := _KIWI.search(name):
        return set(), {float(match[1])}
    if match := _URH.search(name):
        return {_hertz(match[3], match[4])}, {_hertz(match[1], match[2])}
    rates, frequencies = set(), set()
    for number, prefix, unit in _QUANTITY.findall(name):
        if unit == "sps" or (prefix, unit) == ("k", ""):
            rates.add(_hertz(number, prefix))
        elif unit == "hz" or prefix == "m":
            frequencies.add(_hertz(number, prefix))
    return rates, frequencies


def tuning_of(path: Path, overrides: Overrides, rate: float | None = None, centre: float | None = None) -> Tuning:
    """``rate`` and ``centre`` are what the file's header says."""
    rates, frequencies = named_tunings(path)
    rate = overridden(path, "--rate", overrides.sample_rate, rate)
    centre = overridden(path, "--freq", overrides.center_frequency, centre)
    if rate is None:
        if len(rates) != 1:
            raise InputError(f"{'its name gives several rates' if rates else 'its rate is not stated'}; give --rate")
        rate = min(rates)
        log.info("%s: going by its name, the rate is %.10g S/s", path, rate)
    if centre is None and len(frequencies) > 1:
        log.warning("%s: its name gives several frequencies, so none is used; give --freq", path)
    elif centre is None and frequencies and (rates or frequencies != {rate}):  # people write rates in hertz too
        centre = min(frequencies)
        log.info("%s: going by its name, the centre is %.12g Hz", path, centre)
    return Tuning.checked(rate, centre or 0.0)


def overridden(path: Path, flag: str, given: Value | None, stated: Value | None) -> Value | None:
    """A flag meant for a batch's raw files also reaches those that describe themselves, so a clash is reported."""
    if given is None or stated is None:
        return stated if given is None else given
    close = isinstance(given, float) and isinstance(stated, int | float) and math.isclose(given, stated)
    if given != stated and not close:
        log.warning("%s: %s overrides the %.40s that the file states", path, flag, stated)
    return given


def paired_format(path: Path, overrides: Overrides, stated: SampleFormat, channels: int) -> tuple[SampleFormat, int]:
    """A header is right about its numbers' type. ``--format`` can only say whether they pair up as I and Q."""
    if overrides.format is None:
        return stated, channels
    wanted, components = overrides.format.strip().lower(), channels * (1 if stated.real else 2)
    wanted = _SPELLINGS.get(wanted, wanted)
    real, same_numbers = wanted.startswith("r"), wanted[1:] in (stated.name[1:], stated.name[1:].partition("_")[0])
    if not same_numbers or not (real or (wanted.startswith("c") and (components == 1 or components % 2 == 0))):
        log.warning("%s: --format is not used, as the header says %s", path, stated.name)
        return stated, channels
    return stated.as_real(real), components if real else max(components // 2, 1)


def _hertz(number: str, prefix: str) -> float:
    return hertz(re.sub("[_,]", ".", number) + prefix)
