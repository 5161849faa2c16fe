"""A real monitor behind a real socket and a real dashboard, given planted detections in place of an analysis."""

import threading
from contextlib import ExitStack
from functools import cache
from urllib.parse import urlencode

import numpy as np
import zmq

from emitscope.analysis.framing import Span
from emitscope.analysis.transform import transform
from emitscope.dashboard.feed import Subscription
from emitscope.dashboard.server import Dashboard
from emitscope.monitor.config import Config
from emitscope.monitor.monitor import Monitor
from emitscope.monitor.pictures import PictureRenderer
from emitscope.monitor.spectrum.frame import frame_spectrum
from emitscope.pipeline.publish import NO_COUNTS
from emitscope.protocol import wire
from emitscope.protocol.requests import unpack_request
from emitscope.protocol.sockets import close_socket, open_socket
from emitscope.samples import Tuning
from support.live import until
from support.signals import RATE, at_frequency, noise
from support.watching import Watched, api

CENTRE = 434e6
NOISE_DBFS = -60


@cache
def spectra(tones, rate, sweep_step_hz):
    """What a frame brings of noise and these tones, each an offset in hertz and a level in dBFS."""
    length = 2**18
    samples = noise(length) * np.float32(10 ** (NOISE_DBFS / 20))
    for offset_hz, level_dbfs in tones:
        samples += at_frequency(offset_hz / rate, length, level_dbfs)
    span, frame = Span("", Tuning(rate, 0.0, sweep_step_hz), False, 1, 0, 0, length, None), transform(samples)
    return {"pictures": PictureRenderer().render(span, frame, []), "spectrum": frame_spectrum(span, frame)}


class Station(Watched):
    """Its dashboard reaches the history only over the wire, as one on another host would."""

    def __init__(self, config=None, history=None, rate=RATE):
        super().__init__(config, history, rate=rate)
        self.tuning, self._made_from = Tuning(rate, CENTRE), (config or Config(), history)
        self._lock, self._stop, self._called = threading.RLock(), threading.Event(), threading.Event()
        self._socket = open_socket(zmq.XPUB, "tcp://127.0.0.1:*", {}, bind=True)
        self.publish = self._socket.getsockopt_string(zmq.LAST_ENDPOINT)
        self._thread, self._serving = threading.Thread(target=self._attend), ExitStack()
        self._thread.start()
        self.serve()

    def serve(self, port=0):
        """In place of the dashboard that it had."""
        self._serving.close()
        self._called.clear()
        self.dashboard = self._serving.enter_context(Dashboard([Subscription("local", self.publish)], port=port))
        self.url = self.dashboard.url
        until(self._called.is_set)

    def restart(self):
        """As after a kill."""
        with self._lock:
            self.monitor.close()
            self.monitor = Monitor(*self._made_from)

    def frames(self, count, *parts, tones=(), **more):
        brought = spectra(tuple(tones), self.tuning.sample_rate, self.tuning.sweep_step_hz)
        with self._lock:
            for _ in range(count):
                ids = self.frame(*parts, **brought, **more)
        return ids

    def status(self, **counts):
        with self._lock:
            body = NO_COUNTS | {"error": None, "latency_s": {}} | counts
            self._socket.send_multipart(wire.pack_output("status", self.stream, 0, body))

    def end(self):
        with self._lock:
            self.monitor.end(self.stream)

    def picture(self, reaching_s=None, **window):
        """Once the stream has reached that time."""
        if reaching_s:
            until(lambda: any(s["heard"] and s["newest_s"] > reaching_s - 1e-3 for s in api(self.url, "streams")))
        return api(self.url, f"picture?{urlencode({'stream': self.stream} | window)}")

    def collect(self):
        for message in self.monitor.messages():
            self._socket.send_multipart(wire.pack_output(*message))

    def _attend(self):
        while not self._stop.wait(0.02):
            with self._lock:
                while self._socket.poll(0):
                    if request := unpack_request(self._socket.recv()):
                        self.monitor.answer(request)
                        if request["request"] == "roll_call":  # a question may be left from the last dashboard
                            self._called.set()
                self.collect()

    def __exit__(self, *exception):
        self._serving.close()
        self._stop.set()
        self._thread.join()
        self.monitor.close()
        close_socket(self._socket)
