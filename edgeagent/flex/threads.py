"""Sharing the elements of a large array among threads. numpy lets go of Python's lock inside its loops."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

CHUNK_ELEMENTS = 1 << 15  # A chunk and its temporaries stay in the cache, which helps one thread too.


class Threads:
    def __init__(self, count: int) -> None:
        # A pool starts its threads when they are first needed, and they end when it is collected.
        self._map = ThreadPoolExecutor(count, "flex").map if count > 1 else map

    def map_elements(self, function: Callable[[np.ndarray], np.ndarray], values: np.ndarray) -> np.ndarray:
        if values.size < 2 * CHUNK_ELEMENTS:
            return function(values)
        chunks = np.array_split(values.reshape(-1), values.size // CHUNK_ELEMENTS)
        quiet = np.errstate(all="ignore")(function)  # Each thread has an error state of its own.
        return np.concatenate(list(self._map(quiet, chunks))).reshape(values.shape)
