"""Two or three unrelated radars, each on a frequency of its own, and often alike in level and pulse width."""

import numpy as np

import emitscope
from emitscope_tools.simulator.draws import Draw
from support.radars import Radar, received, starts

STREAM, SAMPLES = 12, 2**21


def radar_group(seed):
    """The radars and the sample rate. With an odd seed, the first is staggered."""
    draw = Draw(STREAM, seed)
    rate_hz, count = draw.pick([2e6, 10e6, 20e6]), draw.pick([2, 2, 3])
    width, snr_db, radars = draw.log_uniform(30, 300), draw.uniform(20, 36), []
    for place in draw.rng.choice([-0.33, -0.11, 0.11, 0.33], count, replace=False):
        width_s = max(width * draw.log_uniform(0.5, 2), 25) / rate_hz
        interval_s = min(width_s / draw.log_uniform(0.003, 0.04), SAMPLES / rate_hz / 20)
        stagger = [0.85, 1.0, 1.15] if seed % 2 and not radars else [1.0]
        times_s = starts(interval_s * np.array(stagger), SAMPLES / rate_hz - width_s, draw.uniform(0.1, 1) * interval_s)
        radar = Radar(times_s, width_s, carrier_hz=(place + draw.uniform(-0.03, 0.03)) * rate_hz)
        radars.append(radar.at_in_band_snr(snr_db + draw.uniform(-4, 4), rate_hz))
    return radars, rate_hz


def detections(radars, rate_hz, seed):
    return emitscope.analyze(received(radars, SAMPLES / rate_hz, rate_hz, seed), rate_hz)


def is_reported(radar, found):
    """As one train in its own band, for nearly all of its time, with its interval within 1%."""
    return (
        found.label == "pulse"
        and found.freq_low_hz < radar.carrier_hz < found.freq_high_hz < found.freq_low_hz + 4 / radar.width_s
        and found.duration_s > 0.8 * np.ptp(radar.starts_s)
        and abs(found.params.get("period_s", 0) / np.diff(radar.starts_s).mean() - 1) < 0.01
    )


def score(seed):
    """How many radars there are, how many are reported, and how many other detections come."""
    radars, rate_hz = radar_group(seed)
    found = detections(radars, rate_hz, seed)
    reported = sum(any(is_reported(radar, each) for each in found) for radar in radars)
    return len(radars), reported, len(found) - reported
