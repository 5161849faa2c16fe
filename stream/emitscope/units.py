"""Quantities as people type them."""

import re

from emitscope.samples import InputError

HIGHEST_LIKELY_MHZ = 6000
"""Where common receivers end: a bare number below this may be meant as megahertz."""
_PREFIXES = {"": 0, "k": 3, "m": 6, "g": 9}


def hertz(text: str) -> float:
    """2400000, 2.4e6, 2.4M, 2.4 MHz or 2.4MS/s. A small m means mega too: no receiver tunes in millihertz."""
    number = r"([-+]?(?:\d+(?:_\d+)*\.?\d*|\.\d+))(?:e([-+]?\d{1,3}))?"
    match = re.fullmatch(rf"{number}\s*([kmg]?)(?:hz|s/s|sps)?", text.strip().lower())
    if not match:
        raise InputError(f"{text[:80]!r} is not a frequency; write it like 2400000, 2.4e6 or 2.4M")
    return float(f"{match[1]}e{int(match[2] or 0) + _PREFIXES[match[3]]}")  # a product would round
