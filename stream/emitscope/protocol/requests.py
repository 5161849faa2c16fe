"""What a dashboard may ask of a pipeline. It sends these up the socket that it subscribes with."""

import reprlib
from typing import Any

import msgpack

from emitscope.samples import InputError
from emitscope.text import is_printable

MAX_NAME = 80
KINDS = ("roll_call", "details", "edit")


def pack_request(kind: str, **fields: Any) -> bytes:
    return msgpack.packb({"request": kind} | fields)


def unpack_request(message: bytes) -> dict[str, Any] | None:
    """None for a subscription, which arrives in the same way."""
    if message[:1] in (b"\0", b"\1", b""):
        return None
    try:
        request = msgpack.unpackb(message)
    except (ValueError, TypeError, msgpack.UnpackException):
        request = None
    if not (isinstance(request, dict) and request.get("request") in KINDS):
        raise InputError(f"a subscriber's request must be a msgpack map whose request is one of {', '.join(KINDS)}")
    if request["request"] != "roll_call" and not isinstance(request.get("emitter_id"), int):
        raise InputError("a subscriber's request needs an emitter_id")
    return request | ({"changes": checked_edit(request.get("changes"))} if request["request"] == "edit" else {})


def checked_edit(changes: object) -> dict[str, Any]:
    if not (isinstance(changes, dict) and changes and changes.keys() <= {"name", "ignored"}):
        raise InputError("give an object with name, ignored or both")
    name = changes.get("name", "")
    if not (isinstance(name, str) and len(name) <= MAX_NAME and is_printable(name := " ".join(name.split()))):
        raise InputError(f"name must be text of up to {MAX_NAME} printable characters, not {reprlib.repr(name)}")
    if not isinstance(changes.get("ignored", False), bool):
        raise InputError("ignored must be true or false")
    return changes | ({"name": name} if "name" in changes else {})
