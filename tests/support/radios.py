"""What receivers send, written from the formats' descriptions, and ways to read a source."""

import socket
import struct
import sys
import time
from contextlib import closing
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

from emitscope.protocol.wire import MessageError
from emitscope.sources.kinds import open_source
from support.commands import TIMEOUT_S

START_S = 1_700_000_000
DEBIAN_PACKAGES = Path("/usr/lib/python3/dist-packages")


def link_soapy_bindings(folder):
    """Debian's, without the rest of its packages."""
    if not (extension := list(DEBIAN_PACKAGES.glob(f"_SoapySDR.{sys.implementation.cache_tag}-*.so"))):
        pytest.skip("needs python3-soapysdr for this version of Python")
    for path in [*extension, DEBIAN_PACKAGES / "SoapySDR.py"]:
        (folder / path.name).symlink_to(path)


def free_udp_port():
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def read_until(source, done):
    """Chunks and error texts, once ``done(chunks, errors)`` holds."""
    chunks, errors, deadline_s = [], [], time.monotonic() + TIMEOUT_S
    while not done(chunks, errors):
        assert time.monotonic() < deadline_s, (layout(chunks)[-5:], errors[-5:])
        try:
            chunks += filter(None, [source.receive(0.05)])
        except MessageError as error:
            errors.append(str(error))
    return chunks, errors


def read_samples(source, count):
    return read_until(source, lambda chunks, _: sum(len(chunk.samples) for chunk in chunks) >= count)


def read_steps_with_a_stall(text, overrides):
    """Of a sweep. Samples of the old tuning pile up during the stall."""
    with closing(open_source(text, overrides)) as source:
        chunks = read_until(source, lambda chunks, _: len(layout(chunks)) > 1)[0]
        time.sleep(0.6)
        return chunks + read_until(source, lambda chunks, _: len(layout(chunks)) > 2)[0]


def joined(chunks):
    return np.concatenate([chunk.samples for chunk in chunks])


def layout(chunks):
    """(first, stop, rate, centre) of each unbroken stretch."""
    stretches = []
    for chunk in chunks:
        first, tuning = chunk.first_sample, (chunk.tuning.sample_rate, chunk.tuning.center_frequency)
        if stretches and stretches[-1][1:] == (first, *tuning):
            first = stretches.pop()[0]
        stretches.append((first, chunk.first_sample + len(chunk.samples), *tuning))
    return stretches


def pmt(value):
    match value:
        case bool() | None:
            return {True: b"\x00", False: b"\x01", None: b"\x06"}[value]
        case str():
            return struct.pack(">BH", 2, len(value.encode())) + value.encode()
        case int():
            return struct.pack(">BQ", 11, value) if value >= 0 else struct.pack(">Bq", 13, value)
        case float():
            return struct.pack(">Bd", 4, value)
        case complex():
            return struct.pack(">Bdd", 5, value.real, value.imag)
        case bytes():
            return struct.pack(">BBIBx", 10, 0, len(value), 1) + value
        case dict():
            return b"".join(b"\x09\x07" + pmt(key) + pmt(item) for key, item in value.items()) + b"\x06"
    return struct.pack(">BI", 12 if isinstance(value, tuple) else 8, len(value)) + b"".join(map(pmt, value))


def tagged(first_item, samples, tags=()):
    """``tags`` are (item, key, value)."""
    header = struct.pack("<HBQQ", 0x5FF0, 1, first_item, len(tags))
    body = b"".join(struct.pack("<Q", item) + pmt(key) + pmt(value) + pmt(False) for item, key, value in tags)
    return header + body + samples.tobytes()


def difi_packet(kind, counter, stream_id, time_ps, body, *, epoch=3, fraction_kind=2, pad_bits=0):
    head = kind << 28 | 1 << 27 | epoch << 22 | fraction_kind << 20 | counter % 16 << 16 | 7 + len(body) // 4
    classes = int(kind == 4)
    return struct.pack(">IIIIIQ", head, stream_id, pad_bits << 27 | 0x6A621E, classes, *divmod(time_ps, 10**12)) + body


def difi_context(depth, rate, centre, stream_id=0, state=0):
    frequencies = [round(hertz * 2**20) for hertz in (0.8 * rate, 70e6, centre, 0)]
    form = 0xA0000000 | (depth - 1) * 65
    body = struct.pack(">II4q8xq12xII4x", 0xFBB98000, 100, *frequencies, round(rate * 2**20), state, form)
    return difi_packet(4, 0, stream_id, START_S * 10**12, body)


def difi_data(values, depth, rate, size, stream_id=0, start_ps=START_S * 10**12, counter=0):
    """Packets of ``size`` samples, from integers that alternate I and Q."""
    packets = []
    for number, first in enumerate(range(0, len(values) // 2, size)):
        part = np.asarray(values[2 * first : 2 * (first + size)], np.int64)
        bits = (part[:, None] >> np.arange(depth)[::-1] & 1).astype(np.uint8).ravel()
        body = np.packbits(np.pad(bits, (0, -len(bits) % 32))).tobytes()
        time_ps = start_ps + round(Fraction(first * 10**12) / Fraction(rate))
        packets.append(difi_packet(1, counter + number, stream_id, time_ps, body, pad_bits=-len(bits) % 32))
    return packets


def integers(count, depth, seed=0):
    """I and Q of ``count`` samples, both extremes among them."""
    values = np.random.default_rng(seed).integers(-(2 ** (depth - 1)), 2 ** (depth - 1), 2 * count)
    values[:2] = -(2 ** (depth - 1)), 2 ** (depth - 1) - 1
    return values


def as_samples(values, depth):
    return (np.asarray(values) / 2 ** (depth - 1)).astype(np.float32).view(np.complex64)


def ip_packets(datagram, *, version=4, port=4991, number=0, fragment_bytes=2**16):
    udp, packets = struct.pack(">HHHH", 50000, port, 8 + len(datagram), 0) + datagram, []
    for offset in range(0, len(udp), fragment_bytes):
        part, more = udp[offset : offset + fragment_bytes], offset + fragment_bytes < len(udp)
        if version == 4:
            header = struct.pack(">BxHHHBB2x", 0x45, 20 + len(part), number % 2**16, more << 13 | offset // 8, 64, 17)
            packets.append(header + bytes([127, 0, 0, 1]) * 2 + part)
        else:
            extra = struct.pack(">BxHI", 17, offset | more, number) if offset or more else b""
            header = struct.pack(">IHBB", 6 << 28, len(extra + part), 44 if extra else 17, 64)
            packets.append(header + (1).to_bytes(16) * 2 + extra + part)
    return packets


def framed(packet, link):
    kind = b"\x08\x00" if packet[0] >> 4 == 4 else b"\x86\xdd"
    headers = {
        "ethernet": (1, bytes(12) + kind),
        "vlan": (1, bytes(12) + b"\x88\xa8\x00\x05\x81\x00\x00\x07" + kind),
        "loopback": (0, b"\x02\x00\x00\x00"),
        "raw": (101, b""),
        "cooked": (113, bytes(14) + kind),
        "cooked2": (276, kind + bytes(18)),
    }
    return headers[link][0], headers[link][1] + packet


def capture_file(packets, container="pcap", order="<", link="ethernet"):
    frames = [framed(packet, link)[1] for packet in packets]
    link_type = framed(b"\x45", link)[0]
    if container != "pcapng":
        magic = 0xA1B2C3D4 if container == "pcap" else 0xA1B23C4D
        records = (struct.pack(f"{order}8xII", len(frame), len(frame)) + frame for frame in frames)
        return struct.pack(f"{order}IHH8xII", magic, 2, 4, 2**18, link_type) + b"".join(records)

    def block(kind, body):
        body += bytes(-len(body) % 4)
        return struct.pack(f"{order}II", kind, len(body) + 12) + body + struct.pack(f"{order}I", len(body) + 12)

    blocks = [block(0x0A0D0D0A, struct.pack(f"{order}IHHq", 0x1A2B3C4D, 1, 0, -1))]
    blocks += [block(1, struct.pack(f"{order}H2xI", kind, 0)) for kind in (147, link_type)]
    blocks += [block(6, struct.pack(f"{order}I8xII", 1, len(frame), len(frame)) + frame) for frame in frames]
    return b"".join([*blocks, block(5, bytes(12))])
