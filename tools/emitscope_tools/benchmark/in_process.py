"""Times the transforms and the Python interface."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import scipy.signal

import emitscope
from emitscope.analysis.framing import TILE_SAMPLES
from emitscope.dsp.cwd import cwd_rows
from emitscope_engines.device import CPU
from emitscope_tools.benchmark import signals
from emitscope_tools.benchmark.plain import cwd_bank, plain_cwd_rows
from emitscope_tools.benchmark.rows import Bench, Row
from emitscope_tools.evaluation.generators.pulses import PULSE_LABELS, task_pulse
from emitscope_tools.simulator.draws import Draw

FULL_SECONDS = 5.0
"""With shorter trials the largest inputs shrink too."""
PLAIN = "plain array operations"


def transforms(bench: Bench) -> Iterator[Row]:
    frame = bench.device.place(signals.stream(TILE_SAMPLES))
    fast, plain = (TILE_SAMPLES / bench.best_s(partial(cwd_bank, frame, rows)) for rows in (cwd_rows, plain_cwd_rows))
    yield Row("cyclic mean, IFFT and CWD bank", fast / 1e6, "MS/s", PLAIN, plain / 1e6)
    count = 512 if bench.device is CPU else 8192
    batch = bench.device.place(signals.stream(512 * count).reshape(count, 512))
    fast = count / bench.best_s(lambda: emitscope.cwd(batch))
    plain = count / bench.best_s(lambda: plain_cwd_rows(batch, (-0.5, 0.5), 64, 8, 32, 1.0))
    yield Row("cwd, 512 samples to 64×64, batched", fast / 1e3, "k images/s", PLAIN, plain / 1e3)
    for transform in emitscope.cwd, emitscope.acfict:
        for length in 64, 2**13, 2**20:
            work = partial(transform, bench.device.place(signals.stream(length)))
            yield Row(f"{transform.__name__}, {length:,} samples", bench.best_s(work, 0.01) * 1e3, "ms")


def interface(bench: Bench) -> Iterator[Row]:
    analyze = partial(emitscope.analyze, sample_rate=1e6, device=bench.device_name, model=bench.model)
    samples = signals.stream(scaled(bench, 2**24))
    spectrogram = partial(
        scipy.signal.spectrogram,
        samples,
        window="hann",
        nperseg=512,
        noverlap=256,
        detrend=False,
        return_onesided=False,
    )
    rate, baseline = (len(samples) / bench.best_s(work, 0.5) / 1e6 for work in (partial(analyze, samples), spectrogram))
    yield Row("analyze, complex", rate, "MS/s", "scipy.signal.spectrogram", baseline)
    for rate_hz in 1e6, 1e9:
        lasting = np.resize(signals.lasting_band(2), len(samples) * (1 if bench.device is CPU else 16))
        lasting_s = bench.best_s(partial(analyze, lasting, sample_rate=rate_hz))
        yield Row(f"analyze, two lasting emitters at {rate_hz / 1e6:,.0f} MS/s", len(lasting) / lasting_s / 1e6, "MS/s")
    real = signals.stream(len(samples), real=True)
    yield Row("analyze, real", len(real) / bench.best_s(partial(analyze, real)) / 1e6, "MS/s")
    yield Row("analyze, 5,000 samples", bench.best_s(partial(analyze, samples[:5000])) * 1e3, "ms")
    crowded = signals.crowded_frame(50)
    yield Row("analyze, a frame with 50 emitters", bench.best_s(partial(analyze, crowded)) * 1e3, "ms")
    draw = Draw(signals.BENCHMARK_STREAM)
    pulses = [task_pulse(draw, label, 0) for label in PULSE_LABELS * 20]
    for count in 1, scaled(bench, 10_000):
        batch = [pulses[index] for index in np.arange(count) % len(pulses)]
        work = partial(emitscope.classify, batch, 1e6, device=bench.device_name, model=bench.model)
        yield Row(f"classify, {count:,} at once", bench.best_s(work) / count * 1e3, "ms a pulse")


def scaled(bench: Bench, count: int) -> int:
    return round(count * min(bench.seconds / FULL_SECONDS, 1))
