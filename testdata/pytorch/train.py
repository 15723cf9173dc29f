"""Trains a small model. Apart from the gate, it is an ordinary job for torchrun."""

import argparse
import gc
import itertools
import os
from collections.abc import Iterable

import gate
import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.algorithms.ddp_comm_hooks.default_hooks import allreduce_hook
from torch.distributed.fsdp import fully_shard
from torch.utils.data import DataLoader, TensorDataset

BATCH, TOKENS, FEATURES, WIDTH, HEADS, OUTPUTS = 4, 96, 80, 512, 8, 24
SAMPLES = 1 << 16
WARM_UP_STEPS = 3  # DDP rebuilds its buckets in the second

type Sample = tuple[torch.Tensor, torch.Tensor]


class Model(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Linear(FEATURES, WIDTH)
        self.project = nn.Linear(WIDTH, 3 * WIDTH)
        self.head = nn.Linear(WIDTH, OUTPUTS, bias=False)

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        projected = self.project(self.embed(inputs).relu())
        query, key, value = projected.view(BATCH, TOKENS, 3, HEADS, -1).permute(2, 0, 3, 1, 4)
        attended = nn.functional.scaled_dot_product_attention(query, key, value)
        return self.head(attended.transpose(1, 2).flatten(2))


def distribute(model: Model, how: str) -> nn.Module:
    if how == "fsdp":
        for part in (model.embed, model.project, model):
            fully_shard(part)
        return model
    replicated = nn.parallel.DistributedDataParallel(model, bucket_cap_mb=1)
    if how == "hook":
        replicated.register_comm_hook(None, allreduce_hook)
    return replicated


def train_step(model: nn.Module, optimizer: torch.optim.Optimizer, batch: Sample) -> float:
    inputs, targets = (tensor.cuda(non_blocking=True) for tensor in batch)
    optimizer.zero_grad()
    with torch.autocast("cuda", torch.bfloat16):
        loss = nn.functional.mse_loss(model(inputs), targets)
    loss.backward()
    optimizer.step()
    return loss.item()


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--parallel", nargs="+", choices=["ddp", "hook", "fsdp"], default=["ddp"])
    parser.add_argument("--steps", type=int, default=3, help="in each of two traced epochs")
    arguments = parser.parse_args()

    torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    dist.init_process_group("nccl")
    models = [distribute(Model().cuda(), how) for how in arguments.parallel]
    optimizers = [torch.optim.AdamW(model.parameters()) for model in models]
    samples = TensorDataset(*(torch.ones(TOKENS, size).expand(SAMPLES, -1, -1) for size in (FEATURES, OUTPUTS)))
    loader = DataLoader(samples, BATCH, num_workers=1, pin_memory=True)

    def train(batches: Iterable[Sample], steps: int) -> None:
        for batch in itertools.islice(batches, steps):
            for model, optimizer in zip(models, optimizers, strict=True):
                train_step(model, optimizer, batch)

    first_epoch = iter(loader)
    train(first_epoch, WARM_UP_STEPS)
    with gate.traced():
        train(first_epoch, arguments.steps)
        train(loader, arguments.steps)  # forks new workers
        os.write(1, f"\n{os.getpid()} collected {gc.collect()}\n".encode())
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
