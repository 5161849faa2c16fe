"""Keeps a user's own labels from being overruled by measurements, which know only the built-in ones."""

from collections.abc import Callable

from emitscope.analysis.boxes import SAME_BAND, Candidate, band_overlap
from emitscope.analysis.rivals import Named

LEAST_SHARE = 0.01
"""With less from the detector, the classifier could not make a taught label win."""


def claimed_by_taught_labels(
    candidates: list[Candidate], labels: tuple[str, ...], name: Callable[[list[Candidate]], list[Named]]
) -> list[Candidate]:
    """The detector's boxes that the networks, left to themselves, give such a label. These come after ``unknown``."""
    first = labels.index("unknown") + 1
    if first == len(labels):
        return []
    possible = [each for each in candidates if each.shares[first:].sum() > LEAST_SHARE]
    return [each.sighting.candidate for each in name(possible) if each.label in labels[first:]]


def with_claims_restored(candidates: list[Candidate], claimed: list[Candidate]) -> list[Candidate]:
    """Undo the measurements that took a claimed box's place, or that repeat it."""
    removed = [claim for claim in claimed if claim not in candidates]

    def overrules(each: Candidate) -> bool:
        within = (claim for claim in claimed if each.box.is_inside(claim.box))
        return each.settled and any(
            claim in removed or band_overlap(*claim.box[2:], *each.box[2:]) > SAME_BAND for claim in within
        )

    return [each for each in candidates if not overrules(each)] + removed
