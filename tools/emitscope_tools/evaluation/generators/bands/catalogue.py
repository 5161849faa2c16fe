"""The busy bands, by name."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
import scipy.fft

from emitscope_tools.evaluation.generators.bands import transmitters as tx
from emitscope_tools.evaluation.generators.bands.plan import Plan
from emitscope_tools.simulator.backdrop import Backdrop
from emitscope_tools.simulator.draws import Draw
from emitscope_tools.simulator.scene import Scene

RASTER_HZ = 12.5e3
LAND_MOBILE: dict[tx.Transmitter, float] = {
    tx.fm_call: 5, tx.dmr: 2, tx.nxdn: 0.7, tx.pager: 1.2, tx.trunked_data: 0.7, tx.carrier: 0.6,
}  # fmt: skip
USABLE_FRACTION = 0.45
"""Of the rate, either side of the centre."""


class Band(NamedTuple):
    fill: Callable[[Plan], None]
    rate_hz: float
    centre_hz: float
    duration_s: float


def land_mobile(plan: Plan, channels: Iterable[int], highest_db: float = 40) -> None:
    """A transmitter on each of those channels of the raster, which is offset so that none lies at the centre."""
    for channel in channels:
        carrier_hz = (channel + 0.5) * RASTER_HZ + plan.draw.uniform(-200, 200)
        plan.draw.weighted(LAND_MOBILE)(plan, carrier_hz, plan.draw.uniform(14, highest_db))


def _broadcast(plan: Plan) -> None:
    carrier_hz = -USABLE_FRACTION * plan.rate_hz + 100e3
    while carrier_hz < USABLE_FRACTION * plan.rate_hz:
        tx.fm_station(plan, carrier_hz, plan.draw.uniform(12, 45))
        carrier_hz += plan.draw.pick([400e3, 400e3, 600e3, 800e3, 1200e3])


def _channels(plan: Plan) -> None:
    reach = int(USABLE_FRACTION * plan.rate_hz / RASTER_HZ)
    land_mobile(plan, (channel for channel in range(-reach, reach) if plan.draw.chance(0.5)))


def _wide_channels(plan: Plan) -> None:
    """Clusters of neighbours, far apart."""
    reach = int(USABLE_FRACTION * plan.rate_hz / RASTER_HZ)
    for first in plan.draw.rng.choice(np.arange(-reach, reach, 10), 14, replace=False):
        land_mobile(plan, (int(first) + step for step in range(6) if plan.draw.chance(0.6)))


def _hf(plan: Plan) -> None:
    draw, edge_hz = plan.draw, -USABLE_FRACTION * plan.rate_hz
    # A transmitter, the room that each takes, and how many sit side by side.
    groups: list[tuple[tx.Transmitter, float, int]] = [
        (tx.morse, 700, 8), (tx.ft8, 160, 8), (tx.rtty, 2000, 4), (tx.ssb_call, 4000, 9), (tx.carrier, 1500, 3),
        (tx.am_station, 12e3, 5),
    ]  # fmt: skip
    for index in draw.rng.permutation(len(groups)):
        transmitter, room_hz, count = groups[index]
        for place in range(count):
            transmitter(plan, edge_hz + room_hz * (place + draw.uniform(0.4, 0.6)), draw.uniform(15, 40))
        edge_hz += count * room_hz + draw.uniform(3e3, 10e3)


def _ism(plan: Plan) -> None:
    draw = plan.draw
    tx.wifi(plan, -8e6, draw.uniform(15, 35))
    for carrier_hz in (-18e6, 6e6, 13e6):
        tx.bluetooth_advertiser(plan, carrier_hz, draw.uniform(15, 35))
    for carrier_hz in (10e6, 16.5e6):
        tx.zigbee(plan, carrier_hz, draw.uniform(15, 35))
    tx.carrier(plan, draw.uniform(2e6, 4e6), draw.uniform(15, 30))


def _cellular(plan: Plan) -> None:
    draw = plan.draw
    tx.cell(plan, -8.5e6, draw.uniform(12, 35), 50, draw.pick([0.5, 1]))
    tx.cell(plan, -0.9e6, draw.uniform(12, 30), 25, draw.pick([0.05, 0.2]))
    tx.cell(plan, 11.5e6, draw.uniform(12, 35), 15, draw.uniform(0.2, 1))
    for channel in draw.rng.choice(12, 7, replace=False):
        tx.gsm(plan, 2.4e6 + 600e3 * channel, draw.uniform(14, 38))


def _satellite(plan: Plan) -> None:
    """A transponder four fifths full."""
    draw, edge_hz = plan.draw, -USABLE_FRACTION * plan.rate_hz
    tx.carrier(plan, edge_hz - 400e3, draw.uniform(20, 35))
    while edge_hz + (width_hz := draw.log_uniform(300e3, 6e6)) < USABLE_FRACTION * plan.rate_hz:
        label = draw.weighted({"bpsk": 1, "qpsk": 4, "psk8": 2, "qam": 2})
        tx.single_carrier(plan, edge_hz + width_hz / 2, draw.uniform(12, 22) + 4 * (label == "qam"), label, width_hz)
        edge_hz += width_hz * draw.uniform(1.03, 1.2) + 50e3


def _radars(plan: Plan) -> None:
    draw = plan.draw
    *places_hz, last_hz = draw.rng.permutation(np.linspace(-7.5e6, 7.5e6, 6)).tolist()
    for carrier_hz, label in zip(places_hz, ("pulse", "pulse", "lfm", "lfm", "bpsk"), strict=True):
        tx.radar(plan, carrier_hz, draw.uniform(18, 35), label)
    tx.sweeper(plan, last_hz, draw.uniform(10, 25), "fm_tri", draw.uniform(0.8e6, 2e6), draw.log_uniform(0.5e-3, 10e-3))


def _jammers(plan: Plan) -> None:
    draw = plan.draw
    places_hz = draw.rng.permutation(np.linspace(-3.6e6, 3.6e6, 5)) + 150e3
    tx.noise_block(plan, places_hz[0], draw.uniform(10, 30), draw.uniform(0.8e6, 1.4e6))
    tx.noise_block(plan, places_hz[1], draw.uniform(10, 30), draw.log_uniform(50e3, 500e3))
    tx.sweeper(plan, places_hz[2], draw.uniform(12, 30), "lfm", 1.2e6, draw.log_uniform(20e-6, 200e-6))
    tx.sweeper(plan, places_hz[3], draw.uniform(5, 25), "lfm", 1e6, draw.uniform(20e-3, 60e-3))
    tx.hopper(plan, places_hz[4], draw.uniform(5, 20), 1.2e6, draw.log_uniform(1e-3, 8e-3))


BUSY_BANDS = {
    "broadcast": Band(_broadcast, 20e6, 98e6, 0.1),
    "channels": Band(_channels, 1e6, 453e6, 2.0),
    "wide_channels": Band(_wide_channels, 20e6, 460e6, 0.3),
    "hf": Band(_hf, 192e3, 7.15e6, 8.0),
    "ism": Band(_ism, 40e6, 2420e6, 0.05),
    "cellular": Band(_cellular, 30.72e6, 1842e6, 0.06),
    "satellite": Band(_satellite, 40e6, 1200e6, 0.04),
    "radars": Band(_radars, 20e6, 2800e6, 0.1),
    "jammers": Band(_jammers, 10e6, 1575e6, 0.2),
}


def backdrop(band: Band, draw: Draw, real: bool = False) -> Backdrop:
    length = 2 * scipy.fft.next_fast_len(round(band.duration_s * band.rate_hz / 2), real=True)
    plan = Plan(draw, band.rate_hz, length / band.rate_hz)
    band.fill(plan)
    return Backdrop(plan.signals, band.rate_hz, length, real)


def band_scene(name: str, draw: Draw, real: bool = False) -> Scene:
    """One of `BUSY_BANDS`, in white noise of power 1. Its truth in physical units is ``scene.backdrop.signals``."""
    signals = backdrop(BUSY_BANDS[name], draw, real)
    return Scene([], signals.length * (2 if real else 1), draw.seed(), real, backdrop=signals)
