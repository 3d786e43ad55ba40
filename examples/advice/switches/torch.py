"""PyTorch's own switches."""

import torch
from torch.nn.parallel import DistributedDataParallel

from advice.harness import KIB
from advice.switches import Work


# Example: keep_buffers
# Frame: torch/nn/parallel/distributed.py _sync_buffers
# Range: DistributedDataParallel.forward Broadcast
# Copies: DtoD
# Checked: torch 2.13.0
# Fix: `DistributedDataParallel` makes these copies itself, after it has sent rank 0's buffers to all ranks before a
#   forward pass. Construct it with `broadcast_buffers=False`.
# Trap: Each rank then keeps its own buffers, such as the running statistics of batch norms. So the ranks evaluate
#   differently, and a checkpoint holds the statistics of one rank. Buffers are not made equal at the start either.
def keep_buffers(work: Work) -> None:
    work.prepare(steps=50, size=4 * KIB)
    if not torch.distributed.is_initialized():
        torch.distributed.init_process_group("nccl", store=torch.distributed.HashStore(), rank=0, world_size=1)
    model = torch.nn.Sequential(*(torch.nn.BatchNorm1d(8) for _ in range(30))).to("cuda")
    if work.start() == "slow":
        parallel = DistributedDataParallel(model)
    else:
        parallel = DistributedDataParallel(model, broadcast_buffers=False)
    for step in range(work.steps):
        output = parallel(work.features(step, 8))
        output.sum().backward()
        work.use(output.detach())
