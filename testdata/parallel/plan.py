"""What the test asks of this rank. internal/testbed/parallel finds lines by their "planted" comments."""

import json
import os
import sys
from types import SimpleNamespace

plan = json.loads(os.environ["JOB_PLAN"], object_hook=lambda fields: SimpleNamespace(**fields))
rank = int(sys.argv[-1])
fault = plan.fault


def due(kind: str, step: int) -> bool:
    """Whether the job has a fault of this kind in this step, on any rank."""
    return fault.kind == kind and step >= fault.step and (step - fault.step) % fault.every == 0


def strikes(kind: str, step: int) -> bool:
    return rank == fault.rank and due(kind, step)


def say(word: str) -> None:
    os.write(sys.stdout.fileno(), f"{word} {rank}\n".encode())
