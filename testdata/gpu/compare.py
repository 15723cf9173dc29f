"""Compares a trace's events with a truth.

A case is {"mode", "tolerance", "ranks"}, and perhaps a "note" that the trace must have. A rank has the window of
rank.Rank.run and the "works" of profiled.read_works. In the mode "bounds" those are from the traced run itself,
and in "times" from another run of the same steps.
"""

from __future__ import annotations

import re
import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from typing import Any

from report import Report

Event = dict[str, Any]

WORK = ("kernel", "copy", "memset")
# What is allowed besides the tolerance, which is a share of the time.
SHORT_NS = 3_000
# The bus to the host is shared, so copies over it get this many times the tolerance.
HOST_COPY_FACTOR = 3
# CUPTI and the profiler each convert between clocks.
CLOCK_SLACK_NS = 50_000
SHOWN = 6


def compare(report: Report, case: dict[str, Any], events: list[Event]) -> None:
    check_notes(report, case, events)
    for number, rank in enumerate(case["ranks"]):
        within = [
            event
            for event in events
            if event.get("pid") == rank["pid"] and rank["begin_ns"] <= event["ts_ns"] <= rank["end_ns"]
        ]
        comparison = Comparison(report, number, rank, within)
        if not rank["works"]:
            comparison.problem("the profiler saw nothing on the GPU, so there is no truth")
        comparison.collectives()
        if case["mode"] == "bounds":
            comparison.bounds()
        else:
            comparison.times(case["tolerance"], peers=len(case["ranks"]) > 1)


def check_notes(report: Report, case: dict[str, Any], events: list[Event]) -> None:
    notes = {event["name"]: event.get("message", "") for event in events if event["kind"] == "note"}
    for code, message in notes.items():
        report.say(f"note {code}: {message}")
    if "note" in case and case["note"] not in notes:
        report.problem(f"the trace lacks the note {case['note']}")
    for event in events:
        if event["kind"] == "lost" and any(overlaps(event, rank) for rank in case["ranks"]):
            report.problem(f"lost: {event.get('message')}")


def overlaps(loss: Event, rank: dict[str, Any]) -> bool:
    return loss["ts_ns"] <= rank["end_ns"] and rank["begin_ns"] <= loss["ts_ns"] + loss.get("host_duration_ns", 0)


def end(span: Event) -> int:
    return span["start_ns"] + span["duration_ns"]


def shape(work: Event) -> str:
    """What a probe can tell of any work, even if it has no name for it."""
    if work["kind"] == "kernel":
        return "kernel " + " ".join("x".join(map(str, work.get(key, "?"))) for key in ("grid", "block"))
    return f"{work['kind']} of {work.get('bytes')} bytes"


def identity(work: Event) -> str:
    detail = spelling(work["name"]) if work["kind"] == "kernel" else work.get("direction", "")
    replayed = "replayed " if work.get("replay") or work.get("replayed") else ""
    return f"{replayed}{shape(work)} {detail}".strip()


def spelling(name: str) -> str:
    """Removes what two demanglers write differently."""
    return name.replace(" ", "")


def function(name: str) -> str:
    """Where a kernel takes a lambda, nvcc gives its stub other template arguments than the kernel's."""
    return re.split(r"<|\((?!anonymous)", spelling(name))[0]


def grouped(works: Iterable[Event], key: Callable[[Event], str]) -> dict[str, list[Event]]:
    groups = defaultdict(list)
    for work in works:
        groups[key(work)].append(work)
    return groups


def short(text: str) -> str:
    return text if len(text) <= 200 else f"{text[:140]} ... {text[-55:]}"


class Comparison:
    """One rank's events against its truth."""

    def __init__(self, report: Report, number: int, truth: dict[str, Any], events: list[Event]) -> None:
        self.report, self.number, self.truth = report, number, truth
        self.events = sorted(events, key=lambda event: event["ts_ns"])

    def of(self, *kinds: str) -> list[Event]:
        return [event for event in self.events if event["kind"] in kinds]

    def say(self, text: str) -> None:
        if self.number == 0:
            self.report.say(text)

    def problem(self, text: str) -> None:
        self.report.problem(f"rank {self.number}: {text}")

    def problems(self, what: str, examples: Iterable[str]) -> None:
        counted = Counter(examples)
        if counted:
            lines = [f"\n    {short(text)}" + f" ({n} times)" * (n > 1) for text, n in counted.most_common(SHOWN)]
            self.problem(f"{what}, in {sum(counted.values())} cases:{''.join(lines)}")

    def counts(self, what: str, true: Iterable[str], seen: Iterable[str]) -> None:
        wanted, got = Counter(true), Counter(seen)
        keys = [key for key in sorted({*wanted, *got}) if wanted[key] != got[key]]
        self.problems(f"the counts of {what} differ", (f"{wanted[key]} ran, {got[key]} seen: {key}" for key in keys))

    def collectives(self) -> None:
        self.counts("collectives", self.truth["collectives"], (event["name"] for event in self.of("collective")))

    def bounds(self) -> None:
        """The probes see no memset, and a graph only as a whole."""
        true = [work for work in self.truth["works"] if work["kind"] != "memset" and "replay" not in work]
        seen = self.of("kernel", "copy")
        self.counts("launches", map(shape, true), map(shape, seen))
        replays = list(grouped((work for work in self.truth["works"] if "replay" in work), replay_of).values())
        self.counts("graphs", ["replay"] * len(replays), ["replay"] * len(self.of("graph")))

        true_groups, pairs = grouped(true, shape), []
        for key, events in grouped(seen, shape).items():
            if len(events) == len(true_groups[key]):
                pairs += zip(true_groups[key], events)
        self.names([(work, event) for work, event in pairs if work["kind"] == "kernel"])
        self.within_kernels({event["launch"]: work for work, event in pairs if "launch" in event})
        if len(replays) == len(self.of("graph")):
            pairs += [(node, graph) for nodes, graph in zip(replays, self.of("graph")) for node in nodes]
        self.within_bounds([(work, event) for work, event in pairs if event.get("timing") != "device"])

    def names(self, pairs: list[tuple[Event, Event]]) -> None:
        named = [
            (work["name"], event["name"])
            for work, event in pairs
            if event.get("named_by") in ("stub", "lookup") and "+0x" not in event["name"]
        ]
        wrong = (f"{function(true)} is called {seen}" for true, seen in named if function(true) != function(seen))
        self.problems("names differ", wrong)
        sources = Counter(event.get("named_by", "nothing") for _, event in pairs)
        self.say(f"{len(pairs)} kernels paired, {len(named)} with a name of their own; named by {dict(sources)}")

    def within_bounds(self, pairs: list[tuple[Event, Event]]) -> None:
        self.problems("work has no span", (identity(work) for work, event in pairs if "timing" not in event))
        excesses = [
            (max(event["start_ns"] - work["start_ns"], end(work) - end(event)) - event.get("error_ns", 0), work)
            for work, event in pairs
            if "timing" in event
        ]
        outside = (identity(work) for excess, work in excesses if excess > CLOCK_SLACK_NS)
        self.problems("work ran outside its bound", outside)
        if excesses:
            worst = max(excess for excess, _ in excesses) / 1000
            self.say(
                f"{len(excesses)} bounds; the worst span is {abs(worst):.1f} us {'out' if worst > 0 else 'in'}side"
            )

    def within_kernels(self, kernels: dict[int, Event]) -> None:
        """NCCL's channels time a part of the kernel that CUPTI times, by a clock that gtrace has to map."""
        pairs = [
            (event, kernels[event["launch"]])
            for event in self.of("collective")
            if event.get("timing") == "device" and event.get("launch") in kernels
        ]
        longer = (event["name"] for event, kernel in pairs if event["duration_ns"] > kernel["duration_ns"] + SHORT_NS)
        self.problems("a collective is longer than its kernel", longer)
        if pairs:
            less = statistics.median(kernel["duration_ns"] - event["duration_ns"] for event, kernel in pairs) / 1000
            later = statistics.median(event["start_ns"] - kernel["start_ns"] for event, kernel in pairs) / 1000
            self.say(f"{len(pairs)} timed collectives: {less:.1f} us shorter than their kernels, {later:.1f} us later")

    def times(self, tolerance: float, peers: bool) -> None:
        seen = self.of(*WORK)
        self.counts("launches", map(identity, self.truth["works"]), map(identity, seen))
        carried = [event for event in self.of("collective") if "launch" in event]
        untimed = (f"{e['kind']} {e['name']}" for e in seen + carried if e.get("timing") != "device")
        self.problems("there is no device time", untimed)
        timed = [event for event in seen if event.get("timing") == "device"]
        # A memset has only Python's frames, if any, so its thread shows that its call was seen.
        unjoined = (identity(e) for e in timed if not e.get("tid" if e["kind"] == "memset" else "stack"))
        self.problems("work is not joined to its call", unjoined)
        self.problems("work starts before its launch", (identity(e) for e in timed if e["start_ns"] < e["ts_ns"]))
        late = (identity(event) for event in timed if end(event) > self.truth["end_ns"] + CLOCK_SLACK_NS)
        self.problems("work ends after the job's last wait", late)
        self.within_kernels({e["launch"]: e for e in timed if e["kind"] == "kernel" and "launch" in e})
        self.durations(timed, tolerance, peers)

    def durations(self, timed: list[Event], tolerance: float, peers: bool) -> None:
        true_groups, differences, wrong = grouped(self.truth["works"], identity), [], []
        for key, events in grouped(timed, identity).items():
            # Most of an NCCL kernel's time can be its wait for the others, which differs from run to run.
            if key not in true_groups or peers and "nccl" in key:
                continue
            true, seen = (statistics.median(w["duration_ns"] for w in works) for works in (true_groups[key], events))
            factor = HOST_COPY_FACTOR if events[0].get("direction") in ("HtoD", "DtoH") else 1
            line = f"{seen / 1000:.1f} us against {true / 1000:.1f}: {key}"
            differences.append((abs(seen - true) / max(true, 1), line))
            if abs(seen - true) > factor * tolerance * true + SHORT_NS:
                wrong.append(line)
        self.problems("median times differ", wrong)
        if differences:
            typical = statistics.median(share for share, _ in differences)
            self.say(f"{len(timed)} timed, of {len(differences)} sorts whose medians typically differ by {typical:.1%}")
            self.say(f"the furthest is {short(max(differences)[1])}")


def replay_of(work: Event) -> str:
    return str(work["replay"])
