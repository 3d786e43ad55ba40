"""PyTorch: getting copies onto pinned memory."""

from concurrent.futures import ThreadPoolExecutor

import torch
from torch.utils.data import DataLoader

from advice.harness import MIB
from advice.pytorch import Work


# Example: pin_uploads
# Fix: Create the host tensor once, with `torch.empty(shape, dtype=dtype, pin_memory=True)`, and send it with
#   `non_blocking=True`. Record a `torch.cuda.Event()` after each copy, and wait for it before you refill the tensor.
#   If the batches are slices of one tensor that stays as it is, call `pin_memory()` on that tensor once instead, and
#   send the slices without blocking. If a loader makes them, use `DataLoader(..., pin_memory=True)`.
# Trap: Calling `pin_memory()` just before one copy costs more than it saves. Without the wait, a refill changes data
#   that has not been sent yet.
# See also: pin_in_loader, pin_once
def pin_uploads(work: Work) -> None:
    batches = work.prepare(steps=60, size=8 * MIB)
    shape, dtype = batches[0].shape, batches[0].dtype
    if work.start() == "slow":
        host = torch.empty(shape, dtype=dtype)
        for batch in batches:
            host.copy_(batch)
            work.use(host.to("cuda"))
    else:
        host = torch.empty(shape, dtype=dtype, pin_memory=True)
        sent = torch.cuda.Event()
        for batch in batches:
            sent.synchronize()  # The last copy may still be reading host.
            host.copy_(batch)
            tensor = host.to("cuda", non_blocking=True)
            sent.record()
            work.use(tensor)


# Example: pin_downloads
# Fix: Before the loop, create `host = torch.empty(shape, dtype=dtype, pin_memory=True)` with the tensor's shape and
#   dtype. In the loop, use `host.copy_(tensor)` rather than `tensor.cpu()`.
# Trap: Each copy overwrites the one before, so clone a result that you keep. If you make the copy non-blocking,
#   synchronize before you read the tensor.
def pin_downloads(work: Work) -> None:
    batches = work.prepare(steps=40, size=8 * MIB)
    shape, dtype = batches[0].shape, batches[0].dtype
    if work.start() == "slow":
        for step in range(work.steps):
            tensor = work.compute(step)
            work.read(tensor.cpu())
    else:
        host = torch.empty(shape, dtype=dtype, pin_memory=True)
        for step in range(work.steps):
            tensor = work.compute(step)
            host.copy_(tensor)
            work.read(host)


# Example: pin_in_loader
# Fix: Use `DataLoader(..., pin_memory=True)`. Set `num_workers` above 0, so that it pins on a thread of its own.
#   Send each batch with `non_blocking=True`.
# Trap: Calling `pin_memory()` just before one copy costs more than it saves. Do not change a batch on the host after
#   you have sent it.
# See also: pin_once
def pin_in_loader(work: Work) -> None:
    dataset = work.prepare(steps=320, size=2 * MIB, kernel_us=6000)
    work.time_only_between(batches=work.steps // 4)
    if work.start() == "slow":
        for batch in DataLoader(dataset, batch_size=4, num_workers=4):
            work.use(batch.to("cuda"))
    else:
        for batch in DataLoader(dataset, batch_size=4, num_workers=4, pin_memory=True):
            work.use(batch.to("cuda", non_blocking=True))


# Example: pin_once
# Fix: Before the loop, create one tensor with `torch.empty(shape, dtype=dtype, pin_memory=True)`, and fill it in place.
# Trap: After a non-blocking copy, wait for it to end before you refill or read the tensor.
def pin_once(work: Work) -> None:
    batches = work.prepare(steps=20, size=8 * MIB)
    shape, dtype = batches[0].shape, batches[0].dtype
    torch._C._host_emptyCache()  # As in a new process, no pinned block is there to be reused.
    if work.start() == "slow":
        pinned = [batch.pin_memory() for batch in batches]
        for host in pinned:
            work.use(host.to("cuda"))
    else:
        host = torch.empty(shape, dtype=dtype, pin_memory=True)
        for batch in batches:
            host.copy_(batch)
            work.use(host.to("cuda"))


# Example: stage_uploads
# Fix: Make each buffer with `torch.empty(shape, dtype=dtype, pin_memory=True)`, and send it with a blocking
#   `target.copy_(host)`.
def stage_uploads(work: Work) -> None:
    pieces = work.prepare(steps=128, size=8 * MIB)
    shape, dtype = pieces[0].shape, pieces[0].dtype
    targets = [torch.zeros_like(piece, device="cuda") for piece in pieces]
    if work.start() == "slow":
        for piece, target in zip(pieces, targets, strict=True):
            target.copy_(piece)
    else:
        torch.cuda.synchronize()  # The threads do not share this one's stream.

        def send(first: int) -> None:
            host = torch.empty(shape, dtype=dtype, pin_memory=True)
            for piece, target in zip(pieces[first::4], targets[first::4], strict=True):
                host.copy_(piece)
                target.copy_(host)

        with ThreadPoolExecutor(4) as pool:
            list(pool.map(send, range(4)))
    for target in targets:
        work.use(target)


# Example: stage_downloads
# Fix: Make each buffer with `torch.empty(shape, dtype=dtype, pin_memory=True)`, and fill it with a blocking
#   `host.copy_(piece)`.
def stage_downloads(work: Work) -> None:
    targets = [torch.zeros_like(batch) for batch in work.prepare(steps=96, size=16 * MIB)]
    shape, dtype = targets[0].shape, targets[0].dtype
    version = work.start()
    pieces = [work.compute(step) for step in range(work.steps)]
    if version == "slow":
        for piece, target in zip(pieces, targets, strict=True):
            target.copy_(piece)
    else:
        torch.cuda.synchronize()  # The threads do not share this one's stream.

        def fetch(first: int) -> None:
            host = torch.empty(shape, dtype=dtype, pin_memory=True)
            for piece, target in zip(pieces[first::4], targets[first::4], strict=True):
                host.copy_(piece)
                target.copy_(host)

        with ThreadPoolExecutor(4) as pool:
            list(pool.map(fetch, range(4)))
    for target in targets:
        work.read(target)
