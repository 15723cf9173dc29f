"""Holds a rank still before and after the steps that a test traces."""

import contextlib
import json
import os
import pickle
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch


@contextlib.contextmanager
def traced() -> Iterator[None]:
    """Runs its body between the test's Go and Quit, and saves what the Flight Recorder saw of it."""
    folder, rank = Path(os.environ["SIM_DIR"]), os.environ["RANK"]
    torch.cuda.synchronize()
    earlier = {entry["record_id"] for entry in _flight_record()}
    _announce(f"ready {rank} {os.getpid()}")
    _wait_for(folder / "go")
    yield
    torch.cuda.synchronize()
    entries = [entry for entry in _flight_record() if entry["record_id"] not in earlier]
    (folder / f"flight{rank}.json").write_text(json.dumps(entries))
    _announce(f"done {rank} {os.getpid()}")
    _wait_for(folder / "quit")


def _flight_record() -> list[dict[str, Any]]:
    return pickle.loads(torch._C._distributed_c10d._dump_nccl_trace()).get("entries", [])


def _announce(line: str) -> None:
    os.write(1, f"\ngate: {line}\n".encode())  # one write, since the ranks share the stream


def _wait_for(path: Path) -> None:
    while not path.exists():
        time.sleep(0.02)
