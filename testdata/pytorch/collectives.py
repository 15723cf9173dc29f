"""Calls each of torch.distributed's operations. It needs an even number of ranks."""

import argparse
import os

import gate
import torch
import torch.distributed as dist


def communicate(group: dist.ProcessGroup) -> None:
    rank, ranks = dist.get_rank(), dist.get_world_size()
    large = torch.empty(1 << 18, device="cuda")
    shard = torch.empty(1000, device="cuda", dtype=torch.bfloat16)
    whole = torch.empty(1000 * ranks, device="cuda", dtype=torch.bfloat16)
    counts = torch.empty(7, device="cuda", dtype=torch.int64)

    dist.all_reduce(large)
    dist.all_gather_into_tensor(whole, shard)
    dist.reduce_scatter_tensor(shard, whole)
    dist.broadcast(large, src=1)
    dist.reduce(counts, dst=0)
    dist.barrier()
    dist.all_reduce(shard, group=group, async_op=True).wait()
    if rank % 2 == 0:
        dist.send(counts, rank + 1)
    else:
        dist.recv(counts, rank - 1)
    ring = [
        dist.P2POp(dist.isend, large, (rank + 1) % ranks),
        dist.P2POp(dist.irecv, torch.empty_like(large), (rank - 1) % ranks),
    ]
    for work in dist.batch_isend_irecv(ring):
        work.wait()
    dist.all_to_all_single(torch.empty_like(whole), whole)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--eager", action="store_true", help="makes new_group split its parent")
    arguments = parser.parse_args()

    device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
    torch.cuda.set_device(device)
    dist.init_process_group("nccl", device_id=device if arguments.eager else None)
    early = dist.new_group()
    communicate(early)
    with gate.traced():
        communicate(early)
        late = dist.new_group()
        communicate(late)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
