"""Neighbouring ranks share a tensor parallel communicator, and those at one place in it a data parallel one."""

from native import Handle, gpu
from plan import due, fault, plan, rank, say, strikes

_FOREVER_US = 86_400_000_000


class Group:
    def __init__(self, name: str, index: int, members: range, count: int, microseconds: int) -> None:
        self.count, self.microseconds = count, microseconds
        self.has_fault = fault.comm == name and fault.rank in members
        self.name = name.encode()  # NCCL keeps the pointer
        self.comm = None
        if len(members) > 1:
            label = f"{name}{index}".encode()
            self.comm = gpu.new_communicator(label, self.name, members.index(rank), len(members))

    def all_reduce(self, step: int, stream: Handle) -> None:
        if not self.comm:
            return
        gpu.set_collective_time(self.comm, self._duration(step))
        if self.has_fault and strikes("mismatch", step):
            self.has_fault = False
            say("struck")
            gpu.all_gather(self.comm, self.count // plan.ranks, stream)  # planted: mismatch
        else:
            gpu.all_reduce(self.comm, self.count, stream)  # planted: never-finishes, link

    def _duration(self, step: int) -> int:
        # The simulator would pair any two collectives, so it is told that unequal ones do not end.
        if self.has_fault and (due("mismatch", step) or due("never-finishes", step)):
            if strikes("never-finishes", step):
                say("struck")
            return _FOREVER_US
        if self.has_fault and due("link", step):
            return self.microseconds + fault.delay_us
        return self.microseconds

    def destroy(self) -> None:
        if self.comm:
            gpu.destroy_communicator(self.comm)


def tensor_parallel() -> Group:
    index = rank // plan.tp
    return Group("tp", index, range(index * plan.tp, (index + 1) * plan.tp), 2 << 20, plan.collective_us)


def data_parallel() -> Group:
    index = rank % plan.tp
    return Group("dp", index, range(index, plan.ranks, plan.tp), 12 << 20, 3 * plan.collective_us)
