"""Whether a receiver's clock can be believed when it says that samples are missing."""

import logging
import math

SLACK_S, CLOCK_DRIFT = 1.0, 1e-3
"""How far buffering and two crystals can part a sound clock from the host's."""
RECURRING_SAMPLES = 2**20
BYTES_FOR_SAMPLES = 1.0
"""What a driver that counts 8-bit I and Q apart, as SoapyRTLSDR does up to 0.3.3, seems to lose for each sample."""

log = logging.getLogger(__name__)


class ReceiverClock:
    """Compares three spans since its first stamp: by that clock, by the host's, and by the samples counted."""

    def __init__(self, stream: str, clock_s: float, host_s: float) -> None:
        self.trusted = True
        self._stream, self._first_clock_s, self._first_host_s = stream, clock_s, host_s
        self._counted_s = self._unbroken_s = 0.0
        self._loss_ratio, self._warned = 0.0, False

    def count(self, duration_s: float, *, missing: bool) -> None:
        self._counted_s += duration_s
        self._unbroken_s = 0.0 if missing else self._unbroken_s + duration_s

    def judge_jump(self, jump_s: float, clock_s: float, host_s: float, rate: float, *, announced: bool) -> None:
        """``announced`` is whether the receiver has said that something happened there."""
        host_span_s = host_s - self._first_host_s
        slack_s, behind_s = SLACK_S + CLOCK_DRIFT * host_span_s, host_span_s - self._counted_s
        in_real_time = host_span_s > SLACK_S and behind_s > -slack_s
        outruns = in_real_time and clock_s - self._first_clock_s > host_span_s + slack_s
        if announced:
            outruns |= not self.trusted
        elif self._unbroken_s:
            # A clock that runs fast jumps in proportion to the samples, and they keep up with the host all the same.
            ratio, recurs = jump_s / self._unbroken_s, self._unbroken_s * rate <= RECURRING_SAMPLES
            suspects = [self._loss_ratio, *[BYTES_FOR_SAMPLES] * (self._counted_s * rate <= RECURRING_SAMPLES)]
            outruns |= recurs and behind_s < slack_s and any(math.isclose(ratio, s, rel_tol=0.02) for s in suspects)
            self._loss_ratio = ratio
        self.trusted, self._unbroken_s = not outruns, 0.0
        if outruns and not self._warned:
            self._warned = True
            log.warning("%s: the receiver's clock outruns its samples, so the host's is used", self._stream)
