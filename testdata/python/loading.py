"""Waits for data in several ways, and prints each wait as JSON."""

from __future__ import annotations

import json
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

import gate
import gpu
from imitation.torch.utils.data.dataloader import DataLoader
from truth import stack_from

_SECONDS = 0.1


def _sleep() -> None:
    time.sleep(_SECONDS)


def _compute() -> None:
    """Calls and returns far faster than a stack can be read from outside."""

    def descend(depth: int) -> int:
        return depth and descend(depth - 1) + 1

    end = time.monotonic() + _SECONDS
    while time.monotonic() < end:
        descend(5)


class _OtherIterator:
    def __next__(self) -> None:
        _sleep()


def _timed(function: Callable[[Any], Any], argument: Any) -> Any:
    start, stack, result = time.time_ns(), stack_from(sys._getframe()), function(argument)
    print(json.dumps({"start": start, "end": time.time_ns(), "tid": threading.get_native_id(), "stack": stack}))
    return result


def _epoch(work: Callable[[], None]) -> None:
    batches = _timed(iter, DataLoader(work, [work, work]))
    for _ in range(2):
        gpu.launch()
        next(_OtherIterator())
        _timed(next, batches)
    _sleep()


def first_call() -> None:
    """gtrace looks only at processes that use a GPU."""
    gpu.launch()
    _sleep()


def sleeping() -> None:
    _epoch(_sleep)


def computing() -> None:
    _epoch(_compute)


def on_a_thread() -> None:
    def prefetch() -> None:
        time.sleep(3 * _SECONDS)  # gtrace looks for new threads only so often
        sleeping()

    thread = threading.Thread(target=prefetch)
    thread.start()
    thread.join()


def stuck() -> None:
    gpu.launch()
    iter(DataLoader(sys.stdin.readline, []))


gate.serve(globals())
