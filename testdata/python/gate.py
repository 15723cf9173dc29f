"""Lets a test decide when a job does what."""

from __future__ import annotations

import sys
from typing import Any


def serve(functions: dict[str, Any]) -> None:
    """Says "ready", and answers each line "FUNCTION INTEGER..." with "done" once it has returned."""
    print("ready", flush=True)
    for line in sys.stdin:
        name, *arguments = line.split()
        functions[name](*map(int, arguments))
        print("done", flush=True)
