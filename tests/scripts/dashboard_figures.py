"""Measures the dashboard's figures in docs/results.md, as CPU time.

PYTHONPATH=tests python -m scripts.dashboard_figures [strips] [live] [past] [recording]
"""

import resource
import shutil
import sqlite3
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import psutil

import emitscope
from emitscope.analysis.framing import OVERLAP_SAMPLES, Span, frame_samples
from emitscope.analysis.transform import transform
from emitscope.dashboard.recordings import RecordingView
from emitscope.dashboard.server import Dashboard
from emitscope.monitor.pictures import PictureRenderer
from emitscope.samples import Tuning
from scripts.monitor_figures import month
from support.live import until
from support.pages import shown_until
from support.signals import noise
from support.station import CENTRE, Station
from support.watching import CHROMIUM_FLAGS, START_S, api, part

SIZE = {"rows": 400, "bins": 1000}
LIVE_S = 10


def report(what, work, repeats=1):
    began_s = time.process_time()
    for _ in range(repeats):
        work()
    print(f"{what}: {1e3 * (time.process_time() - began_s) / repeats:.1f} ms")


def strips(folder):
    for rate_hz in 2e6, 20e6:
        length = frame_samples(rate_hz)
        span = Span("s", Tuning(rate_hz, 0.0), False, 1, 0, OVERLAP_SAMPLES, length, None)
        frame = transform(noise(length))
        what = f"a strip of {1e3 * span.fresh_count / rate_hz:.0f} ms at {rate_hz / 1e6:g} MS/s"
        report(what, lambda span=span, frame=frame: PictureRenderer().render(span, frame, []), 20)


def live(folder):
    """Fifty emitters at 20 MS/s, in real time."""
    from playwright.sync_api import sync_playwright

    parts = [part("fm", CENTRE + 3e5 * number - 8e6, emission=number + 1) for number in range(50)]
    with Station(rate=20e6) as station, sync_playwright() as playwright:
        station.frames(1200, *parts, length=10**6)
        station.picture(START_S + 60, span_s=1)
        report("the last minute", lambda: station.picture(span_s=60, **SIZE))
        report("the same, zoomed", lambda: station.picture(span_s=60, low_hz=CENTRE, high_hz=CENTRE + 1e6, **SIZE))
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=CHROMIUM_FLAGS).new_page()
        page.set_viewport_size({"width": 1440, "height": 900})
        page.goto(station.url)
        shown_until(page, START_S + 60)
        browser = [child for child in psutil.Process().children(recursive=True) if "chrom" in child.name()]
        clock = time.pthread_getcpuclockid(station.dashboard._thread.ident)

        def spent_s():
            return time.clock_gettime(clock), sum(sum(process.cpu_times()[:2]) for process in browser)

        before_s, began_s = spent_s(), time.monotonic()
        for number in range(20 * LIVE_S):
            time.sleep(max(began_s + number / 20 - time.monotonic(), 0))
            station.frames(1, *parts, length=10**6)
        for name, first_s, last_s in zip(("server", "browser"), before_s, spent_s(), strict=True):
            print(f"a live page, in the {name}: {(last_s - first_s) / (time.monotonic() - began_s):.1%} of a core")


def past(folder):
    month(1, folder)
    with closing(sqlite3.connect(folder / "h")) as database, database:
        database.execute("UPDATE traces SET written_s = ?", (time.time(),))  # or they would be pruned
    with Station(history=folder / "h") as station:
        station.status()
        until(lambda: api(station.url, "streams"))

        def picture(span_s):
            assert station.picture(span_s=span_s, stop_s=START_S + 31 * 86_400, **SIZE)["bins"] > 1

        report("an hour of the past", lambda: picture(3600))
        report("a month of the past", lambda: picture(30 * 86_400))


def recording(folder):
    """A sparse file, so the disk's own time is not in it."""
    with (folder / "a.cf32").open("wb") as file:
        file.truncate(10**10)
    view = RecordingView(emitscope.open(folder / "a.cf32", 100e6), analysed=False)
    with Dashboard([], port=0, recordings={("", "a"): view}) as dashboard:
        api(dashboard.url, "picture?stream=a&span_s=1e-6")
        for span_s in 12.5, 1e-2, 1e-5:
            query = f"picture?stream=a&rows=400&bins=1000&span_s={span_s}"
            report(f"{span_s:g} s of 10 GB", lambda query=query: api(dashboard.url, query))
    print(f"at most {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3:.0f} MB")


if __name__ == "__main__":
    for figure in recording, strips, past, live:
        if figure.__name__ in sys.argv or not sys.argv[1:]:
            with tempfile.TemporaryDirectory() as temporary:
                figure(Path(temporary))
