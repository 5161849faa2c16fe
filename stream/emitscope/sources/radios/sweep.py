"""Steps a radio across a range, and passes on only the samples that were surely taken at each step."""

import logging
import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Protocol

from emitscope.analysis.framing import frame_samples
from emitscope.protocol.wire import MessageError
from emitscope.samples import Chunk, InputError
from emitscope.sources.radios.address import Address
from emitscope.sources.radios.receiver_clock import CLOCK_DRIFT
from emitscope.sources.radios.reconnecting import Arrival, Connection, Reconnecting

STEP_FRACTION = 1 / 3
"""Of the sample rate. Each step's DC and edges then lie well inside the passband of the next."""
MOST_STEPS = 100_000
SETTLE_S = 0.05
"""For a tuner's PLL and gain control, unless the user gives another."""
LATE_S, LATE_FOR_S = 1.0, 5.0
"""Samples that keep coming this late are queued behind a slow link, which only a new connection clears."""

log = logging.getLogger(__name__)


class Radio(Connection, Protocol):
    sample_rate: float
    buffered_samples: int
    """How many it may have taken before it can be seen to have any."""
    ranges_hz: Sequence[tuple[float, float]]
    """Where it tunes; empty if it does not say."""

    def retune(self, centre_hz: float) -> None: ...

    def has_command(self) -> bool:
        """Whether the last `retune` has reached it."""

    def drain(self) -> bool:
        """Discards the samples that wait. False if there may be more, as there may across a network."""


def step_centres_hz(low_hz: float, high_hz: float, step_hz: int) -> range:
    """At least two, so that each sees the other's DC, and the outermost within a step of the range's ends."""
    count = max(math.ceil((high_hz - low_hz) / step_hz) - 1, 2)
    first_hz = round((low_hz + high_hz - (count - 1) * step_hz) / 2)
    return range(first_hz, first_hz + count * step_hz, step_hz)


class Sweep(Reconnecting):
    """A `Source`. It goes on from the next step after a broken connection."""

    can_wait = True

    def __init__(self, address: Address, connect: Callable[[], Radio], retry_s: float) -> None:
        super().__init__(address, lambda: _Stepping(address, connect(), self), retry_s)
        self.steps_begun, self.held = 0, False

    def hold(self, held: bool) -> None:
        """While the analysis is behind, no new frame is begun: the sweep slows down, and no step is shed."""
        self.held = held


def _planned_centres_hz(address: Address, radio: Radio) -> range:
    assert address.given.sweep_hz
    centres = step_centres_hz(*address.given.sweep_hz, max(round(STEP_FRACTION * radio.sample_rate), 1))
    if len(centres) > MOST_STEPS:
        raise InputError(f"{address}: the sweep would take {len(centres):,} steps; raise --rate, or narrow it")
    address.require_tunable(centres, radio.ranges_hz, "the radio")
    return centres


class _Stepping:
    """One connection's steps.

    No radio marks where a retune takes effect, and any number of older samples may be queued on the way. But none
    arrives before it is taken, so counting them from the promptest arrival tells when each was taken.
    """

    def __init__(self, address: Address, radio: Radio, sweep: Sweep) -> None:
        try:
            self._centres_hz = _planned_centres_hz(address, radio)
        except InputError:
            radio.close()
            raise
        self._radio, self._sweep, self._rate = radio, sweep, radio.sample_rate
        dwell_s, settle_s = address.given.dwell_s, address.given.settle_s
        self._dwell_samples = frame_samples(self._rate) if dwell_s is None else max(round(dwell_s * self._rate), 1)
        self._settling_s = (SETTLE_S if settle_s is None else settle_s) + radio.buffered_samples / self._rate
        self._taken_s = math.inf
        """When the next sample was taken, by the monotonic clock."""
        self._settled_s = math.inf
        """From when they are of this step's tuning; infinite until the radio has the command."""
        self._kept_samples = self._dwell_samples
        self._kept_until: int | None = None
        self._late_since_s: float | None = None
        if not sweep.steps_begun:
            steps, step_s = len(self._centres_hz), self._settling_s + self._dwell_samples / self._rate
            text = "%s: sweeping in %d steps of %.4g MHz; a pass takes at least %.3g s"
            log.info(text, address, steps, self._centres_hz.step / 1e6, steps * step_s)

    def read(self, timeout_s: float) -> Iterator[Arrival]:
        if self._step_is_over():
            self._step()
        if self._settled_s == math.inf and self._radio.has_command():
            self._settled_s = time.monotonic() + self._settling_s
        for arrival in self._radio.read(timeout_s):
            if isinstance(arrival, MessageError):
                yield arrival
            elif kept := self._kept(arrival):
                yield kept

    def close(self) -> None:
        self._radio.close()

    def _step_is_over(self) -> bool:
        """A long dwell gives way after a frame if the analysis is behind."""
        most = min(frame_samples(self._rate), self._dwell_samples) if self._sweep.held else self._dwell_samples
        return self._kept_samples >= most

    def _step(self) -> None:
        centre_hz = self._centres_hz[self._sweep.steps_begun % len(self._centres_hz)]
        self._sweep.steps_begun += 1  # first, so that a frequency at which the radio fails does not stop the sweep
        self._radio.retune(centre_hz)
        self._kept_samples, self._settled_s = 0, math.inf
        if self._radio.drain():
            self._taken_s = time.monotonic()

    def _kept(self, chunk: Chunk) -> Chunk | None:
        """The part that belongs to this step."""
        count = len(chunk.samples)
        self._count(count)
        if self._kept_until is None:
            self._kept_until = chunk.first_sample
        if self._kept_samples:
            first, settling = 0, 0
        elif self._sweep.held or self._taken_s <= self._settled_s:
            return None
        else:
            first = max(count - math.ceil((self._taken_s - self._settled_s) * self._rate), 0)
            settling = chunk.first_sample + first - self._kept_until
        kept = chunk.part(first, first + self._dwell_samples - self._kept_samples)
        if not len(kept.samples):
            return None
        self._kept_samples += len(kept.samples)
        self._kept_until = kept.first_sample + len(kept.samples)
        tuning = replace(chunk.tuning, sweep_step_hz=float(self._centres_hz.step))
        return replace(kept, tuning=tuning, settling_samples=settling)

    def _count(self, count: int) -> None:
        now_s = time.monotonic()
        self._taken_s = min(self._taken_s + count / self._rate * (1 + CLOCK_DRIFT), now_s)
        if now_s - self._taken_s < LATE_S:
            self._late_since_s = None
        elif self._late_since_s is None:
            self._late_since_s = now_s
        elif now_s - self._late_since_s > LATE_FOR_S:
            raise ConnectionError(f"samples come {now_s - self._taken_s:.1f} s late, so a lower --rate may be needed")
