"""What passes from stage to stage."""

from dataclasses import dataclass
from typing import Any

from emitscope.analysis.framing import Span


@dataclass(frozen=True)
class Job:
    """A frame on its way. Each stage replaces ``content``: samples, then a `FrameImage`, then a list of `Piece`."""

    span: Span
    arrived_ns: int
    """When ingest received its last sample, by the wall clock, which other hosts share."""
    content: Any
    forwarded: int = 0
    """The stream's samples that left ingest before this. The last stage can tell from it what never arrived."""


@dataclass(frozen=True)
class Status:
    """A stream's sample counts at ingest. It follows the frames that it counts."""

    stream: str
    received: int = 0
    lost: int = 0
    shed: int = 0
    frames: int = 0
    """So that a frame flushed by a pause is a change too, and its analysis gets reported."""
    errors: int = 0
    error: str | None = None
    """The latest, if there was one since the last status."""
    ended: bool = False
    forwarded: int = 0


@dataclass(frozen=True)
class Failure:
    """A frame that a stage could not analyse."""

    span: Span
    error: str
    forwarded: int


@dataclass(frozen=True)
class End:
    """Ingest has stopped, and nothing follows."""


Item = Job | Status | Failure | End
