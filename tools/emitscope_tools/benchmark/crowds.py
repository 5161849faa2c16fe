"""How the cost grows with the number of signals, and with retunes."""

import time
from collections.abc import Iterator
from functools import partial

import numpy as np

import emitscope
from emitscope.analysis.analyzer import Analyzer
from emitscope.analysis.framing import TILE_SAMPLES
from emitscope.analysis.offline import emissions
from emitscope.samples import Chunk, Tuning
from emitscope_tools.benchmark import signals
from emitscope_tools.benchmark.rows import Bench, Row

RATE_HZ, DWELL_S = 1e6, 0.005


def crowds(bench: Bench) -> Iterator[Row]:
    analyze = partial(emitscope.analyze, sample_rate=RATE_HZ, device=bench.device_name, model=bench.model)
    empty_s = bench.best_s(partial(analyze, signals.bursty_frame(0)))
    for name, make, few in ("bursts", signals.bursty_frame, 20), ("emitters", _channels, 50):
        added_s = [bench.best_s(partial(analyze, make(count))) - empty_s for count in (few, 10 * few)]
        yield Row(f"a frame's added time for {10 * few} {name}", added_s[1] * 1e3, "ms", f"for {few}", added_s[0] * 1e3)
    analyzer, dwell = Analyzer(bench.device, bench.model), round(DWELL_S * RATE_HZ)
    samples = signals.bursty_frame(5)
    chunks = [
        Chunk("", samples[first : first + dwell], Tuning(RATE_HZ, first), first)
        for first in range(0, len(samples), dwell)
    ]
    list(emissions(analyzer, chunks[:2]))
    started_s = time.process_time()
    list(emissions(analyzer, chunks))
    yield Row("a retune every 5 ms at 1 MS/s", (time.process_time() - started_s) * RATE_HZ / len(samples), "cores")


def _channels(count: int) -> np.ndarray:
    return signals.lasting_band(count)[:TILE_SAMPLES]
