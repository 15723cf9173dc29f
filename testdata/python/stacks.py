"""Reaches the driver in the ways that make a stack hard to read. Each public function is a command."""

from __future__ import annotations

import asyncio
import gc
import os
import queue
import sys
import threading
import time
from collections.abc import Callable, Iterator

import gate
import gpu

# The interpreter specialises an instruction after it has run a few times.
WARM = 40


def step() -> None:
    gpu.launch()
    gpu.copy()
    gpu.wait()


def blocked() -> None:
    gpu.hold()
    next(_generator(_Layer(gpu.wait)))


def recurse(depth: int, times: int = 1) -> None:
    if depth > 1:
        recurse(depth - 1, times)
    else:
        for _ in range(times):
            gpu.launch()


def depths(first: int, last: int) -> None:
    for depth in range(first, last):
        recurse(depth)


def _generator(work: Callable[[], None]) -> Iterator[None]:
    yield work()
    yield work()


def _delegating() -> Iterator[None]:
    yield from _generator(step)


def generators() -> None:
    for _ in range(WARM):
        for _ in _delegating():
            pass
    list(gpu.launch() for _ in range(2))
    [gpu.launch() for _ in range(2)]


async def _task() -> None:
    gpu.launch()
    await asyncio.sleep(0)
    gpu.wait()


async def _tasks() -> None:
    await asyncio.gather(_task(), _task())
    await _task()


def coroutines() -> None:
    asyncio.run(_tasks())


class _Layer:
    def __init__(self, work: Callable[[], None]) -> None:
        self.work = work

    def __call__(self) -> None:
        self.work()


class _Tensor:
    def __init__(self) -> None:
        gpu.launch()

    def __getitem__(self, index: int) -> None:
        gpu.copy()

    @property
    def value(self) -> None:
        gpu.wait()

    def __del__(self) -> None:
        gpu.launch()


def _model(depth: int) -> Callable[[], None]:
    return _Layer(_model(depth - 1)) if depth else step


def layers(first: int, last: int) -> None:
    for depth in range(first, last):
        _model(depth)()


def through_c() -> None:
    model = _model(12)
    for _ in range(WARM):
        model()
        tensor = _Tensor()
        tensor[0]
        tensor.value


def _with_cells(first: int, second: int) -> Callable[[], int]:
    return lambda: first + second


def collections() -> None:
    """Runs finalizers wherever a collection starts, which in 3.11 may be in a frame's set-up."""
    thresholds, kept = gc.get_threshold(), []
    for threshold in range(1, WARM):
        gc.collect(0)
        gc.set_threshold(threshold)
        garbage = _Tensor()
        garbage.cycle = garbage  # type: ignore[attr-defined]
        del garbage
        for _ in range(WARM):
            kept.append(_with_cells(1, 2))
        gc.set_threshold(*thresholds)
    gc.collect()


_orders: queue.Queue[Callable[[], None]] = queue.Queue()


def _work_to_order() -> None:
    while True:
        _orders.get()()
        _orders.task_done()


def old_thread() -> None:
    _orders.put(step)
    _orders.join()


def new_threads() -> None:
    threads = [threading.Thread(target=recurse, args=(depth, 10)) for depth in range(1, 5)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


class _Text(str):
    pass


def _named(function: str, file: str, line: int = 1) -> Callable[[], None]:
    scope: dict[str, Callable[[], None]] = {"launch": gpu.launch}
    exec("\n" * (line - 1) + "def made(): launch()", scope)
    made = scope.pop("made")  # or a cycle would keep it alive
    made.__code__ = made.__code__.replace(co_name=function, co_filename=file)
    return made


_NAMES = [
    ("étape", "/données/modèle.py"),
    ("前向", "/模型/训练.py"),
    ("🚀", "/𝔪𝔬𝔡𝔢𝔩.py"),
    ('=a,"b"\n\x1b[31m\x00c', "/with space/(x:1).py"),
    ("bytes", os.fsdecode(b"/caf\xe9.py")),
    ("plain", _Text("/subclass.py")),
    ("f" * 700, "/long" * 150),
]
_odd_functions = [_named(function, file, 70_000) for function, file in _NAMES]


def odd_names() -> None:
    for function in _odd_functions:
        function()


def hostile_wait() -> None:
    """Gives the wait itself a name that would clear a terminal."""
    gpu.wait.__code__ = gpu.wait.__code__.replace(co_name="\x1b[2Jcleared\r", co_filename="/\x1b]0;titled\x07.py")
    gpu.launch(50_000)
    gpu.wait()


def reused_code(count: int, milliseconds: int) -> None:
    """Frees each function some time after its call, and prints how many addresses their code had."""
    addresses = set()
    for number in range(count):
        function = _named(f"made{number:04}", f"/made{number:04}.py", 1 + number % 7)
        addresses.add(id(function.__code__))
        function()
        time.sleep(milliseconds / 1000)
        del function
    print("addresses", len(addresses))


def _fork(milliseconds: int) -> None:
    child = os.fork()
    if child:
        os.waitpid(child, 0)
        return
    time.sleep(milliseconds / 1000)
    recurse(3, 5)
    time.sleep(milliseconds / 1000)
    os._exit(0)


def fork(milliseconds: int) -> None:
    """The child rests before its launches and after them. It cannot wait: the driver's threads are gone."""
    _fork(milliseconds)


def fork_from_thread(milliseconds: int) -> None:
    _orders.put(lambda: _fork(milliseconds))
    _orders.join()


sys.setrecursionlimit(5000)
threading.Thread(target=_work_to_order, daemon=True).start()
gate.serve(globals())
