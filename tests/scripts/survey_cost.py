"""What a frame that fails the mask costs: a GPU's calls under the emulator, and otherwise the CPU's time by step."""

import os
import time
from collections import Counter
from itertools import product

import numpy as np

from emitscope.analysis import frame_analysis, survey, transform
from emitscope.analysis.analyzer import Analyzer
from emitscope.analysis.framing import OVERLAP_SAMPLES, Frame, Span, frame_samples
from emitscope.analysis.propose import bursts, fluctuations
from emitscope.analysis.stream_analysis import StreamAnalysis
from emitscope.dsp import baseband, noise_floor, quiet_levels, zoom
from emitscope.dsp.baseband import FEWEST_GPU_VALUES
from emitscope.dsp.quiet_levels import PAUSE_BINS
from emitscope.samples import Tuning, sample_format
from emitscope_engines.device import CPU, cuda_device
from emitscope_tools.benchmark.signals import lasting_band

RATE_HZ, KIND, EMITTERS = 20e6, sample_format("ci16_le"), (0, 2, 50)
LENGTH, BATCH_FRAMES = frame_samples(RATE_HZ), 4


def frame(emitters, number=0):
    noise = np.random.default_rng(0).standard_normal(2 * LENGTH, np.float32).view(np.complex64) / 20
    raw = KIND.view(KIND.encode(np.resize(lasting_band(emitters), LENGTH) if emitters else noise).tobytes())
    first = number * (LENGTH - OVERLAP_SAMPLES)
    fresh = first + bool(number) * OVERLAP_SAMPLES
    return Frame(Span("s", Tuning(RATE_HZ, 0), False, 1, first, fresh, first + LENGTH, None), raw)


def count_calls():
    import gpu_emulator

    analyzer = Analyzer(cuda_device())
    for emitters, count in (EMITTERS[-1], 1), *product(EMITTERS, (1, BATCH_FRAMES)):  # the first makes constants
        begun = [analyzer.begin(frame(emitters, number)) for number in range(count)]
        begun[0].preprocess()
        stream = StreamAnalysis(analyzer.namer)
        with gpu_emulator.counting() as counts:
            begun[0].expect_analysis()
            for each in begun:
                stream._follow(each.resolved())
        names = "launches", "synchronisations", "upload_bytes", "download_bytes"
        print(f"{emitters} emitters, each of {count}:", {name: getattr(counts, name) // count for name in names})


def time_steps():
    seconds, inner_s = Counter(), [0.0]

    def charge(owner, name, step, on_gpu=lambda *_: True):
        """With its own time, less that of the charged calls within it."""
        function = getattr(owner, name)

        def timed(*arguments, **options):
            inner_s.append(0.0)
            began = time.thread_time()
            result = function(*arguments, **options)
            spent_s = time.thread_time() - began
            seconds[step if on_gpu(*arguments) else "host"] += spent_s - inner_s.pop()
            inner_s[-1] += spent_s
            return result

        setattr(owner, name, timed)

    for owner, name, step in (
        (frame_analysis, "as_floats", "transform"),
        (survey, "transform_batch", "transform"),
        (transform, "_resting_level", "host"),
        (transform, "_overloads", "host"),
        (noise_floor, "_floor", "host"),
        (quiet_levels, "_usual_gain", "host"),
        (quiet_levels, "wideband_levels", "transform"),
        (fluctuations, "wideband_levels", "transform"),
        (bursts, "_filtered", "bursts"),
        (bursts, "_boxes", "bursts"),
        (bursts, "_grow", "host"),
    ):
        charge(owner, name, step)
    charge(quiet_levels, "censored_means", "transform", lambda powers, *_: powers.shape[2] not in PAUSE_BINS)
    charge(zoom, "_centred", "bands", lambda _, centre, count: count >= FEWEST_GPU_VALUES)
    charge(baseband, "fft", "bands", lambda samples, _: len(samples) >= FEWEST_GPU_VALUES)
    charge(
        baseband.Baseband,
        "_cut",
        "bands",
        lambda own, edges, _, step: len(edges) * own.padded_length // step >= FEWEST_GPU_VALUES,
    )
    analyzer, steps = Analyzer(CPU), ("transform", "bursts", "bands")
    for emitters in EMITTERS:
        stream, rows = StreamAnalysis(analyzer.namer), []
        for number in range(9):
            (begun := analyzer.begin(frame(emitters, number))).cells()
            seconds.clear()
            began = time.thread_time()
            stream._follow(begun.resolved())
            rows.append([time.thread_time() - began, *(seconds[step] for step in steps)])
        whole_ms, *moved_ms = 1e3 * np.median(rows[2:], axis=0)
        parts = ", ".join(f"{step} {ms:.0f}" for step, ms in zip(steps, moved_ms, strict=True))
        print(f"{emitters} emitters: {whole_ms:.0f} ms, of which a GPU takes {sum(moved_ms) / whole_ms:.0%} ({parts})")


if __name__ == "__main__":
    count_calls() if "GPU_EMULATOR" in os.environ else time_steps()
