"""Turns what torch.profiler saw on the GPU into the truth that compare.py reads."""

from __future__ import annotations

import json
from collections import Counter
from decimal import Decimal
from pathlib import Path
from typing import Any

KINDS = {"kernel": "kernel", "gpu_memcpy": "copy", "gpu_memset": "memset"}


def read_works(chrome_trace: Path) -> list[dict[str, Any]]:
    """Returns the kernels, copies and memsets in the order of their launches."""
    trace = json.loads(chrome_trace.read_text(), parse_float=Decimal)  # a double would round the times
    events = [event for event in trace["traceEvents"] if event.get("cat") in KINDS]
    events.sort(key=lambda event: (event["args"]["correlation"], event["ts"]))
    # Only a graph's replay gives one call several kernels.
    kernels = Counter(event["args"]["correlation"] for event in events if event["cat"] == "kernel")
    works = []
    for event in events:
        details = event["args"]
        work = {
            "kind": KINDS[event["cat"]],
            "name": event["name"],
            "start_ns": trace.get("baseTimeNanoseconds", 0) + int(event["ts"] * 1000),
            "duration_ns": int(event["dur"] * 1000),
            **{key: details[key] for key in ("grid", "block", "bytes") if key in details},
        }
        if work["kind"] == "copy":
            work["direction"] = event["name"].split()[1]  # as in "Memcpy HtoD (Pinned -> Device)"
        if kernels[details["correlation"]] > 1:
            work["replay"] = details["correlation"]
        works.append(work)
    return works
