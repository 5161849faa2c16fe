"""SigMF archives and iq-tar files: a tar file, perhaps compressed, or a zip file. Nothing is unpacked to disk."""

import tarfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from io import BufferedIOBase
from pathlib import Path, PurePosixPath
from typing import IO, Any

from emitscope.samples import InputError
from emitscope.sigmf.metadata import META, check_metadata_size, dataset_name, parse_metadata
from emitscope.sources.formats import iq_tar, sigmf
from emitscope.sources.formats.compressed import Unpacker, check_expansion, damage_reported, unpacker_of
from emitscope.sources.recording import Dataset, Opener, Recording, open_parts
from emitscope.sources.source import Overrides

MAX_MEMBERS = 30_000
MAX_TAR_HEADER_BYTES = 2**14
"""Of the long name and the attributes that a tar file may put before a member."""
MAX_INDEX_BYTES = 2**26
_unpacking = partial(
    damage_reported, tarfile.TarError, zipfile.BadZipFile, ValueError, OverflowError, RuntimeError, IndexError
)
"""The last four are what the two modules raise for headers that are encrypted, nested too deep or nonsense."""

Datasets = dict[PurePosixPath, Dataset]
Members = tuple[Datasets, dict[PurePosixPath, bytes]]


def open_archive(path: Path, overrides: Overrides) -> Iterator[Recording]:
    with path.open("rb") as file:
        zipped = file.read(4) == b"PK\x03\x04"
    with _unpacking():
        members, documents = _zip_members(path) if zipped else _tar_members(path, unpacker_of(path))
    openers = {
        str(name.with_suffix("")): partial(_open_member, path, name, text, members, overrides)
        for name, text in documents.items()
        if name.suffix.lower() == META or iq_tar.ROOT in text
    }
    if not openers:
        raise InputError(f"the archive holds no {META} file, and is no iq-tar; unpack it")
    yield from open_parts(openers)


def _open_member(
    path: Path, name: PurePosixPath, text: bytes, members: Datasets, overrides: Overrides
) -> Iterator[Recording]:
    if name.suffix.lower() != META:
        yield iq_tar.recording_of(path, text, lambda wanted: members.get(name.parent / wanted), overrides)
        return
    document = parse_metadata(text)
    if (wanted := name.parent / dataset_name(name.name, document)) not in members:
        raise InputError(f"its samples, {wanted.name}, are not in the archive")
    yield from sigmf.recordings_of(path, document, members[wanted], overrides)


class _Limits:
    """Headers give each member's size before any of it is unpacked."""

    def __init__(self, path: Path) -> None:
        self._packed_bytes = path.stat().st_size
        self._members = self._bytes = self._meta_bytes = 0

    def admit(self, name: PurePosixPath, size: int) -> None:
        self._members, self._bytes = self._members + 1, self._bytes + size
        self._meta_bytes += size * _is_metadata(name)
        if self._members > MAX_MEMBERS:
            raise InputError(f"the archive has more than the limit of {MAX_MEMBERS} members")
        check_expansion(self._packed_bytes, self._bytes if size >= 0 else size)
        check_metadata_size(self._meta_bytes)


class _Headers:
    """What `tarfile` reads through. It would load a header of any size."""

    def __init__(self, file: IO[bytes] | BufferedIOBase) -> None:
        self.seek, self.tell, self._file = file.seek, file.tell, file
        self.left, self.last, self._total = MAX_TAR_HEADER_BYTES, b"", 0

    def read(self, size: int) -> bytes:
        self.left, self._total = self.left - size, self._total + size
        if size < 0 or self.left < 0:
            raise InputError(f"a header in the archive is over the limit of {MAX_TAR_HEADER_BYTES >> 10} KiB")
        if self._total > MAX_INDEX_BYTES:
            raise InputError(f"the archive's headers are over the limit of {MAX_INDEX_BYTES >> 20} MiB")
        self.last = self._file.read(size)
        return self.last


def _tar_members(path: Path, unpacker: Unpacker | None) -> Members:
    limits, members, documents = _Limits(path), {}, {}
    opener: Opener = partial(_resumed, partial(unpacker, path), []) if unpacker else lambda: path.open("rb")
    with unpacker(path) if unpacker else path.open("rb") as file:
        headers: Any = _Headers(file)
        with tarfile.TarFile(fileobj=headers) as archive:
            while member := archive.next():
                headers.left, name = MAX_TAR_HEADER_BYTES, PurePosixPath(member.name)
                limits.admit(name, member.size)
                if member.issparse():
                    raise InputError(f"{member.name!r} is stored as a sparse file; unpack the archive")
                if member.isfile() and _is_metadata(name):
                    file.seek(member.offset_data)
                    documents[name] = file.read(member.size)
                elif member.isfile():
                    members[name] = Dataset(path, opener, member.size, member.offset_data, plain=not unpacker)
        # tarfile takes a damaged header for the end, and a compressed file's checksum comes last.
        if headers.last != bytes(tarfile.BLOCKSIZE):
            raise tarfile.ReadError("its end is missing")
        file.read(2**20)
    return members, documents


def _zip_members(path: Path) -> Members:
    limits, members, documents = _Limits(path), {}, {}
    reopened = cache(partial(zipfile.ZipFile, path))  # its index is read once for all the members
    with zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            limits.admit(name := PurePosixPath(member.filename), member.file_size)
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):  # others unpack without bound
                raise InputError(f"{member.filename!r} is neither stored nor deflated; unpack the archive")
            if _is_metadata(name):
                with archive.open(member) as file:
                    documents[name] = file.read(member.file_size)
            else:
                members[name] = Dataset(path, partial(_zipped, reopened, member), member.file_size, plain=False)
    return members, documents


def _is_metadata(name: PurePosixPath) -> bool:
    return name.suffix.lower() in (META, ".xml") and not name.name.startswith("._")  # macOS adds one to each file


@contextmanager
def _resumed(unpack: Callable[[], BufferedIOBase], idle: list[BufferedIOBase]) -> Iterator[BufferedIOBase]:
    """Each member is read on from where the last one ended, so that the archive is not unpacked again for each."""
    try:
        file = idle.pop()
    except IndexError:
        file = unpack()
    try:
        with _unpacking():
            yield file
    finally:
        idle.append(file)


@contextmanager
def _zipped(archive: Callable[[], zipfile.ZipFile], member: zipfile.ZipInfo) -> Iterator[IO[bytes]]:
    with _unpacking(), archive().open(member) as file:
        yield file
