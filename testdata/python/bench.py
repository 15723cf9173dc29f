"""bench.py LIBCUDA LOOPS DEPTH FROM_C answers as testdata/jobs/bench does, from under DEPTH frames.

If FROM_C is "true", each frame is entered from C, as those of PyTorch's modules are. The loops themselves
are in C, so that the noise of ctypes is not measured.
"""

from __future__ import annotations

import ctypes
import sys
from collections.abc import Callable
from functools import partial

_driver, _loops = ctypes.CDLL(sys.argv[1]), ctypes.CDLL(sys.argv[2])
_loops.time_loop.restype = ctypes.c_double
_depth, _from_c = int(sys.argv[3]), sys.argv[4] == "true"


def _serve() -> None:
    print("ready", flush=True)
    for line in sys.stdin:
        loop, calls, _ = line.split()
        function = {"empty": _loops.bench_empty, "launch": _driver.cuLaunchKernel}[loop]
        print(calls, _loops.time_loop(function, ctypes.c_long(int(calls))), flush=True)


def _caller(inner: Callable[[], None]) -> Callable[[], None]:
    """Returns a function with code of its own, and as many variables as a small forward has."""
    scope = {"inner": inner}
    exec("def forward(a=0, b=0, c=0, d=0, e=0, f=0, g=0, h=0): inner()", scope)
    return scope["forward"]


_outermost: Callable[[], None] = _serve
for _ in range(_depth - 2):
    _outermost = _caller(partial(_outermost) if _from_c else _outermost)
_outermost()
