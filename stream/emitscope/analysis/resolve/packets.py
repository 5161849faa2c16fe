"""Bursts on top of a wider signal. Filtering out a steady one weakens them, and a wide burst's box takes them in."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from emitscope.analysis.kurtosis import CONSTANT_KURTOSIS, kurtosis
from emitscope.analysis.properties import is_steady
from emitscope.analysis.propose.bursts import bursts_within
from emitscope.analysis.reading import READABLE_SNR, read_box
from emitscope.analysis.records import Proposal, Transformed
from emitscope.analysis.resolve.explaining import MODULATED_RATIO
from emitscope.analysis.resolve.table import Table

UNDERLYING_WIDTH_RATIO = 3.0
"""The signal under a packet is at least this much wider than it."""
ON_TOP_TIME_BANDWIDTH = 200
"""With fewer independent samples, a stretch of the wider signal may have a constant envelope by chance."""
MOST_PACKET_TESTS, MOST_WITHIN = 16, 3
"""These bound the cost: in a frame, and in one wide burst."""
WIDE_BURST_WIDTH, WIDE_BURST_TIME_BANDWIDTH = 0.05, 1000
"""Of the band, and in independent samples: a burst that has room for a packet."""


def packets_on_top(bursts: list[Proposal], channels: Table, frame: Transformed) -> list[Proposal]:
    """Those with a constant envelope, which an OFDM signal's own resource blocks do not have."""
    packets = Table(2 * MOST_PACKET_TESTS)
    long = [each for each in bursts if each.time_bandwidth > ON_TOP_TIME_BANDWIDTH]
    for burst in sorted(long, key=lambda each: -each.energy)[:MOST_PACKET_TESTS]:
        under = [
            each
            for each in channels.touching(burst)
            if is_steady(each, frame)
            and each.width > UNDERLYING_WIDTH_RATIO * burst.width
            and each.low < burst.centre < each.high
        ]
        if not under or packets.touching(burst):
            continue
        packet = replace(burst, background=burst.noise + sum(each.power / each.width for each in under))
        read_box(packet, frame.baseband)
        # A sweep, or a hopper, passes through each part of its own band with just its own power.
        own = any(kurtosis(each) < CONSTANT_KURTOSIS and packet.power < MODULATED_RATIO * each.power for each in under)
        if packet.in_band_snr > READABLE_SNR and not own and kurtosis(packet) < CONSTANT_KURTOSIS:
            packet.best_part_snr = packet.power / (packet.noise * packet.width)
            packets.add(packet)
    wide = [each for each in long if each.width > WIDE_BURST_WIDTH and each.time_bandwidth > WIDE_BURST_TIME_BANDWIDTH]
    for packet in islice(
        (packet for each in wide[:MOST_PACKET_TESTS] for packet in _packets_in(each, frame)), MOST_PACKET_TESTS
    ):
        if not packets.touching(packet):
            packets.add(packet)
    return packets.rows


def _packets_in(wide: Proposal, frame: Transformed) -> Iterator[Proposal]:
    for packet in bursts_within(wide, frame.baseband)[:MOST_WITHIN]:
        narrow = UNDERLYING_WIDTH_RATIO * packet.width < wide.width and wide.low < packet.centre < wide.high
        if narrow and packet.time_bandwidth > ON_TOP_TIME_BANDWIDTH / 2:
            read_box(packet, frame.baseband)
            if packet.in_band_snr > READABLE_SNR and kurtosis(packet) < CONSTANT_KURTOSIS:
                packet.best_part_snr = packet.power / (packet.noise * packet.width)
                yield packet
