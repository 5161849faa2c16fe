"""Planted traffic as samples, and its detections as a live pipeline would give them to the monitor."""

from functools import cache

import numpy as np

from emitscope.analysis.analyzer import Analyzer
from emitscope.analysis.offline import Faults, frames
from emitscope.analysis.stream_analysis import StreamAnalysis
from emitscope.samples import Chunk, Tuning
from emitscope_engines.device import choose_device
from emitscope_tools.evaluation.generators.bands import catalogue
from emitscope_tools.evaluation.generators.bands.plan import Plan
from emitscope_tools.simulator import digital
from emitscope_tools.simulator.backdrop import Backdrop
from emitscope_tools.simulator.draws import Draw
from support.signals import noise

CHANNELS = Tuning(1e6, 453e6)


@cache
def analyzer():
    return Analyzer(choose_device("cpu"))


def analysed(samples, tuning):
    """Each frame's span and detections."""
    stream = StreamAnalysis(analyzer().namer)
    return [
        (frame.span, stream.add(analyzer().begin(frame)).detections)
        for frame in frames([Chunk("s", samples, tuning, 0)], Faults())
    ]


def land_mobile_site(seed, count):
    """Fixed transmitters of the `channels` scene: each one's kind, carrier and in-band SNR."""
    draw = Draw(seed)
    places = np.sort(draw.rng.choice(np.arange(-36, 36), count, replace=False))
    return [
        (draw.weighted(catalogue.LAND_MOBILE), (place + 0.5) * catalogue.RASTER_HZ, draw.uniform(14, 40))
        for place in places.tolist()
    ]


def land_mobile_traffic(site, seed, seconds=2.0, on_probability=0.7, always=()):
    """Some of them, with fresh content and a level and a carrier that wander."""
    plan = Plan(Draw(seed), CHANNELS.sample_rate, seconds)
    for number, (transmitter, carrier_hz, snr_db) in enumerate([*site, *always]):
        if number >= len(site) or plan.draw.chance(on_probability):
            plan.draw.pick = lambda choices, number=number: choices[number % len(choices)]  # it keeps its baud rate
            transmitter(plan, carrier_hz + plan.draw.uniform(-200, 200), snr_db + plan.draw.uniform(-2, 2))
    length = round(seconds * plan.rate_hz)
    return Backdrop(plan.signals, plan.rate_hz, length).samples + noise(length, seed)


def hopper(rate_hz, seconds, starts_s, dwell_s, channels_hz, baud, seed=0):
    """GFSK bursts, each on a random channel and 20 dB over the noise in band. Some channels may be out of sight."""
    rng, samples = np.random.default_rng(seed), noise(round(seconds * rate_hz), seed)
    count = round(dwell_s * rate_hz)
    envelope = np.sin(
        np.pi / 2 * np.minimum(np.minimum(np.arange(count), np.arange(count)[::-1]) * baud / rate_hz / 4, 1)
    )
    for start_s in starts_s[starts_s + dwell_s < seconds]:
        if abs(channel_hz := rng.choice(channels_hz)) < 0.45 * rate_hz:
            tones_hz = channel_hz + rng.choice([-0.16, 0.16], int(dwell_s * baud) + 1) * baud
            burst = digital.frequency_keyed(count, rate_hz, baud, tones_hz - channel_hz, bandwidth_time=0.5)
            burst = burst * envelope**2 * np.exp(2j * np.pi * channel_hz / rate_hz * np.arange(count))
            samples[round(start_s * rate_hz) :][:count] += 10 ** rng.normal(1, 0.05) * (baud / rate_hz) ** 0.5 * burst
    return samples


def fm_calls(seconds, seed=0):
    """FM calls on channels 25 kHz apart, and the fraction of the time that each is on."""
    rng, time_s = np.random.default_rng(seed), np.arange(round(seconds * CHANNELS.sample_rate)) / CHANNELS.sample_rate
    samples, fractions = 0.01 * noise(len(time_s), seed), {}
    for channel, (call_s, fraction) in enumerate(
        [(9, 1), (0.6, 0.7), (0.3, 0.4), (0.1, 0.2), (0.03, 0.5), (0.02, 0.1)]
    ):
        lengths_s = rng.uniform(0.5, 1.5, (1000, 2)) * [call_s, call_s * (1 / fraction - 1)]
        on = np.searchsorted(lengths_s.cumsum(), time_s) % 2 == 0
        centre_hz = 100e3 + 25e3 * channel * (1 + channel % 2 * -3)
        voice = sum(np.sin(2 * np.pi * tone_hz * time_s) for tone_hz in rng.uniform(500, 2000, 3))
        samples += 0.01 * on * np.exp(2j * np.pi * centre_hz * time_s + 1j * voice)
        fractions[centre_hz] = on.mean()
    return samples, fractions
