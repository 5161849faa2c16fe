import logging
import threading
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any

from emitscope.client import Subscriber
from emitscope.sources.source import Overrides
from emitscope.stages.pipeline import Pipeline, Settings
from emitscope_tools.cli import tail
from emitscope_tools.cli.options import add_engine_options, at_least
from emitscope_tools.cli.run import stop_on_signals
from emitscope_tools.simulator.output import replay_scene

ANY_FREE_PORT = "tcp://127.0.0.1:*"
TUNING = Overrides(sample_rate=2e6, center_frequency=434e6)

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--seconds", type=at_least(0.0), metavar="S", help="stop after this long (default: at Ctrl-C)")
    tail.add_json_option(parser)
    add_engine_options(parser)


def main(options: Namespace) -> int:
    source = partial(replay_scene, "demo", TUNING)
    pipeline = Pipeline(Settings([source], ANY_FREE_PORT, device=options.device, model=options.model))
    stop_on_signals(pipeline)
    port = pipeline.metrics.serve("127.0.0.1", 0)
    log.info("publishing on %s; metrics at http://127.0.0.1:%d/metrics", pipeline.published_at, port)
    log.info("a simulated receiver at 434 MHz, 2 MS/s. A negative SNR is below the noise. Ctrl-C stops.")
    if options.seconds is not None:
        timer = threading.Timer(options.seconds, pipeline.stop)
        timer.daemon = True
        timer.start()
    with Subscriber(pipeline.published_at) as subscriber, ThreadPoolExecutor(1) as pool:
        running = pool.submit(pipeline.run)
        try:
            tail.print_messages(_until_done(subscriber, running), options.json)
        finally:
            pipeline.stop()
    return 0 if running.result() else 1


def _until_done(subscriber: Subscriber, running: Future[bool]) -> Iterator[dict[str, Any]]:
    while (message := subscriber.receive(0.2)) or not running.done():
        if message:
            yield message
