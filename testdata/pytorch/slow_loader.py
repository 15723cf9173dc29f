"""Reads a slow data set, and saves each epoch's waits for it as JSON. Usage: slow_loader.py PATH"""

import json
import sys
import threading
import time
from pathlib import Path

import gate
import torch
from torch.utils.data import DataLoader, Dataset


class Slow(Dataset):
    def __len__(self) -> int:
        return 3

    def __getitem__(self, index: int) -> torch.Tensor:
        time.sleep(0.25)
        return torch.ones(4)


def epoch(workers: int) -> list[dict[str, int]]:
    waits = []
    start = time.time_ns()
    for batch in DataLoader(Slow(), num_workers=workers):
        waits.append({"start": start, "end": time.time_ns(), "tid": threading.get_native_id()})
        batch.cuda()
        time.sleep(0.1)
        start = time.time_ns()
    waits.append({"start": start, "end": time.time_ns(), "tid": threading.get_native_id()})
    time.sleep(0.1)
    return waits


torch.ones(1).cuda()
with gate.traced():
    Path(sys.argv[1]).write_text(json.dumps({workers: [epoch(workers) for _ in range(5)] for workers in (0, 1)}))
