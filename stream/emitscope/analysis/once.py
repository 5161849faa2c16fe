"""Steps that run once, in whichever thread first asks for them."""

import threading
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

Result = TypeVar("Result")


class Steps:
    """Keeps the results of its methods that are marked `once`."""

    def __init__(self) -> None:
        self.results: dict[object, Any] = {}
        self.locks: dict[object, threading.Lock] = {}


def once(step: Callable[..., Result]) -> Callable[..., Result]:
    """Before Python 3.12, `functools.cached_property` has one lock for all instances."""

    @wraps(step)
    def result(owner: Steps, *arguments: object) -> Result:
        if (key := (step, *arguments)) not in owner.results:
            with owner.locks.setdefault(key, threading.Lock()):
                if key not in owner.results:
                    owner.results[key] = step(owner, *arguments)
        return owner.results[key]

    return result
