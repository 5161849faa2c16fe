"""Numbers a receiver's samples, leaving room for those that never came: ingest counts the jumps as lost."""

import time

import numpy as np

from emitscope.samples import Chunk, Tuning
from emitscope.sources.radios.receiver_clock import SLACK_S, ReceiverClock

EARLIEST_DATE_NS = 946_684_800 * 10**9
"""The year 2000. A clock that reads less counts from when its radio was switched on."""
LONGEST_SKIP_S = 86_400
"""A clock that jumps further has been set."""
CLOCK_ERROR_S, RATE_ERROR = 2e-6, 1e-6


def date_ns(clock_ns: int) -> int | None:
    return clock_ns if EARLIEST_DATE_NS <= clock_ns < 2**62 else None


class Timeline:
    def __init__(self, stream: str) -> None:
        self.stream, self.next_sample = stream, 0
        self.tuning: Tuning | None = None
        self._clock: tuple[int, int] | None = None
        """A sample's index, and its time by the receiver's clock."""
        self._judge: ReceiverClock | None = None
        self._heard_s: float | None = None
        self._interrupted = False

    def tune(self, tuning: Tuning) -> None:
        if (clock_ns := self._clock_ns()) is not None and tuning != self.tuning:
            self._clock = self.next_sample, clock_ns
        self.tuning = tuning

    def stamp(self, clock_ns: int, *, announced: bool = False) -> None:
        """The receiver says when the next sample was taken. If that is late, samples are missing.

        ``announced`` is for a receiver that stamps only where something has happened.
        """
        clock_s, host_s = clock_ns / 1e9, time.monotonic()
        if self._judge and self._clock and self.tuning and (expected_ns := self._clock_ns()) is not None:
            late_s, rate = (clock_ns - expected_ns) / 1e9, self.tuning.sample_rate
            tolerance_s = max(CLOCK_ERROR_S, 1.5 / rate) + RATE_ERROR * (expected_ns - self._clock[1]) / 1e9
            if tolerance_s < late_s < LONGEST_SKIP_S:
                self._judge.judge_jump(late_s, clock_s, host_s, rate, announced=announced or self._interrupted)
                if self._judge.trusted:
                    self.skip(round(late_s * rate))
            elif not -SLACK_S < late_s < LONGEST_SKIP_S:
                self._judge = None
        self._judge = self._judge or ReceiverClock(self.stream, clock_s, host_s)
        self._clock = self.next_sample, clock_ns

    def skip(self, count: int) -> None:
        """This many samples are known to be missing."""
        self._advance(count, missing=True)
        self._interrupted = False

    def interrupt(self) -> None:
        """Samples are missing. Unless `stamp` or `skip` tells how many, the time that has passed will."""
        self._interrupted = True

    def restart(self, first_sample: int) -> None:
        self.next_sample, self._clock, self._judge, self._interrupted = first_sample, None, None, False

    def chunk(self, samples: np.ndarray) -> Chunk:
        assert self.tuning
        now_s = time.monotonic()
        if self._interrupted and self._heard_s is not None:
            stamp_ns = self._clock[1] if self._clock and self._clock[0] == self.next_sample else None
            passed = round((now_s - self._heard_s) * self.tuning.sample_rate)
            self._advance(max(passed - len(samples), 1), missing=True)
            # No time can be counted across an estimate.
            self._clock = None if stamp_ns is None else (self.next_sample, stamp_ns)
        clock_ns = self._clock_ns() if self._judge and self._judge.trusted else None
        self._heard_s, self._interrupted = now_s, False
        self._advance(len(samples), missing=False)
        return Chunk(self.stream, samples, self.tuning, self.next_sample - len(samples), date_ns(clock_ns or 0))

    def _advance(self, count: int, *, missing: bool) -> None:
        self.next_sample += count
        if self._judge and self.tuning:
            self._judge.count(count / self.tuning.sample_rate, missing=missing)

    def _clock_ns(self) -> int | None:
        if not (self._clock and self.tuning):
            return None
        return self._clock[1] + round((self.next_sample - self._clock[0]) * 1e9 / self.tuning.sample_rate)
