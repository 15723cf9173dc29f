"""Starts the PyTorch job, and tells its ranks what to do."""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import signal
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import messages
from child import Child
from report import Failure

Replies = list[dict[str, Any]]


class Job:
    def __init__(
        self, folder: Path, ranks: int, skipped: list[str], env: dict[str, str], prefix: Sequence[object], wait: float
    ) -> None:
        folder.mkdir()
        self.folder, self.ranks, self.wait = folder, ranks, wait
        self.numbers = itertools.count()
        self.rank_pids: list[int] = []
        launcher = [sys.executable, "-B", Path(__file__).with_name("launcher.py"), ranks, folder, *skipped]
        self.child = Child("the job", [*prefix, *launcher], folder / "job.log", env)
        self.pid = self.child.process.pid

    def start(self) -> dict[str, str]:
        """Waits for the warm-up, and returns the errors of the pieces that the workload goes without."""
        replies = self.ask("start", 3 * self.wait)  # PyTorch may have to come from a cold disk
        self.rank_pids = [reply["pid"] for reply in replies]
        return {piece: error for reply in replies for piece, error in reply["failures"].items()}

    def ask(self, method: str, seconds: float | None = None) -> Replies:
        """Calls a method of rank.Rank on every rank."""
        if self.child.process.poll() is not None:
            raise Failure("the job has ended already")
        number = next(self.numbers)
        messages.post(messages.request_path(self.folder, number), {"method": method})
        replies = [messages.reply_path(self.folder, number, rank) for rank in range(self.ranks)]
        if not self.child.wait_until(lambda: all(reply.exists() for reply in replies), seconds or self.wait):
            self.dump_stacks()
            self.child.kill()
            raise self.child.failure(f"is stuck in {method}")
        return [json.loads(reply.read_text()) for reply in replies]

    def dump_stacks(self) -> None:
        for pid in self.rank_pids:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGUSR1)
        time.sleep(0.5)

    def quit(self) -> None:
        self.ask("quit")
        self.child.finish(self.wait)

    def close(self) -> None:
        self.child.kill()
