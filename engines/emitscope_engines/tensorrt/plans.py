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
BUILD_RECIPE = "fp16/1"
"""Changes whenever `build_plan` would make a different plan from the same network."""
_DIGEST_BYTES = hashlib.sha256().digest_size

log = logging.getLogger(__name__)
Loaded = TypeVar("Loaded")


def plan_path(network: Path, gpu: str, library: str) -> Path:
    key = hashlib.sha256(network.read_bytes() + "\0".join([gpu, library, BUILD_RECIPE]).encode())
    return cache_folder(FOLDER) / f"{network.stem}-{key.hexdigest()[:24]}.plan"


def cached_plan(path: Path, build: Callable[[], bytes], load: Callable[[bytes], Loaded | None]) -> Loaded | None:
    """Load the plan at ``path``, first building it if it is missing, damaged, or refused by ``load``."""
    with suppress(OSError):
        stored = path.read_bytes()
        # TensorRT trusts a plan, and a damaged one can crash it: the checksum comes first.
        digest, plan = stored[:_DIGEST_BYTES], stored[_DIGEST_BYTES:]
        if hashlib.sha256(plan).digest() == digest and (loaded := load(plan)) is not None:
            return loaded
    log.info("building the TensorRT plan %s", path)
    plan = build()
    try:
        with replacing(path) as draft:
            draft.write_bytes(hashlib.sha256(plan).digest() + plan)
    except WriteError as error:
        log.warning("cannot keep the plan (%s); set EMITSCOPE_CACHE to a writable folder", error)
    return load(plan)
