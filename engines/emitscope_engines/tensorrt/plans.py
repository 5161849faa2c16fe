"""Keeps built plans on disk, one for each network, GPU and library version."""

import hashlib
import logging
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from emitscope_engines.cache import cache_folder
from emitscope_engines.replacing import WriteError, replacing

FOLDER = "plans"
BUILD_RECIPE = "fp16/2"
"""Changes whenever `build_plan` would make a different plan from the same network."""
_DIGEST_BYTES = hashlib.sha256().digest_size

log = logging.getLogger(__name__)
Loaded = TypeVar("Loaded")


def plan_path(network: Path, gpu: str, library: str) -> Path:
    key = hashlib.sha256(network.read_bytes() + "\0".join([gpu, library, BUILD_RECIPE]).encode())
    return cache_folder(FOLDER) / f"{network.stem}-{key.hexdigest()[:24]}.plan"


def cached_plan(path: Path, build: Callable[[], bytes], load: Callable[[bytes], Loaded | None]) -> Loaded | None:
    """Load the plan at ``path``, first building it if it is missing, damaged, or refused by ``load``."""
    if (plan := read_checked(path)) and (loaded := load(plan)) is not None:
        return loaded
    log.info("building the TensorRT plan %s", path)
    write_checked(path, plan := build())
    return load(plan)


def read_checked(path: Path) -> bytes | None:
    """TensorRT trusts what it is given, and a damaged file can crash it."""
    with suppress(OSError):
        stored = path.read_bytes()
        if hashlib.sha256(stored[_DIGEST_BYTES:]).digest() == stored[:_DIGEST_BYTES]:
            return stored[_DIGEST_BYTES:]
    return None


def write_checked(path: Path, content: bytes) -> None:
    try:
        with replacing(path) as draft:
            draft.write_bytes(hashlib.sha256(content).digest() + content)
    except WriteError as error:
        log.warning("%s; set EMITSCOPE_CACHE to a writable folder", error)
