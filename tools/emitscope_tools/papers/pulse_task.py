"""How the first paper's classifiers are trained: on the `pulses` task alone."""

from functools import partial

import numpy as np
from torch.nn import functional

from emitscope.analysis.identify import paper_classifier
from emitscope.analysis.networks import MAX_WINDOWS
from emitscope.dsp.zoom import strongest_windows
from emitscope_engines.engine import Card
from emitscope_engines.networks.acfict import CNN1, CNN2, CNN3, IMAGE_SIZE, PulseNetwork
from emitscope_tools.evaluation.generators.pulses import PULSE_LABELS, task_pulse
from emitscope_tools.papers.classifiers import REPEATS
from emitscope_tools.simulator.draws import Draw
from emitscope_tools.training.trainer import Batch, Recipe

PULSES_PER_LABEL = 8
PULSE_SNR_RANGES_DB = {(-13.0, -3.0): 0.6, (-3.0, 10.0): 0.3, (10.0, 50.0): 0.1}
"""Each range's fraction of the pulses."""
LAYERS = {"acfict": CNN3, "hybrid1": CNN1, "hybrid2": CNN2, "cnn1": CNN1, "cnn2": CNN2, "cnn3": CNN3, "cwd-cnn3": CNN3}


def recipe(name: str) -> Recipe:
    images = max(REPEATS[name], 1)
    network = partial(PulseNetwork, layers=LAYERS[name], hybrid=images > 1)
    shapes = [[count, images, IMAGE_SIZE, IMAGE_SIZE] for count in (1, 8, MAX_WINDOWS)]
    card = Card(list(PULSE_LABELS), paper_classifier.settings(REPEATS[name]), {"images": shapes})
    return Recipe(network, partial(_batch, name), functional.cross_entropy, card)


def _batch(name: str, draw: Draw) -> Batch:
    pulses = (
        task_pulse(draw, label, draw.uniform(*draw.weighted(PULSE_SNR_RANGES_DB)))
        for label in PULSE_LABELS * PULSES_PER_LABEL
    )
    windows = np.concatenate([strongest_windows(pulse, 1) for pulse in pulses])
    return paper_classifier.inputs(REPEATS[name], windows), np.tile(np.arange(len(PULSE_LABELS)), PULSES_PER_LABEL)
