"""Finds the emitters in a band without visiting them all."""

from collections.abc import Iterator

import numpy as np

from emitscope.tracking.emitters.emitter import Emitter


class BandIndex:
    def __init__(self) -> None:
        self._emitters: list[Emitter] = []
        self._slots: dict[Emitter, int] = {}
        self._lows, self._highs = np.empty(16), np.empty(16)

    def __len__(self) -> int:
        return len(self._emitters)

    def __iter__(self) -> Iterator[Emitter]:
        return iter(self._emitters)

    def __contains__(self, emitter: Emitter) -> bool:
        return emitter in self._slots

    def place(self, emitter: Emitter) -> None:
        """Add it, or move it to the band that it has now."""
        slot = self._slots.setdefault(emitter, len(self._emitters))
        if slot == len(self._emitters):
            self._emitters.append(emitter)
        if slot == len(self._lows):
            self._lows, self._highs = np.resize(self._lows, 2 * slot), np.resize(self._highs, 2 * slot)
        self._lows[slot], self._highs[slot] = emitter.profile.low_hz, emitter.profile.high_hz

    def remove(self, emitter: Emitter) -> None:
        slot, last = self._slots.pop(emitter), self._emitters.pop()
        if last is not emitter:
            self._emitters[slot], self._slots[last] = last, slot
            self.place(last)

    def within(self, low_hz: float, high_hz: float, narrowest_hz: float = 0.0) -> list[Emitter]:
        lows, highs = self._lows[: len(self._emitters)], self._highs[: len(self._emitters)]
        inside = (lows <= high_hz) & (highs >= low_hz)
        if narrowest_hz:
            inside &= highs - lows >= narrowest_hz
        return [self._emitters[slot] for slot in inside.nonzero()[0].tolist()]
