"""What the second paper's short sequence gains in SNR, for each number of cyclic frequencies and either choice."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from emitscope.dsp.arrays import power
from emitscope.dsp.cyclic import cyclic_mean
from emitscope_tools.evaluation import EVALUATION_STREAM
from emitscope_tools.evaluation.figures import mean, measured
from emitscope_tools.evaluation.generators.scenes import task_scene
from emitscope_tools.papers.rows import Row
from emitscope_tools.simulator.draws import Draw
from emitscope_tools.simulator.receiver import Receiver


def gains_db(samples: np.ndarray, resolution: int) -> dict[str, float]:
    """For noiseless real samples: the fraction of their power in that many means, over the fraction of white noise's.

    The adjacent means are those that hold most, as in the best of a bank's bands.
    """
    powers = power(cyclic_mean(samples, one_sided=True)).astype(float)
    sums = np.cumsum(np.append(0, powers))
    adjacent = (sums[resolution:] - sums[:-resolution]).max() / resolution
    spread = power(cyclic_mean(samples, one_sided=True, resolution=resolution)).mean()
    gains = 10 * np.log10(np.array([adjacent, spread]) / powers.mean())
    return dict(zip(("adjacent", "spread"), gains.tolist(), strict=True))


def rows(resolutions: Sequence[int], count: int) -> Iterator[Row]:
    """For single emitters of the `scenes` task."""
    gains = defaultdict(list)
    for index in range(count):
        scene = task_scene(Draw(EVALUATION_STREAM, 0, index), 0.0)
        samples = replace(scene, emitters=scene.emitters[:1], receiver=Receiver(noise_level=0.0)).render()
        for resolution in resolutions:
            for choice, gain_db in gains_db(samples, resolution).items():
                gains[choice, resolution].append(gain_db)
    for (choice, resolution), each in sorted(gains.items()):
        yield Row(f"{choice}-{resolution}", None, count, measured(gain_db=mean(each)))
