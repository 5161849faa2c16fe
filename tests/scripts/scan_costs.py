"""The CPU time of what can be done with a recording, and of a cluster's two sides without Dask's own."""

import gc
import tempfile
import time
from pathlib import Path

import emitscope
from emitscope.analysis.analyzer import Analyzer
from emitscope.analysis.offline import Faults
from emitscope.samples import sample_format
from emitscope.services.lookup import LiveLookup, Lookup
from emitscope_engines.device import CPU
from emitscope_tools.scanning.results import pack_results, unpack_results
from emitscope_tools.scanning.sightings import followed, sight
from emitscope_tools.scanning.stretches import Stretch, stretch_frames
from support.signals import fsk, noise, sweep_and_train

COUNT = 2**23


def timed(work):
    gc.collect()  # or a full collection may fall in it, which takes longer than some of the work
    started_s = time.process_time()
    return work(), time.process_time() - started_s


def measure(name, samples, folder):
    sample_format("cu8").encode(samples / 32).tofile(path := folder / "x.cu8")
    recording, analyzer, faults = emitscope.open(path, 2.4e6, 460e6), Analyzer(CPU), Faults()
    emitscope.plot(start := recording.excerpt(0, 0.3), emitscope.analyze(start))  # loads everything
    costs_s, frames = {}, stretch_frames(recording, 0, Stretch(0, COUNT, 0), faults)
    found, costs_s["analyze"] = timed(lambda: emitscope.analyze(recording))
    _, costs_s["extract one"] = timed(lambda: emitscope.extract(recording, found[0]))
    _, costs_s["plot"] = timed(lambda: emitscope.plot(recording, found))
    packed, costs_s["workers"] = timed(lambda: pack_results(sight(analyzer, frames, None, faults), faults))
    _, costs_s["client"] = timed(lambda: list(followed([unpack_results(packed)[0]], faults)))
    print(f"{name}:", ", ".join(f"{what} {cost_s:.3f} s" for what, cost_s in costs_s.items()))
    return found, recording.tuning_at(0)


if __name__ == "__main__":
    channels = sum(fsk(COUNT, [0.04 * n - 0.39, 0.04 * n - 0.386], 500, -5, seed=n) for n in range(20))
    with tempfile.TemporaryDirectory() as scratch:
        measure("A sweep and a pulse train", sweep_and_train(COUNT), Path(scratch))
        found, tuning = measure("20 steady FSK channels", noise(COUNT) + channels, Path(scratch))
    live = LiveLookup(lookup := Lookup())
    once_s = timed(lambda: [lookup.described(each, tuning) for each in 100 * found])[1] / (100 * len(found))
    frame_s = timed(lambda: [live.described(found, tuning) for _ in range(1000)])[1] / (1000 * len(found))
    print(f"A service: {once_s * 1e6:.0f} us a look-up, and live {frame_s * 1e6:.1f} us an emission a frame")
