"""The real rtl_tcp and SoapySDR drivers over a librtlsdr that needs no dongle, and sweeps with them."""

import subprocess
from contextlib import contextmanager

import emitscope
from emitscope.monitor.history.reading import open_history
from emitscope_tools.benchmark.target import PipelineProcess
from support import DATA
from support.commands import TIMEOUT_S
from support.hosts import output, program
from support.live import samples_of

RTL_TCP = ["rtl_tcp", "-a", "127.0.0.1", "-p", "1234"]


def build_libraries(folder):
    """For ``LD_LIBRARY_PATH``."""
    for source, library in {"rtlsdr.c": "librtlsdr.so.0", "avahi.c": "libavahi-client.so.3"}.items():
        output(program("gcc"), "-O2", "-shared", "-fPIC", DATA / source, "-lm", "-o", folder / library)
    return folder


def signals_text(signals):
    """For ``STAND_IN_SIGNALS``, from each one's frequency, FM deviation and duty."""
    return " ".join(str(figure) for signal in signals for figure in signal)


@contextmanager
def running(name, *arguments):
    with subprocess.Popen([program(name), *arguments], stdout=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.kill()


def run_sweep(source, rate, band_hz, passes, history):
    """The history's emitters in order of frequency, the pipeline's counts, and its ``detections`` messages."""
    options = ["--source", source, "--rate", str(rate), "--sweep", *map(str, band_hz), "--history", str(history)]
    with PipelineProcess(options) as pipeline, emitscope.Subscriber(pipeline.publish) as subscriber:
        frames = [subscriber.receive(TIMEOUT_S), subscriber.receive(TIMEOUT_S)]
        while passes:
            frames.append(subscriber.receive(TIMEOUT_S))
            passes -= frames[-1]["center_frequency"] < frames[-2]["center_frequency"]
        counts = samples_of(pipeline.metrics_port)
    with open_history(history) as stored:
        return sorted(stored.emitters(), key=centre_hz), counts, frames


def centre_hz(emitter):
    return (emitter["freq_low_hz"] + emitter["freq_high_hz"]) / 2
