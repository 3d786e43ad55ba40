"""PyG's own switches."""

import torch
from torch_geometric.nn import GCNConv, GraphNorm, global_add_pool

from advice.harness import KIB
from advice.switches import Work


# Example: cache_normalization
# Frame: torch_geometric/nn/conv/gcn_conv.py forward
# Removes: gcn_norm
# Copies: DtoH
# Checked: torch_geometric 2.7.0 and 2.8.0
# Fix: `GCNConv` adds self-loops and normalises the graph in every call, with a boolean mask. If the graph never
#   changes, construct it with `cached=True`.
# Trap: The layer then keeps the first graph that it sees, and ignores any other. Do not use it with mini-batches.
def cache_normalization(work: Work) -> None:
    work.prepare(steps=100, size=4 * KIB, kernel_us=200, host_us=200)
    nodes = torch.arange(len(work.features(0, 8)), device="cuda")
    ring = torch.stack([nodes, nodes.roll(1)])  # Each sum has two terms, so their order does not change it.
    torch.manual_seed(0)
    if work.start() == "slow":
        layer = GCNConv(8, 8).to("cuda")
    else:
        layer = GCNConv(8, 8, cached=True).to("cuda")
    for step in range(work.steps):
        work.use(layer(work.features(step, 8), ring).detach())


# Example: give_pool_size
# Frame: torch_geometric/nn/pool/glob.py global_*_pool
# Copies: DtoH
# Checked: torch_geometric 2.7.0 and 2.8.0
# Fix: PyG's global pooling reads back the number of graphs in the batch. Pass it as `size=`.
# Trap: Take that number from the batch itself, for the last one of an epoch can be smaller.
def give_pool_size(work: Work) -> None:
    work.prepare(steps=100, size=4 * KIB, kernel_us=200, host_us=200)
    graphs = len(work.features(0, 8)) // 2
    batch = torch.arange(2 * graphs, device="cuda") // 2
    if work.start() == "slow":
        for step in range(work.steps):
            work.use(global_add_pool(work.features(step, 8), batch))
    else:
        for step in range(work.steps):
            work.use(global_add_pool(work.features(step, 8), batch, size=graphs))


# Example: give_batch_size
# Line: torch_geometric/nn/norm/*_norm.py forward
# Operation: int()
# Copies: DtoH
# Checked: torch_geometric 2.7.0 and 2.8.0
# Fix: PyG's norms read back the number of graphs in the batch. Pass it to each call as `batch_size=`.
# Trap: Take that number from the batch itself, for the last one of an epoch can be smaller.
def give_batch_size(work: Work) -> None:
    work.prepare(steps=100, size=4 * KIB, kernel_us=200, host_us=200)
    graphs = len(work.features(0, 8)) // 2
    batch, norm = torch.arange(2 * graphs, device="cuda") // 2, GraphNorm(8).to("cuda")
    if work.start() == "slow":
        for step in range(work.steps):
            work.use(norm(work.features(step, 8), batch).detach() + 2)
    else:
        for step in range(work.steps):
            work.use(norm(work.features(step, 8), batch, batch_size=graphs).detach() + 2)
