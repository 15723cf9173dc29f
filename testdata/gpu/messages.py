"""Requests to the ranks and their replies. Files reach a job whoever has started it."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

POLL_SECONDS = 0.01
# The methods of workload.Workload that make up a step, any of which a job can be told to skip.
PIECES = ["products", "elementwise", "copies", "graph", "collectives", "average", "transfers"]


def request_path(folder: Path, number: int) -> Path:
    return folder / f"request{number}.json"


def reply_path(folder: Path, number: int, rank: int) -> Path:
    return folder / f"reply{number}-{rank}.json"


def post(path: Path, message: dict[str, Any]) -> None:
    draft = path.with_suffix(".draft")
    draft.write_text(json.dumps(message))
    draft.rename(path)
