import logging
import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path

from emitscope.monitor.history import store
from emitscope.pipeline.health import HANG_S
from emitscope.pipeline.ledger import STAGES
from emitscope.pipeline.metrics import serve_metrics
from emitscope.pipeline.supervisor import WORKER_VARIABLE, Supervisor
from emitscope.protocol import wire
from emitscope.protocol.access import Access
from emitscope.sources.source import Overrides
from emitscope_tools.cli import dashboard, keys, sweeping
from emitscope_tools.cli.options import add_engine_options, add_sample_options, at_least, port_number

DEFAULT_SOURCE = f"push:{wire.INPUT_ENDPOINT}"
NO_HISTORY = "none"

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--source",
        action="append",
        metavar="KIND:ADDRESS",
        help="push:ENDPOINT, gnuradio:ENDPOINT, gnuradio-push:ENDPOINT, difi:HOST:PORT, rtl_tcp:HOST:PORT, soapy:ARGS, "
        "file:PATH or sim:SCENE; a receiver takes ,stream=NAME ,rate=HZ ,freq=HZ after its address; "
        f"may be repeated (default: {DEFAULT_SOURCE})",
    )
    add_sample_options(parser)
    sweeping.add_sweep_options(parser)
    parser.add_argument(
        "--publish",
        default=wire.OUTPUT_ENDPOINT,
        metavar="ENDPOINT",
        help="where results go out (default: %(default)s)",
    )
    parser.add_argument(
        "--metrics-port",
        type=port_number,
        default=9400,
        metavar="PORT",
        help="for Prometheus; 0 takes any (default: %(default)s)",
    )
    parser.add_argument("--metrics-host", default="127.0.0.1", metavar="HOST", help="(default: %(default)s)")
    parser.add_argument("--lossless", action="store_true", help="when overloaded, make senders wait; never shed frames")
    parser.add_argument(
        "--hang-timeout",
        type=at_least(1.0),
        default=HANG_S,
        metavar="S",
        help="restart the stages if one is blocked for this long (default: %(default)s)",
    )
    add_operator_options(parser)
    keys.add_server_options(parser)
    add_engine_options(parser)


def add_operator_options(parser: ArgumentParser, usual_history: str | None = None) -> None:
    parser.add_argument(
        "--config", type=Path, metavar="FILE.toml", help="alerts, calibration, services, ignored bands and retention"
    )
    parser.add_argument(
        "--history",
        default=usual_history,
        metavar="FILE",
        help=f"an SQLite file, or {NO_HISTORY} (default: {usual_history or store.default_path()})".replace("%", "%%"),
    )
    dashboard.add_listening_options(parser)
    parser.add_argument("--no-dashboard", action="store_true", help="serve no dashboard")


def main(options: Namespace) -> int:
    return serve(options, STAGES, {})


def serve(
    options: Namespace,
    stages: Sequence[str],
    inputs: dict[str, str],
    beside: Callable[[Supervisor], AbstractContextManager[object]] = nullcontext,
) -> int:
    """Runs twice from the same command line: as the supervisor, and as each worker that it starts.

    ``beside`` is entered in the supervisor once the stages are built, and before they read anything.
    """
    sources = options.source or [DEFAULT_SOURCE]
    given = sweeping.overrides_with_sweep(options, sources)
    if WORKER_VARIABLE in os.environ:
        return _work(options, sources, given, stages, inputs)
    if (
        all(source.startswith("push:") for source in sources)
        and (options.rate, options.freq, options.format) != (None,) * 3
    ):
        log.info("push: messages state their own rate, frequency and format; those options are not used")
    # -P keeps the working folder's files from standing in for modules.
    command = [sys.executable, "-P", "-m", "emitscope_tools", *options.arguments]
    with ExitStack() as stack:
        path = served = None
        if "publish" in stages and options.history != NO_HISTORY:
            path = stack.enter_context(store.claimed(Path(options.history).expanduser() if options.history else None))
            command.append(f"--history={path.absolute()}")
            log.info("history in %s", path)
        supervisor = stack.enter_context(Supervisor(command, stages, options.hang_timeout))
        if (status := supervisor.start()) is not None:
            return status
        if "publish" in stages and not options.no_dashboard:
            own = Access.load(options.key, insecure=options.insecure)
            served = stack.enter_context(
                dashboard.serving(options, [("local", supervisor.ledger.published_at, own, path)])
            )
        # Each stage on its own takes the next port up, so that one set of options serves all four.
        port = options.metrics_port and options.metrics_port + STAGES.index(stages[0])
        port = serve_metrics(supervisor, sources, options.metrics_host, port)
        log.info(
            "reading %s, sending to %s; metrics at http://%s:%d/metrics",
            ", ".join(sources) if "ingest" in stages else inputs[stages[0]],
            supervisor.ledger.published_at or inputs[STAGES[STAGES.index(stages[-1]) + 1]],
            options.metrics_host,
            port,
        )
        with beside(supervisor):
            status = supervisor.watch()
        if supervisor.ledger.finished:
            log.info("every source has ended")
            if served:
                dashboard.stay_while_viewed(served, options.open)
        return status


def _work(
    options: Namespace, sources: Sequence[str], given: Overrides, stages: Sequence[str], inputs: dict[str, str]
) -> int:
    # Imported here, so that the supervisor loads no compiler, runtime or driver.
    from emitscope.pipeline.stages import Settings
    from emitscope.pipeline.worker import work
    from emitscope.sources.kinds import KINDS, open_source
    from emitscope.sources.push import PushSource
    from emitscope_tools.playback.output import replay_scene

    access = Access.load(options.key, options.server_key, options.allow, options.insecure)
    kinds = {**KINDS, "push": lambda address, _: PushSource(address, access), "sim": replay_scene}
    openers = [partial(open_source, source, given, kinds) for source in sources]
    settings = Settings(openers, options.publish, inputs, options.lossless, options.device, options.model, access)
    path = None if options.history in (None, NO_HISTORY) else Path(options.history)
    return work(replace(settings, config=options.config, history=path), stages)
