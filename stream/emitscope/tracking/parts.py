"""A frame's proposals in the stream's own time.

Times count complex samples from the stream's first, and frequencies run from 0 to 1 across the sampled band.
"""

from dataclasses import dataclass, replace

import numpy as np

from emitscope.analysis.measure.meter import SMALLEST_SNR
from emitscope.analysis.properties import REPORTED_LINE_SNR, REPORTED_SNR, has_one_pri
from emitscope.analysis.reading import is_sparse
from emitscope.analysis.records import Extent, Finder, Proposal
from emitscope.dsp.arrays import quantile
from emitscope.dsp.image import ROWS
from emitscope.dsp.keying import time_on_within

GUESSED_END = 12 * ROWS
"""How far the detector's end may be out."""
UNREAD_GAP = 64 * ROWS
"""The longest gap that the detector bridges. It is assumed for a signal too faint for its gaps to be read."""
TILE_OVERLAP = 64 * ROWS
"""Tiles share half of this, and a box is read up to a quarter of it beyond each end."""
LINE_WIDTH = 2 / ROWS
CLICK_TIME_BANDWIDTH, LOUD_SNR = 4.0, 100.0
"""A burst with fewer independent samples may be an impulse of noise, unless it is this loud or one of a train."""
CRACKLE_BURSTS, CRACKLE_DUTY, CRACKLE_TIME_BANDWIDTH = 32, 0.05, 10.0
"""So may longer ones, where there are this many in a frame and they fill less than this fraction of it."""
FEWEST_REGULAR_PULSES, WIDEST_RADAR = 8, 0.1
"""Impulses do not come that often at one interval, in so little of the band."""
DETECTED_LINE_SNR = 0.5
"""In one row of the detector's image. The survey is the better judge of a fainter line."""
FAINT_SNR = 100.0
"""In band. A line under this is hidden at times by a stronger signal's splatter."""
LINE_DUTY = 0.7
"""A line that is on for more of its length is steady, and its gaps are fades."""
SHARED_BURST_FRACTION, SHARED_TIME_FRACTION = 0.3, 0.6
"""Of the shorter part: two that share more of their bursts, or of their time, are on at once."""


@dataclass(eq=False)
class Part(Extent):
    """A proposal, or a stretch of one that has no long silence in it."""

    start: float
    stop: float
    low: float
    high: float
    snr: float
    """Its power while on, over the noise in the whole sampled band."""
    objectness: float
    bursts: np.ndarray | None
    longest_gap: float
    slack: float
    """How far its ends may be out."""
    strong: bool
    """Strong enough to be reported whatever it is."""
    detected: bool
    """By the detector or a fit."""
    faint: bool
    """A lasting line so faint that a frame may miss it."""
    lower_bound: bool
    period: float | None
    """A fit's."""
    cut: bool
    """It reaches the end of its frame, so it may be longer than it looks."""
    steep_skirted: bool = False

    @classmethod
    def of(
        cls, proposal: Proposal, bursts: np.ndarray | None, frame: tuple[float, float], hidden_noise: bool
    ) -> "Part":
        """``bursts`` are some of the proposal's, and ``frame`` is when its frame starts and stops."""
        first, last = frame
        start, stop, gap = proposal.start, proposal.stop, 0.0
        if bursts is not None:
            start, stop = float(bursts[0, 0]), float(bursts[-1, 1])
            gap = float((bursts[1:, 0] - bursts[:-1, 1]).max(initial=0))
        if width := proposal.parameters.get("pulse_width"):
            gap = proposal.parameters["period"] - width
        narrow, snr = proposal.width < LINE_WIDTH, proposal.in_band_snr
        lengths = proposal.on_times[:, 1] - proposal.on_times[:, 0]
        crackles = len(lengths) >= CRACKLE_BURSTS and proposal.on_time < CRACKLE_DUTY * proposal.duration
        longest_click = CRACKLE_TIME_BANDWIDTH if crackles else CLICK_TIME_BANDWIDTH
        # The detector takes a few impulses for a radar's pulses, so its box about many proves nothing.
        boxed = proposal.finder is Finder.DETECTOR and not narrow and is_sparse(proposal)
        clicks = (boxed or proposal.finder is Finder.BURST) and proposal.width * quantile(lengths, 0.5) < longest_click
        clicks = clicks and (crackles or not narrow) and not _is_radar_like(proposal)  # an impulse is wide
        return cls(
            first + start,
            first + stop,
            proposal.low,
            proposal.high,
            max(proposal.power / proposal.noise, SMALLEST_SNR),
            proposal.objectness,
            None if bursts is None else first + bursts,
            gap,
            GUESSED_END if bursts is None else 2 / max(proposal.width, 1e-9),
            strong=max(snr, proposal.best_part_snr)
            > (LOUD_SNR if clicks else REPORTED_LINE_SNR if narrow else REPORTED_SNR),
            detected=proposal.view is not None and (snr > DETECTED_LINE_SNR if narrow else not (boxed and clicks)),
            faint=narrow and snr < FAINT_SNR and proposal.on_time > LINE_DUTY * proposal.duration > UNREAD_GAP,
            lower_bound=hidden_noise,
            period=proposal.parameters.get("period"),
            cut=first + stop > last - ROWS,
            steep_skirted=proposal.steep_skirted,
        )

    def carried_on(self, stop: float, level: float) -> "Part":
        """What follows a lasting part, up to ``stop``, at that multiple of its power."""
        bursts = None if self.bursts is None else np.array([[self.stop, stop]])
        return replace(self, start=self.stop, stop=stop, bursts=bursts, snr=self.snr * level)

    def is_concurrent(self, other: "Part") -> bool:
        """Two parts at once are two signals, but for the overlap of tiles and for a burst in a train's gap."""
        shared = min(self.stop, other.stop) - max(self.start, other.start)
        if self.bursts is not None and other.bursts is not None and max(len(self.bursts), len(other.bursts)) > 2:
            shared = float(time_on_within(self.bursts, other.bursts).sum())
            return shared > min(TILE_OVERLAP + self.slack, SHARED_BURST_FRACTION * min(self.on_time, other.on_time))
        return shared > min(TILE_OVERLAP + self.slack, SHARED_TIME_FRACTION * min(self.duration, other.duration))


def _is_radar_like(train: Proposal) -> bool:
    return len(train.on_times) >= FEWEST_REGULAR_PULSES and train.width <= WIDEST_RADAR and has_one_pri(train)
