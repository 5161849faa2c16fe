"""Times `emitscope report` on a month of a busy land-mobile band: python -m scripts.report_month FOLDER"""

import os
import resource
import sys
from pathlib import Path

import numpy as np

from emitscope.analysis.framing import Span
from emitscope.monitor.history import recorder
from emitscope.monitor.spectrum.frame import FrameSpectrum, bin_count
from emitscope.samples import Tuning
from support.commands import cli
from support.watching import START_S, Watched, part

TUNING, CHANNELS = Tuning(10e6, 455e6), 120
FRAMES_S = [900] * 2820 + [60] * 800 + [10] * 500 + [1] * 400
"""As the history would have coarsened them."""
FLOOR = 1e-9


def write_month(path):
    recorder.MOST_WAITING_WRITES = 10**6  # the month is made faster than it can be written
    rng = np.random.default_rng(0)
    bins = bin_count(Span("", TUNING, False, 0, 0, 0, 1, None))
    centres_hz = TUNING.center_frequency + 25e3 * rng.choice(np.arange(-180, 180), CHANNELS, replace=False)
    columns = ((centres_hz - TUNING.band_hz(False)[0]) / TUNING.sample_rate * bins).astype(int)
    snrs_db, loads = rng.uniform(15, 50, CHANNELS), rng.random(CHANNELS) ** 6
    lives_d = np.where(rng.random((CHANNELS, 2)) < 0.08, rng.uniform(0, 30, (CHANNELS, 2)), [0, 31])
    with Watched(history=path, stream="roof") as watched:
        watched.tuning = TUNING
        for number, length_s in enumerate(FRAMES_S):
            day = (START_S + watched.sample / TUNING.sample_rate + watched.paused_s) / 86_400
            is_alive = (lives_d[:, 0] <= day - START_S / 86_400) & (day - START_S / 86_400 < lives_d[:, 1])
            duties = is_alive * loads * (0.55 - 0.45 * np.cos(2 * np.pi * day)) * rng.uniform(0.5, 1, CHANNELS)
            mean, maximum = (FLOOR * rng.gamma(shape, scale / shape, bins) for shape, scale in ((400, 1), (60, 14)))
            length, parts = round(length_s * TUNING.sample_rate), []
            for channel in np.flatnonzero(rng.random(CHANNELS) < duties * length_s / 60):
                own, snr_db = slice(columns[channel] - 4, columns[channel] + 5), snrs_db[channel]
                mean[own] += FLOOR * 10 ** (snr_db / 10) * duties[channel]
                maximum[own] += FLOOR * 10 ** (snr_db / 10)
                levels = {"power_dbfs": snr_db - 80.5, "peak_dbfs": snr_db - 79, "in_band_snr_db": snr_db}
                count = round(length * min(max(duties[channel], 60 / length_s), 0.9))
                on = {"start": (start := int(rng.integers(length - count))), "stop": start + count}
                parts.append(part("fm", centres_hz[channel], 11e3, snr_db - 29.6, **on, **levels))
            curves = (curve.astype(np.float32) for curve in (mean, maximum, np.full(bins, FLOOR)))
            watched.frame(*parts, length=length, spectrum=FrameSpectrum(*curves, 0.0, False))
            watched.events.clear()
            watched.sample += length * (number == 2000)
            watched.paused_s += 40_000 * (number == 1000)


if __name__ == "__main__":
    history = Path(sys.argv[1], "month.sqlite")
    if not history.exists():
        history.parent.mkdir(parents=True, exist_ok=True)
        write_month(history)
        os.execv(sys.executable, sys.orig_argv)  # or the reports' peak memory would start at this process's
    night = ["--since", START_S + 30 * 86_400 - 8 * 3600, "--until", START_S + 30 * 86_400]
    for name, period in {"month": [], "night": night}.items():
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        cli("report", history, *period, "--out", out := history.with_name(f"{name}.html"))
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        print(
            f"{name}: {sum(after[:2]) - sum(before[:2]):.1f} s of CPU and {after.ru_maxrss / 1e3:.0f} MB, "
            f"from {history.stat().st_size / 1e6:.0f} MB to a page of {out.stat().st_size / 1e6:.1f} MB"
        )
