from argparse import ArgumentParser, Namespace

from emitscope.pipeline.ledger import STAGES
from emitscope.samples import InputError
from emitscope_tools.cli import keys, run

FIRST_LINK_PORT = 5557


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("name", choices=STAGES, help="all four take the same options, and use those that apply")
    for port, name in enumerate(STAGES[1:], FIRST_LINK_PORT):
        parser.add_argument(
            f"--{name}-at",
            default=f"tcp://127.0.0.1:{port}",
            metavar="ENDPOINT",
            help=f"where the {name} stage listens (default: %(default)s)",
        )
    run.add_arguments(parser)
    keys.add_server_key_option(parser, "the next stage's")


def main(options: Namespace) -> int:
    inputs = {name: getattr(options, f"{name}_at") for name in STAGES[1:]}
    if any(endpoint.startswith("inproc:") for endpoint in inputs.values()):
        raise InputError("inproc:// cannot reach another process; use ipc:// or tcp://, or `emitscope run`")
    return run.serve(options, [options.name], inputs)
