"""Live objects, which make a full garbage collection take long."""

import gc
import time

_kept: list[list[list[None]]] = []


def grow_until_collection_takes(seconds: float) -> None:
    gc.disable()
    while (taken := _collection_time()) < seconds:
        missing = len(_kept) * (seconds / taken - 1)
        for _ in range(1 + min(int(missing), 2 * len(_kept))):
            _kept.append([[] for _ in range(20_000)])
    gc.enable()


def _collection_time() -> float:
    gc.collect()  # the first pass over new objects is slower than later ones
    start = time.thread_time()
    gc.collect()
    return time.thread_time() - start
