"""The work that one rank repeats. Every step launches the same work on the same inputs."""

from __future__ import annotations

import ctypes
import hashlib
import time
from collections.abc import Callable

import torch
import torch.distributed as dist
from messages import PIECES

# A piece queues its work, and returns the names of the NCCL calls that it made.
Piece = Callable[[], list[str]]

ELEMENTS = 1 << 20


class Workload:
    def __init__(self, skipped: list[str]) -> None:
        self.rank, self.ranks = dist.get_rank(), dist.get_world_size()
        self.random = torch.Generator().manual_seed(self.rank)
        self.outputs: list[torch.Tensor] = []
        self.pieces: list[Piece] = []
        self.failures: dict[str, str] = {}
        for name in PIECES:
            if name not in skipped:
                self.add(getattr(self, name))
        self.small = self.input(256)

    def add(self, make: Callable[[], Piece]) -> None:
        """Warms a piece up. One that this PyTorch cannot run is left out, so that the rest is still tested."""
        try:
            piece = make()
            piece()
            torch.cuda.synchronize()
            self.pieces.append(piece)
        except Exception as error:
            self.failures[make.__name__] = repr(error)

    def input(self, *shape: int, dtype: torch.dtype = torch.float32) -> torch.Tensor:
        # Sums of small whole numbers are the same in any order.
        return torch.randint(-4, 5, shape, generator=self.random, dtype=dtype).cuda()

    def output(self, *shape: int, dtype: torch.dtype = torch.float32) -> torch.Tensor:
        self.outputs.append(torch.zeros(shape, dtype=dtype).cuda())
        return self.outputs[-1]

    def products(self) -> Piece:
        half = torch.float16
        large, bias, small = self.input(2048, 2048, dtype=half), self.input(2048, dtype=half), self.input(512, 512)
        large_product, small_product = self.output(2048, 2048, dtype=half), self.output(512, 512)

        def piece() -> list[str]:
            torch.mm(small, small, out=small_product)
            torch.addmm(bias, large, large, out=large_product)
            return []

        return piece

    def elementwise(self) -> Piece:
        values, doubled, squashed = self.input(4 * ELEMENTS), self.output(4 * ELEMENTS), self.output(4 * ELEMENTS)
        total = self.output()

        def piece() -> list[str]:
            torch.add(values, values, out=doubled)
            torch.sigmoid(doubled, out=squashed)
            torch.sum(doubled, dim=0, out=total)  # a reduction over many blocks starts with a memset
            return []

        return piece

    def copies(self) -> Piece:
        source, back = self.input(ELEMENTS).cpu().pin_memory(), torch.zeros(ELEMENTS).pin_memory()
        first, second = self.output(ELEMENTS), self.output(ELEMENTS)
        self.outputs.append(back)
        side = torch.cuda.Stream()

        def piece() -> list[str]:
            # Work that overlaps has no steady time, so the streams take turns.
            side.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(side):
                first.copy_(source, non_blocking=True)
            torch.cuda.current_stream().wait_stream(side)
            second.copy_(first)
            back.copy_(second, non_blocking=True)
            return []

        return piece

    def graph(self) -> Piece:
        values, result = self.input(2 * ELEMENTS), self.output(2 * ELEMENTS)

        def nodes() -> None:
            torch.neg(values, out=result)
            result.mul_(values)
            result.tanh_()

        nodes()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, capture_error_mode="thread_local"):  # NCCL's watchdog queries events
            nodes()

        def piece() -> list[str]:
            graph.replay()
            return []

        return piece

    def collectives(self) -> Piece:
        """With one rank NCCL plans no kernel: it copies, or does nothing."""
        share, whole, part = self.input(ELEMENTS), self.output(self.ranks * ELEMENTS), self.output(ELEMENTS)

        def piece() -> list[str]:
            dist.all_gather_into_tensor(whole, share)
            dist.all_reduce(whole)
            dist.reduce_scatter_tensor(part, whole)
            dist.broadcast(part, src=0)
            return ["AllGather", "AllReduce", "ReduceScatter", "Broadcast"]

        return piece

    def average(self) -> Piece:
        """With one rank NCCL launches a plain kernel for this, through the runtime that is linked into it."""
        share, mean = self.input(self.ranks * ELEMENTS), self.output(ELEMENTS)

        def piece() -> list[str]:
            dist.reduce_scatter_tensor(mean, share, op=dist.ReduceOp.AVG)
            return ["ReduceScatter"]

        return piece

    def transfers(self) -> Piece:
        """A rank that sends to itself runs NCCL's real kernel, even on a machine with one GPU."""
        sent, received = self.input(ELEMENTS), self.output(ELEMENTS)
        ring = [
            dist.P2POp(dist.isend, sent, (self.rank + 1) % self.ranks),
            dist.P2POp(dist.irecv, received, (self.rank - 1) % self.ranks),
        ]

        def piece() -> list[str]:
            for work in dist.batch_isend_irecv(ring):
                work.wait()
            return ["Send", "Recv"]

        return piece

    def step(self) -> list[str]:
        calls = [call for piece in self.pieces for call in piece()]
        torch.cuda.synchronize()
        return calls

    def launch_ns(self) -> float:
        """Times a launch whose kernel is so short that the host is what holds the job back."""
        launches = 200
        began = time.perf_counter_ns()
        for _ in range(launches):
            self.small.neg_()
        spent = time.perf_counter_ns() - began
        torch.cuda.synchronize()
        return spent / launches

    def take_results(self) -> str:
        """Returns a digest of all outputs, and clears them so that the next steps have to compute them again."""
        digest = hashlib.sha256()
        for output in self.outputs:
            host = torch.zeros_like(output, device="cpu").copy_(output)
            digest.update(ctypes.string_at(host.data_ptr(), host.numel() * host.element_size()))
            output.copy_(host.zero_())
        torch.cuda.synchronize()
        return digest.hexdigest()[:16]
