"""The options that give a pipeline, or one of its clients, its keys."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any


def add_client_options(parser: ArgumentParser) -> None:
    add_own_key_options(parser, "connect to another host without keys, and without a warning")
    add_server_key_option(parser, "the pipeline's")


def client_keys(options: Namespace) -> dict[str, Any]:
    """The arguments for a `Sender` or a `Subscriber`."""
    return {"key": options.key, "server_key": options.server_key, "insecure": options.insecure}


def add_server_options(parser: ArgumentParser) -> None:
    add_own_key_options(parser, "listen beyond loopback without keys, open to anyone who can reach the port")
    parser.add_argument(
        "--allow",
        type=Path,
        action="append",
        default=[],
        metavar="PATH",
        help="a public key that may connect, or a folder of them; may be repeated",
    )
    parser.set_defaults(server_key=None)


def add_server_key_option(parser: ArgumentParser, whose: str) -> None:
    parser.add_argument("--server-key", type=Path, metavar="NAME.key", help=f"{whose} public key, if not that of --key")


def add_own_key_options(parser: ArgumentParser, insecure_help: str) -> None:
    parser.add_argument(
        "--key", type=Path, metavar="NAME.key_secret", help="use CURVE, with this from `emitscope keygen`"
    )
    parser.add_argument("--insecure", action="store_true", help=insecure_help)
