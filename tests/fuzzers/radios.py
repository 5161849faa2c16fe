"""Fuzzes one of the receivers' parsers with atheris. Anything but a named refusal is a failure.

PYTHONPATH=tests python -m fuzzers.radios gnuradio|difi|capture|address CORPUS_FOLDER -max_total_time=600
"""

import tempfile
from contextlib import suppress
from pathlib import Path

import atheris
import numpy as np

from support import DATA

with atheris.instrument_imports(include=["emitscope.sources.radios", "emitscope.units"]):
    from emitscope.sources.radios.address import parse_address
    from emitscope.sources.radios.difi import DifiDecoder
    from emitscope.sources.radios.difi_capture import capture_chunks
    from emitscope.sources.radios.gnuradio_stream import GnuRadioStream

from emitscope.protocol.wire import MAX_SAMPLE_INDEX, stream_name
from emitscope.samples import Chunk, InputError, Tuning, sample_format
from emitscope.sources.source import Overrides
from fuzzers.fuzzing import fuzz
from support.radios import START_S, capture_file, difi_context, difi_data, integers, ip_packets, tagged

BETWEEN = b"\n--\n"
"""Parts one input into messages."""
ADDRESS = parse_address("any", "host:1", Overrides(1e6), [])


def check(arrivals):
    for chunk in (arrival for arrival in arrivals if isinstance(arrival, Chunk)):
        assert 0 <= chunk.first_sample <= MAX_SAMPLE_INDEX + len(chunk.samples)
        assert chunk.time_ns is None or 0 <= chunk.time_ns < 2**63
        assert chunk.samples.dtype == np.complex64
        assert np.isfinite(chunk.samples).all()
        Tuning.checked(chunk.tuning.sample_rate, chunk.tuning.center_frequency)


def gnuradio(data):
    stream = GnuRadioStream(ADDRESS, "rx", sample_format("cf32_le"))
    for message in data.split(BETWEEN):
        check(stream.read(memoryview(message))) if message else stream.reconnected()


def difi(data):
    check(DifiDecoder(ADDRESS).decode(data.split(BETWEEN)))


def capture(data):
    with tempfile.NamedTemporaryFile() as file, suppress(InputError):
        file.write(data)
        file.flush()
        check(capture_chunks(Path(file.name), Overrides()))


def address(data):
    with suppress(InputError):
        parsed = parse_address("any", data.decode(errors="surrogateescape"), Overrides(), ["gain", "follow"])
        assert stream_name(parsed.stream("part"))
        parsed.number("gain")
        assert 0 < parsed.host_and_port()[1] < 2**16


def seeds():
    samples, tags = np.ones(4, np.complex64), [(1, "rx_time", (START_S, 0.5)), (1, "rx_rate", 2e6), (2, "rx_freq", 1e9)]
    messages = [tagged(0, samples, tags), tagged(4, samples, [(5, "rx_time", (START_S, 0.6))]), b"", tagged(2, samples)]
    packets = [difi_context(12, 1e6, 1e9), *difi_data(integers(48, 12), 12, 1e6, 4)]
    return {
        gnuradio: [BETWEEN.join(messages), *(path.read_bytes() for path in DATA.glob("*/*.bin"))],
        difi: [BETWEEN.join(packets), BETWEEN.join(packets[2::-1])],
        capture: [
            capture_file([p for each in packets[2::-1] for p in ip_packets(each, version=v, fragment_bytes=64)], *form)
            for v, *form in [(4, "pcap", "<", "vlan"), (6, "pcapng", ">", "cooked2"), (4, "pcapng", "<", "raw")]
        ],
        address: [b"tcp://[::1]:5000,rate=2.4M,freq=1e9,stream=roof,gain=3,follow=no"],
    }


if __name__ == "__main__":
    fuzz(seeds())
