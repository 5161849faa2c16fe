"""Options that several subcommands share."""

import math
import re
from argparse import Action, ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from emitscope.analysis.model import CLASSIFIERS, Model
from emitscope.samples import FORMAT_HELP
from emitscope.sources.source import Overrides
from emitscope_engines.engine import DEVICES

WIDEST_SNR_DB = 200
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


def decibels(text: str) -> float:
    if not abs(value := float(text.replace("−", "-"))) <= WIDEST_SNR_DB:
        raise ArgumentTypeError(f"must be within ±{WIDEST_SNR_DB} dB, not {text}")
    return value


def add_engine_options(parser: ArgumentParser) -> None:
    parser.add_argument("--device", choices=DEVICES, default="auto", help="where the analysis runs (default: auto)")
    add_model_option(parser)


def add_model_option(parser: ArgumentParser) -> None:
    """Both options end up in ``model``, as a `ModelChoice`."""
    parser.add_argument(
        "--model", action=_ChooseModel, type=Path, metavar="FOLDER", help="a model from `emitscope train`"
    )
    parser.add_argument(
        "--classifier",
        action=_ChooseModel,
        dest="model",
        choices=CLASSIFIERS,
        metavar="NAME",
        help="acfict for the first paper's hybrid network, or another that `emitscope papers` trained",
    )


class _ChooseModel(Action):
    def __call__(self, parser: ArgumentParser, options: Namespace, value: Any, option: str | None = None) -> None:
        if self.choices:
            options.model = Model.of(options.model, value)
        else:
            options.model = Model.of(value, options.model.classifier) if isinstance(options.model, Model) else value


def model_arguments(options: Namespace) -> list[str]:
    """What gives another `emitscope` process the same model."""
    model = Model.of(options.model)
    return [*(["--model", str(model.folder)] if model.folder else []), "--classifier", model.classifier]


def add_sample_options(parser: ArgumentParser) -> None:
    parser.add_argument("--rate", type=hertz, metavar="HZ", help="sample rate, such as 2.4M")
    parser.add_argument("--freq", type=hertz, metavar="HZ", help="centre frequency, such as 433.92M")
    parser.add_argument("--format", help=FORMAT_HELP)


def overrides(options: Namespace) -> Overrides:
    return Overrides(options.rate, options.freq, options.format)
