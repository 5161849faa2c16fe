"""A scene as a live stream, or as a SigMF recording with its truth."""

import math
from collections.abc import Iterator
from itertools import count
from pathlib import Path

import numpy as np

from emitscope.samples import Chunk, SampleFormat, Tuning, sample_format
from emitscope.sigmf.writing import write_recording
from emitscope.sources.source import Overrides, Replay, replay_chunk_samples
from emitscope_tools.playback.catalogue import named_scene, usual_tuning
from emitscope_tools.simulator.scene import Scene

HEADROOM = 3.0
"""Over the sum of the emitters' amplitudes and the noise's, so that an integer format does not clip."""


def scene_tuning(name: str, real: bool, rate_hz: float | None, centre_hz: float | None) -> Tuning:
    """The scene's own, but for what is given. Another rate plays the same samples faster or slower."""
    usual_rate_hz, usual_centre_hz = usual_tuning(name, real)
    return Tuning.checked(
        usual_rate_hz if rate_hz is None else rate_hz, usual_centre_hz if centre_hz is None else centre_hz
    )


def scene_chunks(scene: Scene, stream: str, tuning: Tuning, size: int, total: int | None) -> Iterator[Chunk]:
    """``total`` samples, or without end, within ±1. Past its length the scene repeats with fresh noise."""
    amplitudes = {emitter.carrier: 10 ** (emitter.snr_db / 20) for emitter in scene.emitters}
    peak = HEADROOM * (sum(amplitudes.values()) + 2) + abs(scene.receiver.dc)
    if scene.backdrop:
        parts = scene.backdrop.samples.view(np.float32)
        peak += float(max(parts.max(), -parts.min()))
    gain = np.float32(1 / (scene.receiver.clip or peak))
    for lap in count():
        for first in range(0, scene.length, size):
            position = lap * scene.length + first
            length = min(size, scene.length - first, size if total is None else total - position)
            if length <= 0:
                return
            yield Chunk(stream, scene.render(first, length, lap=lap) * gain, tuning, position)


class _Endless(Replay):
    def skip(self) -> None:
        """After a restart it begins again, which is quicker than simulating all that went before."""


def replay_scene(name: str, overrides: Overrides) -> Replay:
    """The ``sim:`` source."""
    real = sample_format(overrides.format or "cf32_le").real
    tuning = scene_tuning(name, real, overrides.sample_rate, overrides.center_frequency)
    scene = named_scene(name, None, 0, real)
    return _Endless(scene_chunks(scene, name, tuning, replay_chunk_samples(tuning.sample_rate), None))


def write_sigmf(scene: Scene, path: Path, tuning: Tuning, kind: SampleFormat, total: int, description: str) -> Path:
    """Returns the metadata's path. ``path`` may have either of the pair's endings, or none."""
    annotations = [
        {
            "core:sample_start": first + math.ceil(truth.start),
            "core:sample_count": math.ceil(truth.stop) - math.ceil(truth.start),
            "core:label": truth.label,
            "core:freq_lower_edge": tuning.center_frequency + tuning.sample_rate * truth.low,
            "core:freq_upper_edge": tuning.center_frequency + tuning.sample_rate * truth.high,
            "emitscope:snr_db": truth.snr_db,
        }
        for first in range(0, total, scene.length)
        for truth in scene.truths(total - first)
    ]
    common = {"core:description": description, "core:recorder": "emitscope simulate"}
    return write_recording(path, scene_chunks(scene, "", tuning, 2**18, total), annotations, kind, common)
