"""The benchmark's input."""

from dataclasses import replace
from functools import cache

import numpy as np

from emitscope.analysis.framing import FRAME_SAMPLES, OVERLAP_SAMPLES
from emitscope.samples import Tuning
from emitscope_tools.playback.output import scene_chunks
from emitscope_tools.simulator.draws import Draw
from emitscope_tools.simulator.emitter import Emitter
from emitscope_tools.simulator.families import FAMILIES
from emitscope_tools.simulator.radar import RADAR_LABELS, periodic
from emitscope_tools.simulator.scene import Scene

MESSAGE_SAMPLES = FRAME_SAMPLES - OVERLAP_SAMPLES
"""Each message then completes one tile of a frame."""
MESSAGES_A_SCENE = 4
SNR_DB = -10.0
BENCHMARK_STREAM = 3


@cache
def messages(real: bool = False) -> list[np.ndarray]:
    """Scenes of one, two and three emitters, in turn."""
    found, length = [], MESSAGES_A_SCENE * MESSAGE_SAMPLES
    for index in range(6):
        draw = Draw(BENCHMARK_STREAM, index)
        emitters = [
            periodic(draw, str(label), length, draw.uniform(18_000, 22_000), draw.uniform(0.025, 0.2))
            for label in draw.rng.permutation(RADAR_LABELS)[: index % 3 + 1]
        ]
        emitters = [replace(emitter, carrier=draw.uniform(-0.35, 0.35), snr_db=SNR_DB) for emitter in emitters]
        scene = Scene([each.as_real_if() if real else each for each in emitters], length, draw.seed(), real)
        found += [chunk.samples for chunk in scene_chunks(scene, "", Tuning(1, 0), MESSAGE_SAMPLES, length)]
    return found


def stream(count: int, real: bool = False) -> np.ndarray:
    return np.resize(np.concatenate(messages(real)[: -(-count // MESSAGE_SAMPLES)]), count)


def crowded_frame(emitter_count: int) -> np.ndarray:
    """Narrow emitters of several kinds, side by side."""
    draw, emitters, share = Draw(BENCHMARK_STREAM, emitter_count), list[Emitter](), 0.9 / emitter_count
    while len(emitters) < emitter_count:
        start = draw.uniform(0, FRAME_SAMPLES / 2)
        emitter = FAMILIES[draw.pick(["cw", "pulse", "am", "bpsk", "fsk2"])](draw, start, start + FRAME_SAMPLES / 2)
        if np.ptp(emitter.band()) < share / 2:
            emitters.append(
                replace(emitter, carrier=(len(emitters) + draw.uniform(0.3, 0.7)) * share - 0.45, snr_db=-5)
            )
    return Scene(emitters, FRAME_SAMPLES, draw.seed()).render()
