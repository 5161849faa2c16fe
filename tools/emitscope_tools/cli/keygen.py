from argparse import ArgumentParser, Namespace
from pathlib import Path

from emitscope.protocol.access import create_keys
from emitscope.text import printable


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "name",
        nargs="?",
        type=Path,
        default="emitscope",
        help="writes NAME.key and NAME.key_secret (default: emitscope)",
    )


def main(options: Namespace) -> None:
    public, secret = (printable(str(path)) for path in create_keys(options.name))
    print(f"{secret}: secret; keep it on this host, for --key")
    print(f"{public}: public; give it to the other end, for --allow or --server-key")
