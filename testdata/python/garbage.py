"""Makes garbage, and prints what gc.callbacks say of each collection as JSON."""

from __future__ import annotations

import ctypes
import gc
import json
import os
import sys
import threading
import time
from typing import Any

import gate
import gpu
from truth import stack_from

_collections: list[dict[str, Any]] = []


def _note(phase: str, counts: dict[str, int]) -> None:
    if phase == "stop":
        _collections.append({**counts, "tid": threading.get_native_id(), "stack": stack_from(sys._getframe(1))})


class _Cycle:
    def __init__(self) -> None:
        self.itself = self


class _Uncollectable(_Cycle):
    pass


# Only C can give a type the old kind of finalizer, tp_del, which the collector leaves alone.
_TP_DEL = 376
_does_nothing = ctypes.cast(ctypes.pythonapi.Py_IsInitialized, ctypes.c_void_p)
ctypes.c_void_p.from_address(id(_Uncollectable) + _TP_DEL).value = _does_nothing.value


class _Slow(_Cycle):
    def __del__(self) -> None:
        print(time.time_ns())
        gpu.launch()
        gpu.wait()
        time.sleep(0.05)
        print(time.time_ns())


class _Collects(_Cycle):
    def __del__(self) -> None:
        gc.collect()


class _Forks(_Cycle):
    child = -1

    def __del__(self) -> None:
        _Forks.child = os.fork()


class _Stuck(_Cycle):
    def __del__(self) -> None:
        gpu.launch()
        sys.stdin.readline()


def first_call() -> None:
    gpu.launch()
    gc.collect(0)


def _by_hand() -> None:
    for generation in range(3):
        for _ in range(10 + generation):
            _Cycle()
        for _ in range(1 + generation):
            _Uncollectable()
        gc.collect(generation)


def _automatically() -> None:
    kept = []
    gc.enable()
    for _ in range(60_000):
        kept.append([_Cycle()][1:])
    gc.disable()


def churn() -> None:
    gc.callbacks.append(_note)
    _by_hand()
    _automatically()
    thread = threading.Thread(target=_by_hand)
    thread.start()
    thread.join()
    gc.callbacks.remove(_note)
    print(json.dumps(_collections))


def slow_finalizer() -> None:
    """Prints the time before the collection, at each end of the finalizer, and after the collection."""
    _Slow()
    print(time.time_ns())
    gc.collect()
    print(time.time_ns())
    time.sleep(0.05)


def collecting_finalizer() -> None:
    _Collects()
    gc.collect(1)


def forking_finalizer() -> None:
    """Prints the status of a child that has come out of its parent's collection."""
    _Forks()
    gc.collect(0)
    if _Forks.child == 0:
        gc.collect()
        os._exit(0)
    print(os.waitpid(_Forks.child, 0)[1])


def stuck_finalizer() -> None:
    _Stuck()
    gc.collect()


gc.disable()
gate.serve(globals())
