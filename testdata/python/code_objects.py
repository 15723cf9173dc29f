"""Makes code objects, and says where they are and what the interpreter knows of them."""

from __future__ import annotations

import dis
import json
import os
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from types import CodeType

import gate

_kept: list[CodeType] = []


def _within(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _within(constant)


def _ranges(code: CodeType) -> list[tuple[int, int, int]]:
    if sys.version_info >= (3, 10):
        return [(start, end, line or 0) for start, end, line in code.co_lines() if start < end]
    starts = list(dis.findlinestarts(code))
    ends = [start for start, _ in starts[1:]] + [len(code.co_code)]
    return [(start, end, line) for (start, line), end in zip(starts, ends)]


def _tell(code: CodeType) -> None:
    resume = 2 * code.co_code[::2].index(dis.opmap["RESUME"]) if "RESUME" in dis.opmap else 0
    told = {"address": id(code), "function": code.co_name, "file": code.co_filename}
    print(json.dumps({**told, "resume": resume, "ranges": _ranges(code)}))


def library(stride: int) -> None:
    """Compiles a share of the standard library, and a module with long steps in both directions."""
    folder = Path(os.__file__).parent
    paths = sorted([*folder.glob("*.py"), *folder.glob("asyncio/*.py")])[::stride]
    sources = {str(path): path.read_bytes() for path in paths}
    sources["steps"] = b"f(" + b"\n" * 70_000 + b"x, " * 200 + b")\nwhile x:" + b"\n" * 300 + b" y"
    for name, source in sources.items():
        for code in _within(compile(source, name, "exec")):
            _kept.append(code)
            _tell(code)


_template = compile("pass", "template", "exec")


def replace(number: int) -> None:
    """Frees the last code object, and makes one that differs only in the contents of its name."""
    _kept.clear()
    _kept.append(_template.replace(co_name=f"made{number:04}"))
    _tell(_kept[0])


def free() -> None:
    _kept.clear()


def long_name(length: int) -> None:
    _kept.append(_template.replace(co_name="語" * length))
    _tell(_kept[-1])


def _wide(depth: int, a: int = 0, b: int = 0, c: int = 0, d: int = 0) -> int:
    return depth and _narrow(depth - 1) + sum(_narrow(n) for n in range(depth // 4))


def _narrow(depth: int) -> int:
    return depth and _wide(depth - 1)


def _briefly() -> None:
    thread = threading.Thread(target=_wide, args=(8,))
    thread.start()
    thread.join()


def churn() -> None:
    """Never returns, and never leaves its frames or its threads as they are."""
    print("churning", flush=True)
    while True:
        for depth in range(30):
            _wide(depth)
        _briefly()


gate.serve(globals())
