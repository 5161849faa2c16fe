"""A stretch's results as bytes, and the folder that keeps them until a scan is complete. Nothing is pickled."""

import time
import zlib
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import msgspec
import numpy as np

from emitscope.analysis.offline import Faults
from emitscope_engines.cache import cache_folder
from emitscope_engines.replacing import replacing
from emitscope_tools.scanning.sightings import Sightings

RESULTS_VERSION = 4
KEPT_DAYS = 30


def pack_results(results: Sightings, faults: Faults) -> bytes:
    return zlib.compress(msgspec.msgpack.encode((results, faults), enc_hook=_describe), level=1)


def unpack_results(packed: bytes) -> tuple[Sightings, Faults]:
    return msgspec.msgpack.decode(zlib.decompress(packed), type=tuple[Sightings, Faults], dec_hook=_revive)


def _describe(value: np.generic | np.ndarray) -> Any:
    return value.item() if isinstance(value, np.generic) else (value.dtype.str, value.shape, value.tobytes())


def _revive(kind: type, described: Any) -> np.ndarray:
    dtype, shape, data = described
    return np.frombuffer(data, dtype).reshape(shape).copy()


class SavedResults:
    """One file a stretch, on the client."""

    def __init__(self) -> None:
        self.folder = cache_folder(f"scans-{RESULTS_VERSION}")
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for path in self.folder.iterdir():
            with suppress(FileNotFoundError):  # another scan has just finished
                if path.stat().st_mtime < time.time() - KEPT_DAYS * 86400:
                    path.unlink()

    def get(self, key: str) -> bytes | None:
        """None too for one that a crash has damaged."""
        try:
            zlib.decompress(packed := (self.folder / key).read_bytes())
        except (FileNotFoundError, zlib.error):
            return None
        return packed

    def put(self, key: str, packed: bytes) -> None:
        with replacing(self.folder / key) as draft:
            draft.write_bytes(packed)

    def forget(self, keys: Iterable[str]) -> None:
        for key in keys:
            (self.folder / key).unlink(missing_ok=True)
