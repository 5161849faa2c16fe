"""The logarithm and the exponential of a float32, for kernels. libm's would keep a loop from being vectorised."""

import numpy as np

from emitscope_engines.compiled import compiled

_MANTISSA_BITS, _EXPONENT_BIAS = 23, 127
_HALF_ROOT_BITS = int(np.float32(0.5**0.5).view(np.int32))
_LOG_2 = np.float32(np.log(2))
_LEAST_EXPONENT = np.float32(-80)
"""Below it the result would soon be denormal, which is slow."""


@compiled
def log(value: np.float32) -> np.float32:
    """Of a positive, normal number. The series is that of the inverse hyperbolic tangent."""
    bits = np.float32(value).view(np.int32)
    octaves = np.int32(bits - _HALF_ROOT_BITS) >> _MANTISSA_BITS
    mantissa = np.int32(bits - (octaves << _MANTISSA_BITS)).view(np.float32)
    ratio = (mantissa - np.float32(1)) / (mantissa + np.float32(1))
    square = ratio * ratio
    series = np.float32(2) + square * (np.float32(2 / 3) + square * (np.float32(2 / 5) + square * np.float32(2 / 7)))
    return ratio * series + np.float32(np.int32(octaves)) * _LOG_2


@compiled
def exp(value: np.float32) -> np.float32:
    """Of a number that is not positive, to a few parts in a million."""
    value = max(value, _LEAST_EXPONENT)
    octaves = np.rint(value / _LOG_2)
    rest = value - octaves * _LOG_2
    series = np.float32(1 / 6) + rest * (np.float32(1 / 24) + rest * np.float32(1 / 120))
    series = np.float32(1) + rest * (np.float32(1) + rest * (np.float32(1 / 2) + rest * series))
    return series * np.int32((np.int32(octaves) + _EXPONENT_BIAS) << _MANTISSA_BITS).view(np.float32)
