"""What passes from stage to stage."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from emitscope.analysis.framing import Span
from emitscope.monitor.spectrum.frame import FrameSpectrum
from emitscope.records import Changeable, Detection

if TYPE_CHECKING:  # the supervisor, which has no need of the analysis, imports this too
    from emitscope.analysis.frame_analysis import FrameAnalysis
    from emitscope.analysis.records import Tile
    from emitscope.monitor.pictures import Pictures


@dataclass(frozen=True)
class AccountKey:
    """Names a stream's account in the ledger. A later stream of the same name has another."""

    row: int
    opened_ns: int
    forwarded_before: int
    """By the streams that had the row earlier."""


@dataclass(frozen=True)
class Job(Changeable):
    """A frame on its way. Ingest gives it samples, preprocess a frame or tiles, and infer its results."""

    key: AccountKey
    span: Span
    arrived_ns: int
    """When ingest received its last sample, by the wall clock, which other hosts share."""
    samples: np.ndarray | None = None
    """After infer only the new ones, and only if a rule may capture them."""
    forwarded: int = 0
    """The stream's samples that left ingest before this. The last stage can tell from it what never arrived."""
    ingest_s: float = 0.0
    preprocess_s: float = 0.0
    infer_s: float = 0.0
    publish_s: float = 0.0
    """Each stage's work on it."""
    taken_ns: int | None = None
    """When it would have arrived by itself: `arrived_ns`, less the signal that follows it in its message."""
    numbering: int = 0
    """Changes whenever infer begins to number the stream's emissions from 1 again."""
    overflow: int = 0
    """Signals that the analysis had no room for."""
    frame: "FrameAnalysis | None" = None
    tiles: "list[Tile]" = field(default_factory=list)
    """What goes to another process in place of `frame`."""
    detections: list[Detection] = field(default_factory=list)
    pictures: "Pictures | None" = None
    spectrum: FrameSpectrum | None = None
    """None if it is as the last frame's."""
    pulses: np.ndarray | None = None
    """Those of its detections: a row of `PULSE_COLUMNS` for each."""


@dataclass(frozen=True)
class Status(Changeable):
    """A stream's counts at ingest, sent every second. It follows the frames that it counts."""

    key: AccountKey
    stream: str
    received: int = 0
    lost: int = 0
    shed: int = 0
    errors: int = 0
    error: str | None = None
    """The latest, however old, since a status may be dropped for a newer one."""
    ended: bool = False
    forwarded: int = 0


@dataclass(frozen=True)
class Failure:
    """A frame that a stage could not analyse."""

    key: AccountKey
    span: Span
    error: str
    forwarded: int


@dataclass(frozen=True)
class End:
    """Ingest has stopped, and nothing follows."""


Item = Job | Status | Failure | End
