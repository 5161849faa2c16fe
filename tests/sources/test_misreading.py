"""Samples in the wrong byte order or of the wrong type are noticed, and right ones pass in silence."""

from contextlib import closing

import msgpack
import numpy as np
import pytest
import zmq

from emitscope.samples import Chunk, sample_format
from emitscope.sources import misreading
from emitscope.sources.push import PushSource
from emitscope.sources.radios.address import parse_address
from emitscope.sources.radios.difi import DifiDecoder
from emitscope.sources.radios.gnuradio_stream import GnuRadioStream
from emitscope.sources.source import Overrides
from emitscope_tools.benchmark.target import free_ports
from support.radios import START_S, as_samples, difi_context, difi_data, joined, read_samples
from support.signals import at_frequency, noise

COUNT = 2**15
BAND = 0.03 * (noise(COUNT) + at_frequency(0.1234, COUNT, 3))
SIGNALS = {
    "band": BAND,
    "faint": BAND / 5,
    "loud": 0.25 * noise(COUNT),
    "full-scale tone": 0.99 * at_frequency(0.01234, COUNT),
    "clipped": 9 * at_frequency(0.1234, COUNT) + noise(COUNT),
    "overdriven": 300 * at_frequency(0.1234, COUNT),
    "8 bits": sample_format("ci8").decode(sample_format("ci8").encode(BAND).tobytes()),
    "8 unsigned bits": sample_format("cu8").decode(sample_format("cu8").encode(BAND).tobytes()),
    "bursts": BAND / 5 + 0.9 * at_frequency(0.3, COUNT) * (np.arange(COUNT) % 900 < 50),
    "silence": np.zeros(COUNT, np.complex64),
}
FORMATS = ["cu8", "ci8", "ci16_le", "ci16_be", "cu16_le", "ci32_le", "cf32_le", "cf32_be", "cf64_le"]


@pytest.fixture(autouse=True)
def unthrottled(monkeypatch):
    monkeypatch.setattr(misreading.log, "filters", [])


def stored(samples, name):
    return sample_format(name).encode(samples).tobytes()


@pytest.mark.parametrize("name", FORMATS)
def test_the_right_format_passes(caplog, name):
    for title, samples in SIGNALS.items():
        misreading.FormatCheck(title).add(sample_format(name), stored(samples, name))
    assert not caplog.text


@pytest.mark.parametrize(
    ("true", "stated"),
    [
        *[("cu8", other) for other in ("ci8", "ci16_le", "cf32_le")],
        *[("ci8", other) for other in ("cu8", "ci16_le", "cf32_le")],
        *[("ci16_le", other) for other in ("cu8", "ci8", "ci16_be", "cu16_le", "cf32_le")],
        *[("cf32_le", other) for other in ("cu8", "ci16_le", "cf32_be")],
        ("ci16_be", "ci16_le"),
        ("cf64_le", "cf32_le"),
    ],
)
def test_the_true_format_is_named_once_after_a_silent_start(caplog, true, stated):
    check, data = misreading.FormatCheck("x"), bytes(2**16) + stored(BAND.astype(complex), true)
    for at in range(0, len(data), 1600):
        check.add(sample_format(stated), data[at : at + 1600])
    assert caplog.messages == [f"x: the samples are read as {stated}, but look like {true}"]


def test_a_sender_is_checked_and_needs_no_byte_order(caplog):
    endpoint = f"tcp://127.0.0.1:{free_ports(1)[0]}"
    header = {"stream": "roof", "format": "cf32", "sample_rate": 1, "center_frequency": 0, "first_sample": 0}
    with closing(PushSource(endpoint)) as source, zmq.Context() as context, context.socket(zmq.PUSH) as push:
        push.connect(endpoint)
        push.send_multipart([msgpack.packb(header), stored(BAND, "cf32_le")])
        push.send_multipart([msgpack.packb(header | {"stream": "shed", "format": "ci16"}), stored(BAND, "ci16_be")])
        chunks, errors = read_samples(source, 2 * COUNT)
    assert np.array_equal(chunks[0].samples, BAND)
    assert (caplog.messages, errors) == (["stream shed: the samples are read as ci16_le, but look like ci16_be"], [])


def test_a_flowgraph_of_shorts_is_noticed(caplog):
    stream = GnuRadioStream(parse_address("gnuradio", "a:1", Overrides(1e6), []), "rx", sample_format("cf32"))
    list(stream.read(memoryview(stored(BAND, "ci16_le"))))
    assert "read as cf32_le, but look like ci16_le" in caplog.text


def difi(datagrams, batch=1, **given):
    decoder = DifiDecoder(parse_address("difi", "a:1", Overrides(**given), []))
    batches = (datagrams[at : at + batch] for at in range(0, len(datagrams), batch))
    chunks = [arrival for datagrams in batches for arrival in decoder.decode(datagrams)]
    assert all(isinstance(chunk, Chunk) for chunk in chunks)
    return chunks


@pytest.mark.parametrize("order", ["le", "be"])
@pytest.mark.parametrize("title", ["band", "faint", "full-scale tone", "bursts"])
def test_difi_reads_either_byte_order_from_the_first_packet(caplog, title, order):
    values = sample_format("ci16").encode(SIGNALS[title])
    packets = difi_data(values.byteswap() if order == "le" else values, 16, 1e6, 360)
    assert np.array_equal(joined(difi([difi_context(16, 1e6, 1e9), *packets])), as_samples(values, 16))
    assert "look like" not in caplog.text


@pytest.mark.parametrize("context", [[], [difi_context(16, 1e6, 1e9)]])
def test_difi_takes_the_users_byte_order(context):
    values = np.random.default_rng(0).integers(-(2**15), 2**15, 2000, np.int16)
    chunks = difi([*context, *difi_data(values.byteswap(), 16, 1e6, 100)], sample_rate=1e6, format="ci16_le")
    assert np.array_equal(joined(chunks), as_samples(values, 16))


def test_gr_difis_placeholder_frequency_is_not_believed():
    context = bytearray(difi_context(8, 1e6, 7.5e9))
    context[44:52], context[68:72] = (100_000_000 << 20).to_bytes(8), (20 << 7).to_bytes(4)
    datagrams = [bytes(context), *difi_data(np.zeros(200), 8, 1e6, 100)]
    assert difi(datagrams, center_frequency=433e6)[0].tuning.center_frequency == 433e6


def test_difi_times_that_outrun_the_samples_are_left_out():
    chunks = difi([difi_context(8, 1e6, 0), *difi_data(np.zeros(2000), 8, 5e5, 100)])
    assert [chunk.time_ns for chunk in chunks] == [START_S * 10**9] + [None] * 9
    assert chunks[-1].first_sample == 900
