"""A folder with a capture for each case, and one file with their truths."""

from __future__ import annotations

import gzip
import json
import shutil
from pathlib import Path
from typing import Any

TRUTH = "truth.json.gz"


def capture_path(folder: Path, name: str) -> Path:
    return folder / f"{name}.gtrace"


def read_cases(folder: Path) -> dict[str, dict[str, Any]]:
    return json.loads(gzip.decompress((folder / TRUTH).read_bytes()))["cases"]


class Fixture:
    def __init__(self, folder: Path, machine: dict[str, Any]) -> None:
        self.folder, self.machine = folder, machine
        self.cases: dict[str, dict[str, Any]] = {}

    def add(self, name: str, capture: Path, case: dict[str, Any]) -> None:
        """Writes at once, so that a test which is cut short leaves what it had."""
        self.folder.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(capture, capture_path(self.folder, name))
        self.cases[name] = case
        truth = json.dumps({"machine": self.machine, "cases": self.cases})
        (self.folder / TRUTH).write_bytes(gzip.compress(truth.encode(), mtime=0))
