"""Fills in `Detection.service` and `Detection.allocation`."""

from collections.abc import Iterable
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from emitscope.records import Detection
from emitscope.samples import Tuning
from emitscope.services.band_plans import BandPlan, read_band_plan
from emitscope.services.catalogue import clear_winner, likelihoods
from emitscope.services.service_files import read_services, shipped_services

REMEMBERED_EMISSIONS = 8192
LONGEST_PARTS = 256
"""Between two look-ups of one live emission."""
DRIFT = 1e-4
"""Of the sample rate: more than a carrier's measured band moves from frame to frame."""

Paths = str | PathLike[str] | Iterable[str | PathLike[str]]


class Lookup:
    """The user's own services outrank the shipped ones. Raises `InputError` or `OSError` for a bad file."""

    def __init__(self, service_files: Paths = (), band_plans: Paths = ()) -> None:
        self._own = [service for path in _paths(service_files) for service in read_services(path)]
        self._plan = BandPlan([entry for path in _paths(band_plans) for entry in read_band_plan(path)])

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(service.name for service in (*self._own, *shipped_services())))

    def described(self, detection: Detection, tuning: Tuning) -> Detection:
        """With a centre of zero, frequencies are only offsets, and lie in no band."""
        centre_known = tuning.center_frequency != 0
        found = likelihoods(self._own, detection, centre_known)
        if centre_known and not found:
            found = likelihoods(shipped_services(), detection, centre_known)
        allocation = self._plan.name_at(detection.freq_low_hz, detection.freq_high_hz) if centre_known else None
        return detection.changed(service=clear_winner(found) if found else None, allocation=allocation)


@dataclass(slots=True)
class _Known:
    first: Detection
    described: Detection
    parts: int = 1
    due_parts: int = 2


class LiveLookup:
    """For one stream's parts. An emission is looked up at its parts 1, 2, 4, 8 and so on, and if its label changes."""

    def __init__(self, lookup: Lookup) -> None:
        self._lookup = lookup
        self._known: dict[int, _Known] = {}

    def described(self, parts: list[Detection], tuning: Tuning) -> list[Detection]:
        return [self._described(part, tuning) for part in parts]

    def _described(self, part: Detection, tuning: Tuning) -> Detection:
        known = self._known.pop(part.emission_id, None)
        if not known or _has_moved(known.described, part, tuning):
            known = _Known(part, self._lookup.described(part, tuning))
        else:
            known.parts += 1
            if known.parts >= known.due_parts or part.label != known.described.label:
                so_far = part.placed(known.first.start_sample, part.stop_sample, tuning.sample_rate)
                known.described = self._lookup.described(so_far, tuning)
                known.due_parts = known.parts + min(known.parts, LONGEST_PARTS)
        self._known[part.emission_id] = known
        if len(self._known) > REMEMBERED_EMISSIONS:
            del self._known[next(iter(self._known))]
        service, allocation = known.described.service, known.described.allocation
        return part.changed(service=service, allocation=allocation) if service or allocation else part


def _has_moved(before: Detection, part: Detection, tuning: Tuning) -> bool:
    """As when a restarted worker numbers its emissions afresh."""
    gap_hz = max(part.freq_low_hz - before.freq_high_hz, before.freq_low_hz - part.freq_high_hz)
    return gap_hz > DRIFT * tuning.sample_rate


def _paths(given: Paths) -> list[Path]:
    return [Path(path).expanduser() for path in ([given] if isinstance(given, str | PathLike) else given)]
