"""The classifier's training examples and loss."""

import numpy as np
import torch
from torch.nn import functional

from emitscope.dsp.features import CUT_OUT_CONTEXT, cut_out_windows, window_features, zoom_context
from emitscope.dsp.image import TileMeans, tile_means
from emitscope.dsp.zoom import Box, strongest_windows, zoom
from emitscope_tools.simulator.draws import Draw
from emitscope_tools.simulator.families import DETECTOR_LABELS
from emitscope_tools.simulator.pulses import training_pulse
from emitscope_tools.training.detector_task import draw_scene, labelled_boxes

CUT_OUTS, ZOOMS = 96, 96
TRAINED_WINDOWS = 2
SPUR_PROBABILITY = 0.3
"""Weak, steady carriers outnumber everything else, and teach little."""


def batch(draw: Draw, cut_outs: int = CUT_OUTS, zooms: int = ZOOMS) -> tuple[dict[str, np.ndarray], np.ndarray]:
    pulses, labels = map(list, zip(*(training_pulse(draw) for _ in range(cut_outs)), strict=True))
    windows = [cut_out_windows(pulse, 1)[0] for pulse in pulses]
    contexts = [CUT_OUT_CONTEXT] * cut_outs
    while len(windows) < cut_outs + zooms:
        scene = draw_scene(draw, draw.weighted({32: 4, 64: 3, 128: 2, 256: 0.7}))
        boxes = [
            (label, box)
            for label, box, emitter in labelled_boxes(scene)
            if label != "cw" or emitter.bursts[0, 0] > 0 or emitter.snr_db > 0 or draw.chance(SPUR_PROBABILITY)
        ]
        if not boxes:
            continue
        spectrum = tile_means(scene.render())
        for label, box in boxes:
            for window, context in box_windows(draw, spectrum, box):
                windows.append(window)
                contexts.append(context)
                labels.append(label)
    count = cut_outs + zooms
    features = window_features(np.stack(windows[:count]), np.array(contexts[:count]))
    return features, np.array([DETECTOR_LABELS.index(label) for label in labels[:count]])


def box_windows(draw: Draw, means: TileMeans, box: Box) -> list[tuple[np.ndarray, tuple[float, float, float, float]]]:
    """A few of a true box's windows, each with its context."""
    zoomed = zoom(means, _as_detected(draw, box))
    windows = draw.rng.permutation(strongest_windows(zoomed.sequence, 4))[:TRAINED_WINDOWS]
    return [(window, zoom_context(zoomed)) for window in windows]


def loss(logits: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    return functional.cross_entropy(logits, targets, label_smoothing=0.005)


def _as_detected(draw: Draw, box: Box) -> Box:
    """With errors like the detector's."""
    width = max(box.high - box.low, 1.0) * float(np.exp(draw.rng.normal(0, draw.pick([0.1, 0.35]))))
    if width < 3 and draw.chance(0.25):  # the finest bands are the hardest for it to judge
        width = draw.uniform(width, 5)
    centre = (box.low + box.high) / 2 + draw.rng.normal(0, 0.12 + 0.05 * width)
    start = max(box.start + draw.rng.normal(-0.1, 0.2), 0)
    stop = max(box.stop + draw.rng.normal(0.1, 0.2), start + 0.25)
    return Box(start, stop, centre - width / 2, centre + width / 2)
