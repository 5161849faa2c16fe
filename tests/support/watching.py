"""Ways to give a monitor detections without any samples, and to question a dashboard."""

import http.client
import json
import re
from contextlib import closing
from dataclasses import replace
from itertools import count
from urllib.parse import urlsplit

import numpy as np

from emitscope import Detection
from emitscope.analysis.framing import Span
from emitscope.monitor.config import Config
from emitscope.monitor.monitor import Monitor
from emitscope.monitor.spectrum.frame import FrameSpectrum
from emitscope.samples import Tuning
from support.commands import TIMEOUT_S
from support.signals import RATE

FRAME = 250_000
LABELS = ["cw", "pulse", "am", "lfm", "fm_tri", "fm_sin", "bpsk", "fsk2", "fsk4", "hop", "qpsk", "unknown"]
START_S = 1_800_000_000
CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


class Watched:
    """A monitor and one stream, whose frames last a quarter of a second at the usual rate."""

    def __init__(self, config=None, history=None, stream="s", rate=RATE, **more):
        self.monitor = Monitor(config or Config(), history, **more)
        self.stream, self.tuning, self.paused_s = stream, Tuning(rate, 0.0), 0
        self.sample, self.epoch, self.events, self.waterfall, self.new_id = 0, 1, [], [], count(1).__next__

    def frame(self, *parts, length=FRAME, **more):
        """Each part is made by `part`. Returns their emitters' ids."""
        first, self.sample = self.sample, self.sample + length
        detections = [
            Detection(**values | {"start_sample": first + start, "stop_sample": first + min(stop, length)})
            for start, stop, given in parts
            for values in [given | {"emission_id": given["emission_id"] or 10**6 + self.new_id()}]
        ]
        found = self.monitor.add(self._span(first, first), START_S, detections, **more)
        self.collect()
        return [detection.emitter_id for detection in found]

    def silence(self, seconds):
        self.frame(length=round(seconds * self.tuning.sample_rate))

    def retune(self, centre_hz, sweep_step_hz=0.0):
        self.tuning, self.epoch = Tuning(self.tuning.sample_rate, centre_hz, sweep_step_hz), self.epoch + 1

    def edit(self, emitter_id, **changes):
        self.monitor.answer({"request": "edit", "emitter_id": emitter_id, "changes": changes})

    def replay(self, analysed):
        """Frames from `traffic.analysed`, as if they came next."""
        offset, ids = self.sample, self.new_id() * 10**7
        for span, parts in analysed:
            self.tuning, self.sample = span.tuning, offset + span.stop_sample
            first, fresh = offset + span.first_sample, offset + span.fresh_sample
            moved = [
                replace(found, emission_id=ids + found.emission_id).placed(
                    offset + found.start_sample, offset + found.stop_sample, span.tuning.sample_rate
                )
                for found in parts
            ]
            self.monitor.add(self._span(first, fresh), START_S, moved)
            self.collect()

    def _span(self, first, fresh):
        time_ns = START_S * 10**9 + round((fresh / self.tuning.sample_rate + self.paused_s) * 1e9)
        return Span(self.stream, self.tuning, False, self.epoch, first, fresh, self.sample, time_ns)

    def collect(self):
        for kind, _, _, body in self.monitor.messages():
            self.events += body["events"] if kind == "emitters" else []
            self.waterfall += [body] if kind == "waterfall" else []

    def of(self, kind):
        return [event for event in self.events if event["event"] == kind]

    def alerts(self):
        return [(event["alert"]["rule"], event["alert"]["emitter_id"]) for event in self.of("alert")]

    def emitters(self):
        """Each one's latest record, once the monitor is closed."""
        latest = {event["emitter"]["id"]: event for event in self.events if "emitter" in event}
        return {key: event["emitter"] for key, event in latest.items() if event["event"] not in ("merged", "forgotten")}

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.monitor.close(patient=True)
        self.collect()


def part(label, centre_hz, width_hz=20e3, snr_db=0.0, confidence=0.95, start=0, stop=2**40, emission=0, **params):
    if {"period_s", "pulse_width_s"} <= params.keys() and stop - start > params["period_s"] * RATE:
        params.setdefault("duty", params["pulse_width_s"] / params["period_s"])
    band = {"freq_low_hz": centre_hz - width_hz / 2, "freq_high_hz": centre_hz + width_hz / 2}
    named = {"label": label, "confidence": confidence, "snr_db": snr_db, "params": params, "emission_id": emission}
    return start, stop, named | band


def flat_spectrum(noise_dbfs=-40.0, bins=2048):
    """Of noise with that power in the whole band."""
    level = np.full(bins, 10 ** (noise_dbfs / 10) / bins, np.float32)
    return FrameSpectrum(level, level, level, 0.0, False)


def dashboard_url(log):
    return (match := re.search(r"dashboard at (\S+)", log)) and match[1]


def fetch(url, path="", method="GET", body=None, **headers):
    """The status, the body (decoded, if it is JSON) and the headers."""
    address = urlsplit(url)
    with closing(http.client.HTTPConnection(address.hostname, address.port, timeout=TIMEOUT_S)) as connection:
        connection.request(method, f"/{path}", json.dumps(body) if isinstance(body, dict | list) else body, headers)
        response = connection.getresponse()
        text = response.read().decode()
        return (
            response.status,
            json.loads(text) if "json" in response.headers.get_content_type() else text,
            response.headers,
        )


def api(url, path):
    status, body, _ = fetch(url, f"api/{path}")
    assert status == 200, body
    return body
