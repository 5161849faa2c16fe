"""The fraction of a real pipeline's CPU time that goes to measuring, the kept spectrum, services and rules.

usage: PYTHONPATH=tests python tests/scripts/measurement_costs.py

The worker imports this file, which times those functions by their own threads' clocks.
"""

import inspect
import json
import os
import pkgutil
import tempfile
import threading
import time
from collections import Counter
from pathlib import Path

RATE, WARM_UP_SAMPLES, SAMPLES = 2.4e6, 2**23, 2**26
TIMED = {
    "levels, bandwidths and pulses": [
        "tracking.emission:Emission.measure",
        "analysis.measure.meter:Meter.__init__",
        "analysis.transform:clipped_fractions",
        "tracking.levels:LevelSums.params",
        "tracking.trains:Train.timing",
        "tracking.trains:Train.peak",
        "tracking.description:DetectionBuilder._listed",
        "pipeline.publish:Publisher._send_pulses",
        "monitor.calibration:Calibration.applied",
    ],
    "kept spectrum and occupancy": [
        "pipeline.infer:frame_spectrum",
        *(f"monitor.spectrum.integrator:Integrator.{name}" for name in ("add_frame", "add_part", "take")),
        "monitor.history.store:insert_trace",
        "monitor.history.retention:Retention.prune",
    ],
    "services": ["services.lookup:LiveLookup.described"],
    "rules": [f"monitor.alerts.rules:StreamRules.{name}" for name in ("heard", "miss", "integrated")],
}
CONFIG = """
calibration = [{offset_db = -12}]
alert = [{new = true, learning_s = 1}, {gone = true}, {floor_rise_db = 6}, {services = "POCSAG", min_power_dbm = -90}]
"""


def instrument(out):
    """Keeps each group's CPU time so far in that file, with the whole process's."""
    spent_s, thread = Counter(), threading.local()

    def timed(group, function):
        is_generator = inspect.isgeneratorfunction(function)

        def wrapper(*arguments, **keys):
            if getattr(thread, "is_timing", False):
                return function(*arguments, **keys)
            thread.is_timing, started_s = True, time.thread_time()
            try:
                result = function(*arguments, **keys)
                return list(result) if is_generator else result
            finally:
                thread.is_timing = False
                spent_s[group] += time.thread_time() - started_s

        return wrapper

    def keep_writing():
        while True:
            out.with_suffix(".new").write_text(json.dumps(dict(spent_s) | {"worker": time.process_time()}))
            out.with_suffix(".new").replace(out)
            time.sleep(0.5)

    for group, names in TIMED.items():
        for name in names:
            owner, _, function = f"emitscope.{name}".replace(":", ":.").rpartition(".")
            holder = pkgutil.resolve_name(owner.replace(":.", ":"))
            setattr(holder, function, timed(group, getattr(holder, function)))
    threading.Thread(target=keep_writing, daemon=True).start()


def measure(name, samples, folder):
    import numpy as np

    import emitscope
    from emitscope_tools.benchmark.target import PipelineProcess
    from support.live import samples_of, until

    def spent_after(count):
        for first in range(sent[0], sent[0] + count, 2**18):
            sender.send(np.take(samples, np.arange(first, first + 2**18), mode="wrap"))
        sent[0] += count
        until(lambda: samples_of(pipeline.metrics_port)["analyzed"] > sent[0] - 2**19)
        time.sleep(1)
        return Counter(json.loads((folder / "spent.json").read_text()))

    options, sent = ["--lossless", "--history", str(folder / name), "--config", str(folder / "c.toml")], [0]
    tuning = {"sample_rate": RATE, "center_frequency": 460e6}
    with PipelineProcess(options) as pipeline, emitscope.Sender(pipeline.source, timeout_s=None, **tuning) as sender:
        before = spent_after(WARM_UP_SAMPLES)
        spent_s = spent_after(SAMPLES) - before
    worker_s = spent_s.pop("worker")
    groups = ", ".join(f"{group} {spent_s[group] / worker_s:.1%}" for group in TIMED)
    print(f"{name}: {spent_s.total() / worker_s:.1%} of {worker_s:.1f} s ({groups})", flush=True)


def main(folder):
    from emitscope_tools.benchmark import signals

    (folder / "c.toml").write_text(CONFIG)
    (folder / "sitecustomize.py").write_text(
        "import os, pathlib\nif 'EMITSCOPE_WORKER' in os.environ:\n"
        "    from scripts.measurement_costs import instrument\n"
        f"    instrument(pathlib.Path({str(folder / 'spent.json')!r}))"
    )
    os.environ["PYTHONPATH"] = os.pathsep.join([str(folder), os.environ["PYTHONPATH"]])
    measure("1 to 3 radars", signals.stream(24 * signals.MESSAGE_SAMPLES), folder)
    measure("3 lasting emitters", signals.lasting_band(3), folder)
    measure("30 lasting channels", signals.lasting_band(30), folder)
    measure("20 packets a frame", signals.bursty_frame(20), folder)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
