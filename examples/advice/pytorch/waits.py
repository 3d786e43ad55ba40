"""PyTorch: keeping the GPU's queue full."""

import time

import torch
from torch.utils.data import DataLoader

from advice.harness import KIB, MIB, Array
from advice.pytorch import Work


# Example: read_once
# Fix: Keep the values on the GPU with `values.append(value.detach().clone())`, and read them once, after the loop, with
#   `torch.stack(values).tolist()`. For a branch, use `torch.where`. A GPU tensor passed where a Python number is wanted
#   is read back too: keep that one on the CPU.
def read_once(work: Work) -> None:
    work.prepare(steps=100, size=4 * KIB, kernel_us=200, host_us=200)
    best, values = work.compute(1)[0], []
    if work.start() == "slow":
        for step in range(work.steps):
            value = work.compute(step)[0]
            values.append(value.item())
            if value > best:
                best = value
    else:
        for step in range(work.steps):
            value = work.compute(step)[0]
            values.append(value.detach().clone())
            best = torch.where(value > best, value, best)
        values = torch.stack(values).tolist()
    work.log(values)
    work.use(best)


# Example: wait_once
# Fix: Call `torch.cuda.synchronize()` once, after the loop. Between streams, use `wait_stream`.
# See also: overlap
def wait_once(work: Work) -> None:
    work.prepare(steps=100, size=4 * KIB, kernel_us=200, host_us=200)
    if work.start() == "slow":
        for step in range(work.steps):
            work.use(work.compute(step))
            torch.cuda.synchronize()
    else:
        for step in range(work.steps):
            work.use(work.compute(step))
        torch.cuda.synchronize()


# Example: fill_on_gpu
# Fix: Make the tensor once, before the loop, or fill it on the GPU: use
#   `torch.full((1,), value, dtype=dtype, device="cuda")` rather than `torch.tensor([value], ...)`.
def fill_on_gpu(work: Work) -> None:
    batches = work.prepare(steps=100, size=8, kernel_us=200, host_us=200)
    values, dtype = [batch[0].item() for batch in batches], batches[0].dtype
    if work.start() == "slow":
        for value in values:
            work.use(torch.tensor([value], dtype=dtype, device="cuda"))  # A copy, then a wait.
    else:
        for value in values:
            work.use(torch.full((1,), value, dtype=dtype, device="cuda"))


# Example: send_async
# Fix: Send it with `non_blocking=True`, best from `DataLoader(..., pin_memory=True)`. If it never changes, send it
#   once, before the loop.
# See also: pin_in_loader
def send_async(work: Work) -> None:
    batches = work.prepare(steps=100, size=16 * KIB, kernel_us=200, host_us=200)
    if work.start() == "slow":
        for batch in batches:
            work.use(batch.to("cuda"))
    else:
        for batch in batches:
            work.use(batch.to("cuda", non_blocking=True))


# Example: keep_memory
# Fix: Take `torch.cuda.empty_cache()` out of the loop. If memory is tight, call it every tenth step, which keeps most
#   of the saving. If you do not call it, PyTorch is running out of memory and empties the cache itself: lower the peak,
#   for example with a smaller batch.
def keep_memory(work: Work) -> None:
    work.prepare(steps=30, size=32 * MIB)
    if work.start() == "slow":
        for step in range(work.steps):
            work.use(work.compute(step))
            torch.cuda.empty_cache()
    else:
        for step in range(work.steps):
            work.use(work.compute(step))
            if step % 10 == 9:
                torch.cuda.empty_cache()


def decode(samples: list[Array]) -> Array:
    """Stands for the work of reading and decoding a batch."""
    time.sleep(0.03)
    return torch.stack(samples)


# Example: prepare_ahead
# Fix: Give the `DataLoader` more `num_workers`, up to the number of free cores, and `persistent_workers=True`.
# Trap: Workers can take seconds to start, so they pay only in a long run. They draw their own random numbers, and each
#   runs an iterable dataset whole unless you split it among them.
def prepare_ahead(work: Work) -> None:
    dataset = work.prepare(steps=24, size=4 * KIB)
    work.time_only_between(batches=work.steps)
    if work.start() == "slow":
        loader = DataLoader(dataset, collate_fn=decode)
    else:
        loader = DataLoader(dataset, collate_fn=decode, num_workers=4, persistent_workers=True)
    for batch in loader:
        work.use(batch.to("cuda"))


def many_operations(tensor: Array, limit: Array) -> Array:
    for _ in range(20):
        tensor = torch.where(tensor > limit, limit, tensor).flip(0)
    return tensor


# Example: launch_less
# Fix: Use `torch.compile(model, mode="reduce-overhead")`, or a larger batch.
# Trap: Compiled code can round differently, and each call overwrites the output of the one before: clone what you keep.
def launch_less(work: Work) -> None:
    work.prepare(steps=100, size=4 * KIB)
    model = many_operations
    if work.start() == "slow":
        for step in range(work.steps):
            work.use(model(work.compute(step), work.on_gpu[3]))
    else:
        compiled = torch.compile(model, mode="reduce-overhead")
        for step in range(work.steps):
            work.use(compiled(work.compute(step), work.on_gpu[3]))
