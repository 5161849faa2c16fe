"""The UDP datagrams in a pcap or pcapng file."""

import struct
from collections import Counter
from collections.abc import Iterator
from typing import BinaryIO

from emitscope.samples import InputError

MAX_RECORD_BYTES = 2**24
MAX_INTERFACES = 4096
MAX_FRAGMENTS = 256
RECENT_DATAGRAMS = 64
"""An unfinished datagram is forgotten once this many others have begun: its number will be used again."""

_CLASSIC = {b"\xd4\xc3\xb2\xa1": "<", b"\x4d\x3c\xb2\xa1": "<", b"\xa1\xb2\xc3\xd4": ">", b"\xa1\xb2\x3c\x4d": ">"}
_SECTION, _BYTE_ORDERS = b"\x0a\x0d\x0d\x0a", {b"\x4d\x3c\x2b\x1a": "<", b"\x1a\x2b\x3c\x4d": ">"}
MAGICS = frozenset([*_CLASSIC, _SECTION])
_INTERFACE, _OLD_PACKET, _SIMPLE_PACKET, _ENHANCED_PACKET = 1, 2, 3, 6
_ETHERNET = 1
_LINK_HEADER_BYTES = {0: 4, _ETHERNET: 14, 12: 0, 101: 0, 108: 4, 113: 16, 228: 0, 229: 0, 276: 20}
"""By link type: loopback, Ethernet, bare IP, and Linux's "any" device."""
_ETHER_TYPE_AT = {_ETHERNET: 12, 113: 14, 276: 0}
_IP_TYPES, _VLAN_TYPES = (b"\x08\x00", b"\x86\xdd"), (b"\x81\x00", b"\x88\xa8", b"\x91\x00")
_UDP, _IPV6_FRAGMENT = 17, 44
_IPV4, _IPV6, _FRAGMENT = struct.Struct(">BxHHHxB2x8s"), struct.Struct(">4xHBx32s"), struct.Struct(">BxHI")

Flow = tuple[bytes, int]
"""The sender's and receiver's IP addresses, and the receiver's port."""


class CaptureReader:
    """Counts in ``troubles`` why packets were passed over."""

    def __init__(self, file: BinaryIO, troubles: Counter[str]) -> None:
        self._file, self._troubles = file, troubles
        self._recent: dict[tuple[bytes, int], dict[int, tuple[bytes, bool]]] = {}

    def datagrams(self) -> Iterator[tuple[Flow, memoryview]]:
        magic = self._file.read(4)
        if magic not in MAGICS:
            raise InputError("is not a pcap or pcapng file")
        try:
            for link, frame in self._blocks() if magic == _SECTION else self._records(_CLASSIC[magic]):
                if (packet := self._ip_packet(link, frame)) and (found := self._udp(packet)):
                    yield found
        except EOFError:
            self._troubles["the file ends in the middle of a packet"] += 1

    def _read(self, size: int) -> bytes:
        if not 0 <= size <= MAX_RECORD_BYTES:
            raise InputError(f"the capture is damaged near byte {self._file.tell()}: a record claims {size} bytes")
        if len(data := self._file.read(size)) < size:
            raise EOFError
        return data

    def _records(self, order: str) -> Iterator[tuple[int, memoryview]]:
        (link,), record = struct.unpack(f"{order}16xI", self._read(20)), struct.Struct(f"{order}7xI4x")
        while self._file.read(1):  # the first byte of a record's time, which is not used
            yield link & 0xFFFF, memoryview(self._read(*record.unpack(self._read(record.size))))

    def _blocks(self) -> Iterator[tuple[int, memoryview]]:
        order, links, start = "<", list[int](), _SECTION
        while start:
            start += self._read(12 - len(start))
            try:
                if start.startswith(_SECTION):
                    order, links = _BYTE_ORDERS[start[8:]], []
                kind, size = struct.unpack_from(f"{order}II", start)
                body = memoryview(start[8:] + self._read(size - 12))[:-4]
                if kind == _INTERFACE and len(links) < MAX_INTERFACES:
                    links += struct.unpack_from(f"{order}H", body)
                elif kind == _SIMPLE_PACKET:
                    yield links[0], body[4:]
                elif kind in (_OLD_PACKET, _ENHANCED_PACKET):
                    interface, length = struct.unpack_from(order + ("H10xI" if kind == _OLD_PACKET else "I8xI"), body)
                    yield links[interface], body[20 : 20 + length]
            except (struct.error, LookupError):
                raise InputError(f"the capture is damaged near byte {self._file.tell()}") from None
            start = self._file.read(4)

    def _ip_packet(self, link: int, frame: memoryview) -> memoryview | None:
        if link not in _LINK_HEADER_BYTES:
            self._troubles[f"link type {link} cannot be read"] += 1
            return None
        start = _LINK_HEADER_BYTES[link]
        if link in _ETHER_TYPE_AT:
            ether_type = frame[_ETHER_TYPE_AT[link] : _ETHER_TYPE_AT[link] + 2]
            while ether_type in _VLAN_TYPES:
                ether_type, start = frame[start + 2 : start + 4], start + 4
            if ether_type not in _IP_TYPES:
                return None
        return frame[start:]

    def _udp(self, packet: memoryview) -> tuple[Flow, memoryview] | None:
        if packet[0] >> 4 == 4 and len(packet) >= _IPV4.size:
            first, stop, number, fragment, protocol, hosts = _IPV4.unpack_from(packet)
            start, offset, more = (first & 15) * 4, (fragment & 0x1FFF) * 8, bool(fragment & 0x2000)
        elif packet[0] >> 4 == 6 and len(packet) >= _IPV6.size + _FRAGMENT.size:
            length, protocol, hosts = _IPV6.unpack_from(packet)
            start, stop, number, offset, more = _IPV6.size, _IPV6.size + length, 0, 0, False
            if protocol == _IPV6_FRAGMENT:
                protocol, fragment, number = _FRAGMENT.unpack_from(packet, start)
                start, offset, more = start + _FRAGMENT.size, fragment & ~7, bool(fragment & 1)
        else:
            return None
        if protocol != _UDP:
            return None
        if stop > len(packet):
            self._troubles["the capture kept only the start of a packet; capture with -s 0"] += 1
            return None
        udp = packet[start:stop]
        if offset or more:
            udp = memoryview(self._assemble((hosts, number), offset, bytes(udp[: 2**16 - offset]), more))
        return ((hosts, udp[2] << 8 | udp[3]), udp[8:]) if len(udp) > 8 else None

    def _assemble(self, key: tuple[bytes, int], offset: int, data: bytes, more: bool) -> bytes:
        """Empty until the datagram is whole."""
        fragments = self._recent.setdefault(key, {})
        if len(self._recent) > RECENT_DATAGRAMS:
            del self._recent[next(iter(self._recent))]
        if len(fragments) < MAX_FRAGMENTS:
            fragments[offset] = data, more
        parts, position = [], 0
        while position in fragments and fragments[position][0]:
            data, more = fragments[position]
            parts.append(data)
            position += len(data)
            if not more:
                fragments.clear()
                return b"".join(parts)
        return b""
