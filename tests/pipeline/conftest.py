"""A running pipeline, and a way to make its infer stage misbehave."""

import os

import pytest

from emitscope_tools.benchmark.target import PipelineProcess
from support.live import (
    subscribed,
)

TRAP = """
import os, pathlib, time
if "EMITSCOPE_WORKER" in os.environ:
    from emitscope.pipeline import loop
    from emitscope.pipeline import publish
    trap, worked = pathlib.Path(__file__).with_name("trap"), loop.Stage._worked
    publish.SUBSCRIBER_QUEUE = 50
    def trapped(stage, item, *rest):
        if stage.name == "infer" and isinstance(item, loop.Job) and trap.exists():
            exec(trap.read_text())
        return worked(stage, item, *rest)
    loop.Stage._worked = trapped
"""


@pytest.fixture(scope="module")
def trap_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trap")
    (folder / "sitecustomize.py").write_text(TRAP)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)
        yield folder


@pytest.fixture
def trap(trap_folder):
    """Code written to this file runs in the infer stage, before each frame."""
    yield trap_folder / "trap"
    (trap_folder / "trap").unlink(missing_ok=True)


@pytest.fixture(scope="module")
def pipeline(trap_folder):
    with PipelineProcess() as running:
        yield running


@pytest.fixture
def subscriber(pipeline):
    with subscribed(pipeline.source, pipeline.publish) as opened:
        yield opened
