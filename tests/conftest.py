import os
import shutil
import signal
import subprocess

import pytest
from hypothesis import settings

from emitscope_engines.device import cuda_device
from emitscope_engines.engine import EngineError
from support import CHECKOUT
from support.commands import ALONE

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")
# A shell's background job ignores Ctrl-C, and the commands that the tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        try:
            cuda_device()
        except EngineError as error:
            pytest.skip(str(error))


@pytest.fixture(autouse=True, scope="session")
def private_folders(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EMITSCOPE_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("XDG_DATA_HOME", str(tmp_path_factory.mktemp("data")))  # where the history goes
        patch.setenv("PYTHONPATH", str(CHECKOUT / "tests"), prepend=os.pathsep)  # for tests' own scripts
        yield


@pytest.fixture(scope="session")
def namespace():
    if not shutil.which("unshare") or subprocess.run([*ALONE, "true"], check=False).returncode:
        pytest.skip("network namespaces are not available")


@pytest.fixture(scope="session")
def gpu_analyzer():
    pytest.importorskip("cupy")
    from emitscope.analysis.analyzer import Analyzer

    return Analyzer(cuda_device())
