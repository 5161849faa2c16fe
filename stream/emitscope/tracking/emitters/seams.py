"""A signal on a seam between two tunings, each of which shows only a part of it."""

from emitscope.samples import PASSBAND_FRACTION
from emitscope.tracking.emitters.clock import FrameTime
from emitscope.tracking.emitters.levels import decibels, linear

Band = tuple[float, float]
EVERYWHERE: Band = (-1e18, 1e18)
LEAST_SHARED = 0.5
"""Of what two views hold where both tunings see well."""


def passband_hz(frame_time: FrameTime, band_hz: Band) -> Band:
    """Where that frame saw well, if the band runs out of it. If not, it has been seen whole: `EVERYWHERE`."""
    low_hz, high_hz = frame_time.band_hz
    edge_hz = (high_hz - low_hz) * (1 - PASSBAND_FRACTION) / 2
    low_hz, high_hz = low_hz + edge_hz, high_hz - edge_hz
    return EVERYWHERE if low_hz <= band_hz[0] and band_hz[1] <= high_hz else (low_hz, high_hz)


def are_one(one_hz: Band, one_seen_hz: Band, other_hz: Band, other_seen_hz: Band) -> bool:
    """Whether two bands, each with its `passband_hz`, may be views of one signal."""
    low_hz, high_hz = common_hz = _shared(one_seen_hz, other_seen_hz)
    if low_hz >= high_hz:  # the passbands do not meet, so each view must run on toward the other
        lower, upper = sorted((one_hz, other_hz))
        return lower[1] > high_hz and upper[0] < low_hz and upper[0] - lower[1] < (low_hz - high_hz) / 2 + 1
    # How much shows beyond a passband depends on the receiver's filter.
    for within_hz in common_hz, _shared(_with_edges(one_seen_hz), _with_edges(other_seen_hz)):
        views_hz = _shared(one_hz, within_hz), _shared(other_hz, within_hz)
        if _width(_shared(*views_hz)) > LEAST_SHARED * abs(_width(union(*views_hz))):
            return True
    return False


def joined(*views: tuple[float, Band]) -> tuple[float, Band]:
    """The SNR and the band of the whole, from those of two views. It is taken to have their mean density."""
    snrs_db, bands_hz = zip(*views, strict=True)
    whole_hz = union(*bands_hz)
    return decibels(sum(map(linear, snrs_db)) * _width(whole_hz) / max(sum(map(_width, bands_hz)), 1e-9)), whole_hz


def _with_edges(seen_hz: Band) -> Band:
    edge_hz = _width(seen_hz) * (1 / PASSBAND_FRACTION - 1) / 2
    return seen_hz[0] - edge_hz, seen_hz[1] + edge_hz


def _shared(one_hz: Band, other_hz: Band) -> Band:
    return max(one_hz[0], other_hz[0]), min(one_hz[1], other_hz[1])


def _width(band_hz: Band) -> float:
    return band_hz[1] - band_hz[0]


def union(one_hz: Band, other_hz: Band) -> Band:
    return min(one_hz[0], other_hz[0]), max(one_hz[1], other_hz[1])


def density_db(snr_db: float, band_hz: Band) -> float:
    return snr_db - decibels(_width(band_hz))
