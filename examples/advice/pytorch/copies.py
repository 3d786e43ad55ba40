"""PyTorch: fewer copies, and copies that run beside the kernels."""

import torch

from advice.harness import KIB, MIB
from advice.pytorch import Work


# Example: overlap
# Fix: Copy with `non_blocking=True` under a second `torch.cuda.Stream()`. Before the main stream uses an upload, call
#   `main.wait_stream(side)` and `tensor.record_stream(main)`. For a download, do the same with the streams swapped.
# Trap: This holds only if a step's input does not depend on the result just before it. Without `record_stream`, the
#   next copy can overwrite a tensor that is still in use. Wait for a copy before you refill its source, and synchronize
#   before you read a tensor that came back.
def overlap(work: Work) -> None:
    work.prepare(steps=40, size=16 * MIB, kernel_us=400)
    batches, results = work.pinned_batches(), [work.wrap(work.data[0]).pin_memory().zero_() for _ in range(4)]
    if work.start() == "slow":
        for batch in batches:
            work.use(batch.to("cuda", non_blocking=True))
        for step, host in enumerate(results):
            host.copy_(work.compute(step), non_blocking=True)
        torch.cuda.synchronize()
    else:
        main, side = torch.cuda.current_stream(), torch.cuda.Stream()
        for batch in batches:  # Uploads.
            with torch.cuda.stream(side):
                tensor = batch.to("cuda", non_blocking=True)
            main.wait_stream(side)
            tensor.record_stream(main)
            work.use(tensor)
        for step, host in enumerate(results):  # Downloads.
            tensor = work.compute(step)
            side.wait_stream(main)
            tensor.record_stream(side)
            with torch.cuda.stream(side):
                host.copy_(tensor, non_blocking=True)
        side.synchronize()
    for host in results:
        work.read(host)


# Example: join_copies
# Fix: Join the tensors with `torch.cat`, copy the result once, and take views of it with `split`.
# Trap: Join only tensors of one dtype: `torch.cat` converts mixed ones to a common type, which can change values.
def join_copies(work: Work) -> None:
    pieces = work.prepare(steps=1000, size=4 * KIB)
    if work.start() == "slow":
        tensors = [piece.to("cuda") for piece in pieces]
    else:
        tensors = torch.cat(pieces).to("cuda").split([len(piece) for piece in pieces])
    for tensor in tensors[:8]:
        work.use(tensor)


# Example: send_once
# Fix: If the tensor has not changed, call `mask.to("cuda")` once, before the loop.
def send_once(work: Work) -> None:
    mask = work.prepare(steps=20, size=8 * MIB)[0]
    if work.start() == "slow":
        for _ in range(work.steps):
            work.use(mask.to("cuda"))
    else:
        mask = mask.to("cuda")
        for _ in range(work.steps):
            work.use(mask)


# Example: send_nothing
# Fix: If it holds only zeros, send nothing: use `torch.zeros(shape, dtype=dtype, device="cuda")`.
def send_nothing(work: Work) -> None:
    batch = work.prepare(steps=4, size=16 * MIB)[0]
    shape, dtype = batch.shape, batch.dtype
    if work.start() == "slow":
        total = torch.zeros(shape, dtype=dtype).to("cuda")
    else:
        total = torch.zeros(shape, dtype=dtype, device="cuda")
    work.use(total + work.compute(0))


# Example: drop_copy
# Fix: If the tensor is only read, drop the `clone()` or `contiguous()`. Rather than `copy_` a result into place,
#   compute it there with `out=`.
def drop_copy(work: Work) -> None:
    work.prepare(steps=100, size=32 * MIB)
    left, right, result = (tensor.view(64, -1) for tensor in work.on_gpu[:3])
    if work.start() == "slow":
        for _ in range(work.steps):
            result.copy_(torch.maximum(left.clone(), right))
            work.use(result.T.contiguous()[0])
    else:
        for _ in range(work.steps):
            torch.maximum(left, right, out=result)
            work.use(result.T[0])


# Example: read_first
# Fix: Read the file once, in order and in large pieces, before you load it: `while file.read(16 << 20)`. The copies
#   then find its pages in the page cache.
def read_first(work: Work) -> None:
    work.prepare(steps=4, size=4 * MIB)
    path = work.uncached_file(work.data.tobytes())
    tensors = torch.from_numpy(work.map_without_read_ahead(path))
    if work.start() == "slow":
        for tensor in tensors:  # They lie in a mapped file.
            work.use(tensor.to("cuda"))
    else:
        with open(path, "rb") as file:
            while file.read(16 << 20):
                pass
        for tensor in tensors:
            work.use(tensor.to("cuda"))


# Example: copy_direct
# Fix: Send the tensor straight to the other GPU with `tensor.to(other_gpu)`, with no `.cpu()` between.
# Needs: two GPUs
def copy_direct(work: Work) -> None:
    work.prepare(steps=1, size=64 * MIB)
    tensor, other_gpu = work.compute(0), torch.device("cuda:1")
    if work.start() == "slow":
        moved = tensor.cpu().to(other_gpu)
    else:
        moved = tensor.to(other_gpu)
    work.use(moved)
    torch.cuda.synchronize(other_gpu)
