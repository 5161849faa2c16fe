"""What is remembered of each of one sender's streams."""

from collections.abc import Callable, Hashable, Iterator
from typing import Generic, TypeVar

MAX_STREAMS = 256

Key = TypeVar("Key", bound=Hashable)
State = TypeVar("State")


class PerStream(Generic[Key, State]):
    """Made on first use. Past the limit, the one unused for longest is forgotten."""

    def __init__(self, make: Callable[[Key], State]) -> None:
        self._make, self._states = make, dict[Key, State]()

    def __getitem__(self, key: Key) -> State:
        state = self._states[key] = self._states.pop(key) if key in self._states else self._make(key)
        if len(self._states) > MAX_STREAMS:
            del self._states[next(iter(self._states))]
        return state

    def __iter__(self) -> Iterator[State]:
        return iter(self._states.values())
