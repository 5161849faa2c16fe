"""Where results that can be made again are kept."""

import os
from pathlib import Path

import platformdirs


def cache_folder(name: str) -> Path:
    return Path(os.environ.get("EMITSCOPE_CACHE") or platformdirs.user_cache_path("emitscope")) / name
