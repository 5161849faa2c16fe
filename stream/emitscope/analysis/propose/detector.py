"""The detector's boxes on each tile, and the fits that replace those on what repeats."""

from dataclasses import replace

import numpy as np

from emitscope.analysis.networks import Networks
from emitscope.analysis.properties import crowd, is_steady
from emitscope.analysis.propose.boxes import Candidate, decode
from emitscope.analysis.propose.sweeps import with_fitted_sweeps
from emitscope.analysis.propose.trains import with_fitted_trains
from emitscope.analysis.records import DetectorView, Finder, Proposal, Tile, Transformed
from emitscope.dsp.image import ROWS
from emitscope.dsp.zoom import Box

_ROW_POWERS = {"period": 1, "pulse_width": 1, "sweep": -1, "symbol_rate": -1, "carrier": -1, "tones": -1, "depth": 0}
"""Whether each of a fit's parameters is in columns, in rows, or a ratio."""
TAUGHT_PROBABILITY = 0.01
"""With less from the detector, the classifier could not make a taught label win."""


def detected(
    frame: Transformed, tiles: list[Tile], cells: list[np.ndarray], channels: list[Proposal], networks: Networks
) -> list[Proposal]:
    """``cells`` are each tile's, and ``channels`` the survey's."""
    crowding = crowd(channels, frame)
    busy = [Box(0, np.inf, each.low * ROWS, each.high * ROWS) for each in crowding if is_steady(each, frame)]
    return [
        _proposal(candidate, tile, frame, networks.labels)
        for tile, own_cells in zip(tiles, cells, strict=True)
        for candidate in _candidates(tile, own_cells, bool(crowding), busy, networks)
    ]


def fitted_view(proposal: Proposal, label: str, tiles: list[Tile], labels: tuple[str, ...]) -> DetectorView:
    """For a fit that no box led to: it is shown in the tile where it starts."""
    tile = [each for each in tiles if each.start <= proposal.start][-1]
    grid, start = tile.image.means.grid, (proposal.start - tile.start) / ROWS
    stop = min((proposal.stop - tile.start) / ROWS, grid.samples / grid.samples_per_column)
    box = Box(start, stop, proposal.low * ROWS, proposal.high * ROWS)
    return DetectorView(tile.image.means, box, np.eye(len(labels))[labels.index(label)], label)


def _candidates(tile: Tile, cells: np.ndarray, crowded: bool, busy: list[Box], networks: Networks) -> list[Candidate]:
    image, labels = tile.image, networks.labels
    candidates = decode(cells, image.means.grid.samples / image.means.grid.samples_per_column)
    # The fits know only the built-in labels, so they must not take the place of a box that may have another.
    taught = [each for each in candidates if each.probabilities[networks.taught].sum() > TAUGHT_PROBABILITY]
    named = {each: int(networks.view_opinion([_view(each, tile, labels)])[0].argmax()) for each in taught}
    taught = [each for each in taught if networks.taught[named[each]]]
    candidates = with_fitted_trains([each for each in candidates if each not in taught], image.means, labels)
    candidates = with_fitted_sweeps(candidates, cells, image, labels, crowded, busy)
    return [each for each in candidates if not (each.fitted and any(each.box.is_inside(own.box) for own in taught))] + [
        _renamed(each, named[each]) for each in taught
    ]


def _renamed(candidate: Candidate, label: int) -> Candidate:
    """With that label first. The classifier learns a new one sooner than the detector, whose label resolving reads."""
    probabilities, likeliest = candidate.probabilities.copy(), int(candidate.probabilities.argmax())
    probabilities[[label, likeliest]] = probabilities[[likeliest, label]]
    return replace(candidate, probabilities=probabilities)


def _view(candidate: Candidate, tile: Tile, labels: tuple[str, ...]) -> DetectorView:
    return DetectorView(
        tile.image.means, candidate.box, candidate.probabilities, labels[candidate.probabilities.argmax()]
    )


def _proposal(candidate: Candidate, tile: Tile, frame: Transformed, labels: tuple[str, ...]) -> Proposal:
    start, stop, low, high = candidate.box
    low, high = low / ROWS, high / ROWS
    noise = frame.floor.beside(low, high)
    proposal = Proposal(
        Finder.FIT if candidate.fitted else Finder.DETECTOR,
        tile.start + start * ROWS,
        min(tile.start + stop * ROWS, frame.baseband.length),
        low,
        high,
        noise=noise,
        background=noise,
        objectness=candidate.objectness,
        view=_view(candidate, tile, labels),
    )
    if fitted := candidate.fitted:
        proposal.power = fitted.power * tile.power_scale / frame.power_scale
        proposal.parameters = {
            name: (np.array(value) * float(ROWS) ** _ROW_POWERS[name]).tolist()
            for name, value in fitted.parameters.items()
        }
    return proposal
