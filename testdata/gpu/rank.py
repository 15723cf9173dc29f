"""rank.py FOLDER [SKIPPED_PIECE...] is one rank of the job. Each request names a method of Rank."""

from __future__ import annotations

import faulthandler
import itertools
import json
import os
import signal
import statistics
import sys
import time
from pathlib import Path
from typing import Any

import messages
import profiled
import torch
import torch.distributed as dist
from workload import Workload

STEPS = 10
# Keeps other calls out of the traced window, and the window inside the profiler's, whatever their clocks' errors.
MARGIN_SECONDS = 0.05
PACE_SECONDS = 0.4


class Rank:
    def __init__(self, folder: Path, skipped: list[str]) -> None:
        self.folder, self.skipped = folder, skipped
        self.number, self.ranks = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])

    def start(self) -> dict[str, Any]:
        device = torch.device("cuda", self.number)
        torch.cuda.set_device(device)
        dist.init_process_group(
            "nccl", f"file://{self.folder}/store", rank=self.number, world_size=self.ranks, device_id=device
        )
        self.workload = Workload(self.skipped)
        self.workload.step()
        self.workload.take_results()
        return {"pid": os.getpid(), "failures": self.workload.failures}

    def run(self) -> dict[str, Any]:
        # The first step after a wake holds NCCL's stall.
        first_step = self.time_step()
        time.sleep(MARGIN_SECONDS)
        begin = time.time_ns()
        time.sleep(MARGIN_SECONDS)
        calls = [call for _ in range(STEPS) for call in self.workload.step()]
        time.sleep(MARGIN_SECONDS)
        end = time.time_ns()
        time.sleep(MARGIN_SECONDS)
        window = {"pid": os.getpid(), "begin_ns": begin, "end_ns": end, "collectives": calls}
        return {**window, "first_step_ns": first_step, "results": self.workload.take_results()}

    def time_step(self) -> int:
        began = time.perf_counter_ns()
        self.workload.step()
        return time.perf_counter_ns() - began

    def pace(self) -> dict[str, Any]:
        steps = [self.time_step() for _ in range(3 * STEPS)]  # a fixed number, since the ranks wait for each other
        launches, deadline = [], time.monotonic() + PACE_SECONDS
        while not launches or time.monotonic() < deadline:
            launches.append(self.workload.launch_ns())
        self.workload.take_results()
        return {"step_ns": statistics.median(steps), "launch_ns": statistics.median(launches)}

    def start_profiler(self) -> dict[str, Any]:
        self.profiler = torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA])
        self.profiler.start()
        return {}

    def stop_profiler(self) -> dict[str, Any]:
        self.profiler.stop()
        path = self.folder / f"profile{self.number}.json"
        self.profiler.export_chrome_trace(str(path))
        return {"works": profiled.read_works(path)}

    def quit(self) -> dict[str, Any]:
        dist.destroy_process_group()
        return {}


def main() -> None:
    faulthandler.enable()
    faulthandler.register(signal.SIGUSR1)
    folder = Path(sys.argv[1])
    rank = Rank(folder, sys.argv[2:])
    for number in itertools.count():
        request = messages.request_path(folder, number)
        while not request.exists():
            time.sleep(messages.POLL_SECONDS)
        method = json.loads(request.read_text())["method"]
        messages.post(messages.reply_path(folder, number, rank.number), getattr(rank, method)())
        if method == "quit":
            return


if __name__ == "__main__":
    main()
