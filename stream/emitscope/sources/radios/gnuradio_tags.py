"""The header that a GNU Radio ZeroMQ sink puts before its samples when it passes tags."""

import struct
from typing import Any, NamedTuple

from emitscope.samples import InputError

MAGIC = b"\xf0\x5f\x01"
MAX_TAGS = 8192
MAX_VALUES = 2**16
"""In all of a message's tags together. The elements of a uniform vector are not counted."""
MAX_NESTING = 32

_HEADER, _INDEX = struct.Struct("<3xQQ"), struct.Struct("<Q")
_U8, _U16, _U32, _UNIFORM = map(struct.Struct, [">B", ">H", ">I", ">BIB"])
_SYMBOL, _PAIR, _VECTOR, _DICT, _UNIFORM_VECTOR, _TUPLE = 0x02, 0x07, 0x08, 0x09, 0x0A, 0x0C
_CONSTANTS = {0x00: True, 0x01: False, 0x06: None}
_NUMBERS = {kind: struct.Struct(form) for kind, form in {3: ">i", 4: ">d", 5: ">dd", 11: ">Q", 13: ">q"}.items()}
_ELEMENT_BYTES = (1, 1, 2, 2, 4, 4, 8, 8, 4, 8, 8, 16)


class Tag(NamedTuple):
    item: int
    key: Any
    value: Any


class Header(NamedTuple):
    first_item: int
    tags: list[Tag]
    size_bytes: int


def surely_tagged(message: memoryview) -> bool:
    """Bare samples begin with the magic once in 2^24 messages, but go on with a small tag count almost never."""
    return len(message) >= _HEADER.size and message[:3] == MAGIC and _HEADER.unpack_from(message)[1] < 2**32


def read_header(message: memoryview) -> Header:
    if message[:3] != MAGIC:
        raise InputError("a message lacks the tag header that earlier ones had")
    reader = _Reader(message)
    first_item, count = reader.unpack(_HEADER)
    if count > MAX_TAGS:
        raise InputError(f"a message has {count} tags, over the limit of {MAX_TAGS}")
    tags = []
    for _ in range(count):
        tags.append(Tag(reader.unpack(_INDEX)[0], reader.value(), reader.value()))
        reader.value()  # the block that made it
    return Header(first_item, tags, reader.position)


def read_dict(data: bytes) -> dict[str, Any]:
    """A serialised dictionary, less any entries that are not a name and one value."""
    entries = _Reader(memoryview(data)).value()
    pairs = (entry for entry in entries if isinstance(entry, list)) if isinstance(entries, list) else ()
    return {pair[0]: pair[1] for pair in pairs if len(pair) == 2 and isinstance(pair[0], str)}


def time_ns(value: Any) -> int | None:
    """Of an ``rx_time`` tag."""
    match value:
        case (int(seconds), float(fraction)) if abs(fraction) < 2**32:
            return seconds * 10**9 + round(fraction * 1e9)
    return None


class _Reader:
    """Of serialised PMTs. They have no length field, so even those of no use must be walked."""

    def __init__(self, message: memoryview) -> None:
        self._message, self._values, self.position = message, 0, 0

    def unpack(self, form: struct.Struct) -> tuple[Any, ...]:
        return form.unpack(self._take(form.size))

    def value(self, depth: int = 0) -> Any:
        """A chain of pairs, which is how lists and dicts travel, comes as one flat list. Uniform vectors are None."""
        if depth > MAX_NESTING:
            raise InputError(f"a tag is nested more deeply than the limit of {MAX_NESTING}")
        chain = []
        while (kind := self._kind()) in (_PAIR, _DICT):
            chain.append(self.value(depth + 1))
        last = self._body(kind, depth)
        return [*chain, last] if chain else last

    def _kind(self) -> int:
        self._values += 1
        if self._values > MAX_VALUES:
            raise InputError(f"a message's tags hold more than the limit of {MAX_VALUES} values")
        return self.unpack(_U8)[0]

    def _body(self, kind: int, depth: int) -> Any:
        if kind in _CONSTANTS:
            return _CONSTANTS[kind]
        if kind in _NUMBERS:
            parts = self.unpack(_NUMBERS[kind])
            return complex(*parts) if len(parts) == 2 else parts[0]
        if kind == _SYMBOL:
            return str(self._take(*self.unpack(_U16)), errors="replace")
        if kind in (_VECTOR, _TUPLE):
            return tuple(self.value(depth + 1) for _ in range(*self.unpack(_U32)))
        if kind == _UNIFORM_VECTOR:
            element, count, padding = self.unpack(_UNIFORM)
            if element < len(_ELEMENT_BYTES):
                self._take(padding + count * _ELEMENT_BYTES[element])
                return None
        raise InputError(f"a tag holds a value of unknown type, {kind:#04x}")

    def _take(self, size: int) -> memoryview:
        self.position += size
        if self.position > len(self._message):
            raise InputError("a message ends in the middle of its tags")
        return self._message[self.position - size : self.position]
