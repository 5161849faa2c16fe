"""The first paper's measures of how little noise changes an image: restoration and stability, as PSNR."""

from collections.abc import Iterator

import numpy as np

from emitscope.dsp.acfict import pulse_images
from emitscope_tools.evaluation import EVALUATION_STREAM
from emitscope_tools.evaluation.figures import mean, measured
from emitscope_tools.evaluation.generators.pulses import PULSE_LABELS, task_pulse
from emitscope_tools.papers.rows import Row
from emitscope_tools.simulator.draws import Draw

METHODS = ("cwd", "acfict-1", "acfict-2", "acfict-3")
"""The plain image, then those of the first, second and third autocorrelation."""
NOISELESS_DB = 200.0


def psnr_db(images: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The peak signal-to-noise ratio between images that span 0 to 1, over the last two axes."""
    return -10 * np.log10(np.square(images - others).mean(axis=(-2, -1)) + np.finfo(np.float32).eps ** 2)


def rows(snr_db: float, count: int) -> Iterator[Row]:
    """Restoration compares a noisy pulse's image with the clean one's, and stability two noisy ones.

    ``blank_db`` is the restoration that a black image would score: PSNR rewards a method for dark images.
    """
    draw, scores = Draw(EVALUATION_STREAM, 0), []
    for index in range(count):
        pulse = task_pulse(draw, PULSE_LABELS[index % len(PULSE_LABELS)], NOISELESS_DB) / 10 ** (NOISELESS_DB / 20)
        noises = draw.rng.standard_normal((2, 2 * len(pulse))).view(complex) * (10 ** (-snr_db / 10) / 2) ** 0.5
        pulses = np.vstack([pulse, pulse + noises])
        clean, noisy, again = np.concatenate([pulse_images(pulses, 0), pulse_images(pulses, 3)], axis=1)
        scores.append([psnr_db(noisy, clean), psnr_db(noisy, again), psnr_db(np.zeros_like(clean), clean)])
    for method, (restoration, stability, blank) in zip(METHODS, np.transpose(scores), strict=True):
        figures = measured(restoration_db=mean(restoration), stability_db=mean(stability), blank_db=mean(blank))
        yield Row(method, snr_db, count, figures)
