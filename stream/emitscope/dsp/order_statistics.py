"""Medians and their kin, for short arrays, on which NumPy's own spend most of their time checking arguments."""

import numpy as np

from emitscope_engines.compiled import compiled_brief


def running_median(values: np.ndarray, reach: int) -> np.ndarray:
    return _running(np.array(values, float), reach, reach)


def running_minimum(values: np.ndarray, reach: int) -> np.ndarray:
    return _running(np.array(values, float), reach, 0)


def running_maximum(values: np.ndarray, reach: int) -> np.ndarray:
    return _running(np.array(values, float), reach, 2 * reach)


def interpolated_quantile(values: np.ndarray, fraction: float) -> np.ndarray:
    """NumPy's ``quantile``, along the last axis."""
    ordered, (rank, weight) = np.sort(values), divmod(fraction * (values.shape[-1] - 1), 1)
    # `[()]` makes a scalar of a lone value, whose arithmetic is quicker.
    lower, upper = ordered[..., int(rank)][()], ordered[..., int(rank) + (weight > 0)][()]
    return lower + weight * (upper - lower)


def median(values: np.ndarray) -> float:
    ordered = values.flatten()
    ordered.sort()
    return (ordered.item((len(ordered) - 1) // 2) + ordered.item(len(ordered) // 2)) / 2


@compiled_brief
def _running(values: np.ndarray, reach: int, rank: int) -> np.ndarray:
    """That rank among the values within ``reach`` of each. The end values repeat beyond the ends."""
    last = len(values) - 1
    window, result = np.full(2 * reach + 1, values[0]), np.empty(len(values))
    for middle in range(-reach, len(values)):
        leaving, entering = values[max(middle - reach - 1, 0)], values[min(middle + reach, last)]
        at = 0
        while at < 2 * reach and window[at] != leaving:
            at += 1
        while at < 2 * reach and window[at + 1] < entering:
            window[at], at = window[at + 1], at + 1
        while at and window[at - 1] > entering:
            window[at], at = window[at - 1], at - 1
        window[at] = entering
        if middle >= 0:
            result[middle] = window[rank]
    return result
