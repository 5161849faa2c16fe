"""The pipeline under test: an ordinary `emitscope run` in a process of its own."""

import http.client
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing
from typing import Self

from prometheus_client.parser import text_string_to_metric_families

from emitscope.samples import InputError

START_TIMEOUT_S = 600.0
"""Long enough to build TensorRT plans."""
STOP_TIMEOUT_S = 20.0


def free_ports(count: int) -> list[int]:
    with ExitStack() as held:
        return [held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def read_metrics(port: int) -> dict[tuple[str, ...], float]:
    """Keyed by each sample's name and then its label values."""
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=10)) as connection:
        connection.request("GET", "/metrics")
        families = text_string_to_metric_families(connection.getresponse().read().decode())
        return {
            (sample.name, *sample.labels.values()): sample.value for family in families for sample in family.samples
        }


class PipelineProcess:
    """Ready, on free loopback ports, once its ``with`` block begins."""

    def __init__(self, options: Sequence[str] = ()) -> None:
        source_port, publish_port, self.metrics_port, dashboard_port = free_ports(4)
        self.dashboard = f"http://127.0.0.1:{dashboard_port}/"
        self.source, self.publish = f"tcp://127.0.0.1:{source_port}", f"tcp://127.0.0.1:{publish_port}"
        ports = ["--source", f"push:{self.source}", "--publish", self.publish, "--metrics-port", str(self.metrics_port)]
        self._folder = tempfile.TemporaryDirectory()
        own = ["--dashboard-port", str(dashboard_port), "--history", f"{self._folder.name}/history.sqlite"]
        self._command = [sys.executable, "-m", "emitscope_tools", "run", *ports, *own, *options]

    def __enter__(self) -> Self:
        self._log = tempfile.TemporaryFile("a+")
        self.process = subprocess.Popen(self._command, stderr=self._log)
        try:
            self._wait_until_ready()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        self.process.terminate()
        try:
            self.process.wait(STOP_TIMEOUT_S)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()
        self._log.close()
        self._folder.cleanup()

    def log(self) -> str:
        self._log.seek(0)
        return self._log.read()

    def _wait_until_ready(self) -> None:
        deadline = time.monotonic() + START_TIMEOUT_S
        while self.process.poll() is None and time.monotonic() < deadline:
            try:
                read_metrics(self.metrics_port)  # served last
                return
            except OSError:
                time.sleep(0.05)
        raise InputError(f"the pipeline did not start: {self.log().strip()}")
