"""DIFI over UDP and from packet captures."""

import io
import socket
from collections import Counter
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from emitscope.samples import Chunk, InputError
from emitscope.sources.formats import open_recordings
from emitscope.sources.kinds import open_source
from emitscope.sources.radios.address import parse_address
from emitscope.sources.radios.difi import MAX_HELD_PACKETS, DifiDecoder
from emitscope.sources.radios.difi_capture import capture_chunks
from emitscope.sources.radios.difi_packets import DEPTHS
from emitscope.sources.radios.pcap import CaptureReader
from emitscope.sources.source import Overrides
from support import OUTSIDE_DATA
from support.file_writers import everything
from support.radios import (
    START_S,
    as_samples,
    capture_file,
    difi_context,
    difi_data,
    difi_packet,
    free_udp_port,
    integers,
    ip_packets,
    joined,
    layout,
    read_samples,
)

EXAMPLES = OUTSIDE_DATA / "recordings/DIFI-Certification"
CONTEXT = difi_context(12, 1e6, 1e9)
VALUES = integers(8000, 12)
PACKETS = difi_data(VALUES, 12, 1e6, 100)
NOTHING = Overrides()


def decode(datagrams, options="", given=NOTHING):
    address = parse_address("difi", f"host:1,stream=rx{options}", given, ["follow"])
    arrivals = list(DifiDecoder(address).decode(datagrams))
    return [a for a in arrivals if isinstance(a, Chunk)], [str(a) for a in arrivals if not isinstance(a, Chunk)]


def spans(datagrams):
    chunks, errors = decode(datagrams)
    assert not errors
    return [stretch[:2] for stretch in layout(chunks)]


def captured(tmp_path, packets, given=NOTHING, cut=None, **form):
    (tmp_path / "capture").write_bytes(capture_file(packets, **form)[:cut])
    return list(capture_chunks(tmp_path / "capture", given))


def over_ip(datagrams, **options):
    return [packet for n, datagram in enumerate(datagrams) for packet in ip_packets(datagram, number=n, **options)]


@pytest.mark.parametrize("depth", DEPTHS)
@pytest.mark.parametrize("size", [1, 37, 160])
def test_every_depth_exactly_with_and_without_padding(depth, size):
    values = integers(500, depth)
    chunks, errors = decode([difi_context(depth, 2e6, 3e9), *difi_data(values, depth, 2e6, size)])
    assert (layout(chunks), errors) == ([(0, 500, 2e6, 3e9)], [])
    assert np.array_equal(joined(chunks), as_samples(values, depth))
    assert chunks[0].time_ns == START_S * 10**9


@pytest.mark.parametrize("lost", [1, 15, 16, 17, 32])
def test_a_gap_is_measured_though_the_counter_wraps(lost):
    assert spans([CONTEXT, *PACKETS[:2], *PACKETS[2 + lost :]]) == [(0, 200), (200 + 100 * lost, 8000)]


@given(st.sets(st.integers(1, 78)), st.randoms(use_true_random=False))
def test_whatever_is_lost_every_sample_keeps_its_index(lost, random):
    jittered = [
        packet[:20] + (int.from_bytes(packet[20:28]) + random.randrange(2 * 10**6)).to_bytes(8) + packet[28:]
        for packet in PACKETS
    ]
    chunks, errors = decode([CONTEXT, *(packet for number, packet in enumerate(jittered) if number not in lost)])
    assert (len(joined(chunks)), errors) == (8000 - 100 * len(lost), [])
    for chunk in chunks:
        assert np.array_equal(chunk.samples, as_samples(VALUES, 12)[chunk.first_sample :][: len(chunk.samples)])


def test_a_sender_without_a_clock_is_followed_by_its_counter():
    unstamped = [packet[:16] + bytes(12) + packet[28:] for packet in PACKETS]
    assert spans([CONTEXT, *unstamped[:30], *unstamped[33:]]) == [(0, 3000), (3300, 8000)]


def test_samples_lost_before_they_were_packed_show_in_the_timestamps():
    later = difi_data(VALUES, 12, 1e6, 100, start_ps=START_S * 10**12 + 8250 * 10**6, counter=80)
    assert spans([CONTEXT, *PACKETS, *later]) == [(0, 8000), (8250, 16_250)]


def test_a_sender_that_begins_again_is_not_taken_for_duplicates():
    assert spans([CONTEXT, *PACKETS, *PACKETS]) == [(0, 8000), (0, 8000)]


def test_duplicate_and_late_packets_are_reported_and_left_out():
    chunks, errors = decode([CONTEXT, *(PACKETS[number] for number in (0, 1, 1, 3, 2, 4))])
    assert layout(chunks) == [(0, 200, 1e6, 1e9), (300, 500, 1e6, 1e9)]
    assert len(errors) == 2


def test_gps_time_and_timestamps_in_samples():
    times = [10**9 * 10**12 + 999_900, (10**9 + 1) * 10**12, (10**9 + 1) * 10**12 + 1700]
    packets = [difi_packet(1, n, 0, time, bytes(300), epoch=2, fraction_kind=1) for n, time in enumerate(times)]
    chunks, _ = decode([CONTEXT, *packets])
    assert [stretch[:2] for stretch in layout(chunks)] == [(0, 200), (1800, 1900)]
    assert chunks[0].time_ns == 1_315_964_782_999_900_000


def test_retunes_and_changes_of_rate_and_depth():
    faster = difi_data(integers(400, 5), 5, 4e6, 80, start_ps=START_S * 10**12 + 400 * 10**6, counter=4)
    datagrams = [CONTEXT, *PACKETS[:2], difi_context(12, 1e6, 2e9), *PACKETS[2:4], difi_context(5, 4e6, 2e9), *faster]
    chunks, _ = decode(datagrams)
    assert layout(chunks) == [(0, 200, 1e6, 1e9), (200, 400, 1e6, 2e9), (400, 800, 4e6, 2e9)]
    assert np.array_equal(joined(chunks)[400:], as_samples(integers(400, 5), 5))


@pytest.mark.parametrize(("stated", "options", "used"), [(1e9, "", 1e9), (1e9, ",follow=no", 12e9), (0, "", 12e9)])
def test_whose_frequency_counts(stated, options, used):
    chunks, _ = decode([difi_context(12, 1e6, stated), PACKETS[0]], options, Overrides(center_frequency=12e9))
    assert layout(chunks) == [(0, 100, 1e6, used)]


def test_a_sender_of_no_context_needs_options_and_is_not_held_without_limit():
    chunks, errors = decode([PACKETS[0]] * (MAX_HELD_PACKETS + 2))
    assert (chunks, ["--rate" in error for error in errors]) == ([], [True, True])
    chunks, _ = decode(PACKETS, given=Overrides(1e6, None, "ci12"))
    assert np.array_equal(joined(chunks), as_samples(VALUES, 12))


def test_other_packets_are_passed_over_and_bad_ones_named():
    version = difi_packet(5, 0, 0, 0, bytes(16))
    others = [version, b"\x48" + version[1:15] + b"\x04" + version[16:], difi_packet(6, 0, 0, 0, bytes(56))]
    bad = [b"", bytes(64), PACKETS[1][:-4], difi_context(3, 1e6, 0), difi_context(8, 0, 0)]
    chunks, errors = decode([CONTEXT, PACKETS[0], *others, *bad, difi_context(12, 1e6, 1e9, state=1 << 12), PACKETS[1]])
    assert layout(chunks) == [(0, 200, 1e6, 1e9)]
    causes = ["not DIFI", "not DIFI", "claims 328 bytes", "4 to 16 bits", "sample_rate", "lost samples"]
    assert [cause in error for cause, error in zip(causes, errors, strict=True)] == [True] * 6


@given(st.integers(0, 2), st.integers(0, 107), st.binary(min_size=1, max_size=8))
def test_a_damaged_packet_harms_no_later_one(which, position, damage):
    datagrams = [CONTEXT, *PACKETS[:2]]
    datagrams[which] = datagrams[which][:position] + damage + datagrams[which][position + len(damage) :]
    chunks, _ = decode([*datagrams, CONTEXT, *PACKETS[40:]])
    assert np.array_equal(joined([c for c in chunks if c.stream == "rx"])[-4000:], as_samples(VALUES, 12)[4000:])


@pytest.mark.parametrize(("host", "options"), [("127.0.0.1", ""), ("239.255.49.91", ",interface=127.0.0.1")])
def test_two_streams_over_udp_whose_context_comes_late(host, options):
    port, other = free_udp_port(), difi_data(integers(800, 8), 8, 5e5, 100, stream_id=7)
    with (
        closing(open_source(f"difi:{host}:{port},stream=rx{options}", NOTHING)) as source,
        socket.socket(type=socket.SOCK_DGRAM) as sender,
    ):
        sender.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_IF, socket.inet_aton("127.0.0.1"))
        sender.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_TTL, 0)
        mixed = [packet for pair in zip(PACKETS[:8], other, strict=True) for packet in pair]
        for datagram in [*mixed, CONTEXT, *PACKETS[28:30], difi_context(8, 5e5, 2e9, 7)]:
            sender.sendto(datagram, (host, port))
        chunks, errors = read_samples(source, 1800)
        with pytest.raises(InputError, match="cannot listen"):
            open_source(f"difi:{host}:{port}", NOTHING)
    assert not errors
    assert layout([c for c in chunks if c.stream == "rx"]) == [(0, 800, 1e6, 1e9), (2800, 3000, 1e6, 1e9)]
    assert layout([c for c in chunks if c.stream == "rx-7"]) == [(0, 800, 5e5, 2e9)]


@given(
    st.lists(st.binary(min_size=1, max_size=90), max_size=4),
    st.sampled_from(["pcap", "nanoseconds", "pcapng"]),
    st.sampled_from("<>"),
    st.sampled_from(["ethernet", "vlan", "loopback", "raw", "cooked", "cooked2"]),
    st.sampled_from([4, 6]),
    st.sampled_from([16, 24, 1480]),
    st.booleans(),
)
def test_datagrams_come_out_of_any_capture(datagrams, container, order, link, version, fragment_bytes, backwards):
    step, troubles = -1 if backwards else 1, Counter()
    packets = over_ip(datagrams, version=version, fragment_bytes=fragment_bytes)[::step]
    found = CaptureReader(io.BytesIO(capture_file(packets, container, order, link)), troubles).datagrams()
    assert ([bytes(datagram) for _, datagram in found], troubles) == (datagrams[::step], {})


def test_a_stray_fragment_does_not_join_a_later_datagram_of_the_same_number():
    datagrams = [bytes([number]) * 20 for number in range(100)]
    packets = [ip_packets(b"x" * 20, number=99, fragment_bytes=16)[1], *over_ip(datagrams, fragment_bytes=16)]
    found = CaptureReader(io.BytesIO(capture_file(packets)), Counter()).datagrams()
    assert [bytes(datagram) for _, datagram in found] == datagrams


@given(st.sampled_from(["pcap", "pcapng"]), st.integers(0, 400), st.binary(min_size=1, max_size=4), st.integers(0, 900))
def test_a_damaged_capture_is_read_or_refused(container, position, damage, length):
    whole = capture_file(over_ip([CONTEXT, PACKETS[0]], fragment_bytes=128), container)
    damaged = (whole[:position] + damage + whole[position + len(damage) :])[:length]
    try:
        found = list(CaptureReader(io.BytesIO(damaged), Counter()).datagrams())
    except InputError:
        return
    assert sum(len(datagram) for _, datagram in found) < max(length, 1)


def test_a_capture_with_two_senders_other_traffic_and_a_cut_end(tmp_path, caplog):
    second = over_ip([difi_context(8, 5e5, 2e9), *difi_data(integers(800, 8), 8, 5e5, 100)], port=4992)
    first = over_ip([*PACKETS[:5], b"some other protocol" * 3, CONTEXT, *PACKETS[21:]], fragment_bytes=200)
    chunks = captured(tmp_path, first[:9] + second + first[9:], container="pcapng", cut=-40)
    assert layout([c for c in chunks if c.stream == "0"]) == [(0, 500, 1e6, 1e9), (2100, 7900, 1e6, 1e9)]
    assert layout([c for c in chunks if c.stream == "0-2"]) == [(0, 800, 5e5, 2e9)]
    assert [record.message.split(": ")[1] for record in caplog.records] == ["the file ends in the middle of a packet"]


def test_flags_override_a_capture(tmp_path):
    assert layout(captured(tmp_path, over_ip([*PACKETS, CONTEXT]), Overrides(2e6, 0.0))) == [(0, 8000, 2e6, 0)]


@pytest.mark.parametrize(
    ("packets", "cause"),
    [
        (over_ip([b"not DIFI"]), "no DIFI samples"),
        (over_ip(PACKETS), "--rate and a --format"),
        ([packet[:96] for packet in over_ip(PACKETS)], "-s 0"),
        (over_ip([difi_context(8, 1e6, 0, stream_id) for stream_id in range(257)]), "limit of 256"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_capture_that_cannot_be_read_says_why(tmp_path, packets, cause):
    with pytest.raises(InputError, match=cause):
        captured(tmp_path, packets)


@pytest.mark.skipif(not EXAMPLES.is_dir(), reason="the public recordings are absent")
@pytest.mark.parametrize(
    ("name", "expected", "band"),
    [
        ("Example1_1Msps_8bits.pcapng", (0, 72_000, 1e6, 1.95e9), 0.8),
        ("Example2_100Msps_12bits.pcapng", (0, 297_600, 1e8, 1.3e9), 0.8),
    ],
)
def test_the_consortiums_captures(name, expected, band):
    chunks = list(capture_chunks(EXAMPLES / name, NOTHING))
    assert layout(chunks) == [expected]
    # Wrongly unpacked bits would be white, where the real signal keeps to the stated bandwidth.
    power = np.abs(np.fft.fft(joined(chunks))) ** 2
    assert power[np.abs(np.fft.fftfreq(len(power))) > 1.15 * band / 2].sum() < 0.01 * power.sum()


def test_difi_streams_and_rates_are_recordings_of_their_own(tmp_path):
    values = integers(400, 12)
    packets = [difi_context(12, 1e6, 1e9), difi_context(12, 2e6, 2e9, stream_id=7)]
    first = difi_data(values, 12, 1e6, 100)
    packets += [first[0], *difi_data(values, 12, 2e6, 100, stream_id=7), first[2], difi_context(12, 5e5, 1e9), first[3]]
    (tmp_path / "x.pcap").write_bytes(capture_file([part for packet in packets for part in ip_packets(packet)]))
    found = {recording.part: recording for recording in open_recordings(tmp_path / "x.pcap", Overrides())}
    samples = as_samples(values, 12).tolist()
    assert {part: (recording.sample_rate, everything(recording).tolist()) for part, recording in found.items()} == {
        "stream0-part1": (1e6, samples[:100] + samples[200:300]),
        "stream0-part2": (5e5, samples[300:]),
        "stream7": (2e6, samples),
    }
    assert [capture.first_sample for capture in found["stream0-part1"].captures] == [0, 200]
