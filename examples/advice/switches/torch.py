"""PyTorch's own switches."""

import io

import torch
import torch.utils.serialization
from torch.distributions import Normal
from torch.nn.parallel import DistributedDataParallel

from advice.harness import KIB, MIB
from advice.switches import Work


# Example: keep_buffers
# Frame: torch/nn/parallel/distributed.py _sync_buffers
# Range: DistributedDataParallel.forward Broadcast
# Copies: DtoD
# Checked: torch 2.11.0 and 2.13.0
# Fix: `DistributedDataParallel` makes these copies itself, after it has sent rank 0's buffers to all ranks before a
#   forward pass. Construct it with `broadcast_buffers=False`.
# Trap: Each rank then keeps its own buffers, such as the running statistics of batch norms. So the ranks evaluate
#   differently, and a checkpoint holds the statistics of one rank. Buffers are not made equal at the start either.
def keep_buffers(work: Work) -> None:
    work.prepare(steps=50, size=4 * KIB)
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
    work.stop()
    torch.distributed.destroy_process_group()


# Example: skip_validation
# Frame: torch/distributions/distribution.py __init__ _validate_sample
# Removes: __init__ _validate_sample
# Copies: DtoH
# Checked: torch 2.11.0 and 2.13.0
# Fix: PyTorch's distributions check their arguments and samples by reading them back. Call
#   `torch.distributions.Distribution.set_default_validate_args(False)` once, at the start.
# Trap: A NaN or a value out of range then raises no error here, and spreads to the results.
def skip_validation(work: Work) -> None:
    work.prepare(steps=100, size=4 * KIB, kernel_us=200, host_us=200)
    if work.start() == "slow":
        torch.distributions.Distribution.set_default_validate_args(True)
    else:
        torch.distributions.Distribution.set_default_validate_args(False)
    for step in range(work.steps):
        values = work.features(step, 8)
        work.use(Normal(values, values).log_prob(values + 1))
    torch.distributions.Distribution.set_default_validate_args(True)


# Example: save_pinned
# Frame: torch/serialization.py _save
# Copies: DtoH pageable
# Checked: torch 2.11.0 and 2.13.0
# Fix: `torch.save` copies each tensor of a checkpoint to pageable memory. Add
#   `import torch.utils.serialization` at the top of the file, and before you save, set
#   `torch.utils.serialization.config.save.use_pinned_memory_for_d2h = True`.
# Trap: PyTorch keeps the pinned blocks afterwards, one for each size. Writing the file takes as long as before.
def save_pinned(work: Work) -> None:
    work.prepare(steps=16, size=16 * MIB)
    state, file = [work.compute(step) for step in range(work.steps)], io.BytesIO()
    if work.start() == "slow":
        torch.save(state, file)
    else:
        torch.utils.serialization.config.save.use_pinned_memory_for_d2h = True
        torch.save(state, file)
    work.stop()
    torch.utils.serialization.config.save.use_pinned_memory_for_d2h = False
    file.seek(0)
    for tensor in torch.load(file, map_location="cpu"):
        work.read(tensor)


# Example: fused_optimizer
# Frame: torch/amp/grad_scaler.py _maybe_opt_step
# Copies: DtoH
# Checked: torch 2.11.0 and 2.13.0
# Fix: The gradient scaler reads back whether a gradient overflowed, to decide whether to skip the step. A fused
#   optimizer decides that on the GPU: construct yours with `fused=True`.
# Trap: Adam and SGD have a fused form, but not every optimizer. It can round differently. Lightning refuses to clip
#   gradients for it. Training in bfloat16 needs no scaler at all. Time this change: in a small loop
#   that the host limits, it was no faster.
def fused_optimizer(work: Work) -> None:
    work.prepare(steps=100, size=4 * KIB, kernel_us=200, host_us=200)
    weights, scaler = work.features(0, 8).requires_grad_(), torch.amp.GradScaler("cuda")
    if work.start() == "slow":
        optimizer = torch.optim.SGD([weights], lr=0.5)
    else:
        optimizer = torch.optim.SGD([weights], lr=0.5, fused=True)
    for step in range(work.steps):
        optimizer.zero_grad()
        scaler.scale((weights * work.features(step, 8)).sum()).backward()
        scaler.step(optimizer)
        scaler.update()
    work.use(weights.detach())


# Example: give_output_size
# Operation: repeat_interleave
# Copies: DtoH
# Checked: torch 2.11.0
# Fix: `repeat_interleave` reads back the sum of the repeats, to know the size of its result. If you know that sum, pass
#   it as `output_size=`.
# Trap: A wrong size fails an assertion on the GPU, which ends the program.
def give_output_size(work: Work) -> None:
    work.prepare(steps=100, size=4 * KIB, kernel_us=200, host_us=200)
    repeats = work.features(0, 1).flatten().long()
    total = int(repeats.sum())
    if work.start() == "slow":
        for step in range(work.steps):
            work.use(work.features(step, 1).repeat_interleave(repeats, dim=0))
    else:
        for step in range(work.steps):
            work.use(work.features(step, 1).repeat_interleave(repeats, dim=0, output_size=total))


# Example: give_class_count
# Operation: one_hot
# Copies: DtoH
# Checked: torch 2.11.0
# Fix: `one_hot` reads back the largest label, to know the width of its result. Pass `num_classes=`.
# Trap: The result then has that width even where a batch lacks the last classes.
def give_class_count(work: Work) -> None:
    work.prepare(steps=100, size=4 * KIB, kernel_us=200, host_us=200)
    if work.start() == "slow":
        for step in range(work.steps):
            work.use(torch.nn.functional.one_hot(work.labels(step, 4)))
    else:
        for step in range(work.steps):
            work.use(torch.nn.functional.one_hot(work.labels(step, 4), num_classes=4))
