"""One rank of a tensor and data parallel job. internal/testbed/parallel starts it."""

import gc
import itertools
import os
import signal
import time

import dataset
import heap
from model import Model
from native import gpu
from plan import fault, plan, rank, say, strikes


class Trainer:
    def __init__(self) -> None:
        self.model = Model()
        self.batches = iter(dataset.loader())
        self.step_ends = [gpu.new_event() for _ in range(plan.steps_ahead + 1)]

    def step(self, step: int) -> None:
        gpu.enter_step(step)
        if plan.ranges:
            gpu.push_range(b"step")
        next(self.batches)
        if strikes("gc", step):
            gc.collect()  # planted: gc
        if strikes("sleep", step):
            time.sleep(fault.delay_us / 1e6)  # planted: sleep
        if strikes("dies", step):
            gpu.item(self.model.compute)  # so that the peers can finish the earlier steps
            say("struck")
            os.kill(os.getpid(), signal.SIGKILL)  # planted: dies
        self.model.forward(step)
        if plan.sync == "mid-step":
            gpu.item(self.model.compute)
        self.model.backward(step)
        self.model.optimize()
        if plan.sync == "ahead":
            self.throttle(step)
        else:
            gpu.item(self.model.compute)
        if plan.ranges:
            gpu.pop_range()

    def throttle(self, step: int) -> None:
        gpu.record_event(self.step_ends[step % len(self.step_ends)], self.model.compute)
        gpu.synchronize_event(self.step_ends[(step + 1) % len(self.step_ends)])

    def drain(self) -> None:
        if plan.sync == "ahead":
            gpu.item(self.model.compute)


def main() -> None:
    if fault.kind == "gc" and fault.rank == rank:
        heap.grow_until_collection_takes(fault.delay_us / 1e6)
    gpu.set_device()
    trainer = Trainer()
    warmup, steps = int(os.environ["JOB_WARMUP"]), int(os.environ["JOB_STEPS"])
    gated = "JOB_GATED" in os.environ
    for step in range(warmup):
        trainer.step(step)
    trainer.drain()
    say("ready")

    if gated:
        gpu.wait_until_open()
    for step in itertools.count(warmup) if steps < 0 else range(warmup, warmup + steps):
        if not gpu.may_begin(step):
            break
        trainer.step(step)
    trainer.drain()
    say("done")

    if gated:
        gpu.wait_for_quit()
    gpu.enter_step(-1)
    trainer.model.destroy()
    os._exit(0)  # the simulator's threads are still there


main()
