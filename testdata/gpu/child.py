"""A process that the test has started, with its output in a file."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import messages
from report import Failure


class Child:
    def __init__(self, name: str, command: Sequence[object], log: Path, env: dict[str, str] | None = None) -> None:
        self.name, self.log = name, log
        with log.open("wb") as output:
            self.process = subprocess.Popen(
                [str(word) for word in command],
                env={**os.environ, **(env or {})},
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )

    def output(self) -> str:
        return self.log.read_text(errors="replace")

    def failure(self, what: str) -> Failure:
        last = "\n".join(self.output().splitlines()[-40:])
        return Failure(f"{self.name} {what}; its last output:\n{last}")

    def wait_until(self, done: Callable[[], bool], seconds: float) -> bool:
        """Returns False if the time runs out, and fails if the process ends first."""
        deadline = time.monotonic() + seconds
        while not done():
            if self.process.poll() is not None and not done():
                raise self.failure(f"has ended with status {self.process.returncode}")
            if time.monotonic() > deadline:
                return False
            time.sleep(messages.POLL_SECONDS)
        return True

    def finish(self, seconds: float) -> None:
        if not self.wait_until(lambda: self.process.poll() is not None, seconds):
            raise self.failure(f"did not end within {seconds:.0f} s")
        if self.process.returncode != 0:
            raise self.failure(f"ended with status {self.process.returncode}")

    def kill(self) -> None:
        """Ends the process and its descendants, which may have outlived it."""
        if self.process.poll() == 0:
            return
        # A process can be stuck in the GPU's driver.
        with contextlib.suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait(5)
