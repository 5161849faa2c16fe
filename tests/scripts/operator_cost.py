"""Measures what tracking, the history and an open dashboard cost.

PYTHONPATH=tests python -m scripts.operator_cost [SECONDS]

Two lossless pipelines take turns on the same samples, as fast as they can. One has those parts stubbed out.
"""

import os
import shutil
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

import psutil
from playwright.sync_api import sync_playwright

import emitscope
from emitscope.analysis.framing import FRAME_SAMPLES, OVERLAP_SAMPLES
from emitscope_tools.benchmark.target import PipelineProcess
from support.live import frames_until, subscribed, worker_of
from support.signals import sweep_and_train
from support.watching import CHROMIUM_FLAGS

RATE = 20e6
TURNS = 4
STUBS = """
import os
if "EMITSCOPE_WORKER" in os.environ:
    from emitscope.monitor import monitor, pictures
    pictures.Artist.draw = lambda *_: None
    monitor.Monitor.add = lambda self, span, arrived_s, detections, *_: detections
"""


def cpu_s(processes):
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def turn(subscriber, sender, samples, seconds, groups):
    """The frames analysed, and each group of processes' CPU seconds."""
    before, first, stop_s = (
        {name: cpu_s(group) for name, group in groups.items()},
        sender.next_sample,
        time.time() + seconds,
    )
    while time.time() < stop_s:
        sender.send(samples)
        if (behind := sender.next_sample - 2 * len(samples)) > first:
            next(message for message in subscriber if message.get("stop_sample", 0) > behind)
    frames_until(subscriber, sender.stream, sender.next_sample)
    frames = (sender.next_sample - first) / (FRAME_SAMPLES - OVERLAP_SAMPLES)
    return Counter({name: cpu_s(group) - before[name] for name, group in groups.items()} | {"frames": frames})


def main(seconds):
    samples, totals = sweep_and_train(2**21), {"without": Counter(), "with": Counter()}
    with ExitStack() as stack:
        stubs = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (stubs / "sitecustomize.py").write_text(STUBS)
        with patch.dict(os.environ, PYTHONPATH=os.pathsep.join([str(stubs), *sys.path])):
            pipelines = {"without": stack.enter_context(PipelineProcess(["--lossless", "--no-dashboard"]))}
        pipelines["with"] = stack.enter_context(PipelineProcess(["--lossless"]))
        chromium = stack.enter_context(sync_playwright()).chromium
        page = chromium.launch(executable_path=shutil.which("chromium"), args=CHROMIUM_FLAGS).new_page()
        page.set_viewport_size({"width": 1440, "height": 900})
        senders = {
            name: stack.enter_context(emitscope.Sender(pipeline.source, sample_rate=RATE, timeout_s=None))
            for name, pipeline in pipelines.items()
        }
        subscribers = {name: subscribed(pipeline.source, pipeline.publish) for name, pipeline in pipelines.items()}
        for number in range(TURNS + 1):
            for name, pipeline in pipelines.items():
                page.goto(pipeline.dashboard if name == "with" else "about:blank")
                time.sleep(2)  # for the page to load
                browser = [child for child in psutil.Process().children(recursive=True) if "chrom" in child.name()]
                groups = {"stages": [worker_of(pipeline.process)], "supervisor": [psutil.Process(pipeline.process.pid)]}
                groups |= {"browser": browser} if name == "with" else {}
                started_s = time.time()
                spent = turn(subscribers[name], senders[name], samples, seconds / TURNS if number else 0.5, groups)
                totals[name] += (spent + Counter(wall=time.time() - started_s)) if number else Counter()
    for name, total in totals.items():
        each = ", ".join(
            f"{key} {1e3 * total[key] / total['frames']:.2f}" for key in ("stages", "supervisor", "browser")
        )
        print(f"{name}: {total['frames']:.0f} frames in {total['wall']:.0f} s; CPU ms a frame: {each}")


if __name__ == "__main__":
    main(float(sys.argv[1]) if sys.argv[1:] else 40)
