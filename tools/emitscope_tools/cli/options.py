"""Options that several subcommands share."""

import math
import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from emitscope.samples import FORMAT_HELP
from emitscope.sources.source import Overrides
from emitscope_engines.engine import DEVICES

Number = TypeVar("Number", int, float)
_PREFIXES = {"": 0, "k": 3, "m": 6, "g": 9}


def hertz(text: str) -> float:
    """2400000, 2.4e6, 2.4M, 2.4 MHz or 2.4MS/s. A small m means mega too: no receiver tunes in millihertz."""
    match = re.fullmatch(r"\s*([-+]?[\d_.]+(?:e[-+]?\d+)?)\s*([kmg]?)(?:hz|s/s|sps)?\s*", text.lower())
    if not match:
        raise ArgumentTypeError(f"{text!r} is not a frequency; write it like 2400000, 2.4e6 or 2.4M")
    return round(float(match[1]) * 10 ** _PREFIXES[match[2]], 6)


def at_least(least: Number) -> Callable[[str], Number]:
    def number(text: str) -> Number:
        value = type(least)(text)
        if not least <= value < math.inf:
            raise ArgumentTypeError(f"must be {least} or more, not {text}")
        return value

    return number


def add_engine_options(parser: ArgumentParser) -> None:
    parser.add_argument("--device", choices=DEVICES, default="auto", help="where the analysis runs (default: auto)")
    add_model_option(parser)


def add_model_option(parser: ArgumentParser) -> None:
    parser.add_argument("--model", type=Path, metavar="FOLDER", help="a model from `emitscope train`")


def add_sample_options(parser: ArgumentParser) -> None:
    parser.add_argument("--rate", type=hertz, metavar="HZ", help="sample rate, such as 2.4M")
    parser.add_argument("--freq", type=hertz, metavar="HZ", help="centre frequency, such as 433.92M")
    parser.add_argument("--format", help=FORMAT_HELP)


def overrides(options: Namespace) -> Overrides:
    return Overrides(options.rate, options.freq, options.format)
