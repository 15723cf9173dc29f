"""The batches, behind a DataLoader that has no workers."""

import itertools
import os
import time
from functools import partial

from imitation.torch.utils.data.dataloader import DataLoader
from plan import fault, say, strikes


def read_sample(step: int) -> None:
    if strikes("dataloader", step):
        time.sleep(fault.delay_us / 1e6)  # planted: dataloader
    if strikes("never-arrives", step):
        silent, _ = os.pipe()
        say("struck")
        os.read(silent, 1)  # planted: never-arrives


def loader() -> DataLoader:
    return DataLoader(lambda: None, (partial(read_sample, step) for step in itertools.count()))
