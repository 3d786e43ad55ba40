"""CuPy: fewer copies, and copies that run beside the kernels."""

import cupy
import cupyx
import numpy

from advice.cupy import Work
from advice.harness import KIB, MIB


# Example: overlap
# Fix: Synchronize once, then give the steps in turn to two `cupy.cuda.Stream(non_blocking=True)`, each with its own
#   arrays. Copy with `.set(batch)` and `.get(out=host, blocking=False)`, which do not wait, and synchronize before you
#   read a result or refill a batch.
def overlap(work: Work) -> None:
    batch = work.prepare(steps=16, size=16 * MIB, kernel_us=400)[0]
    batches, results = work.pinned_batches(), [cupyx.zeros_like_pinned(batch) for _ in range(work.steps)]
    arrays = [work.compute(0), work.compute(0)]
    if work.start() == "slow":
        for batch, host in zip(batches, results, strict=True):
            arrays[0].set(batch)
            work.use(arrays[0])
            arrays[0].get(out=host)
    else:
        cupy.cuda.Device().synchronize()  # The new streams do not wait for earlier work.
        streams = [cupy.cuda.Stream(non_blocking=True) for _ in range(2)]
        for step, (batch, host) in enumerate(zip(batches, results, strict=True)):
            with streams[step % 2]:
                arrays[step % 2].set(batch)
                work.use(arrays[step % 2])
                arrays[step % 2].get(out=host, blocking=False)
        cupy.cuda.Device().synchronize()
    for host in results:
        work.read(host)


# Example: join_copies
# Fix: Join the arrays with `stack`, copy the result once, and take views of it.
def join_copies(work: Work) -> None:
    pieces = work.prepare(steps=1000, size=4 * KIB)
    if work.start() == "slow":
        arrays = [cupy.asarray(piece) for piece in pieces]
    else:
        arrays = list(cupy.asarray(numpy.stack(pieces)))
    for array in arrays[:8]:
        work.use(array)


# Example: send_once
# Fix: If the array has not changed, call `cupy.asarray` once, before the loop.
def send_once(work: Work) -> None:
    mask = work.prepare(steps=20, size=8 * MIB)[0]
    if work.start() == "slow":
        for _ in range(work.steps):
            work.use(cupy.asarray(mask))
    else:
        mask = cupy.asarray(mask)
        for _ in range(work.steps):
            work.use(mask)


# Example: send_nothing
# Fix: If it holds only zeros, send nothing: use `cupy.zeros(shape, dtype)`.
def send_nothing(work: Work) -> None:
    batch = work.prepare(steps=4, size=16 * MIB)[0]
    shape, dtype = batch.shape, batch.dtype
    if work.start() == "slow":
        total = cupy.asarray(numpy.zeros(shape, dtype))
    else:
        total = cupy.zeros(shape, dtype)
    work.use(total + work.compute(0))


# Example: drop_copy
# Fix: If the array is only read, drop the `copy()`. Rather than assign a result, compute it in place with `out=`.
def drop_copy(work: Work) -> None:
    work.prepare(steps=100, size=32 * MIB)
    left, right, result = work.on_gpu[:3]
    if work.start() == "slow":
        for _ in range(work.steps):
            result[...] = cupy.maximum(left.copy(), right)
            work.use(result)
    else:
        for _ in range(work.steps):
            cupy.maximum(left, right, out=result)
            work.use(result)


# Example: copy_direct
# Fix: Synchronize the array's GPU, then call `array.copy()` while the other device is current, with no `.get()`
#   between.
# Needs: two GPUs
def copy_direct(work: Work) -> None:
    work.prepare(steps=1, size=64 * MIB)
    array = work.compute(0)
    if work.start() == "slow":
        host = array.get()
        with cupy.cuda.Device(1):
            moved = cupy.asarray(host)
    else:
        array.device.synchronize()
        with cupy.cuda.Device(1):
            moved = array.copy()
    work.read(moved.get())
