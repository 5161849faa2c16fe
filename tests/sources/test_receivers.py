"""rtl_tcp, SoapySDR, receivers' addresses, and every kind of receiver in one live pipeline."""

import shutil
import socket
import struct
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path

import numpy as np
import pytest
import zmq
from hypothesis import given
from hypothesis import strategies as st

import emitscope
from emitscope.pipeline.backlog import Backlog
from emitscope.pipeline.ledger import Ledger
from emitscope.pipeline.streams import Streams
from emitscope.samples import Chunk, InputError, Tuning, sample_format
from emitscope.sources.kinds import open_source
from emitscope.sources.radios import delivery, rtl_tcp, soapy
from emitscope.sources.radios.address import parse_address
from emitscope.sources.source import Overrides
from emitscope_tools.benchmark.target import PipelineProcess, free_ports, read_metrics
from support import DATA
from support.commands import TIMEOUT_S
from support.radios import (
    difi_context,
    difi_data,
    free_udp_port,
    joined,
    layout,
    link_soapy_bindings,
    read_samples,
    read_until,
    tagged,
)
from support.signals import noise, sawtooth

GREETING = b"RTL0" + struct.pack(">II", 5, 29)
STALE = bytes(2 * rtl_tcp.SETTLING_SAMPLES)
CU8 = sample_format("cu8")


@contextmanager
def server(port=0):
    with socket.create_server(("127.0.0.1", port)) as listener:
        listener.settimeout(TIMEOUT_S)
        yield listener


def client_of(listener):
    return closing(open_source(f"rtl_tcp:127.0.0.1:{listener.getsockname()[1]}", Overrides()))


def accept(listener, source, command_count, greeting=GREETING):
    """The server's end of the next connection, the commands sent over it, and the source's errors until then."""

    def serve():
        client = listener.accept()[0]
        for part in (greeting[:5], greeting[5:]):
            client.sendall(part)
        commands = list(struct.iter_unpack(">Bi", client.recv(5 * command_count or 1, socket.MSG_WAITALL)))
        client.sendall(STALE if commands else b"")
        return client, commands

    with ThreadPoolExecutor(1) as pool:
        served = pool.submit(serve)
        errors = read_until(source, lambda *_: served.done())[1] if source else []
        return *served.result(), errors


def test_rtl_tcp_waits_for_its_server_tunes_it_each_time_and_leaves_a_gap(caplog):
    (port,), data = free_ports(1), np.random.default_rng(0).bytes(4000)
    with closing(open_source(f"rtl_tcp:127.0.0.1:{port},gain=28.6,ppm=-3", Overrides(2.4e6, 433.92e6))) as source:
        read_until(source, lambda *_: "cannot reach rtl_tcp" in caplog.text)
        with server(port) as listener:
            client, commands, _ = accept(listener, source, 5)
            with client:
                client.sendall(data[:1001])
                chunks = read_samples(source, 500)[0]
                client.sendall(data[1001:2001])  # it ends in the middle of a sample
            chunks += read_samples(source, 500)[0]
            client, again, errors = accept(listener, source, 5)
            with client:
                client.sendall(data[2000:])
                chunks += read_samples(source, 1000)[0]
    assert commands == again == [(2, 2_400_000), (5, -3), (1, 433_920_000), (3, 1), (4, 286)]
    assert np.array_equal(joined(chunks), CU8.decode(data))
    before, after = layout(chunks)
    assert before == (0, 1000, 2.4e6, 433.92e6)
    assert after[0] > 0.19 * 2.4e6  # it waits 0.2 s before connecting again
    assert ["closed the connection" in error for error in errors] == [True]


def test_rtl_tcp_reports_a_slow_link_and_gives_up_on_a_silent_one(monkeypatch):
    monkeypatch.setattr(delivery, "CHECK_S", 0.3)
    with server() as listener, client_of(listener) as source:
        client, commands, _ = accept(listener, source, 1)
        with client:
            (slow,) = read_until(source, lambda _, errors: errors or client.sendall(bytes(2)))[1]
            monkeypatch.setattr(rtl_tcp, "RADIO_SILENT_S", 0.1)
            silent = read_until(source, lambda _, errors: any("again" in error for error in errors))[1][-1]
    assert commands == [(2, 2_048_000)]
    assert "% of the sample rate is arriving" in slow
    assert "nothing has come" in silent


@pytest.mark.parametrize(
    ("tuner", "options", "cause"),
    [
        (5, "freq=7.1M", "R820T tunes from 24 to 1766 MHz, not to 7.1 MHz"),
        (1, "freq=1176.45M", "E4000 tunes from 52 to 1100 and 1250 to 2200 MHz"),
        (1, "freq=2G", None),
        (6, "freq=7.1M", None),
        (0, "freq=3G", None),
        (5, "freq=7.1M,rate=8M,follow=no", None),
    ],
)
def test_rtl_tcp_is_not_asked_for_what_its_tuner_cannot_do(tuner, options, cause):
    with (
        server() as listener,
        closing(open_source(f"rtl_tcp:127.0.0.1:{listener.getsockname()[1]},{options}", Overrides())) as source,
        pytest.raises(InputError, match=cause) if cause else nullcontext(),
    ):
        client, commands, _ = accept(listener, source, 2, b"RTL0" + struct.pack(">II", tuner, 29))
        client.close()
        assert [code for code, _ in commands] == [2, 1] or source.receive(TIMEOUT_S)


def test_another_protocol_is_not_read_as_rtl_tcp(caplog):
    with server() as listener, client_of(listener) as source:
        client, commands, _ = accept(listener, source, 0, b"HTTP/1.1 400")
        client.close()
        chunks, _ = read_until(source, lambda *_: "is not rtl_tcp" in caplog.text)
    assert commands == chunks == []


@pytest.fixture(scope="module")
def soapy_driver(tmp_path_factory):
    """The real library and its bindings, with a driver of ours."""
    folder = tmp_path_factory.mktemp("soapy")
    link_soapy_bindings(folder)
    if not (shutil.which("g++") and Path("/usr/include/SoapySDR").is_dir()):
        pytest.skip("needs g++ and libsoapysdr-dev")
    source = DATA / "soapy_driver.cpp"
    subprocess.run(["g++", "-shared", "-fPIC", source, "-lSoapySDR", "-o", folder / "driver"], check=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        import SoapySDR

        assert not SoapySDR.loadModule(str(folder / "driver"))
        yield


def test_soapy_follows_the_radio_and_measures_an_overflow_by_its_clock(soapy_driver, tmp_path):
    (tmp_path / "script").write_text("read 600 read 400 overflow 2500 read 500 tune 2e8 read 300")
    text = f"soapy:driver=scripted, script={tmp_path / 'script'},timed=1,gain=2,rate=2.0004M,stream=rx"
    with closing(open_source(text, Overrides(center_frequency=1e9))) as source:
        chunks, errors = read_samples(source, 1800)
    assert (layout(chunks), errors) == ([(0, 1000, 2e6, 1e9), (3500, 4000, 2e6, 1e9), (4000, 4300, 2e6, 2e8)], [])
    assert np.array_equal(joined(chunks), np.r_[:1000, 3500:4300] * (2 - 2j))


def test_soapy_gathers_short_reads(soapy_driver, tmp_path):
    (tmp_path / "script").write_text("read 714 " * 100)
    with closing(open_source(f"soapy:driver=scripted,script={tmp_path / 'script'},timed=1", Overrides())) as source:
        chunk = source.receive(TIMEOUT_S)
    assert np.array_equal(chunk.samples, np.arange(92 * 714) * (1 - 1j))


def test_soapy_waits_for_its_radio_and_reopens_one_that_fails(soapy_driver, tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(soapy, "REOPEN_S", 0.2)
    script = tmp_path / "script"
    with closing(open_source(f"soapy:driver=scripted,script={script}", Overrides())) as source:
        read_until(source, lambda *_: "no such radio" in caplog.text)
        script.write_text("read 100 overflow 1 read 100 fail 0")
        chunks, (error,) = read_until(source, lambda _, errors: errors)
        script.write_text("read 100")
        chunks += read_samples(source, 100)[0]
    first, second, third = layout(chunks)
    assert first == (0, 100, 1e6, 1e8)
    assert second[0] > 100
    assert third[0] > 0.19e6  # it waits before opening the radio again
    assert "STREAM_ERROR" in error


def test_soapy_lists_its_modules_when_none_has_the_radio(soapy_driver, caplog):
    with closing(open_source("soapy:driver=absent", Overrides())) as source:
        read_until(source, lambda *_: "soapysdr-module-*" in caplog.text)
    listed = caplog.text.partition("Installed:")[2].partition(";")[0]
    assert listed.count(",") + 1 == max(len(sys.modules["SoapySDR"].listModules()), 1)


def test_soapy_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "SoapySDR", None)
    with pytest.raises(InputError, match="python3-soapysdr"):
        open_source("soapy:driver=rtlsdr", Overrides())


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("gnuradio:tcp://*:5000", "HOST:PORT"),
        ("gnuradio:127.0.0.1:5000,rte=1M", "unknown option 'rte=1M'"),
        ("gnuradio:127.0.0.1:5000,format=float", "unknown sample format"),
        ("gnuradio:127.0.0.1:5000,follow=maybe", "yes or no"),
        ("gnuradio-push:127.0.0.1:5000,stream=", "stream must be"),
        ("difi:4991", "HOST:PORT"),
        ("difi:127.0.0.1:70000", "HOST:PORT"),
        ("rtl_tcp:127.0.0.1:1234,rate=0", "above zero"),
        ("rtl_tcp:127.0.0.1:1234,freq=5G", "out of range"),
        ("rtl_tcp:127.0.0.1:1234,rate=500k", "not 500,000"),
        ("rtl_tcp:127.0.0.1:1234,gain=high", "gain must be a number"),
        ("soapy:driver=null,channel=-1", "channel must be"),
    ],
)
def test_a_bad_address_is_refused_at_once(text, cause):
    with pytest.raises(InputError, match=cause):
        open_source(text, Overrides())


def test_a_sources_own_options_come_before_the_commands():
    address = parse_address("difi", " UDP://[::1]:4991 , Rate = 2.4 MHz,", Overrides(1e6, 5e8, "ci8"), [])
    assert (address.host_and_port(), address.given) == (("::1", 4991), Overrides(2.4e6, 5e8, "ci8"))


@given(st.lists(st.sampled_from(["a:1", ",", "=", "rate", "stream", "freq", "1e9", "."]) | st.text(max_size=3)))
def test_any_address_is_read_or_refused(parts):
    try:
        address = parse_address("difi", "".join(parts), Overrides(), [])
    except InputError:
        return
    assert address.stream("part").isprintable()
    assert len(address.stream("p" * 200)) <= 128


def test_three_kinds_of_receiver_in_one_pipeline_with_every_sample_counted():
    samples, (zmq_port, rtl_port), udp_port = (
        (sawtooth(60_000, 0.1, 0.18, 9000, 6) + noise(60_000)) / 8,
        free_ports(2),
        free_udp_port(),
    )
    sources = [
        f"gnuradio-push:tcp://127.0.0.1:{zmq_port}",
        f"rtl_tcp:127.0.0.1:{rtl_port}",
        f"difi:127.0.0.1:{udp_port}",
    ]
    options = [word for text in sources for word in ("--source", f"{text},stream={text[:3]}")]
    packets = difi_data(np.rint(samples.view(np.float32) * 512), 10, 1e6, 2000)
    with (
        PipelineProcess([*options, "--rate", "1M", "--freq", "100M"]) as pipeline,
        emitscope.Subscriber(pipeline.publish) as subscriber,
        server(rtl_port) as listener,
        accept(listener, None, 2)[0] as client,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
        zmq.Context() as context,
        context.socket(zmq.PUSH) as push,
    ):
        push.bind(f"tcp://127.0.0.1:{zmq_port}")
        push.send(tagged(0, samples[:30_000], [(0, "rx_freq", 2e8)]))
        push.send(tagged(31_000, samples[31_000:]))
        client.sendall(CU8.encode(samples))
        for datagram in [difi_context(10, 1e6, 3e8), *packets[:15], *packets[16:]]:
            udp.sendto(datagram, ("127.0.0.1", udp_port))
        last = {}
        while len(last) < 3:
            if (frame := subscriber.receive(TIMEOUT_S))["stop_sample"] == 60_000:
                last[frame["stream"]] = frame["detections"]
        metrics = read_metrics(pipeline.metrics_port)
    for name, centre in {"rtl": 1e8, "gnu": 2e8, "dif": 3e8}.items():
        (found,) = last[name]
        assert (found.label, found.freq_low_hz) == ("lfm", pytest.approx(centre + 1e5, abs=1e4))
    assert [metrics["emitscope_samples_total", state] for state in ("received", "lost", "shed")] == [177_000, 3000, 0]


def test_what_a_radio_sent_during_a_restart_is_lost():
    ledger, chunk = Ledger(), Chunk("radio", noise(1000), Tuning(1e6, 0), 0)
    Streams(ledger, Backlog(), [True]).take(chunk, 0)
    ledger.accounts[1].heard_ns -= 5 * 10**9
    Streams(ledger, Backlog(), [True]).take(chunk, 0)
    assert ledger.accounts[1].lost > 4.99e6
    assert ledger.accounts[1].next_sample == 1000
