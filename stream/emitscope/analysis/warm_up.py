"""Reaches every compiled kernel and every network, so that a live stream never waits for one."""

from itertools import product

import numpy as np

from emitscope.analysis.analyzer import Analyzer
from emitscope.analysis.frame_analysis import Resolved
from emitscope.analysis.framing import UNSTATED_RATE_HZ, Frame
from emitscope.analysis.mask import Mask
from emitscope.analysis.measure.deinterleave import deinterleave
from emitscope.analysis.measure.envelope import Envelope
from emitscope.analysis.measure.envelope_peak import peak_power
from emitscope.analysis.measure.modulation import modulation_parameters
from emitscope.analysis.measure.rise_time import trapezoid
from emitscope.analysis.propose.bursts import batch_bursts
from emitscope.analysis.propose.channels import channels
from emitscope.analysis.records import Transformed
from emitscope.analysis.stream_analysis import StreamAnalysis
from emitscope.analysis.transform import transform_batch
from emitscope.dsp.baseband import WHOLE_BAND
from emitscope.dsp.image import ROWS, Grid, TileMeans
from emitscope.dsp.quiet_levels import wideband_levels
from emitscope.dsp.zoom import Box, zoom
from emitscope.records import Detection
from emitscope.waveforms import LABELS

LENGTH = 2**16


def warm_up_frames() -> list[Frame]:
    """A signal for each finder in noise, whole and as a short, real frame."""
    rng, time = np.random.default_rng(0), np.arange(LENGTH)
    noise = rng.standard_normal(2 * LENGTH, np.float32).view(np.complex64)
    carrier, sweep = np.exp(1j * time), np.exp(-1j * np.cumsum(1 + time % 9000 / 9000))
    train = 2 * np.exp(0.3j * time) * (time % 4000 < 1000)
    symbols = 2 * np.exp(-2.6j * time) * np.repeat(rng.choice([-1, 1], LENGTH // 128), 128)
    burst = 9 * np.exp(1j * np.cumsum(2.3 + np.repeat(rng.choice([-0.2, 0.2], LENGTH // 16), 16)))
    whole = (noise + carrier + sweep + train + symbols + burst * (abs(time - 12_000) < 300)).astype(np.complex64)
    return [Frame.alone(whole), Frame.alone(whole.real[:20_000].copy())]


def warm_up(analyzer: Analyzer) -> list[tuple[Resolved, list[Detection]]]:
    """Returns each frame's signals and detections, for whatever else needs warming."""
    results, frames = [], warm_up_frames()
    for frame in map(analyzer.begin, frames):
        results.append((frame.resolved(), StreamAnalysis(analyzer.namer).add(frame).detections))
    frame = analyzer.begin(frames[0])
    if mask := Mask.around(frame.traces(), frame.transformed(), []):
        mask.levels(frame.traces())
    if analyzer.device.has_arrays:
        results.append((Resolved(frames[0].span, _warm_up_gpu_survey(frames[0].samples), [], 0), []))
    # Which of these a frame reaches depends on the model's answers.
    excerpt = frames[0].samples[:4096]
    analyzer.networks.identifier.log_probabilities([excerpt], [0.5])
    for label in LABELS:
        modulation_parameters(label, excerpt, 0.5, 1.0)
        peak_power(Envelope(1.0, 1.5, 0.1, 100.0, 250.0, np.array([4.0, 3.0])), label, None)
    trapezoid(np.array([[start, 100, 1, 0.5] for start in (500, 1500, 2500)]), excerpt, 1.0)
    starts = np.sort(np.concatenate([np.arange(8) * 700.0, np.arange(8) * 1130.0 + 50]))
    deinterleave(np.column_stack([starts, np.ones((len(starts), 3))]))
    return results


def _warm_up_gpu_survey(samples: np.ndarray) -> Transformed:
    """CuPy compiles each operation at its first use, and a frame as short as this one would stay on the host."""
    import cupy

    for count, each in product((2, 1), (samples.real[: LENGTH // 4], samples + 1)):  # a batch has kernels of its own
        frames = transform_batch(cupy.asarray([each] * count, blocking=True))
        batch_bursts(frames, [channels(frame, UNSTATED_RATE_HZ) for frame in frames])
    baseband = frames[0].baseband
    for count, band in product((1, 3), ((0.1, 0.3), (0.2, 0.21))):
        baseband.subbands([band] * count, [WHOLE_BAND] * count, [[(0.204, 0.205)]] * count)
    wideband_levels(baseband.resident)
    for real in False, True:
        means = TileMeans(Grid(real, LENGTH * (1 + real)), baseband.means)
        zoom(means, Box(0, means.grid.columns, 0, ROWS / 2))
    means.power()
    return frames[0]
