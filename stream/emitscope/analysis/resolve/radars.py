"""Radars' pulses pass for one signal's tones, or for the points of a sweep. Their timing tells that they are not."""

import numpy as np

from emitscope.analysis.properties import CLEAR_SNR, band_gap, has_one_pri, shared_time
from emitscope.analysis.reading import is_sparse
from emitscope.analysis.records import VERY_CONFIDENT, Finder, Proposal
from emitscope.dsp.arrays import quantile

FEWEST_TIMED_PULSES = 5
"""Fewer cannot show whether a train keeps its own time."""
MOST_TIMED_RADARS = 32
"""Of a frame's strongest. It bounds the cost."""
END_REACH_FRACTION = 0.25
"""Of the width of what is drawn from one radar to another: how far its edge may be from each one's band."""
OWN_PULSES_FRACTION = 0.8
"""A wide train with less of its time in the radars' pulses has some of its own."""
PERIOD_ERROR = 0.01
"""Of a fit's period."""


def radar_trains(trains: list[Proposal]) -> list[Proposal]:
    """Those that are sparse, and can be timed. Several may be views of one radar."""
    timed = [each for each in trains if len(each.on_times) >= FEWEST_TIMED_PULSES and each.in_band_snr > CLEAR_SNR]
    timed = sorted(timed, key=lambda each: -each.energy)[:MOST_TIMED_RADARS]
    return [each for each in timed if is_sparse(each)]


def is_made_of_radars(signal: Proposal, radars: list[Proposal]) -> bool:
    """Of a box, a fit or a train."""
    if signal.finder is Finder.FIT:
        return any(_is_fitted_through(signal, each) for each in radars)
    # A sweep whose period jitters lingers at its ends at times that seem unrelated, but the detector is sure of it.
    return len(radars) > 1 and signal.confidence < VERY_CONFIDENT and _spans_two(signal, radars)


def _is_fitted_through(fit: Proposal, radar: Proposal) -> bool:
    """Whether a sweep meets each pulse, once or twice a period. A true one has far more energy than it leaves there."""
    if "sweep" not in fit.parameters or not (fit.low < radar.centre < fit.high and has_one_pri(radar)):
        return False
    pulses = fit.parameters["period"] / quantile(np.diff(radar.on_times[:, 0]), 0.5)
    in_step = any(abs(pulses / count - 1) < PERIOD_ERROR for count in (1, 2))
    return in_step and fit.energy < radar.power * shared_time(radar, fit)


def _spans_two(signal: Proposal, radars: list[Proposal]) -> bool:
    """Whether it is drawn from one radar to another that keeps a time of its own."""
    reach = END_REACH_FRACTION * signal.width
    lower, upper = (
        [each for each in radars if each.low - reach < edge < each.high + reach and each.width < signal.width / 2]
        for edge in signal.band
    )
    if not any(band_gap(one, other) > 0 and _drift_apart(one, other) for one in lower for other in upper):
        return False
    if signal.bursts is None:
        return True
    inside = [each for each in radars if band_gap(each, signal) < reach]
    return sum(shared_time(signal, each, 1 / each.width) for each in inside) > OWN_PULSES_FRACTION * signal.on_time


def _drift_apart(one: Proposal, other: Proposal) -> bool:
    """Whether the delay from one's pulses to the other's changes. Within one transmitter's cycle it does not."""
    clock, timed = sorted((one, other), key=lambda each: (not has_one_pri(each), -len(each.on_times)))
    if not has_one_pri(clock):  # as with keyed data, or a hopper's tones
        return False
    ticks, starts = clock.on_times[:, 0], timed.on_times[:, 0]
    period, delays = quantile(np.diff(ticks), 0.5), starts - ticks[ticks.searchsorted(starts).clip(max=len(ticks) - 1)]
    steps = np.abs((np.diff(delays) + period / 2) % period - period / 2)
    return quantile(steps, 0.5) > 1 / one.width + 1 / other.width
