"""Options that several subcommands share."""

import math
from argparse import Action, ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from emitscope import units
from emitscope.analysis.model import Model
from emitscope.samples import FORMAT_HELP, InputError
from emitscope.sources.source import Overrides
from emitscope_engines.engine import DEVICES

WIDEST_SNR_DB = 200
HIGHEST_PORT = 65535
Number = TypeVar("Number", int, float)


def quantity(read: Callable[[str], float]) -> Callable[[str], float]:
    """One of the readers in `units`, as an option's ``type``."""

    def checked(text: str) -> float:
        try:
            return read(text)
        except InputError as error:
            raise ArgumentTypeError(str(error)) from None

    return checked


def at_least(least: Number) -> Callable[[str], Number]:
    def number(text: str) -> Number:
        value = type(least)(text)
        if not least <= value < math.inf:
            raise ArgumentTypeError(f"must be {least} or more, not {text}")
        return value

    return number


def port_number(text: str) -> int:
    if not 0 <= (port := int(text)) <= HIGHEST_PORT:
        raise ArgumentTypeError(f"must be from 0 to {HIGHEST_PORT}, not {text}")
    return port


def decibels(text: str) -> float:
    if not abs(value := float(text.replace("−", "-"))) <= WIDEST_SNR_DB:
        raise ArgumentTypeError(f"must be within ±{WIDEST_SNR_DB} dB, not {text}")
    return value


def add_force_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--force", action="store_true", help="replace an output even if it has been edited, or is not Emitscope's"
    )


def add_engine_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--device", type=str.lower, choices=DEVICES, default="auto", help="where the analysis runs (default: auto)"
    )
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
        metavar="NAME",
        help="acfict for the first paper's hybrid network, or another that `emitscope papers` trained",
    )


class _ChooseModel(Action):
    def __call__(self, parser: ArgumentParser, options: Namespace, value: Any, option: str | None = None) -> None:
        if "--classifier" in self.option_strings:
            options.model = Model.of(options.model, value)
        else:
            options.model = Model.of(value, options.model.classifier) if isinstance(options.model, Model) else value


def model_arguments(options: Namespace) -> list[str]:
    """What gives another `emitscope` process the same model."""
    model = Model.of(options.model)
    return [*(["--model", str(model.folder)] if model.folder else []), "--classifier", model.classifier]


def add_sample_options(parser: ArgumentParser) -> None:
    parser.add_argument("--rate", type=quantity(units.rate_hertz), metavar="HZ", help="sample rate, such as 2.4M")
    parser.add_argument(
        "--freq", type=quantity(units.centre_hertz), metavar="HZ", help="centre frequency, such as 433.92M"
    )
    parser.add_argument("--format", help=FORMAT_HELP)


def add_site_options(parser: ArgumentParser) -> None:
    parser.add_argument("--config", type=Path, metavar="FILE", help="take the calibration and services from this file")
    parser.add_argument("--stream", metavar="NAME", help="the stream in --config whose calibration applies")
    for option, what in {"--services": "your own services", "--band-plan": "a band plan or bookmarks"}.items():
        parser.add_argument(option, action="append", default=[], type=Path, metavar="FILE", help=f"read {what}")


def overrides(options: Namespace) -> Overrides:
    return Overrides(options.rate, options.freq, options.format)
