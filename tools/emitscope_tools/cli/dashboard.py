import logging
import os
import re
import signal
import threading
import webbrowser
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from emitscope.pipeline.supervisor import STOP_SIGNALS
from emitscope.protocol import wire
from emitscope.protocol.access import Access
from emitscope.samples import InputError
from emitscope_tools.cli import keys
from emitscope_tools.cli.options import port_number

TOKEN_VARIABLE = "EMITSCOPE_DASHBOARD_TOKEN"
_TOKEN = re.compile(r"[!-~]{16,512}")
_NAMED = re.compile(r"([\w.-]+)=(.+)")

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "pipelines",
        nargs="*",
        default=[wire.OUTPUT_ENDPOINT],
        metavar="[NAME=]ENDPOINT",
        help=f"where each pipeline publishes (default: {wire.OUTPUT_ENDPOINT})",
    )
    add_listening_options(parser)
    keys.add_own_key_options(parser, "connect to another host without keys, and without a warning")
    parser.add_argument(
        "--server-key",
        action="append",
        default=[],
        metavar="[NAME=]FILE.key",
        help="the public key of the pipeline NAME, or of all the rest, if not that of --key; may be repeated",
    )


def add_listening_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--dashboard-port", type=port_number, metavar="PORT", help="(default: 8050 or, if that is in use, any)"
    )
    parser.add_argument(
        "--dashboard-host",
        default="127.0.0.1",
        metavar="HOST",
        help=f"beyond loopback it asks for a token: ${TOKEN_VARIABLE}, or one that it logs (default: %(default)s)",
    )
    parser.add_argument("--open", action=BooleanOptionalAction, help="open the dashboard in a browser")


def main(options: Namespace) -> None:
    endpoints = _by_name(options.pipelines, "pipeline", lambda endpoint: re.sub(r"^\w+://", "", endpoint))
    server_keys = _by_name(options.server_key, "--server-key", lambda _: "")
    if strangers := server_keys.keys() - endpoints.keys() - {""}:
        raise InputError(f"--server-key names {min(strangers)}, but the pipelines are {', '.join(endpoints)}")
    pipelines = [
        (name, endpoint, Access.load(options.key, server_keys.get(name, server_keys.get("")), (), options.insecure))
        for name, endpoint in endpoints.items()
    ]
    stop = threading.Event()
    for number in STOP_SIGNALS:
        signal.signal(number, lambda *_: stop.set())
    with serving(options, pipelines):
        stop.wait()


@contextmanager
def serving(options: Namespace, pipelines: Sequence[tuple[str, str, Access]]) -> Iterator[None]:
    from emitscope.dashboard.server import Dashboard, Subscription  # slow to import, and of no use to a worker

    token = os.environ.get(TOKEN_VARIABLE, "").strip() or None
    if token and not _TOKEN.fullmatch(token):
        raise InputError(f"{TOKEN_VARIABLE} must be 16 to 512 ASCII characters, with no spaces")
    subscriptions = [Subscription(*pipeline) for pipeline in pipelines]
    with Dashboard(subscriptions, options.dashboard_host, options.dashboard_port, token) as dashboard:
        log.info("dashboard at %s", dashboard.url)
        if options.open:
            threading.Thread(target=webbrowser.open, args=[dashboard.url], daemon=True).start()
        yield


def _by_name(given: list[str], what: str, unnamed: Callable[[str], str]) -> dict[str, str]:
    named: dict[str, str] = {}
    for text in given:
        name, value = match.groups() if (match := _NAMED.fullmatch(text)) else (unnamed(text), text)
        if name in named:
            raise InputError(f"{what} {text} is one too many; write each as NAME=..., with a name of its own")
        named[name] = value
    return named
