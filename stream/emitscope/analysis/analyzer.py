"""One frame's analysis: preprocess, detect, zoom, classify, measure."""

import numpy as np
from scipy.special import softmax

from emitscope.analysis.boxes import decode
from emitscope.analysis.measure import noise_density, own_powers
from emitscope.analysis.model import ModelChoice
from emitscope.analysis.networks import Networks
from emitscope.analysis.pieces import Piece, measure_piece
from emitscope.analysis.review import Sighting, repeats_another, sightings
from emitscope.dsp.arrays import Array, to_host
from emitscope.dsp.features import zoom_context
from emitscope.dsp.image import FrameImage, frame_image
from emitscope.dsp.zoom import strongest_windows
from emitscope_engines.device import Device

WINDOWS_PER_BOX = 4
DETECTOR_WEIGHT, CLASSIFIER_WEIGHT = 0.7, 0.7
"""The two see the same signal, so neither's log-probabilities count in full."""
LEAST_SHARE = 3e-3


class Analyzer:
    """Holds the networks. It keeps nothing between frames, and threads may share it."""

    def __init__(self, device: Device, model: ModelChoice = None) -> None:
        self.device = device
        self.networks = Networks(device, model)

    def analyze(self, samples: Array) -> list[Piece]:
        return self.infer(frame_image(self.device.place(samples)))

    def infer(self, image: FrameImage) -> list[Piece]:
        grid = image.means.grid
        candidates = decode(self.networks.detect(image), grid.samples / grid.samples_per_column)
        floor = to_host(image.floor)
        if not (seen := sightings(candidates, image.means, floor, self.networks.labels)):
            return []
        shares = self._name(seen)
        labels = [self.networks.labels[index] for index in shares.argmax(axis=1)]
        confidences = [
            sighting.candidate.presence * best for sighting, best in zip(seen, shares.max(axis=1).tolist(), strict=True)
        ]
        boxes = [sighting.box for sighting in seen]
        kept = [index for index in range(len(seen)) if not repeats_another(index, boxes, labels, confidences)]
        noises = [noise_density(floor, boxes[index]) for index in kept]
        powers = own_powers([seen[index].zoomed for index in kept], noises).tolist()
        dc = float(abs(image.means.values[grid.dc_row * grid.columns])) * grid.columns / grid.filled_columns
        pieces = []
        for index, noise, power in zip(kept, noises, powers, strict=True):
            named = dict(zip(self.networks.labels, shares[index].tolist(), strict=True))
            pieces.append(
                measure_piece(named, seen[index].candidate.presence, seen[index].zoomed, grid, noise, power, dc)
            )
        return [piece for piece in pieces if piece]

    def _name(self, seen: list[Sighting]) -> np.ndarray:
        """Each label's chance. The detector sees what is slow and wide, the classifier what is fast and fine."""
        windows = [strongest_windows(sighting.zoomed.sequence, WINDOWS_PER_BOX) for sighting in seen]
        by_classifier = self.networks.name(windows, [zoom_context(sighting.zoomed) for sighting in seen])
        by_detector = np.log(np.stack([sighting.candidate.shares for sighting in seen]) + LEAST_SHARE)
        return softmax(DETECTOR_WEIGHT * by_detector + CLASSIFIER_WEIGHT * by_classifier, axis=1)
