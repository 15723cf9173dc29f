"""Compares gtrace with torch.profiler on this machine's NVIDIA GPUs. See docs/testing/gpu.md."""

from __future__ import annotations

import argparse
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from fixture import Fixture
from gtrace import Gtrace
from messages import PIECES
from report import Failure, Report
from runs import Runs

HERE = Path(__file__).resolve().parent
OPTIONAL_RUNS = ["installed", "command", "ptrace", "back_off"]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--gtrace", type=Path, default=HERE.parent.parent / "gtrace", help="the binary to test")
    add("--gpus", type=int, help="how many GPUs to use; all by default")
    add("--runs", nargs="*", choices=OPTIONAL_RUNS, default=OPTIONAL_RUNS, help="the runs after the reference")
    add("--skip", nargs="*", choices=PIECES, default=[], help="pieces to leave out of the workload")
    add("--tolerance", type=float, default=0.15, help="the share by which a median time may differ between runs")
    add("--wait", type=float, default=30, help="seconds after which the job or gtrace counts as stuck")
    add("--out", type=Path, default=os.environ.get("OUT") or HERE.parent / "captures", help="where the fixture goes")
    return parser.parse_args()


def describe_machine(wait: float) -> dict[str, Any]:
    command = [sys.executable, "-B", str(HERE / "machine.py")]
    try:
        result = subprocess.run(command, stdout=subprocess.PIPE, text=True, timeout=4 * wait)
    except subprocess.TimeoutExpired:
        sys.exit("PyTorch did not start in time, so nothing was tested: raise --wait")
    if result.returncode != 0:
        sys.exit("Nothing was tested.")
    return json.loads(result.stdout.splitlines()[-1])


def check_tracing(gtrace: Gtrace, scratch: Path) -> None:
    result = gtrace.call("-o", scratch / "trial.gtrace", "--", sys.executable, "-c", "")
    if result.returncode != 0:
        cause = "this is not root: use sudo" if os.geteuid() != 0 else "this kernel or sandbox may lack BPF or uprobes"
        raise Failure(f"gtrace cannot trace here; {cause}. Only the parts without a trace can pass.\n{result.stderr}")


def check_counters(gtrace: Gtrace, report: Report, memory: list[int]) -> None:
    if not any(gpu.get("vendor") == "NVIDIA" for gpu in json.loads(gtrace.output("gpus", "--json"))["gpus"]):
        report.say("not checked: /sys shows no NVIDIA GPU")
        return
    events = map(json.loads, gtrace.output("gpus", "--vgpu", "all", "-d", 2, "-o", "jsonl=-").splitlines())
    totals = sorted({event["value"] for event in events if event["name"] == "memory_total"})
    for usable in memory:
        # PyTorch leaves out what the driver reserves, and nvidia-smi rounds to MiB.
        if not any(usable - 2**20 <= total <= usable * 1.1 for total in totals):
            report.problem(f"PyTorch has a GPU of {usable} bytes, but memory_total is {totals}")


def print_paces(paces: dict[str, dict[str, float]]) -> None:
    if "untraced" not in paces:
        return
    print(f"\n{'slowdown, by medians on rank 0':<32}{'a step':>22}{'a short launch':>22}")
    for state, pace in paces.items():
        cells = (f"{pace[key] / 1000:.1f} us {pace[key] / paces['untraced'][key]:5.2f}x" for key in pace)
        print(f"{state:<32}" + "".join(f"{cell:>22}" for cell in cells))


def run_all(runs: Runs, names: list[str]) -> None:
    for name in names:
        run = getattr(runs, name)
        runs.report.heading(name, run.__doc__)
        try:
            run()
        except Exception as error:
            with runs.report.part("the job starts"):
                raise error


def main() -> int:
    arguments = parse_arguments()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("Terminated."))  # so that the jobs are ended too
    # All runs are as this user. Under sudo gtrace would start its command as another.
    owner = os.environ.pop("SUDO_UID", None), os.environ.pop("SUDO_GID", None)
    gtrace, report = Gtrace(arguments.gtrace.resolve(), arguments.wait), Report()
    if not os.access(gtrace.binary, os.X_OK):
        sys.exit(f"{gtrace.binary} is not a program: run make build where Go is, and copy it here")
    machine = {"gtrace": gtrace.say("--version"), **describe_machine(arguments.wait)}
    memory = machine.pop("memory")
    machine["gpus"] = machine["gpus"][: arguments.gpus]
    for key, value in machine.items():
        print(f"{key}: {', '.join(value) if isinstance(value, list) else value}")

    model = re.sub(r"[^a-z0-9]+", "-", machine["gpus"][0].lower()).strip("-")
    fixture = Fixture(arguments.out / f"gpu-{model}-{time.strftime('%Y%m%d-%H%M%S')}", machine)
    with tempfile.TemporaryDirectory(prefix="gtrace-gpu-") as scratch:
        report.heading("machine", "what gtrace needs")
        with report.part("gtrace can trace"):
            check_tracing(gtrace, Path(scratch))
        with report.part("gtrace gpus gives PyTorch's memory"):
            check_counters(gtrace, report, memory)
        runs = Runs(gtrace, report, fixture, Path(scratch), len(machine["gpus"]), arguments.skip, arguments.tolerance)
        run_all(runs, ["reference", *arguments.runs])
    print_paces(runs.paces)
    if fixture.cases:
        print(f"\nThe captures and their truth are in {fixture.folder}")
        if all(owner):
            for path in (fixture.folder, *fixture.folder.iterdir()):
                os.chown(path, *map(int, owner))
    return report.conclude()


if __name__ == "__main__":
    sys.exit(main())
