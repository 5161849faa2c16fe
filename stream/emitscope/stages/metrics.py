"""One process's Prometheus metrics."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, start_http_server

from emitscope.samples import InputError

STAGES = ("ingest", "preprocess", "infer", "publish")
SAMPLE_STATES = ("received", "analyzed", "lost", "shed")
BUCKETS_S = (50e-6, *(float(f"{step}e{power}") for power in range(-4, 1) for step in (1, 2.5, 5)), 10.0)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.stage_latency = Histogram(
            "emitscope_stage_latency_seconds",
            "A stage's work on one frame",
            ["stage"],
            buckets=BUCKETS_S,
            registry=registry,
        )
        self.frame_latency = Histogram(
            "emitscope_frame_latency_seconds",
            "From a frame's last sample received to its result published",
            buckets=BUCKETS_S,
            registry=registry,
        )
        self.queue_depth = Gauge("emitscope_queue_depth", "Frames waiting at a stage", ["stage"], registry=registry)
        self.stage_samples = Counter(
            "emitscope_stage_samples", "New samples in the frames that a stage passed on", ["stage"], registry=registry
        )
        self.errors = Counter("emitscope_errors", "Bad messages and failed frames", ["stage"], registry=registry)
        samples = Counter("emitscope_samples", "Samples by what became of them", ["state"], registry=registry)
        self.samples = {state: samples.labels(state) for state in SAMPLE_STATES}

    def serve(self, host: str, port: int) -> int:
        """Returns the port, which the system picks if given 0."""
        try:
            server, _ = start_http_server(port, host, self.registry)
        except (OSError, OverflowError) as error:
            raise InputError(f"cannot serve metrics on {host}:{port}: {error}; choose another --metrics-port") from None
        return server.server_port
