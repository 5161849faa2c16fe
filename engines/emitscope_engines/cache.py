"""Where results that can be made again are kept."""

import os
import stat
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import platformdirs


def cache_folder(name: str) -> Path:
    """In the user's cache folder or, for a user who can write none, in a private temporary one."""
    if chosen := os.environ.get("EMITSCOPE_CACHE"):
        return Path(chosen) / name
    usual = platformdirs.user_cache_path("emitscope")
    temporary = Path(os.environ.get("TMPDIR") or "/tmp"), Path("/dev/shm")  # which a read-only container still has
    return (usual if _can_write(usual) else private_folder(temporary) or usual) / name


def place_kernel_cache(package: Path) -> None:
    """Numba keeps kernels beside their source or in the user's cache folder, and fails where it can write neither."""
    if "NUMBA_CACHE_DIR" not in os.environ and not _can_write(package):
        os.environ["NUMBA_CACHE_DIR"] = str(cache_folder("kernels"))
        if config := sys.modules.get("numba.core.config"):
            config.reload_config()


def _can_write(folder: Path) -> bool:
    """Or make it. A user with no home has a relative ``~``."""
    existing = next((each for each in (folder, *folder.parents) if os.path.isdir(each)), folder)  # noqa: PTH112
    return folder.is_absolute() and os.access(existing, os.W_OK)


def private_folder(parents: Iterable[Path]) -> Path | None:
    """Cached kernels are code, so a folder that another user has made ready under this name is passed over."""
    for folder in (parent / f"emitscope-{os.getuid()}" for parent in parents):
        with suppress(OSError):
            folder.mkdir(0o700, exist_ok=True)
            status = folder.lstat()
            if (status.st_uid, status.st_mode & ~stat.S_ISGID) == (os.getuid(), stat.S_IFDIR | 0o700):
                return folder
    return None
