"""Runs the binary under test."""

from __future__ import annotations

import contextlib
import json
import re
import signal
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from child import Child
from report import Failure


@dataclass
class Gtrace:
    binary: Path
    wait: float

    def call(self, *arguments: object) -> subprocess.CompletedProcess[str]:
        command = [str(word) for word in (self.binary, *arguments)]
        return subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=self.wait)

    def say(self, *arguments: object) -> str:
        """Returns all that a command prints, whether or not it succeeds."""
        result = self.call(*arguments)
        return (result.stdout + result.stderr).strip()

    def output(self, *arguments: object) -> str:
        result = self.call(*arguments)
        if result.returncode != 0:
            raise Failure(f"gtrace {arguments[0]} ended with status {result.returncode}:\n{result.stderr.strip()}")
        return result.stdout

    def install_agent(self, folder: Path) -> dict[str, str]:
        return dict(re.findall(r"^(\w+)=(.*)$", self.output("agent", "install", folder), re.MULTILINE))

    def events(self, capture: Path) -> list[dict[str, Any]]:
        return [json.loads(line) for line in self.output("export", capture, "-o", "jsonl=-").split("\n") if line]

    @contextlib.contextmanager
    def attached(self, pid: int, capture: Path, *flags: str) -> Iterator[None]:
        tracer = Child("gtrace", [self.binary, *flags, "-p", pid, "-o", capture], capture.with_suffix(".log"))
        try:
            if not tracer.wait_until(lambda: bool(re.search("^Tracing", tracer.output(), re.MULTILINE)), self.wait):
                raise tracer.failure("did not start to trace")
            yield
            tracer.process.send_signal(signal.SIGINT)
            tracer.finish(self.wait)
        finally:
            tracer.kill()
