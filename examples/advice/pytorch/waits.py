"""PyTorch: keeping the GPU's queue full."""

import time

import numpy
import torch
from torch.utils.data import DataLoader

from advice.harness import KIB, MIB, Array
from advice.pytorch import Work


# Example: read_once
# Fix: If the values are only logged or summed up, keep them on the GPU with `values.append(value.detach().clone())`,
#   and read them once, after the loop, with `torch.stack(values).tolist()`.
# Trap: A value that the host needs for its next step cannot be deferred.
def read_once(work: Work) -> None:
    work.prepare(steps=100, size=4 * KIB, kernel_us=200, host_us=200)
    values = []
    if work.start() == "slow":
        for step in range(work.steps):
            value = work.compute(step)[0]
            values.append(value.item())
    else:
        for step in range(work.steps):
            value = work.compute(step)[0]
            values.append(value.detach().clone())
        values = torch.stack(values).tolist()
    work.log(values)


# Example: select_on_gpu
# Fix: Compute both sides of the branch, and select between them on the GPU with `torch.where`. If the branch only
#   checks for an error or for the end of the loop, take it every few steps.
# Trap: Both sides then always run, and a NaN on the unused one still spoils the gradient. A loop that tests its end
#   less often runs extra steps.
def select_on_gpu(work: Work) -> None:
    work.prepare(steps=100, size=4 * KIB, kernel_us=200, host_us=200)
    best = work.compute(1)[0]
    if work.start() == "slow":
        for step in range(work.steps):
            value = work.compute(step)[0]
            if value > best:
                best = value
    else:
        for step in range(work.steps):
            value = work.compute(step)[0]
            best = torch.where(value > best, value, best)
    work.use(best)


# Example: fixed_shape
# Fix: If the mask does not change, turn it into indices once, before the loop, with `index = mask.nonzero().flatten()`,
#   and use `values[index]`. If it does, keep the shape: `torch.where(keep, values, 0)` rather than `values[keep]`. To
#   count integers below a known limit, use `counts.index_add_` rather than `unique` or `bincount`.
# Trap: The zeros count in a mean, so divide the sum by the number of values that were kept.
def fixed_shape(work: Work) -> None:
    work.prepare(steps=100, size=4 * KIB, kernel_us=200, host_us=200)
    mask, limit = work.features(0, 1).flatten() > 3, 8
    if work.start() == "slow":
        for step in range(work.steps):
            values = work.features(step, 1).flatten().long()
            keep = values > 4
            work.use(values[mask] + values[keep].sum())
            seen, times = values.unique(return_counts=True)
            work.use((seen * times).sum() + values.bincount(minlength=limit).max())
    else:
        index = mask.nonzero().flatten()
        for step in range(work.steps):
            values = work.features(step, 1).flatten().long()
            keep = values > 4
            work.use(values[index] + torch.where(keep, values, 0).sum())
            counts = values.new_zeros(limit)
            counts.index_add_(0, values, torch.ones_like(values))
            work.use((torch.arange(limit, device="cuda") * counts).sum() + counts.max())


# Example: number_on_host
# Fix: A tensor on the GPU stands here where a Python number is wanted, such as a size or the end of a slice. Keep such
#   numbers on the host, or read them all once, before the loop, with `lengths.tolist()`.
# Trap: That works only for numbers that are known before the loop.
def number_on_host(work: Work) -> None:
    work.prepare(steps=100, size=4 * KIB, kernel_us=200, host_us=200)
    lengths = torch.arange(1, work.steps + 1, device="cuda")
    if work.start() == "slow":
        for step, length in enumerate(lengths):
            work.use(work.compute(step)[:length].flip(0))
    else:
        for step, length in enumerate(lengths.tolist()):
            work.use(work.compute(step)[:length].flip(0))


# Example: index_on_gpu
# Fix: The index lies on the host, so each use of it sends it again. Send all indices once, before the loop, with
#   `torch.as_tensor(order, device="cuda")`, and index with parts of that tensor.
# Trap: Index arrays on the host with the original, or the indices are read back.
def index_on_gpu(work: Work) -> None:
    count = len(work.prepare(steps=100, size=64 * KIB, kernel_us=200, host_us=200)[0])
    order = numpy.random.default_rng(seed=1).integers(0, count, (work.steps, 2048))
    if work.start() == "slow":
        for step, index in enumerate(order):
            work.use(work.compute(step)[index])
    else:
        for step, index in enumerate(torch.as_tensor(order, device="cuda")):
            work.use(work.compute(step)[index])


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


# Example: skip_upload_wait
# Fix: The tensor is pinned already, so only the wait has to go: send it with `non_blocking=True`.
def skip_upload_wait(work: Work) -> None:
    work.prepare(steps=100, size=16 * KIB, kernel_us=200, host_us=200)
    batches = work.pinned_batches()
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
# Fix: Use `torch.compile(model, mode="reduce-overhead")`, or a larger batch. That compiles calls of the model itself,
#   and not its other methods.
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
