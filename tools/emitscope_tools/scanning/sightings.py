"""The analysis, split for a cluster: workers do all that needs samples, and the client follows the emissions.

A single process names an emission only when it is new or has changed. A worker cannot know when that is, so it names
and measures every proposal, and the client's follower uses what it would have asked for.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from emitscope.analysis.analyzer import Analyzer
from emitscope.analysis.dropouts import Dropouts, is_flat, usable_frames
from emitscope.analysis.framing import Frame, Span
from emitscope.analysis.identify.naming import Look, Namer
from emitscope.analysis.measure.meter import Meter, MeterReading
from emitscope.analysis.offline import Faults
from emitscope.analysis.records import Proposal, Transformed
from emitscope.analysis.stream_analysis import Findings
from emitscope.dsp.noise_floor import Floor
from emitscope.monitor.spectrum.frame import FrameSpectrum, frame_spectrum
from emitscope.samples import PASSBAND_FRACTION
from emitscope.tracking import continuity
from emitscope.tracking.floor_rise import FloorMemory
from emitscope.tracking.follower import Follower
from emitscope_tools.scanning.local import Results


@dataclass(frozen=True)
class Sighting:
    """One frame's signals, named and without their samples."""

    span: Span
    flat: bool
    hidden_noise: bool
    overflow: int
    proposals: list[Proposal]
    looks: list[Look]
    measurements: list[list["Measurement"]]
    """For each proposal."""
    spectrum: FrameSpectrum | None = None
    """Only if a proposal is so wide that its part may prove to wrap around the band's edges."""


@dataclass(frozen=True)
class Measurement:
    """Of one run of a proposal's bursts, which the client may take for a part."""

    run: tuple[float, ...]
    readings: list[MeterReading]
    """As a modulated signal, and as an unmodulated one."""
    quantiles: np.ndarray | None


@dataclass(frozen=True)
class UsualFloor:
    """The noise floor from before a rise, in the input's units."""

    epoch: int
    density: tuple[float, ...]


@dataclass(frozen=True)
class Sightings:
    """A stretch's."""

    labels: tuple[str, ...] = ()
    frames: tuple[Sighting, ...] = ()
    usual_floor: UsualFloor | None = None
    """If the floor has risen at its end, which the next stretch could not tell by itself."""
    damaged: bool = False
    """Of the task that checks the recording's hash."""


def sight(
    analyzer: Analyzer, frames: Iterable[tuple[Frame, bool]], usual: UsualFloor | None, faults: Faults
) -> Sightings:
    """Each frame comes with whether it is the stretch's own. One that is not serves only to show the floor."""
    memory, sightings, primed, risen = FloorMemory(), [], False, False
    dropouts = Dropouts()
    for whole, own in frames:
        if own:
            faults.count_nans(whole)
        for part in usable_frames(whole):
            analysis = analyzer.begin(part)
            span, frame, flat = part.span, analysis.transformed(), is_flat(part)
            if (flat and not own) or not dropouts.keeps(span, flat):
                # Only the client knows whether it is a dropout's. It holds no signal, and says nothing of the floor.
                sightings += [Sighting(span, flat, frame.floor.hidden, 0, [], [], [])] * own
                continue
            if not primed and usual and usual.epoch == span.epoch:
                memory.with_rises(span, replace(frame, floor=Floor(np.array(usual.density) / frame.power_scale)), [])
            primed, resolved = True, analysis.resolved() if own else None
            found = resolved.proposals if resolved else []
            proposals = memory.with_rises(span, frame, found)
            if not (risen := proposals is not found):
                usual = _usual_floor(span, frame)
            if resolved:
                looks, bare = analyzer.namer.look(proposals), [_without_samples(each) for each in proposals]
                meter = Meter(span, frame, proposals)
                measured = [_measurements(meter, span, each) for each in proposals]
                wide = any(each.width > PASSBAND_FRACTION / 2 for each in proposals)
                seen = bare, looks, measured, frame_spectrum(span, frame) if wide else None
                sightings.append(Sighting(span, flat, frame.floor.hidden, resolved.overflow, *seen))
    return Sightings(analyzer.namer.labels, tuple(sightings), usual if risen or not primed else None)


def _measurements(meter: Meter, span: Span, proposal: Proposal) -> list[Measurement]:
    stride, runs = 2 if span.real else 1, dict[tuple[float, ...], np.ndarray | None]()
    if proposal.bursts is None:
        runs[()] = None
    else:
        for pause in 0, continuity.WORD_PAUSE_S * span.tuning.sample_rate / stride:
            placed = [span.first_sample / stride + run for run in continuity.split_at_silences(proposal.bursts, pause)]
            runs |= {_ends(run): run for run in placed}
    return [
        Measurement(
            ends,
            [meter.read(proposal, run, unmodulated) for unmodulated in (False, True)],
            meter.quantiles(proposal, run),
        )
        for ends, run in runs.items()
    ]


def _ends(bursts: np.ndarray | None) -> tuple[float, ...]:
    return () if bursts is None else (float(bursts[0, 0]), float(bursts[-1, 1]))


def _usual_floor(span: Span, frame: Transformed) -> UsualFloor:
    return UsualFloor(span.epoch, tuple((frame.floor.density.astype(float) * frame.power_scale).tolist()))


def _without_samples(proposal: Proposal) -> Proposal:
    view = proposal.view and replace(
        proposal.view, means=replace(proposal.view.means, values=np.empty(0, np.complex64))
    )
    return replace(proposal, subband=None, cut_out=None, view=view)


class _Recalling(Namer):
    """Gives the looks that a worker took."""

    def __init__(self) -> None:
        self.looks: dict[Proposal, Look] = {}

    def look(self, proposals: list[Proposal]) -> list[Look]:
        return [self.looks[each] for each in proposals]


class _RecallingMeter(Meter):
    """Gives the measurements that a worker made."""

    def __init__(self, seen: Sighting) -> None:
        self.hidden_noise = seen.hidden_noise
        self._measured = {
            (proposal, each.run): each
            for proposal, own in zip(seen.proposals, seen.measurements, strict=True)
            for each in own
        }

    def read(self, proposal: Proposal, bursts: np.ndarray | None, unmodulated: bool) -> MeterReading:
        return self._measured[proposal, _ends(bursts)].readings[unmodulated]

    def quantiles(self, proposal: Proposal, bursts: np.ndarray | None) -> np.ndarray | None:
        return self._measured[proposal, _ends(bursts)].quantiles


def followed(stretches: Iterable[Sightings], faults: Faults) -> Results:
    """One channel's, in order."""
    namer, dropouts = _Recalling(), Dropouts()
    follower = Follower(namer)
    for stretch in stretches:
        namer.labels = stretch.labels
        for seen in stretch.frames:
            if dropouts.keeps(seen.span, seen.flat):
                faults.overflow += seen.overflow
                namer.looks = dict(zip(seen.proposals, seen.looks, strict=True))
                parts, ended = follower.add(seen.span, seen.proposals, _RecallingMeter(seen))
                yield Findings(seen.span, parts, ended, follower.take_pulses()), seen.spectrum
    yield Findings(None, [], follower.finish(), follower.take_pulses()), None
