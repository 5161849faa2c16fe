"""The `emitscope` command. Each subcommand is a module with ``add_arguments`` and ``main``, loaded only when chosen."""

import argparse
import logging
import os
import re
import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from io import TextIOWrapper
from typing import Any, NoReturn

from emitscope.samples import InputError
from emitscope.text import printable
from emitscope_engines.engine import EngineError
from emitscope_engines.replacing import WriteError

COMMANDS = {
    "demo": "watch emitters come and go in a simulated live stream",
    "scan": "find and name the emissions in recordings",
    "view": "look through recordings in the dashboard, down to single pulses",
    "run": "run the live pipeline",
    "stage": "run one stage of the pipeline in this process",
    "tail": "print what a pipeline publishes",
    "dashboard": "serve one dashboard over pipelines that run elsewhere",
    "history": "list or export past emitters, emissions and alerts",
    "report": "write a printable report of a history or of recordings",
    "simulate": "write a simulated recording, or push a simulated live stream",
    "bench": "measure the pipeline's latency and highest rate",
    "evaluate": "score a model on the benchmark tasks, or on your annotated recordings",
    "train": "train the networks, or teach them a new label from your recordings",
    "papers": "repeat the two source papers' experiments",
    "build-engines": "build and cache the TensorRT plans for this GPU",
    "keygen": "make a key pair, for endpoints beyond loopback",
    "doctor": "check the installation",
}
INTERRUPTED = 130

log = logging.getLogger("emitscope")


class _Formatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        """A file's name must not drive the terminal. A message's own further lines are indented."""
        return "emitscope: " + "\n  ".join(map(printable, record.message.split("\n  ")))


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self._negative_number_matcher = re.compile(r"-\.?\d")  # so that -200k is a value, as from Python 3.14

    def error(self, message: str) -> NoReturn:
        super().error(printable(message))


def main(arguments: Sequence[str] | None = None, loaded: Callable[[], None] = lambda: None) -> int:
    """``loaded`` is called once the command has been imported."""
    arguments = sys.argv[1:] if arguments is None else arguments
    (handler := logging.StreamHandler()).setFormatter(_Formatter())
    logging.basicConfig(handlers=[handler])
    for package in ("emitscope", "emitscope_engines", "emitscope_tools"):
        logging.getLogger(package).setLevel(logging.INFO)
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for a name that the terminal cannot spell
    try:
        options = parse(arguments)
        loaded()
        options.arguments = arguments  # for a command that starts itself again
        return options.main(options) or 0
    except BrokenPipeError:  # as after `| head`; Python would fail again when it flushes on exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (InputError, EngineError, WriteError, OSError) as error:
        log.error(
            "error: %s",
            f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else error,
        )
        return 1
    except KeyboardInterrupt:
        return INTERRUPTED


def parse(arguments: Sequence[str]) -> argparse.Namespace:
    if not arguments or arguments[0] == "help":
        arguments = [*arguments[1:2], "--help"]
    options, unknown = _parser(arguments[0]).parse_known_args(arguments)
    refuse = vars(options).pop("refuse")
    if unknown:  # argparse would show the list of commands, and not this command's options
        refuse(f"unrecognized arguments: {' '.join(unknown)}")
    return options


def _parser(chosen: str) -> argparse.ArgumentParser:
    parser = _Parser(
        prog="emitscope",
        description="A passive radio monitor: samples in, named emitters out.",
        epilog="Begin with `emitscope demo`. `emitscope COMMAND --help` lists a command's options.",
    )
    if chosen not in COMMANDS:
        from importlib.metadata import version

        parser.add_argument("--version", action="version", version=f"emitscope {version('emitscope')}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        if name == chosen:
            module = import_module(f"{__name__}.{name.replace('-', '_')}")
            module.add_arguments(command)
            command.set_defaults(main=module.main)
        command.set_defaults(refuse=command.error)
    return parser
