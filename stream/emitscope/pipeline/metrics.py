"""Serves the ledger as Prometheus metrics, and the pipeline's health, on one port."""

import json
import socket
import threading
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from http import HTTPStatus
from itertools import accumulate
from socketserver import ThreadingTCPServer
from typing import Any

from prometheus_client import CollectorRegistry, MetricsHandler, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from emitscope.pipeline.health import STATES
from emitscope.pipeline.ledger import BUCKETS_S, STAGES, Histogram
from emitscope.pipeline.supervisor import Supervisor
from emitscope.samples import InputError
from emitscope.tracking.emitters.levels import decibels

GOOD_STATES = {"/health": ("flowing", "idle"), "/ready": ("flowing",)}


class _LedgerCollector(Collector):
    def __init__(self, supervisor: Supervisor, sources: Sequence[str]) -> None:
        self._supervisor, self._sources = supervisor, sources

    def collect(self) -> Iterator[Metric]:
        ledger, health = self._supervisor.ledger, self._supervisor.health()
        stages = {name: ledger.stage(name) for name in STAGES if name in self._supervisor.stages}
        yield _family(CounterMetricFamily, "samples", "Samples by what became of them", "state", ledger.samples())
        for kind, name, meaning, field in (
            (
                CounterMetricFamily,
                "stage_samples",
                "New samples in the frames that a stage passed on",
                "samples_passed",
            ),
            (CounterMetricFamily, "errors", "Bad messages and failed frames", "errors"),
            (GaugeMetricFamily, "queue_depth", "Frames waiting at a stage", "depth"),
        ):
            yield _family(
                kind, name, meaning, "stage", {stage: getattr(counters, field) for stage, counters in stages.items()}
            )
        yield CounterMetricFamily(
            "emitscope_overflow_signals", "Signals, counted in each frame, that there was no room for", ledger.overflow
        )
        restarts = {"died": ledger.died, "hung": ledger.hung}
        yield _family(CounterMetricFamily, "restarts", "Restarts of the stages' process", "cause", restarts)
        states = {state: int(state == health) for state in STATES}
        yield _family(GaugeMetricFamily, "health", "1 for the pipeline's present state", "state", states)
        if "ingest" in stages:
            yield from self._inputs()
        yield from self._receivers()
        latency = HistogramMetricFamily(
            "emitscope_stage_latency_seconds", "A stage's work on one frame", labels=["stage"]
        )
        for stage, counters in stages.items():
            latency.add_metric([stage], *_buckets_and_sum(counters.latency))
        yield latency
        yield HistogramMetricFamily(
            "emitscope_frame_latency_seconds",
            "From a frame's last sample received to its result published",
            *_buckets_and_sum(ledger.frame_latency),
        )

    def _inputs(self) -> Iterator[Metric]:
        ledger = self._supervisor.ledger
        messages: Counter[str] = Counter()
        for source, counters in zip(self._sources, ledger.sources, strict=False):
            messages[source] += counters.chunks
        yield _family(CounterMetricFamily, "source_messages", "Good messages from a source", "source", messages)
        # A row may be changing hands just now.
        accounts = [account for account in ledger.accounts[1:] if account.opened_ns]
        received = {account.name.decode(errors="replace"): account.count("received") for account in accounts}
        yield _family(CounterMetricFamily, "stream_samples", "Samples received from a stream", "stream", received)
        yield GaugeMetricFamily("emitscope_streams", "Active streams", len(accounts))

    def _receivers(self) -> Iterator[Metric]:
        heard = [account for account in self._supervisor.ledger.accounts[1:] if account.noise_power]
        accounts = {account.published_name.decode(errors="replace"): account for account in heard}
        for name, meaning, field in (
            ("noise_floor_dbfs", "The noise's power in the whole sampled band", "noise_power"),
            ("dc_offset_dbfs", "The DC offset's power; -300 if there is none", "dc_power"),
        ):
            levels = {stream: decibels(getattr(account, field)) for stream, account in accounts.items()}
            yield _family(GaugeMetricFamily, name, meaning, "stream", levels)
        clipped = {stream: account.clipped_samples for stream, account in accounts.items()}
        yield _family(CounterMetricFamily, "clipped_samples", "Samples in frames that clipped", "stream", clipped)


def _family(kind: Any, name: str, meaning: str, label: str, values: Mapping[str, float]) -> Metric:
    family = kind(f"emitscope_{name}", meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family


def _buckets_and_sum(histogram: Histogram) -> tuple[list[tuple[str, float]], float]:
    edges = map(floatToGoString, (*BUCKETS_S, float("inf")))
    return list(zip(edges, accumulate(histogram.counts[:]), strict=True)), histogram.sum_s


def serve_metrics(supervisor: Supervisor, sources: Sequence[str], host: str, port: int) -> int:
    """For as long as this process lives. Returns the port, which the system picks if given 0."""
    own = CollectorRegistry()
    own.register(_LedgerCollector(supervisor, sources))
    ProcessCollector(pid=lambda: supervisor.worker_pid, registry=own)

    class Handler(MetricsHandler):
        registry, timeout = own, 10

        def do_GET(self) -> None:
            path, state = self.path.partition("?")[0], supervisor.health()
            if good := GOOD_STATES.get(path.removesuffix("z")):
                self.send_response(HTTPStatus.OK if state in good else HTTPStatus.SERVICE_UNAVAILABLE)
                self.send_header("Content-Type", "application/json")
                self.end_headers()
                self.wfile.write(json.dumps({"state": state}).encode() + b"\n")
            elif path in ("/", "/metrics"):
                super().do_GET()
            else:  # a probe of a misspelt path must not pass
                self.send_error(HTTPStatus.NOT_FOUND)

    class Server(ThreadingTCPServer):
        address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        allow_reuse_address = daemon_threads = True

        def finish_request(self, request: Any, client_address: Any) -> None:
            with suppress(ConnectionError):  # a client that hangs up early
                super().finish_request(request, client_address)

    try:
        server = Server((host, port), Handler)
    except (OSError, OverflowError) as error:
        raise InputError(f"cannot serve metrics on {host}:{port}: {error}; choose another --metrics-port") from None
    threading.Thread(target=server.serve_forever, name="metrics", daemon=True).start()
    return server.server_address[1]
