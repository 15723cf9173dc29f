"""Prints each part's outcome as it is known, and goes on after one that has failed."""

from __future__ import annotations

import contextlib
import textwrap
import time
import traceback
from collections.abc import Iterator


class Failure(Exception):
    """A part cannot go on, for a reason that its message gives in full."""


class Report:
    def __init__(self) -> None:
        self.began = time.monotonic()
        self.passed: list[str] = []
        self.failed: list[str] = []
        self.section = ""
        self.lines: list[str] = []
        self.sound = True

    def elapsed(self) -> float:
        return time.monotonic() - self.began

    def heading(self, section: str, text: str) -> None:
        self.section = section
        print(f"\n== {section}: {text} (at {self.elapsed():.0f} s)", flush=True)

    @contextlib.contextmanager
    def part(self, name: str) -> Iterator[None]:
        self.lines, self.sound = [], True
        try:
            yield
        except Failure as failure:
            self.problem(str(failure))
        except Exception:
            self.problem(traceback.format_exc())
        (self.passed if self.sound else self.failed).append(f"{self.section}: {name}")
        print(f"{'ok  ' if self.sound else 'FAIL'} {name}")
        for line in self.lines:
            print(textwrap.indent(line.rstrip(), "       "))
        print(end="", flush=True)

    def say(self, text: str) -> None:
        self.lines.append(text)

    def problem(self, text: str) -> None:
        self.sound = False
        self.say(f"! {text}")

    def conclude(self) -> int:
        """Returns the exit status."""
        print(f"\n{len(self.passed)} parts passed and {len(self.failed)} failed, in {self.elapsed():.0f} s")
        for name in self.failed:
            print(f"FAIL {name}")
        return 1 if self.failed or not self.passed else 0
