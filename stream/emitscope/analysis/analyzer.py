"""One frame's analysis: preprocess, detect, zoom, classify, measure."""

import numpy as np
from scipy.special import softmax

from emitscope.analysis.boxes import decode
from emitscope.analysis.filling import filling_signal
from emitscope.analysis.line_groups import with_grouped_lines
from emitscope.analysis.measure import noise_density, own_powers
from emitscope.analysis.model import ModelChoice
from emitscope.analysis.networks import Networks
from emitscope.analysis.pieces import Piece, measure_piece
from emitscope.analysis.review import Sighting, sightings
from emitscope.analysis.rivals import Named, survivors
from emitscope.analysis.sweeps import with_fitted_sweeps
from emitscope.analysis.taught import claimed_by_taught_labels, with_claims_restored
from emitscope.analysis.trains import with_fitted_trains
from emitscope.dsp.arrays import Array, to_host
from emitscope.dsp.features import zoom_context
from emitscope.dsp.image import FrameImage, Grid, frame_image
from emitscope.dsp.zoom import strongest_windows
from emitscope_engines.device import Device

WINDOWS_PER_BOX = 4
DETECTOR_WEIGHT, CLASSIFIER_WEIGHT = 0.7, 0.7
"""The two see the same signal, so neither's log-probabilities count in full."""
BRIEF_COLUMNS, BRIEF_WEIGHT = (2, 8), 0.2
"""The detector sees little of what goes on within a burst this short."""
KEPT_BYTES = 2**23
LEAST_SHARE = 3e-3


class Analyzer:
    """Holds the networks. It keeps nothing between frames, and threads may share it."""

    def __init__(self, device: Device, model: ModelChoice = None) -> None:
        # Once a block this large has been freed, glibc keeps freed arrays, where it would fault them in every frame.
        np.empty(KEPT_BYTES, np.uint8)
        self.device = device
        self.networks = Networks(device, model)

    def analyze(self, samples: Array) -> list[Piece]:
        return self.infer(frame_image(self.device.place(samples)))

    def infer(self, image: FrameImage) -> list[Piece]:
        grid = image.means.grid
        cells = self.networks.detect(image)
        candidates = decode(cells, grid.samples / grid.samples_per_column)
        floor = to_host(image.floor)
        claimed = claimed_by_taught_labels(
            candidates,
            self.networks.labels,
            lambda some: self._name(sightings(some, image.means, floor, self.networks.labels)),
        )
        candidates = with_fitted_trains(candidates, image.means, self.networks.labels)
        candidates = with_fitted_sweeps(candidates, cells, image, self.networks.labels)
        candidates = with_grouped_lines(candidates, image.means, floor, self.networks.labels)
        candidates = with_claims_restored(candidates, claimed)
        candidates += filling_signal(candidates, image.means, floor, self.networks.labels)
        if not (seen := sightings(candidates, image.means, floor, self.networks.labels)):
            return []
        kept = survivors(self._name(seen), grid.samples / grid.samples_per_column)
        noises = [noise_density(floor, named.box, _steady_power(named.sighting, grid)) for named in kept]
        powers = own_powers([named.sighting.zoomed for named in kept], noises).tolist() if kept else []
        dc = float(abs(image.means.values[grid.dc_row * grid.columns])) * grid.columns / grid.filled_columns
        pieces = (
            measure_piece(named.shares, named.sighting, grid, noise, power, dc, named.is_crossed(kept))
            for named, noise, power in zip(kept, noises, powers, strict=True)
        )
        return [piece for piece in pieces if piece]

    def _name(self, seen: list[Sighting]) -> list[Named]:
        """Each label's chance. The detector sees what is slow and wide, the classifier what is fast and fine."""
        shares = np.reshape([sighting.candidate.shares for sighting in seen], (len(seen), len(self.networks.labels)))
        if unsettled := [index for index, sighting in enumerate(seen) if not sighting.candidate.settled]:
            zooms = [seen[index].zoomed for index in unsettled]
            windows = [strongest_windows(zoomed.sequence, WINDOWS_PER_BOX) for zoomed in zooms]
            by_classifier = self.networks.name(windows, [zoom_context(zoomed) for zoomed in zooms])
            by_detector = np.log(shares[unsettled] + LEAST_SHARE)
            durations = [[zoomed.box.stop - zoomed.box.start] for zoomed in zooms]
            weights = np.interp(durations, BRIEF_COLUMNS, [BRIEF_WEIGHT, DETECTOR_WEIGHT])
            shares[unsettled] = softmax(weights * by_detector + CLASSIFIER_WEIGHT * by_classifier, axis=1)
        labels = self.networks.labels
        return [
            Named(sighting, dict(zip(labels, row, strict=True)), labels[best], sighting.candidate.presence * row[best])
            for sighting, row, best in zip(seen, shares.tolist(), shares.argmax(axis=1), strict=True)
        ]


def _steady_power(sighting: Sighting, grid: Grid) -> float:
    """A burst leaves the floor alone, which is read from the quietest quarter of the time."""
    return sighting.zoomed.mean_power if sighting.box.stop - sighting.box.start > 0.7 * grid.filled_columns else 0.0
