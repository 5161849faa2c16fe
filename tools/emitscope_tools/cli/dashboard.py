import logging
import os
import re
import signal
import sys
import threading
import time
import webbrowser
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from emitscope.pipeline.supervisor import STOP_SIGNALS
from emitscope.protocol import wire
from emitscope.protocol.access import Access
from emitscope.samples import InputError
from emitscope_tools.cli import keys
from emitscope_tools.cli.options import port_number

if TYPE_CHECKING:
    from emitscope.dashboard.server import Dashboard

RELOAD_S, OPENING_S = 3.0, 15.0
"""How long a page may take to reload, and a browser to start."""
TOKEN_VARIABLE = "EMITSCOPE_DASHBOARD_TOKEN"
_TOKEN = re.compile(r"[!-~]{16,512}")
_NAMED = re.compile(r"([\w.-]+)=(.+)")
SIGNAL_POLL_S = 0.2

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


def open_on_a_desktop(parser: ArgumentParser) -> None:
    on_a_desktop = sys.platform == "darwin" or bool({"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys())
    parser.set_defaults(open=on_a_desktop and sys.stdout.isatty())


def main(options: Namespace) -> None:
    endpoints = _by_name(options.pipelines, "pipeline", lambda endpoint: re.sub(r"^\w+://", "", endpoint))
    server_keys = _by_name(options.server_key, "--server-key", lambda _: "")
    if unknown := server_keys.keys() - endpoints.keys() - {""}:
        raise InputError(f"--server-key names {min(unknown)}, but the pipelines are {', '.join(endpoints)}")
    pipelines = [
        (name, endpoint, Access.load(options.key, server_keys.get(name, server_keys.get("")), (), options.insecure))
        for name, endpoint in endpoints.items()
    ]
    stop = stop_event()
    with serving(options, pipelines):
        wait_for(stop)


def wait_for(stop: threading.Event) -> None:
    """A signal that another thread receives is handled only when this one wakes."""
    while not stop.wait(SIGNAL_POLL_S):
        pass


def stop_event() -> threading.Event:
    """Set by Ctrl-C, or by SIGTERM."""
    stop = threading.Event()
    for number in STOP_SIGNALS:
        signal.signal(number, lambda *_: stop.set())
    return stop


def stay_while_viewed(dashboard: "Dashboard", opening: bool) -> None:
    """After the sources have ended. With no page open, or ``opening``, it returns at once, as a script expects."""
    if not (dashboard.open_pages or opening):
        return
    log.info("the dashboard stays at %s until its page is closed, or Ctrl-C", dashboard.url)
    stop, until_s = stop_event(), time.monotonic() + (OPENING_S if opening else RELOAD_S)
    while time.monotonic() < until_s and not stop.wait(SIGNAL_POLL_S):
        until_s = time.monotonic() + RELOAD_S if dashboard.open_pages else until_s


@contextmanager
def serving(options: Namespace, pipelines: Sequence[tuple[Any, ...]], **more: Any) -> Iterator["Dashboard"]:
    """Each pipeline is a `Subscription`'s fields."""
    from emitscope.dashboard.feed import Subscription  # slow to import, and of no use to a worker
    from emitscope.dashboard.server import Dashboard

    token = os.environ.get(TOKEN_VARIABLE, "").strip() or None
    if token and not _TOKEN.fullmatch(token):
        raise InputError(f"{TOKEN_VARIABLE} must be 16 to 512 ASCII characters, with no spaces")
    subscriptions = [Subscription(*pipeline) for pipeline in pipelines]
    with Dashboard(subscriptions, options.dashboard_host, options.dashboard_port, token, **more) as dashboard:
        log.info("dashboard at %s", dashboard.url)
        if options.open:
            threading.Thread(target=webbrowser.open, args=[dashboard.url], daemon=True).start()
        yield dashboard


def _by_name(given: list[str], what: str, unnamed: Callable[[str], str]) -> dict[str, str]:
    named: dict[str, str] = {}
    for text in given:
        name, value = match.groups() if (match := _NAMED.fullmatch(text)) else (unnamed(text), text)
        if name in named:
            raise InputError(f"{what} {text} is one too many; write each as NAME=..., with a name of its own")
        named[name] = value
    return named
