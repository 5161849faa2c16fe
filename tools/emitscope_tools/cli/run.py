import logging
import signal
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from functools import partial

from emitscope import wire
from emitscope.sources.kinds import KINDS, open_source
from emitscope.stages.metrics import STAGES
from emitscope.stages.pipeline import Pipeline, Settings
from emitscope_tools.cli.options import add_engine_options, add_sample_options, at_least, overrides
from emitscope_tools.simulator.output import replay_scene

DEFAULT_SOURCE = f"push:{wire.INPUT_ENDPOINT}"
SOURCE_KINDS = {**KINDS, "sim": replay_scene}

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--source",
        action="append",
        metavar="KIND:ADDRESS",
        help=f"push:ENDPOINT, file:PATH or sim:SCENE; may be repeated (default: {DEFAULT_SOURCE})",
    )
    add_sample_options(parser)
    parser.add_argument("--publish", default=wire.OUTPUT_ENDPOINT, metavar="ENDPOINT", help="(default: %(default)s)")
    parser.add_argument("--metrics-port", type=at_least(0), default=9400, metavar="PORT", help="(default: %(default)s)")
    parser.add_argument("--metrics-host", default="127.0.0.1", metavar="HOST", help="(default: %(default)s)")
    parser.add_argument("--lossless", action="store_true", help="when overloaded, make senders wait; never shed frames")
    add_engine_options(parser)


def main(options: Namespace) -> int:
    return serve(options, STAGES, {})


def serve(options: Namespace, stages: Sequence[str], inputs: dict[str, str]) -> int:
    sources = options.source or [DEFAULT_SOURCE]
    if (
        all(source.startswith("push:") for source in sources)
        and (options.rate, options.freq, options.format) != (None,) * 3
    ):
        log.info("push: messages state their own rate, frequency and format; those options are not used")
    openers = [partial(open_source, source, overrides(options), SOURCE_KINDS) for source in sources]
    pipeline = Pipeline(
        Settings(openers, options.publish, inputs, options.lossless, options.device, options.model), stages
    )
    stop_on_signals(pipeline)
    # Each stage on its own takes the next port up, so that one set of options serves all four.
    port = pipeline.metrics.serve(
        options.metrics_host, options.metrics_port and options.metrics_port + STAGES.index(stages[0])
    )
    following = STAGES.index(stages[-1]) + 1
    log.info(
        "reading %s, sending to %s; metrics at http://%s:%d/metrics",
        ", ".join(sources) if "ingest" in stages else inputs[stages[0]],
        inputs[STAGES[following]] if following < len(STAGES) else options.publish,
        options.metrics_host,
        port,
    )
    return 0 if pipeline.run() else 1


def stop_on_signals(pipeline: Pipeline) -> None:
    """The first drains the pipeline, and a second ends it at once."""
    signals = signal.SIGINT, signal.SIGTERM

    def drain(*_: object) -> None:
        for number in signals:
            signal.signal(number, signal.SIG_DFL)
        pipeline.stop()

    for number in signals:
        signal.signal(number, drain)
