"""One frame's analysis: preprocess, detect, zoom, classify, measure."""

from pathlib import Path

import numpy as np
from scipy.special import softmax

from emitscope.analysis.boxes import Candidate, decode
from emitscope.analysis.measure import noise_density, own_powers, with_measured_ends
from emitscope.analysis.networks import Networks
from emitscope.analysis.pieces import Piece, measure_piece
from emitscope.dsp.arrays import Array, to_host
from emitscope.dsp.features import zoom_context
from emitscope.dsp.image import FrameImage, frame_image
from emitscope.dsp.zoom import Zoom, strongest_windows, zoom
from emitscope_engines.device import Device

WINDOWS_PER_BOX = 4
DETECTOR_WEIGHT, CLASSIFIER_WEIGHT = 0.7, 0.7
"""The two see the same signal, so neither's log-probabilities count in full."""
LEAST_SHARE = 1e-3


class Analyzer:
    """Holds the networks. It keeps nothing between frames, and threads may share it."""

    def __init__(self, device: Device, model: Path | None = None) -> None:
        self.device = device
        self.networks = Networks(device, model)

    def analyze(self, samples: Array) -> list[Piece]:
        return self.infer(frame_image(self.device.place(samples)))

    def infer(self, image: FrameImage) -> list[Piece]:
        grid = image.means.grid
        filled_columns = grid.samples / grid.samples_per_column
        candidates = decode(self.networks.detect(image.planes), filled_columns)
        if not candidates:
            return []
        floor = to_host(image.floor)
        noises = [noise_density(floor, candidate.box) for candidate in candidates]
        zooms = [
            with_measured_ends(zoom(image.means, candidate.box), noise, filled_columns)
            for candidate, noise in zip(candidates, noises, strict=True)
        ]
        shares = self._name(candidates, zooms)
        powers = own_powers(zooms, noises).tolist()
        dc = float(abs(image.means.values[grid.dc_row * grid.columns])) * grid.columns / grid.filled_columns
        pieces = (
            measure_piece(named, candidate.presence, zoomed, grid, noise, power, dc)
            for named, candidate, zoomed, noise, power in zip(shares, candidates, zooms, noises, powers, strict=True)
        )
        return [piece for piece in pieces if piece]

    def _name(self, candidates: list[Candidate], zooms: list[Zoom]) -> list[dict[str, float]]:
        """The detector sees what is slow and wide, the classifier what is fast and fine."""
        windows = [strongest_windows(zoomed.sequence, WINDOWS_PER_BOX) for zoomed in zooms]
        by_box = self.networks.name(windows, [zoom_context(zoomed) for zoomed in zooms])
        seen = np.log(np.stack([candidate.shares for candidate in candidates]) + LEAST_SHARE)
        shares = softmax(DETECTOR_WEIGHT * seen + CLASSIFIER_WEIGHT * by_box, axis=1)
        return [dict(zip(self.networks.labels, row, strict=True)) for row in shares.tolist()]
