"""The five runs of the job. CUPTI has one client at a time, so the agent's times are compared with another run's."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from compare import WORK, Comparison, compare, identity
from fixture import Fixture
from gtrace import Gtrace
from job import Job, Replies
from report import Failure, Report

BACK_OFF_NOTE = "cupti_other_client"


@dataclass
class Runs:
    gtrace: Gtrace
    report: Report
    fixture: Fixture
    scratch: Path
    ranks: int
    skipped: list[str]
    tolerance: float

    # From the untraced job, by rank.
    true_results: list[str] = field(default_factory=list)
    true_works: list[list[dict[str, Any]]] = field(default_factory=list)
    paces: dict[str, dict[str, float]] = field(default_factory=dict)

    def reference(self) -> None:
        """no agent; torch.profiler alone, and beside gtrace's probes"""
        with self.job() as job:
            with self.report.part("the untraced job repeats its results"):
                self.true_results = [rank["results"] for rank in job.ask("run")]
                self.run(job)
                self.pace(job, "untraced")
            with self.report.part("gtrace check"):
                self.report.say(self.gtrace.output("check", "-p", job.rank_pids[0]))
            with self.report.part("pace with the probes"), self.gtrace.attached(job.pid, self.capture("probes-pace")):
                self.pace(job, "probes only")
            with self.report.part("torch.profiler gives the truth"):
                self.true_works = [rank["works"] for rank in self.profiled_run(job)]
                self.describe_truth()
            with self.report.part("launches and bounds, against the profiler in the same run"):
                self.judge("probes", {"mode": "bounds", "ranks": self.profiled_run(job, self.capture("probes"))})

    def installed(self) -> None:
        """gtrace agent install, then gtrace -p"""
        with self.job(with_agent=True) as job:
            with self.report.part("results with the agent asleep"):
                self.run(job)
                self.pace(job, "agent asleep")
            self.wake(job, "installed")
            with self.report.part("a second wake"), self.gtrace.attached(job.pid, self.capture("installed-pace")):
                self.pace(job, "agent awake")
                self.run(job)
            with self.report.part("results after gtrace has left"):
                self.run(job)
                self.pace(job, "after gtrace has left")
            with self.report.part("torch.profiler works after gtrace has left"):
                self.check_profile(self.profiled_run(job))

    def command(self) -> None:
        """gtrace --inject -- COMMAND"""
        prefix = [self.gtrace.binary, "--inject", "-o", self.capture("command"), "--"]
        ranks = None
        with self.job(prefix=prefix) as job, self.report.part("results"):
            ranks = self.run(job)
        if ranks:
            with self.report.part("launches and times"):
                self.judge_times("command", ranks)

    def ptrace(self) -> None:
        """gtrace --inject -p, into a job that was not prepared"""
        with self.job() as job:
            self.wake(job, "ptrace", "--inject")
            with self.report.part("results after gtrace has left"):
                self.run(job)
                self.pace(job, "after --inject -p has left")

    def back_off(self) -> None:
        """the agent is woken while torch.profiler runs"""
        with self.job(with_agent=True) as job, self.report.part("the agent says so, and leaves the profiler alone"):
            ranks = self.profiled_run(job, self.capture("back_off"))
            self.judge("back_off", {"mode": "bounds", "note": BACK_OFF_NOTE, "ranks": ranks})
            self.check_profile(ranks)

    @contextlib.contextmanager
    def job(self, with_agent: bool = False, prefix: Sequence[object] = ()) -> Iterator[Job]:
        folder, env = self.scratch / self.report.section, self.agent_variables() if with_agent else {}
        with contextlib.closing(Job(folder, self.ranks, self.skipped, env, prefix, self.gtrace.wait)) as job:
            failures = job.start()
            if failures:
                with self.report.part("the whole workload runs"):
                    raise Failure("\n".join(f"without {piece}: {error}" for piece, error in failures.items()))
            yield job
            with self.report.part("the job ends cleanly"):
                job.quit()

    def agent_variables(self) -> dict[str, str]:
        variables = self.gtrace.install_agent(self.scratch / "agent")
        preloaded = [*os.environ.get("LD_PRELOAD", "").split(":"), *variables["LD_PRELOAD"].split(":")]
        return {**variables, "LD_PRELOAD": ":".join(dict.fromkeys(filter(None, preloaded)))}

    def capture(self, name: str) -> Path:
        return self.scratch / f"{name}.gtrace"

    def run(self, job: Job) -> Replies:
        ranks = job.ask("run")
        results = [rank["results"] for rank in ranks]
        if not self.true_results:
            self.report.problem("the untraced job gave no results to compare with")
        elif results != self.true_results:
            self.report.problem(f"the job's results are {results}, and were {self.true_results} when it was untraced")
        return ranks

    def profiled_run(self, job: Job, capture: Path | None = None) -> Replies:
        """With a capture, gtrace comes after the profiler has started, and leaves before it stops."""
        job.ask("start_profiler")
        try:
            with self.gtrace.attached(job.pid, capture) if capture else contextlib.nullcontext():
                ranks = self.run(job)
        finally:
            profiles = job.ask("stop_profiler")
        for rank, profile in zip(ranks, profiles):
            rank["works"] = [
                work for work in profile["works"] if rank["begin_ns"] <= work["start_ns"] <= rank["end_ns"]
            ]
        return ranks

    def pace(self, job: Job, state: str) -> None:
        self.paces[state] = job.ask("pace")[0]

    def wake(self, job: Job, name: str, *flags: str) -> None:
        with self.report.part("launches, times and results"):
            with self.gtrace.attached(job.pid, self.capture(name), *flags):
                ranks = self.run(job)
            self.report.say(f"the first step after the wake took {max(r['first_step_ns'] for r in ranks) / 1e6:.1f} ms")
            self.judge_times(name, ranks)
            if not self.report.sound:
                self.report.say(self.gtrace.say("check", "-p", job.rank_pids[0]))

    def describe_truth(self) -> None:
        works = self.true_works[0]
        counts = {kind: sum(work["kind"] == kind for work in works) for kind in WORK}
        if "graph" not in self.skipped:
            counts["graph node"] = sum("replay" in work for work in works)
        self.report.say(f"on rank 0: {counts}")
        for kind in (kind for kind, count in counts.items() if count == 0):
            self.report.problem(f"the profiler saw no {kind}, so none is compared")

    def check_profile(self, ranks: Replies) -> None:
        for number, (rank, true) in enumerate(zip(ranks, self.require_truth())):
            comparison = Comparison(self.report, number, rank, [])
            comparison.counts("the profiler's own records", map(identity, true), map(identity, rank["works"]))

    def require_truth(self) -> list[list[dict[str, Any]]]:
        if not self.true_works:
            raise Failure("there is no truth to compare with, since the reference run has failed")
        return self.true_works

    def judge_times(self, name: str, ranks: Replies) -> None:
        with_truth = [{**rank, "works": works} for rank, works in zip(ranks, self.require_truth())]
        self.judge(name, {"mode": "times", "tolerance": self.tolerance, "ranks": with_truth})

    def judge(self, name: str, case: dict[str, Any]) -> None:
        self.fixture.add(name, self.capture(name), case)  # a capture that fails is needed the most
        compare(self.report, case, self.gtrace.events(self.capture(name)))
