"""Where the host keeps its own files."""

import os
from pathlib import Path

import platformdirs


def cache_dir() -> Path:
    """Downloads, converted models and anything else that can be made again. EDGE_CACHE moves it."""
    path = Path(os.environ.get("EDGE_CACHE") or platformdirs.user_cache_dir("edge")).absolute()
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    return path
