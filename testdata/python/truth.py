"""Logs each call into the driver with the stack that the interpreter itself gives for it."""

from __future__ import annotations

import json
import os
import sys
import threading
from types import FrameType

_log = os.open(os.environ["JOB_TRUTH"], os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o644)


def _utf8(text: str) -> str:
    return text.encode(errors="surrogateescape").decode(errors="backslashreplace")


def stack_from(frame: FrameType | None) -> list[str]:
    stack = []
    while frame:
        stack.append(_utf8(f"{frame.f_code.co_name} ({frame.f_code.co_filename}:{frame.f_lineno})"))
        frame = frame.f_back
    return stack


def noted(kind: str, *arguments: object) -> tuple[object, ...]:
    """Returns the arguments, so that it can stand on the same line as the call."""
    stack = stack_from(sys._getframe(1))
    call = {"kind": kind, "pid": os.getpid(), "tid": threading.get_native_id(), "stack": stack}
    os.write(_log, json.dumps(call).encode() + b"\n")
    return arguments
