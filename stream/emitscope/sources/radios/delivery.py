"""Notices samples that arrive more slowly than their rate: the only sign of loss where they are not numbered."""

import time

CHECK_S, LEAST_DELIVERED = 20.0, 0.95
"""Over this long, buffering cannot hide so much of the stream."""


class DeliveryCheck:
    def __init__(self) -> None:
        self._since_s: float | None = None
        self._delivered_s = 0.0

    def shortfall(self, count: int, sample_rate: float) -> str | None:
        """Given each arrival, it says at most once a check how little has come."""
        now_s = time.monotonic()
        if self._since_s is None:
            self._since_s = now_s
        self._delivered_s += count / sample_rate
        if (elapsed_s := now_s - self._since_s) < CHECK_S:
            return None
        fraction, self._since_s, self._delivered_s = self._delivered_s / elapsed_s, now_s, 0.0
        return f"only {fraction:.0%} of the sample rate is arriving" if fraction < LEAST_DELIVERED else None
