"""Emitters through the whole analysis, from samples."""

from collections import Counter

import numpy as np

from emitscope.analysis.framing import TILE_SAMPLES, Framer
from emitscope.analysis.stream_analysis import StreamAnalysis
from emitscope.monitor.config import Config
from emitscope.monitor.monitor import Monitor
from emitscope.samples import Chunk, Tuning
from emitscope_tools.simulator import waveforms
from emitscope_tools.simulator.emitter import Emitter, burst, train
from emitscope_tools.simulator.scene import Scene
from support import traffic
from support.signals import RATE
from support.watching import Watched


def ten_emitters(seed, length):
    """Three pairs overlap, and each falls silent again and again."""
    rng = np.random.default_rng(seed)

    def spells(period=None, width=None):
        start, found = rng.uniform(0, 6e5), []
        while start < length:
            stop = min(start + rng.uniform(3e5, 1.5e6), length)
            found.append(train(start, stop, period, width) if period else burst(start, stop))
            start = stop + rng.uniform(4e5, 2e6)
        return np.vstack(found)

    hops, tones = np.linspace(-0.06, 0.06, 7)[rng.permutation(7)], rng.choice([-0.006, 0.006], 512)
    symbols = waveforms.phasor(rng.integers(0, 4, 4096) / 4)
    emitters = [
        Emitter(waveforms.sweep("lfm", 0.1, 20_000), -0.36, -10, spells()),
        Emitter(waveforms.carrier(), -0.34, -10, spells(16_000, 6000)),
        Emitter(waveforms.sweep("fm_sin", 0.06, 26_000), -0.2, -10, spells()),
        Emitter(waveforms.sweep("fm_tri", 0.09, 14_000), -0.17, -10, spells()),
        Emitter(waveforms.frequency_keyed("hop", hops, 5000), 0.34, -10, spells()),
        Emitter(waveforms.carrier(), 0.35, -10, spells()),
        Emitter(waveforms.phase_keyed("bpsk", waveforms.BARKER[13], 400), -0.06, -10, spells(15_000, 5200), lead=None),
        Emitter(waveforms.frequency_keyed("fsk2", tones, 400), 0.06, -10, spells()),
        Emitter(waveforms.tone_am(0.6, 1500), 0.13, -10, spells()),
        Emitter(waveforms.phase_keyed("qpsk", symbols, 100, 0.35), 0.2, -10, spells()),
    ]
    return Scene(emitters, length, seed)


def tracked(scene):
    """Its detections as they would be published, and every event."""
    analyzer, framer, watcher = traffic.analyzer(), Framer(), Monitor(Config(), None)
    stream, detections = StreamAnalysis(analyzer.namer), []
    for first in range(0, scene.length, TILE_SAMPLES):
        for frame in framer.push(Chunk("s", scene.render(first, TILE_SAMPLES), Tuning(RATE, 0), first)):
            detections += watcher.add(frame.span, 0, stream.add(analyzer.begin(frame)).detections)
    watcher.close()
    return detections, [event for *_, body in watcher.messages() for event in body["events"]]


def sorting_score(scene):
    """The fraction of detections that carry their emitter's one id, and how many ids there are."""

    def likeness(emitter, found):
        truths = emitter.truths(found.start_sample, found.stop_sample)
        bands = [(truth.low * RATE, truth.high * RATE) for truth in truths[:1]]
        edges = np.array([*bands, (found.freq_low_hz, found.freq_high_hz)]) + np.array([-2e3, 2e3])
        return (edges[:, 1].min() - edges[:, 0].max()) / np.ptp(edges) if truths else 0

    detections, events = tracked(scene)
    pairs = Counter()
    for found in detections:
        scores = [likeness(emitter, found) for emitter in scene.emitters]
        if max(scores) > 0 and found.emitter_id:
            pairs[int(np.argmax(scores)), found.emitter_id] += 1
    right = {}
    for (source, emitter_id), number in pairs.most_common():
        if all(source != taken[0] and emitter_id != taken[1] for taken in right):
            right[source, emitter_id] = number
    return sum(right.values()) / len(detections), sum(event.get("new", False) for event in events)


def test_ten_weak_emitters_with_overlaps_and_silences():
    fraction, tracks = sorting_score(ten_emitters(0, 2**24))
    assert fraction >= 0.95
    assert 10 <= tracks <= 12


def test_hoppers_so_slow_that_each_dwell_is_detected_alone():
    order, length = np.random.default_rng(1).permutation, 2**23
    emitters = [
        Emitter(
            waveforms.frequency_keyed("hop", np.linspace(-0.1, 0.1, 9)[order(9)], 400_000), 0.3, -5, burst(0, length)
        ),
        Emitter(
            waveforms.frequency_keyed("hop", np.linspace(-0.08, 0.08, 12)[order(12)], 60_000),
            -0.3,
            -8,
            burst(0, length),
        ),
        Emitter(waveforms.sweep("lfm", 0.1, 1_500_000), 0.07, -8, burst(0, length)),
        Emitter(waveforms.carrier(), -0.1, -3, train(1e5, length, 300_000, 4000)),
    ]
    detections, events = tracked(Scene(emitters, length, 1))
    last = [event["emitter"] for event in events if event["event"] == "gone" and event["emitter"]["detections"] > 2]
    assert [emitter["label"] for emitter in sorted(last, key=lambda e: e["freq_low_hz"])] == [
        "hop",
        "pulse",
        "lfm",
        "hop",
    ]
    ids = [emitter["id"] for emitter in last]
    assert np.mean([found.emitter_id in ids for found in detections if found.start_sample > length / 2]) > 0.95


def test_a_bluetooth_hopper_is_one_emitter_and_one_alert():
    samples = traffic.hopper(20e6, 0.06, np.arange(1e-4, 1, 1250e-6), 366e-6, 1e6 * np.arange(-12, 13), 1e6)
    with Watched() as watched:
        watched.replay(traffic.analysed(samples, Tuning(20e6, 2441e6)))
    (hopper,) = watched.emitters().values()
    assert (hopper["label"], watched.alerts()) == ("hop", [("New emitter", hopper["id"])])
    assert hopper["detections"] > 15


if __name__ == "__main__":
    for seed in range(40, 46):
        print("{:.1%} of detections right, {} tracks".format(*sorting_score(ten_emitters(seed, 2**24))))
