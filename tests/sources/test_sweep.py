"""Stepping a radio across a range, in simulated time, and senders that step by themselves."""

from collections import deque
from itertools import groupby, pairwise
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from emitscope.pipeline.backlog import Backlog
from emitscope.pipeline.ledger import Ledger
from emitscope.pipeline.streams import Streams
from emitscope.samples import Chunk, InputError, Tuning
from emitscope.sources.radios import sweep
from emitscope.sources.radios.address import parse_address
from emitscope.sources.retunes import Retunes
from emitscope.sources.source import Overrides

RATE, BUFFER = 30_000, 1500
TUNER_S = 0.04


class SlowLink:
    """A radio whose every sample is the frequency at which it was taken, or 0 while the tuner moves."""

    sample_rate, buffered_samples, ranges_hz = RATE, BUFFER, ((1e5, 1e6),)

    def __init__(self, stalls_s=(), read_s=1e-3):
        self.now_s, self._stalls_s, self._read_s = 0.0, deque(stalls_s), read_s
        self._next, self._retunes = 0, [(0.0, 0.0)]

    def retune(self, centre_hz):
        self._retunes.append((self.now_s + self._stall_s(), centre_hz))

    def has_command(self):
        return self.now_s >= self._retunes[-1][0]

    def drain(self):
        return False

    def read(self, timeout_s):
        times_s = (self._next + np.arange(BUFFER)) / RATE
        self.now_s = max(self.now_s + self._read_s, times_s[-1]) + self._stall_s()
        samples = np.zeros(BUFFER, np.float32)
        for commanded_s, centre_hz in self._retunes:
            samples[times_s >= commanded_s] = 0
            samples[times_s >= commanded_s + TUNER_S] = centre_hz
        self._next += BUFFER
        yield Chunk("s", samples, Tuning(RATE, self._retunes[-1][1]), self._next - BUFFER)

    def close(self):
        pass

    def _stall_s(self):
        return self._stalls_s.popleft() if self._next and self._stalls_s else 0


def swept(radio, reads, held=lambda _: False, sweep_hz=(2e5, 2.4e5), dwell_s=0.12):
    address = parse_address("test", "radio", Overrides(sweep_hz=sweep_hz, dwell_s=dwell_s), [])
    source, chunks = sweep.Sweep(address, lambda: radio, 0), []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sweep, "time", SimpleNamespace(monotonic=lambda: radio.now_s))
        connection = source._connect()
        for number in range(reads):
            source.hold(held(number))
            chunks += connection.read(0.1)
    return chunks


def counted(chunks):
    """The account that ingest keeps of them."""
    ledger = Ledger()
    streams = Streams(ledger, Backlog(), [False])
    for chunk in chunks:
        streams.take(chunk, 0)
    streams.end(0)
    return ledger.accounts[1]


@given(st.floats(1e6, 6e9), st.floats(0.01, 300), st.integers(200_000, 60_000_000))
def test_every_frequency_is_seen_clear_of_dc_and_the_edges(low_hz, rates, rate):
    high_hz = low_hz + rates * rate
    centres = sweep.step_centres_hz(low_hz, high_hz, round(rate * sweep.STEP_FRACTION))
    usable = sorted(band for centre in centres for band in Tuning(rate, centre, centres.step).usable_hz(False))
    reached_hz = low_hz
    for low, high in usable:
        assert low < reached_hz or reached_hz >= high_hz
        reached_hz = max(reached_hz, high)
    assert reached_hz > high_hz
    assert len(centres) <= max(3 * rates, 2)
    step = Tuning(rate, centres[0], centres.step)
    offsets = [-0.45, -0.39, 0, 0.01, 0.39, 0.41]
    usable_at = [
        step.is_usable(centres[0] + offset * rate - 1, centres[0] + offset * rate + 1, False) for offset in offsets
    ]
    assert usable_at == [False, True, False, True, True, False]


@settings(max_examples=30)
@given(st.lists(st.just(0.0) | st.floats(0, 0.9), max_size=12), st.sets(st.integers(0, 300), max_size=30))
def test_no_sample_has_another_steps_tuning_however_late_it_comes(stalls_s, held):
    chunks = swept(SlowLink([stall for each in stalls_s for stall in (each, 0, 0, 0, 0)]), 300, held.__contains__)
    assert all((chunk.samples == chunk.tuning.center_frequency).all() for chunk in chunks)
    steps = [
        (tuning, sum(len(chunk.samples) for chunk in step)) for tuning, step in groupby(chunks, lambda c: c.tuning)
    ]
    assert steps[:4] == [(Tuning(RATE, centre, 1e4), 3600) for centre in (2.1e5, 2.2e5, 2.3e5, 2.1e5)]
    assert all(b.first_sample - b.settling_samples == a.first_sample + len(a.samples) for a, b in pairwise(chunks))


def test_settling_is_not_lost_and_a_held_sweep_waits():
    chunks = swept(SlowLink(), 100, held=lambda number: 20 <= number < 80)
    assert not [chunk for chunk in chunks if 24 * BUFFER < chunk.first_sample < 80 * BUFFER]
    account = counted(chunks)
    assert (account.count("arrived"), account.count("skipped")) == (sum(len(chunk.samples) for chunk in chunks), 0)


def test_a_link_slower_than_the_rate_is_given_up():
    with pytest.raises(ConnectionError, match="late"):
        swept(SlowLink(read_s=1.2 * BUFFER / RATE), 300)


def test_a_range_beyond_the_radio_is_refused():
    with pytest.raises(InputError, match=r"tunes from 0\.1 to 1 MHz"):
        swept(SlowLink(), 1, sweep_hz=(9e5, 1.1e6))


def sent(centres, gap=0, count=1000, rate=1000.0):
    firsts = range(0, 2**40, count + gap)
    samples = np.ones(count, np.complex64)
    return [Chunk("s", samples, Tuning(rate, centre), first) for centre, first in zip(centres, firsts, strict=False)]


@pytest.mark.parametrize(
    ("centres", "steps_hz"),
    [
        ([0, 300, 600, 900, 0, 300], [0, 0, 300, 300, 300, 300]),
        ([0, 800, 0, 800], [0, 0, 800, 800]),
        ([0, 1000, 2000, 0], [0, 0, 0, 0]),
        ([0, 100, 400, 450], [0, 0, 0, 0]),
        ([0, 300, *[600] * 13], [0, 0, *[300] * 11, 0, 0]),
        ([0, *[300] * 12, 600], [0] * 14),
    ],
)
def test_a_sender_is_sweeping_while_it_steps_evenly(centres, steps_hz):
    assert [chunk.tuning.sweep_step_hz for chunk in map(Retunes().marked, sent(centres))] == steps_hz


@pytest.mark.parametrize(
    ("centres", "gap", "settle_s", "received", "lost"),
    [
        ([0, 5e3, 9e3], 200, 0, 3000, 0),
        ([0, 0, 9e3], 200, 0, 3000, 200),
        ([0, 5e3], 2000, 0, 2000, 2000),
        ([0, 5e3, 9e3], 0, 0.25, 2500, 0),
        ([0, 5e3, 5e3, 9e3, 9e3], 0, 1.5, 2000, 0),
    ],
)
def test_only_a_senders_gap_at_a_retune_is_settling(centres, gap, settle_s, received, lost):
    account = counted(map(Retunes(settle_s).marked, sent(centres, gap)))
    assert (account.count("arrived"), account.count("skipped")) == (received, lost)
