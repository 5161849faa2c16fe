"""Hosts made of network namespaces, and servers to run on them."""

import ctypes
import http.client
import json
import os
import shutil
import subprocess
import time
import uuid
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from support import CHECKOUT
from support.commands import TIMEOUT_S

DEPLOY = CHECKOUT / "deploy"


def program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


def output(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


class Host:
    """A network namespace with nothing but loopback. It lasts as long as its ``with`` block."""

    def __init__(self):
        self.name = f"emitscope-{uuid.uuid4().hex[:8]}"

    def __enter__(self):
        if subprocess.run([program("ip"), "netns", "add", self.name], capture_output=True, check=False).returncode:
            pytest.skip("network namespaces need root")
        self.ip("link set lo up")
        return self

    def __exit__(self, *exception):
        output("ip", "netns", "delete", self.name)

    def ip(self, command):
        output("ip", "-netns", self.name, *command.split())

    @contextmanager
    def entered(self):
        """The sockets, threads and processes that this thread makes meanwhile stay on the host for good."""
        with Path("/proc/thread-self/ns/net").open() as home, Path("/run/netns", self.name).open() as there:
            assert ctypes.CDLL(None).setns(there.fileno(), 0) == 0
            try:
                yield self
            finally:
                assert ctypes.CDLL(None).setns(home.fileno(), 0) == 0


@contextmanager
def serving(command, environment=None, **options):
    """A server, which must stop cleanly when told to."""
    with subprocess.Popen(command, env=environment, **options) as process:
        try:
            yield process
            process.terminate()
            assert process.wait(TIMEOUT_S) == 0
        finally:
            process.kill()


def get(host, port, path, token=None):
    """The status, and the body, parsed if it is JSON."""
    with closing(http.client.HTTPConnection(host, port, timeout=30)) as connection:
        connection.request("GET", path, headers={"Authorization": f"Bearer {token}"} if token else {})
        response = connection.getresponse()
        body = response.read().decode()
        return response.status, json.loads(body) if "json" in response.getheader("Content-Type", "") else body


def eventually(read, expected):
    """Waits until ``read()`` gives it. A server that is not yet listening gives its error."""
    deadline_s = time.monotonic() + 2 * TIMEOUT_S
    while True:
        try:
            found = read()
        except OSError as error:
            found = error
        if found == expected or time.monotonic() > deadline_s:
            assert found == expected
            return
        time.sleep(0.25)


def environment_at(home):
    """What a container or a service would have: no way to the checkout, and a home of its own."""
    return {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "XDG_"))} | {
        "HOME": str(home)
    }
