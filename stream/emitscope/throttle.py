"""Keeps a flood of faults from flooding the log."""

import logging
import time

LINES_A_SECOND = 5


class _Throttle(logging.Filter):
    _second = _lines = _held = 0

    def filter(self, record: logging.LogRecord) -> bool:
        if (second := int(time.monotonic())) != self._second:
            self._second, self._lines = second, 0
        self._lines += 1
        if self._lines > LINES_A_SECOND:
            self._held += 1
            return False
        if self._held:
            record.msg, self._held = f"{record.msg} ({self._held} earlier messages were not shown)", 0
        return True


def throttled_logger(name: str) -> logging.Logger:
    log = logging.getLogger(name)
    log.addFilter(_Throttle())
    return log
