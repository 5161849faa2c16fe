"""The real rtl_tcp, SoapyRTLSDR and SoapyRemote, over a librtlsdr that needs no dongle."""

import os
import socket
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing, contextmanager, nullcontext, suppress
from itertools import groupby
from multiprocessing import get_context
from pathlib import Path
from threading import Event

import numpy as np
import pytest

import emitscope
from emitscope.sources.kinds import open_source
from emitscope.sources.source import Overrides
from emitscope_tools.benchmark.target import PipelineProcess, read_metrics
from support.commands import TIMEOUT_S, cli
from support.hosts import Host
from support.radios import joined, layout, link_soapy_bindings, read_samples, read_steps_with_a_stall
from support.stand_in_radio import RTL_TCP, build_libraries, centre_hz, run_sweep, running, signals_text

CARRIER_HZ, CENTRE_HZ, RATE = 434.02e6, 433.92e6, 1.024e6
REMOTE = "soapy:driver=remote,remote=tcp://127.0.0.1:55132,remote:driver=rtlsdr"


@pytest.fixture(scope="module")
def libraries(tmp_path_factory):
    return build_libraries(tmp_path_factory.mktemp("libraries"))


@pytest.fixture(autouse=True)
def own_host(libraries, monkeypatch):
    """SoapyRemote's server announces itself to any network that it can reach."""
    monkeypatch.setenv("LD_LIBRARY_PATH", str(libraries))
    with Host() as host, host.entered():
        yield


@pytest.fixture
def soapy(tmp_path, monkeypatch):
    modules = {path.name: path for path in Path("/usr/lib").glob("*/SoapySDR/modules*/*.so")}
    if not {"librtlsdrSupport.so", "libremoteSupport.so"} <= modules.keys():
        pytest.skip("needs soapysdr-module-rtlsdr and soapysdr-module-remote")
    link_soapy_bindings(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.syspath_prepend(tmp_path)
    import SoapySDR

    SoapySDR.loadModule(str(modules["libremoteSupport.so"]))  # it loads none by itself once another test has loaded one


@contextmanager
def remote_server():
    with running("SoapySDRServer", "--bind=127.0.0.1:55132"):
        for _ in range(TIMEOUT_S * 20):
            with suppress(ConnectionError), socket.create_connection(("127.0.0.1", 55132)):
                break
            Event().wait(0.05)
        yield


def strongest_hz(samples, tuned_hz=CENTRE_HZ):
    return tuned_hz + np.fft.fftfreq(len(samples), 1 / RATE)[np.abs(np.fft.fft(samples)).argmax()]


def test_rtl_tcp_gives_nothing_from_before_it_was_tuned():
    with running(*RTL_TCP), closing(open_source("rtl_tcp:127.0.0.1:1234", Overrides(RATE, CENTRE_HZ))) as source:
        chunks, errors = read_samples(source, 2**16)
    assert (len(layout(chunks)), errors) == (1, [])
    assert strongest_hz(joined(chunks)[:1024]) == pytest.approx(CARRIER_HZ, abs=1e3)


def test_a_frequency_beyond_rtl_tcps_tuner_ends_the_run():
    with running(*RTL_TCP):
        result = cli("run", "--source", "rtl_tcp:127.0.0.1:1234", "--freq", "2.44G", "--no-dashboard", status=1)
    assert "R820T tunes from 24 to 1766 MHz, not to 2440 MHz" in result.stderr


def test_soapy_rtlsdr_loses_nothing_by_its_fast_clock(soapy):
    with (
        PipelineProcess(["--source", f"soapy:driver=rtlsdr,rate={RATE},freq={CENTRE_HZ}"]) as pipeline,
        emitscope.Subscriber(pipeline.publish) as subscriber,
    ):
        found, frame = [], {}
        while not found or frame["stop_sample"] < 2 * RATE:
            found += (frame := subscriber.receive(TIMEOUT_S))["detections"]
        metrics = read_metrics(pipeline.metrics_port)
    assert metrics["emitscope_samples_total", "lost"] < 0.1 * metrics["emitscope_samples_total", "received"]
    assert any(abs(each.freq_low_hz - CARRIER_HZ) < 2e3 for each in found)


@pytest.mark.parametrize("options", ["", ",remote:prot=udp"])
def test_soapy_remote_gives_long_unbroken_chunks(soapy, options):
    with remote_server(), closing(open_source(REMOTE + options, Overrides(RATE, CENTRE_HZ))) as source:
        chunks, errors = read_samples(source, 2**20)
    assert not errors
    assert len(layout(chunks)) <= 2  # the driver may drop part of its first buffer
    assert len(chunks) < 2**20 / 714 / 4
    assert strongest_hz(joined(chunks)[-1024:]) == pytest.approx(CARRIER_HZ, abs=1e3)


@pytest.mark.parametrize(
    ("text", "server"),
    [
        ("rtl_tcp:127.0.0.1:1234", lambda: running(*RTL_TCP)),
        ("soapy:driver=rtlsdr", nullcontext),
        (REMOTE, remote_server),
    ],
    ids=["rtl_tcp", "soapy", "remote"],
)
def test_a_sweep_gives_no_sample_of_the_step_before(soapy, monkeypatch, text, server):
    monkeypatch.setenv("STAND_IN_SIGNALS", f"{CARRIER_HZ} 0 1")
    given = Overrides(RATE, sweep_hz=(CARRIER_HZ - 2e5, CARRIER_HZ + 3e5), dwell_s=0.01)
    with server(), ProcessPoolExecutor(1, get_context("spawn")) as pool:  # only a new process loads the stand-in
        chunks = pool.submit(read_steps_with_a_stall, text, given).result()
    steps = [(tuning, joined(list(step))) for tuning, step in groupby(chunks, lambda chunk: chunk.tuning)]
    assert len({tuning for tuning, _ in steps}) == 2
    for tuning, samples in steps:
        assert strongest_hz(samples[:512], tuning.center_frequency) == pytest.approx(CARRIER_HZ, abs=3e3)


def test_a_swept_range_has_each_signal_once_with_its_duty_and_loses_nothing(monkeypatch, tmp_path):
    """The steps are 800 kHz apart from 430.8 MHz. Signals lie at DC, at a passband's end, on an edge and near one."""
    signals = [(430.8e6, 0, 1), (431.76e6, 5e3, 1), (432.8e6, 75e3, 1), (433.48e6, 0, 0.3)]
    monkeypatch.setenv("STAND_IN_SIGNALS", signals_text(signals))
    with running(*RTL_TCP):
        emitters, counts, frames = run_sweep("rtl_tcp:127.0.0.1:1234", 2.4e6, (430e6, 434e6), 2, tmp_path / "history")
    assert {frame["center_frequency"] for frame in frames} == {430.8e6, 431.6e6, 432.4e6, 433.2e6}
    assert list(map(centre_hz, emitters)) == pytest.approx([hz for hz, _, _ in signals], abs=2e3)
    assert [each["duty"] for each in emitters] == pytest.approx([duty for *_, duty in signals], abs=0.04)
    assert (counts["lost"], counts["shed"]) == (0, 0)
