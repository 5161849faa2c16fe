import logging
import math
import threading
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any

from emitscope.pipeline.ledger import STAGES
from emitscope.pipeline.supervisor import Supervisor
from emitscope.protocol.client import Subscriber
from emitscope_tools.cli import dashboard, run, tail
from emitscope_tools.cli.options import add_engine_options, at_least

AS_RUN = "--source sim:demo --rate 2M --freq 434M --publish tcp://127.0.0.1:* --metrics-port 0"

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--seconds", type=at_least(0.0), metavar="S", help="stop after this long (default: at Ctrl-C)")
    tail.add_json_option(parser)
    run.add_operator_options(parser, run.NO_HISTORY)
    add_engine_options(parser)
    dashboard.open_on_a_desktop(parser)


def main(options: Namespace) -> int:
    parser = ArgumentParser()
    run.add_arguments(parser)
    return run.serve(parser.parse_args(AS_RUN.split(), options), STAGES, {}, partial(_printing, options))


@contextmanager
def _printing(options: Namespace, supervisor: Supervisor) -> Iterator[None]:
    log.info("a simulated receiver at 434 MHz, 2 MS/s. A negative SNR is below the noise. Ctrl-C stops.")
    stop_s = time.monotonic() + (math.inf if options.seconds is None else options.seconds)
    over = threading.Event()

    def messages() -> Iterator[dict[str, Any]]:
        while (message := subscriber.receive(0.2)) or not over.is_set():
            if time.monotonic() >= stop_s:
                supervisor.stop()
            if message:
                yield message

    with Subscriber(supervisor.ledger.published_at) as subscriber, ThreadPoolExecutor(1) as pool:
        printing = pool.submit(tail.print_messages, messages(), options.json)
        printing.add_done_callback(lambda _: supervisor.stop())
        try:
            yield
        finally:
            over.set()
        printing.result()
