"""Bursts on top of a steady, wider signal. Filtering that out weakens them, so they are read again without it."""

from dataclasses import replace

from emitscope.analysis.reading import CONSTANT_KURTOSIS, READABLE_SNR, kurtosis, read_box
from emitscope.analysis.records import Proposal, Transformed
from emitscope.analysis.resolve.table import Table
from emitscope.analysis.resolve.traits import is_steady

WIDTH_RATIO = 3.0
FEWEST_CYCLES = 200
"""With fewer independent samples, a stretch of the wider signal may have a constant envelope by chance."""
MOST_TESTS = 16


def packets_on_top(bursts: list[Proposal], channels: Table, frame: Transformed) -> list[Proposal]:
    """Those with a constant envelope, which a cell's own resource blocks do not have."""
    packets = Table(MOST_TESTS)
    long = [each for each in bursts if each.width * each.duration > FEWEST_CYCLES]
    for burst in sorted(long, key=lambda each: -each.energy)[:MOST_TESTS]:
        under = [
            each
            for each in channels.touching(burst)
            if is_steady(each, frame) and each.width > WIDTH_RATIO * burst.width and each.low < burst.centre < each.high
        ]
        if not under or packets.touching(burst):
            continue
        packet = replace(burst, background=burst.noise + sum(each.power / each.width for each in under))
        read_box(packet, frame.baseband)
        # A sweep, or a hopper, passes through each part of its own band with just its own power.
        own = any(kurtosis(each) < CONSTANT_KURTOSIS and packet.power < 1.5 * each.power for each in under)
        if packet.in_band_snr > READABLE_SNR and not own and kurtosis(packet) < CONSTANT_KURTOSIS:
            packet.plainest_snr = packet.power / (packet.noise * packet.width)
            packets.add(packet)
    return packets.rows
