"""Measures the monitor's figures in docs/results.md.

PYTHONPATH=tests python -m scripts.monitor_figures day|hoppers|occupancy|month|cost [SEED]
"""

import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np

from emitscope.analysis.framing import Span
from emitscope.monitor.config import AlertRule, Config
from emitscope.monitor.history import coarsening, store
from emitscope.monitor.history.reading import open_history, raster
from emitscope.monitor.monitor import Monitor
from emitscope.monitor.replay import replay
from emitscope.monitor.spectrum.trace import CURVES, Trace
from emitscope.records import Detection
from emitscope.samples import Chunk, Tuning
from emitscope_tools.evaluation.generators.bands import transmitters
from support import traffic
from support.watching import START_S, Watched, flat_spectrum


def day(seed, folder):
    """Two seconds of fresh traffic each half hour, through the whole analysis. A newcomer has one call at 20:00."""
    *site, (_, newcomer_hz, _) = traffic.land_mobile_site(seed, 31)
    with Watched(Config(alert=(AlertRule(name="new", new=True, learning_s=4 * 3600),))) as watched:
        for number in range(48):
            newcomer = [(transmitters.fm_call, newcomer_hz, 20.0)] * (number == 40)
            samples = traffic.land_mobile_traffic(site, 1000 * seed + number, always=newcomer)
            watched.replay(traffic.analysed(samples, traffic.CHANNELS))
            watched.silence(1798)
    print(f"{len(watched.emitters())} emitters on {len(site) + 1} channels; the newcomer is at {newcomer_hz:.0f} Hz")
    for alert in (event["alert"] for event in watched.of("alert")):
        offset_hz = (alert["freq_low_hz"] + alert["freq_high_hz"]) / 2 - traffic.CHANNELS.center_frequency
        print(f"alert at {(alert['time_s'] - START_S) / 3600:.1f} h: {alert['label']} at {offset_hz:.0f} Hz")


def hoppers(seed, folder):
    bluetooth_hz, rests_s = 1e6 * np.arange(-39, 40), np.random.default_rng(seed).uniform(8e-3, 30e-3, 200)
    for name, (rate_hz, *rest) in {
        "Bluetooth, whole": (80e6, 0.06, np.arange(1e-4, 1, 625e-6), 366e-6, bluetooth_hz, 1e6),
        "Bluetooth, a quarter of its band": (20e6, 0.3, np.arange(1e-4, 1, 625e-6), 366e-6, bluetooth_hz, 1e6),
        "a Bluetooth LE connection": (20e6, 0.3, np.arange(1e-4, 1, 7.5e-3), 200e-6, bluetooth_hz[31:48:2], 1e6),
        "30 ms in each 100": (1e6, 3, np.arange(1e-2, 9, 0.1), 0.03, 50e3 * np.arange(-8, 9) + 5e3, 19_200),
        "random rests": (2e6, 1, rests_s.cumsum(), 5e-3, 60e3 * np.arange(-12, 13) + 5e3, 38_400),
    }.items():
        with Watched(rate=rate_hz) as watched:
            watched.replay(traffic.analysed(traffic.hopper(rate_hz, *rest, seed), Tuning(rate_hz, 2441e6)))
        print(f"{name}: {[known['label'] for known in watched.emitters().values()]}, {len(watched.alerts())} alerts")


def occupancy(seed, folder):
    samples, fractions = traffic.fm_calls(12, seed)
    replay(traffic.analyzer(), [[Chunk("s", samples, Tuning(1e6, 450e6), 0)]], folder / "h", integration_s=1).check()
    with open_history(folder / "h") as history:
        channels = history.channels(store.HistoryFilter(), raster((449.6e6, 450.4e6), 25e3))
    truth = np.array([fractions.get(round(centre_hz - 450e6), 0) for centre_hz in channels.frequencies_hz])
    errors = 100 * (channels.occupancy[0] - truth)
    print(f"planted {100 * truth[truth > 0].round(3)}%, errors {errors[truth > 0].round(2)} points")
    print(f"the worst of {len(truth)} channels is {abs(errors).max():.2f} points out")


def month(seed, folder):
    """Every tier is filled with traces of 8,192 noisy bins, each as it would be by then: a month in its 15 minutes."""
    rng, time_s = np.random.default_rng(seed), float(START_S)
    with closing(store.open_to_write(folder / "h")) as database:
        for tier, step_s, count in (3, 900, 2880), (2, 60, 1500), (1, 10, 1000), (0, 1, 1000):
            for _ in range(count):
                curves = np.ones((len(CURVES), 8192), np.float32)
                curves[:4] *= 10 ** rng.normal(-6, [[0.3], [0.3], [0.01], [0.3]], (4, 8192))
                trace = Trace("s", 440e6, 460e6, time_s, time_s + step_s, step_s, step_s, 0, curves)
                store.insert_trace(database, trace, tier, 0)
                time_s += step_s
            coarsening.coarsen(database, 1000)
        database.commit()
    print(f"{(time_s - START_S) / 86_400:.1f} days in {(folder / 'h').stat().st_size / 1e6:.0f} MB")
    with open_history(folder / "h") as history:
        print(f"{history.coverage()[0].observed_s / 86_400:.1f} days can be read")
        for name, since_s in ("the last hour", time_s - 3600), ("the month", START_S):
            began_s = time.process_time()
            history.spectrum(store.HistoryFilter(since_s), 1024, 500)
            print(f"a waterfall of {name}: {time.process_time() - began_s:.2f} s")


def cost(seed, folder):
    """Of `Monitor.add` and its messages, on their own thread."""
    rng, spectrum = np.random.default_rng(seed), flat_spectrum(bins=8192)
    for rate_hz, count in (20e6, 0), (20e6, 50), (20e6, 500), (1e9, 50), (1e9, 500):
        monitor, frames, length, spent_s = Monitor(Config(), folder / f"{rate_hz}-{count}"), 300, 10**6, 0.0
        for number in range(frames + 20):
            first, parts = number * length, []
            for at, level_db in enumerate(rng.normal(0, 0.2, count).tolist()):
                low_hz = 450e6 + at * rate_hz / 1600
                params = {"carrier_hz": low_hz, "in_band_snr_db": 30 + level_db, "occupied_bandwidth_hz": 8e3}
                params |= {"power_dbfs": level_db - 40, "peak_dbfs": level_db - 38, "symbol_rate_hz": 4800.0}
                band_hz = low_hz, low_hz + rate_hz / 2500
                parts.append(Detection("fsk4", 0.99, first, first + length, *band_hz, level_db, params, at + 1))
            span = Span(
                "s", Tuning(rate_hz, 455e6), False, 1, first, first, first + length, round(first / rate_hz * 1e9)
            )
            began_s = time.thread_time()
            monitor.add(span, 0, parts, spectrum=spectrum)
            monitor.messages()
            spent_s += (time.thread_time() - began_s) * (number >= 20)
        monitor.close()
        each = f", {spent_s / frames / count * 1e6:.1f} us a detection" if count else ""
        print(f"{rate_hz / 1e6:g} MS/s, {count} emitters: {spent_s / frames * 1e6:.0f} us a frame{each}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        globals()[sys.argv[1]](int(sys.argv[2]) if sys.argv[2:] else 1, Path(scratch))
