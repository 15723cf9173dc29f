"""Trains as train.py does, until rank 1 blocks in a read in its second step after the gate."""

import itertools
import os

import torch
import train

steps = itertools.count()
train_step = train.train_step


def step_or_block(model: torch.nn.Module, optimizer: torch.optim.Optimizer, batch: train.Sample) -> float:
    if next(steps) == train.WARM_UP_STEPS + 1 and os.environ["RANK"] == "1":
        os.read(os.pipe()[0], 1)
    return train_step(model, optimizer, batch)


train.train_step = step_or_block
train.main()
