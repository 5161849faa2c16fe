"""What a file's name says of its samples, and whose word counts: a flag's, then the header's, then the name's."""

import logging
import math
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple, TypeVar

from emitscope.samples import SPELLINGS, InputError, SampleFormat, Tuning, sample_format
from emitscope.sources.formats.compressed import unpacked_name
from emitscope.sources.formats.name_figures import figures_in
from emitscope.sources.source import Overrides
from emitscope.units import hertz

_WORDS = "|".join(sorted({*SPELLINGS, *SPELLINGS.values(), "cu8", "cu16"}))
_FORMAT_WORD = re.compile(rf"(?<![a-z0-9])(?:{_WORDS})(?:_[lb]e)?(?![a-z0-9])")
"""These count anywhere in a name."""
_REAL_ENDINGS = {".f32": "rf32", ".f64": "rf64", ".s16": "ri16", ".s8": "ri8", ".u8": "ru8"}
FORMAT_ENDINGS = {
    ".data": "cu8",
    ".complex16u": "cu8",
    ".complex16s": "ci8",
    ".complex32u": "cu16",
    ".complex32s": "ci16",
    ".complex": "cf32",
    ".cfile": "cf32",
    ".c8": "ci8",
    ".c16": "ci16",
    ".c32": "ci32",
    **_REAL_ENDINGS,
}
DOUBTFUL_ENDINGS = (".data", *_REAL_ENDINGS)
"""Other writers give these to other formats."""
_GQRX = re.compile(r"gqrx_\d{8}_\d{6}_(\d+)_(\d+)_fc(?![a-z0-9])")
_UTC = re.compile(r"(?<!\d)(\d{8})[-_t](\d{6})z(?![a-z0-9])|gqrx_(\d{8})_(\d{6})_")
"""A time without a Z may be local, but GQRX's is UTC."""
_KIWI = re.compile(r"\d{8}t\d{6}z_(\d+)_(?:.*_)?iq\.wav$")
_OSMOCOM = re.compile(r"-f(\d\.\d+e[-+]\d\d)-s(\d\.\d+e[-+]\d\d)(?![a-z0-9])")
_URH = re.compile(r"(?:^|-)(\d+(?:[_.,]\d+)?[kmg]?)hz-(\d+(?:[_.,]\d+)?[kmg]?)sps")
"""URH writes a decimal point as an underscore, and may add the bandwidth after the rate."""
_GAMUTRF = re.compile(r"\d_\d+hz_(?:.*_)?\d+sps\.(?:raw|([ius])(8|16|32))$")
"""Its endings name one component of a complex sample."""

log = logging.getLogger(__name__)
Value = TypeVar("Value")


class Named(NamedTuple):
    rates: set[float]
    centres: set[float]
    doubts: Sequence[str] = ()
    """Words that may be a frequency or a rate, but may be something else."""


def named_format_ending(path: Path) -> SampleFormat | None:
    ending = path.suffix.lower()
    if (match := _GAMUTRF.search(path.name.lower())) and (match[1] or "gamutrf" in path.name.lower()):
        return sample_format(f"c{match[1].replace('s', 'i')}{match[2]}" if match[1] else "cf32")
    with suppress(InputError):
        return None if ending == ".rf64" else sample_format(FORMAT_ENDINGS.get(ending, ending[1:]))
    return None


def named_format(path: Path) -> SampleFormat | None:
    path = unpacked_name(path)
    if _GQRX.search(path.name.lower()):
        return sample_format("cf32")
    words = set(map(sample_format, _FORMAT_WORD.findall(path.name.lower())))
    if (by_ending := named_format_ending(path)) and not (words and path.suffix.lower() in DOUBTFUL_ENDINGS):
        return by_ending
    return words.pop() if len(words) == 1 else None


def named_tunings(path: Path) -> Named:
    name = path.name.lower()
    if match := _GQRX.search(name) or _OSMOCOM.search(name) or _URH.search(name):
        centre, rate = (hertz(re.sub("[_,]", ".", figure)) for figure in match.groups())
        return Named({rate}, {centre})
    if match := _KIWI.search(name):
        return Named(set(), {float(match[1])})
    return Named(*figures_in(path.name))


def named_time_ns(path: Path) -> int | None:
    with suppress(ValueError):
        if match := _UTC.search(path.name.lower()):
            time = datetime.strptime("".join(match.groups("")), "%Y%m%d%H%M%S").replace(tzinfo=UTC)
            return round(time.timestamp()) * 10**9
    return None


def tuning_of(path: Path, overrides: Overrides, rate: float | None = None, centre: float | None = None) -> Tuning:
    """``rate`` and ``centre`` are what the file's header says."""
    rates, centres, doubts = named_tunings(path)
    rate = overridden(path, "--rate", overrides.sample_rate, rate)
    if rate is None:
        if len(rates) != 1:
            raise InputError(f"{'its name gives several rates' if rates else 'its rate is not stated'}; give --rate")
        rate = min(rates)
        log.info("%s: going by its name, the rate is %.10g S/s", path, rate)
    if not rates and centres == {rate}:  # people write rates in hertz too
        centres = set()
    if overrides.center_frequency is not None:
        centre = overridden(path, "--freq", overrides.center_frequency, centre)
    elif centre is not None:
        if len(centres) == 1 and abs(min(centres) - centre) > rate:
            log.warning("%s: its header's centre, %.12g Hz, is used, and not its name's; see --freq", path, centre)
    elif len(centres) == 1:
        centre = min(centres)
        log.info("%s: going by its name, the centre is %.12g Hz", path, centre)
    elif centres:
        log.warning("%s: its name gives several frequencies, so none is used; give --freq", path)
    elif doubts:
        log.warning("%s: %s in its name may not be the centre, so it is not used; give --freq", path, doubts[0])
    return Tuning.checked(rate, centre or 0.0)


def rate_of_step(step_s: float) -> float | None:
    """A rate that is stored as its reciprocal seldom divides back to a round number."""
    return float(f"{1 / step_s:.15g}") if step_s > 0 else None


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
    wanted = SPELLINGS.get(wanted, wanted)
    real, same_numbers = wanted.startswith("r"), wanted[1:] in (stated.name[1:], stated.name[1:].partition("_")[0])
    if not same_numbers or not (real or (wanted.startswith("c") and (components == 1 or components % 2 == 0))):
        log.warning("%s: --format is not used, as the header says %s", path, stated.name)
        return stated, channels
    return stated.as_real(real), components if real else max(components // 2, 1)
