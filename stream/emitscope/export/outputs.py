"""The rule for every command's outputs: without ``--force``, only Emitscope's own unedited output is replaced.

A table or a picture has no place for a checksum. So each output's is kept in an extended attribute, which outlasts a
container, and in the cache, since not every file system has those. If both are lost, the output is only the safer.
Copies of recorded samples are never registered: they cannot be made again.
"""

import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from emitscope.samples import InputError
from emitscope_engines.cache import cache_folder
from emitscope_engines.replacing import replacing


def is_replaceable(path: Path) -> bool:
    """Whether nothing would be lost: it is absent, empty, or as it was when it was registered."""
    if not path.is_file():
        return not path.exists()
    if not path.stat().st_size:
        return True
    recorded = []
    with suppress(OSError):
        recorded.append(_entry(path).read_bytes())
    with suppress(OSError, AttributeError):  # Python has them on Linux alone
        recorded.append(os.getxattr(path, _attribute(path)))
    return bool(recorded) and _digest(path) in recorded


def require_replaceable(*paths: Path, force: bool) -> None:
    for path in paths:
        if path.is_dir():
            raise InputError(f"{path} is a folder; give a file's name")
        if not (force or is_replaceable(path)):
            raise refusal(path, "is not known as Emitscope's own unedited output")


def refusal(path: Path, reason: str) -> InputError:
    return InputError(f"{path} {reason}, so it is left as it is; give another name, or --force to replace it")


def holds(path: Path, blocks: Iterable[bytes]) -> bool:
    """Whether the file is just these bytes."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return all(file.read(len(block)) == block for block in blocks) and not file.read(1)


def register(*paths: Path) -> None:
    """They have just been written, and hold nothing of the user's."""
    for path in paths:
        with suppress(OSError):  # the output is whole all the same
            digest = _digest(path)
            with suppress(OSError, AttributeError):
                os.setxattr(path, _attribute(path), digest)
            (entry := _entry(path)).parent.mkdir(parents=True, exist_ok=True)
            entry.write_bytes(digest)


@contextmanager
def output(path: Path, force: bool) -> Iterator[Path]:
    """Gives a draft, as `replacing` does. The file is checked before the work, and again for edits made meanwhile."""
    require_replaceable(path, force=force)
    with replacing(path.resolve() if path.is_symlink() else path) as draft:
        yield draft
        require_replaceable(path, force=force)
    register(path)


def _entry(path: Path) -> Path:
    return cache_folder("outputs") / hashlib.sha256(os.fsencode(path.resolve())).hexdigest()


def _attribute(path: Path) -> str:
    """Its name ties it to the file's name and folder, wherever that is mounted: a moved output is the user's."""
    place = f"{path.resolve().parent.stat().st_ino}/".encode() + os.fsencode(path.resolve().name)
    return f"user.emitscope.{hashlib.sha256(place).hexdigest()[:16]}"


def _digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
