"""What a dashboard may ask of a pipeline. It sends these up the socket that it subscribes with."""

import unicodedata
from typing import Annotated, Any

import msgspec
from msgspec import UNSET, Meta, Struct, UnsetType

from emitscope.samples import MAX_HZ, InputError
from emitscope.text import is_printable
from emitscope.waveforms import MAX_LABEL_CHARACTERS

MAX_NAME_CHARACTERS = 80
MOST_PIXELS = 2048
"""Of a picture's rows, and of its bins."""

Seconds = Annotated[float, Meta(ge=-(2.0**34), le=2.0**34)]
Hertz = Annotated[float, Meta(ge=-2 * MAX_HZ, le=2 * MAX_HZ)]
Pixels = Annotated[int, Meta(ge=1, le=MOST_PIXELS)]
Count = Annotated[int, Meta(ge=0, le=2**62)]
CaptureName = Annotated[str, Meta(pattern=r"\Aalert-[A-Za-z0-9_-]+\.sigmf-meta\Z")]


class EmitterEdit(Struct, forbid_unknown_fields=True):
    """To one emitter. An empty ``label`` undoes a correction."""

    name: str | UnsetType = UNSET
    label: str | UnsetType = UNSET
    ignored: bool | UnsetType = UNSET

    def __post_init__(self) -> None:
        if self.name is self.label is self.ignored is UNSET:
            raise ValueError("give a name, a label or ignored")
        if self.name is not UNSET:
            self.name = _typed_text("name", self.name, MAX_NAME_CHARACTERS)
        if self.label is not UNSET:
            self.label = _typed_text("label", self.label, MAX_LABEL_CHARACTERS)


class _Question(Struct, tag_field="about"):
    pass


class AboutPeriod(_Question, tag="period"):
    """Its spectrum, emissions, alerts and gaps. Without a band, it is of the last band that the stream was tuned to."""

    stream: str
    start_s: Seconds
    stop_s: Seconds
    band_hz: tuple[Hertz, Hertz] | None
    rows: Pixels
    bins: Pixels
    marks: bool = True
    """False for the spectrum alone."""


class AboutEmitter(_Question, tag="emitter"):
    """Its emissions, its level over time, its CWD, and how it is stored."""

    emitter_id: Count


class AboutCapture(_Question, tag="capture"):
    """A piece of its metadata, or of its samples."""

    name: CaptureName
    samples: bool
    first_byte: Count


Question = AboutPeriod | AboutEmitter | AboutCapture


class _Request(Struct, tag_field="request"):
    pass


class RollCall(_Request, tag="roll_call"):
    pass


class Details(_Request, tag="details"):
    emitter_id: int


class Edit(_Request, tag="edit"):
    emitter_id: int
    changes: EmitterEdit


class Ask(_Request, tag="ask"):
    """The answer's topic is ``answer.REPLY_TO``, and its ``seq`` is this one."""

    reply_to: Annotated[str, Meta(pattern=r"\A[0-9a-f]{16}\Z")]
    seq: Count
    question: Question


Request = RollCall | Details | Edit | Ask


def pack_request(kind: str, **fields: Any) -> bytes:
    return msgspec.msgpack.encode({"request": kind} | fields)


def unpack_request(message: bytes) -> dict[str, Any] | None:
    """None for a subscription, which arrives in the same way."""
    if message[:1] in (b"\0", b"\1", b""):
        return None
    try:
        return msgspec.to_builtins(msgspec.msgpack.decode(message, type=Request))
    except (ValueError, RecursionError) as error:
        raise InputError(f"a subscriber's request must be a msgpack map of a known kind: {error}") from None


def _typed_text(what: str, text: str, longest: int) -> str:
    """Without the invisible characters that come with pasted text, and with single spaces."""
    visible = "".join(each for each in text if is_printable(each) or unicodedata.category(each) != "Cf")
    words = " ".join(visible.split())
    if control := next((each for each in words if unicodedata.category(each) in ("Cc", "Cs")), None):
        raise ValueError(f"a {what} cannot hold the control character U+{ord(control):04X}")
    if len(words) > longest:
        raise ValueError(f"a {what} can have {longest} characters, and this has {len(words)}")
    return words
